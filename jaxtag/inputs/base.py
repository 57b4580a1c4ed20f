"""The two stages from jets to a model's input."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from jax import Array
from jaxtyping import Bool, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.jets import Jets
from jaxtag.models import Step

MIRROR = 0  # its random numbers' purpose
Counts = Int[np.ndarray, " jets"]


class Inputs(ABC):
    """Calling one gives the model's input. Training keeps the compact first stage on the device."""

    @abstractmethod
    def encode(self, jets: Jets) -> Any:
        """Arrays on the host, with a row for each jet."""

    def expand(self, encoded: Any, step: Step | None = None) -> Any:
        """The model's input for a batch of those rows. Within a training step, it may be augmented."""
        return encoded

    @property
    def needs_types(self) -> bool:
        """Whether jets must have ``pid``."""
        return False

    @property
    def uses_tower_grid(self) -> bool:
        """Whether the input depends on where jets lie on DeepTop's grid of towers."""
        return False

    @abstractmethod
    def explain(self) -> str:
        """How to build the model's input, for someone who does it without jaxtag."""

    def left_out(self, jets: Jets) -> Counts:
        """How many of each jet's constituents the model does not see."""
        return np.zeros(len(jets), np.int32)

    def encode_and_count(self, jets: Jets) -> tuple[Any, Counts]:
        """`encode` and `left_out`, which may share their work."""
        return self.encode(jets), self.left_out(jets)

    def __call__(self, jets: Jets) -> np.ndarray:
        return np.asarray(self.expand(self.encode(jets)))

    def _require_positive(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < math.inf:
                raise JaxtagError(
                    f"{type(self).__name__} needs a positive {name}, not {getattr(self, name)}"
                )


def mirrored(step: Step, in_eta: bool, in_phi: bool) -> Bool[Array, "2 batch"]:
    """Which jets to mirror in η, and which in φ: half of them, where that is wanted.

    The collisions and the detector are symmetric in η. In the detector's magnetic field, the mirror
    image in φ is that of the opposite charges, so it serves only labels that are blind to charge.
    """
    return (step.uniform(MIRROR, 2).T < 0.5) & np.array([[in_eta], [in_phi]])


def in_units(scale: float, logarithmic: bool) -> str:
    return f"log(1 + x / {scale:g})" if logarithmic else f"x / {scale:g}"
