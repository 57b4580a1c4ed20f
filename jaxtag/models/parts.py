"""What the built-in networks share."""

from collections.abc import Iterable, Sequence

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag import layers
from jaxtag._utils.errors import JaxtagError

SHARE, ETA, PHI, LOG_PT = range(4)  # the first features of `SetInputs`
USUAL_PARTICLES, PAIR_NODES = 30, 16

glorot = nn.initializers.glorot_uniform()

Logits = Float[Array, "jets classes"]
Sets = Float[Array, "jets slots features"]
PerJet = Float[Array, "jets jet_features"]


def uniform(gain: float) -> nn.initializers.Initializer:
    """Weights with a variance of ``gain`` over the number of inputs. A gain of 2 suits a ReLU."""
    return nn.initializers.variance_scaling(gain, "fan_in", "uniform")


def require_positive(model: nn.Module, names: Iterable[str]) -> None:
    for name in names:
        value = getattr(model, name)
        if value is not None and min(value if isinstance(value, tuple) else [value], default=0) < 1:
            raise JaxtagError(f"{type(model).__name__} needs {name} of at least 1, not {value}")


def recorded(model: nn.Module, name: str, activations: Array) -> Array:
    """Offer a layer's output, with channels on the second axis, to ``mutable="intermediates"``."""
    model.sow("intermediates", f"after_{name}", activations)
    return activations


def dense_relu(model: nn.Module, x: Array, nodes: int, name: str) -> Float[Array, "jets nodes"]:
    return recorded(model, name, nn.relu(nn.Dense(nodes, kernel_init=glorot, name=name)(x)))


def classify(model: nn.Module, x: Float[Array, "jets inputs"], nodes: Sequence[int]) -> Logits:
    """Dense layers with ReLU, and then the model's logits."""
    for layer, width in enumerate(nodes):
        x = dense_relu(model, x, width, f"dense_{layer}")
    return nn.Dense(model.classes, kernel_init=glorot, name="output")(x)


def both_sums(
    h: Sets, mask: Array, shares: Float[Array, "jets slots"]
) -> Float[Array, "jets sums"]:
    """The particles' plain sum, which can count them, beside their sum weighted by pT."""
    return jnp.hstack(
        [layers.sum_pool(h, mask) / USUAL_PARTICLES, layers.sum_pool(h, mask, shares)]
    )


def pair_embedding(x: Sets, mask: Array) -> tuple[Array, Array]:
    """Each pair's invariants, and the result of a dense layer on them."""
    invariants = layers.pair_features(x[:, :, ETA], x[:, :, PHI], x[:, :, LOG_PT], mask)
    embed = layers.PairDense(PAIR_NODES, True, uniform(2), name="pairs")
    return invariants, nn.relu(embed(invariants, mask))


def steered_attention(
    h: Sets, pairs: Array, mask: Array, heads: int, gain: float, suffix: str = ""
) -> Sets:
    """Attention with a bias from the pairs. ``gain`` is the starting size of the result."""
    bias = layers.PairDense(heads, False, uniform(1), name=f"pair_logits{suffix}")(pairs, mask)
    attention = layers.SelfAttention(heads, output_init=uniform(gain), name=f"attention{suffix}")
    return attention(layers.RMSNorm(learned=False)(h, mask), mask, bias)
