"""The leaderboard's sections of the report."""

from collections.abc import Mapping, Sequence
from statistics import mean, stdev
from typing import Any

import numpy as np

import jaxtag
from experiments.leaderboard.sets import BenchmarkSet
from jaxtag.evaluation import Section
from jaxtag.metrics import Estimate, accuracy, class_roc

HEADINGS = {"accuracy": "Accuracy", "auc": "AUC", "rejection_50": "R50", "rejection_30": "R30"}
JETCLASS_SIGNAL = "Tbqq"


def figures_of_merit(test: jaxtag.Labelled, scores: np.ndarray) -> dict[str, Estimate]:
    """With ten classes, the AUC is their mean, and the rejections are those of hadronic tops against QCD."""
    classes = test.class_names()
    if len(classes) == 2:
        roc = test.roc(scores)
    else:
        roc = class_roc(test.labels, scores, classes.index(JETCLASS_SIGNAL), 0, test.weights)
    return {
        "accuracy": accuracy(test.labels, scores, test.weights),
        "auc": test.auc(scores),
        **{f"rejection_{percent}": roc.rejection(percent / 100) for percent in (50, 30)},
    }


def leaderboard_section(
    taggers: Mapping[str, jaxtag.Tagger],
    scores: Mapping[str, np.ndarray],
    test: jaxtag.Labelled,
    remarks: Sequence[str],
) -> Section:
    rows = [["Tagger", *HEADINGS.values(), "Parameters", "Training jets", "Training (s)"]]
    numbers: dict[str, Any] = {}
    merits = {name: figures_of_merit(test, scores[name]) for name in taggers}
    for name in sorted(taggers, key=lambda name: -merits[name]["auc"].value):
        record = taggers[name].provenance
        costs = {
            "parameters": taggers[name].parameter_count(),
            "train_jets": record["train_jets"],
            "seconds": record["seconds"],
        }
        rows.append(
            [name, *map(str, merits[name].values()), *(f"{x:,.0f}" for x in costs.values())]
        )
        numbers[name] = costs | {"test_jets": len(test.jets)}
        for key, estimate in merits[name].items():
            numbers[name] |= estimate.numbers(key)
    meaning = (
        f"Measured on {len(test.jets):,} test jets, without any reweighting in pT. R50 and R30 are the background "
        "rejections at signal efficiencies of 50% and 30%. Errors come from the test sample's size. "
        "Training times include compilation."
    )
    if len(test.class_names()) > 2:
        meaning += (
            " The AUC is the mean of each class against all the others. The rejections here are those of "
            f"{JETCLASS_SIGNAL} against QCD, and a later section has every class's."
        )
    return Section("Leaderboard", [*remarks, meaning], rows, numbers=numbers)


def published_section(benchmark: BenchmarkSet) -> Section:
    text = "As their authors report them for the official splits. We have not run them again."
    return Section("Published results", [text], benchmark.published)


def curves_section(scores: Mapping[str, np.ndarray], test: jaxtag.Labelled, title: str) -> Section:
    classes = test.class_names()
    if len(classes) > 2:
        return jaxtag.evaluation.classes_section(scores, test.labels, classes, 0, test.weights)
    return jaxtag.evaluation.performance_section(
        scores, test.labels, test.weights, classes=(classes[1], classes[0]), subject=title
    )


def spread_section(
    repeats: Mapping[str, Sequence[jaxtag.Tagger]], test: jaxtag.Labelled
) -> Section:
    rows = [["Tagger", "Seeds", "Accuracy", "Spread", "AUC", "Spread"]]
    numbers: dict[str, Any] = {}
    for name, taggers in repeats.items():
        merits = [figures_of_merit(test, tagger.score(test.jets)) for tagger in taggers]
        numbers[name] = {key: [x[key].value for x in merits] for key in ("accuracy", "auc")}
        cells = (f"{f(values):.4f}" for values in numbers[name].values() for f in (mean, stdev))
        rows.append([name, str(len(taggers)), *cells])
    text = "The mean and the standard deviation of trainings that differ only in their seed."
    return Section("Spread over seeds", [text], rows, numbers=numbers)
