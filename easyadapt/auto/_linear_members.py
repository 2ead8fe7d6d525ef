"""Which linear members suit which features, with their priors and the settings to search."""

from dataclasses import replace
from typing import Any

import numpy as np

from easyadapt._features import CHARACTERS, WORDS
from easyadapt.auto import _defaults as defaults
from easyadapt.auto._member import Family, Grid
from easyadapt.auto._members import (
    AS_GIVEN,
    EQUALIZED,
    NAIVE_BAYES,
    Centroids,
    NaiveBayes,
    Ridge,
    SupportVectorMachine,
)
from easyadapt.auto._views import View

_C = (4.0 ** np.arange(-6, 13)).tolist()
_DOMAIN_SCALES = (0.35 * 3.0 ** np.arange(-3, 3)).tolist()
_SETTINGS = {"C": _C, "domain_scale": _DOMAIN_SCALES}
#: With fewer terms than this on average, texts are short.
_FEW_TERMS = 50
#: With more columns, the solver's passes are cheaper than a factorisation.
_MOST_COLUMNS, _MOST_EMBEDDINGS = 1200, 2048
#: The solver fits this many outputs at the price of one.
_CHEAP_OUTPUTS = 16


def list_linear_members(views: list[View], sources: tuple[int, ...]) -> list[Family]:
    """The first family leads: the others learn from the sources that its search settles on."""
    first, *others = (_on_sparse if views[0].is_sparse else _on_dense)(views[0], sources)
    if len(views) > 1:
        others += _on_vectors(views[1], has_long_texts=not _is_short(views[0], WORDS))
    share = (
        defaults.SELF_TRAINED_SHARE_ON_TEXT
        if views[0].is_like_text
        else defaults.SELF_TRAINED_SHARE
    )
    first = replace(first, grid=replace(first.grid, other_starts=[{"sources": ()}]))
    return [
        replace(own, self_trained_share=share, follows_sources=own is not first)
        for own in (first, *others)
    ]


def _on_sparse(view: View, sources: tuple[int, ...]) -> list[Family]:
    rows, settings = view.rows, dict(_SETTINGS)
    is_text = view.is_like_text and rows.classes is not None
    member = SupportVectorMachine(sources, NAIVE_BAYES if is_text else AS_GIVEN)
    if WORDS in view.blocks and CHARACTERS in view.blocks:
        member.character_share, settings["character_share"] = 0.65, [0.25, 0.65, 0.9]
    if is_text:
        # Beyond this the margin is as good as hard, and only the solver's passes grow. Classes
        # that a domain lacks would draw the search there, by gains that are tiny but steady.
        settings["C"] = [C for C in _C if C <= 16]
    if rows.n_classes > _CHEAP_OUTPUTS and view.blocks:  # on our own features, C matters least
        del settings["C"]
    # Here the default is strong and a fit is dear, so a change has to show promise early.
    grid = Grid(
        settings,
        {}
        if view.blocks
        else {"scaling": list(dict.fromkeys([member.scaling, AS_GIVEN, EQUALIZED]))},
        reach=0.0,
        step_cost=1.0,
        patience=-0.3,
        most_moves=1 if rows.n_classes > _CHEAP_OUTPUTS else 3,
    )
    if not is_text:
        return [Family(_solver_name(view), member, view, grid=grid)]
    name = "support vector machine on naive Bayes features"
    # A long text has words enough to outvote the misleading ones, and what suits its labelled rows
    # alone seldom suits self-training better. A short one gains from a model that errs otherwise.
    if CHARACTERS not in view.blocks and not _is_short(view):
        return [Family(name, member, view, grid=replace(grid, step_cost=2.5, choice_cost=2.5))]
    if rows.is_multilabel:
        return [Family(name, member, view, grid=grid)]
    return [
        Family(name, member, view, prior=1.5, grid=grid),
        Family("naive Bayes", NaiveBayes(), view, prior=0.7),
    ]


def _on_dense(view: View, sources: tuple[int, ...]) -> list[Family]:
    is_narrow, scaling = view.X.shape[1] <= _MOST_COLUMNS, AS_GIVEN if view.is_wide else EQUALIZED
    kind = Ridge if view.rows.classes is None and is_narrow else SupportVectorMachine
    # With few features, a few target rows soon overfit their own block, so share more.
    member = kind(sources, scaling, domain_scale=_DOMAIN_SCALES[2])
    first = Family(
        _solver_name(view), member, view, grid=Grid(_SETTINGS, {"scaling": [AS_GIVEN, EQUALIZED]})
    )
    return [first, *_centroids(view, prior=1.0 if view.is_wide else 0.4)] if is_narrow else [first]


def _on_vectors(view: View, has_long_texts: bool) -> list[Family]:
    """Embeddings are smooth and much alike, so they want far more regularisation than words."""
    settings: dict[str, Any] = {"scaling": AS_GIVEN if view.is_wide else EQUALIZED, "C": _C[4]}
    grid = Grid(_SETTINGS, step_cost=0.7, patience=0.5)
    # A long text's vector is mostly about its topics, which blur the means of two classes.
    is_blurred = has_long_texts and view.rows.n_classes == 2 and not view.rows.is_multilabel
    if is_blurred or view.X.shape[1] > _MOST_EMBEDDINGS:
        member, prior = SupportVectorMachine(**settings), 3.0 if is_blurred else 1.0
        return [Family(f"{_solver_name(view)} on vectors", member, view, prior=prior, grid=grid)]
    ridge = Family("ridge regression on vectors", Ridge(**settings), view, prior=1.3, grid=grid)
    return [ridge, *_centroids(view, prior=1.7)]


def _centroids(view: View, prior: float) -> list[Family]:
    if view.rows.classes is None or view.rows.is_multilabel:
        return []
    grid = Grid({"C": _C[4:10], "domain_scale": _DOMAIN_SCALES[2:]}, step_cost=0.7, patience=0.5)
    member = Centroids(scaling=AS_GIVEN if view.is_wide else EQUALIZED)
    return [Family("nearest class mean", member, view, prior, grid=grid)]


def _is_short(view: View, block: str | None = None) -> bool:
    X = view.X[:, view.blocks[block]] if block in view.blocks else view.X
    return X.nnz < _FEW_TERMS * X.shape[0]


def _solver_name(view: View) -> str:
    return "ridge regression" if view.rows.classes is None else "support vector machine"
