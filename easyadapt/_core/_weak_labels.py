"""Reading ``weak_labels``: what each labeller says of each row, and where it abstains."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from easyadapt._core._checks import check_length
from easyadapt._core._containers import as_array, column_names
from easyadapt._core._labels import read_labels
from easyadapt._core._names import is_missing_word, same_names, verbatim


@dataclass(frozen=True)
class WeakLabels:
    names: list[str]  # of the labellers
    values: list[np.ndarray]  # what each of them can say
    votes: np.ndarray  # (rows, labellers): positions in ``values``, or -1 for an abstention

    def __getitem__(self, rows: np.ndarray) -> "WeakLabels":
        return replace(self, votes=self.votes[rows])

    def as_argument(self) -> np.ndarray | None:
        """A ``weak_labels`` that would be read as these were, without the silent labellers."""
        columns = [
            np.append(verbatim(values).astype(object), np.array(None))[votes]
            for values, votes in zip(self.values, self.votes.T, strict=True)
            if (votes >= 0).any()
        ]
        return np.column_stack(columns) if columns else None

    def count(self, classes: np.ndarray, heard: Any = True) -> np.ndarray:
        """Each row's votes for each of the classes, by the labellers that are ``heard``."""
        counts = np.zeros((len(self.votes), len(classes)))
        for j in np.flatnonzero(np.broadcast_to(heard, len(self.names))):
            names_class = np.vstack([same_names(self.values[j], classes), np.zeros(len(classes))])
            counts += names_class[self.votes[:, j]]  # an abstention takes the last row
        return counts


def read_weak_labels(
    weak_labels: Any, n_rows: int, classes: np.ndarray | None, unlabeled_label: Any
) -> WeakLabels | None:
    """``classes`` are those of the gold labels, if each row has one of several."""
    if weak_labels is None:
        return None
    if classes is None:
        raise ValueError("weak_labels is for classification with one label per row.")
    table = as_array(weak_labels)
    if table.ndim not in (1, 2) or 0 in table.shape[1:]:
        raise ValueError(
            "weak_labels must be one column, or a column for each labeller; got the shape "
            f"{table.shape}. Pass the values themselves, such as frame['llm'], not a name."
        )
    check_length("weak_labels", len(table), n_rows)
    table, values = table.reshape(n_rows, -1), []
    votes, only_name = np.full(table.shape, -1), getattr(weak_labels, "name", None)
    names = column_names(weak_labels) or [only_name or f"weak_{j}" for j in range(table.shape[1])]
    for j, name in enumerate(names):
        try:
            has_vote, said = _read_votes(table[:, j], classes, unlabeled_label)
        except ValueError as error:
            message = f"The labeller {name!r} in weak_labels cannot be read. {error}"
            raise ValueError(message) from error
        distinct, votes[has_vote, j] = np.unique(said, return_inverse=True)
        values.append(distinct)
    return WeakLabels([*map(str, names)], values, votes)


def _read_votes(column: np.ndarray, classes: np.ndarray, marker: Any) -> tuple[Any, np.ndarray]:
    """Where one labeller votes, and what it says there."""
    column, known = column.astype(object), set(map(str, classes.tolist()))
    texts = np.array([*map(str, column)])
    if any(isinstance(x, Real) and float(x) % 1 > 0 for x in column):
        raise ValueError(
            "It gives fractions, which look like probabilities. Give its most probable class, or "
            "None where it is unsure."
        )
    for text in set(texts.tolist()) - known:  # Snorkel's rules abstain with -1
        if is_missing_word(text) or text.strip().lower() in ("", "-1", "-1.0", "abstain"):
            column[(texts == text) & (text.removesuffix(".0") not in known)] = None
    has_vote, said = read_labels(column, len(column), "classification", marker, classes=classes)
    if not has_vote.any():
        raise ValueError("It never votes: all its values are missing. Leave that column out.")
    if len(np.unique(said)) > max(100, len(said) / 2):
        raise ValueError(
            "It seldom says the same twice, so it looks like free text or row ids. Give one class "
            "for each row."
        )
    return has_vote, said
