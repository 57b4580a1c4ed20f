"""Jet topics (arXiv:1809.01140): two mixtures' fractions and their pure components, without truth labels."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtag.metrics import Estimate, Roc, signal_mask
from jaxtag.mixtures.fitting import IndistinguishableError

BINS, REPEATS, CAUTION, LEAST_SIGMAS = 200, 200, 3.0, 4.0
Histograms = Float[np.ndarray, "2 bins"]


class Topics(NamedTuple):
    """The two most separable components of two mixtures, such as quark and gluon jets.

    They are the true ones if each has a range of scores to itself, and looks the same in both mixtures.
    Where the purest scores still hold some of the other component, the two fractions come out too close together.

    Attributes:
        first: The signal fraction of the signal-enriched mixture.
        second: That of the other.
        resampled: Pairs of the two fractions from resampled jets, which show their correlation.

    Example:
        >>> topics = Topics.of(labels, scores)
        >>> auc = MixtureRoc(Roc(labels, scores), topics.first, topics.second).auc()
    """

    first: Estimate
    second: Estimate
    resampled: Float[np.ndarray, "repeats 2"]

    @classmethod
    def of(cls, labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> "Topics":
        """Estimate the fractions from the mixtures' ratio in each tail of a weak tagger's scores.

        Each tail ends where the ratio plus three standard errors is lowest. The errors are from resampling the jets.
        Mixtures that the scores do not tell apart raise `IndistinguishableError`.

        Args:
            labels: 1 for the signal-enriched mixture, and 0 for the other.
            scores: Each jet's score, from a tagger that was not trained on it.
            weights: Each jet's weight. By default all are equal.

        Returns:
            The topics.
        """
        scores = np.asarray(scores, float)
        first = signal_mask(labels, len(scores))
        weights = np.where(np.isnan(scores), 0, 1.0 if weights is None else weights)
        edges = np.nanquantile(scores, np.linspace(0, 1, BINS + 1)[1:-1])
        cells, rng = np.searchsorted(edges, scores) + BINS * ~first, np.random.default_rng(0)

        def fractions(counts: np.ndarray) -> tuple[float, float]:
            sums = (
                np.bincount(cells, counts * weights**power, 2 * BINS).reshape(2, -1)
                for power in (1, 2)
            )
            return _fractions(*sums)

        if not Roc(labels, np.nan_to_num(scores), weights).auc().exceeds(0.5, LEAST_SIGMAS):
            raise IndistinguishableError(
                "the scores do not tell the mixtures apart, so they show no topics"
            )
        resampled = np.array([fractions(rng.poisson(1, len(scores))) for _ in range(REPEATS)])
        values, errors = fractions(np.ones(len(scores))), resampled.std(axis=0).tolist()
        return cls(Estimate(values[0], errors[0]), Estimate(values[1], errors[1]), resampled)

    def distributions(
        self,
        labels: ArrayLike,
        values: ArrayLike,
        edges: ArrayLike,
        weights: ArrayLike | None = None,
    ) -> tuple[Histograms, Histograms]:
        """Unmix the distribution of any quantity, such as the number of constituents.

        Args:
            labels: 1 for the signal-enriched mixture, and 0 for the other.
            values: Each jet's value of the quantity.
            edges: Those of the bins.
            weights: Each jet's weight.

        Returns:
            The share of the signal, and of the background, in each bin; and their errors, with the fractions'.
        """
        values = np.asarray(values)
        first = signal_mask(labels, len(values))
        weights = np.ones(len(values)) if weights is None else np.asarray(weights, float)
        mixed, variance = (
            np.array(
                [
                    np.histogram(
                        values[x],
                        np.asarray(edges),
                        weights=(weights[x] / weights[x].sum()) ** power,
                    )[0]
                    for x in (first, ~first)
                ]
            )
            for power in (1, 2)
        )

        def unmixing(fractions: ArrayLike) -> Float[np.ndarray, "2 2"]:
            return np.linalg.pinv(np.column_stack([fractions, 1 - np.asarray(fractions)]))

        matrix = unmixing([self.first.value, self.second.value])
        from_fractions = np.var([unmixing(x) @ mixed for x in self.resampled], axis=0)
        return matrix @ mixed, np.sqrt(matrix**2 @ variance + from_fractions)


def _fractions(sums: Histograms, squares: Histograms) -> tuple[float, float]:
    totals = sums.sum(axis=1, keepdims=True)
    shares, variances = sums / totals, squares / totals**2
    # How much of each mixture can be taken from the other: only background scores lowest, and only signal highest.
    low = _lowest_ratio(shares, variances)
    high = _lowest_ratio(shares[::-1, ::-1], variances[::-1, ::-1])
    first = (1 - low) / max(1 - low * high, 1e-9)
    return first, high * first


def _lowest_ratio(shares: Histograms, variances: Histograms) -> float:
    """Of the first row to the second, over the first so many bins."""
    (above, below), spread = np.cumsum(shares, axis=1), np.cumsum(variances, axis=1)
    one_jet = variances[0].sum()  # so that a tail without any jet is still uncertain
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = above / below
        bound = ratio + CAUTION * np.sqrt(spread[0] + one_jet**2 + ratio**2 * spread[1]) / below
    return float(np.clip(ratio[np.argmin(np.where(below > 0, bound, np.inf))], 0, 1))
