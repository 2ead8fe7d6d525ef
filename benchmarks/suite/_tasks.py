"""The suite's tasks, and seeded splits of them. No test row is among any training rows."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from easyadapt.datasets._download import find_data_home

#: A task is a data set and its target domain; the set's other domains are the sources.
TABLE_TASKS = (
    ("heart", "hungarian"),
    ("heart", "va"),
    ("adult", "Self-emp-inc"),
    ("adult", "Federal-gov"),
    ("hpc_jobs", "O"),
    ("hpc_jobs", "J"),
    ("ames", "OldTown"),
    ("ames", "NAmes"),
    ("bike", "y2012"),
)
#: Other kinds of table: three that the defaults were tuned on, then three that they never were.
MORE_TABLE_TASKS = (
    ("diamonds", "Premium"),
    ("lending_club", "Verified"),
    ("sacramento", "SACRAMENTO"),
)
UNTUNED_TABLE_TASKS = (("cps1988", "south"), ("loans", "OWN"), ("attrition", "Sales"))
TEXT_TASKS = (
    ("airline_reasons", "Delta"),
    ("airline_reasons", "Southwest"),
    ("spam", "sms"),
    ("spam", "yt_Eminem"),
    ("arabic_banking77", "moroccan"),
)
MULTILABEL_TASK = ("nlupp_multilabel", "hotels")
REGRESSION_SETS = ("ames", "bike", "diamonds", "sacramento", "cps1988", "loans")
_SOURCE_ROWS_OF_TABLES, _SOURCE_ROWS_OF_TEXTS, _MOST_UNLABELED = 5000, 3000, 1000


@dataclass(frozen=True)
class Split:
    """Source rows, then labelled and unlabelled rows of the domain ``"target"``.

    ``X`` is a frame, or an array of texts. ``y_true`` also has the labels that ``y`` hides.
    """

    X: Any
    y: np.ndarray
    sample_domain: np.ndarray
    labeled: np.ndarray
    y_true: np.ndarray
    X_test: Any
    y_test: np.ndarray


@cache
def load(name: str, home: Path | None = None) -> pd.DataFrame:
    path = find_data_home(home) / "suite" / f"{name}.csv"
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def draw(
    name: str, target: str, seed: int, n_labels: int = 100, *, data_home: Path | None = None
) -> Split:
    """Half of the target's rows beyond ``n_labels`` (at most 1,000) are the pool; the rest test."""
    table, rng = load(name, data_home), np.random.default_rng(seed)
    is_text, in_target = "text" in table, (table["domain"] == target).to_numpy()
    n_source = _SOURCE_ROWS_OF_TEXTS if is_text else _SOURCE_ROWS_OF_TABLES
    source = rng.permutation(np.flatnonzero(~in_target))[:n_source]
    ours = rng.permutation(np.flatnonzero(in_target))
    n_seen = n_labels + min((len(ours) - n_labels) // 2, _MOST_UNLABELED)
    train, test = np.r_[source, ours[:n_seen]], ours[n_seen:]

    def features(rows: np.ndarray) -> Any:
        if is_text:
            return table["text"].to_numpy(dtype=object)[rows]
        return table.drop(columns=["label", "domain"]).iloc[rows].reset_index(drop=True)

    labels = _read_labels(name, table["label"])
    labeled = np.arange(len(train)) < len(source) + n_labels
    y = labels[train]
    y[~labeled] = None
    domain = np.where(in_target, "target", table["domain"].to_numpy(dtype=str))[train]
    return Split(features(train), y, domain, labeled, labels[train], features(test), labels[test])


def generate_table(n_source: int, seed: int = 0) -> Split:
    """Twelve numbers with gaps and four categories, from five sources; two classes."""
    rng, n_rows = np.random.default_rng(seed), n_source + 100 + 5000
    numbers, codes = rng.normal(size=(n_rows, 12)), rng.integers(0, [3, 8, 20, 40], (n_rows, 4))
    in_target = np.arange(n_rows) >= n_source
    log_odds = numbers[:, 0] + 2 * np.sin(2 * numbers[:, 1]) + numbers[:, 2] * numbers[:, 3]
    log_odds += np.cos(codes[:, 2]) + in_target * (numbers[:, 4] - 0.5)
    y = np.where(log_odds + rng.logistic(size=n_rows) > 0, "yes", "no").astype(object)
    numbers[rng.random(numbers.shape) < 0.03] = np.nan
    levels = pd.DataFrame(np.array([f"level {i}" for i in range(40)], dtype=object)[codes])
    X = pd.DataFrame(numbers).add_prefix("number ").join(levels.add_prefix("category "))
    domain = np.where(in_target, "target", rng.choice(list("abcde"), n_rows))
    n = n_source + 100
    return Split(X[:n], y[:n], domain[:n], np.ones(n, dtype=bool), y[:n], X[n:], y[n:])


def _read_labels(name: str, column: pd.Series) -> np.ndarray:
    if name == MULTILABEL_TASK[0]:
        return column.str.get_dummies("|").drop(columns="no_shared_intent").to_numpy(dtype=float)
    return column.to_numpy(dtype=float if name in REGRESSION_SETS else object)
