"""The report's working points, and the efficiency and mistag rate at each against pT, η or any column."""

from collections.abc import Mapping, Sequence
from itertools import cycle, pairwise
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from jaxtag.evaluation.kinematic_dependence import Labels, Values, even_bins
from jaxtag.evaluation.labels import axis_label, plain
from jaxtag.evaluation.section import Section, Table
from jaxtag.evaluation.style import PALETTE, panels
from jaxtag.metrics import Estimate, Roc, Target, TooFewJetsError, WorkingPoint
from jaxtag.metrics.shapes import bin_numbers
from jaxtag.metrics.working_points import pass_rate

Numbers = dict[str, Any]
MOST_ACROSS = 3


def measure(target: Target, labels: Labels, scores: Values, weights: Values) -> Numbers:
    """A working point's fields in ``metrics.json``. The other class's error includes the threshold's."""
    other = "efficiency" if target.kind == "mistag" else "mistag"
    numbers: Numbers = {"name": target.name, "chosen_by": target.kind, target.kind: target.rate}
    try:
        point = WorkingPoint.of(target, labels, scores, weights)
    except TooFewJetsError as error:
        return numbers | {"threshold": None, other: None, "problem": str(error)}
    efficiency, mistag = point.rates(labels, scores, weights)
    reached, rate = (mistag, efficiency) if target.kind == "mistag" else (efficiency, mistag)
    if np.isfinite(rate.value):
        # With the target's class as the signal, a ROC curve gives the other's rate along the thresholds.
        roc = Roc(1 * (labels == (target.kind == "efficiency")), scores, weights)
        below, above = roc.mistag(np.clip(reached.value + reached.error * np.array([-1, 1]), 0, 1))
        rate = Estimate(rate.value, float(np.hypot(rate.error, (above - below) / 2)))
    found = {"threshold": point.thresholds[0], f"{target.kind}_error": reached.error}
    return numbers | found | {f"{target.kind}_reached": reached.value} | rate.numbers(other)


def table_of(points: Mapping[str, Sequence[Numbers]], in_bins: bool = False) -> Table:
    def row(point: Numbers) -> list[str]:
        if point["threshold"] is None:
            return ["too few jets", "", ""]
        rates = (
            Estimate(
                100 * point[f"{x}_reached" if x == point["chosen_by"] else x],
                100 * point[f"{x}_error"],
            )
            for x in ("efficiency", "mistag")
        )
        return [
            f"{point['threshold']:.6g}",
            *(str(x) if np.isfinite(x.value) else "" for x in rates),
        ]

    return [
        [
            "Tagger",
            "Working point",
            *["pT (GeV)"] * in_bins,
            "Threshold",
            "Efficiency (%)",
            "Mistag rate (%)",
        ]
    ] + [
        [
            name,
            str(Target(point["chosen_by"], point[point["chosen_by"]])),
            *([f"{own['pt'][0]:.0f}–{own['pt'][1]:.0f}"] if in_bins else []),
            *row(own),
        ]
        for name, own_points in points.items()
        for point in own_points
        for own in (point["pt_bins"] if in_bins else [point])
    ]


