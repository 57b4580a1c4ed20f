"""Rejection against the jets' pT."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from jaxtyping import Float, Int, Real

from jaxtag._utils.errors import JaxtagError
from jaxtag.evaluation.labels import axis_label, plain
from jaxtag.evaluation.section import Section
from jaxtag.evaluation.style import colours, panels
from jaxtag.metrics import Estimate, Roc

EFFICIENCY = 0.5
MOST_PT_BINS, JETS_PER_PT_BIN = 8, 500  # of the rarer class

Labels = Int[np.ndarray, " jets"]
Values = Float[np.ndarray, " jets"]


def rejection_against_pt(
    labels: Labels,
    scores: Values,
    pt: Values,
    edges: Real[np.ndarray, " edges"],
    weights: Values | None = None,
) -> list[Estimate]:
    """R50 in each bin, with the bin's own cut. It is NaN where a class is missing."""
    found, bins = [], np.searchsorted(edges[1:-1], pt, side="right")
    for index in range(len(edges) - 1):
        rows = bins == index
        try:
            found.append(
                Roc(
                    labels[rows], scores[rows], None if weights is None else weights[rows]
                ).rejection(EFFICIENCY)
            )
        except JaxtagError:
            found.append(Estimate(np.nan, np.nan))
    return found


def even_bins(labels: Labels, values: Values) -> Float[np.ndarray, " edges"]:
    """With equal numbers of the rarer class, as far as ties allow."""
    rarer = min(values[labels == 1], values[labels == 0], key=len)
    count = np.clip(len(rarer) // JETS_PER_PT_BIN, 2, MOST_PT_BINS)
    inner = np.unique(np.quantile(rarer, np.linspace(0, 1, count + 1)[1:-1]))
    return np.array([values.min(), *inner[inner > values.min()], values.max()], float)


def pt_section(
    scores: Mapping[str, Values], labels: Labels, pt: Values, weights: Values | None = None
) -> Section:
    edges = even_bins(labels, pt)
    found = {
        name: rejection_against_pt(labels, x, pt, edges, weights) for name, x in scores.items()
    }

    figure, (ax,) = panels(size=(6.4, 4.4))
    for name, row in found.items():
        value, error = np.nan_to_num(row, nan=np.nan, posinf=np.nan).T
        ax.errorbar(
            (edges[1:] + edges[:-1]) / 2,
            value,
            error,
            np.diff(edges) / 2,
            "o",
            color=colours(found)[name],
            label=plain(name),
        )
    ax.set(
        xlabel=axis_label("pt"),
        ylabel=r"Rejection $1/\epsilon_B$ at $\epsilon_S$ = 50%",
        ylim=(0, None),
    )
    ax.legend(frameon=False)
    cells = [
        ["one class only" if np.isnan(x.value) else str(x) for x in row]
        for row in zip(*found.values(), strict=True)
    ]
    return Section(
        "Rejection against pT",
        [
            f"Each bin has its own cut, which keeps {EFFICIENCY:.0%} of its signal. The pT "
            "is that of the constituents' sum."
        ],
        [["pT (GeV)", *found]]
        + [
            [f"{low:.0f}–{high:.0f}", *row]
            for (low, high), row in zip(pairwise(edges), cells, strict=True)
        ],
        {"rejection_against_pt": (figure, "The bins hold equal numbers of the rarer class.")},
        {
            "edges": edges,
            "taggers": {
                name: [x.numbers("rejection_50") for x in row] for name, row in found.items()
            },
        },
    )
