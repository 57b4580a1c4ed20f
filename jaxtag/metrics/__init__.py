"""ROC curves and multi-class figures, with weights and statistical uncertainties."""

from jaxtag.metrics.estimate import Estimate, effective_count, mean_of
from jaxtag.metrics.roc import Roc, signal_mask

__all__ = ["Estimate", "Roc", "effective_count", "mean_of", "signal_mask"]
