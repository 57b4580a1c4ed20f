"""Values with their statistical errors."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

ROUNDING = 1e-10  # a relative error below this is only floating-point rounding


class Estimate(NamedTuple):
    """A measured value with its statistical error.

    Attributes:
        value: The central value.
        error: Its standard error.
    """

    value: float
    error: float

    def minus(self, other: "Estimate") -> "Estimate":
        """Return this estimate minus an independent ``other``, with their errors added in quadrature."""
        return Estimate(self.value - other.value, float(np.hypot(self.error, other.error)))

    def exceeds(self, value: float, sigmas: float = 2.0) -> bool:
        """Return whether this estimate lies above ``value`` by more than ``sigmas`` standard errors."""
        return self.value - value > sigmas * self.error

    def numbers(self, name: str) -> dict[str, float]:
        """Return two fields for ``metrics.json``: the value under ``name``, and the error under ``NAME_error``."""
        return {name: self.value, f"{name}_error": self.error}

    @classmethod
    def from_numbers(cls, numbers: Mapping[str, Any], name: str) -> "Estimate":
        """Read back an estimate that `numbers` wrote.

        Args:
            numbers: The fields. None is read as infinity, for which JSON has only null.
            name: The name of the value's field. The error is under ``NAME_error``.

        Returns:
            The estimate.
        """
        return cls(
            *(np.inf if numbers[key] is None else numbers[key] for key in (name, f"{name}_error"))
        )

    def __str__(self) -> str:
        if not np.isfinite(self.value):
            return "no background passes"
        digits = (
            max(1 - int(np.floor(np.log10(self.error))), 0)
            if self.error > ROUNDING * abs(self.value)
            else 4
        )
        return f"{self.value:.{digits}f} ± {self.error:.{digits}f}"


def mean_of(
    values: ArrayLike, weights: ArrayLike | None = None, events: ArrayLike | None = None
) -> Estimate:
    """Compute a weighted mean and its standard error.

    Args:
        values: One number for each jet. Booleans give an efficiency, whose error is not 0 even if all or none pass.
        weights: Each jet's weight. By default all are equal.
        events: Each jet's event number. Values count as independent, except for those of the same event.

    Returns:
        The mean, with its error.
    """
    is_share, values = np.asarray(values).dtype == bool, np.asarray(values, np.float64)
    shares = np.ones_like(values) if weights is None else np.asarray(weights, np.float64)
    shares = shares / shares.sum()
    mean = float(np.sum(shares * values) / np.sum(shares))
    pulls = shares * (values - mean)
    if events is not None:
        pulls = np.bincount(np.unique(events, return_inverse=True)[1], pulls)
    # An efficiency of exactly 0 or 1 has no spread in the sample, but is still uncertain.
    least_error = 1 / (effective_count(shares) + 1) if is_share and mean in (0, 1) else 0.0
    return Estimate(mean, max(float(np.linalg.norm(pulls)), least_error))


def effective_count(weights: Float[np.ndarray, " jets"]) -> float:
    """Return (Σ w)² / Σ w² of the ``weights``: how many unweighted jets would give the same statistical error."""
    return float(weights.sum() ** 2 / np.square(weights).sum())
