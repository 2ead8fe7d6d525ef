"""Generalisation bounds of EA and EA++, and the distance between two domains."""

from easyadapt.bounds._complexity import rademacher_complexity, rademacher_complexity_from_blocks
from easyadapt.bounds._distance import proxy_a_distance
from easyadapt.bounds._model import model_bounds
from easyadapt.bounds._records import Bound, ClassComplexity, Complexity, ModelBounds
from easyadapt.bounds._theorems import adaptation_bound, domain_gap_bound, generalization_bound

__all__ = [
    "Bound",
    "ClassComplexity",
    "Complexity",
    "ModelBounds",
    "adaptation_bound",
    "domain_gap_bound",
    "generalization_bound",
    "model_bounds",
    "proxy_a_distance",
    "rademacher_complexity",
    "rademacher_complexity_from_blocks",
]
