"""Whether one mixture has more jets than the other among the highest scores."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from jaxtag.metrics import signal_mask

SHARES, FEWEST_JETS = (0.1, 0.01, 0.001), 20


class Excess(NamedTuple):
    """The jets above one cut.

    Attributes:
        share: The share of both mixtures together that the cut keeps.
        observed: The weight that passes in the first mixture, counted in its jets.
        expected: The same from the second mixture, scaled to the first.
        significance: Their difference over its standard error. It is local to this cut.
    """

    share: float
    observed: float
    expected: float
    significance: float


def excesses(
    labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> list[Excess]:
    """Count both mixtures among the highest 10%, 1% and 0.1% of the scores.

    Args:
        labels: 1 for the mixture that may hold signal, and 0 for the other.
        scores: Each jet's score, from a tagger that was not trained on it.
        weights: Each jet's weight. By default all are equal.

    Returns:
        The excess at each of those cuts that keeps at least 20 jets.
    """
    scores = np.asarray(scores)
    first, known = signal_mask(labels, len(scores)), ~np.isnan(scores)
    weights = np.where(known, 1.0 if weights is None else weights, 0)
    shares = weights / np.where(first, weights[first].sum(), weights[~first].sum())
    jets, found = np.count_nonzero(weights[first]), []
    for share in SHARES:
        passes = scores > np.quantile(scores[weights != 0], 1 - share)
        if np.count_nonzero(weights[passes]) >= FEWEST_JETS:
            observed, expected = (shares[passes & x].sum() for x in (first, ~first))
            spread = np.sqrt((1 - share) * np.sum(shares[passes] ** 2))
            found.append(
                Excess(
                    share,
                    float(jets * observed),
                    float(jets * expected),
                    float((observed - expected) / spread),
                )
            )
    return found
