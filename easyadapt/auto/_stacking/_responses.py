"""Class probabilities from a model that is not ours, whichever method it offers."""

import numpy as np
from scipy.special import softmax

from easyadapt._core import same_names
from easyadapt._resampling import per_class

#: The kinds of output, by the names under which they are saved.
PROBABILITIES, SCORES, LABELS, NUMBERS = "probabilities", "scores", "labels", "numbers"
KINDS = {"predict_proba": PROBABILITIES, "decision_function": SCORES}  # any other gives labels


def as_probabilities(
    output: np.ndarray, kind: str, classes: np.ndarray, scale: float = 1.0
) -> np.ndarray:
    """A column for each of the model's ``classes``. ``scale`` leads from scores to log-odds."""
    output = output.reshape(len(output), -1)
    if kind == SCORES:
        return softmax(scale * per_class(output), axis=1)
    if kind == PROBABILITIES:
        return np.c_[1 - output, output] if output.shape[1] == 1 < len(classes) else output
    labels, label_of = np.unique(output.ravel().tolist(), return_inverse=True)
    is_named = same_names(labels, classes)[label_of]
    # A label that is none of the classes says nothing.
    return np.where(is_named.any(axis=1, keepdims=True), is_named, 1 / len(classes))
