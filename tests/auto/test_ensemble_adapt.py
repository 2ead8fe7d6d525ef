import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.metrics import balanced_accuracy_score, r2_score

from easyadapt import EnsembleAdaptClassifier, EnsembleAdaptRegressor

pytestmark = pytest.mark.filterwarnings("ignore:The unlabelled rows seem")
N_SOURCE, N_LABELED = 400, 60


def make_table(n_rows, seed):
    """A frame as it might be read, and the signal in it."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            "plan": rng.choice(["free", "pro", "team"], n_rows),
            "extra": rng.normal(size=n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n_rows), "D"),
            "ticket": [f"T{seed}-{i}" for i in range(n_rows)],
        }
    )
    signal = (X["size"] + 1.5 * (X["plan"] == "pro") - 0.5).to_numpy()
    X.loc[::29, "plan"] = None
    return X, signal, rng


def make_task(n_labeled=N_LABELED):
    """Training rows with their signal and domains, and the same for 1,000 new target rows."""
    X, signal, rng = make_table(N_SOURCE + n_labeled, 0)
    domain = np.where(np.arange(len(X)) < N_SOURCE, rng.choice(["a", "b"], len(X)), "target")
    return X, signal, domain, rng, *make_table(1000, 1)[:2]


@pytest.fixture(scope="module")
def regressor():
    """The target has a level of its own, and an effect of "extra" that the sources lack."""
    X, signal, domain, rng, X_new, signal_new = make_task()
    y = signal + (domain == "target") * (3 + X["extra"]) + 0.3 * rng.normal(size=len(X))
    model = EnsembleAdaptRegressor(domain_column="site").fit(X.assign(site=domain), y)
    return model, X_new, signal_new + 3 + X_new["extra"].to_numpy(), (X, y, domain)


def test_it_learns_the_targets_own_part_better_than_pooled_boosting(regressor):
    model, X_new, truth, (X, y, domain) = regressor

    def for_boosting(X, in_target):
        return np.c_[X["size"], X["extra"], X["plan"] == "pro", in_target]

    pooled = HistGradientBoostingRegressor().fit(for_boosting(X, domain == "target"), y)
    rival = pooled.score(for_boosting(X_new, np.ones(1000)), truth)
    assert 1 - model.score(X_new, truth) < 0.6 * (1 - rival)
    assert sum(candidate["weight"] for candidate in model.candidates_) == pytest.approx(1)
    assert "1 ignored as identifiers ('ticket')" in model.decisions_[0]


def test_a_source_row_is_predicted_as_one(regressor):
    model, X_new, truth, _ = regressor
    assert r2_score(truth - 3 - X_new["extra"], model.predict(X_new.assign(site="a"))) > 0.85
    with pytest.raises(ValueError, match="elsewhere"):
        model.predict(X_new, sample_domain="elsewhere")


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_columns_are_matched_by_name_in_any_frame(regressor, convert):
    model, X = regressor[0], regressor[1][:20]
    shuffled = X.assign(site="target", note=1).iloc[:, ::-1]
    assert_allclose(model.predict(convert(shuffled)), model.predict(X))
    with pytest.raises(ValueError, match="lacks the columns 'plan'"):
        model.predict(convert(shuffled.drop(columns="plan")))


def test_arrow_threads_and_a_pickle_give_the_same_model(regressor):
    model, X_new, _, (X, y, domain) = regressor
    other = clone(model).set_params(n_jobs=2).fit(pa.Table.from_pandas(X.assign(site=domain)), y)
    assert_allclose(pickle.loads(pickle.dumps(other)).predict(X_new), model.predict(X_new))


def test_the_model_keeps_no_identifier(regressor):
    assert b"T0-" not in pickle.dumps(regressor[0])


def test_odd_new_rows_get_sane_predictions(regressor):
    model, X_new, truth, _ = regressor
    odd = X_new[:4].assign(size=[np.inf, 1e300, np.nan, 0], plan="unseen", day=None, extra=None)
    assert (np.abs(model.predict(odd) - truth.mean()) < 6 * truth.std()).all()


@pytest.mark.parametrize("with_domains", [False, True])
def test_inspection_shows_what_matters_in_the_target(regressor, with_domains):
    model, X, truth = regressor[0], regressor[1][:100], regressor[2][:100]
    X = X.assign(site="target") if with_domains else X
    found = permutation_importance(model, X, truth, n_repeats=1, random_state=0).importances_mean
    assert set(X.columns[found > 0.1]) == {"size", "plan", "extra"}
    curve = partial_dependence(model, X, ["extra"], grid_resolution=3)
    slope = np.polyfit(curve["grid_values"][0], curve["average"][0], 1)[0]
    assert slope == pytest.approx(1, abs=0.25)


def test_probabilities_are_near_the_truth_and_can_be_drawn():
    X, signal, domain, rng, X_new, signal_new = make_task(100)
    y = np.where(rng.random(len(X)) < expit(2 * signal - (domain == "target")), "yes", "no")
    model = EnsembleAdaptClassifier().fit(X, y, sample_domain=domain)
    assert np.abs(model.predict_proba(X_new)[:, 1] - expit(2 * signal_new - 1)).mean() < 0.08
    display = PartialDependenceDisplay.from_estimator(
        model,
        X_new.dropna()[:50],
        ["size", "plan"],
        categorical_features=["plan"],
        grid_resolution=3,
    )
    assert (np.diff(display.pd_results[0]["average"][0]) > 0).all()
    assert display.pd_results[1]["average"][0].argmax() == 1  # "pro"


@pytest.mark.parametrize(("damage", "least"), [("flipped", 0.85), ("shuffled", 0.8)])
def test_a_bad_source_does_little_harm(damage, least):
    X, signal, domain, rng, X_new, signal_new = make_task()
    y, in_source = signal > 0, domain != "target"
    y[in_source] = ~y[in_source] if damage == "flipped" else rng.permutation(y[in_source])
    model = EnsembleAdaptClassifier().fit(X, y, sample_domain=domain)
    assert model.score(X_new, signal_new > 0) > least


@pytest.mark.parametrize(("n_labeled", "shift"), [(0, 0), (5, 2)])
def test_few_labels_or_none(n_labeled, shift):
    X, signal, domain, rng, X_new, signal_new = make_task(20)
    y = signal + shift * (domain == "target") + 0.2 * rng.normal(size=len(X))
    y[N_SOURCE + n_labeled :] = np.nan
    model = EnsembleAdaptRegressor().fit(X, y, sample_domain=domain)
    assert model.score(X_new, signal_new + shift) > 0.85


def test_a_target_that_is_a_multiple_of_the_sources():
    X, signal, domain, rng, X_new, signal_new = make_task(20)
    y = np.exp(0.7 * signal + 0.1 * rng.normal(size=len(X))) * np.where(domain == "target", 3, 1)
    model = EnsembleAdaptRegressor().fit(X, y, sample_domain=domain)
    assert "logarithm" in model.decisions_[1]
    assert np.median(np.abs(model.predict(X_new) / (3 * np.exp(0.7 * signal_new)) - 1)) < 0.12


def test_a_column_that_only_the_target_has_and_one_that_it_lacks():
    X, signal, domain, rng, X_new, signal_new = make_task()
    in_target = domain == "target"
    y = signal + in_target * 2 * X["extra"] + 0.3 * rng.normal(size=len(X))
    X = X.assign(extra=X["extra"].where(in_target), day=X["day"].mask(in_target))
    model = EnsembleAdaptRegressor().fit(X, y, sample_domain=domain)
    assert model.score(X_new.assign(day=None), signal_new + 2 * X_new["extra"]) > 0.9


class LengthEncoder:
    def encode(self, texts):
        return np.array([[len(text), 1.0] for text in texts])


def test_free_text_and_its_encoder_are_used():
    rng = np.random.default_rng(0)
    words = rng.choice([f"w{i:02}" for i in range(40)], (500, 12))
    lengths, is_late = rng.integers(4, 12, 500), rng.random(500) < 0.5
    notes = [
        " ".join([*row[:n], "late" if late else "fine"])
        for row, n, late in zip(words, lengths, is_late, strict=True)
    ]
    X, y = pd.DataFrame({"note": notes, "x": rng.normal(size=500)}), 2.0 * is_late + lengths / 2
    domain = ["source"] * 270 + ["target"] * 30
    model = EnsembleAdaptRegressor(encoder=LengthEncoder()).fit(
        X[:300], y[:300], sample_domain=domain
    )
    assert model.score(X[300:], y[300:]) > 0.9


def test_scoring_and_class_prior_move_the_decisions():
    X, signal, domain, rng, X_new, signal_new = make_task()
    y, y_new = (s + rng.logistic(size=len(s)) / 2 > 2 for s in (signal, signal_new))
    plain, balanced, told = (
        EnsembleAdaptClassifier(**options).fit(X, y, sample_domain=domain)
        for options in ({}, {"scoring": "balanced_accuracy"}, {"class_prior": [0.5, 0.5]})
    )
    assert_allclose(balanced.predict_proba(X_new), plain.predict_proba(X_new))
    scores = [balanced_accuracy_score(y_new, m.predict(X_new)) for m in (plain, balanced, told)]
    assert min(scores[1:]) > scores[0] + 0.05


@pytest.mark.filterwarnings("ignore:The labelled target rows lack")
def test_classes_of_one_row_and_classes_of_one_domain():
    X, signal, domain, _, X_new, signal_new = make_task()
    y = np.where(signal > 0, "high", "low").astype(object)
    y[0], y[-1] = "only in a source", "only in the target"
    model = EnsembleAdaptClassifier().fit(X, y, sample_domain=domain)
    assert_array_equal(model.classes_, sorted(set(y)))
    assert model.score(X_new, np.where(signal_new > 0, "high", "low")) > 0.9


def test_copies_among_the_sources_do_not_flatter_the_held_out_error():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(100, 8)), (4, 1)), np.tile(rng.integers(2, size=100), 4)
    model = EnsembleAdaptClassifier().fit(X, y, sample_domain=np.arange(400) // 200)
    assert min(record["held_out_error"] for record in model.candidates_) > 0.3
