"""Programs and stored models outlive releases. Run this file to pin what is new."""

import ast
import importlib
import inspect
import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone
from sklearn.linear_model import LogisticRegression, Ridge

import easyadapt
from easyadapt import baselines
from easyadapt.datasets import make_shifted_domains

FIXTURES = Path(__file__).parent / "fixtures"
SIGNATURES = FIXTURES / "signatures.json"
SAVED = FIXTURES / f"scikit-learn-{sklearn.__version__}"
SAVED_TEXT = SAVED / "text" / "model.joblib"
SUBMODULES = [
    "baselines",
    "bootstrap",
    "bounds",
    "datasets",
    "distributed",
    "labeling",
    "linear",
    "model_selection",
    "pabi",
]
ESTIMATORS = {
    type(estimator).__name__: estimator
    for estimator in [
        easyadapt.EasyAdapt(add_constant=True),
        easyadapt.EasyAdaptPlusPlus(),
        easyadapt.EasyAdaptClassifier(),
        easyadapt.EasyAdaptRegressor(),
        easyadapt.CoRegularizedClassifier("log_loss"),
        easyadapt.CoRegularizedRegressor(),
        easyadapt.AutoAdaptClassifier(),
        easyadapt.AutoAdaptRegressor(),
        easyadapt.EnsembleAdaptClassifier(),
        easyadapt.EnsembleAdaptRegressor(),
        easyadapt.CWBPPClassifier(LogisticRegression()),
        *(
            getattr(baselines, name)(learner)
            for name, learner in zip(
                baselines.__all__, [LogisticRegression(), Ridge()] * 3, strict=True
            )
        ),
    ]
}


def public_objects():
    for module in [easyadapt, *(importlib.import_module(f"easyadapt.{m}") for m in SUBMODULES)]:
        for name in module.__all__:
            if module is easyadapt or name not in easyadapt.__all__:
                yield f"{module.__name__}.{name}", getattr(module, name)


def describe(function):
    return [
        "*" * (p.kind == p.KEYWORD_ONLY) + p.name + (p.default is not p.empty) * f"={p.default!r}"
        for p in inspect.signature(function).parameters.values()
        if p.name != "self" and p.kind != p.VAR_KEYWORD
    ]


def current_signatures():
    """Each public callable's parameters, the keyword-only ones starred; [] for a property."""
    found = {}
    for name, thing in public_objects():
        found[name] = describe(thing)
        for owner in reversed(thing.__mro__ if inspect.isclass(thing) else []):
            for member in vars(owner) if owner.__module__.startswith("easyadapt") else []:
                if not member.startswith(("_", "set_")):
                    value = getattr(thing, member)
                    found[f"{name}.{member}"] = describe(value) if callable(value) else []
    return found


def fit(name, n_rows=60):
    estimator = clone(ESTIMATORS[name])
    X, y, domain = make_shifted_domains(
        n_source=n_rows,
        n_target=30,
        n_unlabeled=0 if hasattr(estimator, "transform") else n_rows,
        n_features=3,
        task="regression" if sklearn.base.is_regressor(estimator) else "classification",
        random_state=0,
    )
    return estimator.fit(X, y, sample_domain=domain), X[::10], domain[::10]


def responses(model, X, domain):
    methods = ["transform", "predict", "predict_proba", "decision_function"]
    found = {m: getattr(model, m)(X, sample_domain=domain) for m in methods if hasattr(model, m)}
    return found | {a: getattr(model, a) for a in ("coef_", "domain_coef_") if hasattr(model, a)}


def test_public_signatures_only_grow():
    pinned, current = json.loads(SIGNATURES.read_text()), current_signatures()
    assert current.keys() - pinned.keys() == set(), "new names: run this file to pin them"
    for name, old in pinned.items():
        positional = [parameter for parameter in old if not parameter.startswith("*")]
        assert current[name][: len(positional)] == positional, name
        assert set(old) <= set(current[name]), name
        assert all("=" in parameter for parameter in set(current[name]) - set(old)), name


def test_every_estimator_has_a_saved_model():
    classes = [
        c for _, c in public_objects() if inspect.isclass(c) and issubclass(c, BaseEstimator)
    ]
    assert {c.__name__ for c in classes} - {
        "SentenceEncoder"
    } == ESTIMATORS.keys()  # it learns nothing


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_model_saved_by_its_first_release_predicts_as_it_did(name):
    if not SAVED.is_dir():
        pytest.skip(f"no models were saved under {SAVED.name}; run this file to add them")
    saved = joblib.load(SAVED / f"{name}.joblib")
    now = responses(saved["model"], saved["X"], saved["sample_domain"])
    for method, expected in saved["responses"].items():
        assert_allclose(now[method], expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in ESTIMATORS if "Ensemble" not in name])
