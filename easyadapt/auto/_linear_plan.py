"""Which linear families suit which features."""

from typing import Any

import numpy as np

from easyadapt._core import Rows, check_array_size, find_copies
from easyadapt._features import VECTORS
from easyadapt.auto._adaptation import Plan
from easyadapt.auto._families._centroids import Centroids
from easyadapt.auto._families._coregularized import CoRegularized
from easyadapt.auto._families._linear import AS_GIVEN, NAIVE_BAYES
from easyadapt.auto._families._naive_bayes import NaiveBayes
from easyadapt.auto._families._ridge import MOST_COLUMNS, Ridge
from easyadapt.auto._family import Family
from easyadapt.auto._sources import Sources, screen_sources
from easyadapt.auto._views import View, as_matrix, find_wild_rows, make_views

#: At its peak a fit holds about this many models' weights.
_MODELS_AT_ONCE = 8
P = {"nbsvm": 1.0, "svm": 0.7, "nb": 0.7, "ridge": 1.0, "lda": 1.4, "dlda": 0.5}


def plan_linear_models(X: Any, rows: Rows, blocks: dict[str, slice]) -> Plan:
    """``blocks`` names the columns of features that were made from raw text."""
    n_outputs = 1 if rows.classes is None or len(rows.classes) == 2 else len(rows.classes)
    check_array_size(
        f"Self-tuning with {len(rows.domains)} domains, {X.shape[1]} features and {n_outputs} "
        "outputs",
        _MODELS_AT_ONCE * 4.0 * (len(rows.domains) + 1) * (X.shape[1] + 1) * n_outputs,
        "Use fewer features, or merge small domains.",
    )
    X = as_matrix(X)
    wild = np.zeros(X.shape[0], dtype=bool) if blocks else find_wild_rows(X)
    if wild.any() and (rows.labeled & ~wild).sum() >= 2:
        X, rows = X[~wild], rows.subset(~wild)
    views = make_views(X, blocks, blocks.get(VECTORS))
    sources = screen_sources(views[0], rows)
    families = _families(rows, views[0], sources)
    if len(views) > 1:
        families += _families(rows, views[1], None)
    n_wild = len(wild) - X.shape[0]
    return Plan(
        rows,
        find_copies(X, among=rows.labeled_target),
        sources,
        lambda _: families,
        _is_like_text(views[0]),
        n_wild,
    )


def _families(rows: Rows, view: View, sources: Sources | None) -> list[Family]:
    """Without ``sources``, the view holds embeddings beside other features, which lead."""
    has_classes = rows.classes is not None and not rows.is_multilabel
    if rows.classes is not None and _is_like_text(view):
        families: list[Family] = [
            CoRegularized(rows, view, sources, NAIVE_BAYES),
            CoRegularized(rows, view, None, AS_GIVEN),
        ]
        families += [NaiveBayes(rows, view)] if has_classes else []
        for f, k in zip(families, ("nbsvm", "svm", "nb")):
            f.prior_weight = P[k]
        return [f for f in families if f.prior_weight]
    if view.is_sparse or view.X.shape[1] > MOST_COLUMNS:
        return [CoRegularized(rows, view, sources)]
    by_squares = rows.classes is None or sources is None
    families = [(Ridge if by_squares else CoRegularized)(rows, view, sources)]
    families += [Centroids(rows, view)] if has_classes else []
    for f, k in zip(families, ("ridge", "lda" if view.is_wide else "dlda")):
        f.prior_weight = P[k]
    if sources is None:
        for family in families:
            family.name += " on vectors"
    return families


def _is_like_text(view: View) -> bool:
    """Sparse amounts, but for the odd column."""
    if not view.is_sparse:
        return False
    return len(np.unique(view.X.indices[view.X.data < 0])) < 0.05 * view.X.shape[1]
