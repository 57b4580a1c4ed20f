"""ROC curves and multi-class figures, with weights and statistical uncertainties."""

from jaxtag.metrics.estimate import Estimate, effective_count, mean_of
from jaxtag.metrics.multiclass import accuracy, class_roc, confusion_matrix, mean_auc
from jaxtag.metrics.roc import Roc, signal_mask

__all__ = [
    "Estimate",
    "Roc",
    "accuracy",
    "class_roc",
    "confusion_matrix",
    "effective_count",
    "mean_auc",
    "mean_of",
    "signal_mask",
]
