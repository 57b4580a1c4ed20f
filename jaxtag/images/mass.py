"""The mass of an image (arXiv:1701.08784, figure 2)."""

from typing import Any

import jax.numpy as jnp
from jax import Array
from jaxtyping import Float

from jaxtag.images.pipeline import IMAGE_SIZE, steps
from jaxtag.images.pixels import ETA_STEP, PHI_STEP, Pixels, Quantity, survives_crop
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets
from jaxtag.jets.kinematics import Momenta, total

STEPS = ("pixelate", "shift", "rotate", "flip", "crop")


def image_mass(
    pixels: Pixels, quantity: Quantity = "et", first_eta: float = 0.0
) -> Float[Array, ""]:
    """Compute the invariant mass of one image, taking each pixel as a massless four-vector at its centre.

    Args:
        pixels: The image's deposits.
        quantity: What they hold: "et" for the transverse energy, or "e" for the energy.
        first_eta: The η of the centre of row 0.

    Returns:
        The mass, in GeV.
    """
    eta, phi = pixels.row * ETA_STEP + first_eta, pixels.column * PHI_STEP
    pt = pixels.value if quantity == "et" else pixels.value / jnp.cosh(eta)
    return total(Momenta(pt, eta, phi, jnp.zeros_like(pt))).mass


def mass_by_step(jets: Jets, quantity: Quantity = "et") -> dict[str, Any]:
    """Compute each jet's image mass after every step of the full preprocessing (arXiv:1701.08784, figure 2).

    Args:
        jets: A batch of jets, or one.
        quantity: What the pixels hold: "et" for the transverse energy, or "e" for the energy.

    Returns:
        The masses in GeV, under "pixelate", "shift", "rotate", "flip" and "crop", in that order.
    """
    masses = map_jets(_mass_by_step, jets, quantity=quantity)
    return {step: masses[step] for step in STEPS}


def _mass_by_step(jet: Jets, *, quantity: Quantity) -> dict[str, Float[Array, ""]]:
    pixels = steps(jet, quantity)
    last = pixels["flip"]
    pixels["crop"] = last._replace(value=last.value * survives_crop(last, IMAGE_SIZE))
    return {
        step: image_mass(x, quantity, ETA_STEP / 2 * (step == "pixelate"))
        for step, x in pixels.items()
    }
