"""The ConvNet's input."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.images import IMAGE_SIZE, drop_soft_pixels, preprocess_and_count
from jaxtag.images.pipeline import Mode
from jaxtag.images.pixels import Quantity
from jaxtag.inputs.base import BuiltInInputs, Counts, beside_images, mirrored
from jaxtag.jets import Jets
from jaxtag.layers import Step

Encoded = tuple[Float[Array | np.ndarray, "jets size size"], list[Any]]
"""The images, and the standardised jet inputs."""


@dataclass(frozen=True)
class ImageInputs(BuiltInInputs):
    """DeepTop's preprocessed images, as (jets, η, φ). With jet inputs, the pair of the images and their table.

    Attributes:
        mode: The preprocessing, ``"minimal"`` or ``"full"``; see `jaxtag.images.preprocess`.
        scale: The GeV in one unit. The default suits jets near 400 GeV.
        quantity: What a pixel sums: ``"et"`` or ``"e"``.
        size: The number of pixels along each side.
        zoom: How many times finer than a tower the pixels are.
        threshold: Towers of less E_T than this, in GeV, are emptied first.
        logarithmic: Whether a pixel x becomes log(1 + x).
        energy_jitter: The width of a Gaussian factor on each training batch's energies.
        mirror: Whether training mirrors images at random in η.
        mirror_phi: Whether it does so in φ, which is only for labels that are blind to charge.
    """

    mode: Mode = "minimal"
    scale: float = 3.0
    quantity: Quantity = "et"
    size: int = IMAGE_SIZE
    zoom: float = 1.0
    threshold: float = 0.0
    logarithmic: bool = False
    energy_jitter: float = 0.0
    mirror: bool = False
    mirror_phi: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._refuse_particle_inputs()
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

    def encode_and_count(self, jets: Jets) -> tuple[Encoded, Counts]:
        _, per_jet = self.standardised(jets)
        jets = drop_soft_pixels(jets, self.threshold) if self.threshold else jets
        images, cropped = preprocess_and_count(
            jets, self.mode, quantity=self.quantity, size=self.size, zoom=self.zoom
        )
        images /= np.float32(self.scale)
        return (images, per_jet), cropped  # type: ignore[return-value]

    def encode(self, jets: Jets) -> Encoded:
        return self.encode_and_count(jets)[0]

    def augment(self, encoded: Encoded, step: Step) -> Encoded:
        images, per_jet = encoded
        if self.energy_jitter:
            images *= jnp.maximum(1 + self.energy_jitter * jax.random.normal(step.key), 0)
        if self.mirror or self.mirror_phi:
            for axis, chosen in enumerate(mirrored(step, self.mirror, self.mirror_phi), start=1):
                # Mirroring is about the centre pixel, which in an even size is off the middle.
                edges = [(0, 0, 0)] * 3
                edges[axis] = (1 - self.size % 2, self.size % 2 - 1, 0)
                flipped = jax.lax.pad(jnp.flip(images, axis), images.dtype.type(0), edges)
                images = jnp.where(chosen[:, None, None], flipped, images)
        return images, per_jet

    def expand(self, encoded: Encoded) -> Any:
        images, per_jet = encoded
        return beside_images(jnp.log1p(images) if self.logarithmic else images, per_jet)
