"""One of everything that users save. Any release can run this file, which uses public names only.

python stored_things.py saved.joblib [folder of an encoder to fine-tune]
"""

import importlib
import pkgutil
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import skops.io
from sklearn.base import is_regressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import easyadapt as ea
from easyadapt import baselines, bounds, datasets, model_selection, pabi

METHODS = ("transform", "predict", "predict_proba", "decision_function", "predict_interval")


class Letters:
    def encode(self, texts):
        return [[text.count(letter) for letter in "aeiou"] for text in texts]


def numbers(task="classification", n_unlabeled=10):
    sizes = {"n_source": 40, "n_target": 20, "n_unlabeled": n_unlabeled, "n_features": 3}
    return datasets.make_shifted_domains(**sizes, task=task, random_state=0)


def texts(n_rows=60):
    rng, words = np.random.default_rng(0), ["Café", "OK!", "猫が好き", "no", "34", "😀", "good"]
    X = [" ".join(rng.choice(words, 4)) for _ in range(n_rows)]
    tags = np.array([["no" in text, "good" in text] for text in X], dtype=float)
    return X, tags, np.repeat(["source", "target"], n_rows // 2)


def table():
    """Columns of every kind, some of them spelt in ways that a later release reads otherwise."""
    rng, n = np.random.default_rng(0), 140
    amount, site = rng.uniform(0, 100, n), np.repeat(["north", "south", "new"], [50, 50, 40])
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(amount * 80, "h")
    X = pd.DataFrame(
        {
            "amount": np.where(rng.random(n) < 0.1, np.nan, amount),
            "price": [f"{x:.1f}".replace(".", ",") if x > 70 else f"${x:.1f}" for x in amount],
            "plan": ["FREE", *rng.choice(["free", "Pro", "pro", None], n - 1)],
            "size": pd.Categorical(rng.choice(["s", "m"], n), ["s", "m", "l"], ordered=True),
            "zip": rng.choice(["02139", "10001", "1.1", "1.10"], n),
            "written": days.strftime("%d/%m/%Y"),
            "short": days.strftime("%d/%m/%y"),
            "zoned": days.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "pair": [[round(x), 0.5] for x in amount],
            "note": texts(n)[0],
            "row_id": np.arange(n),
            "site": site,
        }
    )
    return X, np.exp(amount / 30 + (site == "new") + 0.2 * rng.normal(size=n))


def fit_models():
    """Each model with rows to ask it about."""
    models = [
        ea.EasyAdapt(add_constant=True),
        ea.EasyAdaptPlusPlus(),
        ea.EasyAdaptClassifier(),
        ea.EasyAdaptRegressor(),
        ea.CoRegularizedClassifier("log_loss"),
        ea.CoRegularizedRegressor(),
        ea.AutoAdaptClassifier(),
        ea.AutoAdaptRegressor(),
        ea.CWBPPClassifier(LogisticRegression()),
    ]
    learners = [LogisticRegression(), Ridge()] * 3
    models += [getattr(baselines, n)(m) for n, m in zip(baselines.__all__, learners, strict=True)]
    for model in models:
        task = "regression" if is_regressor(model) else "classification"
        X, y, domain = numbers(task, 0 if hasattr(model, "transform") else 10)
        yield type(model).__name__, model.fit(X, y, sample_domain=domain), X

    X, y, domain = numbers()
    scoring, cv = model_selection.make_domain_scorer(), model_selection.TargetKFold(2)
    search = GridSearchCV(ea.CoRegularizedClassifier(), {"C": [0.1, 1]}, cv=cv, scoring=scoring)
    yield "search", search.fit(X, y, sample_domain=domain, groups=domain), X
    stream = ea.EasyAdaptRegressor(SGDRegressor(random_state=0))
    yield "stream", stream.partial_fit(X, X[:, 0] + 5, sample_domain=domain), X
    sites = ea.EasyAdaptRegressor(Ridge()).fit(X, X[:, 0], sample_domain=np.arange(70) % 10 - 1)
    yield "sites", sites, X
    X, tags, domain = texts()
    words = ea.CoRegularizedClassifier(preprocessor=TfidfVectorizer())
    yield "vectoriser", words.fit(X, tags[:, 0], sample_domain=domain), X
    if hasattr(ea, "EnsembleAdaptRegressor"):
        yield from fit_models_of_raw_data()
    if hasattr(ea, "ModelAdaptRegressor"):
        yield from fit_adapters(words)
        yield from fit_models_with_options()


def fit_adapters(of_words):
    X, tags, _ = texts()
    yield "ModelAdaptClassifier", ea.ModelAdaptClassifier(of_words).fit(X, tags[:, 0]), X
    renamed = np.where(np.arange(60) < 40, np.where(tags[:, 0], "bad", "fine"), None)
    yield "adapter with a label mapping", ea.ModelAdaptClassifier(of_words).fit(X, renamed), X
    yield "adapter without labels", ea.ModelAdaptClassifier(of_words).fit(X, None), X
    source = make_pipeline(TfidfVectorizer(), Ridge()).fit(X, tags[:, 1])
    yield "adapter for numbers from text", ea.ModelAdaptRegressor(source).fit(X, tags @ [1, 2]), X
    X, y, _ = numbers("regression", 0)
    source = Ridge().fit(X, y)
    yield "ModelAdaptRegressor", ea.ModelAdaptRegressor(source).fit(X, y + 1), X
    noise = np.random.default_rng(0).normal(size=len(y))
    yield (
        "adapter of a useless model",
        ea.ModelAdaptRegressor(Ridge().fit(X, y * 0)).fit(X, noise),
        X,
    )
    X, y = table()
    X = X[["amount", "size", "zip", "zoned"]].fillna({"amount": 50})
    columns = make_column_transformer(("passthrough", ["amount"]), (OneHotEncoder(), ["zip"]))
    source = make_pipeline(columns, Ridge()).fit(X, y)
    yield "adapter with dates", ea.ModelAdaptRegressor(source).fit(X[:90], 2 * y[:90]), X
    source = make_pipeline(columns, LogisticRegression()).fit(X, np.digitize(y, [3, 12]))
    model = ea.ModelAdaptClassifier(source, scoring="f1_macro")
    yield "adapter of a table", model.fit(X[:60], np.digitize(y[:60], [4, 10])), X


def fit_models_with_options():
    (X, y), roles = table(), {"domain_column": "site", "target_domain": "new"}
    X = X[["amount", "plan", "zip", "zoned", "site"]]
    by_name = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["zip", "site"]))
    learners = [
        ("boosting", HistGradientBoostingRegressor(max_iter=5)),
        ("tree", DecisionTreeRegressor(max_depth=3)),
        ("by_name", make_pipeline(by_name, Ridge())),
    ]
    yield "estimators", ea.EnsembleAdaptRegressor(estimators=learners, **roles).fit(X, y), X
    related = {"groups": np.arange(len(y)) // 2, "times": np.arange(len(y))}
    yield "groups and times", ea.EnsembleAdaptRegressor(**roles).fit(X, y, **related), X
    names = np.where(
        X["site"] == "new", np.where(y > 9, "dear", "cheap"), np.where(y > 6, "a", "b")
    )
    yield "label mapping of a table", ea.EnsembleAdaptClassifier(**roles).fit(X, names), X
    X = X.assign(note=texts(len(X))[0])
    yield "fields and text", ea.AutoAdaptClassifier(**roles).fit(X, names), X


def detach_adapters(models):
    """Each part with its source model, and what the whole adapter says of some rows."""
    return {
        name: (model.detach(X[:20]), model.source_model, X, answers)
        for name, (model, X, answers) in models.items()
        if hasattr(model, "detach")
    }


def fine_tune(folder):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=260)
    X = [f"{['up w0 down', 'down w0 up'][k]} w{rng.integers(40)} w{rng.integers(40)}" for k in y]
    model = ea.AutoAdaptClassifier(encoder=folder, fine_tune=True)
    model.fit(X, y, sample_domain=np.where(np.arange(260) < 200, "source", "target"))
    return {"models": {"fine-tuned": (model, X, ask(model, X))}, "records": {}}


