"""The look that all figures share. Matplotlib's global settings are left alone."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY, BLACK, GREY = "#E69F00", "#56B4E9", "#000000", "#999999"
WINE, INDIGO, OLIVE = "#882255", "#332288", "#999933"  # from Tol's
PALETTE = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK, GREY)
TAGGER_COLOURS = {
    "deeptop_minimal": BLUE,
    "deeptop_full": VERMILION,
    "softdrop_bdt": GREEN,
    "mother_of_taggers": PURPLE,
    "deeptop_hardened": ORANGE,
    "bdt": GREEN,
    "fcn": BLUE,
    "gru": VERMILION,
    "wide_convnet": SKY,
    "pfn": ORANGE,
    "efn": OLIVE,
    "transformer": WINE,
    "large_transformer": INDIGO,
    "subjet_net": BLACK,
}
MOST_COLUMNS = 4
DIVERGING = colormaps["RdBu_r"]
# Line styles for successive stages of one process. They stay distinct where the curves coincide.
SEQUENCE: tuple[dict[str, Any], ...] = (
    {"color": "#CCCCCC", "fill": True},
    {"color": BLACK, "linewidth": 1.4},
    {"color": SKY, "linewidth": 2.6},
    {"color": BLACK, "linewidth": 1.2, "linestyle": ":"},
    {"color": ORANGE, "linewidth": 1.6, "linestyle": "--"},
)


def colours(taggers: Iterable[str]) -> dict[str, str]:
    """Return a colour for each name in ``taggers``. jaxtag's own taggers have the same one in every figure."""
    names = list(dict.fromkeys(taggers))
    known = {
        name: TAGGER_COLOURS[key]
        for name in names
        if (key := name.removesuffix("_weak")) in TAGGER_COLOURS
    }
    free = cycle([x for x in PALETTE if x not in known.values()] or PALETTE)
    return {name: known.get(name) or next(free) for name in names}


def panels(
    columns: int = 1, rows: int = 1, size: tuple[float, float] = (5.2, 4.0), **shared: Any
) -> tuple[Figure, list[Any]]:
    """Make a figure with a grid of panels in jaxtag's style.

    Args:
        columns: The number of panels across.
        rows: The number of panels down.
        size: The approximate width and height of each panel, in inches.
        **shared: Passed to Matplotlib's ``subplots``, such as ``sharey=True``.

    Returns:
        The figure, and a flat list of its axes, row by row.
    """
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
    for ax in axes:
        ax.tick_params(which="both", direction="in", top=True, right=True, labelsize=11)
        ax.xaxis.label.set_size(12)
        ax.yaxis.label.set_size(12)
    return figure, axes


def ratio_panels(
    columns: int = 1, size: tuple[float, float] = (5.2, 4.8)
) -> tuple[Figure, list[Any], list[Any]]:
    """Make a figure whose panels each have a lower one for a ratio.

    Args:
        columns: The number of panels, of which at most three go across.
        size: The approximate width and height of each pair, in inches.

    Returns:
        The figure, its main axes, and the axes under those.
    """
    rows = -(-columns // (MOST_COLUMNS - 1))
    across = -(-columns // rows)
    figure, axes = panels(across, 2 * rows, (size[0], size[1] / 2), height_ratios=[3, 1] * rows)
    pairs = [
        (axes[2 * across * row + x], axes[across * (2 * row + 1) + x])
        for row in range(rows)
        for x in range(across)
    ]
    for above, below in pairs[:columns]:
        below.sharex(above)
        above.tick_params(labelbottom=False)
        below.axhline(1, color=GREY, linewidth=0.8)
    for spare in (ax for pair in pairs[columns:] for ax in pair):
        spare.remove()
    return figure, [x for x, _ in pairs[:columns]], [x for _, x in pairs[:columns]]


def wrapped_panels(
    count: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, list[Any]]:
    """Make a figure as `panels` does, in as many rows as are needed to have at most four panels across.

    Args:
        count: The number of panels.
        size: The approximate width and height of each panel, in inches.
        **shared: Passed to Matplotlib's ``subplots``, such as ``sharey=True``.

    Returns:
        The figure, and a flat list of its ``count`` axes, row by row.
    """
    rows = -(-count // MOST_COLUMNS)
    figure, axes = panels(-(-count // rows), rows, size, **shared)
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]
