"""The ConvNet's input."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.images import ETA_STEP, IMAGE_SIZE, PHI_STEP, drop_soft_pixels, preprocess_and_count
from jaxtag.images.pipeline import Mode
from jaxtag.images.pixels import Quantity
from jaxtag.inputs.base import Counts, Inputs, in_units, mirrored
from jaxtag.jets import Jets
from jaxtag.models import Step


@dataclass(frozen=True)
class ImageInputs(Inputs):
    """Preprocessed images, divided by ``scale`` GeV."""

    mode: Mode = "minimal"
    scale: float = 3.0
    quantity: Quantity = "et"
    size: int = IMAGE_SIZE
    zoom: float = 1.0
    """How many times finer than a tower the pixels are."""
    threshold: float = 0.0
    """Towers of less E_T than this, in GeV, are emptied first."""
    logarithmic: bool = False
    """Whether a pixel x becomes log(1 + x)."""
    energy_jitter: float = 0.0
    """The width of a Gaussian factor on each training batch's energies."""
    mirror: bool = False
    """Whether training mirrors images at random in η."""
    mirror_phi: bool = False
    """Whether it does so in φ, which is only for labels that are blind to charge."""

    def __post_init__(self) -> None:
        self._require_positive("scale", "zoom")
        if not (self.threshold >= 0 and 0 <= self.energy_jitter <= 0.25):
            raise JaxtagError(
                "need a threshold of at least 0 and energy_jitter from 0 to 0.25, not "
                f"{self.threshold} and {self.energy_jitter}"
            )
        if (self.mirror or self.mirror_phi) and self.mode == "full":
            raise JaxtagError(
                "full preprocessing has fixed the images' orientation: mirror needs mode='minimal'"
            )

    @property
    def uses_tower_grid(self) -> bool:
        return self.zoom == 1 or self.threshold > 0

    def encode_and_count(self, jets: Jets) -> tuple[Float[np.ndarray, "jets size size"], Counts]:
        jets = drop_soft_pixels(jets, self.threshold) if self.threshold else jets
        images, cropped = preprocess_and_count(
            jets, self.mode, quantity=self.quantity, size=self.size, zoom=self.zoom
        )
        images /= np.float32(self.scale)
        return np.asarray(images), np.asarray(cropped)

    def encode(self, jets: Jets) -> Float[np.ndarray, "jets size size"]:
        return self.encode_and_count(jets)[0]

    def left_out(self, jets: Jets) -> Counts:
        return self.encode_and_count(jets)[1]

    def expand(
        self, encoded: Float[Array, "batch size size"], step: Step | None = None
    ) -> Float[Array, "batch size size"]:
        images = encoded
        if step is not None and self.energy_jitter:
            images *= jnp.maximum(1 + self.energy_jitter * jax.random.normal(step.key), 0)
        if step is not None and (self.mirror or self.mirror_phi):
            for axis, chosen in enumerate(mirrored(step, self.mirror, self.mirror_phi), start=1):
                # Mirroring is about the centre pixel, which in an even size is off the middle.
                edges = [(0, 0, 0)] * 3
                edges[axis] = (1 - self.size % 2, self.size % 2 - 1, 0)
                flipped = jax.lax.pad(jnp.flip(images, axis), images.dtype.type(0), edges)
                images = jnp.where(chosen[:, None, None], flipped, images)
        return jnp.log1p(images) if self.logarithmic else images

    def explain(self) -> str:
        grid = (
            "with a corner at η = φ = 0" if self.zoom == 1 else "with one centred on the jet's axis"
        )
        return (
            f"Indexed [η, φ]: summed {'E / cosh η' if self.quantity == 'et' else 'E'} in pixels of "
            f"{ETA_STEP / self.zoom:.6g} × {PHI_STEP / self.zoom:.6g}, {grid}. "
            + f"Towers of less than {self.threshold:g} GeV are emptied. " * (self.threshold > 0)
            + f"The largest pixel is shifted to ({self.size // 2}, {self.size // 2}). "
            + "The image is then rotated and flipped as in DeepTop. " * (self.mode == "full")
            + f"A sum of x GeV is given as {in_units(self.scale, self.logarithmic)}."
        )
