"""Working points: the cut on a score that gives a chosen mistag rate or efficiency."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from jaxtag._utils.errors import JaxtagError
from jaxtag.metrics.estimate import Estimate, effective_count, mean_of

FEWEST_JETS = 10  # on either side of a cut, which fixes its rate to about 30%
Values = Float[np.ndarray, " jets"]


class TooFewJetsError(JaxtagError):
    """A working point lies beyond what these jets can measure."""


class Target(NamedTuple):
    """What a working point is chosen by.

    Attributes:
        kind: ``"mistag"`` for a share of the background, or ``"efficiency"`` for one of the signal.
        rate: The share that passes, between 0 and 1.
    """

    kind: str
    rate: float

    @property
    def name(self) -> str:
        """As a column's name has it, such as ``mistag_0p1pct``."""
        return f"{self.kind}_{np.format_float_positional(100 * self.rate, 8, trim='-')}pct".replace(
            ".", "p"
        )

    def __str__(self) -> str:
        return f"{100 * self.rate:g}% {self.kind}"


USUAL_TARGETS = tuple(Target("mistag", rate) for rate in (0.1, 0.01, 0.001))


class WorkingPoint(NamedTuple):
    """A cut, which a jet passes if its score is at least the threshold.

    Attributes:
        target: What it was chosen by.
        thresholds: One for each bin of pT.
        pt_edges: The edges between those bins in GeV; none, if one threshold serves all jets.
    """

    target: Target
    thresholds: tuple[float, ...]
    pt_edges: tuple[float, ...] = ()

    @classmethod
    def of(
        cls,
        target: Target,
        labels: ArrayLike,
        scores: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        pt: ArrayLike | None = None,
        pt_edges: ArrayLike = (),
    ) -> "WorkingPoint":
        """Find the thresholds. Where tied scores do not allow the exact rate, the nearest lower one is taken.

        `TooFewJetsError` is raised if fewer than ten jets would pass or fail: nothing is extrapolated.

        Args:
            target: The mistag rate or efficiency.
            labels: 1 for each signal jet, and 0 for each background jet. Only the target's class need be there.
            scores: One for each jet, high for signal.
            weights: Each jet's weight, which may be negative. By default all are equal.
            pt: Each jet's pT, if there are ``pt_edges``.
            pt_edges: The rising edges between bins, each of which gets its own threshold.

        Returns:
            The working point.

        Example:
            >>> passes = WorkingPoint.of(Target("mistag", 0.01), labels, scores).passes(scores)
        """
        if target.kind not in ("mistag", "efficiency") or not 0 < target.rate < 1:
            raise JaxtagError(
                f"a mistag rate or efficiency is a share between 0 and 1, not {target}"
            )
        edges, scores = tuple(map(float, np.ravel(pt_edges))), np.asarray(scores, float)
        require_rising(edges)
        weights = np.ones(len(scores)) if weights is None else np.asarray(weights, float)
        rows = (np.asarray(labels) == (target.kind == "efficiency")) & ~np.isnan(scores)
        bins, thresholds = _bins(edges, pt, len(scores)), []
        for index, (low, high) in enumerate(pairwise((0, *edges, np.inf))):
            own = rows & (bins == index)
            where = (
                (f" at {low:g} to {high:g} GeV" if high < np.inf else f" above {low:g} GeV")
                if edges
                else ""
            )
            thresholds.append(_threshold(target, scores[own], weights[own], where))
        return cls(target, tuple(thresholds), edges)

    def passes(self, scores: ArrayLike, pt: ArrayLike | None = None) -> Bool[np.ndarray, " jets"]:
        """Return whether each of the ``scores`` passes. With bins, it needs each jet's ``pt``. NaN fails."""
        scores = np.asarray(scores)
        return scores >= np.array(self.thresholds)[_bins(self.pt_edges, pt, len(scores))]

    def rates(
        self,
        labels: ArrayLike,
        scores: ArrayLike,
        weights: ArrayLike | None = None,
        pt: ArrayLike | None = None,
    ) -> tuple[Estimate, Estimate]:
        """Measure the cut on some jets.

        Args:
            labels: 1 for each signal jet, and 0 for each background jet.
            scores: One for each jet.
            weights: Each jet's weight.
            pt: Each jet's pT, if the working point has bins.

        Returns:
            The efficiency and the mistag rate of these thresholds, with errors; NaN for a class without jets.
        """
        passes, signal = self.passes(scores, pt), np.asarray(labels) == 1
        return pass_rate(passes, signal, weights), pass_rate(passes, ~signal, weights)


def require_rising(pt_edges: Sequence[float]) -> None:
    if not (np.diff([0, *pt_edges, np.inf]) > 0).all():
        raise JaxtagError(
            f"the edges between bins of pT must be positive and rise, not {list(pt_edges)}"
        )


def pass_rate(
    passes: Bool[np.ndarray, " jets"], among: Bool[np.ndarray, " jets"], weights: Any = None
) -> Estimate:
    weights = np.ones(among.sum()) if weights is None else np.asarray(weights)[among]
    return mean_of(passes[among], weights) if weights.sum() > 0 else Estimate(np.nan, np.nan)


def _bins(edges: tuple[float, ...], pt: Any, jets: int) -> np.ndarray:
    if edges and pt is None:
        raise JaxtagError("a working point with bins of pT needs the jets' pT")
    return np.searchsorted(edges, pt, side="right") if edges else np.zeros(jets, int)


def _threshold(target: Target, scores: Values, weights: Values, where: str) -> float:
    kind = "background" if target.kind == "mistag" else "signal"
    needed = int(np.ceil(FEWEST_JETS / min(target.rate, 1 - target.rate) - 1e-6))
    if weights.sum() > 0:
        distinct, level = np.unique(-scores, return_inverse=True)
        # Negative weights can make the share step back, and the first crossing counts.
        share = np.maximum.accumulate(np.cumsum(np.bincount(level, weights))) / weights.sum()
        kept = np.searchsorted(share, target.rate * (1 + 1e-9), side="right")
        sides = [weights[(level < kept) == side] for side in (True, False)]
        if all(x.any() and effective_count(x) >= FEWEST_JETS - 1e-6 for x in sides):
            return float(-distinct[kept - 1])
    jets = np.count_nonzero(weights)
    cause = (
        f"it needs {needed:,}"
        if jets < needed
        else "their weights are too uneven, or their scores tie"
    )
    raise TooFewJetsError(f"{jets:,} {kind} jets{where} are too few for {target}: {cause}")
