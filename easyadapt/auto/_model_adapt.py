"""Adapting a model that is already fitted, from the target's rows alone."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from easyadapt._core import (
    TARGET,
    Rows,
    count_rows,
    list_values,
    make_rng,
    meta,
    read_rows,
    read_target_classes,
    same_names,
    take_rows,
)
from easyadapt._features import EncodedTable, TextFeatures, as_table, is_raw_text
from easyadapt._resampling import Residuals, as_outputs
from easyadapt.auto._base import Features, read_class_prior
from easyadapt.auto._class_mapping import describe_mapping
from easyadapt.auto._cross_validation import CrossValidation
from easyadapt.auto._defaults import MOST_UNLABELED, trust_in_target
from easyadapt.auto._ensemble_adapt import _EnsembleAdapt
from easyadapt.auto._linear_members import list_linear_members
from easyadapt.auto._member import Family, Labels
from easyadapt.auto._members import (
    LinearMember,
    LinearScores,
    SourceAnswers,
    sum_weights,
)
from easyadapt.auto._model_members import beside_linear_members, beside_table_members, is_of_no_use
from easyadapt.auto._scoring import Scoring
from easyadapt.auto._serving import SharesSourceModel
from easyadapt.auto._shared import SharedModel
from easyadapt.auto._source_model import AnswerFormat
from easyadapt.auto._stack import Stack
from easyadapt.auto._views import as_matrix, make_views
from easyadapt.auto._wide_features import WideFeatures, as_wide_table, suits_linear_models


class ModelAdapt(SharesSourceModel, _EnsembleAdapt):
    target_domain = domain_column = _domain_name = None
    handle_unknown = "error"

    def _read_rows(self, X: Any, y: Any, sample_domain: Any, **per_row: Any) -> tuple[Any, Rows]:
        """Return ``X`` as it was given, since that is how the source model gets it."""
        self._forget_fit()
        X, self._probe = self._as_first_rows(X), None
        self._split_first_input(X, None)
        n_rows, self.target_domain_ = count_rows(X), meta.only_domain(sample_domain, count_rows(X))
        if not isinstance(y, Rows):
            y = read_rows(
                n_rows,
                np.full(n_rows, np.nan) if y is None else y,
                TARGET,
                task=meta.task_of(self),
                unlabeled_label=self.unlabeled_label,
                regressor=self._name_regressor(),
                estimator=self,
                **per_row,
            )
        self.domains_ = np.array([self.target_domain_])
        return X, y

    def _fit_rows(self, X: Any, rows: Rows) -> Stack | None:
        # Answers may be paid for, so only the rows that will be used are asked about.
        pool = np.flatnonzero(~rows.labeled & (rows.weights > 0))
        is_used = rows.weights > 0
        is_used[make_rng(self.random_state).permutation(pool)[MOST_UNLABELED:]] = False
        if not is_used.all():
            X, rows = take_rows(X, is_used), rows.subset(is_used)
        as_table(X)  # this and the next refuse mistakes before they are paid for
        Scoring.read(None if self.scoring == "f1" else self.scoring, rows)
        declared = read_target_classes(self)
        classes = rows.classes if declared is None else declared
        asked = rows.labeled | (classes is not None or rows.labeled.sum() < 2)
        X_asked = X if asked.all() else take_rows(X, asked)
        self._answer_format, given = AnswerFormat.find(self.source_model, X_asked, classes)
        answers = np.full((len(asked), given.shape[1]), self._answer_format.center)
        answers[asked] = given
        if (of_source := self._answer_format.classes) is not None:
            self.classes_ = _join_classes(of_source, rows) if declared is None else declared
            rows = rows.with_classes(self.classes_)
        rows = replace(rows, answers=answers)
        if rows.labeled.sum() > 1:
            return super()._fit_rows(X, rows)
        self._follow_source_model(X, rows)
        return None

    def _follow_source_model(self, X: Any, rows: Rows) -> None:
        """Without two labels nothing can be held out, so the answers stand as they are."""
        scoring = Scoring.read(self.scoring, rows, getattr(self, "pos_label", None))
        features = self._make_features(X, rows, make_rng(self.random_state))
        table = features.data
        member = SourceAnswers(is_same=self._is_same()).fit(table, Labels.of(rows))
        self._terms, self._shared, self._later_rows = [(1.0, member)], None, []
        self._offsets = self._decision_offsets = np.zeros(1)
        self._residuals, self.candidates_ = Residuals(np.zeros(0), np.zeros(0)), []
        self.decisions_ = [
            *features.notes,
            "With fewer than 2 labels, it predicts as the source model does.",
            "Next: label at least 10 rows drawn at random, and better 100.",
        ]
        if rows.classes is not None:
            if rows.n_classes < 2:
                raise ValueError(
                    f"The source model gave only {list_values(rows.classes)} for these rows. List "
                    "all classes in target_classes."
                )
            if member.mapping_.any(axis=0).sum() < 2:
                raise ValueError(
                    "Without labels, nothing says how the source model's classes "
                    f"{list_values(self.class_mapping_ or ())} map onto "
                    f"{list_values(rows.classes)}. Label some rows of each class."
                )
            proba = scoring.probabilities(member.scores(table))
            self.pool_shares_ = np.average(proba, axis=0, weights=rows.weights)
            prior = read_class_prior(getattr(self, "class_prior", None), rows)
            self.class_prior_ = self.pool_shares_ if prior is None else prior
            self._offsets = as_outputs(np.log(self.class_prior_ / self.pool_shares_))
            self.pool_mismatch_ = False
            if scoring.name == "f1":
                self.pos_label_ = rows.classes.tolist()[scoring.positive]
            if scoring.moves_decisions:
                scores = member.scores(table) + self._offsets
                self._decision_offsets = scoring.decision_offsets(scores, rows.weights)

    def _is_same(self) -> np.ndarray | None:
        of_source = self._answer_format.classes
        return None if of_source is None else same_names(of_source, self.classes_)

    def _make_features(self, X: Any, rows: Rows, rng: np.random.Generator) -> Features:
        if not suits_linear_models(X):
            features = super()._make_features(X, rows, rng)
        elif self.encoder is not None and not is_raw_text(X):
            raise ValueError("encoder= is for raw text, but X holds numbers. Leave it at None.")
        else:
            text = TextFeatures(self.encoder, verbose=self.verbose) if is_raw_text(X) else None
            self._features, self.preprocessor_ = WideFeatures(text), None
            features = Features(as_wide_table(text.fit_transform(X) if text else X), rows)
        self._uses_answers = not is_of_no_use(rows, self._is_same(), make_rng(self.random_state))
        if not self._uses_answers:
            note = "The source model predicts the labels no better than chance, so is left out."
            return replace(features, notes=(*features.notes, note))
        table = self._answer_format.add_to(features.data, np.asarray(rows.answers))
        member = SourceAnswers(is_same=self._is_same()).fit(rows, Labels.of(rows))
        notes: list[str] = []
        if (of_source := self._answer_format.classes) is not None:
            self.class_mapping_, notes = describe_mapping(member.mapping_, of_source, self.classes_)
        return replace(features, data=table, notes=(*features.notes, *notes))

    def _list_members(
        self, features: Features, cv: CrossValidation, rng: np.random.Generator
    ) -> list[Family]:
        if not isinstance(self._features, WideFeatures):
            return super()._list_members(features, cv, rng)
        blocks = getattr(self._features.text, "blocks_", {})
        own = list_linear_members(make_views(as_matrix(features.data.wide), cv.rows, blocks), ())
        if not self._uses_answers:
            return own
        return beside_linear_members(own, self._is_same(), _trust(cv))

    def _list_table_members(
        self, table: EncodedTable, cv: CrossValidation, rng: np.random.Generator
    ) -> tuple[SharedModel, list[Family]]:
        shared, own = super()._list_table_members(table, cv, rng)
        own[0] = replace(own[0], name="models of the target's rows")
        if not self._uses_answers:
            return shared, own
        return shared, beside_table_members(own, self._is_same(), _trust(cv))

    def _keep(self, stack: Stack, features: Features) -> list[str]:
        if not isinstance(self._features, WideFeatures):
            return super()._keep(stack, features)
        self._shared, self._offsets, self._later_rows = None, stack.offsets, []
        linear = [term for term in stack.terms if isinstance(term.member, LinearMember)]
        self._terms = [
            (term.factor, own)
            for term in stack.terms
            if isinstance(own := getattr(term.member, "answers_", term.member), SourceAnswers)
        ]
        if linear:
            total = sum(term.factor for term in linear)
            weights = sum_weights(linear, features.rows, features.data.wide.shape[1])[0] / total
            coef = np.ascontiguousarray(weights[:, :-1].T, np.float32)
            self._terms.append((total, LinearScores(coef=coef, intercept=weights[:, -1].copy())))
        return []

    def _read_features(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        """The encoded rows, with the source model's answers."""
        check_is_fitted(self)
        table = self._features.encode(super()._read_features(X, None)[0])
        if self._uses_answers:
            table = self._answer_format.add_to(table, self._ask(self._as_later_rows(X)))
        return table, sample_domain

    def _check_features(self, X: Any) -> Any:
        return X

    def _encode(self, X: Any, sample_domain: Any) -> tuple[EncodedTable, np.ndarray]:
        table, sample_domain = self._read_features(X, sample_domain)
        return table, self._encode_domains(sample_domain, len(table))


def _trust(cv: CrossValidation) -> float:
    return trust_in_target(int(cv.rows.labeled.sum()))


def _join_classes(of_source: np.ndarray, rows: Rows) -> np.ndarray:
    """The source model's classes and the labels', unless those are the target's own."""
    own = np.unique(rows.y) if rows.classes is None else rows.classes
    is_new = ~same_names(of_source, own).any(axis=1)
    if not len(own):
        return np.unique(of_source.tolist())
    if not is_new.any() or (is_new.all() and len(own) > 1):
        return own
    others = np.array(of_source[is_new].tolist())
    if others.dtype.kind == "U" and own.dtype.kind != "U":
        raise ValueError(
            f"y holds {list_values(own)}, but the source model's classes are "
            f"{list_values(of_source)}. List the classes that y can take in target_classes."
        )
    return np.union1d(own, others.astype(str if own.dtype.kind == "U" else own.dtype))
