"""How a cut on a score changes the background's distribution in mass, or in anything else."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.typing import ArrayLike

from jaxtag.metrics.estimate import Estimate

BINS, TAIL, REPEATS = 25, 0.005, 50
Values = Float[np.ndarray, " jets"]


class Sculpting(NamedTuple):
    """The Jensen–Shannon divergence (JSD) in bits between the jets that pass a cut and those that fail it.

    Attributes:
        divergence: 0 for the same shape and 1 for no overlap, with its error from resampling.
        by_chance: The mean for a random cut that keeps as many jets. No tagger can be expected to do better.
    """

    divergence: Estimate
    by_chance: float


def sculpting(values: ArrayLike, passes: ArrayLike, weights: ArrayLike | None = None) -> Sculpting:
    """Compare the background that passes a cut with that which fails it.

    The histograms have 25 equal bins over all but 0.5% of the jets at each end, which go into the outer bins.

    Args:
        values: Each background jet's mass, or any other quantity.
        passes: Whether each passes.
        weights: Each one's weight. By default all are equal.

    Returns:
        The divergence, and that by chance. Both are NaN if all or none pass.

    Example:
        >>> print(sculpting(mass[background], scores[background] > 0.9).divergence)
    """
    values, passes = np.asarray(values, float), np.asarray(passes, bool)
    weights = np.ones(len(values)) if weights is None else np.asarray(weights, float)
    if passes.all() or not passes.any():
        return Sculpting(Estimate(np.nan, np.nan), np.nan)
    bins, rng = bin_numbers(values, even_edges(values)), np.random.default_rng(0)

    def divergence(passes: Bool[np.ndarray, " jets"], weights: Values) -> float:
        return jensen_shannon(*np.bincount(bins + BINS * passes, weights, 2 * BINS).reshape(2, -1))

    resampled = [divergence(passes, weights * rng.poisson(1, len(bins))) for _ in range(REPEATS)]
    by_chance = [divergence(rng.permutation(passes), weights) for _ in range(REPEATS)]
    found = Estimate(divergence(passes, weights), float(np.nanstd(resampled)))
    return Sculpting(found, float(np.mean(by_chance)))


def even_edges(values: Values, bins: int = BINS) -> Float[np.ndarray, " edges"]:
    low, high = np.quantile(values, [TAIL, 1 - TAIL])
    return np.linspace(low, high if high > low else low + 1, bins + 1)


def bin_numbers(values: Values, edges: Float[np.ndarray, " edges"]) -> np.ndarray:
    """The outer bins also take whatever lies beyond them."""
    return np.searchsorted(edges[1:-1], values, side="right")


def jensen_shannon(a: Float[np.ndarray, " bins"], b: Float[np.ndarray, " bins"]) -> float:
    with np.errstate(invalid="ignore", divide="ignore"):
        shapes = np.array([x.clip(0) / x.clip(0).sum() for x in (a, b)])
        terms = np.where(shapes == 0, 0, shapes * np.log2(shapes / shapes.mean(axis=0)))
    return float(terms.sum() / 2)
