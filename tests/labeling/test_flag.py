import pickle

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.base import BaseEstimator, ClassifierMixin

from easyadapt import AutoAdaptClassifier
from easyadapt.labeling import FlagThresholdDisplay, flag_threshold, review_threshold


class Told(ClassifierMixin, BaseEstimator):
    """Its probability of fraud is the first column."""

    def fit(self, X, y):
        self.classes_ = np.array(["fraud", "ok"])
        return self

    def predict_proba(self, X):
        return np.c_[X[:, 0], 1 - X[:, 0]]

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def draw(n_rows, seed=0, level=-4.0, spread=2.5):
    rng = np.random.default_rng(seed)
    X = expit(rng.normal(level, spread, (n_rows, 1)))
    return X, np.where(rng.random(n_rows) < X[:, 0], "fraud", "ok")


def flag(X, y, **options):
    return flag_threshold(Told(), X, y, "target", **{"pos_label": "fraud"} | options)


def test_the_recalls_threshold_is_the_highest_that_passes_an_exact_test():
    X, y = draw(1000)
    scores, flags = X[y == "fraud", 0], flag(X, y, recall=0.8)
    passing = [
        t
        for t in scores
        if binomtest(np.sum(scores >= t), len(scores), 0.8, "greater").pvalue <= 0.1
    ]
    assert flags.threshold == max(passing)
    flagged = flags.is_flagged(Told().predict_proba(X))
    assert (flags.share_flagged, flags.precision) == pytest.approx(
        (flagged.mean(), np.mean(y[flagged] == "fraud"))
    )
    assert "at least 80% of the 'fraud' rows are flagged" in " ".join(str(flags).split())


@pytest.mark.parametrize("promise", [{"recall": 0.8}, {"precision": 0.5}])
def test_the_promise_is_seldom_broken_and_seldom_empty(promise):
    (X_new, y_new), broken, shares = draw(100_000, 999), 0, []
    for seed in range(60):
        flags = flag(*draw(600, seed), **promise)
        is_flagged, is_fraud = X_new[:, 0] >= flags.threshold, y_new == "fraud"
        hits = is_flagged[is_fraud] if "recall" in promise else is_fraud[is_flagged]
        broken += hits.sum() < promise[flags.promised] * len(hits)
        shares.append(is_flagged.mean())
    assert broken <= 10  # at most 6 are expected
    assert 0.05 < np.mean(shares) < 0.4


def test_too_few_labels_flag_all_or_none_and_say_how_many_it_takes():
    X, y = draw(100)
    recall, precision = flag(X, y, recall=0.95), flag(X, y, precision=0.99)
    assert (
        recall.threshold,
        recall.share_flagged,
        precision.threshold,
        precision.share_flagged,
    ) == (0, 1, np.inf, 0)
    assert recall.n_labels_needed == pytest.approx(45 / np.mean(y == "fraud"), rel=0.1)
    assert str(recall).startswith("Flag every row")
    assert str(precision).startswith("Flag no row")
    unlabeled = flag_threshold(
        Told(), X, [*y[:99], None], ["source"] * 99 + ["target"], pos_label="fraud", recall=0.9
    )
    assert "too few" in str(unlabeled)
    assert len(unlabeled.to_frame()) == 1


def test_a_groups_rows_are_no_more_evidence_than_one_of_them():
    X, y = draw(500)
    rows = np.repeat(np.arange(500), 3)
    jittered = X[rows] * (1 - 1e-9 * np.random.default_rng(0).random((1500, 1)))
    assert flag(jittered, y[rows], recall=0.8, groups=rows).threshold == pytest.approx(
        flag(X, y, recall=0.8).threshold
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either recall or precision"),
        ({"recall": 0.9, "precision": 0.9}, "either recall or precision"),
        ({"recall": 90}, "recall must be"),
        (
            {"recall": 0.9, "pos_label": "spam"},
            "pos_label must be one of the classes 'fraud', 'ok'",
        ),
    ],
)
def test_bad_calls(options, message):
    with pytest.raises(ValueError, match=message):
        flag(*draw(100), **options)


def test_one_of_several_labels_can_be_flagged_drawn_and_saved():
    X = np.random.default_rng(0).normal(size=(300, 2))
    display = FlagThresholdDisplay.from_estimator(
        AutoAdaptClassifier(), X, X > 0.5, "target", pos_label=1, precision=0.8
    )
    flags = pickle.loads(pickle.dumps(display.flags))
    assert flags.recall > 0.9
    assert display.line_.get_xdata()[-1] == pytest.approx(100)
    assert flags.is_flagged([[0.99, 0.0], [0.0, 1.0]]).tolist() == [False, True]


def test_a_review_threshold_says_when_it_dismisses_a_class():
    X, y = draw(2000, spread=0.5)
    review = review_threshold(Told(), X, y, "target")
    assert (review.coverage, review.class_recalls) == (1, {"fraud": 0, "ok": 1})
    assert f"dismisses the class 'fraud': of {np.sum(y == 'fraud')} such rows" in " ".join(
        str(review).split()
    )
    assert review_threshold(Told(), *draw(2000, level=0), "target").dismissed_classes == ()
