"""From constituents to the ConvNet's input (arXiv:1701.08784, section 2.1)."""

from typing import Literal

import numpy as np
from jax import Array
from jaxtyping import Float

from jaxtag.batching import map_jets
from jaxtag.errors import JaxtagError
from jaxtag.images.align import find_maxima, flip, rotate, shift
from jaxtag.images.pixels import Quantity, crop, pixelate
from jaxtag.jets import Jets

IMAGE_SIZE = 40
Mode = Literal["minimal", "full"]


def preprocess(
    jets: Jets, mode: Mode = "full", *, quantity: Quantity = "et", size: int = IMAGE_SIZE
) -> Float[Array | np.ndarray, "*jets size size"]:
    """Images in GeV, indexed [η, φ], with the largest pixel at (size // 2, size // 2).

    ``minimal`` shifts and crops. ``full`` also turns the second maximum to 12 o'clock, towards
    rising η index, and flips the third into the half of rising φ index.
    """
    if mode not in ("minimal", "full"):
        raise JaxtagError(f"unknown preprocessing {mode!r}: choose 'minimal' or 'full'")
    if not 1 <= size <= 256:
        raise JaxtagError(f"the image size must be between 1 and 256, not {size}")
    return map_jets(_preprocess, jets, mode=mode, quantity=quantity, size=size)


def _preprocess(
    jet: Jets, *, mode: Mode, quantity: Quantity, size: int
) -> Float[Array, "size size"]:
    pixels = pixelate(jet, quantity)
    maxima = find_maxima(pixels)
    pixels, (row, column, _) = (shift(x, maxima.row[0], maxima.column[0]) for x in (pixels, maxima))
    if mode == "full":
        # The side that the third maximum will be on is the sign of an exact integer product.
        third_is_left = row[1] * column[2] < column[1] * row[2]
        pixels = flip(rotate(pixels, row[1], column[1]), third_is_left)
    return crop(pixels, size)
