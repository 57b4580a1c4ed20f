"""The report's sections on the quark/gluon samples: fractions, features, and pT and η."""

from typing import Any

import numpy as np

import jaxtag
from experiments.cwola import figures
from experiments.cwola.presets import PAIRS
from experiments.cwola.run import CHANNELS, TRAININGS, Run
from jaxtag.evaluation import Section, axis_label
from jaxtag.evaluation.style import panels
from jaxtag.inputs.features import QUARK_GLUON
from jaxtag.metrics import Estimate, effective_count, mean_of
from jaxtag.mixtures import jet_kinematics, kinematic_difference
from jaxtag.simulation import QUARK_GLUON_RADIUS

PURE = (*PAIRS["zjet"], *PAIRS["dijet"])
TREATMENTS = {"weak": "As simulated", "weak_central": "|η| < 1", "weak_balanced": "Balanced"}


def fractions_section(run: Run) -> Section:
    """Figure 1."""
    numbers: dict[str, Any] = {}
    cross_sections = {}
    for process in run.samples:
        record = max(
            (x for (name, _), x in run.tables.items() if name == process), key=len
        ).provenance
        cross_sections[process] = Estimate(
            record["effective_cross_section"], record["effective_cross_section_error"]
        )
        numbers[process] = cross_sections[process].numbers("effective_cross_section")
    paper, matched = (run.fractions(TRAININGS["weak"], truth) for truth in ("quark_share", "quark"))
    for process, fraction, by_jet in zip(CHANNELS, paper, matched, strict=True):
        numbers[process] |= fraction.numbers("quark_fraction") | by_jet.numbers(
            "matched_quark_fraction"
        )
    cells = {
        process: [str(x), str(y)] for process, x, y in zip(CHANNELS, paper, matched, strict=True)
    }
    return Section(
        "Quark fractions",
        [
            f"Quarks make up {paper[0]} of the Z+jet sample, and {paper[1]} of the dijets.",
            "A fraction is the quark subprocesses' share of the effective cross section, with qg counting half, as in "
            "the paper. The matched one gives each jet the flavour of its nearest hard parton instead. "
            "Effective cross sections count the selected jets.",
        ],
        [["Sample", "Effective cross section (pb)", "Quark fraction", "Matched"]]
        + [
            [process, str(x), *cells.get(process, ["", ""])]
            for process, x in cross_sections.items()
        ],
        {
            "fractions": (
                figures.fractions({str(run.samples["zjet"].pt): numbers}),
                "The paper's figure 1.",
            )
        },
        numbers,
    )


def features_section(run: Run) -> Section:
    """Figure 2."""
    tables = {process: run.tables[process, "test"] for process in PURE}
    weights = {process: table.columns["weight"] for process, table in tables.items()}
    values = {
        process: jaxtag.substructure.features(x.to_jets(), QUARK_GLUON, radius=QUARK_GLUON_RADIUS)
        for process, x in tables.items()
    }
    means = {
        process: {name: mean_of(x, weights[process]) for name, x in row.items()}
        for process, row in values.items()
    }

    figure, axes = panels(2)
    most = int(np.quantile(values["zg"]["n_charged"], 0.998))
    edges = {"n_charged": np.arange(-0.5, most + 1, 1 + most // 40), "ptd": np.linspace(0, 1, 41)}
    for ax, name in zip(axes, edges, strict=True):
        for process in PURE:
            figures.draw_sample(ax, process, values[process][name], weights[process], edges[name])
        ax.set_xlabel(axis_label(name))
    excess = means["zg"]["n_charged"].minus(means["gg"]["n_charged"])
    return Section(
        "Features",
        [
            f"The mean number of charged particles in gluon jets from Z+jet, minus that from dijets, is {excess}."
        ],
        [["Mean", "Jets", *QUARK_GLUON]]
        + [
            [process, f"{len(tables[process]):,}", *map(str, row.values())]
            for process, row in means.items()
        ],
        {
            "features": (
                figures.legend_above(figure, axes[0]),
                "The paper's figure 2, from the pure test samples.",
            )
        },
        {
            process: {key: x for name, mean in row.items() for key, x in mean.numbers(name).items()}
            for process, row in means.items()
        }
        | excess.numbers("gluon_charged_excess"),
    )


def kinematics_section(run: Run) -> Section:
    """Figure 6; and beyond the paper, the check of the mixtures' pT and η, and its two remedies."""
    figure, axes = panels(3, size=(4.3, 3.9), sharey=True)
    edges = np.linspace(-2.4, 2.4, 17)
    for process in PURE:
        table = run.tables[process, "test"]
        figures.draw_sample(
            axes[0], process, jet_kinematics(table.to_jets())[:, 1], table.columns["weight"], edges
        )

    train, validation = (run.data("mixed", split) for split in ("train", "validation"))
    numbers, rows, eta = {}, [], jet_kinematics(train.jets)[:, 1]
    for kind, title in TREATMENTS.items():
        treated, unseen = (
            x.reweighted(run.factors(x, TRAININGS[kind])) for x in (train, validation)
        )
        difference = kinematic_difference(unseen.select(unseen.weights > 0))
        sides = {
            process: treated.labels == label
            for process, label in zip(CHANNELS, (1, 0), strict=True)
        }
        effective = sum(effective_count(treated.weights[side]) for side in sides.values())
        fractions = run.fractions(TRAININGS[kind])
        numbers[kind] = difference.auc.numbers("auc") | {
            "pt_gap": difference.pt,
            "eta_gap": difference.eta,
            "effective_jets": effective,
        }
        for process, fraction in zip(CHANNELS, fractions, strict=True):
            numbers[kind] |= fraction.numbers(f"{process}_fraction")
        rows.append(
            [
                title,
                str(difference.auc),
                f"{difference.pt:.1%}",
                f"{difference.eta:.1%}",
                f"{effective:,.0f}",
                *map(str, fractions),
            ]
        )
        if kind != "weak_central":
            for process, side in sides.items():
                figures.draw_sample(
                    axes[1 + TRAININGS[kind].balanced],
                    process,
                    eta[side],
                    treated.weights[side],
                    edges,
                )
    for ax, title in zip(axes, ("Pure samples", "Mixtures", "Mixtures, balanced"), strict=True):
        ax.set(title=title, xlabel=axis_label("eta"))
        ax.legend(frameon=False, loc="upper center", ncols=2, fontsize=9, columnspacing=1)
    axes[0].set_ylim(0, 1.15 * axes[0].get_ylim()[1])

    before, cut, balanced = rows
    return Section(
        "pT and η",
        [
            f"From pT and η alone, a classifier separates the mixtures with AUC {before[1]}. "
            "After the cut at |η| < 1 that is "
            f"{cut[1]}, and after balancing {balanced[1]}. Of {before[4]} effective "
            f"training jets, the cut leaves {cut[4]}, "
            f"and balancing {balanced[4]}.",
            f"The check uses no truth label, and runs on {len(validation.jets):,} validation jets "
            "that the weights were not fitted to. "
            "A gap is the largest distance between the cumulative distributions. Fractions are the matched ones.",
        ],
        [
            [
                "Mixtures",
                "AUC from pT and η",
                "Gap in pT",
                "Gap in |η|",
                "Effective jets",
                "Z+jet quarks",
                "Dijet quarks",
            ],
            *rows,
        ],
        {"eta": (figure, "Left: the paper's figure 6.")},
        numbers,
    )
