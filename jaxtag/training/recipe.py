"""Recipes: the loss, the optimiser and how long to run them."""

import json
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jaxtyping import Float, Int

from jaxtag._utils.errors import JaxtagError, users_code
from jaxtag._utils.settings import as_json, name_of_code
from jaxtag.training.muon import muon

WARM_UP_PARTS = 20  # a cosine schedule rises in the first of so many parts of the steps
KERAS_EPSILON = 1e-7
CHOICES = {
    "schedule": ("cosine", "constant"),
    "loss": ("cross_entropy", "mse"),
    "algorithm": ("nesterov", "rmsprop", "adam", "muon"),
    "precision": ("float32", "tensorfloat32", "bfloat16"),
}


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. The defaults converge in a few thousand steps.

    Attributes:
        epochs: The passes over the training jets.
        batch_size: The jets in each step.
        learning_rate: The peak of the schedule.
        momentum: Nesterov's momentum, RMSprop's decay, or Adam's first.
        weight_decay: It is decoupled for Adam and Muon.
        max_gradient_norm: Gradients are clipped to this norm, unless it is None.
        schedule: ``"cosine"``, after a warm-up, or ``"constant"``.
        loss: ``"cross_entropy"``, ``"mse"``, or your own ``loss(logits, labels)``. That gets (jets, classes)
            and (jets,), and returns each jet's loss, which jaxtag then weights and averages.
        algorithm: ``"nesterov"``, ``"rmsprop"``, ``"adam"``, ``"muon"``, or from optax. A function such as
            ``optax.lion`` gets the schedule, and follows the clipping. A finished optimiser such as
            ``optax.adam(1e-3)`` is used exactly as it is.
        precision: That of a training step's layers: ``"float32"``, ``"tensorfloat32"`` or ``"bfloat16"``.
            Weights, losses and scoring stay in float32.
        patience: Training stops early after this many epochs without a lower validation loss, unless it is None.
        thinning: A speed-up on CPUs, for the cross entropy and networks of `jaxtag.layers` on particles. A jet whose
            score is closer than this to its label enters the gradient only by chance, and then with a weight that
            keeps the mean gradient the same. With 0, or with another loss, every jet enters.
        decorrelation: The strength of the distance correlation in the loss, for a tagger that is to be decorrelated.
            With 0, only its quantile map decorrelates it.
    """

    epochs: int = 10
    batch_size: int = 64
    learning_rate: float = 0.05
    momentum: float = 0.9
    weight_decay: float = 1e-3
    max_gradient_norm: float | None = 1.0
    schedule: str = "cosine"
    loss: str | Callable[[Array, Array], Array] = "cross_entropy"
    algorithm: str | optax.GradientTransformation | Callable[..., Any] = "nesterov"
    precision: str = "float32"
    patience: int | None = None
    thinning: float = 0.0
    decorrelation: float = 2.0

    def __post_init__(self) -> None:
        if self.epochs < 1 or self.batch_size < 1:
            raise JaxtagError(
                f"need at least 1 epoch and 1 jet a batch, not {self.epochs} and {self.batch_size}"
            )
        if not (0 < self.learning_rate < math.inf and 0 <= self.momentum < 1):
            raise JaxtagError(
                f"need a positive learning rate and momentum in [0, 1), not {self.learning_rate} and {self.momentum}"
            )
        if self.patience is not None and self.patience < 1:
            raise JaxtagError(f"need a patience of at least 1 epoch, not {self.patience}")
        if not 0 <= self.thinning <= 1:
            raise JaxtagError(f"thinning must be from 0 to 1, not {self.thinning}")
        if not 0 <= self.decorrelation < math.inf:
            raise JaxtagError(
                f"the decorrelation's strength must be at least 0, not {self.decorrelation}"
            )
        for name, choices in CHOICES.items():
            value = getattr(self, name)
            is_own = name in ("loss", "algorithm") and (callable(value) or hasattr(value, "update"))
            if not (is_own or value in choices):
                raise JaxtagError(f"unknown {name} {value!r}: choose from {', '.join(choices)}")

    def describe(self) -> dict[str, Any]:
        """Return the settings as JSON values. Your own loss or optimiser is given by its name and a checksum."""
        names = {
            x: _label(getattr(self, x)) for x in CHOICES if not isinstance(getattr(self, x), str)
        }
        return vars(self) | names

    def rates(self, steps_per_epoch: int | Array) -> optax.Schedule | None:
        """Return the learning rate by step, for so many ``steps_per_epoch``; None for a finished optimiser."""
        steps, rate = self.epochs * steps_per_epoch, self.learning_rate
        if hasattr(self.algorithm, "update"):
            return None
        if self.schedule == "constant":
            return optax.constant_schedule(rate)
        rising = steps // WARM_UP_PARTS

        def cosine(step: Any) -> Array:
            """Unlike optax's own, it takes a traced number of steps."""
            fallen = jnp.minimum((step - rising) / (steps - rising), 1)
            shares = step / jnp.maximum(rising, 1), (1 + jnp.cos(jnp.pi * fallen)) / 2
            return rate * jnp.where(step < rising, *shares)

        return cosine

    def optimiser(self, steps_per_epoch: int | Array) -> optax.GradientTransformation:
        """Return the optax optimiser for a training with so many ``steps_per_epoch``."""
        algorithm: Any = self.algorithm
        if (rates := self.rates(steps_per_epoch)) is None:
            return algorithm
        clip = [optax.clip_by_global_norm(self.max_gradient_norm)] if self.max_gradient_norm else []
        decay = [optax.add_decayed_weights(self.weight_decay)] if self.weight_decay else []
        match algorithm:
            case "nesterov":
                descent = [*decay, optax.sgd(rates, self.momentum or None, nesterov=True)]
            case "rmsprop":
                descent = [
                    *decay,
                    optax.rmsprop(rates, self.momentum, KERAS_EPSILON, eps_in_sqrt=False),
                ]
            case "adam":
                descent = [optax.adamw(rates, self.momentum, weight_decay=self.weight_decay)]
            case "muon":
                descent = [muon(rates, self.momentum, self.weight_decay)]
            case _:
                descent = [algorithm(rates)]
        return optax.chain(*clip, *descent)

    def losses(
        self, logits: Float[Array, "jets classes"], labels: Int[Array, " jets"]
    ) -> Float[Array, " jets"]:
        """Return each jet's loss, from its ``logits`` and ``labels``. The squared error is that of the softmax."""
        targets = jax.nn.one_hot(
            labels, logits.shape[1]
        )  # an index would scatter, which is slow on a TPU
        if self.loss == "cross_entropy":
            return optax.softmax_cross_entropy(logits, targets)
        if isinstance(self.loss, str):
            return optax.l2_loss(jax.nn.softmax(logits), targets).sum(axis=1)
        with users_code(f"the loss {name_of_code(self.loss)}(logits, labels)"):
            losses = jnp.asarray(self.loss(logits, labels))
        if losses.shape != labels.shape:
            raise JaxtagError(
                f"the loss {name_of_code(self.loss)} must give one number for each jet, as shape (jets,), "
                f"but gives {losses.shape} for {len(labels)} jets. jaxtag weights and averages them"
            )
        return losses


def _label(code: Any) -> str:
    """The checksum is of the values that the code holds, such as a finished optimiser's learning rate."""
    return f"{name_of_code(code)} ({zlib.crc32(json.dumps(as_json(code, closures=True)).encode()):08x})"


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
