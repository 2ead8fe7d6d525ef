"""The tasks, and seeded splits of them. No test row is among any training rows."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from easyadapt.datasets import fetch_office_caltech
from easyadapt.datasets._download import find_data_home

#: A task is a data set and its target domain; the set's other domains are the sources.
TASKS = (
    ("gas", "batch6"),
    ("gas", "batch9"),
    ("digits", "usps"),
    ("digits", "mnist"),
    ("activities", "p1600"),
    ("activities", "p1601"),
    ("office", "webcam"),
    ("tablets", "instrument2"),
    ("turbine", "y2015"),
)
LABEL_COUNTS = (0, 20, 100)
TARGET = "target"
_MOST_SOURCE_ROWS, _MOST_GIVEN, _MOST_TESTED = 2000, 1000, 1500


@dataclass(frozen=True)
class Split:
    """Source rows, then labelled and unlabelled rows of the domain ``"target"``.

    Classes are numbered from 0, and ``y`` is NaN on the unlabelled rows.
    """

    X: np.ndarray
    y: np.ndarray
    sample_domain: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    is_regression: bool

    def loss(self, predicted: np.ndarray | None) -> float:
        """The RMSE; or the error rate plus 0.01, so that a ratio near zero errors means little."""
        if predicted is None:
            return np.nan
        if self.is_regression:
            return float(root_mean_squared_error(self.y_test, predicted))
        return float(np.mean(predicted != self.y_test)) + 0.01


@cache
def load(name: str, home: Path | None = None) -> pd.DataFrame:
    if name == "office":
        images = fetch_office_caltech(data_home=home)
        table = pd.DataFrame(images.data).assign(label=images.target, domain=images.sample_domain)
        return table[table["domain"] != "dslr"]
    return pd.read_csv(find_data_home(home) / "shift" / f"{name}.csv.gz")


def draw(
    name: str, target: str, seed: int, n_labels: int, *, data_home: Path | None = None
) -> Split:
    """A seed's rows are the same for every ``n_labels``, and its labels are nested."""
    table, rng = load(name, data_home), np.random.default_rng(seed)
    X = table.drop(columns=["label", "domain"]).to_numpy(dtype=float)
    is_regression = pd.api.types.is_float_dtype(table["label"])
    labels = table["label"] if is_regression else pd.factorize(table["label"], sort=True)[0]
    labels, in_target = np.asarray(labels, dtype=float), (table["domain"] == target).to_numpy()
    source = rng.permutation(np.flatnonzero(~in_target))[:_MOST_SOURCE_ROWS]
    ours = rng.permutation(np.flatnonzero(in_target))
    n_given = min(len(ours) // 2, _MOST_GIVEN)
    train, test = np.r_[source, ours[:n_given]], ours[n_given:][:_MOST_TESTED]
    y = np.where(np.arange(len(train)) < len(source) + n_labels, labels[train], np.nan)
    domain = np.where(in_target, TARGET, table["domain"].to_numpy(dtype=str))[train]
    return Split(X[train], y, domain, X[test], labels[test], is_regression)
