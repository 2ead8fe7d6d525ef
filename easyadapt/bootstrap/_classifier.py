"""Confidence-weighted bootstrapping with prior probability (Algorithm 1)."""

import warnings
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from easyadapt._core import (
    Domain,
    DomainEstimator,
    Rows,
    as_rows,
    check_number,
    check_option,
    count_rows,
    input_for,
    list_values,
    meta,
    most_confident,
    take_rows,
)
from easyadapt.bootstrap._label_priors import sort_classes
from easyadapt.bootstrap._learner import (
    LEAST_PROBABILITY,
    RULES,
    fit_learner,
    infer_labels,
    log_posterior,
    read_class_shares,
    read_prior,
    read_roles,
    share_convention,
)
from easyadapt.bootstrap._sequences import BioChain, Sentences, are_bio_tags, resemble_bio_tags


class CWBPPClassifier(MetaEstimatorMixin, ClassifierMixin, DomainEstimator):
    """Learn from a few gold labels and many weak ones, by confidence-weighted bootstrapping.

    Rows with a ``y`` are gold. The others are weak: what is known of their labels is a row of
    ``label_prior``. The learner is fitted on the gold rows; then each round infers a label and a
    confidence for the weak rows from the model and the prior, and refits on both kinds, with the
    confidence as weight. This is Algorithm 1 of He, Zhang, Ning and Roth (2021). Without a
    prior it is self-training.

    Parameters
    ----------
    estimator : classifier or Pipeline
        Needs ``predict_proba`` and ``sample_weight``. An easyadapt estimator is also given the
        domains, and sees the weak rows that have no label yet as unlabelled rows. Any other
        learner pools the domains.
    n_rounds : int, default=5
        Most refits after the first fit; 0 trains on the gold rows only. Stops early when a round
        would repeat the last.
    rule : {"product", "sum"}, default="product"
        How the model's probabilities p meet the prior q. ``"product"`` normalises p·q.
        ``"sum"`` is the authors' rule: p + q for noisy labels, p among the labels that a mask
        allows, 1 for a known label. The best score gives the label and the confidence.
    class_shares : "gold", dict, array-like of shape (n_classes,) or None, default=None
        Hold the inferred labels to these shares, as nearly as the prior and the constraint
        allow. ``"gold"`` takes those of the gold target rows, or failing any, of all gold rows.
    keep_fraction : float, default=1.0
        Train on this fraction of each inferred class, the most confident rows first.
    weak_weight : float, default=1.0
        Multiplies the weights of the weak rows.
    constraint : "bio" or None, default="bio"
        In calls that are given ``sequence_id``, ``I-X`` must follow ``B-X`` or ``I-X``.
    classes : array-like of shape (n_classes,), default=None
        All the classes. Needed when the gold rows lack one.
    target_domain : str or int, default=None
        The target's name; by default ``"target"``, or the only negative integer.
    domain_column : str or int, default=None
        The column of ``X`` that holds the domains, instead of ``sample_domain``.
    preprocessor : transformer, default=None
        Fitted once on all rows, after the domain column is removed.
    unlabeled_label : str or number, default=None
        Marks weak rows in ``y``, as ``None`` and NaN always do.
    handle_unknown : {"error", "shared"}, default="error"
        Whether a domain not seen in ``fit`` is an error or uses the shared weights.

    Attributes
    ----------
    estimator_ : classifier or Pipeline
        The model of the last round.
    history_ : list of dict
        For each round: ``round``, ``n_changed`` (labels that differ from the round before),
        ``n_used`` (weak rows trained on), their ``mean_confidence``, and the ``class_shares`` of
        all the inferred labels.
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    domains_ : ndarray of shape (n_domains,)
        The sources in sorted order, then the target.
    target_domain_ : str, int or None
        The target's name.
    preprocessor_ : transformer or None
        The fitted preprocessor.
    n_features_in_ : int
        Number of columns of ``X``, if it has columns.
    feature_names_in_ : ndarray of str
        Their names, if ``X`` is a data frame.

    See Also
    --------
    easyadapt.bootstrap.noisy_prior : Build ``label_prior`` from labels that may be wrong.
    easyadapt.bootstrap.partial_prior : Build it from labels that some rows have.
    easyadapt.AutoAdaptClassifier : Takes ``weak_labels``, and learns their errors itself.

    References
    ----------
    He, Zhang, Ning and Roth (2021). Foreseeing the benefits of incidental supervision. EMNLP.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from easyadapt.bootstrap import noisy_prior
    >>> X = [[-1.0], [5.0], [0.5], [1.0], [1.5], [-2.0]]
    >>> y = ["low", "high", None, None, None, None]
    >>> prior = noisy_prior([None, None, "high", "high", "high", "low"], ["high", "low"], 0.1)
    >>> model = CWBPPClassifier(LogisticRegression()).fit(X, y, label_prior=prior)
    >>> model.predict([[1.2]]).tolist()  # the two gold rows alone say "low"
    ['high']
    """

    __metadata_request__fit: ClassVar = dict.fromkeys(
        ("sample_domain", "sample_weight", "label_prior", "sequence_id", "classes"), True
    )
    __metadata_request__predict: ClassVar = {"sample_domain": True, "sequence_id": True}
    __metadata_request__score: ClassVar = dict.fromkeys(
        ("sample_domain", "sample_weight", "sequence_id"), True
    )

    def __init__(
        self,
        estimator: Any,
        *,
        n_rounds: int = 5,
        rule: str = "product",
        class_shares: Any = None,
        keep_fraction: float = 1.0,
        weak_weight: float = 1.0,
        constraint: str | None = "bio",
        classes: Any = None,
        target_domain: Domain | None = None,
        domain_column: str | int | None = None,
        preprocessor: Any = None,
        unlabeled_label: Any = None,
        handle_unknown: str = "error",
    ) -> None:
        self.estimator = estimator
        self.n_rounds = n_rounds
        self.rule = rule
        self.class_shares = class_shares
        self.keep_fraction = keep_fraction
        self.weak_weight = weak_weight
        self.constraint = constraint
        self.classes = classes
        self.target_domain = target_domain
        self.domain_column = domain_column
        self.preprocessor = preprocessor
        self.unlabeled_label = unlabeled_label
        self.handle_unknown = handle_unknown

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sample_domain: Any = None,
        label_prior: Any = None,
        sequence_id: Any = None,
        classes: Any = None,
    ) -> "CWBPPClassifier":
        """Fit on the gold rows, then bootstrap on the weak ones.

        Parameters
        ----------
        X : array-like, sparse matrix or list of length n_samples
            Gold and weak rows, in any form that the learner or the preprocessor takes.
        y : array-like of shape (n_samples,)
            Gold labels, missing on the weak rows.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row. On a weak row it multiplies the confidence.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row. Weak rows must be target rows, as all are by default.
        label_prior : array-like of shape (n_samples, n_classes), default=None
            How well each class fits each row's weak signal, in sorted class order; a zero
            forbids the class. Rows need not sum to 1, and gold rows are ignored.
        sequence_id : array-like of shape (n_samples,), default=None
            The sentence of each row. A sentence's rows are adjacent and in reading order.
        classes : array-like of shape (n_classes,), default=None
            Takes the place of the parameter ``classes``.

        Returns
        -------
        self
            The fitted classifier.
        """
        with self._unfitted_on_failure():
            self._check_parameters()
            learner = meta.unfitted_copy(self.estimator)
            X, sample_domain = self._split_first_input(X, sample_domain)
            classes = self.classes if classes is None else classes
            if classes is not None:
                shares = None if hasattr(self.class_shares, "keys") else self.class_shares
                classes = sort_classes(classes, label_prior=label_prior, class_shares=shares)
            n_rows = count_rows(X)
            rows = read_roles(self, learner, n_rows, y, sample_domain, classes, sample_weight)
            self.domains_, self.target_domain_ = rows.domains, rows.target
            self.classes_ = np.asarray(rows.classes)
            prior = read_prior(label_prior, rows, self.classes_)
            chain = self._read_chain(sequence_id, n_rows)
            if not chain and self.constraint and sequence_id is not None:
                self._report_missing_constraint()
            X = self._check_features(self._fit_preprocessor(X, rows))
            domains = None if sample_domain is None else rows.domains[rows.codes]
            self._bootstrap(learner, X, domains, rows, prior, chain)
        return self

    def _bootstrap(
        self,
        learner: Any,
        X: Any,
        domains: Any,
        rows: Rows,
        prior: np.ndarray,
        chain: BioChain | None,
    ) -> None:
        """Algorithm 1. Labels are column numbers, and a row without one has -1."""
        weak, classes = ~rows.labeled, self.classes_
        shares = read_class_shares(self.class_shares, rows, classes)
        weak_weights = weak * rows.weights * self.weak_weight
        counted = weak_weights > 0
        X_weak, weak_domains = take_rows(X, weak), None if domains is None else domains[weak]
        fit = partial(fit_learner, learner, X, classes, sample_domain=domains, chosen=weak)
        gold = np.where(weak, -1, prior.argmax(axis=1))
        inferred, taught, weights = gold, gold, rows.weights
        model = fit(taught, sample_weight=weights)
        history: list[dict[str, Any]] = []
        for number in range(1, self.n_rounds + 1 if counted.any() else 0):
            p = np.ones_like(prior)  # the priors of gold rows are one-hot
            p[weak] = 1 / len(classes)
            if model is not None:
                # A class that the model has not met is left to the prior, at the odds of a guess.
                met = np.isin(np.arange(len(classes)), taught)
                found = _probabilities(model, X_weak, weak_domains, classes)
                p[weak] = np.where(met, met.mean() * found, p[weak])
            log_scores = log_posterior(p, prior, self.rule, shares, weak_weights)
            summed = None if self.rule == "product" else RULES["sum"](p, prior)
            labels, confidence = infer_labels(log_scores, chain, summed)
            used = counted & (confidence > 0)
            used[used] = most_confident(labels[used], confidence[used], self.keep_fraction)
            previous = taught, weights
            taught = np.where(used, labels, gold)
            weights = np.where(used, confidence * weak_weights, rows.weights)
            if np.array_equal(taught, previous[0]) and np.array_equal(weights, previous[1]):
                break
            model = fit(taught, sample_weight=weights)
            totals = np.bincount(labels, weak_weights, len(classes))
            history.append(
                {
                    "round": number,
                    "n_changed": int((labels != inferred)[counted].sum()),
                    "n_used": int(used.sum()),
                    "mean_confidence": float(confidence[used].sum() / max(used.sum(), 1)),
                    "class_shares": (totals / totals.sum()).tolist(),
                }
            )
            inferred = labels
        if model is None:
            raise ValueError(
                "The gold and inferred labels that have any weight hold only one class. Add gold "
                "rows of another, or a label_prior that favours another on some weak rows."
            )
        self.estimator_, self.history_ = model, history

    def _check_parameters(self) -> None:
        check_number("n_rounds", self.n_rounds, at_least=0, integer=True)
        check_option("rule", self.rule, RULES)
        check_number("keep_fraction", self.keep_fraction, above=0, at_most=1)
        check_number("weak_weight", self.weak_weight, at_least=0)
        check_option("constraint", self.constraint, ("bio", None))
        if not hasattr(self.estimator, "predict_proba"):
            raise ValueError(
                f"estimator needs predict_proba to give confidences, and {self.estimator!r} has "
                "none. Use a logistic loss, or wrap it in CalibratedClassifierCV."
            )

    def _read_chain(self, sequence_id: Any, n_rows: int) -> BioChain | None:
        if sequence_id is None or self.constraint is None:
            return None
        sentences = Sentences(sequence_id, n_rows)
        return BioChain(self.classes_, sentences) if are_bio_tags(self.classes_) else None

    def _report_missing_constraint(self) -> None:
        message = (
            f"sequence_id has no effect, since the classes ({list_values(self.classes_)}) are not "
            "BIO tags. Spell them 'O', 'B-X' and 'I-X', or set constraint=None."
        )
        if resemble_bio_tags(self.classes_):  # their sequences would come out illegal
            raise ValueError(message)
        warnings.warn(message, stacklevel=3)

    def _check_features(self, X: Any) -> Any:
        return as_rows(input_for(self.estimator, X))  # the learner knows best what it can take

    def _read_features(self, X: Any, sample_domain: Any) -> tuple[Any, Any]:
        X, sample_domain = super()._read_features(X, sample_domain)
        if sample_domain is not None and not meta.takes_domains(self.estimator):
            self._encode_domains(sample_domain, count_rows(X))  # refuses unknown domains
        return X, sample_domain

    def predict(self, X: Any, *, sample_domain: Any = None, sequence_id: Any = None) -> np.ndarray:
        """Predict each row's class; with ``sequence_id``, each sentence's best legal tags.

        Parameters
        ----------
        X : array-like, sparse matrix or list of length n_samples
            Rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row; the target by default.
        sequence_id : array-like of shape (n_samples,), default=None
            The sentence of each row.

        Returns
        -------
        ndarray of shape (n_samples,)
            The class of each row.
        """
        probabilities = self.predict_proba(X, sample_domain=sample_domain)
        chain = self._read_chain(sequence_id, len(probabilities))
        if chain is None:
            return self.classes_[probabilities.argmax(axis=1)]
        return self.classes_[chain.viterbi(np.log(np.maximum(probabilities, LEAST_PROBABILITY)))]

    def predict_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Estimate the probability of each class, with the model of the last round.

        Parameters
        ----------
        X : array-like, sparse matrix or list of length n_samples
            Rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of ``classes_``; 0 for a class that no training row was given.
        """
        X, sample_domain = self._read_features(X, sample_domain)
        return _probabilities(self.estimator_, X, sample_domain, self.classes_)

    def predict_log_proba(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Estimate the logarithm of each class's probability.

        Parameters
        ----------
        X : array-like, sparse matrix or list of length n_samples
            Rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            A column for each of ``classes_``.
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, sample_domain=sample_domain))

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any, *, sample_domain: Any = None) -> np.ndarray:
        """Score each row for each class, with the model of the last round.

        Parameters
        ----------
        X : array-like, sparse matrix or list of length n_samples
            Rows to predict.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row; the target by default.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            A score for each of ``classes_``; with two classes, for the second alone. If no training
            row was given some class, they are log probabilities, so that all have a column.
        """
        X, sample_domain = self._read_features(X, sample_domain)
        if len(self.estimator_.classes_) == len(self.classes_):
            return meta.call_model(self.estimator_, "decision_function", X, sample_domain)
        probabilities = _probabilities(self.estimator_, X, sample_domain, self.classes_)
        return np.log(np.maximum(probabilities, LEAST_PROBABILITY))

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        sample_domain: Any = None,
        sequence_id: Any = None,
    ) -> float:
        """Return the accuracy of ``predict`` on the labelled rows.

        Parameters
        ----------
        X : array-like, sparse matrix or list of length n_samples
            Rows to predict.
        y : array-like of shape (n_samples,)
            True labels. Rows whose label is missing are skipped.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight of each row.
        sample_domain : array-like of shape (n_samples,), str or int, default=None
            Domain of each row; the target by default.
        sequence_id : array-like of shape (n_samples,), default=None
            The sentence of each row, whose tags are then predicted together.

        Returns
        -------
        float
            The weighted share of the rows that are right.
        """
        predicted = self.predict(X, sample_domain=sample_domain, sequence_id=sequence_id)
        _, marker = share_convention(self, meta.unfitted_copy(self.estimator))
        return self._score_predictions(predicted, y, sample_weight, marker)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        first = self.estimator if self.preprocessor is None else self.preprocessor
        if meta.is_estimator(first):
            meta.declare_input(tags, first)
        return tags


def _probabilities(model: Any, X: Any, domains: Any, classes: np.ndarray) -> np.ndarray:
    return meta.call_for_classes(model, "predict_proba", X, classes, domains).astype(float)
