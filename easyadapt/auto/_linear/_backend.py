"""From text or numbers to linear members, and from their blend to one matrix of weights."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from easyadapt._core import (
    Rows,
    apply_preprocessor,
    check_flag,
    check_memory,
    check_model_size,
    check_numeric,
    fit_preprocessor,
    meta,
    score_rows,
)
from easyadapt._features import TextFeatures, TunedFeatures, check_tunable, choose_text_features
from easyadapt._resampling import Residuals, make_folds, may_train
from easyadapt._stored import stored_as
from easyadapt.auto._linear._aligned import add_aligned_model
from easyadapt.auto._linear._families import list_linear_families
from easyadapt.auto._linear._fine_tuning import TunedEncoder, fine_tune
from easyadapt.auto._linear._member import sum_weights
from easyadapt.auto._linear._network import add_networks
from easyadapt.auto._linear._screening import (
    discount_misled_network,
    discount_weak_features,
    screen_sources,
)
from easyadapt.auto._linear._views import View, as_matrix, make_views
from easyadapt.auto._stacking import (
    CrossValidation,
    Family,
    Labels,
    Predictor,
    Stack,
    TrainingSet,
    defaults,
    describe_columns,
    describe_correction,
    find_extreme_outcomes,
    find_outliers,
    map_labels,
)

#: At its peak a fit holds about this many models' weights, in single precision.
_MODELS_AT_ONCE = 8


@stored_as("linear predictor")
@dataclass(frozen=True)
class LinearPredictor(Predictor):
    features: Any
    #: What the user's preprocessor put out in fit.
    output_columns: Any
    #: How each column was read, if ``features`` are those of a frame with text.
    kinds: dict[str, str] | None
    weights: np.ndarray  # as a LinearModel holds them, with all offsets in the intercepts
    residuals: Residuals | None

    @property
    def column_kinds(self) -> dict[str, str] | None:
        return self.kinds

    def transform(self, X: Any, codes: np.ndarray) -> Any:
        if self.kinds is not None:
            return self.features.transform(X, domains=codes)
        return check_numeric(apply_preprocessor(self.features, self.output_columns, X), "AutoAdapt")

    def scores(self, features: Any, codes: np.ndarray) -> np.ndarray:
        return score_rows(features, codes, self.weights)


@dataclass(eq=False)
class LinearBackend:
    preprocessor: Any
    encoder: Any
    fine_tune: bool
    verbose: int

    mixes_with_sources_alone = True

    def fit_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> TrainingSet:
        check_flag("fine_tune", self.fine_tune)
        if self.fine_tune:
            check_tunable(self.encoder)
        self.notes: list[str] = []
        matrix, reserved = self._fit_transformer(X, rows, rng)
        self.width, blocks = matrix.shape[1], getattr(self.transformer, "blocks_", {})
        check_model_size(len(rows.domains), self.width, rows.n_outputs)
        matrix = as_matrix(matrix)
        outliers, notes = find_outliers(matrix, rows, in_features=not blocks)
        if outliers.any():
            matrix, rows, reserved = matrix[~outliers], rows.subset(~outliers), reserved[~outliers]
        views = make_views(matrix, rows, blocks)
        _check_memory(views, rows, self.width)

        training, on_mapping = map_labels(
            TrainingSet(rows, reserved), partial(_fit_and_score, views)
        )
        self.views = [replace(view, rows=training.rows) for view in views]
        self.sources, on_sources = screen_sources(self.views)
        self.notes += notes + on_mapping + on_sources
        is_left_out = ~rows.is_target & ~np.isin(rows.codes, self.sources)
        self.tuned: TunedEncoder | None = None
        if self.fine_tune:
            encoder = next(iter(self.transformer.texts.values())).encoder_
            texts = np.array(self.transformer.read_texts(X), dtype=object)[~outliers].tolist()
            labels, seed = Labels.of(training.rows, training.relabeller), int(rng.integers(2**31))
            self.tuned = fine_tune(encoder, texts, rows, labels, ~is_left_out, seed)
            is_left_out |= self.tuned.reserved
        return replace(training, reserved=training.reserved | is_left_out)

    def prefit_families(self, cv: CrossValidation, rng: np.random.Generator) -> list[Family]:
        families = list_linear_families(self.views, self.sources, self.tuned)
        families = discount_weak_features(cv, families)
        families = [discount_misled_network(cv, family) for family in families]
        families, is_led = add_aligned_model(families, self.views, cv, rng)
        self.mixes_with_sources_alone = not is_led
        return families

    def fit_predictor(self, stack: Stack) -> LinearPredictor:
        """The networks that the blend kept are trained here, on all of the target's labels."""
        features, weights = self.transformer, sum_weights(stack.terms, stack.cv.rows, self.width)
        if self.tuned is not None:
            weights, networks, notes = add_networks(weights, stack.terms, self.tuned)
            features = TunedFeatures(features, networks) if networks else features
            self.notes += notes
        if isinstance(features, TextFeatures):
            is_left = features.drop_unused(np.count_nonzero(weights, axis=(0, 1))[:-1] > 0)
            weights = weights.compress(np.r_[is_left, True], axis=2)
        weights[..., -1] += stack.offsets + stack.decision_offsets
        cv, first = stack.cv, stack.candidates[0].family
        if cv.can_compare_outcomes:
            of_sources = cv.labels.within(~cv.rows.is_target)
            member = replace(first.member, sources=None).fit(first.data, of_sources)
            self.notes += describe_correction(stack, member.scores(first.data, cv.held_out))
        return LinearPredictor(features, self.output_columns, self.kinds, weights, stack.residuals)

    def _fit_transformer(
        self, X: Any, rows: Rows, rng: np.random.Generator
    ) -> tuple[Any, np.ndarray]:
        """Return the numeric features, and a mask of the rows whose labels they have seen."""
        reserved = np.zeros(len(rows.codes), dtype=bool)
        self.transformer: Any = self.preprocessor is None and choose_text_features(
            X, self.encoder, self.verbose
        )
        self.output_columns, self.kinds = None, None
        if self.transformer:
            X = self.transformer.fit_transform(X, domains=rows.codes)
            self.kinds = getattr(self.transformer, "kinds_", None)
            self.notes += [describe_columns(self.kinds)] if self.kinds else []
            return check_numeric(X), reserved
        if self.encoder is not None:
            raise ValueError(
                "encoder= adds to the features made from raw text, so X must hold at least one "
                "column of text and preprocessor must be None. To combine vectors with features of "
                "your own, put easyadapt.SentenceEncoder in a FeatureUnion or ColumnTransformer."
            )
        if hasattr(self.preprocessor, "fit") and meta.needs_labels(self.preprocessor):
            reserved = _rows_for_preprocessor(rows, rng)
            rows = rows.without_labels(~reserved | find_extreme_outcomes(rows))
            self.notes.append(
                f"The preprocessor needs labels, so it learnt from {reserved.sum():,} rows that "
                "were never held out."
            )
        self.transformer, self.output_columns, X = fit_preprocessor(self.preprocessor, X, rows)
        return check_numeric(X, "AutoAdapt"), reserved


