"""An exported model predicts as the original, in scikit-learn alone and in ONNX Runtime."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model as lm
from sklearn.base import clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, Normalizer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from easyadapt import (
    AutoAdaptClassifier,
    AutoAdaptRegressor,
    CoRegularizedClassifier,
    CoRegularizedRegressor,
    EasyAdapt,
    EasyAdaptClassifier,
    EasyAdaptRegressor,
    stack_domains,
)
from easyadapt.datasets import make_reviews

METHODS = ("predict", "decision_function", "predict_proba")


def plain_ea(learner, **parameters):
    wrapper = EasyAdaptClassifier if is_classifier(learner) else EasyAdaptRegressor
    return wrapper(learner, unlabeled_weight=0, **parameters)


CLASSIFIERS = [
    CoRegularizedClassifier(),
    CoRegularizedClassifier("hinge", fit_intercept=False),
    CoRegularizedClassifier("log_loss", domain_scale={"s0": 0.3}),
    CoRegularizedClassifier("log_loss", preprocessor=SelectKBest(k=3)),
    EasyAdaptClassifier(),
    EasyAdaptClassifier(multi_class="multinomial", domain_scale=0.5),
    EasyAdaptClassifier(make_pipeline(StandardScaler(), LinearSVC())),
    EasyAdaptClassifier(lm.RidgeClassifier()),
    EasyAdaptClassifier(lm.SGDClassifier(loss="modified_huber", alpha=1, random_state=0)),
    plain_ea(lm.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0)),
    plain_ea(make_pipeline(MaxAbsScaler(), lm.LogisticRegression())),
    plain_ea(GridSearchCV(LinearSVC(), {"C": [0.1, 1]}, cv=2)),
    plain_ea(LinearDiscriminantAnalysis()),
    AutoAdaptClassifier(),
]
REGRESSORS = [
    CoRegularizedRegressor(),
    EasyAdaptRegressor(),
    plain_ea(lm.Lasso(0.01)),
    plain_ea(make_pipeline(StandardScaler(with_mean=False), lm.HuberRegressor(max_iter=500))),
    plain_ea(SVR(kernel="linear")),
    plain_ea(lm.PoissonRegressor()),
    plain_ea(lm.GammaRegressor()),
    plain_ea(lm.TweedieRegressor(power=0, link="log")),
    AutoAdaptRegressor(),
]


def assert_same(model, X, domain=None, *, X_plain=None, methods=METHODS):
    exported = pickle.dumps(model.to_sklearn(domain))
    assert b"easyadapt" not in exported
    plain = pickle.loads(exported)
    for method in methods:
        assert hasattr(plain, method) == hasattr(model, method)
        if hasattr(model, method):
            expected = getattr(model, method)(X, sample_domain=domain)
            with warnings.catch_warnings():
                warnings.simplefilter("error")  # as of feature names
                found = getattr(plain, method)(X if X_plain is None else X_plain)
            assert found.shape == expected.shape
            if method == "predict" and is_classifier(model):
                assert_array_equal(found, expected)
            else:
                assert_allclose(found, expected, atol=1e-9)


def reviews():
    books, labels = make_reviews(80, domain="books", random_state=0)
    source = make_reviews(80, domain="dvd", random_state=0)
    return stack_domains(source=source, target=(books[:40], labels[:40]), unlabeled=books[40:])


def several_labels(X, y):
    return np.where(np.isnan(y)[:, None], np.nan, X[:, :3] > 0.2)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", CLASSIFIERS)
def test_a_classifier_predicts_the_same_in_each_domain(model, n_classes, make_problem):
    X, y, domain = make_problem(n_sources=2, n_classes=n_classes)
    names = [None if np.isnan(label) else "cab"[int(label)] for label in y]
    model = clone(model).fit(X, names, sample_domain=domain)
    for name in None, "s0":
        assert_same(model, X, name)
    assert_array_equal(model.to_sklearn().classes_, model.classes_)


@pytest.mark.parametrize("model", REGRESSORS)
def test_a_regressor_predicts_the_same_in_each_domain(model, make_problem):
    X, y, domain = make_problem(n_sources=2, n_classes=0)
    model = clone(model).fit(X, np.abs(y) + 1, sample_domain=domain)
    for name in None, "s1":
        assert_same(model, X, name)


def test_several_labels(make_problem):
    X, y, domain = make_problem()
    frame = pd.DataFrame(X).add_prefix("x")
    assert_same(AutoAdaptClassifier().fit(frame, several_labels(X, y), sample_domain=domain), frame)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_offsets_are_kept_in_the_predictions(n_classes, make_problem):
    X, y, domain = make_problem(n_classes=n_classes, n_target=60)
    y[(y == 1) & (np.arange(len(y)) % 3 > 0)] = 0
    model = AutoAdaptClassifier(scoring="balanced_accuracy").fit(X, y, sample_domain=domain)
    assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()
    assert_same(model, X, methods=METHODS[:2])


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    "kind", [CoRegularizedClassifier, EasyAdaptClassifier, AutoAdaptClassifier]
)
def test_the_domain_column_is_left_out(kind, library, make_problem):
    X, y, domain = make_problem()
    columns = {"a": X[:, 0], "b": X[:, 1]}
    scaler = StandardScaler().set_output(transform=library.__name__)
    for preprocessor in None, scaler:
        model = kind(domain_column="site", preprocessor=preprocessor)
        model.fit(library.DataFrame({"site": domain} | columns), y)
        assert_same(model, library.DataFrame(columns))
    with pytest.raises(ValueError, match="feature names"):
        model.to_sklearn().predict(library.DataFrame(columns)[["b", "a"]])


def test_a_domain_column_in_a_sparse_matrix(make_problem):
    X, y, domain = make_problem()
    with_domain = sparse.csr_matrix(np.c_[np.where(domain == "target", -1, 1), X])
    model = EasyAdaptClassifier(domain_column=0).fit(with_domain, y)
    assert_same(model, with_domain[-30:], X_plain=sparse.csr_matrix(X[-30:]))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, None])
def test_a_vectoriser_gets_the_texts_of_a_table_and_not_its_header(container):
    texts, y, domain = reviews()
    both = make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char"))
    if container is None:
        X, column = np.array([texts, domain], dtype=object).T, 1
        without = X[:, :1]
    else:
        X, column = container({"text": texts, "site": domain}), "site"
        without = X[["text"]]
    model = CoRegularizedClassifier(domain_column=column, preprocessor=both).fit(X, y)
    assert_same(model, X[-30:], X_plain=without[-30:])


def test_the_export_is_a_copy(make_problem):
    X, y, domain = make_problem()
    model = CoRegularizedClassifier(preprocessor=StandardScaler()).fit(X, y, sample_domain=domain)
    before, plain = model.decision_function(X), model.to_sklearn()
    plain[0].mean_[:], plain[1].coef_[:], plain[1].intercept_[:] = 9, 9, 9
    assert_array_equal(model.decision_function(X), before)


def test_which_domain(make_problem):
    X, y, domain = make_problem(n_unlabeled=0)
    model = CoRegularizedClassifier()
    with pytest.raises(NotFittedError):
        model.to_sklearn()
    model.fit(X, y, sample_domain=np.where(domain == "target", "north", "south"))
    with pytest.raises(ValueError, match="without domain= needs a target"):
        model.to_sklearn()
    with pytest.raises(ValueError, match="Unknown domain 'east'"):
        model.to_sklearn("east")
    with pytest.raises(ValueError, match="domain must"):
        model.to_sklearn(["north", "south"])
    assert_same(model.set_params(handle_unknown="shared"), X, "east")


@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeClassifier(),
        SVC(),
        SVC(kernel="linear"),  # one-vs-one
        make_pipeline(Normalizer(), LinearSVC()),
        PLSRegression(),  # its coef_ is for centred rows
    ],
)
def test_a_learner_that_is_not_just_its_weights_is_refused(learner, make_problem):
    X, y, domain = make_problem(n_classes=3)
    model = plain_ea(learner).fit(X, y, sample_domain=domain)
    with pytest.raises(ValueError, match="Use a linear learner"):
        model.to_sklearn()


def test_our_own_features_are_refused(make_problem):
    texts, y, domain = reviews()
    with pytest.raises(ValueError, match="preprocessor=TfidfVectorizer"):
        AutoAdaptClassifier().fit(texts, y, sample_domain=domain).to_sklearn()
    X, y, domain = make_problem()
    hidden = make_union(FrozenEstimator(EasyAdapt().fit(X, sample_domain=domain)))
    with pytest.raises(ValueError, match="cannot export EasyAdapt"):
        CoRegularizedClassifier(preprocessor=hidden).fit(X, y, sample_domain=domain).to_sklearn()


def test_it_predicts_where_easyadapt_cannot_be_imported(make_problem, tmp_path):
    texts, stars, shops = reviews()
    X, y, domain = make_problem(n_classes=3)
    cases = [
        (AutoAdaptClassifier(preprocessor=TfidfVectorizer()), texts, stars, shops),
        (AutoAdaptClassifier(), X, several_labels(X, y), domain),
        (EasyAdaptClassifier(), X, y, domain),
        (CoRegularizedRegressor(), X, y, domain),
    ]
    models = [(model.fit(X, y, sample_domain=domain), X) for model, X, y, domain in cases]
    script = (
        "import pickle, sys; sys.modules['easyadapt'] = None\n"
        "pickle.dump([m.predict(X) for m, X in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)"
    )
    sent = pickle.dumps([(model.to_sklearn(), X) for model, X in models])
    found = pickle.loads(subprocess.check_output([sys.executable, "-c", script], input=sent))
    for predicted, (model, X) in zip(found, models, strict=True):
        assert_allclose(predicted, model.predict(X))


def assert_same_in_onnx(model, X, inputs):
    skl2onnx = pytest.importorskip("skl2onnx", reason="run `make test-deployment`")
    runtime = pytest.importorskip("onnxruntime", reason="run `make test-deployment`")
    types, plain = skl2onnx.common.data_types, model.to_sklearn()
    declared = [
        (name, (types.StringTensorType if x.dtype == object else types.FloatTensorType)(shape))
        for name, x in inputs.items()
        for shape in [[None, x.shape[1]]]
    ]
    options = {"zipmap": False} if hasattr(plain, "predict_proba") else {}
    options = {type(plain[-1] if hasattr(plain, "steps") else plain): options}
    options[TfidfVectorizer] = {"locale": "C.UTF-8", "tokenexp": r"[\pL\pN_]{2,}"}
    graph = skl2onnx.convert_sklearn(plain, initial_types=declared, options=options)
    predicted, *others = runtime.InferenceSession(graph.SerializeToString()).run(None, inputs)
    expected = model.predict(X)
    assert_allclose(predicted.reshape(expected.shape), expected, atol=1e-4)
    if hasattr(model, "predict_proba"):
        assert_allclose(others[0], model.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        *((CLASSIFIERS[at], n_classes) for at in (0, 2, 4, 6, 8, -1) for n_classes in (2, 3)),
        *((REGRESSORS[at], 0) for at in (0, 5)),
        (AutoAdaptClassifier(), None),
    ],
)
def test_numbers_in_onnx(model, n_classes, make_problem):
    X, y, domain = make_problem(n_sources=2, n_classes=n_classes or 0)
    y = several_labels(X, y) if n_classes is None else np.abs(y)
    model = clone(model).fit(X, y, sample_domain=domain)
    assert_same_in_onnx(model, X, {"X": X.astype(np.float32)})


@pytest.mark.parametrize("as_frame", [False, True])
def test_text_in_onnx(as_frame):
    texts, y, domain = reviews()
    texts = [text + " CAFÉ, a très bon" * (row % 2) for row, text in enumerate(texts)]
    X = pd.DataFrame({"text": texts}) if as_frame else texts
    model = AutoAdaptClassifier(preprocessor=TfidfVectorizer(ngram_range=(1, 2))).fit(
        X, y, sample_domain=domain
    )
    assert_same_in_onnx(model, X, {"text": np.array(texts, dtype=object)[:, None]})


def test_a_table_in_onnx(make_problem):
    X, y, domain = make_problem()
    colour = np.where(X[:, 1:2] > 0, "red", "blue").astype(object)
    frame = pd.DataFrame({"size": X[:, 0], "colour": colour[:, 0]})
    encode = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["colour"]))
    model = EasyAdaptClassifier(make_pipeline(encode, lm.LogisticRegression()))
    model.fit(frame, y, sample_domain=domain)
    assert_same_in_onnx(model, frame, {"size": X[:, :1].astype(np.float32), "colour": colour})