def public_names():
    """Pickle stores a class or a function as its module's path."""
    names = [module.name for module in pkgutil.iter_modules(ea.__path__) if module.name[0] != "_"]
    modules = [ea, *(importlib.import_module(f"easyadapt.{name}") for name in names)]
    return {(m.__name__, name): getattr(m, name) for m in modules for name in m.__all__}


def fit_models_of_raw_data():
    X, tags, domain = texts()
    new = ["CAFE 56 😀", "", "no " * 300, *X]
    model = ea.AutoAdaptClassifier(encoder=Letters(), scoring="f1")
    yield "encoder", model.fit(X, tags[:, 0], sample_domain=domain), new
    yield "several labels", ea.AutoAdaptClassifier().fit(X, tags, sample_domain=domain), new
    (X, y), roles = table(), {"domain_column": "site", "target_domain": "new"}
    model = ea.EnsembleAdaptRegressor(encoder=Letters(), **roles)
    yield "EnsembleAdaptRegressor", model.fit(X, y), X
    classes = np.digitize(y, [3, 12])
    yield "EnsembleAdaptClassifier", ea.EnsembleAdaptClassifier(**roles).fit(X, classes), X
    X, y, domain = numbers()
    yield (
        "few rows",
        ea.EnsembleAdaptClassifier().fit(X[25:45], y[25:45], sample_domain=domain[25:45]),
        X,
    )


