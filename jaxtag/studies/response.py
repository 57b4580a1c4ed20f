"""A tagger's performance as something is done to its jets."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from jaxtag.data.labelled import Labelled
from jaxtag.evaluation.performance import summary_numbers
from jaxtag.jets import Jets
from jaxtag.metrics import Roc
from jaxtag.taggers import Tagger

Response = dict[float, Roc]


def performance_under(
    tagger: Tagger, data: Labelled, change: Callable[[Jets, float], Jets], values: Iterable[float]
) -> Response:
    """Measure a tagger's ROC curve as its test jets are changed by varying amounts.

    A jet that the change leaves empty gets the score 0, so it is not tagged. The changed jets are not checked
    against those that the tagger was trained on.

    Args:
        tagger: A trained tagger.
        data: The test jets, labelled 1 for signal and 0 for background.
        change: Called as ``change(jets, value)`` to give the changed jets, as `scale_energy` does.
        values: The values to try.

    Returns:
        The ROC curve for each value.
    """
    return {
        value: data.roc(np.nan_to_num(tagger.score(change(data.jets, value), any_jets=True)))
        for value in values
    }


def response_numbers(response: Response, reference: float) -> dict[str, list[float]]:
    """Return the AUC, the rejections and their errors, each as a list with an entry for each value.

    ``auc_loss`` is the fall in AUC from the value ``reference``. Its error allows for the jets being the same.
    """
    rows = [
        summary_numbers(roc) | response[reference].auc_minus(roc).numbers("auc_loss")
        for roc in response.values()
    ]
    return {name: [row[name] for row in rows] for name in rows[0]}


def draw_response(
    axes: list[Any], values: Iterable[float], numbers: Mapping[str, list[float]], **line: Any
) -> None:
    """AUC on the first axes and R50 on the second, with bands of one standard error."""
    x = list(values)
    for ax, name, label in zip(
        axes,
        ("auc", "rejection_50"),
        ("AUC", r"Rejection $1/\epsilon_B$ at $\epsilon_S$ = 50%"),
        strict=False,
    ):
        y, error = np.nan_to_num([numbers[name], numbers[f"{name}_error"]], posinf=np.nan)
        ax.plot(x, y, **line)
        ax.fill_between(x, y - error, y + error, color=line["color"], alpha=0.12, linewidth=0)
        ax.set_ylabel(label)
        ax.grid(visible=True, alpha=0.25)
