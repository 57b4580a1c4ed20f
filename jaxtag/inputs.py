"""What a tagger makes of jets before its model sees them."""

import math
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from jaxtag.errors import JaxtagError
from jaxtag.images import IMAGE_SIZE, preprocess
from jaxtag.images.pipeline import Mode
from jaxtag.images.pixels import Quantity
from jaxtag.jets import Jets
from jaxtag.substructure import features


@dataclass(frozen=True)
class ImageInputs:
    """Preprocessed images, divided by ``scale`` GeV."""

    mode: Mode = "minimal"
    scale: float = 3.0
    quantity: Quantity = "et"
    size: int = IMAGE_SIZE

    def __post_init__(self) -> None:
        if not 0 < self.scale < math.inf:
            raise JaxtagError(f"the image scale must be positive, not {self.scale}")

    def __call__(self, jets: Jets) -> Float[np.ndarray, "jets size size"]:
        images = np.asarray(preprocess(jets, self.mode, quantity=self.quantity, size=self.size))
        images /= np.float32(self.scale)
        return images


@dataclass(frozen=True)
class FeatureInputs:
    """Named substructure observables of jets of the given radius, as the columns of a table."""

    names: tuple[str, ...]
    radius: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))

    def __call__(self, jets: Jets) -> Float[np.ndarray, "jets features"]:
        table = features(jets, self.names, radius=self.radius)
        return np.stack([table[name] for name in self.names], axis=1, dtype=np.float32)
