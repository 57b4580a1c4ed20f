"""The true ROC curve, estimated from two mixtures of known signal fractions."""

import numpy as np
from jaxtyping import Float

from jaxtag._utils.errors import JaxtagError
from jaxtag.metrics import Estimate, Roc
from jaxtag.mixtures.fitting import IndistinguishableError

CLOSEST_FRACTIONS = 0.05
POINTS = 401


def require_distinct_fractions(first: Estimate, second: Estimate) -> Estimate:
    """Check that two mixtures' signal fractions differ enough to learn from.

    The first must exceed the second by at least 0.05, and by at least three standard errors. Otherwise
    `IndistinguishableError` is raised.

    Args:
        first: The signal fraction of the signal-enriched mixture, from 0 to 1.
        second: That of the other mixture.

    Returns:
        The first fraction minus the second, with their errors added in quadrature.
    """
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
    """The ROC curve of signal against background, estimated from two mixtures of known signal fractions.

    A cut passes ``f ε_S + (1 − f) ε_B`` of a mixture with the signal fraction f, so two mixtures give two
    equations for ε_S and ε_B. This assumes that signal jets look the same in both mixtures, and that background
    jets do too.

    Args:
        mixed: The ROC curve of the first mixture against the second.
        first: The signal fraction of the first, signal-enriched mixture. A plain number counts as exact.
        second: That of the second mixture. The two must pass `require_distinct_fractions`.
    """

    def __init__(self, mixed: Roc, first: Estimate | float, second: Estimate | float) -> None:
        self.mixed = mixed
        self.first, self.second = (
            x if isinstance(x, Estimate) else Estimate(x, 0.0) for x in (first, second)
        )
        self.gap = require_distinct_fractions(self.first, self.second)

    def auc(self) -> Estimate:
        """Estimate the AUC of pure signal against pure background.

        Mixing dilutes the AUC's excess over 0.5 by exactly the difference of the two fractions, which this undoes.

        Returns:
            The AUC, with an error that includes those of the fractions.
        """
        mixed, gap = self.mixed.auc(), self.gap
        excess = (mixed.value - 0.5) / gap.value
        return Estimate(0.5 + excess, float(np.hypot(mixed.error, excess * gap.error) / gap.value))

    def curve(self) -> tuple[Float[np.ndarray, " points"], Float[np.ndarray, " points"]]:
        """Estimate the efficiencies for pure signal and pure background along the thresholds.

        Returns:
            ε_S and ε_B at 401 thresholds, from the tightest to the loosest. Statistical noise and bias can take
            them outside the range from 0 to 1.
        """
        in_first = np.linspace(0, 1, POINTS)
        fractions = np.array([[f, 1 - f] for f in (self.first.value, self.second.value)])
        signal, background = np.linalg.solve(fractions, [in_first, self.mixed.mistag(in_first)])
        return signal, background
