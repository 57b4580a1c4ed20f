"""The observables of the jets that taggers find most signal-like and most background-like (DeepTop's figure 9)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation import Section
from jaxtag.evaluation.labels import axis_label
from jaxtag.evaluation.style import BLACK, colours, panels
from jaxtag.inputs.features import HEPTOPTAGGER, SOFTDROP
from jaxtag.metrics import mean_of
from jaxtag.studies.experiment import RADIUS, Experiment
from jaxtag.substructure import features
from jaxtag.taggers import Tagger

SIDES, TRUTH = ("signal", "background"), "truth"
COLUMNS = 4
Groups = dict[str, dict[str, Int[np.ndarray, " rows"]]]


def extremes(
    scores: Float[np.ndarray, " jets"], share: float = 0.3
) -> dict[str, Int[np.ndarray, " rows"]]:
    """Pick the jets that a tagger finds most signal-like and most background-like.

    Args:
        scores: The tagger's score of each jet.
        share: The share of all the jets to pick at each end. At least one jet is picked.

    Returns:
        The indices of the jets with the highest scores under "signal", and of those with the lowest under
        "background".
    """
    order, count = np.argsort(scores, kind="stable"), max(round(share * len(scores)), 1)
    return {"signal": order[-count:], "background": order[:count]}


def learned_section(
    taggers: Mapping[str, Tagger],
    data: Labelled,
    observables: Mapping[str, Float[np.ndarray, " jets"]],
    share: float = 0.3,
) -> Section:
    """Build the report section on the observables of the jets that taggers are surest of (DeepTop's figure 9).

    Args:
        taggers: The trained taggers, by name.
        data: Jets labelled 1 for signal and 0 for background. Their weights are not used.
        observables: Arrays with a value for each of those jets, by name. The first two are described in the
            text, and get a figure of their own.
        share: The share of all the jets that counts as most signal-like, and as most background-like.

    Returns:
        A section that compares each observable in those jets with its distribution in true signal and background.
    """
    groups: Groups = {
        name: extremes(tagger.score(data.jets), share) for name, tagger in taggers.items()
    }
    overlap = {
        side: len(set.intersection(*(set(x[side]) for x in groups.values()))) / len(rows)
        for side, rows in next(iter(groups.values())).items()
    }
    groups[TRUTH] = {
        side: np.flatnonzero(np.asarray(data.labels) == label)
        for side, label in zip(SIDES, (1, 0), strict=True)
    }
    means = {
        observable: {
            (name, side): mean_of(values[group[side]])
            for side in SIDES
            for name, group in groups.items()
        }
        for observable, values in observables.items()
    }
    numbers: dict[str, Any] = {
        observable: {name: {} for name in groups} for observable in observables
    }
    for observable, row in means.items():
        for (name, side), mean in row.items():
            spread = float(np.std(observables[observable][groups[name][side]]))
            numbers[observable][name][side] = mean.numbers("mean") | {"spread": spread}

    names = list(observables)
    leading = [
        f"Among signal-like jets, {observable} has a mean and spread of "
        + ", ".join(
            f"{x['signal']['mean']:.3g} and {x['signal']['spread']:.2g} by {name}"
            for name, x in numbers[observable].items()
        )
        + "."
        for observable in names[:2]
    ]
    caption = f"Solid: the {share:.0%} most signal-like jets, or true signal. Dashed: the same for background."
    figures = {
        stem: (_figure({name: observables[name] for name in chosen}, groups), caption)
        for stem, chosen in (("learned", names[:2]), ("learned_others", names[2:]))
        if chosen
    }
    return Section(
        "What the taggers learn",
        [
            f"Of {len(data.jets):,} jets, the taggers agree on {overlap['signal']:.0%} of "
            f"the {share:.0%} most signal-like, "
            f"and on {overlap['background']:.0%} of the most background-like. {' '.join(leading)}"
        ],
        [["Mean", "Side", *groups]]
        + [
            [observable, side, *(str(row[name, side]) for name in groups)]
            for observable, row in means.items()
            for side in SIDES
        ],
        figures,
        {"jets": len(data.jets), "share": share, "overlap": overlap, "observables": numbers},
    )


def _figure(observables: Mapping[str, np.ndarray], groups: Groups) -> Any:
    columns = min(len(observables), COLUMNS)
    size = (5.2, 4.4) if len(observables) <= 2 else (3.5, 3.1)
    figure, axes = panels(columns, -(-len(observables) // columns), size=size)
    palette = colours(name for name in groups if name != TRUTH) | {TRUTH: BLACK}
    for ax, (observable, values) in zip(axes, observables.items(), strict=False):
        edges = np.histogram_bin_edges(values, 30, tuple(np.quantile(values, [0.002, 0.99])))
        for name, group in groups.items():
            for side, dashes in zip(SIDES, ("-", "--"), strict=True):
                shares = np.histogram(values[group[side]], edges)[0] / len(group[side])
                ax.stairs(
                    shares,
                    edges,
                    color=palette[name],
                    linestyle=dashes,
                    linewidth=1.5,
                    label=f"{name}, {side}",
                )
        ax.set(xlabel=axis_label(observable), xlim=edges[[0, -1]])
    for ax in axes[::columns]:
        ax.set_ylabel("Share of jets per bin")
    for ax in axes[len(observables) :]:
        ax.set_axis_off()
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside upper center",
        ncols=len(groups),
        frameon=False,
    )
    return figure


def run_study(run: Experiment) -> Section:
    """DeepTop's figure 9 and appendix A."""
    test = run.data["test"]
    names = dict.fromkeys(("m", "tau32", *SOFTDROP, *HEPTOPTAGGER))
    table = features(test.jets, list(names), radius=RADIUS)
    taggers = {name: run.taggers[name] for name in ("deeptop_full", "mother_of_taggers")}
    return learned_section(taggers, test, table)
