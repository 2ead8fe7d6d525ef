"""The steps of Algorithm 1: reading the rows, fitting the learner and inferring the labels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from easyadapt._core import (
    TARGET,
    DomainReader,
    Rows,
    find_domains,
    list_values,
    match_class_shares,
    meta,
    read_batch,
    read_rows,
    take_rows,
)
from easyadapt.bootstrap._label_priors import read_distributions
from easyadapt.bootstrap._sequences import BioChain

_CONVENTION_DEFAULTS = {"target_domain": None, "unlabeled_label": None, "handle_unknown": "error"}
#: Only the prior may forbid a label: a model's zero is raised to this.
LEAST_PROBABILITY = np.finfo(np.float64).eps


def read_roles(
    model: Any, learner: Any, n_rows: int, y: Any, sample_domain: Any, classes: Any, weights: Any
) -> Rows:
    """The data convention, where having no domains is usual and gold rows may lack a class."""
    target, marker = share_convention(model, learner)
    options = {"unlabeled_label": marker, "sample_weight": weights}
    warn = not meta.takes_domains(learner)  # else the learner warns
    if sample_domain is None:
        sample_domain = TARGET if target is None else target
    if classes is None:
        options |= {"task": "classification", "target_domain": target, "warn": warn}
        try:
            return read_rows(n_rows, y, sample_domain, **options)
        except ValueError as error:
            if "only one class" not in str(error):
                raise
            raise ValueError(f"{error} If weak rows hold others, list all in classes=.") from None
    domains, target, _ = find_domains(sample_domain, n_rows, target, warn=warn)
    options |= {"domains": domains, "target": target, "classes": classes, "is_whole": True}
    rows = read_batch(n_rows, y, sample_domain, **options)
    if not rows.weights[rows.labeled].any():
        raise ValueError("At least one labelled row with a non-zero weight is needed.")
    return rows


def read_prior(label_prior: Any, rows: Rows, classes: np.ndarray) -> np.ndarray:
    """The prior of every training row: uniform if none is given, and one-hot on gold rows."""
    shape = len(rows.labeled), len(classes)
    table = np.broadcast_to(1.0, shape) if label_prior is None else label_prior
    prior = read_distributions("label_prior", table, classes, ignored=rows.labeled)
    prior[rows.labeled] = rows.y[:, None] == classes
    return prior


def read_class_shares(class_shares: Any, rows: Rows, classes: np.ndarray) -> np.ndarray | None:
    """One share per class, from "gold", ``{class: share}`` or a list in sorted class order."""
    if class_shares is None:
        return None
    if isinstance(class_shares, str) and class_shares == "gold":
        gold = rows.labeled_target if rows.weights[rows.labeled_target].any() else rows.labeled
        totals = rows.weights[gold] @ (rows.labels_of(gold)[:, None] == classes)
        return totals / totals.sum()
    values = class_shares
    if hasattr(values, "to_dict"):  # value_counts() is ordered by count, not by class
        values = values.to_dict()
    if isinstance(values, Mapping) and set(values) == set(classes.tolist()):
        values = [values[label] for label in classes.tolist()]
    shares = np.asarray(values)
    are_numbers = shares.shape == classes.shape and shares.dtype.kind in "iuf"
    if not are_numbers or (shares < 0).any() or not np.isclose(shares.sum(), 1, atol=1e-6):
        raise ValueError(
            f"class_shares must be None, 'gold', or one share for each of {list_values(classes)}, "
            f"none negative and summing to 1; got {class_shares!r}."
        )
    return shares.astype(np.float64)


def share_convention(wrapper: Any, learner: Any) -> tuple[Any, Any]:
    """Return ``target_domain`` and ``unlabeled_label``, whether set on the wrapper or inside.

    The learner's easyadapt parts are changed to agree, so that nothing has to be set twice.
    """
    parts = [p for p in meta.parts_of(learner, frozen=False) if isinstance(p, DomainReader)]
    agreed = {}
    for name, default in _CONVENTION_DEFAULTS.items():
        given = [getattr(part, name) for part in (wrapper, *parts)]
        given = [value for value in given if value is not None and value != default]
        if any(value != given[0] for value in given[1:]):
            raise ValueError(
                f"The wrapper and its estimator disagree on {name} ({list_values(given)}). Set it "
                "on the wrapper only."
            )
        agreed[name] = given[0] if given else default
    for part in parts:
        part.set_params(**{k: v for k, v in agreed.items() if k in part.get_params(deep=False)})
    return agreed["target_domain"], agreed["unlabeled_label"]


def fit_learner(learner: Any, X: Any, classes: np.ndarray, columns: Any, **per_row: Any) -> Any:
    """Fit a clone to the labels ``classes[columns]``, where -1 is none; ``None`` for one class.

    A learner that estimates its errors is told the ``chosen`` rows, whose labels were inferred
    and so are no random sample.
    """
    y, labeled = classes[columns], columns >= 0
    if len(np.unique(columns[labeled & (per_row["sample_weight"] > 0)])) < 2:
        return None
    per_row["chosen"] = per_row["chosen"] if meta.tunes_itself(learner) else None
    if not labeled.all() and meta.takes_unlabeled(learner):
        y = np.where(labeled, y.astype(object), np.array(None))
    elif not labeled.all():
        X, y = take_rows(X, labeled), y[labeled]
        per_row = {name: values[labeled] for name, values in per_row.items() if values is not None}
    return meta.fit_classifier(learner, X, y, classes, **per_row)


def log_posterior(
    probabilities: np.ndarray,
    prior: np.ndarray,
    rule: str,
    shares: np.ndarray | None,
    weights: np.ndarray,
) -> np.ndarray:
    """CWBPP's inference, up to a constant for each row: the model's beliefs with the prior's."""
    with np.errstate(divide="ignore"):
        scores = np.log(RULES[rule](np.maximum(probabilities, LEAST_PROBABILITY), prior))
    return scores if shares is None else scores + match_class_shares(scores, shares, weights)


def infer_labels(
    log_scores: np.ndarray, chain: BioChain | None, confidence: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's class column and its ``confidence``, by default its posterior."""
    if chain is None:
        labels = log_scores.argmax(axis=1)
    else:
        labels, log_scores = chain.viterbi(log_scores), chain.log_marginals(log_scores)
    chosen = np.arange(len(labels)), labels
    confidence = softmax(log_scores, axis=1) if confidence is None else confidence
    # A tie is broken by the order of the classes, which is nothing to learn from.
    tied = (log_scores == log_scores[chosen][:, None]).sum(axis=1) > 1
    return labels, np.where(tied, 0.0, confidence[chosen])


def _sum(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    """The authors' scores: p + q for a graded prior, p under a mask, 1 for a known label."""
    allowed = q > 0
    is_mask = (~allowed | np.isclose(q, q.max(axis=1, keepdims=True))).all(axis=1, keepdims=True)
    is_known = allowed.sum(axis=1, keepdims=True) == 1
    return allowed * np.where(is_known, 1.0, np.where(is_mask, p, p + q))


#: How the model's p meets the prior q. The product is Bayes' rule, once normalised.
RULES: dict[str, Any] = {"product": np.multiply, "sum": _sum}
