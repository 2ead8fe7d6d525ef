"""The source model's predictions beside the linear members, or beside those of a table."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from easyadapt._core import Rows, check_numeric, is_frame
from easyadapt._features import EncodedTable, TextFeatures, is_raw_text
from easyadapt._resampling import Residuals, as_outputs, calibrate
from easyadapt.auto._linear import (
    MANY_FEATURES,
    LinearMember,
    as_matrix,
    list_linear_families,
    make_views,
    sum_weights,
)
from easyadapt.auto._pretrained._members import (
    DOUBT,
    CorrectedSource,
    OnSourceErrors,
    SourcePredictions,
)
from easyadapt.auto._pretrained._predictors import LinearAdapter, TableAdapter, with_predictions
from easyadapt.auto._pretrained._source_model import SourceFormat
from easyadapt.auto._stacking import (
    CrossValidation,
    Family,
    Grid,
    Member,
    Stack,
    TrainingSet,
    blend,
    defaults,
    find_outliers,
    search_families,
)
from easyadapt.auto._tabular import TabularBackend, fit_table_families

_NO_RESIDUALS = Residuals(np.zeros(0), np.zeros(0))


def suits_linear_models(X: Any) -> bool:
    """Whether ``X`` is raw text, or many numbers with none missing, such as embeddings."""
    if is_raw_text(X):
        return True
    if is_frame(X) or np.shape(X)[-1] <= MANY_FEATURES:
        return False
    values = X.tocsr().data if sparse.issparse(X) else np.asarray(X)
    return values.dtype.kind in "biuf" and bool(np.isfinite(values).all())


def make_backend(
    X: Any, source: SourceFormat, encoder: Any, verbose: int, random_state: Any
) -> "PretrainedLinearBackend | PretrainedTableBackend":
    if not suits_linear_models(X):
        return PretrainedTableBackend(source, encoder, random_state)
    if encoder is not None and not is_raw_text(X):
        raise ValueError("encoder= is for raw text, but X holds numbers. Leave it at None.")
    text = TextFeatures(encoder, verbose=verbose) if is_raw_text(X) else None
    return PretrainedLinearBackend(source, text)


@dataclass(eq=False)
class PretrainedLinearBackend:
    source: SourceFormat
    text: TextFeatures | None  # None for numbers

    mixes_with_sources_alone = False

    def fit_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> TrainingSet:
        X = sparse.csr_matrix(check_numeric(self.text.fit_transform(X) if self.text else X))
        outliers, self.notes = find_outliers(sparse.hstack([X, rows.source_predictions]), rows)
        self.X, rows = as_matrix(X[~outliers]), rows.subset(~outliers)
        return TrainingSet(rows)

    def prefit_families(self, cv: CrossValidation, rng: np.random.Generator) -> list[Family]:
        views = make_views(self.X, cv.rows, getattr(self.text, "blocks_", {}))
        alone = list_linear_families(views, ())
        both = self._beside(alone, cv)
        is_left_out = _is_in_doubt(cv, self.source) and _loss(cv, alone) < _loss(cv, both)
        return alone if is_left_out else both

    def _beside(self, linear: list[Family], cv: CrossValidation) -> list[Family]:
        """The source model votes on the pseudo-labels, which distils it into the linear members.

        Those keep their defaults, since a search would mostly fit the few labels' noise.
        """
        view, trust = linear[0].data, _trust(cv)
        member = SourcePredictions(is_same=self.source.same_names(cv.rows.classes))
        families = [Family("source model", member, cv.rows)]
        if cv.rows.classes is None:  # numbers get no pseudo-labels; the predictions are an offset
            name, grid = "ridge regression on the source model's errors", {"C": [0.25, 1, 4, 16]}
            families.append(Family(name, OnSourceErrors(), view, trust, grid=Grid(grid)))
        factor = 2 * trust / sum(family.prior for family in linear)
        return families + [
            replace(f.scaled(factor), grid=Grid(), follows_sources=False, prior_sd=1.3)
            for f in linear
        ]

    def fit_predictor(self, stack: Stack) -> LinearAdapter:
        terms: list[tuple[float, Member]] = [
            (term.factor, member)
            for term in stack.terms
            if isinstance(member := getattr(term.member, "source_", term.member), SourcePredictions)
        ]
        offsets = stack.offsets + stack.decision_offsets
        if not (total := sum(t.factor for t in stack.terms if isinstance(t.member, LinearMember))):
            return LinearAdapter(self.text, terms, offsets, stack.residuals)
        weights = sum_weights(stack.terms, stack.cv.rows, self.X.shape[1])[0] / total
        coef, intercept = np.ascontiguousarray(weights[:, :-1].T, "f4"), weights[:, -1].copy()
        return LinearAdapter(self.text, terms, offsets, stack.residuals, total, coef, intercept)

    def follow_source(self, member: SourcePredictions, offsets: np.ndarray) -> LinearAdapter:
        return LinearAdapter(self.text, [(1.0, member)], offsets, _NO_RESIDUALS)


class PretrainedTableBackend:
    """The tabular backend, with the predictions as further columns and as what is corrected."""

    mixes_with_sources_alone = False

    def __init__(self, source: SourceFormat, encoder: Any, random_state: Any) -> None:
        self.source, self.uses_source = source, True
        self.tabular = TabularBackend(
            encoder, random_state, fit_families=self._fit_families, compares_domains=False
        )

    def fit_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> TrainingSet:
        training = self.tabular.fit_features(X, rows, rng)
        self.notes = self.tabular.notes
        return training

    def prefit_families(self, cv: CrossValidation, rng: np.random.Generator) -> list[Family]:
        if _is_in_doubt(cv, self.source):
            given = self.tabular.table, self.tabular.features.categorical_, cv
            both, alone = (
                fit_families(*given, deepcopy(rng))[1]
                for fit_families in (self._fit_families, fit_table_families)
            )
            if _loss(cv, alone) < _loss(cv, both):
                self.uses_source, self.tabular.fit_families = False, fit_table_families
        return self.tabular.prefit_families(cv, rng)

    def fit_predictor(self, stack: Stack) -> TableAdapter:
        source = self.source if self.uses_source else None
        return TableAdapter(**vars(self.tabular.fit_predictor(stack)), source=source)

    def follow_source(self, member: SourcePredictions, offsets: np.ndarray) -> TableAdapter:
        features, terms = self.tabular.features, list[tuple[float, Member]]([(1.0, member)])
        return TableAdapter(features, None, None, terms, offsets, _NO_RESIDUALS, [], self.source)

    def _fit_families(
        self, table: EncodedTable, is_category: np.ndarray, cv: CrossValidation, *others: Any
    ) -> tuple[Any, list[Family]]:
        """The corrected source model leads. The target's members take over where it misleads."""
        table = with_predictions(table, np.asarray(cv.rows.source_predictions), self.source)
        shared, (first, *rest) = fit_table_families(table, is_category, cv, *others)
        parameters = first.member.get_params() | {"learners": None}
        member = CorrectedSource(**parameters, is_same=self.source.same_names(cv.rows.classes))
        of_target, trust = (
            [replace(first, name="models of the target's rows"), *rest],
            _trust(cv),
        )
        return shared, [
            Family("source model corrected for the target", member, first.data),
            *(replace(f, prior=0.2 * trust * f.prior, prior_sd=2 * trust) for f in of_target),
        ]


