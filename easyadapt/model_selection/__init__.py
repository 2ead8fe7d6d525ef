"""Validate on the target: splitting, scoring and comparing."""

from easyadapt.model_selection._compare import compare_methods
from easyadapt.model_selection._comparison import MethodComparison, MethodScore
from easyadapt.model_selection._displays import MethodComparisonDisplay, TargetLearningCurveDisplay
from easyadapt.model_selection._estimate import TargetEstimate, estimate_target
from easyadapt.model_selection._learning_curve import TargetLearningCurve, target_learning_curve
from easyadapt.model_selection._scoring import make_domain_scorer
from easyadapt.model_selection._shifts import (
    ColumnShift,
    ColumnShiftDisplay,
    ColumnShifts,
    column_shifts,
)
from easyadapt.model_selection._split import TargetKFold
from easyadapt.model_selection._top_features import TopFeaturesDisplay
from easyadapt.model_selection._validation import cross_val_predict_target

__all__ = [
    "ColumnShift",
    "ColumnShiftDisplay",
    "ColumnShifts",
    "MethodComparison",
    "MethodComparisonDisplay",
    "MethodScore",
    "TargetEstimate",
    "TargetKFold",
    "TargetLearningCurve",
    "TargetLearningCurveDisplay",
    "TopFeaturesDisplay",
    "column_shifts",
    "compare_methods",
    "cross_val_predict_target",
    "estimate_target",
    "make_domain_scorer",
    "target_learning_curve",
]
