"""Values with their statistical errors."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

ROUNDING = 1e-10  # a relative error below this is that of the arithmetic


class Estimate(NamedTuple):
    """A value and its standard error."""

    value: float
    error: float

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference from an independent estimate."""
        return Estimate(self.value - other.value, float(np.hypot(self.error, other.error)))

    def exceeds(self, value: float, sigmas: float = 2.0) -> bool:
        return self.value - value > sigmas * self.error

    def numbers(self, name: str) -> dict[str, float]:
        """As two fields of ``metrics.json``."""
        return {name: self.value, f"{name}_error": self.error}

    @classmethod
    def from_numbers(cls, numbers: Mapping[str, Any], name: str) -> "Estimate":
        """The inverse of `numbers`. JSON has null in place of infinity."""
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
    """A weighted mean. Values are independent, except for those with the same number in ``events``."""
    is_share, values = np.asarray(values).dtype == bool, np.asarray(values, np.float64)
    shares = np.ones_like(values) if weights is None else np.asarray(weights, np.float64)
    shares = shares / shares.sum()
    mean = float(np.sum(shares * values) / np.sum(shares))
    pulls = shares * (values - mean)
    if events is not None:
        pulls = np.bincount(np.unique(events, return_inverse=True)[1], pulls)
    # A share of exactly 0 or 1 has no spread, but is not exact.
    least_error = 1 / (effective_count(shares) + 1) if is_share and mean in (0, 1) else 0.0
    return Estimate(mean, max(float(np.linalg.norm(pulls)), least_error))


def effective_count(weights: Float[np.ndarray, " jets"]) -> float:
    """How many jets of equal weight would give the same statistical error."""
    return float(weights.sum() ** 2 / np.square(weights).sum())
