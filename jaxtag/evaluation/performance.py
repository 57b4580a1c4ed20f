"""The report sections that any comparison of taggers has."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtag.evaluation import figures
from jaxtag.evaluation.section import Section
from jaxtag.metrics import Roc
from jaxtag.taggers import Tagger


def summary_numbers(roc: Roc) -> dict[str, float]:
    """Collect the figures of `Roc.summary` as plain numbers for ``metrics.json``.

    Args:
        roc: A tagger's ROC curve.

    Returns:
        The values of "auc", "rejection_30" and "rejection_50", and the error of each under ``NAME_error``.
    """
    return {
        key: x
        for name, estimate in roc.summary().items()
        for key, x in estimate.numbers(name).items()
    }


def performance_section(
    scores: Mapping[str, Float[np.ndarray, " jets"]],
    labels: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    classes: tuple[str, str] = ("signal", "background"),
    subject: str = "",
) -> Section:
    """Build the report section that compares taggers on the same test jets.

    Args:
        scores: Each tagger's scores, from 0 to 1, by its name.
        labels: 1 for each signal jet, and 0 for each background jet.
        weights: Each jet's weight. By default all are equal.
        classes: The names of the signal and of the background, in that order.
        subject: The title of the figure of ROC curves.

    Returns:
        A section with a table of AUCs and rejections, the ROC curves, and the distributions of the scores.
    """
    rocs = {name: Roc(labels, values, weights) for name, values in scores.items()}
    signal = np.asarray(labels) == 1
    return Section(
        "Performance",
        [
            f"Measured on {signal.sum():,} {classes[0]} and {(~signal).sum():,} {classes[1]} test jets. "
            "R30 and R50 are the background rejections at signal efficiencies of 30% and 50%. "
            "Errors come from the test sample's size, and leave out the spread between trainings."
        ],
        [["Tagger", "AUC", "R30", "R50"]]
        + [[name, *map(str, roc.summary().values())] for name, roc in rocs.items()],
        {
            "roc": (figures.roc_curves(rocs, subject), "Bands are one standard error."),
            "significance_improvement": (
                figures.significance_improvement(rocs),
                "The factor by which a cut improves S / √B. A curve ends where too few background jets pass.",
            ),
            "scores": (
                figures.score_distributions(scores, signal, classes, weights),
                "Scores of the test jets.",
            ),
        },
        {name: summary_numbers(roc) | {"test_jets": len(signal)} for name, roc in rocs.items()},
    )


def training_section(
    taggers: Mapping[str, Tagger], curves: Collection[str] | None = None
) -> Section:
    """Build the report section on how the taggers were trained.

    Args:
        taggers: The trained taggers, by name.
        curves: The names of the networks whose learning curves are drawn. By default all are.

    Returns:
        A section with each tagger's size, number of training jets, training time and best epoch, and the
        learning curves.
    """
    records = {name: tagger.provenance for name, tagger in taggers.items()}
    networks = {
        name: record
        for name, record in records.items()
        if "validation_loss" in record and name in (curves or records)
    }

    def kept(record: dict[str, Any]) -> str:
        losses = record.get("validation_loss")
        start = record.get("starting_loss", np.inf)  # which counts as epoch 0
        return f"{np.argmin([start, *losses])} of {len(losses)}" if losses else ""

    caption = "A dot marks the epoch of lowest validation loss, whose weights are kept."
    unseen = [
        f"{record['constituents_not_seen'] / record['train_jets']:.2g} for {name}"
        for name, record in records.items()
        if record.get("constituents_not_seen")
    ]
    remark = (
        f"Constituents beyond a tagger's image or slots, per training jet: {', '.join(unseen)}."
    )
    return Section(
        "Training",
        [remark] if unseen else [],
        table=[["Tagger", "Parameters", "Training jets", "Seconds", "Epoch kept"]]
        + [
            [
                name,
                f"{taggers[name].parameter_count():,}",
                f"{r['train_jets']:,}",
                f"{r['seconds']:.0f}",
                kept(r),
            ]
            for name, r in records.items()
        ],
        figures={"learning_curves": (figures.learning_curves(networks), caption)}
        if networks
        else {},
    )
