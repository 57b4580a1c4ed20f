"""The report's section for taggers of more than two classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from matplotlib.figure import Figure

from jaxtag.evaluation.figures import draw_roc, finish_roc
from jaxtag.evaluation.labels import plain
from jaxtag.evaluation.performance import summary_numbers
from jaxtag.evaluation.section import Section
from jaxtag.evaluation.style import colours, wrapped_panels
from jaxtag.metrics import Roc, accuracy, class_roc, confusion_matrix, mean_auc

MOST_DRAWN = 24  # classes; the table and metrics.json have all


def classes_section(
    scores: Mapping[str, Float[np.ndarray, "jets classes"]],
    labels: Int[np.ndarray, " jets"],
    classes: Sequence[str],
    background: int = 0,
    weights: Any = None,
) -> Section:
    """Compare multi-class taggers on the same test jets.

    Args:
        scores: Each tagger's scores, by its name.
        labels: Each jet's class, from 0.
        classes: The classes' names.
        background: The class against which the others get their ROC curves.
        weights: Each jet's weight, if they differ.

    Returns:
        The accuracies, the confusion matrices, and each class's ROC curve.
    """
    counts = np.bincount(labels, minlength=len(classes))
    signals = [int(x) for x in np.flatnonzero(counts) if x != background]
    rocs = {
        classes[x]: {
            name: class_roc(labels, own, x, background, weights) for name, own in scores.items()
        }
        for x in signals
    }
    matrices = {name: confusion_matrix(labels, own, weights) for name, own in scores.items()}
    summaries = {
        name: {
            "accuracy": accuracy(labels, own, weights),
            "balanced_accuracy": accuracy(labels, own, weights, balanced=True),
            "auc": mean_auc(labels, own, weights),
        }
        for name, own in scores.items()
    }
    return Section(
        "Performance",
        [
            *(
                f"{name} has an accuracy of {x['accuracy']}, or {x['balanced_accuracy']} if every class counts "
                f"the same. The mean AUC of each class against all the others is {x['auc']}."
                for name, x in summaries.items()
            ),
            f"The test jets are {', '.join(f'{n:,} of {name}' for name, n in zip(classes, counts, strict=True))}. "
            f"Each class's curve is against {classes[background]} alone, and cuts on the ratio of their two scores. "
            "R30 and R50 are the background rejections at signal efficiencies of 30% and 50%.",
        ],
        [["Tagger", "Class", "AUC", "R30", "R50"]]
        + [[name, x, *map(str, rocs[x][name].summary().values())] for name in scores for x in rocs],
        {
            "roc": (_roc_figure(rocs, classes[background]), "Bands are one standard error."),
            "confusion_matrix": (
                _confusion_figure(matrices, classes),
                "Each row shows what share of a true class gets its highest score for each class.",
            ),
        },
        {
            name: {
                key: x
                for figure, estimate in summaries[name].items()
                for key, x in estimate.numbers(figure).items()
            }
            | {"confusion_matrix": matrices[name], "test_jets": len(labels)}
            | {"classes": {x: summary_numbers(rocs[x][name]) for x in rocs}}
            for name in scores
        },
    )


def _roc_figure(rocs: Mapping[str, Mapping[str, Roc]], background: str) -> Figure:
    figure, axes = wrapped_panels(min(len(rocs), MOST_DRAWN), size=(4.4, 3.8))
    for ax, (signal, curves) in zip(axes, rocs.items(), strict=False):
        for name, roc in curves.items():
            draw_roc(
                ax,
                roc,
                color=colours(curves)[name],
                label=f"{plain(name)}, AUC {roc.auc().value:.3f}",
            )
        finish_roc(ax, plain(f"{signal} against {background}"))
    return figure


def _confusion_figure(
    matrices: Mapping[str, Float[np.ndarray, "classes classes"]], classes: Sequence[str]
) -> Figure:
    side, names = 2.6 + 0.4 * min(len(classes), MOST_DRAWN), list(map(plain, classes))
    figure, axes = wrapped_panels(len(matrices), size=(side, side))
    for ax, (name, matrix) in zip(axes, matrices.items(), strict=True):
        ax.imshow(matrix, vmin=0, vmax=1, cmap="Blues", aspect="auto")
        ax.set(title=plain(name), xlabel="Class of the highest score", ylabel="True class")
        if len(classes) <= MOST_DRAWN:
            ax.set_xticks(range(len(names)), names, rotation=45, ha="right")
            ax.set_yticks(range(len(names)), names)
            ax.tick_params(length=0)
            for row, column in np.argwhere(np.isfinite(matrix)):
                share = matrix[row, column]
                ax.text(
                    column,
                    row,
                    f"{share:.2f}",
                    ha="center",
                    va="center",
                    color="w" if share > 0.55 else "k",
                )
    return figure
