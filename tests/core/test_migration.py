"""What the first release saved opens whole, also once its class has grown.

Running this file adds the searches, pipelines and records that are not saved yet.
"""

import inspect
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone, is_regressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV

import easyadapt as ea
from easyadapt.bounds import model_bounds
from easyadapt.datasets import make_shifted_domains
from easyadapt.model_selection import (
    TargetKFold,
    compare_methods,
    make_domain_scorer,
    target_learning_curve,
)
from easyadapt.pabi import rank_sources

SAVED = Path(__file__).parents[1] / "fixtures" / f"scikit-learn-{sklearn.__version__}"
COMPOSITES = SAVED / "composites.pickle"
pytestmark = pytest.mark.skipif(not SAVED.is_dir(), reason=f"nothing was saved under {SAVED.name}")


def rows(**options):
    sizes = {"n_source": 40, "n_target": 20, "n_unlabeled": 10, "n_features": 2}
    return make_shifted_domains(**sizes | options, random_state=0)


def make_composites():
    X, y, domain = rows()
    search = GridSearchCV(
        ea.CoRegularizedClassifier(),
        {"C": [0.1, 1]},
        cv=TargetKFold(2),
        scoring=make_domain_scorer(),
    ).fit(X, y, sample_domain=domain, groups=domain)
    texts = ["good film", "bad film", "good book", "bad book"]
    text = ea.CoRegularizedClassifier(preprocessor=TfidfVectorizer())
    text.fit(texts, list("abab"), sample_domain=[1, 1, -1, -1])
    sites = ea.EasyAdaptRegressor(Ridge()).fit(X, X[:, 0], sample_domain=np.arange(70) % 10 - 1)
    stream = ea.EasyAdaptRegressor(SGDRegressor(random_state=0))
    stream.partial_fit(X, X[:, 0] + 5, sample_domain=domain)
    models = {
        "search": (search, X),
        "text": (text, texts),
        "sites": (sites, X),
        "stream": (stream, X),
    }
    few = {"methods": ["pooled", "EA"], "cv": 2}
    assumed = {"divergence": 0.2, "eta_source": 0, "nu_source": 0.1, "nu_target": 0.1}
    records = {
        "comparison": compare_methods(LogisticRegression(), X, y, domain, **few),
        "curve": target_learning_curve(LogisticRegression(), X, y, domain, n_labels=[4, 8], **few),
        "ranking": rank_sources(LogisticRegression(), X, y, domain, n_resamples=20),
        "bounds": model_bounds(search.best_estimator_, X, y, domain, **assumed),
    }
    return {
        "models": {name: (model, X, model.predict(X)) for name, (model, X) in models.items()},
        "records": {name: (record, public_numbers(record)) for name, record in records.items()},
        "copies": ea.duplicate_unlabeled(X, y, domain),
    }


def public_numbers(record):
    parts = list(record) if hasattr(record, "__len__") else [record]
    return [
        {k: v for k, v in vars(part).items() if isinstance(v, float) and not k.startswith("_")}
        for part in parts
    ]


def gain_a_parameter(monkeypatch, cls):
    """Make ``cls`` what a later release might: one more argument, which ``__init__`` stores."""

    old = cls.__init__

    def new(self, *args, novelty="default", **kwargs):
        old(self, *args, **kwargs)
        self.novelty = novelty

    signature = inspect.signature(old)
    extra = inspect.Parameter("novelty", inspect.Parameter.KEYWORD_ONLY, default="default")
    new.__signature__ = signature.replace(parameters=[*signature.parameters.values(), extra])
    monkeypatch.setattr(cls, "__init__", new)


@pytest.mark.parametrize("path", sorted(SAVED.glob("*.joblib")), ids=lambda path: path.stem)
def test_a_saved_model_survives_a_new_parameter(path, monkeypatch):
    gain_a_parameter(monkeypatch, type(joblib.load(path)["model"]))
    saved = joblib.load(path)
    model, method = saved["model"], next(iter(saved["responses"]))
    response = getattr(model, method)(saved["X"], sample_domain=saved["sample_domain"])
    assert_allclose(response, saved["responses"][method], atol=1e-12)
    assert model.get_params()["novelty"] == "default"
    assert repr(model) == repr(clone(model))
    task = "regression" if is_regressor(model) else "classification"
    X, y, domain = rows(task=task, n_unlabeled=0)
    assert model.fit(X, y, sample_domain=domain).n_features_in_ == 2


def test_a_saved_search_survives_new_parameters_in_all_its_parts(monkeypatch):
    for cls in (ea.CoRegularizedClassifier, TargetKFold, type(make_domain_scorer())):
        gain_a_parameter(monkeypatch, cls)
    search = joblib.load(COMPOSITES)["models"]["search"][0]
    assert search.cv.novelty == search.scoring.novelty == search.scorer_.novelty == "default"
    assert "TargetKFold" in repr(search)
    X, y, domain = rows()
    assert clone(search).fit(X, y, sample_domain=domain, groups=domain).best_score_ > 0.5


@pytest.mark.parametrize("name", ["search", "text", "sites", "stream"])
def test_a_saved_composite_predicts_as_it_did(name):
    model, X, expected = joblib.load(COMPOSITES)["models"][name]
    assert model.predict(X).tolist() == pytest.approx(expected.tolist())


def test_a_saved_stream_and_saved_copies_can_be_used_further():
    saved = joblib.load(COMPOSITES)
    stream, X, before = saved["models"]["stream"]
    stream.partial_fit(X, X[:, 0] + 5, sample_domain="target")
    assert np.abs(stream.predict(X) - X[:, 0] - 5).mean() < np.abs(before - X[:, 0] - 5).mean()
    X, y, domain = saved["copies"]
    assert not ea.EasyAdaptPlusPlus().fit_transform(X, y, sample_domain=domain)[-1, :2].any()


@pytest.mark.parametrize("name", ["comparison", "curve", "ranking", "bounds"])
def test_a_saved_record_prints_and_keeps_its_numbers(name):
    record, numbers = joblib.load(COMPOSITES)["records"][name]
    assert any(map(str.isdigit, str(record)))
    for now, then in zip(public_numbers(record), numbers, strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then, nan_ok=True)


def test_a_record_gains_fields_with_their_defaults():
    from easyadapt._core import restore_state

    @dataclass(frozen=True)
    class Record:
        old: int
        flag: bool = True
        notes: list = field(default_factory=list)

    record = object.__new__(Record)
    restore_state(record, {"old": 1})
    assert record == Record(1)


if __name__ == "__main__" and not COMPOSITES.exists():
    joblib.dump(make_composites(), COMPOSITES, compress=3)