def make_records():
    X, y, domain = numbers()
    learner, few = LogisticRegression(), {"methods": ["pooled", "EA"], "cv": 2}
    assumed = {"divergence": 0.2, "eta_source": 0, "nu_source": 0.1, "nu_target": 0.1}
    native = ea.CoRegularizedClassifier("log_loss").fit(X, y, sample_domain=domain)
    yield "comparison", model_selection.compare_methods(learner, X, y, domain, **few)
    yield (
        "curve",
        model_selection.target_learning_curve(learner, X, y, domain, n_labels=[4, 8], **few),
    )
    yield "ranking", pabi.rank_sources(learner, X, y, domain, n_resamples=20)
    yield "bounds", bounds.model_bounds(native, X, y, domain, **assumed)
    if hasattr(model_selection, "column_shifts"):
        from easyadapt.labeling import review_threshold

        yield "shifts", model_selection.column_shifts(X, domain)
        yield "review", review_threshold(native, X, y, domain, accuracy=0.6, confidence=0.7)
    if hasattr(ea, "ModelAdaptRegressor"):
        from easyadapt.labeling import flag_threshold

        related = {"groups": np.arange(len(y)) // 2}
        yield "flags", flag_threshold(native, X, y, domain, pos_label=1, recall=0.6, **related)


def ask(model, X, methods=METHODS):
    """All that a model says of these rows, and of itself."""
    found = {
        name: getattr(model, name) for name in ("coef_", "domain_coef_") if hasattr(model, name)
    }
    for method in filter(lambda method: hasattr(model, method), methods):
        of_target = method == "predict_interval" and hasattr(X, "site")
        found[method] = getattr(model, method)(X[X["site"] == "new"] if of_target else X)
    return found


def read(record):
    parts = list(record) if hasattr(record, "__len__") else [record]
    return [
        {name: x for name, x in vars(part).items() if isinstance(x, float) and name[0] != "_"}
        for part in parts
    ]


def make_everything():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        models = {name: (model, X, ask(model, X)) for name, model, X in fit_models()}
        is_recent = hasattr(ea, "ModelAdaptRegressor")  # skops and detach came with it
        self_tuning = {
            name: model
            for name, (model, _, _) in models.items()
            if is_recent and hasattr(model, "decisions_")
        }
        return {
            "models": models,
            "parts": detach_adapters(models),
            "skops": {name: skops.io.dumps(model) for name, model in self_tuning.items()},
            "names": public_names() if is_recent else {},
            "records": {name: (record, read(record)) for name, record in make_records()},
            "copies": ea.duplicate_unlabeled(*numbers()),
        }


if __name__ == "__main__":
    import stored_things  # under this name, so that another process finds the encoder

    file, *encoder = sys.argv[1:]
    things = stored_things.fine_tune(*encoder) if encoder else stored_things.make_everything()
    joblib.dump(things | {"saved by": Path(ea.__file__)}, file)