def _is_in_doubt(cv: CrossValidation, source: SourceFormat) -> bool:
    """Whether its predictions, at their best level, do clearly worse than a constant.

    Only then are stacks with and without it compared, since few labels often favour the wrong one.
    """
    if not cv.is_on_target:
        return False
    as_given = SourcePredictions(is_same=source.same_names(cv.rows.classes))
    as_given.fit(cv.rows, cv.labels.within(np.zeros_like(cv.rows.labeled)))
    scores, held_out = as_given.scores(cv.rows, cv.held_out), (cv.y, cv.weights)
    if cv.rows.classes is None:
        scores = scores + np.average(cv.y - scores[:, 0], weights=cv.weights)
        constant = np.average(cv.y, weights=cv.weights)
    else:
        offset_sd = defaults.OFFSET_SD_FOR_LABEL_SHIFT
        scores = scores + calibrate(scores, *held_out, offset_sd, are_log_odds=True)[0].offsets
        constant = as_outputs(np.log(cv.class_proportions()))
    losses = [cv.scoring.loss(each, *held_out)[0] for each in (scores, 0 * scores + constant)]
    return losses[0] > losses[1] + DOUBT


def _loss(cv: CrossValidation, families: list[Family]) -> float:
    """The held-out loss of their blend, which takes a cross-validation of each."""
    return blend(cv, search_families(cv, families)[0]).evaluation.loss


def _trust(cv: CrossValidation) -> float:
    return defaults.trust_in_target(int(cv.rows.labeled.sum()))
