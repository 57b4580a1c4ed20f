"""`Labelled`: jets with their labels and weights, in memory or on disk."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxtag._utils.errors import JaxtagError
from jaxtag.data.spool import Spool
from jaxtag.data.table import JetTable
from jaxtag.jets import Jets
from jaxtag.metrics import Roc, effective_count, signal_mask

JETS_PER_BLOCK, SLOTS_PER_BLOCK = 2**15, 2**23
FEWEST_EFFECTIVE_JETS = 10
NegativeWeights = Literal["refuse", "drop", "absolute"]


@dataclass(frozen=True, eq=False)
class Labelled:
    """Labels are 1 for signal and 0 for background. It unpacks as ``jets, labels``."""

    jets: Any
    """`Jets`, or a `Spool` of more than fit in memory."""
    labels: Any
    weights: Any = None
    events: Any = None
    """Each jet's event number, which keeps an event's jets in one fold of a cross-validation."""

    @classmethod
    def from_tables(cls, *tables: JetTable) -> "Labelled":
        """The jets of simulated tables, one after another, with their own labels and weights."""
        table = JetTable.concatenate(tables, {})
        return cls(
            table.to_jets(),
            table.columns["label"],
            table.columns.get("weight"),
            table.columns.get("event"),
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.jets, self.labels))

    def of_class(self, label: int) -> Jets:
        return self.jets[np.asarray(self.labels) == label]

    def select(self, rows: ArrayLike) -> "Labelled":
        """Some of the jets, by index or by mask."""
        rows = np.asarray(rows)
        return Labelled(
            self.jets[rows],
            *(
                x if x is None else np.asarray(x)[rows]
                for x in (self.labels, self.weights, self.events)
            ),
        )

    def first_of_each_class(self, count: int) -> "Labelled":
        return self.select(
            np.sort(
                np.concatenate(
                    [np.flatnonzero(np.asarray(self.labels) == label)[:count] for label in (0, 1)]
                )
            )
        )

    def reweighted(self, factors: Float[np.ndarray, " jets"]) -> "Labelled":
        return replace(
            self, weights=factors * (1 if self.weights is None else np.asarray(self.weights))
        )

    def without_negative_weights(self, treatment: NegativeWeights) -> "Labelled":
        """For training: ``drop`` gives such jets a weight of 0, and with ``refuse`` training will stop at them."""
        if self.weights is None or treatment == "refuse":
            return self
        return replace(
            self,
            weights=np.abs(self.weights)
            if treatment == "absolute"
            else np.clip(self.weights, 0, None),
        )

    def roc(self, scores: ArrayLike) -> Roc:
        """The ROC curve of these jets. Empty jets have no score, and so no part in it."""
        scores = np.asarray(scores)
        if scores.shape != (len(self.jets),) or not np.isnan(scores).any():
            return Roc(self.labels, scores, self.weights)
        empty = np.concatenate([~np.any(block.pt, axis=1) for _, block in in_blocks(self.jets)])
        return Roc(self.labels, np.where(empty, 0, scores), self.reweighted(1.0 * ~empty).weights)

    def remarks_on_weights(self) -> list[str]:
        """One for each class whose weights are so uneven that most of its jets hardly count."""
        if self.weights is None:
            return []
        signal, remarks = signal_mask(self.labels, len(self.jets)), []
        for side, name in (signal, "signal"), (~signal, "background"):
            weights = np.asarray(self.weights, float)[side]
            if (jets := np.count_nonzero(weights)) and effective_count(weights) < jets / 4:
                remarks.append(
                    f"The weights are so uneven that {jets:,} {name} jets count as {effective_count(weights):,.0f}."
                )
        return remarks

    def loss_weights(self) -> Float[np.ndarray, " jets"] | None:
        """Weights of mean 1 that give both classes the same total. None if they would all be 1."""
        signal = signal_mask(self.labels, len(self.jets))
        weights = (
            np.ones(len(signal)) if self.weights is None else np.asarray(self.weights, np.float64)
        )
        if weights.shape != signal.shape or not np.isfinite(weights).all():
            raise JaxtagError(f"need one finite weight for each of {len(signal)} jets")
        if negative := np.count_nonzero(weights < 0):
            raise JaxtagError(
                f"{negative:,} jets have negative weights, with which the loss has no minimum: "
                "choose --negative-weights drop or absolute (in Python, Labelled.without_negative_weights)"
            )
        totals = np.bincount(signal, weights)
        if not totals.all():
            raise JaxtagError("all the jets of one class have a weight of 0")
        for side, name in (signal, "signal"), (~signal, "background"):
            _require_no_dominant_weights(weights[side], name)
        balanced = (weights * (len(signal) / 2 / totals)[1 * signal]).astype(np.float32)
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
