"""The penalty of ``LogisticRegression``, which scikit-learn renamed in 1.8 and again in 1.10."""

import math
from typing import Any

from sklearn.linear_model import LogisticRegression


def logistic_regression(C: float = 1.0, **settings: Any) -> LogisticRegression:
    """``LogisticRegression(C=C, **settings)``, in the spelling of the installed version."""
    model = LogisticRegression(**settings)
    return model.set_params(alpha=1 / C) if hasattr(model, "alpha") else model.set_params(C=C)


def inverse_l2_penalty(model: LogisticRegression) -> float | None:
    """Its ``C``, however that was given; ``None`` if it has another penalty or none."""
    penalty = getattr(model, "penalty", "deprecated")
    is_l2 = penalty == "l2" or (penalty in ("deprecated", "elasticnet") and not model.l1_ratio)
    C = model.C if model.C != "deprecated" else 1 / model.alpha if model.alpha else math.inf
    return C if is_l2 and math.isfinite(C) else None
