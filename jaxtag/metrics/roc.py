"""ROC curves, AUC and background rejection, with weights and statistical uncertainties."""

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxtag._utils.errors import JaxtagError
from jaxtag.metrics.estimate import Estimate, effective_count


def signal_mask(labels: ArrayLike, jets: int) -> np.ndarray:
    """Check the labels of a sample of two classes, and convert them to booleans.

    Args:
        labels: 1 for signal and 0 for background. Both classes must occur.
        jets: The number of jets, each of which must have one label.

    Returns:
        Whether each jet is signal.
    """
    labels = np.asarray(labels)
    if labels.shape != (jets,):
        raise JaxtagError(f"need one label for each of {jets} jets, not shape {labels.shape}")
    signal = labels == 1
    if not (signal | (labels == 0)).all():
        raise JaxtagError("labels must be 1 for signal and 0 for background")
    if signal.all() or not signal.any():
        raise JaxtagError("need both signal and background jets, but there is only one class")
    return np.asarray(signal)


class _Class:
    """One class's share of weight at each distinct score, highest first."""

    def __init__(self, level: np.ndarray, levels: int, weights: np.ndarray) -> None:
        if not weights.sum() > 0:
            raise JaxtagError("the weights of each class must have a positive sum")
        weights = weights / weights.sum()
        self.jets = effective_count(weights)
        self.share = np.bincount(level, weights, levels)
        self.efficiency = np.append(0, np.cumsum(self.share))
        passed = np.append(0, np.cumsum(np.bincount(level, weights**2, levels)))
        self.variance = (1 - self.efficiency) ** 2 * passed + self.efficiency**2 * (
            passed[-1] - passed
        )
        self.above = self.efficiency[1:] - self.share / 2  # ties count half


