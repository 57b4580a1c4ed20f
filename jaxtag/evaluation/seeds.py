"""The spread between trainings that differ only in their seed."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation.section import Section
from jaxtag.metrics import Estimate, Roc
from jaxtag.taggers import Tagger


def seeds_section(
    repeats: Mapping[str, Sequence[Tagger]], tests: Mapping[str, Labelled]
) -> Section:
    """Build the report section on the spread between trainings that differ only in their seed.

    Args:
        repeats: Under each name, two or more taggers that were trained with different seeds.
        tests: The test samples, by name. The name of a single sample can be empty.

    Returns:
        A section with the mean and standard deviation of the AUC, and of the rejection at 50% signal
        efficiency, for each tagger on each sample; and each mean AUC minus that of the first tagger.
    """
    numbers: dict[str, Any] = {}
    rows = [["Tagger", "Seeds", "AUC", "Spread", "R50", "Spread", "AUC minus the first's"]]
    for sample, test in tests.items():
        curves = rocs_by_seed(repeats, test)
        for index, (name, rocs) in enumerate(curves.items()):
            auc = mean_and_spread([x.auc().value for x in rocs])
            rejection = mean_and_spread([x.rejection(0.5).value for x in rocs])
            gain = mean_auc_difference(rocs, next(iter(curves.values()))) if index else None
            row: dict[str, Any] = {"auc": auc, "rejection_50": rejection}
            row |= gain.numbers("auc_over_first") if gain else {}
            numbers.setdefault(name, {}).update({sample: row} if sample else row)
            rows.append(
                [
                    f"{name} {sample}".strip(),
                    str(len(rocs)),
                    *(f"{auc[x]:.4f}" for x in ("mean", "spread")),
                    *(f"{rejection[x]:.1f}" for x in ("mean", "spread")),
                    str(gain or ""),
                ]
            )
    text = (
        "Means and standard deviations over trainings with other seeds, on the same jets. "
        "The error of a difference covers the seeds and the test sample."
    )
    return Section("Seeds", [text], rows, numbers=numbers)


def rocs_by_seed(repeats: Mapping[str, Sequence[Tagger]], test: Labelled) -> dict[str, list[Roc]]:
    return {
        name: [test.roc(x.score(test.jets)) for x in taggers] for name, taggers in repeats.items()
    }


def mean_auc_difference(first: Sequence[Roc], second: Sequence[Roc]) -> Estimate:
    """Of two taggers' trainings on the same test jets. The error covers the seeds and those jets."""
    a, b = (np.array([roc.auc().value for roc in rocs]) for rocs in (first, second))
    seeds = a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b)
    sample = np.mean([x.auc_minus(y).error ** 2 for x, y in zip(first, second, strict=False)])
    return Estimate(a.mean() - b.mean(), float(np.sqrt(seeds + sample)))


def mean_and_spread(values: list[float]) -> dict[str, Any]:
    with np.errstate(invalid="ignore"):  # a rejection can be infinite
        return {"values": values, "mean": np.mean(values), "spread": np.std(values, ddof=1)}
