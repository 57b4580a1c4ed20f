"""`Labelled`: jets with their labels and weights, in memory or on disk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.layout import some_of
from jaxtag.data.spool import Spool
from jaxtag.data.table import JetTable
from jaxtag.jets import Jets
from jaxtag.metrics import Estimate, Roc, effective_count, mean_auc

JETS_PER_BLOCK, SLOTS_PER_BLOCK = 2**15, 2**23
FEWEST_EFFECTIVE_JETS = 10
MOST_CLASSES = 1000
TWO_CLASSES = ("background", "signal")
NegativeWeights = Literal["refuse", "drop", "absolute"]


@dataclass(frozen=True, eq=False)
class Labelled:
    """Jets with their labels and weights. It unpacks as ``jets, labels``.

    Attributes:
        jets: `Jets`, or a `Spool` of more than fit in memory.
        labels: 1 for signal and 0 for background; or for more classes, 0, 1, 2 and so on.
        weights: Each jet's weight, or None if all are equal.
        events: Each jet's event number, which keeps an event's jets in one fold of a cross-validation.
        classes: The names of the classes, in the order of their labels, or None.
        origins: If `load_labelled` was asked to keep them, the columns that say where each jet came from.
    """

    jets: Any
    labels: Any
    weights: Any = None
    events: Any = None
    classes: Sequence[str] | None = None
    origins: dict[str, Any] | None = None

    @classmethod
    def from_tables(cls, *tables: JetTable) -> "Labelled":
        """Return the jets of several ``tables``, one after another, with their own labels and weights."""
        table = JetTable.concatenate(tables, {})
        return cls(
            table.to_jets(),
            table.columns["label"],
            table.columns.get("weight"),
            table.columns.get("event"),
        )

    def class_numbers(self) -> Int[np.ndarray, " jets"]:
        """Return the labels as integers, once they are known to be valid."""
        labels, most = np.asarray(self.labels), len(self.classes or ()) or MOST_CLASSES
        if labels.shape != (len(self.jets),):
            raise JaxtagError(
                f"need one label for each of {len(self.jets)} jets, not shape {labels.shape}"
            )
        if labels.dtype.kind not in "biuf" or not np.isin(labels, range(most)).all():
            raise JaxtagError(
                "labels must be 1 for signal and 0 for background, or for more classes 0, 1, 2 and so on"
            )
        if not len(labels) or labels.min() == labels.max():
            raise JaxtagError("need both signal and background jets, but there is only one class")
        return labels.astype(np.int32)

    def class_names(self) -> tuple[str, ...]:
        """Return the ``classes``; without them, background and signal for two, and the labels' numbers for more."""
        if self.classes:
            return tuple(self.classes)
        count = int(self.class_numbers().max()) + 1
        return TWO_CLASSES if count == 2 else tuple(map(str, range(count)))

    def numbered_as(self, classes: Sequence[str]) -> "Labelled":
        """Number the labels as a tagger's classes are.

        Args:
            classes: The tagger's names. Named classes are matched by name, and others keep their numbers.

        Returns:
            The same jets, with the new labels.
        """
        own, labels = self.class_names(), self.class_numbers()
        if set(own) <= set(classes):
            numbers = [classes.index(name) for name in own]
        elif not self.classes or len(own) == len(classes) == 2:
            numbers = list(range(len(own)))
        else:
            by_number = not any(map(str.isdecimal, classes))
            numbers = [int(x) if by_number and x.isdecimal() else len(classes) for x in own]
        if max(numbers) >= len(classes):
            advice = (
                "choose two sides with --signal-class"
                if len(classes) == 2
                else "name them alike with --class"
            )
            raise JaxtagError(
                f"these jets have the classes {some_of(own)}, and the tagger has {some_of(classes)}: {advice}"
            )
        return replace(self, labels=np.array(numbers, np.int32)[labels], classes=tuple(classes))

    def __iter__(self) -> Iterator[Any]:
        return iter((self.jets, self.labels))

    def of_class(self, label: int) -> Jets:
        """Return the jets that have this ``label``."""
        return self.jets[np.asarray(self.labels) == label]

    def select(self, rows: ArrayLike) -> "Labelled":
        """Return some of the jets, by ``rows``: indices or a mask."""
        rows = np.asarray(rows)
        return Labelled(
            self.jets[rows],
            *(
                x if x is None else np.asarray(x)[rows]
                for x in (self.labels, self.weights, self.events)
            ),
            self.classes,  # type: ignore[call-arg]
        )

    def some(self, most: int) -> "Labelled":
        """Return up to ``most`` jets from all over the sample, in memory."""
        if not isinstance(self.jets, Spool):
            return self.select(np.sort(np.random.default_rng(0).permutation(len(self.jets))[:most]))
        rows, jets = next(self.jets.blocks(most, seed=(0,)))
        return replace(replace(self, jets=np.empty(len(self.jets))).select(rows), jets=jets)

    def first_of_each_class(self, count: int) -> "Labelled":
        """Return the first ``count`` jets of each class, in their order."""
        labels = np.asarray(self.labels)
        rows = [np.flatnonzero(labels == label)[:count] for label in np.unique(labels)]
        return self.select(np.sort(np.concatenate(rows)))

    def reweighted(self, factors: Float[np.ndarray, " jets"]) -> "Labelled":
        """Return the same jets, with their weights multiplied by the ``factors``."""
        return replace(
            self, weights=factors * (1 if self.weights is None else np.asarray(self.weights))
        )

    def background_weights(self) -> Float[np.ndarray, " jets"]:
        """Return each jet's weight if its label is 0, and otherwise 0."""
        return self.reweighted(1.0 * (np.asarray(self.labels) == 0)).weights

    def without_negative_weights(self, treatment: NegativeWeights) -> "Labelled":
        """Return the jets with negative weights set to 0 or made positive, as ``treatment`` says: drop or absolute."""
        if self.weights is None or treatment == "refuse":
            return self
        return replace(
            self,
            weights=np.abs(self.weights)
            if treatment == "absolute"
            else np.clip(self.weights, 0, None),
        )

    def roc(self, scores: ArrayLike) -> Roc:
        """Return the ROC curve of these jets' ``scores``. Empty jets have no score, and so no part in it."""
        return Roc(*self._without_empty_jets(np.asarray(scores)))

    def auc(self, scores: ArrayLike) -> Estimate:
        """Return the AUC of these jets' ``scores``; for more than two classes, the mean of each against the rest."""
        return mean_auc(*self._without_empty_jets(np.asarray(scores)))

    def _without_empty_jets(self, scores: np.ndarray) -> tuple[Any, Any, Any]:
        if scores.shape[:1] != (len(self.jets),) or not np.isnan(scores).any():
            return self.labels, scores, self.weights
        empty = np.concatenate([~np.any(block.pt, axis=1) for _, block in in_blocks(self.jets)])
        return self.labels, np.where(empty, 0, scores.T).T, self.reweighted(1.0 * ~empty).weights

    def remarks_on_weights(self) -> list[str]:
        """Return a remark for each class whose weights are so uneven that most of its jets hardly count."""
        if self.weights is None:
            return []
        labels, remarks = self.class_numbers(), []
        for label, name in enumerate(self.class_names()):
            weights = np.asarray(self.weights, float)[labels == label]
            if (jets := np.count_nonzero(weights)) and effective_count(weights) < jets / 4:
                remarks.append(
                    f"The weights are so uneven that {jets:,} {name} jets count as {effective_count(weights):,.0f}."
                )
        return remarks

    def loss_weights(self) -> Float[np.ndarray, " jets"] | None:
        """Return weights of mean 1 that give every class the same total; None if they would all be 1."""
        labels, names = self.class_numbers(), self.class_names()
        weights = (
            np.ones(len(labels)) if self.weights is None else np.asarray(self.weights, np.float64)
        )
        if weights.shape != labels.shape or not np.isfinite(weights).all():
            raise JaxtagError(f"need one finite weight for each of {len(labels)} jets")
        if negative := np.count_nonzero(weights < 0):
            raise JaxtagError(
                f"{negative:,} jets have negative weights, with which the loss has no minimum: "
                "choose --negative-weights drop or absolute (in Python, Labelled.without_negative_weights)"
            )
        if not (jets := np.bincount(labels, minlength=len(names))).all():
            raise JaxtagError(
                f"class {names[jets.argmin()]} has no jets: labels must be 1 for signal and 0 for background, "
                "or for more classes 0, 1, 2 and so on without a gap"
            )
        if not (totals := np.bincount(labels, weights)).all():
            raise JaxtagError("all the jets of one class have a weight of 0")
        for label, name in enumerate(names):
            _require_no_dominant_weights(weights[labels == label], name)
        balanced = (weights * (len(labels) / len(names) / totals)[labels]).astype(np.float32)
        return None if (balanced == 1).all() else balanced


