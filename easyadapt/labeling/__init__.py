"""Which rows to label next, which predictions need a person, and which rows to flag."""

from easyadapt.labeling._display import FlagThresholdDisplay, ReviewThresholdDisplay
from easyadapt.labeling._flag import FlagThreshold, flag_threshold
from easyadapt.labeling._record import ReviewThreshold, review_threshold
from easyadapt.labeling._suggest import suggest_labels

__all__ = [
    "FlagThreshold",
    "FlagThresholdDisplay",
    "ReviewThreshold",
    "ReviewThresholdDisplay",
    "flag_threshold",
    "review_threshold",
    "suggest_labels",
]