def working_point_sections(
    scores: Mapping[str, Values],
    labels: Labels,
    weights: Values,
    quantities: Mapping[str, Values],
    targets: Sequence[Target],
    pt_edges: Sequence[float],
    stored: Mapping[str, Sequence[WorkingPoint]],
) -> dict[str, Section]:
    """``quantities`` are those to draw the rates against. With ``pt`` among them, its bins get thresholds too."""
    points = {
        name: [measure(x, labels, own, weights) for x in targets] for name, own in scores.items()
    }
    problems = dict.fromkeys(x["problem"] for own in points.values() for x in own if "problem" in x)
    text = [
        "A jet passes if its score is at least the threshold. Errors are statistical, and include the threshold's.",
        *(f"{problem}." for problem in problems),
    ]
    numbers: dict[str, Numbers] = {}
    pt, figures = quantities.get("pt"), {}
    for index, (name, own) in enumerate(scores.items()):
        found = zip(targets, points[name], strict=True)
        cuts = {str(x): own >= y["threshold"] for x, y in found if y["threshold"] is not None}
        numbers[name] = {"working_points": points[name]}
        for point in stored[name]:
            cuts[f"Stored {point.target}"] = point.passes(own, pt)
            efficiency, mistag = point.rates(labels, own, weights, pt)
            numbers[name].setdefault("stored_working_points", []).append(
                {"name": point.target.name}
                | efficiency.numbers("efficiency")
                | mistag.numbers("mistag")
            )
            text.append(
                f"{name}'s stored {point.target} keeps {efficiency} of this signal, and {mistag} of this background."
            )
        if stored[name]:  # those are what an analysis uses
            cuts = {label: x for label, x in cuts.items() if label.startswith("Stored")}
        if cuts and quantities:
            figure, numbers[name]["rates_against"] = _rates(name, cuts, labels, weights, quantities)
            figures[f"rates_{index + 1}"] = (figure, f"{name} at each working point.")
    sections = {
        "working_points": Section("Working points", text, table_of(points), figures, numbers)
    }
    if pt is not None:
        edges = (
            np.array([0, *pt_edges, max(pt.max(), *pt_edges)])
            if len(pt_edges)
            else even_bins(labels, pt)
        )
        bins = [bin_numbers(pt, edges) == index for index in range(len(edges) - 1)]
        for name, own in scores.items():
            for target, fields in zip(targets, points[name], strict=True):
                fields["pt_bins"] = [
                    {"pt": span} | measure(target, labels[rows], own[rows], weights[rows])
                    for span, rows in zip(pairwise(edges.tolist()), bins, strict=True)
                ]
        measured = {
            name: [x for x in own if any(y["threshold"] is not None for y in x["pt_bins"])]
            for name, own in points.items()
        }
        sections["working_points_by_pt"] = Section(
            "Working points by pT",
            [
                "Each bin has its own threshold. Working points that no bin has enough jets for are not listed."
            ],
            table_of(measured, in_bins=True),
        )
    return sections


def _rates(
    tagger: str,
    cuts: Mapping[str, np.ndarray],
    labels: Labels,
    weights: Values,
    quantities: Mapping[str, Values],
) -> tuple[Figure, Numbers]:
    blocks = -(-len(quantities) // MOST_ACROSS)
    across = -(-len(quantities) // blocks)
    figure, axes = panels(across, 2 * blocks, size=(4.2, 2.9))
    numbers: Numbers = {}
    for place, (quantity, values) in enumerate(quantities.items()):
        above, below = (axes[(2 * (place // across) + x) * across + place % across] for x in (0, 1))
        edges = even_bins(labels, values)
        bins, numbers[quantity] = bin_numbers(values, edges), {"edges": edges}
        shown = edges.clip(
            *np.quantile(values, [0.005, 0.995])
        )  # a few stray jets would set the scale
        for (cut, passes), colour in zip(cuts.items(), cycle(PALETTE)):
            for ax, kind, label in (above, "efficiency", 1), (below, "mistag", 0):
                rates = [
                    pass_rate(passes, (bins == x) & (labels == label), weights)
                    for x in range(len(edges) - 1)
                ]
                numbers[quantity].setdefault(cut, {})[kind] = [x._asdict() for x in rates]
                value, error = np.transpose(rates)
                value = np.where((value > 0) | bool(label), value, np.nan)
                ax.errorbar(
                    (shown[1:] + shown[:-1]) / 2,
                    value,
                    error,
                    np.diff(shown) / 2,
                    "o",
                    markersize=4,
                    color=colour,
                    label=cut,
                )
        above.set(ylabel="Signal efficiency", ylim=(0, 1.05))
        below.set(ylabel="Mistag rate", yscale="log", xlabel=axis_label(quantity))
        above.sharex(below)
    for ax in axes:
        ax.set_visible(ax.has_data())
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        title=plain(tagger),
        loc="outside upper center",
        ncols=min(len(cuts), across + 1),
        frameon=False,
    )
    return figure, numbers