class Roc:
    """The ROC curve of a tagger's scores, from which its AUC and background rejections follow.

    The errors are statistical, and count the jets as independent. Each class is normalised on its own.

    Args:
        labels: 1 for each signal jet, and 0 for each background jet.
        scores: One score for each jet, high for signal. Only their order matters.
        weights: Each jet's weight. By default all are equal. Some may be negative, if each class has a positive sum.

    Example:
        >>> roc = Roc(labels, tagger.score(jets))
        >>> print(roc.auc(), roc.rejection(0.5))
    """

    def __init__(
        self, labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        scores = np.asarray(scores, np.float64)
        weights = np.ones_like(scores) if weights is None else np.asarray(weights, np.float64)
        if scores.ndim != 1 or weights.shape != scores.shape:
            raise JaxtagError(
                f"need one score and weight per jet, not shapes {scores.shape} and {weights.shape}"
            )
        signal = signal_mask(labels, len(scores))
        if (bad := np.isnan(scores) | ~np.isfinite(weights)).any():
            raise JaxtagError(f"jet {bad.argmax()} has a score or weight that is not a number")
        distinct, level = np.unique(-scores, return_inverse=True)
        self._is_signal, self._level, self._weights = signal, level, weights
        self._signal = _Class(level[signal], len(distinct), weights[signal])
        self._background = _Class(level[~signal], len(distinct), weights[~signal])

    def auc(self) -> Estimate:
        """Compute the area under the curve, which is the chance that a signal jet outscores a background jet.

        Ties count half. The error is DeLong's. That would vanish for a small sample that is perfectly
        separated, so the error is never less than 0.5 / N, where N is the effective number of jets in the rarer
        class.

        Returns:
            The AUC, with its standard error.
        """
        area, influence = self.area_and_influence()
        least_error = 0.5 / max(min(self._signal.jets, self._background.jets), 1)
        return Estimate(area, max(float(np.linalg.norm(influence)), least_error))

    def auc_minus(self, other: "Roc") -> Estimate:
        """Compare the AUC with that of another tagger on the same jets.

        Args:
            other: The curve of other scores for the same jets, in the same order.

        Returns:
            This AUC minus the other's. Its error allows for their correlation, so most of the two errors cancels.
        """
        if not np.array_equal(self._is_signal, other._is_signal):
            raise JaxtagError("a paired difference needs scores of the same jets")
        (area, influence), (other_area, other_influence) = (
            self.area_and_influence(),
            other.area_and_influence(),
        )
        return Estimate(area - other_area, float(np.linalg.norm(influence - other_influence)))

    def area_and_influence(self) -> tuple[float, Float[np.ndarray, " jets"]]:
        """Return the AUC, and how much each jet moves it. Those shifts, added in quadrature, give DeLong's error."""
        signal, level, weights = self._is_signal, self._level, self._weights
        area = float(self._background.share @ self._signal.above)
        beaten = np.where(signal, 1 - self._background.above[level], self._signal.above[level])
        return area, (beaten - area) * weights / np.where(
            signal, weights[signal].sum(), weights[~signal].sum()
        )

    def rejection(self, efficiency: float) -> Estimate:
        """Compute the background rejection 1 / ε_B at one signal efficiency.

        Args:
            efficiency: The signal efficiency ε_S, above 0 and at most 1.

        Returns:
            The rejection, with its standard error. Both are infinite if no background passes.
        """
        value, error = self.rejection_curve(np.array([efficiency], float))
        return Estimate(float(value[0]), float(error[0]))

    def rejection_curve(
        self, efficiency: Float[np.ndarray, " points"]
    ) -> tuple[Float[np.ndarray, " points"], Float[np.ndarray, " points"]]:
        """Compute the background rejection 1 / ε_B at several signal efficiencies.

        The errors combine the fluctuation of the background that passes with the uncertainty of the threshold,
        which is set on a finite number of signal jets.

        Args:
            efficiency: An array of signal efficiencies ε_S, each above 0 and at most 1.

        Returns:
            The rejections, and their standard errors. Both are infinite where no background passes.
        """
        if not ((efficiency > 0) & (efficiency <= 1)).all():
            raise JaxtagError("a signal efficiency must be above 0 and at most 1")
        mistag = self._at(efficiency, self._background.efficiency)
        step = np.sqrt(self._at(efficiency, self._signal.variance).clip(0))
        below, above = (
            self._at(efficiency + side * step, self._background.efficiency) for side in (-1, 1)
        )
        variance = self._at(efficiency, self._background.variance) + ((above - below) / 2) ** 2
        variance = variance.clip((mistag / (self._background.jets + 1)) ** 2)  # where all pass
        with np.errstate(divide="ignore", invalid="ignore"):
            return 1 / mistag.clip(0), np.where(mistag > 0, np.sqrt(variance) / mistag**2, np.inf)

    def _at(self, efficiency: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return ``values`` at the highest threshold that reaches each signal efficiency.

        Where jets have the same score, the result is interpolated linearly.
        """
        reached = np.maximum.accumulate(self._signal.efficiency)  # negative weights can step back
        efficiency = (efficiency - 1e-12).clip(1e-300, reached[-1])
        after = np.searchsorted(reached, efficiency)
        fraction = (efficiency - reached[after - 1]) / (reached[after] - reached[after - 1])
        return np.asarray(values[after - 1] + fraction * (values[after] - values[after - 1]))

    def mistag(self, efficiency: Float[np.ndarray, " points"]) -> Float[np.ndarray, " points"]:
        """Return the background efficiency ε_B at each signal ``efficiency``, which is an array from 0 to 1."""
        return self._at(efficiency, self._background.efficiency)

    def summary(self) -> dict[str, Estimate]:
        """Compute the three figures that top-tagging papers quote.

        Returns:
            The AUC under "auc", and the background rejections at signal efficiencies of 30% and 50% under
            "rejection_30" and "rejection_50".
        """
        return {
            "auc": self.auc(),
            "rejection_30": self.rejection(0.3),
            "rejection_50": self.rejection(0.5),
        }
