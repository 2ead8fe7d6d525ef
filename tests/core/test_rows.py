"""Chosen rows, several labels per row, and folds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import ClassifierMixin

import easyadapt as ea
from easyadapt._core import LinearModel, read_rows
from easyadapt._resampling import deal_folds

DOMAIN = ["source", "source", "target", "target"]
LABELS = [[1, 0, 1], [0, 0, 0], [0, 1, 1], [np.nan] * 3]


def read(y=(0, 1, 0, None), **options):
    return read_rows(4, y, DOMAIN, task="classification", warn=False, **options)


@pytest.mark.parametrize("container", [list, np.array, pd.Series, lambda x: np.array(x, int)])
def test_chosen_marks_labelled_rows_among_all_rows(container):
    rows = read(chosen=container([False, False, True, True]))
    assert rows.chosen.tolist() == [False, False, True, False]
    assert rows.subset(rows.is_target).chosen.tolist() == [True, False]
    assert read().chosen.tolist() == [False] * 4


@pytest.mark.parametrize("chosen", [[2], [0, 1, 2, 3], True, [True] * 3, [None] * 4, ["no"] * 4])
def test_chosen_must_be_a_boolean_for_each_row(chosen):
    with pytest.raises(ValueError, match="True or False for each of the 4 rows"):
        read(chosen=chosen)


@pytest.mark.parametrize(
    "container", [list, np.array, pd.DataFrame, lambda y: pd.DataFrame(y).astype("boolean")]
)
def test_a_matrix_of_labels_is_read(container):
    rows = read(container(LABELS), multi_label=True)
    assert rows.is_multilabel
    assert rows.y.tolist() == LABELS[:3]
    assert rows.classes.tolist() == [0, 1, 2]
    assert rows.labels_of(rows.labeled_target).tolist() == [[0, 1, 1]]


@pytest.mark.parametrize(
    ("row", "message"), [([1, np.nan, 0], "partly missing"), ([2, 0, 0], "only 0 and 1")]
)
def test_a_faulty_row_of_labels_is_refused(row, message):
    with pytest.raises(ValueError, match=message):
        read([*LABELS[:3], row], multi_label=True)


def test_other_estimators_name_the_one_that_takes_a_matrix():
    with pytest.raises(ValueError, match="AutoAdaptClassifier"):
        ea.EasyAdaptClassifier().fit(np.eye(4), LABELS, sample_domain=DOMAIN)


class Echo(ClassifierMixin, LinearModel):
    """Predicts the labels whose feature is positive."""

    target_domain = domain_column = preprocessor = unlabeled_label = None
    handle_unknown = "error"

    def fit(self, X, y):
        self._read_training_set(X, y, DOMAIN, None)
        self._weights = np.tile(np.eye(3, 4), (3, 1, 1))
        return self

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def test_the_score_of_several_labels_is_subset_accuracy():
    X = [[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 1, 1]]
    model = Echo().fit(X, LABELS)
    assert model.predict(X).tolist() == X
    assert model.score(X, LABELS) == pytest.approx(2 / 3)
    with pytest.raises(ValueError, match="3 labels"):
        model.score(X, [0, 1, 0, 1])


def test_matrices_of_labels_are_stacked():
    X = np.eye(4)
    _, y, _ = ea.stack_domains(
        source=(X[:2], LABELS[:2]), target=(X[2:3], LABELS[2:3]), unlabeled=X[3:]
    )
    assert_array_equal(y, LABELS)
    labels = pd.DataFrame(LABELS[:2], columns=list("abc"))
    with pytest.raises(ValueError, match="same order"):
        ea.stack_domains(source=(X[:2], labels), target=(X[2:], labels[list("cba")]))


@pytest.mark.parametrize("seed", range(5))
def test_folds_spread_the_rarest_label(seed):
    rng = np.random.default_rng(seed)
    labels = 1 * (rng.random((103, 4)) < [0.5, 0.05, 0.3, 0.4])
    folds = deal_folds(labels, 5, rng)
    assert np.ptp(np.bincount(folds)) <= 1
    assert np.ptp(np.bincount(folds, labels[:, 1])) <= 1
