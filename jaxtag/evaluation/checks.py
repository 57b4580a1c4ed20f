"""What a referee asks of a training: the scores of training against test jets, and the inputs' distributions."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
from scipy.special import kolmogorov

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation.histograms import SHARE_LABEL, Histogram
from jaxtag.evaluation.kinematic_dependence import Labels, Values
from jaxtag.evaluation.labels import axis_label, plain
from jaxtag.evaluation.performance import training_section
from jaxtag.evaluation.section import Section
from jaxtag.evaluation.style import PALETTE, wrapped_panels
from jaxtag.inputs import FeatureInputs
from jaxtag.jets.kinematics import host_axes, host_distances
from jaxtag.metrics import effective_count
from jaxtag.metrics.shapes import even_edges
from jaxtag.substructure import features
from jaxtag.taggers import Tagger
from jaxtag.taggers.calibration import TRAINING_SCORES

JETS_TO_DRAW, MOST_INPUTS, SCORE_BINS = 10_000, 32, 15
PERCENTILES = np.linspace(0, 1, 101)


def overtraining_section(
    taggers: Mapping[str, Tagger], scores: Mapping[str, Values], labels: Labels, weights: Values
) -> Section:
    """`training_section`, with the scores of each tagger's training jets where it has them on record."""
    section = training_section(
        {name: x for name, x in taggers.items() if {"train_jets", "seconds"} <= set(x.provenance)}
    )
    recorded = {
        name: x.provenance
        for name, x in taggers.items()
        if set(TRAINING_SCORES) <= set(x.provenance)
    }
    if not recorded:
        return replace(section, text=["No tagger has its training jets' scores on record."])
    figure, axes = wrapped_panels(len(recorded), size=(4.6, 3.8))
    numbers: dict[str, Any] = {name: {} for name in recorded}
    for ax, (name, record) in zip(axes, recorded.items(), strict=True):
        edges = even_edges(scores[name], SCORE_BINS)
        for label, (side, colour) in enumerate(
            zip(("background", "signal"), PALETTE, strict=False)
        ):
            jets, percentiles = (record[TRAINING_SCORES[label]][x] for x in ("jets", "percentiles"))
            own, counted = scores[name][labels == label], weights[labels == label]
            # The Kolmogorov–Smirnov test, at the training jets' percentiles. Ties there would mimic a gap.
            distinct = (
                np.flatnonzero((np.diff(percentiles)[1:] > 0) & (np.diff(percentiles)[:-1] > 0)) + 1
            )
            gaps = [
                abs(np.average(own <= percentiles[x], weights=counted) - PERCENTILES[x])
                for x in distinct
            ]
            chance = float(
                kolmogorov(max(gaps, default=0) / np.sqrt(1 / jets + 1 / effective_count(counted)))
            )
            numbers[name][f"{side}_p_value"] = chance
            shares = np.diff([0, *np.interp(edges[1:-1], percentiles, PERCENTILES), 1])
            Histogram(edges, shares, 0 * shares).draw(
                ax, "fill", color=colour, alpha=0.3, label=f"Training {side}"
            )
            Histogram.of(own, edges, counted).draw(
                ax, "errorbar", color=colour, label=f"Test {side}, p = {chance:.2g}"
            )
        ax.set(
            title=plain(name), xlabel="Score", ylabel=SHARE_LABEL, ylim=(0, 1.4 * ax.get_ylim()[1])
        )
        ax.legend(frameon=False, fontsize=9, loc="upper center")
    caption = "A small p, from the Kolmogorov–Smirnov test, means overtraining, or test jets unlike the training jets."
    return replace(
        section, figures=section.figures | {"training_and_test": (figure, caption)}, numbers=numbers
    )


def inputs_section(taggers: Mapping[str, Tagger], data: Labelled) -> Section:
    some = data.some(JETS_TO_DRAW)
    jets, columns = some.jets, {}
    if any(x.inputs.reads_constituents for x in taggers.values()):
        pt, eta, phi = host_axes(jets)
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {
                "pt": pt,
                "eta": eta,
                "Constituents": np.count_nonzero(jets.pt, axis=1),
                "Constituent log₁₀(pT share)": np.log10(jets.pt / pt[:, None]),
                "Constituent ΔR to the axis": host_distances(jets, eta, phi),
            }
    for tagger in taggers.values():
        if isinstance(inputs := tagger.inputs, FeatureInputs):
            columns |= features(jets, inputs.names, radius=inputs.radius)
        columns |= inputs.extra_columns(jets)
    shown = dict(list(columns.items())[:MOST_INPUTS])
    figure, axes = wrapped_panels(len(shown), size=(3.3, 2.7))
    weights = np.ones(len(jets)) if some.weights is None else np.asarray(some.weights)
    for ax, (name, values) in zip(axes, shown.items(), strict=True):
        values = np.asarray(values, float)
        real = np.isfinite(values) & (np.asarray(jets.pt) != 0 if values.ndim == 2 else True)
        rows, values = np.nonzero(real)[0], values[real]
        edges = even_edges(values)
        if (values == np.rint(values)).all():  # bins of whole numbers
            step = np.ceil(np.diff(edges)[0])
            edges = np.arange(np.floor(edges[0]) - 0.5, edges[-1] + step + 0.5, step)
        for (label, title), colour in zip(enumerate(data.class_names()), cycle(PALETTE)):
            if (own := np.asarray(some.labels)[rows] == label).any():
                Histogram.of(values[own], edges, weights[rows[own]]).draw(
                    ax, color=colour, label=plain(title)
                )
        ax.set_xlabel(axis_label(name))
        ax.set_ylim(0, None)
    figure.supylabel(SHARE_LABEL)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    caption = (
        f"From {len(jets):,} of the test jets"
        + f"; the first {len(shown)} of {len(columns)} inputs" * (len(shown) < len(columns))
    )
    return Section(
        "Inputs",
        figures={"inputs": (figure, f"{caption}. The outer bins include all beyond them.")},
    )
