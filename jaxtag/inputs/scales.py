"""Standardising extra columns in a way that stands up to heavy tails, such as those of d0."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Real

MOST_SHARE_OF_ONE_VALUE = 0.01


class Scale(NamedTuple):
    """A column x becomes asinh((x − centre) / width) / spread: linear in its core, and logarithmic in its tails."""

    centre: float
    width: float
    spread: float

    @classmethod
    def of(cls, values: Real[np.ndarray, " values"]) -> "Scale":
        """The median, the median distance from it, and what gives the result a root mean square of 1.

        A value that many entries share, such as the 0 or −999 that neutral particles have for d0, counts little.
        """
        distinct, counts = np.unique(values.astype(float), return_counts=True)
        shares = np.minimum(counts / len(values), MOST_SHARE_OF_ONE_VALUE)
        centre = np.quantile(distinct, 0.5, weights=shares, method="inverted_cdf")
        if len(distinct) == 1:
            return cls(float(centre), float(abs(centre)) or 1.0, 1.0)
        distances = np.abs(distinct - centre)
        width = np.quantile(distances, 0.5, weights=shares * (distances > 0), method="inverted_cdf")
        spread = np.sqrt(np.average(np.arcsinh(distances / width) ** 2, weights=shares))
        return cls(float(centre), float(width), float(spread))

    def __call__(self, x: Any) -> Any:
        xp: Any = np if isinstance(x, np.ndarray) else jnp
        return xp.arcsinh((x.astype(np.float32) - self.centre) / self.width) / self.spread
