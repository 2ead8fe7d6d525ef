"""Which linear families suit which features."""

from typing import Any

import numpy as np

from easyadapt._core import Rows, check_memory, check_model_size, find_copies
from easyadapt._features import CHARACTERS, VECTORS, WORDS
from easyadapt.auto._adaptation import Plan
from easyadapt.auto._families._centroids import Centroids
from easyadapt.auto._families._coregularized import CoRegularized
from easyadapt.auto._families._linear import AS_GIVEN, NAIVE_BAYES
from easyadapt.auto._families._naive_bayes import NaiveBayes
from easyadapt.auto._families._ridge import MOST_COLUMNS, Ridge
from easyadapt.auto._family import Family, make_lesson
from easyadapt.auto._judge import may_be_judged
from easyadapt.auto._sources import Sources, screen_sources
from easyadapt.auto._views import View, as_matrix, find_wild_rows, make_views

#: At its peak a fit holds about this many models' weights.
_MODELS_AT_ONCE = 8
#: Embeddings suit the closed forms so well that they get them up to this width.
_MOST_EMBEDDINGS = 2048
#: With fewer terms than this on average, texts are short.
_FEW_TERMS = 50


def plan_linear_models(X: Any, rows: Rows, blocks: dict[str, slice]) -> Plan:
    """``blocks`` names the columns of features that were made from raw text."""
    n_outputs = 1 if rows.classes is None or len(rows.classes) == 2 else len(rows.classes)
    check_model_size(len(rows.domains), X.shape[1], n_outputs)
    X = as_matrix(X)
    wild = np.zeros(X.shape[0], dtype=bool) if blocks else find_wild_rows(X)
    if wild.any() and _are_accidents(wild, rows):
        X, rows = X[~wild], rows.subset(~wild)
    views = make_views(X, blocks, blocks.get(VECTORS))
    # Each model at work holds single-precision weights for the columns that are in use.
    n_columns = X.shape[1] + _MODELS_AT_ONCE / 2 * sum(len(view.columns) for view in views)
    check_memory(
        f"Self-tuning with {len(rows.domains)} domains, {X.shape[1]} features and {n_outputs} "
        "outputs",
        8 * (len(rows.domains) + 1) * n_columns * n_outputs,
        "Use fewer features, or merge small domains.",
    )
    sources = screen_sources(views[0], rows)
    families = _families(rows, views[0], sources)
    if len(views) > 1:
        if _count_classes(rows) == 2 and _has_many_words(views[0]):
            # A long text's vector is mostly about its topics, which blur the classes' means.
            families += _weighted({CoRegularized(rows, views[1], None): 3})
        else:
            families += _families(rows, views[1], None)
    n_wild = len(wild) - X.shape[0]
    return Plan(
        rows,
        find_copies(X, among=may_be_judged(rows)),
        sources,
        lambda _: families,
        _is_like_text(views[0]),
        n_wild,
    )


def _are_accidents(wild: np.ndarray, rows: Rows) -> bool:
    """Wild values that mark a domain, a class or a wild outcome are what there is to learn."""
    labels, is_wild = make_lesson(rows).y[rows.labeled], wild[rows.labeled]
    groups = [rows.codes[rows.labeled] == code for code in np.unique(rows.codes[wild])]
    if rows.classes is None:
        distances = np.abs(labels - np.median(labels))
        groups.append(distances > 10 * np.quantile(distances, 0.9))
    elif labels.ndim == 2:
        groups += list(labels.T > 0)
    else:
        groups += [labels == label for label in np.unique(labels[is_wild])]
    return not any(
        is_wild[group].sum() > max(0.1 * group.sum(), min(1, group.sum() - 1)) for group in groups
    )


def _families(rows: Rows, view: View, sources: Sources | None) -> list[Family]:
    """Without ``sources``, the view holds embeddings beside other features, which lead."""
    n_classes = _count_classes(rows)
    if rows.classes is not None and _is_like_text(view):
        leader = CoRegularized(rows, view, sources, NAIVE_BAYES)
        # A long text has words enough to outvote the misleading ones. A short one gains from
        # models that err in other ways.
        is_short = CHARACTERS in view.blocks or view.X.nnz < _FEW_TERMS * view.X.shape[0]
        if not is_short:  # what suits the labelled rows alone seldom suits self-training better
            leader.step_cost = leader.choice_cost = 2.5
        if not (is_short and n_classes):
            return [leader]
        if n_classes > 2:
            return _weighted({leader: 1.5, NaiveBayes(rows, view): 0.7})
        unscaled = CoRegularized(rows, view, None, AS_GIVEN)
        return _weighted({leader: 1, unscaled: 0.7, NaiveBayes(rows, view): 0.7})
    if view.is_sparse or view.X.shape[1] > (MOST_COLUMNS if sources else _MOST_EMBEDDINGS):
        return [CoRegularized(rows, view, sources)]
    if sources is not None:
        first = (Ridge if rows.classes is None else CoRegularized)(rows, view, sources)
        share = 1.0 if view.is_wide else 0.4
        return _weighted({first: 1} | ({Centroids(rows, view): share} if n_classes else {}))
    return _weighted(
        {Ridge(rows, view, None): 1.3} | ({Centroids(rows, view): 1.7} if n_classes else {})
    )


def _count_classes(rows: Rows) -> int:
    return 0 if rows.classes is None or rows.is_multilabel else len(rows.classes)


def _has_many_words(view: View) -> bool:
    words = view.X[:, view.blocks[WORDS]] if WORDS in view.blocks else view.X
    return words.nnz >= _FEW_TERMS * words.shape[0]


def _weighted(prior_weights: dict[Any, float]) -> list[Family]:
    for family, weight in prior_weights.items():
        family.prior_weight = weight
    return list(prior_weights)


def _is_like_text(view: View) -> bool:
    """Sparse amounts, but for the odd column."""
    if not view.is_sparse:
        return False
    return len(np.unique(view.X.indices[view.X.data < 0])) < 0.05 * view.X.shape[1]
