"""How cuts on the scores sculpt the background's mass, and what keeping it flat costs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxtag.evaluation.histograms import SHARE_LABEL, Histogram
from jaxtag.evaluation.kinematic_dependence import Labels, Values
from jaxtag.evaluation.labels import axis_label, plain
from jaxtag.evaluation.section import Section
from jaxtag.evaluation.style import BLACK, GREY, PALETTE, colours, panels, ratio_panels
from jaxtag.metrics import Estimate, Roc, Target, TooFewJetsError, WorkingPoint, sculpting
from jaxtag.metrics.shapes import even_edges

HALF = Target("efficiency", 0.5)
FEWEST_TO_DRAW, FEWEST_BY_CHANCE, CEILING_POINTS = 50, 10, 8


def sculpting_section(
    scores: Mapping[str, Values],
    labels: Labels,
    quantities: Mapping[str, Values],
    weights: Values,
    targets: Sequence[Target] = (),
) -> Section:
    """The first of the ``quantities`` is the one whose divergence is set against the rejection."""
    background, cuts = labels == 0, {name: dict[Target, np.ndarray]() for name in scores}
    for name, own in scores.items():
        for target in (HALF, *targets):
            with suppress(TooFewJetsError):
                cuts[name][target] = WorkingPoint.of(target, labels, own, weights).passes(own)[
                    background
                ]
    numbers: dict[str, Any] = {}
    rows = []
    for name, own in scores.items():
        passes = cuts[name].get(HALF, np.zeros(background.sum(), bool))
        rejection = Roc(labels, own, weights).rejection(HALF.rate)
        found = {
            x: sculpting(values[background], passes, weights[background])
            for x, values in quantities.items()
        }
        each = {
            x: y.divergence.numbers("divergence") | {"divergence_by_chance": y.by_chance}
            for x, y in found.items()
        }
        numbers[name] = {"passing_jets": int(passes.sum()), **rejection.numbers("rejection_50")}
        numbers[name] |= next(iter(each.values())) | {"quantities": each}
        rows += [
            [name, x, f"{passes.sum():,}", str(rejection)]
            + ([str(y.divergence), f"{y.by_chance:.2g}"] if np.isfinite(y.by_chance) else ["", ""])
            for x, y in found.items()
        ]
    main, values = next(iter(quantities.items()))
    figures = {
        "mass_sculpting" if x == main else f"sculpting_{index + 1}": (
            _shapes(x, own, labels, weights, cuts),
            f"The background's {x} after each cut that leaves {FEWEST_TO_DRAW} jets. "
            "The outer bins include all beyond them.",
        )
        for index, (x, own) in enumerate(quantities.items())
    }
    figures["rejection_against_flatness"] = (
        _trade_off(main, values[background], weights[background], numbers),
        "Better is up and to the right. The line is what a random cut gives with this many jets, and so the ceiling.",
    )
    return Section(
        "Sculpting of the background",
        [
            "The Jensen–Shannon divergence (JSD) is between the background that passes a cut which keeps half of the "
            "signal, and that which fails it. It is 0 for the same shape and 1 at most. By chance is that of a random "
            "cut which keeps as many jets."
        ],
        [["Tagger", "Quantity", "Background jets that pass", "R50", "JSD", "By chance"], *rows],
        figures,
        numbers,
    )


def _shapes(
    quantity: str,
    values: Values,
    labels: Labels,
    weights: Values,
    cuts: Mapping[str, Mapping[Target, np.ndarray]],
) -> Figure:
    edges = even_edges(values)
    signal = Histogram.of(values[labels == 1], edges, weights[labels == 1])
    values, weights = values[labels == 0], weights[labels == 0]
    whole = Histogram.of(values, edges, weights)
    figure, upper, lower = ratio_panels(len(cuts), size=(4.4 if len(cuts) > 1 else 6.4, 5.2))
    palette = dict(zip(dict.fromkeys(x for own in cuts.values() for x in own), cycle(PALETTE)))
    for above, below, (name, own) in zip(upper, lower, cuts.items(), strict=True):
        whole.draw(above, "fill", color="#DDDDDD", label="All background")
        above.stairs(signal.shares, edges, color=BLACK, linestyle=":", label="All signal")
        for target, passes in own.items():
            if passes.sum() >= FEWEST_TO_DRAW:
                after = Histogram.of(values[passes], edges, weights[passes])
                after.draw(above, color=palette[target], label=str(target))
                after.over(whole).draw(below, "errorbar", color=palette[target])
        above.set(title=plain(name), ylabel=SHARE_LABEL, ylim=(0, 1.1 * above.get_ylim()[1]))
        above.legend(frameon=False, fontsize=9)
        below.set(
            xlabel=axis_label(quantity),
            ylabel="Ratio to all",
            ylim=(0, np.clip(below.get_ylim()[1], 2, 6)),
        )
    return figure


def _trade_off(
    quantity: str, values: Values, weights: Values, numbers: Mapping[str, Any]
) -> Figure:
    figure, (ax,) = panels(size=(6.4, 4.6))
    rejections = np.geomspace(2, max(len(values) / FEWEST_BY_CHANCE, 3), CEILING_POINTS)
    by_chance = [
        sculpting(values, np.arange(len(values)) < len(values) / x, weights).by_chance
        for x in rejections
    ]
    with np.errstate(divide="ignore"):
        ax.plot(
            rejections, 1 / np.array(by_chance), color=GREY, linestyle="--", label="A random cut"
        )
    for name, own in numbers.items():
        rejection, divergence = (
            Estimate.from_numbers(own, x) for x in ("rejection_50", "divergence")
        )
        if divergence.value > 0 and np.isfinite(rejection.value):
            flatness = 1 / divergence.value, divergence.error / divergence.value**2
            ax.errorbar(
                rejection.value,
                *flatness,
                rejection.error,
                "o",
                color=colours(numbers)[name],
                label=plain(name),
            )
    ax.set(
        xscale="log",
        yscale="log",
        xlabel=r"Rejection $1/\epsilon_B$ at $\epsilon_S$ = 50%",
        ylabel=f"1 / JSD of {plain(quantity)}",
    )
    ax.legend(frameon=False)
    return figure