def _require_no_dominant_weights(weights: Float[np.ndarray, " jets"], name: str) -> None:
    jets, effective = np.count_nonzero(weights), effective_count(weights)
    if effective < min(FEWEST_EFFECTIVE_JETS, jets / 10):
        raise JaxtagError(
            f"a few weights outweigh all the other {name} jets: the largest is {weights.max():.3g}, "
            f"against a median of {np.median(weights[weights > 0]):.3g}, so {jets:,} jets count as {effective:.1f}. "
            "Correct those weights, or train without any (--ignore weight)"
        )


def block_size(jets: Jets | Spool, multiple: int = 1) -> int:
    """How many of these jets to hold at a time, padded, as a multiple of a batch."""
    width = jets.most_constituents if isinstance(jets, Spool) else jets.pt.shape[1]
    return max(min(JETS_PER_BLOCK, SLOTS_PER_BLOCK // max(width, 1)) // multiple, 1) * multiple


def in_blocks(jets: Jets | Spool) -> Iterator[tuple[Int[np.ndarray, " rows"], Jets]]:
    """The jets in order, a block at a time, with their rows. Jets in memory give at least one block."""
    size = block_size(jets)
    if isinstance(jets, Spool):
        yield from jets.blocks(size)
    else:
        for start in range(0, max(len(jets), 1), size):
            yield np.arange(start, min(start + size, len(jets))), jets[start : start + size]