def test_a_model_round_trips_and_keeps_no_rows(name):
    model, *rows = fit(name, n_rows=2000)
    stored = pickle.dumps(model)
    assert len(stored) < 6000  # 2,000 rows take 48,000 bytes, and one number for each 16,000
    for method, expected in responses(model, *rows).items():
        assert_array_equal(responses(pickle.loads(stored), *rows)[method], expected)


def test_a_saved_model_of_raw_text_predicts_as_it_did():
    if not SAVED.is_dir():
        pytest.skip(f"no models were saved under {SAVED.name}; run this file to add them")
    saved = joblib.load(SAVED_TEXT)
    assert_allclose(saved["model"].predict_proba(saved["X"]), saved["proba"], rtol=1e-9)


def test_importing_the_package_loads_nothing_optional():
    script = (
        "import sys, sklearn.linear_model; before = set(sys.modules)\n"
        "import easyadapt, easyadapt.model_selection, easyadapt.bounds, easyadapt.pabi\n"
        "import easyadapt.labeling\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {"numba", "llvmlite", "matplotlib", "pandas", "polars", "dask", "tqdm"}


def imports():
    """Each import in the package: the file, its own package, and the parts of the name."""
    package = Path(easyadapt.__file__).parent
    for path in package.rglob("*.py"):
        own = Path(path.relative_to(package).parts[0]).stem
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path.name} has a relative import"
                prefix = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                for name in node.names:
                    yield path.name, own, [*prefix, *name.name.split(".")]


def test_imports_point_one_way():
    layers = [
        "_core",
        "_solver",
        "augmentation baselines bootstrap linear bounds pabi _features datasets",
        "auto distributed",
        "model_selection labeling",
        "__init__",
    ]
    height = {name: level for level, names in enumerate(layers) for name in names.split()}
    for file, own, (library, *parts) in imports():
        if library == "easyadapt":
            assert height[parts[0]] <= height[own], f"{own}/{file} imports {parts[0]}"


def test_a_package_uses_only_what_its_siblings_export():
    for file, own, (library, *parts) in imports():
        if library == "easyadapt" and parts[0] != own:
            owner = easyadapt
            for depth, part in enumerate(parts):
                assert depth == 0 or part in owner.__all__, f"{own}/{file} imports {parts}"
                if depth < len(parts) - 1:
                    owner = importlib.import_module(f"{owner.__name__}.{part}")


def test_nothing_private_is_imported_from_scikit_learn():
    for file, _, (library, *parts) in imports():
        assert library != "sklearn" or not any(part.startswith("_") for part in parts), file


def test_records_are_frozen_dataclasses():
    for path in Path(easyadapt.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            for part in (
                [*node.bases, *node.decorator_list] if isinstance(node, ast.ClassDef) else []
            ):
                text = ast.unparse(part)
                assert text != "NamedTuple", node.name
                assert not text.startswith("dataclass") or "frozen=True" in text, node.name


if __name__ == "__main__":
    SAVED_TEXT.parent.mkdir(parents=True, exist_ok=True)
    signatures = current_signatures()
    for key, old in (json.loads(SIGNATURES.read_text()) if SIGNATURES.exists() else {}).items():
        signatures[key] = old + [p for p in signatures.get(key, []) if p not in old]
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(signatures.items())]
    SIGNATURES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    for name in ESTIMATORS:
        if not (SAVED / f"{name}.joblib").exists():
            model, X, domain = fit(name)
            saved = {"model": model, "X": X, "sample_domain": domain}
            joblib.dump(
                saved | {"responses": responses(model, X, domain)}, SAVED / f"{name}.joblib"
            )
    if not SAVED_TEXT.exists():
        texts = ["Café OK!", "café 12", "猫が好き", "NO 34 😀", "good cafe", "no, no"] * 2
        model = easyadapt.AutoAdaptClassifier()
        model.fit(texts, [1, 1, 1, 0, 1, 0] * 2, sample_domain=[1] * 6 + [-1] * 6)
        texts = ["CAFE 56 😀", "猫", "", "no " * 300, *texts[:6]]
        saved = {"model": model, "X": texts, "proba": model.predict_proba(texts)}
        joblib.dump(saved, SAVED_TEXT)
