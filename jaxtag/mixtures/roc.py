"""The true ROC curve, estimated from two mixtures of known signal fractions."""

import numpy as np
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.metrics import Estimate, Roc
from jaxtag.mixtures.fitting import IndistinguishableError

CLOSEST_FRACTIONS = 0.05
POINTS = 401


def require_distinct_fractions(first: Estimate, second: Estimate) -> Estimate:
    """The difference between two signal fractions, if it is one to work with."""
    if not (0 <= first.value <= 1 and 0 <= second.value <= 1):
        raise JaxtagError(f"fractions are from 0 to 1, not {first.value} and {second.value}")
    gap = first.minus(second)
    if abs(gap.value) < max(CLOSEST_FRACTIONS, 3 * gap.error):
        raise IndistinguishableError(
            f"the mixtures' fractions, {first} and {second}, are too close to learn from"
        )
    if gap.value < 0:
        raise IndistinguishableError(
            f"the signal-enriched mixture comes first, but the fractions are {first} and {second}"
        )
    return gap


class MixtureRoc:
    """It assumes that signal jets look the same in both mixtures, and background jets too.

    A cut passes ``f ε_S + (1 − f) ε_B`` of a mixture with fraction f. Two mixtures give two equations.
    """

    def __init__(self, mixed: Roc, first: Estimate | float, second: Estimate | float) -> None:
        """``mixed`` is the curve of the first mixture against the second, and the others are their fractions."""
        self.mixed = mixed
        self.first, self.second = (
            x if isinstance(x, Estimate) else Estimate(x, 0.0) for x in (first, second)
        )
        self.gap = require_distinct_fractions(self.first, self.second)

    def auc(self) -> Estimate:
        """The excess over 0.5 is diluted by exactly the difference of the fractions."""
        mixed, gap = self.mixed.auc(), self.gap
        excess = (mixed.value - 0.5) / gap.value
        return Estimate(0.5 + excess, float(np.hypot(mixed.error, excess * gap.error) / gap.value))

    def curve(self) -> tuple[Float[np.ndarray, " points"], Float[np.ndarray, " points"]]:
        """ε_S and ε_B along the thresholds. Noise and bias can take them outside 0 to 1."""
        in_first = np.linspace(0, 1, POINTS)
        fractions = np.array([[f, 1 - f] for f in (self.first.value, self.second.value)])
        signal, background = np.linalg.solve(fractions, [in_first, self.mixed.mistag(in_first)])
        return signal, background
