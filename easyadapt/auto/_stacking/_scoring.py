"""What the user will judge the model by, and the class offsets that serve it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit, softmax

from easyadapt._core import Rows, as_floats, check_option, find_class, list_values
from easyadapt._resampling import as_outputs, log_loss, per_class

_MOST_PROBABLE = ("accuracy", "neg_log_loss", "neg_brier_score", "roc_auc", "average_precision")
_FOR_CLASSES = (None, *_MOST_PROBABLE, "balanced_accuracy", "f1", "f1_macro", "f1_micro")
_ABSOLUTE = ("neg_mean_absolute_error", "neg_median_absolute_error")
_FOR_NUMBERS = (None, "neg_mean_squared_error", "neg_root_mean_squared_error", "r2", *_ABSOLUTE)


@dataclass(frozen=True)
class Scoring:
    """The user's ``scoring``, for a task of "classes", several "labels" or "numbers"."""

    name: str | None
    kind: str
    positive: int = 1  # the position of the class that "f1" is about

    @classmethod
    def read(cls, name: str | None, rows: Rows, pos_label: Any = None) -> "Scoring":
        check_option("scoring", name, _FOR_NUMBERS if rows.classes is None else _FOR_CLASSES)
        if name == "f1" and (rows.is_multilabel or rows.n_classes > 2):
            raise ValueError("scoring='f1' is for two classes. Use 'f1_macro' or 'f1_micro'.")
        kind = "numbers" if rows.classes is None else "labels" if rows.is_multilabel else "classes"
        if rows.classes is None or (name != "f1" and pos_label is None):
            return cls(name, kind)
        return cls(
            name,
            kind,
            find_class(
                "pos_label", rows.positive if pos_label is None else pos_label, rows.classes
            ),
        )

    @property
    def is_absolute(self) -> bool:
        return self.name in _ABSOLUTE

    @property
    def error_name(self) -> str:
        """What :meth:`errors` averages to, for a reader."""
        if self.kind == "numbers":
            return "mean absolute error" if self.is_absolute else "root mean squared error"
        return "error rate" if self.kind == "classes" else "Hamming loss"

    def loss(
        self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """The negative log-likelihood, and its gradient. For numbers the noise is fitted too."""
        if self.kind != "numbers":
            return log_loss(scores, y, weights)
        residuals, power = scores[:, 0] - y, 1 if self.is_absolute else 2
        floor = (1e-6 * np.std(y)) ** power + np.finfo(float).tiny  # a perfect fit is no -inf
        noise = np.average(np.abs(residuals) ** power, weights=weights) + floor
        slopes = weights * (np.sign(residuals) if self.is_absolute else residuals) / noise
        return float(weights.sum() / power * np.log(noise)), slopes[:, None]

    def errors(self, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's error, in the user's terms."""
        if self.kind == "classes":
            return (per_class(scores).argmax(axis=1) != y).astype(float)
        if self.kind == "labels":
            return np.mean((scores > 0) != y, axis=1)
        return np.abs(scores[:, 0] - y) ** (1 if self.is_absolute else 2)

    def error(self, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> float:
        mean = float(np.average(self.errors(scores, y), weights=weights))
        return mean**0.5 if self.kind == "numbers" and not self.is_absolute else mean

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return expit(scores) if self.kind == "labels" else softmax(per_class(scores), axis=1)

    @property
    def moves_decisions(self) -> bool:
        if self.name == "f1_micro":
            return self.kind == "labels"  # for classes it is the accuracy
        return self.name in ("balanced_accuracy", "f1", "f1_macro")

    def decision_offsets(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """What to add to calibrated scores, so that the highest is the best guess for the scoring.

        The scores of rows without labels serve, since the probabilities say what each guess can
        be expected to earn; a hundred labels would say so only roughly.
        """
        proba = self.probabilities(scores)
        proportions = np.clip(np.average(proba, axis=0, weights=weights), 1e-9, 1 - 1e-9)
        balancing = (
            -logit(proportions) if self.kind == "labels" else -as_outputs(np.log(proportions))
        )
        if self.name == "balanced_accuracy":
            return balancing
        if self.name in ("f1", "f1_micro"):
            is_reversed = self.name == "f1" and not self.positive
            balancing = np.full_like(balancing, -3.0 if is_reversed else 3.0)  # one threshold
        options = [strength * balancing for strength in np.linspace(0, 1, 21)]
        return max(options, key=lambda offsets: self._expected_f1(scores + offsets, proba, weights))

    def _expected_f1(self, scores: np.ndarray, proba: np.ndarray, weights: np.ndarray) -> float:
        if self.kind == "labels":
            guesses = scores > 0
        else:
            guesses = per_class(scores).argmax(axis=1)[:, None] == np.arange(proba.shape[1])
        hits, totals = 2 * weights @ (guesses * proba), weights @ (guesses + proba) + 1e-12
        if self.name == "f1_micro":
            return float(hits.sum() / totals.sum())
        return float(
            (hits / totals)[self.positive] if self.name == "f1" else np.mean(hits / totals)
        )


def read_class_prior(class_prior: Any, rows: Rows) -> np.ndarray | None:
    if class_prior is None or rows.classes is None:
        return None
    if rows.is_multilabel:
        raise ValueError("class_prior is for one label per row. With several, leave it at None.")
    prior, classes = class_prior, rows.classes
    if hasattr(prior, "items"):  # a dict, or a Series such as value_counts gives
        by_class = dict(prior.items())
        prior = [by_class.pop(label, np.nan) for label in classes.tolist()] + [0] * len(by_class)
    prior = as_floats("class_prior", prior)
    if prior.shape != classes.shape or not (prior > 0).all() or abs(prior.sum() - 1) > 0.011:
        raise ValueError(
            f"class_prior must give each of the classes {list_values(classes)} a proportion "
            f"above 0, summing to 1; got {class_prior!r}."
        )
    return prior / prior.sum()
