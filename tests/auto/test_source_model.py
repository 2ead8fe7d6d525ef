"""A source model is believed until the rows speak against it, and may not change unnoticed."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import xgboost
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from easyadapt import AutoAdaptRegressor, ModelAdaptClassifier, ModelAdaptRegressor
from easyadapt.labeling import flag_threshold, review_threshold
from easyadapt.model_selection import compare_methods

X = np.random.default_rng(0).normal(size=(6000, 4))
Y = X @ [1, 2, 0, 0]


def classes(log_odds):
    return (np.random.default_rng(1).random(len(log_odds)) < expit(log_odds)).astype(int)


@pytest.mark.parametrize("n_labels", [30, 100, 400])
def test_a_weak_but_right_model_is_kept(n_labels):
    y = classes(0.25 * X.sum(axis=1) - 1.5)
    source = LogisticRegression().fit(X[:3000], y[:3000])
    before = roc_auc_score(y[:3000], source.decision_function(X[:3000]))
    for rows in np.arange(3000, 3000 + 3 * n_labels).reshape(3, -1):
        adapter = ModelAdaptClassifier(source).fit(X[rows], y[rows])
        assert adapter.class_mapping_ is not None
        assert roc_auc_score(y[:3000], adapter.decision_function(X[:3000])) > before - 0.04


def test_ten_labels_of_one_class_do_not_overturn_a_model():
    y = classes(Y)
    source = LogisticRegression().fit(X[:3000], y[:3000])
    rows = 3000 + np.r_[np.flatnonzero(y[3000:] & (Y[3000:] < 0.5))[:9], y[3000:].argmin()]
    adapter = ModelAdaptClassifier(source).fit(X[rows], y[rows])
    assert adapter.score(X[:3000], y[:3000]) > source.score(X[:3000], y[:3000]) - 0.04


@pytest.mark.parametrize("mark", [-1, 999, "Unlabelled", "tbd", "none"])
@pytest.mark.parametrize("n_labels", [0, 40])
def test_a_mark_for_unlabelled_rows_is_not_learnt(mark, n_labels):
    y = (Y[:100] > 0) * 1 if isinstance(mark, int) else np.where(Y[:100] > 0, "up", "down")
    marked, source = (
        [*y[:n_labels], *[mark] * (100 - n_labels)],
        LogisticRegression().fit(X[:100], y),
    )
    for model in source, SimpleNamespace(predict=source.predict):
        with pytest.raises(ValueError, match=f"unlabeled_label={mark!r}"):
            ModelAdaptClassifier(model).fit(X[:100], marked)
    adapter = ModelAdaptClassifier(source, unlabeled_label=mark).fit(X[:100], marked)
    assert adapter.score(X[:100], y) > 0.9


def test_a_class_of_the_source_model_is_no_mark():
    y = np.array(["down", "unknown", "up"])[np.digitize(Y[:90], [-1, 1])]
    adapter = ModelAdaptClassifier(LogisticRegression().fit(X[:90], y)).fit(X[:90], y)
    assert adapter.classes_.tolist() == ["down", "unknown", "up"]


class Service:
    """Counts its calls, and renews a token now and then."""

    def __init__(self):
        self.slope, self.token, self.calls = 2.0, "first", []

    def predict(self, X):
        self.calls.append(len(X))
        return self.slope * X[:, 1]


@pytest.mark.parametrize(
    "source",
    [
        Ridge(),
        make_pipeline(StandardScaler(), Ridge()),
        RandomForestRegressor(5),
        LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1),
        xgboost.XGBRegressor(n_estimators=10, n_jobs=1),
        AutoAdaptRegressor(),
    ],
    ids=lambda source: type(source).__name__,
)
@pytest.mark.filterwarnings("ignore:No sample_domain", "ignore:X does not have valid feature")
def test_a_refit_in_place_is_refused_also_after_saving(source):
    adapter = ModelAdaptRegressor(source.fit(X[:300], Y[:300])).fit(X[300:340], Y[300:340])
    loaded = pickle.loads(pickle.dumps(adapter))
    assert_allclose(loaded.predict(X[:5]), adapter.predict(X[:5]))
    for stale in adapter, loaded:
        stale.source_model.fit(X[:300], Y[:300] + 5)
        for model in stale, pickle.loads(pickle.dumps(stale)):
            with pytest.raises(ValueError, match="source_model has changed"):
                model.predict(X[:5])
    assert adapter.fit(X[300:340], Y[300:340]).score(X, Y) > 0.7


def test_other_changes_in_place_are_refused():
    stream, service, fresh = SGDRegressor().fit(X, Y), Service(), Ridge().fit(X, Y)
    behind = SimpleNamespace(predict=lambda X: fresh.predict(X))
    adapters = [ModelAdaptRegressor(m).fit(X[:40], Y[:40]) for m in (stream, service, behind)]
    adapters.append(pickle.loads(pickle.dumps(ModelAdaptRegressor(fresh).fit(X[:40], Y[:40]))))
    stream.partial_fit(X, -Y)
    service.slope = 3.0
    fresh.coef_ *= 2
    adapters[-1].source_model.fit(X, -Y)  # before its first use
    for adapter in adapters:
        with pytest.raises(ValueError, match="source_model has changed"):
            adapter.predict(X[:5])


def test_a_service_is_probed_only_after_a_change_and_keeps_working_if_it_predicts_alike():
    service = Service()
    one, other = (ModelAdaptRegressor(service).fit(X[:40], Y[:40]) for _ in range(2))
    service.calls.clear()
    expected, *_ = (adapter.predict(X[:3]) for adapter in (one, other, one, other))
    assert service.calls == [3] * 4
    service.token = "second"
    assert_allclose([one.predict(X[:3]), one.predict(X[:3])], [expected] * 2)
    assert service.calls[4:] == [20, 3, 3]
    assert X[0].tobytes() not in pickle.dumps(one)


def partly_labelled(y, n_labels=200):
    return np.where(np.arange(len(y)) < n_labels, y, np.nan)


def test_a_model_that_was_trained_on_the_labelled_rows_is_refused():
    y = classes(Y[:1200])
    source = ExtraTreesClassifier(20, random_state=0).fit(X[:200], y[:200])
    with pytest.raises(ValueError, match="source_model seems to have been trained on the labelled"):
        ModelAdaptClassifier(source).fit(X[:1200], partly_labelled(y))
    seen = np.arange(1200) < 200
    ModelAdaptClassifier(source).fit(X[:1200], partly_labelled(y, 300), chosen=seen)


@pytest.mark.filterwarnings("ignore:The unlabelled rows seem")
@pytest.mark.parametrize("C", [0.003, 1])  # the first is too modest
def test_label_shift_is_not_taken_for_that(C):
    y = classes(2 * Y)
    source = LogisticRegression(C=C).fit(X[4000:], y[4000:])
    rows = np.r_[:300, 300 + np.flatnonzero(y[300:4000] | (np.arange(3700) % 10 == 0))]
    adapter = ModelAdaptClassifier(source).fit(X[rows], partly_labelled(y[rows], 300))
    assert adapter.pool_mismatch_


def test_each_result_states_the_assumption():
    y = classes(Y)
    adapter = ModelAdaptClassifier(LogisticRegression().fit(X[100:], y[100:]))
    given = X[:40], y[:40]
    for result in (
        adapter.fit(*given).decisions_,
        review_threshold(adapter, *given),
        flag_threshold(adapter, *given, pos_label=1, recall=0.8),
        compare_methods(adapter, *given, cv=2),
    ):
        assert "assumes that source_model was not trained" in " ".join(str(result).split())


class Scribbler:
    def predict(self, X):
        predicted = X["size"].to_numpy(copy=True)
        X.iloc[:, 0] = 0.0
        return predicted


def test_a_source_model_that_writes_to_its_input_leaves_new_rows_alone():
    X = pd.DataFrame({"size": np.arange(20.0), "kind": ["a", "b"] * 10})
    adapter, new = ModelAdaptRegressor(Scribbler()).fit(X.copy(), None), X.copy()
    assert_allclose(adapter.predict(new), X["size"])
    assert new.equals(X)


class Picky:
    """Takes nothing but the frame that it was first given."""

    def predict(self, X):
        self.schema = getattr(self, "schema", str(X.dtypes))
        assert str(X.dtypes) == self.schema
        days = np.array([moment.day for moment in X["at"]])
        return np.asarray(X["n"]) + days + np.array([len(text) for text in X["note"]])


def bookings(library):
    table = pd.DataFrame({"n": np.arange(40) % 7, "note": [" Two  words ", "007"] * 20})
    table["plan"] = pd.Categorical(["free", "pro"] * 20)
    table["at"] = pd.date_range("2024-01-01 23:30", periods=40, tz="Europe/Paris")
    return pl.from_pandas(table) if library is pl else table


def test_it_gets_each_column_as_fit_saw_it():
    table = bookings(pd)
    adapter = ModelAdaptRegressor(Picky()).fit(table, None)
    other = table.astype({"n": float, "plan": str}).assign(more=1).iloc[:, ::-1]
    for rows in table, other, table.to_dict("records"):
        assert_allclose(adapter.predict(rows), Picky().predict(table))


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_part_keeps_only_the_columns_of_fit_and_saves_with_skops(library):
    table, source = bookings(library), Picky()
    adapter = ModelAdaptRegressor(source).fit(table, None)
    wider = bookings(pd).assign(secret="hidden value")
    file = skops.io.dumps(part := adapter.detach(wider))
    assert b"hidden value" not in pickle.dumps(part)
    part = skops.io.loads(file, trusted=skops.io.get_untrusted_types(data=file))
    assert_allclose(part.attach(source).predict(table), source.predict(table))


def test_a_part_gives_a_series_back_as_a_series():
    texts = pd.Series(["a", "bb", "ccc"] * 5, index=np.arange(15) + 77_777)
    source = SimpleNamespace(predict=lambda X: X.str.len())
    file = skops.io.dumps(ModelAdaptRegressor(source).fit(texts, None).detach(texts))
    part = skops.io.loads(file, trusted=skops.io.get_untrusted_types(data=file))
    assert part.attach(source).predict(texts[:3]).tolist() == [1, 2, 3]


def test_a_bare_booster_and_a_tensor_serve():
    booster = xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y), 5)
    adapter = ModelAdaptRegressor(booster).fit(X[:20], None)
    assert_allclose(adapter.predict(X[:9]), booster.inplace_predict(X[:9]))

    def as_tensor(X):
        tensor = SimpleNamespace(tolist=X[:, 0].tolist)
        tensor.detach = tensor.cpu = lambda: tensor
        return tensor

    adapter = ModelAdaptRegressor(SimpleNamespace(predict=as_tensor)).fit(X[:20], None)
    assert_allclose(adapter.predict(X[:9]), X[:9, 0])
