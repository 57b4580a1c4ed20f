"""Recipes: the loss, the optimiser and how long to run them."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args, get_type_hints

import jax
import optax
from jax import Array
from jaxtyping import Float, Int

from jaxtag._utils.errors import JaxtagError

WARM_UP = 0.05  # the share of the steps in which a cosine schedule rises
KERAS_EPSILON = 1e-7
ADAM_RMS = 0.2  # Muon's updates get the size of Adam's, so that one learning rate serves both
SMALLEST_MATRIX = 16


@dataclass(frozen=True)
class Recipe:
    """The defaults converge in a few thousand steps."""

    epochs: int = 10
    batch_size: int = 64
    learning_rate: float = 0.05
    momentum: float = 0.9
    weight_decay: float = 1e-3
    max_gradient_norm: float | None = 1.0
    schedule: Literal["cosine", "constant"] = "cosine"
    loss: Literal["cross_entropy", "mse"] = "cross_entropy"
    algorithm: Literal["nesterov", "rmsprop", "adam", "muon"] = "nesterov"
    """``momentum`` is RMSprop's decay, and Adam's first. The weight decay of Adam and Muon is decoupled."""
    precision: Literal["float32", "tensorfloat32", "bfloat16"] = "float32"
    """Of a training step's layers. Weights, normalisation, losses and scoring stay in float32."""

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch_size < 1:
            raise JaxtagError(
                f"need at least 1 epoch and 1 jet a batch, not {self.epochs} and {self.batch_size}"
            )
        if not (0 < self.learning_rate < math.inf and 0 <= self.momentum < 1):
            raise JaxtagError(
                f"need a positive learning rate and momentum in [0, 1), not {self.learning_rate} and {self.momentum}"
            )
        for name in ("schedule", "loss", "algorithm", "precision"):
            if getattr(self, name) not in (choices := get_args(get_type_hints(Recipe)[name])):
                raise JaxtagError(
                    f"unknown {name} {getattr(self, name)!r}: choose from {', '.join(choices)}"
                )

    def optimiser(self, steps_per_epoch: int) -> optax.GradientTransformation:
        steps, rate = self.epochs * steps_per_epoch, self.learning_rate
        cosine = optax.warmup_cosine_decay_schedule(0.0, rate, int(WARM_UP * steps), steps)
        schedule = cosine if self.schedule == "cosine" else rate
        clip = [optax.clip_by_global_norm(self.max_gradient_norm)] if self.max_gradient_norm else []
        decay = [optax.add_decayed_weights(self.weight_decay)] if self.weight_decay else []
        descent = {
            "nesterov": [*decay, optax.sgd(schedule, self.momentum or None, nesterov=True)],
            "rmsprop": [
                *decay,
                optax.rmsprop(schedule, self.momentum, KERAS_EPSILON, eps_in_sqrt=False),
            ],
            "adam": [optax.adamw(schedule, self.momentum, weight_decay=self.weight_decay)],
            "muon": [
                optax.contrib.muon(
                    schedule,
                    beta=self.momentum,
                    adam_b1=self.momentum,
                    weight_decay=self.weight_decay,
                    muon_weight_dimension_numbers=lambda params: jax.tree.map(_matrix_axes, params),
                    consistent_rms=ADAM_RMS,
                )
            ],
        }
        return optax.chain(*clip, *descent[self.algorithm])

    @property
    def loss_by_chance(self) -> float:
        """The loss of a network that gives every jet a score of one half."""
        return 0.25 if self.loss == "mse" else math.log(2)

    def losses(
        self, logits: Float[Array, "jets 2"], labels: Int[Array, " jets"]
    ) -> Float[Array, " jets"]:
        """Each jet's loss. The squared error is that of the softmax's signal probability."""
        margin = logits[:, 1] - logits[:, 0]
        if self.loss == "mse":
            return (jax.nn.sigmoid(margin) - labels) ** 2
        return jax.nn.softplus(margin * (1 - 2 * labels))


def _matrix_axes(weights: Array) -> Any:
    """Muon orthogonalises the updates of matrices, which may be stacked, and leaves the rest to Adam, without decay."""
    if weights.ndim < 2 or min(weights.shape[-2:]) < SMALLEST_MATRIX:
        return None
    return optax.contrib.MuonDimensionNumbers(weights.ndim - 2, weights.ndim - 1)


PAPER_RECIPE = Recipe(
    epochs=1000,
    batch_size=1000,
    learning_rate=0.003,
    momentum=0.0,
    weight_decay=0.0,
    max_gradient_norm=None,
    schedule="constant",
    loss="mse",
)
