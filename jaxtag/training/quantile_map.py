"""`QuantileMap`: a score as the background's quantile among jets of the same mass and pT."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jaxtyping import Float, PRNGKeyArray
from numpy.typing import ArrayLike

from jaxtag._utils.errors import JaxtagError
from jaxtag.jets.container import is_traced
from jaxtag.metrics import effective_count
from jaxtag.training.precision import products_in

FEWEST_JETS, JETS_PER_CALL = 500, 2**12
KNOTS, NODES, COMPONENTS, LEAST_WIDTH = 33, 32, 8, 0.01
STEPS, BATCH, LEARNING_RATE, MEMBERS = 3000, 192, 0.02, 4
DECAY_TIMES_JETS = 100  # fewer jets get a smoother map
Arrays = dict[str, Any]


@dataclass(frozen=True, eq=False)
class QuantileMap:
    """It turns any score or observable into the share of the background that lies below it, for jets alike in
    some conditions such as mass and pT. A cut at 0.99 then keeps 1% of the background, whatever the conditions.

    The background's distribution is a mixture of eight logistic ones, whose parameters a small network gives. So
    the map is smooth, rises with the score, and needs no bins. It is the mean of four such networks, each
    fitted to the jets resampled, which keeps the tails of a small sample from being learned by heart.

    Attributes:
        arrays: The network's weights, and the scales of its inputs.

    Example:
        >>> flat = QuantileMap.fit(n2[qcd], np.c_[mass, pt][qcd])(n2, np.c_[mass, pt])
    """

    arrays: Arrays

    @classmethod
    def fit(
        cls,
        scores: ArrayLike,
        conditions: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        seed: int = 0,
    ) -> "QuantileMap":
        """Learn the background's distribution, by maximum likelihood.

        Args:
            scores: One for each background jet. For a probability, its logit works best.
            conditions: Each jet's mass, pT or anything else, as (jets, conditions) or (jets,).
            weights: Each jet's weight, none of them negative. By default all are equal.
            seed: That of the network's starting weights and batches.

        Returns:
            The map.
        """
        scores = np.asarray(scores, np.float32)
        table = np.asarray(conditions, np.float32).reshape(len(scores), -1)
        weights = np.ones(len(scores)) if weights is None else np.asarray(weights, float)
        if not (np.isfinite(table).all() and np.isfinite(scores).all() and (weights >= 0).all()):
            raise JaxtagError(
                "a quantile map needs finite scores and conditions, and no negative weights"
            )
        require_enough_jets(weights)
        counted = weights > 0
        scales = {
            "knots": np.quantile(table[counted], np.linspace(0, 1, KNOTS), axis=0).T,
            "centre": np.median(scores[counted]),
            "width": scores[counted].std() or 1,
        }
        scales = {name: np.asarray(x, np.float32) for name, x in scales.items()}
        # Jets are drawn by their weights, which also gives every sample one shape to compile.
        rng = np.random.default_rng(seed)
        resampled = weights * rng.exponential(size=(MEMBERS, len(weights)))
        rows = np.array([rng.choice(len(x), (STEPS, BATCH), p=x / x.sum()) for x in resampled])
        keys = jax.random.split(jax.random.key(seed), MEMBERS)
        decay = DECAY_TIMES_JETS / effective_count(weights)
        layers = _train_members(scales, decay, scores[rows], table[rows], keys)
        return cls(scales | {"members": jax.device_get(layers)})

    def __call__(self, scores: ArrayLike, conditions: ArrayLike) -> Any:
        """Return the quantile, from 0 to 1, of each of the ``scores`` at its ``conditions``. It works in ``jit``."""
        logits = self.logits(scores, conditions)
        return (jnp if is_traced(logits) else np).tanh(logits / 2) / 2 + 0.5

    def logits(self, scores: Any, conditions: Any) -> Any:
        """Return the logit of the quantile of each of the ``scores`` at its ``conditions``. It keeps tails apart."""
        if is_traced((scores, conditions)):
            return _quantile_logits(self.arrays, scores, conditions.reshape(scores.shape[0], -1))
        table = np.column_stack([scores, conditions]).astype(np.float32)
        if table.shape[1] != len(self.arrays["knots"]) + 1:
            raise JaxtagError(
                f"this map has {len(self.arrays['knots'])} conditions, not {table.shape[1] - 1}"
            )
        calls = np.pad(table, ((0, JETS_PER_CALL - len(table) % JETS_PER_CALL), (0, 0)))
        calls = calls.reshape(-1, JETS_PER_CALL, table.shape[1])
        parts = [_compiled_logits(self.arrays, x[:, 0], x[:, 1:]) for x in calls]
        return np.concatenate(parts)[: len(table)]


def require_enough_jets(weights: Float[np.ndarray, " jets"]) -> None:
    if (jets := effective_count(weights) if weights.any() else 0) < FEWEST_JETS:
        raise JaxtagError(f"a quantile map needs {FEWEST_JETS} background jets, not {jets:,.0f}")


def _mixture(
    arrays: Arrays, scores: Float[Array, " jets"], table: Float[Array, "jets conditions"]
) -> tuple[Float[Array, "jets components"], ...]:
    """Each component's logarithmic share and width, and how many widths the score lies above its centre."""
    low, high = arrays["knots"][None, :, :-1], arrays["knots"][None, :, 1:]
    along = jnp.clip((table[:, :, None] - low) / jnp.maximum(high - low, 1e-30), 0, 1)
    # The rank resolves the bulk of the jets, and the plain value their tails.
    middle, reach = arrays["knots"][None, :, KNOTS // 2], high[..., -2] - low[..., 1]
    plain = (jnp.clip(table, low[..., 0], high[..., -1]) - middle) / jnp.where(reach > 0, reach, 1)
    x = jnp.concatenate([4 * along.mean(axis=2) - 2, 4 * plain], axis=1)
    for layer in range(3):
        with products_in("float32"):
            x = (jnp.tanh(x) if layer else x) @ arrays[f"kernel_{layer}"] + arrays[f"bias_{layer}"][
                None
            ]
    shares, centres, widths = (x[:, i * COMPONENTS : (i + 1) * COMPONENTS] for i in range(3))
    widths = LEAST_WIDTH + jnp.exp(widths - 1)
    pulls = (((scores - arrays["centre"]) / arrays["width"])[:, None] - centres) / widths
    return jax.nn.log_softmax(shares), jnp.log(widths), pulls


def _log_sum(terms: Float[Array, "jets components"]) -> Float[Array, " jets"]:
    top = jax.lax.stop_gradient(terms.max(axis=1))
    return top + jnp.log(jnp.exp(terms - top[:, None]).sum(axis=1))


def _quantile_logits(arrays: Arrays, scores: Any, table: Any) -> Float[Array, " jets"]:
    members = range(len(arrays["members"]["bias_0"]))
    mixtures = [
        _mixture(arrays | {name: x[i] for name, x in arrays["members"].items()}, scores, table)
        for i in members
    ]
    shares, _, pulls = (jnp.concatenate(x, axis=1) for x in zip(*mixtures, strict=True))
    below, above = (_log_sum(shares - jax.nn.softplus(side * pulls)) for side in (-1, 1))
    return below - above


_compiled_logits = jax.jit(_quantile_logits)


def _train(scales: Arrays, decay: Any, scores: Array, tables: Array, key: PRNGKeyArray) -> Arrays:
    sizes, layers = (2 * tables.shape[2], NODES, NODES, 3 * COMPONENTS), {}
    for layer, own in enumerate(jax.random.split(key, 3)):
        spread = (0.1 if layer == 2 else 1) / sizes[layer] ** 0.5
        layers[f"kernel_{layer}"] = spread * jax.random.normal(own, sizes[layer : layer + 2])
        layers[f"bias_{layer}"] = jnp.zeros(sizes[layer + 1])
    centres = jnp.linspace(-1, 1, COMPONENTS)
    layers["bias_2"] = jnp.pad(centres, COMPONENTS)
    rates = optax.cosine_decay_schedule(LEARNING_RATE, STEPS)
    optimiser = optax.chain(optax.clip_by_global_norm(1), optax.adamw(rates, weight_decay=decay))

    def loss(layers: Arrays, batch: tuple[Array, ...]) -> Array:
        shares, widths, pulls = _mixture(scales | layers, *batch)
        return -_log_sum(shares - widths - pulls - 2 * jax.nn.softplus(-pulls)).mean()

    def step(state: Any, batch: tuple[Array, ...]) -> tuple[Any, None]:
        layers, moments = state
        updates, moments = optimiser.update(jax.grad(loss)(layers, batch), moments, layers)
        return (optax.apply_updates(layers, updates), moments), None

    return jax.lax.scan(step, (layers, optimiser.init(layers)), (scores, tables))[0][0]


_train_members = jax.jit(jax.vmap(_train, (None, None, 0, 0, 0)))
