"""Rejection against the jets' pT, and how a cut on the score sculpts the background's mass."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from jaxtyping import Float, Int, Real

from jaxtag._utils.errors import JaxtagError
from jaxtag.evaluation.labels import axis_label, plain
from jaxtag.evaluation.section import Section
from jaxtag.evaluation.style import colours, panels
from jaxtag.metrics import Estimate, Roc

EFFICIENCY = 0.5
MOST_PT_BINS, JETS_PER_PT_BIN = 8, 500  # of the rarer class
MASS_BINS = 25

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


def pt_section(
    scores: Mapping[str, Values], labels: Labels, pt: Values, weights: Values | None = None
) -> Section:
    rarer = min(pt[labels == 1], pt[labels == 0], key=len)
    edges = np.quantile(
        rarer, np.linspace(0, 1, np.clip(len(rarer) // JETS_PER_PT_BIN, 2, MOST_PT_BINS) + 1)
    )
    edges[[0, -1]] = pt.min(), pt.max()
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


def jensen_shannon(a: Float[np.ndarray, " bins"], b: Float[np.ndarray, " bins"]) -> float:
    """The divergence of two histograms in bits: 0 for the same shape, and 1 for no overlap."""
    with np.errstate(invalid="ignore", divide="ignore"):
        shapes = np.array([x.clip(0) / x.clip(0).sum() for x in (a, b)])
        return float(
            np.where(shapes == 0, 0, shapes * np.log2(shapes / shapes.mean(axis=0))).sum() / 2
        )


def sculpting_section(
    scores: Mapping[str, Values], labels: Labels, mass: Values, weights: Values | None = None
) -> Section:
    weights, signal = np.ones(len(labels)) if weights is None else weights, labels == 1
    edges = np.linspace(0, max(np.quantile(mass, 0.995), 1), MASS_BINS + 1)

    def histogram(rows: Any) -> np.ndarray:
        return np.histogram(mass[rows].clip(max=edges[-1]), edges, weights=weights[rows])[0]

    figure, (ax,) = panels(size=(6.4, 4.4))
    before, background, rng = histogram(~signal), np.flatnonzero(~signal), np.random.default_rng(0)
    ax.stairs(before / before.sum(), edges, fill=True, color="#CCCCCC", label="All background")
    ax.stairs(
        histogram(signal) / weights[signal].sum(),
        edges,
        color="black",
        linestyle=":",
        label="All signal",
    )
    numbers = {}
    for name, values in scores.items():
        order = np.argsort(-values[signal])
        kept = np.cumsum(weights[signal][order]) >= EFFICIENCY * weights[signal].sum()
        passing = np.flatnonzero(~signal & (values >= values[signal][order][kept.argmax()]))
        after, by_chance = (
            histogram(passing),
            histogram(rng.choice(background, len(passing), replace=False)),
        )
        numbers[name] = {
            "passing_jets": len(passing),
            "divergence": jensen_shannon(before, after),
            "divergence_by_chance": jensen_shannon(before, by_chance),
        }
        if after.sum() > 0:
            ax.stairs(
                after / after.sum(),
                edges,
                color=colours(scores)[name],
                linewidth=1.8,
                label=f"Background after {plain(name)}",
            )
    ax.set(xlabel=axis_label("m"), ylabel="Share of jets per bin", xlim=edges[[0, -1]])
    ax.legend(frameon=False)
    return Section(
        "Sculpting of the background's mass",
        [
            f"The background that passes a cut which keeps {EFFICIENCY:.0%} of the signal, "
            "against all of it. The Jensen–Shannon "
            "divergence is 0 if the cut keeps the shape and 1 at most. By chance is that of as "
            "many background jets, taken at random."
        ],
        [["Tagger", "Background jets that pass", "Divergence", "By chance"]]
        + [
            [name, f"{jets:,}", *(f"{x:.3f}" if jets else "" for x in divergences)]
            for name, (jets, *divergences) in (
                (name, row.values()) for name, row in numbers.items()
            )
        ],
        {"mass_sculpting": (figure, "The last bin includes all heavier jets.")},
        numbers,
    )