def _check_memory(views: list[View], rows: Rows, width: int) -> None:
    n_columns = width + _MODELS_AT_ONCE / 2 * sum(len(view.columns) for view in views)
    check_memory(
        f"Self-tuning with {len(rows.domains)} domains, {width} features and {rows.n_outputs} "
        "outputs",
        8 * (len(rows.domains) + 1) * n_columns * rows.n_outputs,
        "Use fewer features, or merge small domains.",
    )


def _fit_and_score(views: list[View], rows: Rows, tested: np.ndarray) -> np.ndarray:
    """What each view's first member, untuned, makes of some rows when it has these labels alone."""
    scores = []
    for view in (replace(view, rows=rows, cache={}) for view in views):
        member = list_linear_families([view], tuple(range(rows.n_sources)))[0].member
        scores.append(member.fit(view, Labels.of(rows)).scores(view, tested))
    return np.sum(scores, axis=0)


def _rows_for_preprocessor(rows: Rows, rng: np.random.Generator) -> np.ndarray:
    """The labelled rows that no fold will need: the sources', or else half of all."""
    tested = rows.testable
    if tested.sum() < defaults.FEWEST_TO_VALIDATE:
        tested = rows.labeled
    n_others, tested = np.sum(rows.labeled & ~tested), np.flatnonzero(tested)
    if n_others < len(tested) and len(tested) > 3:
        tested = make_folds(rows, tested, 2, rng)[-1].test
    reserved = rows.labeled & may_train(rows, tested)
    if not reserved.any():
        raise ValueError(
            "This preprocessor needs labels, but no labelled row can be spared from the held-out "
            "ones. Use one that needs no labels, or label more rows."
        )
    return reserved
