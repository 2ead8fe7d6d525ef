"""Where a person's time goes furthest: which rows to label, and which predictions to review."""

from easyadapt.labeling._display import ReviewThresholdDisplay
from easyadapt.labeling._record import ReviewThreshold
from easyadapt.labeling._review import review_threshold
from easyadapt.labeling._suggest import suggest_labels

__all__ = ["ReviewThreshold", "ReviewThresholdDisplay", "review_threshold", "suggest_labels"]
