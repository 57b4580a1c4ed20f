"""From constituents to the ConvNet's input (arXiv:1701.08784, section 2.1)."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from jax import Array
from jaxtyping import Float, Int

from jaxtag._utils.errors import JaxtagError
from jaxtag.images.align import find_maxima, flip, rotate, shift
from jaxtag.images.pixels import Pixels, Quantity, crop, magnify, pixelate, survives_crop
from jaxtag.jets import Jets
from jaxtag.jets.batching import map_jets

IMAGE_SIZE = 40
Mode = Literal["minimal", "full"]
LAST_STEP = {"minimal": "shift", "full": "flip"}


def preprocess(
    jets: Jets,
    mode: Mode = "full",
    *,
    quantity: Quantity = "et",
    size: int = IMAGE_SIZE,
    zoom: float = 1.0,
) -> Float[Array | np.ndarray, "*jets size size"]:
    """Turn jets into calorimeter images, as in DeepTop (arXiv:1701.08784, section 2.1).

    The constituents are summed in towers of 0.1 in η by 5° in φ. The image is then aligned and cropped.

    Args:
        jets: A batch of jets, or one.
        mode: "minimal" only shifts the largest pixel to the centre, and crops. "full" also turns the second
            maximum to 12 o'clock, towards rising η index, and flips the third into the half of rising φ index.
        quantity: What the pixels hold: "et" for the transverse energy, or "e" for the energy.
        size: The number of pixels along each side, from 1 to 256.
        zoom: How many times finer than the towers the pixels are. With any value but 1, the grid is centred on
            the jet's axis instead of being fixed in the detector.

    Returns:
        The images in GeV, indexed [η, φ], with the largest pixel shifted to (size // 2, size // 2).

    Example:
        >>> images = preprocess(jets, "minimal")  # of shape (jets, 40, 40)
    """
    return _map(_preprocess, jets, mode, quantity, size, zoom)


def preprocess_and_count(
    jets: Jets,
    mode: Mode = "full",
    *,
    quantity: Quantity = "et",
    size: int = IMAGE_SIZE,
    zoom: float = 1.0,
) -> tuple[Float[Array | np.ndarray, "*jets size size"], Int[Array | np.ndarray, " *jets"]]:
    """Make the same images as `preprocess`, and count the constituents that the crop loses.

    Args:
        jets: A batch of jets, or one.
        mode: "minimal" shifts and crops, and "full" also rotates and flips.
        quantity: What the pixels hold: "et" for the transverse energy, or "e" for the energy.
        size: The number of pixels along each side, from 1 to 256.
        zoom: How many times finer than the towers the pixels are.

    Returns:
        The images in GeV, and how many of each jet's constituents fall wholly outside its image.
    """
    return _map(_preprocess_and_count, jets, mode, quantity, size, zoom)


def steps(
    jet: Jets, quantity: Quantity = "et", zoom: float = 1.0, mode: Mode = "full"
) -> dict[str, Pixels]:
    """One jet's deposits after each step before the crop."""
    raw = pixelate(jet, quantity) if zoom == 1 else magnify(jet, quantity, zoom)
    maxima = find_maxima(raw, 3 if mode == "full" else 1)
    shifted, (row, column, _) = (shift(x, maxima.row[0], maxima.column[0]) for x in (raw, maxima))
    if mode == "minimal":
        return {"pixelate": raw, "shift": shifted}
    rotated = rotate(shifted, row[1], column[1])
    # The sign of the cross product of the second and third maxima's positions says on which side
    # the third will be after the rotation. They are integers, so no rounding can change it.
    third_is_left = row[1] * column[2] < column[1] * row[2]
    return {
        "pixelate": raw,
        "shift": shifted,
        "rotate": rotated,
        "flip": flip(rotated, third_is_left),
    }


def _map(
    kernel: Callable[..., Any], jets: Jets, mode: Mode, quantity: Quantity, size: int, zoom: float
) -> Any:
    if mode not in LAST_STEP:
        raise JaxtagError(f"unknown preprocessing {mode!r}: choose 'minimal' or 'full'")
    if not 1 <= size <= 256:
        raise JaxtagError(f"the image size must be between 1 and 256, not {size}")
    if not 0 < zoom < math.inf:
        raise JaxtagError(f"the zoom must be positive, not {zoom}")
    return map_jets(kernel, jets, mode=mode, quantity=quantity, size=size, zoom=zoom)


def _preprocess(jet: Jets, **settings: Any) -> Float[Array, "size size"]:
    return _preprocess_and_count(jet, **settings)[0]


def _preprocess_and_count(
    jet: Jets, *, mode: Mode, quantity: Quantity, size: int, zoom: float
) -> tuple[Float[Array, "size size"], Int[Array, ""]]:
    pixels = steps(jet, quantity, zoom, mode)[LAST_STEP[mode]]
    seen = (
        (survives_crop(pixels, size) & (pixels.value > 0)).reshape(-1, jet.pt.shape[0]).any(axis=0)
    )
    return crop(pixels, size), ((jet.pt != 0) & ~seen).sum()
