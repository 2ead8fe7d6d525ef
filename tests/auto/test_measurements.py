"""Domain alignment and label propagation, and the evidence that decides on them."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import mahalanobis
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from easyadapt import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    EnsembleAdaptClassifier,
    EnsembleAdaptRegressor,
)
from easyadapt._core import Rows
from easyadapt.auto._stacking import Labels, weigh_shift
from easyadapt.auto._stacking._aligned_model import (
    AlignedModel,
    Design,
    Measurements,
    _discriminate,
    _fit_smoother,
)
from easyadapt.auto._stacking._alignment import Alignment
from easyadapt.auto._stacking._propagation import neighbor_weights, realign

pytestmark = pytest.mark.filterwarnings("ignore:The unlabelled rows seem")
CLASSIFIERS = AutoAdaptClassifier, EnsembleAdaptClassifier
REGRESSORS = AutoAdaptRegressor, EnsembleAdaptRegressor
DOMAIN = np.repeat(["old", "new"], 200)


def read_sensors(proportions, n_labels=0, drift=3.0, seed=0):
    """200 source rows, 200 target rows and 400 to test. Each sensor gets a gain and an offset."""
    rng, n_classes = np.random.default_rng(seed), len(proportions)
    y = np.r_[rng.integers(n_classes, size=200), rng.choice(n_classes, 600, p=proportions)]
    X = 1.5 * rng.normal(size=(n_classes, 12))[y] + rng.normal(size=(800, 12))
    X[200:] = X[200:] * np.exp(0.1 * drift * rng.normal(size=12)) + 2 * drift * rng.normal(size=12)
    return X[:400], np.where(np.arange(400) < 200 + n_labels, y[:400], np.nan), X[400:], y[400:]


def read_spectra(offset, move=0.0, n_labels=0):
    """Forty channels of three compounds. The outcome is the amount of the first."""
    rng = np.random.default_rng(0)
    amounts, spectra = rng.normal(size=(800, 3)), rng.normal(size=(3, 40))
    amounts[200:, 0] += move
    X, y = amounts @ spectra + 0.1 * rng.normal(size=(800, 40)), amounts[:, 0]
    X[200:] += offset * (spectra[0] + rng.normal(size=40))
    return X[:400], np.where(np.arange(400) < 200 + n_labels, y[:400], np.nan), X[400:], y[400:]


def fit(kind, X, y, **options):
    return kind(target_domain="new").fit(X, y, sample_domain=DOMAIN, **options)


def aligned_weight(model):
    return sum(each["weight"] for each in model.candidates_ if "aligned" in each["family"])


def as_rows(y):
    labeled, classes = ~np.isnan(y), np.arange(np.nanmax(y) + 1, dtype=int)
    codes, weights = (DOMAIN == "new").astype(int), np.random.default_rng(0).uniform(0.5, 2, 400)
    given = y[labeled].astype(int), weights, classes, np.zeros(400, dtype=bool)
    return Rows(np.array(["old", "new"]), "new", codes, labeled, *given)


def measure(X, y):
    rows, is_number = as_rows(y), np.ones(X.shape[1], dtype=bool)
    evidence = weigh_shift(X, is_number, Labels.of(rows), np.random.default_rng(0))
    return evidence and Measurements(X, rows.codes, rows, evidence)


def test_alignment_standardises_each_domain_but_not_indicators():
    rng, codes = np.random.default_rng(0), np.repeat([0, 1], 2000)
    X = np.c_[rng.normal(codes, 1 + codes / 4), rng.random(4000) < 0.1 + 0.5 * codes]
    alignment = Alignment.fit(X, codes, codes == 1, np.array([True, False]))
    aligned, pooled = alignment.apply(X, codes), StandardScaler().fit_transform(X)
    apart = np.vstack([StandardScaler().fit_transform(X[codes == code]) for code in (0, 1)])
    np.testing.assert_allclose(aligned[:, 0], apart[:, 0], rtol=0.02, atol=1e-9)
    np.testing.assert_allclose(aligned[:, 1], pooled[:, 1])
    unknown = alignment.apply(X[:2000], np.full(2000, 254, np.uint8))
    np.testing.assert_allclose(unknown, aligned[:2000])


def test_the_distance_is_mahalanobis():
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 4)) @ (1 + 0.3 * np.eye(4))
    X[200:] += [1, -1, 0, 0]
    expected = mahalanobis(X[:200].mean(0), X[200:].mean(0), np.linalg.inv(np.cov(X[:200].T)))
    y = np.where(DOMAIN == "old", rng.integers(2, size=400), np.nan)
    evidence = measure(X, y).evidence
    assert evidence.distance == pytest.approx(expected, rel=0.05)
    assert evidence.impurity == pytest.approx(1, abs=0.15)  # the labels are random


def test_left_out_scores_are_those_of_refits():
    X, y = read_sensors([1 / 3] * 3, n_labels=20)[:2]
    data = measure(X, y)
    design, rows, labels = data.compressed, data.rows, Labels.of(data.rows)
    Y, target = np.eye(3, dtype="f4")[labels.y], np.flatnonzero(rows.is_target)

    def refit(row, weights, penalty):
        ridge = Ridge(penalty, fit_intercept=False)
        ridge.fit(design.X.astype(float), Y, weights * (np.arange(400) != row))
        return ridge.predict(design.X[[row]])[0]

    is_known = rows.labeled[target]
    smoothed = _fit_smoother(data, Y, rows.weights, target, 0.1)(Y[target])
    votes, share = neighbor_weights(data.points[target]) @ Y[target], 0.25 + data.evidence.impurity
    for at in np.r_[np.flatnonzero(is_known)[:3], np.flatnonzero(~is_known)[:3]]:
        linear = refit(target[at], rows.weights * np.where(rows.is_target, 1, 0.1), 0.03)
        expected = (1 - share) * linear + share * votes[at]
        np.testing.assert_allclose(smoothed[at], expected, atol=1e-3)


def test_two_classes_get_the_direction_of_linear_discriminant_analysis():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    X = (rng.normal(size=(400, 5)) + y[:, None]) @ rng.normal(size=(5, 5))
    coef = _discriminate(Design(X, as_rows(1.0 * y)), np.eye(2)[y], np.ones(400), 1e-9, 1.0)
    ratios = np.diff(coef)[:-1, 0] / LinearDiscriminantAnalysis().fit(X, y).coef_[0]
    np.testing.assert_allclose(ratios, abs(ratios[0]), rtol=1e-4)


def test_realigning_restores_the_scores_of_a_target_that_had_only_label_shift():
    rng = np.random.default_rng(0)
    y = np.r_[rng.integers(3, size=3000), rng.choice(3, 3000, p=[0.8, 0.2, 0])]
    X, Y = 5 * np.eye(3)[y] + rng.normal(size=(6000, 3)), np.eye(3)[y]
    scalers, in_source = (
        [StandardScaler().fit(half) for half in np.split(X, 2)],
        np.arange(6000) < 3000,
    )
    aligned = np.vstack([scalers[0].transform(X[:3000]), scalers[1].transform(X[3000:])])
    model = Ridge().fit(aligned[:3000], Y[:3000])
    naive, expected = model.predict(aligned[3000:]), model.predict(scalers[0].transform(X[3000:]))
    given = model.coef_.T, aligned, Y * in_source[:, None], ~in_source, np.zeros((3000, 3))
    assert np.abs(naive - expected).mean() > 0.2
    assert np.abs(realign(*given) + model.intercept_ - expected).mean() < 0.02


def test_a_held_out_row_plays_no_part():
    X, y = read_sensors([1 / 3] * 3, n_labels=20)[:2]
    fits = []
    for labels in y, np.where(np.arange(400) == 205, (y + 1) % 3, y):
        data, fold = measure(X, labels), Labels.of(as_rows(labels)).within(np.arange(400) != 205)
        fits.append(AlignedModel()._fit_coefficients(data, data.kernel, fold))
    np.testing.assert_array_equal(*fits)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize("drift", [0.0, 3.0])
@pytest.mark.parametrize("proportions", [[0.8, 0.2], [0.5, 0.5, 0], [0.25] * 4])
def test_a_drift_is_undone_and_label_shift_is_not(kind, drift, proportions):
    X, y, X_test, y_test = read_sensors(proportions, drift=drift)
    with_labels = LinearDiscriminantAnalysis().fit(X[200:], read_sensors(proportions, 200)[1][200:])
    assert fit(kind, X, y).score(X_test, y_test) > with_labels.score(X_test, y_test) - 0.02
    if drift and len(proportions) == 4:
        assert LogisticRegression().fit(X[:200], y[:200]).score(X_test, y_test) < 0.7


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_one_row_is_predicted_as_in_a_batch_and_after_saving(kind):
    X, y, X_test, _ = read_sensors([1 / 3] * 3, n_labels=20)
    model = fit(kind, X, y)
    assert aligned_weight(model) > 0.5
    assert "as after a change of instrument, and each class forms" in " ".join(model.decisions_)
    scores = model.decision_function(X_test)
    alone = pickle.loads(pickle.dumps(model)).decision_function(X_test[7:8])
    np.testing.assert_allclose(alone, scores[7:8], atol=1e-4)
    assert model.score(X[:200], y[:200], sample_domain=DOMAIN[:200]) > 0.97
    if kind is AutoAdaptClassifier:
        np.testing.assert_allclose(X_test @ model.coef_.T + model.intercept_, scores, atol=1e-9)


def test_a_table_with_categories_dates_and_missing_values_is_aligned_too():
    X, y, X_test, y_test = read_sensors([1 / 3] * 3)
    rng, X = np.random.default_rng(0), np.vstack([X, X_test])
    table = pd.DataFrame(np.where(rng.random(X.shape) < 0.01, np.nan, X)).add_prefix("sensor")
    table = table.assign(room=rng.choice(["a", "b"], 800), day=pd.date_range("2020", periods=800))
    model = fit(EnsembleAdaptClassifier, table[:400], y)
    assert model.score(table[400:], y_test) > 0.95


@pytest.mark.parametrize("kind", REGRESSORS)
def test_an_instruments_offset_is_removed_but_a_real_move_is_not(kind):
    X, y, X_test, y_test = read_spectra(offset=1.5)
    assert np.std(y_test) > 0.9
    assert np.sqrt(np.mean((fit(kind, X, y).predict(X_test) - y_test) ** 2)) < 0.25
    X, y, X_test, y_test = read_spectra(offset=0, move=1.5)
    model = fit(kind, X, y)
    assert not aligned_weight(model)
    assert model.predict(X_test).mean() == pytest.approx(y_test.mean(), abs=0.25)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_labels_correct_a_move_that_was_aligned_away(kind):
    X, y, X_test, y_test = read_spectra(offset=1.5, move=1.5, n_labels=20)
    assert np.sqrt(np.mean((fit(kind, X, y).predict(X_test) - y_test) ** 2)) < 0.3


@pytest.mark.parametrize("kind", REGRESSORS)
@pytest.mark.parametrize("factor", [0.15, 1])
def test_the_report_says_how_the_outcomes_differ(kind, factor):
    X, y = read_spectra(offset=0, n_labels=100)[:2]
    y = (y + 5) * np.where(DOMAIN == "new", factor, 1)
    found = re.findall(r"about (\S+) times those of", " ".join(fit(kind, X, y).decisions_))
    assert [*map(float, found)] == pytest.approx([factor] * (factor != 1), abs=0.04)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_labels_overrule_sources_that_contradict_them(kind):
    X, y, X_test, y_test = read_sensors([0.5, 0.5], n_labels=60)
    y[:200] = 1 - y[:200]
    assert fit(kind, X, y, groups=np.arange(400) // 2).score(X_test, y_test) > 0.95


def test_an_offset_that_moves_no_prediction_is_left_alone():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12))
    y = np.where(DOMAIN == "old", X[:, 0] + 0.6 * rng.normal(size=400) > 0, np.nan)
    X[100:200], y[100:200] = X[:100] * np.r_[1, [-1] * 11], y[:100]  # only the first one tells
    X[200:, 1:] += 1.8 * (-1) ** np.arange(11)
    assert measure(X, y) is None
    X[200:, 0] += 1.8
    assert measure(X, y).evidence.odds > 1


def test_overlapping_classes_that_moved_a_little_get_no_such_member():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8)) + 0.5 * (DOMAIN == "new")[:, None]
    y = np.where(DOMAIN == "old", X[:, 0] + rng.normal(size=400) > 0, np.nan)
    assert measure(X, y) is None
    X[:, 1] = 50 * (DOMAIN == "new") + 0.1 * X[:, 1]  # such as a date
    assert measure(X, y) is None
