"""Which linear members suit which features, with their priors and hyperparameter grids."""

from dataclasses import replace
from typing import Any

import numpy as np

from easyadapt._features import CHARACTERS, FIELDS, TITLE, WORDS
from easyadapt.auto._linear._centroids import Centroids
from easyadapt.auto._linear._fine_tuning import TunedEncoder
from easyadapt.auto._linear._member import AS_GIVEN, EQUALIZED, NAIVE_BAYES
from easyadapt.auto._linear._naive_bayes import NaiveBayes
from easyadapt.auto._linear._network import TunedNetwork
from easyadapt.auto._linear._ridge import Ridge
from easyadapt.auto._linear._svm import SupportVectorMachine
from easyadapt.auto._linear._views import View
from easyadapt.auto._stacking import Family, Grid, defaults

_C = (4.0 ** np.arange(-6, 13)).tolist()
_DOMAIN_SCALES = (0.35 * 3.0 ** np.arange(-3, 3)).tolist()
_REGULARISATION = {"C": _C, "domain_scale": _DOMAIN_SCALES}
#: Texts with so many words and pairs on average are a few sentences long, and a few paragraphs.
_FEW_TERMS, _MANY_WORDS = 50, 110
#: With more columns, the solver's passes are cheaper than a factorisation.
_MOST_COLUMNS, _MOST_EMBEDDINGS = 1200, 2048
#: Useful weak labels make a member so many times as likely to be the best.
_WEAK = 4.0
#: The solver fits this many outputs at the price of one.
_CHEAP_OUTPUTS = 16


def list_linear_families(
    views: list[View], sources: tuple[int, ...], tuned: TunedEncoder | None = None
) -> list[Family]:
    """The first family leads: the others learn from the sources that its search settles on."""
    first, *others = (_on_sparse if views[0].is_sparse else _on_dense)(views[0], sources)
    if len(views) > 1:
        others += _on_vectors(views[1], has_long_texts=_typical_terms(views[0]) >= _FEW_TERMS)
    share = (
        defaults.SELF_TRAINED_SHARE_ON_TEXT
        if views[0].is_like_text
        else defaults.SELF_TRAINED_SHARE
    )
    first = replace(first, grid=replace(first.grid, other_starts=[{"sources": ()}]))
    families = [first, *(replace(family, follows_sources=True) for family in others)]
    if tuned is not None:
        grid = Grid({"C": _C[5:9], "n_epochs": [0, 2, 4]}, patience=0.5)
        prior = sum(family.prior for family in families)
        name, member = "fine-tuned network", TunedNetwork(sources)
        families.append(Family(name, member, tuned, prior, 1.3, grid, is_expensive=True))
    return [
        replace(family, self_trained_share=share, weak_prior=_WEAK * family.prior)
        for family in families
    ]


def _on_sparse(view: View, sources: tuple[int, ...]) -> list[Family]:
    rows, ordered = view.rows, dict(_REGULARISATION)
    is_text = view.is_like_text and rows.classes is not None
    member = SupportVectorMachine(sources, NAIVE_BAYES if is_text else AS_GIVEN)
    has_characters = WORDS in view.blocks and CHARACTERS in view.blocks
    is_long = _typical_terms(view) >= (_MANY_WORDS if has_characters else _FEW_TERMS)
    if has_characters:
        # A long text's words mostly say enough, so there the characters have to prove their use.
        member.character_share = 0.0 if is_long else 0.65
        ordered["character_share"] = [0.0] * is_long + [0.25, 0.65, 0.9]
    if FIELDS in view.blocks:
        member.field_scale, ordered["field_scale"] = 1.0, [0.25, 1.0, 4.0]
    if TITLE in view.blocks:
        member.title_scale, ordered["title_scale"] = 1.0, [0.5, 1.0, 2.0, 4.0]
    if is_text:
        # Beyond this the margin is as good as hard, and only the solver's passes grow. Classes
        # that a domain lacks would draw the search there, by gains that are tiny but steady.
        ordered["C"] = [C for C in _C if C <= 16]
    if rows.n_classes > _CHEAP_OUTPUTS and view.blocks:  # on the built-in features, C matters least
        del ordered["C"]
    # Here the default is strong and a fit is expensive, so a change has to show promise early.
    grid = Grid(
        ordered,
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
    if is_long:
        return [Family(name, member, view, grid=replace(grid, step_cost=2.5, choice_cost=2.5))]
    if rows.is_multilabel:
        return [Family(name, member, view, grid=grid)]
    return [
        Family(name, member, view, prior=1.5, grid=grid),
        Family("naive Bayes", NaiveBayes(), view, prior=0.7),
    ]


def _on_dense(view: View, sources: tuple[int, ...]) -> list[Family]:
    is_narrow = view.X.shape[1] <= _MOST_COLUMNS
    kind = Ridge if view.rows.classes is None and is_narrow else SupportVectorMachine
    # With few features, a few target rows soon overfit their domain's block, so share more.
    member = kind(sources, EQUALIZED, domain_scale=_DOMAIN_SCALES[2])
    first = Family(
        _solver_name(view),
        member,
        view,
        grid=Grid(_REGULARISATION, {"scaling": [AS_GIVEN, EQUALIZED]}),
    )
    return [first, *_centroids(view, prior=1.0 if view.is_wide else 0.4)] if is_narrow else [first]


def _on_vectors(view: View, has_long_texts: bool) -> list[Family]:
    """Embeddings are smooth and much alike, so they want far more regularisation than words."""
    start: dict[str, Any] = {"scaling": AS_GIVEN if view.is_wide else EQUALIZED, "C": _C[4]}
    grid = Grid(_REGULARISATION, step_cost=0.7, patience=0.5)
    # A long text's vector is mostly about its topics, which blur the means of two classes.
    is_blurred = has_long_texts and view.rows.n_classes == 2 and not view.rows.is_multilabel
    if is_blurred or view.X.shape[1] > _MOST_EMBEDDINGS:
        member, prior = SupportVectorMachine(**start), 3.0 if is_blurred else 1.0
        return [Family(f"{_solver_name(view)} on vectors", member, view, prior=prior, grid=grid)]
    ridge = Family("ridge regression on vectors", Ridge(**start), view, prior=1.3, grid=grid)
    return [ridge, *_centroids(view, 1.7, start["scaling"])]


def _centroids(view: View, prior: float, scaling: str = EQUALIZED) -> list[Family]:
    if view.rows.classes is None or view.rows.is_multilabel:
        return []
    grid = Grid({"C": _C[4:10], "domain_scale": _DOMAIN_SCALES[2:]}, step_cost=0.7, patience=0.5)
    member = Centroids(scaling=scaling)
    return [Family("nearest class mean", member, view, prior, grid=grid)]


def _typical_terms(view: View) -> float:
    X = view.X[:, view.blocks[WORDS]] if WORDS in view.blocks else view.X
    return X.nnz / X.shape[0]


def _solver_name(view: View) -> str:
    return "ridge regression" if view.rows.classes is None else "support vector machine"
