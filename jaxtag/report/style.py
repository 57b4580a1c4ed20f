"""The look that all figures share. Matplotlib's global settings are left alone."""

import zlib
from typing import Any

from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK = "#E69F00", "#56B4E9", "#000000"
TAGGER_COLOURS = {
    "deeptop_minimal": BLUE,
    "deeptop_full": VERMILION,
    "softdrop_bdt": GREEN,
    "mother_of_taggers": PURPLE,
}


def colour(tagger: str) -> str:
    """A tagger's colour, the same in every figure."""
    return TAGGER_COLOURS.get(tagger, (ORANGE, SKY, BLACK)[zlib.crc32(tagger.encode()) % 3])


def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (5.2, 4.0), **shared: Any
) -> tuple[Figure, list[Any]]:
    """A figure and its axes, row by row, each of about ``size`` inches."""
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for ax in axes:
        ax.tick_params(which="both", direction="in", top=True, right=True, labelsize=11)
        ax.xaxis.label.set_size(12)
        ax.yaxis.label.set_size(12)
    return figure, axes
