"""The report sections that any comparison of taggers has."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtag.metrics import Roc
from jaxtag.report import figures
from jaxtag.report.section import Section
from jaxtag.tagger import Tagger


def summary_numbers(roc: Roc) -> dict[str, float]:
    """AUC and rejections, each with its ``_error``."""
    pairs = roc.summary().items()
    return {
        name + end: x
        for name, estimate in pairs
        for end, x in zip(("", "_error"), estimate, strict=True)
    }


def performance_section(
    scores: Mapping[str, Float[np.ndarray, " jets"]],
    labels: ArrayLike,
    *,
    classes: tuple[str, str] = ("Signal", "Background"),
    subject: str = "",
) -> Section:
    """The table, ROC curves and score distributions of taggers on the same test jets."""
    rocs = {name: Roc(labels, values) for name, values in scores.items()}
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
            "scores": (
                figures.score_distributions(scores, signal, classes),
                "Scores of the test jets.",
            ),
        },
        {name: summary_numbers(roc) | {"test_jets": len(signal)} for name, roc in rocs.items()},
    )


def training_section(taggers: Mapping[str, Tagger]) -> Section:
    """How long each tagger trained, and the networks' learning curves."""
    records = {name: tagger.provenance for name, tagger in taggers.items()}
    networks = {name: record for name, record in records.items() if "validation_loss" in record}

    def kept(record: dict[str, Any]) -> str:
        losses = record.get("validation_loss")
        return f"{np.argmin(losses) + 1} of {len(losses)}" if losses else ""

    caption = "A dot marks the epoch of lowest validation loss, whose weights are kept."
    return Section(
        "Training",
        table=[["Tagger", "Training jets", "Seconds", "Epoch kept"]]
        + [
            [name, f"{r['train_jets']:,}", f"{r['seconds']:.0f}", kept(r)]
            for name, r in records.items()
        ],
        figures={"learning_curves": (figures.learning_curves(networks), caption)}
        if networks
        else {},
    )
