"""From constituents to fully preprocessed images, beside SciPy."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from jaxtyping import Float

import jaxtag
from benchmarks.harness import Case, Contender, Work, mostly_close
from benchmarks.inputs import fat_jets

GRID, SIZE, JETS_AT_ONCE = 72, 40, 64


def scipy_preprocess(jets: "jaxtag.Jets", mode: str = "full") -> Float[np.ndarray, "jets 40 40"]:
    """The paper's five steps on dense E_T images of massless towers. The tests use it too."""
    from scipy import ndimage

    count = len(jets)
    row = np.floor(np.asarray(jets.eta, float) / 0.1).astype(int) + GRID // 2
    column = np.floor(np.degrees(np.asarray(jets.phi, float)) / 5).astype(int) % GRID
    cell = (np.arange(count)[:, None] * GRID + row) * GRID + column
    images = (
        np.bincount(cell.ravel(), jets.pt.ravel(), count * GRID**2)
        .astype(np.float32)
        .reshape(count, GRID, GRID)
    )

    neighbours = ndimage.maximum_filter(images, 3, axes=(1, 2), mode=("constant", "wrap"))
    peaks = (images * (images == neighbours)).reshape(count, -1)
    places: list[Any] = []
    for _ in range(3):
        best = peaks.argmax(axis=1)
        places.append(
            np.where(peaks[np.arange(count), best] > 0, best, places[0] if places else best)
        )
        peaks[np.arange(count), best] = 0
    rows, columns = np.divmod(places, GRID)
    up, right = rows - rows[0], (columns - columns[0] + GRID // 2) % GRID - GRID // 2
    angle = np.arctan2(right[1], up[1]) * (mode == "full")
    mirror = np.where((up[1] * right[2] < right[1] * up[2]) & (mode == "full"), -1, 1)

    # The shift in η, rotation, flip and crop are one affine map, which ndimage applies per image.
    output = np.empty((count, SIZE, SIZE), np.float32)
    for jet, (cos, sin) in enumerate(zip(np.cos(angle), np.sin(angle), strict=True)):
        matrix = np.array([[cos, -sin * mirror[jet]], [sin, cos * mirror[jet]]])
        offset = np.array([rows[0, jet], GRID // 2]) - matrix @ [SIZE // 2, SIZE // 2]
        centred = np.roll(images[jet], GRID // 2 - columns[0, jet], axis=1)
        ndimage.affine_transform(
            centred, matrix, offset, output=output[jet], order=1, mode="constant"
        )
    return output


def _ours(count: int) -> Work:
    return partial(jaxtag.images.preprocess, fat_jets(count).jets)


def _scipy(count: int) -> Work:
    jets = fat_jets(count).jets

    def run() -> Any:
        starts = range(0, count, JETS_AT_ONCE)
        return np.concatenate([scipy_preprocess(jets[i : i + JETS_AT_ONCE]) for i in starts])

    return run


def cases() -> Iterator[Case]:
    for count in (100, 20_000):
        ours, peer = (
            Contender("jaxtag", partial(_ours, count)),
            Contender("SciPy", partial(_scipy, count), "scipy"),
        )
        yield Case(
            f"Full preprocessing, {count:,} jets", count, ours, [peer], mostly_close(1e-4, 2e-3)
        )
