"""Weighted histograms with their errors, drawn as the field draws them."""

from typing import Any, NamedTuple

import mplhep
import numpy as np
from jaxtyping import Float

from jaxtag.metrics.shapes import bin_numbers

Bins = Float[np.ndarray, " bins"]
SHARE_LABEL = "Share per bin"


class Histogram(NamedTuple):
    edges: Float[np.ndarray, " edges"]
    shares: Bins
    errors: Bins

    @classmethod
    def of(cls, values: np.ndarray, edges: np.ndarray, weights: Any = None) -> "Histogram":
        """Normalised to 1. The outer bins also take whatever lies beyond them."""
        weights = np.ones(len(values)) if weights is None else np.asarray(weights, float)
        bins, shares = bin_numbers(values, edges), weights / (weights.sum() or 1)
        sums, squares = (np.bincount(bins, shares**power, len(edges) - 1) for power in (1, 2))
        return cls(edges, sums, np.sqrt(squares))

    def over(self, other: "Histogram") -> "Histogram":
        """With this one's errors alone."""
        below = np.where(other.shares > 0, other.shares, np.nan)
        return Histogram(self.edges, self.shares / below, self.errors / below)

    def draw(self, ax: Any, kind: str = "step", **style: Any) -> None:
        """``kind`` is mplhep's: step, fill or errorbar."""
        style |= {"yerr": self.errors} if kind != "fill" else {}
        style |= {"markersize": 5} if kind == "errorbar" else {}
        mplhep.histplot(self.shares, self.edges, ax=ax, histtype=kind, flow="none", **style)
        ax.set_xlim(self.edges[0], self.edges[-1])
