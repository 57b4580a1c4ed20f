"""The report's sections on the quark/gluon taggers, in one bin and against pT."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import jaxtag
from experiments.cwola import figures
from experiments.cwola.presets import PAIRS
from experiments.cwola.run import CHANNELS, NO_ESTIMATE, TRAININGS, Run, model_and_training
from jaxtag.evaluation import Section, summary_numbers
from jaxtag.evaluation.style import panels
from jaxtag.metrics import Estimate
from jaxtag.mixtures import MixtureRoc

WEAK = tuple(kind for kind, training in TRAININGS.items() if training.weak)
NOT_LEARNED = "none: mixtures too alike"


def auc_figures(bins: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    against_truth = ("weak", "supervised", "weak_central", "supervised_central")
    return {
        "weak_and_supervised": (
            figures.aucs(bins, against_truth),
            "The paper's figure 5. Central means trained on |η| < 1.",
        ),
        "eta_remedies": (
            figures.aucs(bins, WEAK),
            "The paper's figure 7, and beside its η cut, balancing.",
        ),
    }


def performance_section(run: Run) -> Section:
    """Figures 4, 5 and 7."""
    tests = {channel: run.data(channel, "test") for channel in CHANNELS}
    rocs = {name: {x: tests[x].roc(run.scores[x][name]) for x in CHANNELS} for name in run.taggers}
    for channel, test in tests.items():
        columns = {"label": test.labels, "weight": test.weights, **run.scores[channel]}
        jaxtag.data.write_columns(run.folder.path / f"scores_{channel}.npz", columns)

    numbers, rows = {}, []
    for name in run.names:
        model, kind = model_and_training(name)
        if name in run.failures:
            numbers[name] = {"working": False, "reason": run.failures[name]}
            rows.append([name, NOT_LEARNED, "", "", "", "", ""])
            continue
        weak = rocs.get(f"{model}_weak") if kind != "weak" else None
        gains = {x: roc.auc_minus(weak[x]) for x, roc in rocs[name].items()} if weak else {}
        numbers[name] = {"working": True} | {
            x: summary_numbers(roc)
            | {"test_jets": len(tests[x].jets)}
            | (gains[x].numbers("auc_over_weak") if gains else {})
            for x, roc in rocs[name].items()
        }
        curves = rocs[name].values()
        rows.append(
            [
                name,
                *(str(x.auc()) for x in curves),
                *(str(x.rejection(0.5)) for x in curves),
                *(str(gains.get(x, "")) for x in CHANNELS),
            ]
        )
    return Section(
        "Performance",
        [
            f"Measured on {len(tests['zjet'].jets):,} pure Z+jet and {len(tests['dijet'].jets):,} "
            "pure dijet test jets, over the whole "
            "range of η. Supervised taggers trained on pure "
            f"{figures.TITLES[run.preset.supervised_on]} jets. A gain is the AUC over "
            "that of the same model's plain weak training. Errors come from the test samples, and "
            "leave out the spread between trainings.",
            *(f"There is no {name}, because {reason}." for name, reason in run.failures.items()),
        ],
        [
            [
                "Tagger",
                *(
                    f"{what}, {figures.TITLES[x]}"
                    for what in ("AUC", "R50", "Gain")
                    for x in CHANNELS
                ),
            ],
            *rows,
        ],
        {
            "roc": (figures.rocs(rocs), "The paper's figure 4 has the weak training."),
            **auc_figures({str(run.samples["zjet"].pt): numbers}),
        },
        numbers,
    )


def responses_section(run: Run) -> Section:
    """Figure 3, of the weak FCN if there is one."""
    names = [name for name in ("fcn_weak", *run.taggers) if name in run.taggers and "weak" in name]
    if not names:
        return Section("Responses", ["This run has no weak tagger."])
    name, (figure, (left, right)) = names[0], panels(2)
    mixed = {split: run.data("mixed", split) for split in ("train", "validation")}
    scores = {split: run.score(name, data.jets) for split, data in mixed.items()}
    edges = np.histogram_bin_edges(scores["train"], 30)
    for (split, data), dashes in zip(mixed.items(), ("-", ":"), strict=True):
        for process, side in zip(CHANNELS, (data.labels == 1, data.labels == 0), strict=True):
            label = f"{figures.TITLES[process]}, {split}"
            figures.draw_sample(
                left,
                process,
                scores[split][side],
                data.weights[side],
                edges,
                linestyle=dashes,
                label=label,
            )
    for channel in CHANNELS:
        test = run.data(channel, "test")
        for process, side in zip(PAIRS[channel], (test.labels == 1, test.labels == 0), strict=True):
            figures.draw_sample(
                right, process, run.scores[channel][name][side], test.weights[side], edges
            )
    for ax, title in (left, "Mixtures"), (right, "Pure test samples"):
        ax.set(title=title, xlabel=f"Output of {name}", ylim=(0, 1.3 * ax.get_ylim()[1]))
        ax.legend(frameon=False, ncols=2, loc="upper center")
    aucs = {split: data.roc(scores[split]).auc() for split, data in mixed.items()}
    return Section(
        "Responses",
        [
            f"{name} separates the mixtures with AUC {aucs['train']} on its training jets, and "
            f"{aucs['validation']} on validation jets."
        ],
        figures={"responses": (figure, "The paper's figure 3.")},
        numbers={
            "tagger": name,
            **aucs["train"].numbers("train_auc"),
            **aucs["validation"].numbers("validation_auc"),
        },
    )


def mixture_roc_section(run: Run) -> Section:
    """Beyond the paper: the ROC curve from the mixtures and their fractions alone, against the truth."""
    mixed, tests = (
        run.data("mixed", "validation"),
        {channel: run.data(channel, "test") for channel in CHANNELS},
    )
    numbers, rows, curves = {}, [], {}
    for name in run.taggers:
        kind = model_and_training(name)[1]
        if kind not in WEAK:
            continue
        # Central taggers are judged, like the others, over the whole range of η.
        weighting = TRAININGS["weak_balanced" if kind == "weak_balanced" else "weak"]
        try:
            curve = mixed.reweighted(run.factors(mixed, weighting)).roc(run.score(name, mixed.jets))
            estimate = MixtureRoc(curve, *run.fractions(weighting))
        except jaxtag.mixtures.IndistinguishableError:
            continue
        truth = {channel: test.roc(run.scores[channel][name]) for channel, test in tests.items()}
        aucs = [roc.auc() for roc in truth.values()]
        bias = estimate.auc().minus(
            Estimate(
                (aucs[0].value + aucs[1].value) / 2, np.hypot(aucs[0].error, aucs[1].error) / 2
            )
        )
        numbers[name] = estimate.auc().numbers("auc") | bias.numbers("bias")
        rows.append([name, str(estimate.auc()), *map(str, aucs), str(bias)])
        curves[name] = estimate, truth
    if not rows:
        return Section("ROC curves from the mixtures", [NO_ESTIMATE])
    worst = max(rows, key=lambda row: abs(numbers[row[0]]["bias"]))
    return Section(
        "ROC curves from the mixtures",
        [
            f"From {len(mixed.jets):,} mixed validation jets and the two fractions, the "
            "estimated AUC is furthest from the "
            f"truth for {worst[0]}, by {worst[-1]}.",
            "The estimate assumes that quarks look the same in both mixtures, and gluons too, which is only nearly so. "
            "The bias is its excess over the mean of the two pure tests. Balanced taggers "
            "use balanced mixtures and fractions.",
        ],
        [["Tagger", "Estimated AUC", "Pure Z+jet", "Pure dijet", "Bias"], *rows],
        {
            "mixture_roc": (
                figures.mixture_rocs(curves),
                "The coloured curves use only the mixtures' scores and their two fractions.",
            )
        },
        numbers,
    )


def against_pt_section(bins: Mapping[str, Mapping[str, Any]]) -> Section:
    """Figures 1, 5 and 7, from every bin's ``metrics.json``."""

    def cell(numbers: Mapping[str, float] | None, name: str) -> str:
        return str(Estimate.from_numbers(numbers, name)) if numbers else NOT_LEARNED

    fractions = {name: metrics["studies"]["fractions"] for name, metrics in bins.items()}
    taggers = {name: metrics["taggers"] for name, metrics in bins.items()}
    rows = [
        [
            f"Quark fraction, {figures.TITLES[x]}",
            *(cell(row[x], "quark_fraction") for row in fractions.values()),
        ]
        for x in CHANNELS
    ]
    rows += [
        [
            f"{name}, {figures.TITLES[x]}",
            *(cell(row[name].get(x), "auc") for row in taggers.values()),
        ]
        for name in next(iter(taggers.values()))
        if all(name in row for row in taggers.values())
        for x in CHANNELS
    ]
    return Section(
        "Against pT",
        [
            "Quark fractions, and AUCs on the pure test samples. Each bin's folder has its own report."
        ],
        [["GeV", *bins], *rows],
        {
            "fractions": (figures.fractions(fractions), "The paper's figure 1."),
            **auc_figures(taggers),
        },
    )
