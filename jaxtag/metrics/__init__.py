"""ROC curves, working points, sculpting and multi-class figures, with weights and statistical uncertainties."""

from jaxtag.metrics.estimate import Estimate, effective_count, mean_of
from jaxtag.metrics.multiclass import accuracy, class_roc, confusion_matrix, mean_auc
from jaxtag.metrics.roc import Roc, signal_mask
from jaxtag.metrics.shapes import Sculpting, sculpting
from jaxtag.metrics.working_points import Target, TooFewJetsError, WorkingPoint

__all__ = [
    "Estimate",
    "Roc",
    "Sculpting",
    "Target",
    "TooFewJetsError",
    "WorkingPoint",
    "accuracy",
    "class_roc",
    "confusion_matrix",
    "effective_count",
    "mean_auc",
    "mean_of",
    "sculpting",
    "signal_mask",
]
