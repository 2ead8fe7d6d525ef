import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist, squareform
from sklearn.base import clone, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import easyadapt as ea
from easyadapt import baselines
from easyadapt._core import meta
from easyadapt.labeling import _batch, _suggest, suggest_labels
from easyadapt.model_selection import TargetKFold

MODELS = [
    ea.AutoAdaptClassifier(scoring="balanced_accuracy"),
    ea.AutoAdaptRegressor(),
    ea.EnsembleAdaptClassifier(),
    ea.EnsembleAdaptRegressor(),
    ea.CoRegularizedClassifier(),
    ea.CoRegularizedRegressor(),
    ea.EasyAdaptClassifier(LinearSVC()),
    ea.EasyAdaptClassifier(DecisionTreeClassifier(random_state=0), unlabeled_weight=0),
    ea.EasyAdaptClassifier(SVC(decision_function_shape="ovo"), unlabeled_weight=0),
    ea.EasyAdaptRegressor(DecisionTreeRegressor(random_state=0), unlabeled_weight=0),
    ea.CWBPPClassifier(ea.EasyAdaptClassifier(LogisticRegression()), n_rounds=1),
    baselines.Pooled(OutputCodeClassifier(LinearSVC(), random_state=0)),
    baselines.LinInt(LogisticRegression()),
    baselines.Pred(Ridge()),
    make_pipeline(StandardScaler(), ea.CoRegularizedClassifier()),
    GridSearchCV(ea.CoRegularizedClassifier(), {"C": [0.1, 1]}, cv=TargetKFold(2)),
]


def name_of(model):
    return "-".join(type(part).__name__ for part in meta.parts_of(model))


def fit(model, X, y, domain):
    return meta.fit_model(clone(model), X, y, sample_domain=domain)


def check_batch(model, X, n, **options):
    picks = suggest_labels(model, X, n, **options)
    assert picks.dtype.kind == "i"
    assert len(set(picks.tolist())) == len(picks) == n
    assert picks.min() >= 0
    return picks


@pytest.fixture(scope="module")
def split_by_first_column():
    X = np.random.default_rng(0).normal(size=(200, 3))
    X = np.vstack([X, X * [-1, 1, 1]])  # the mirror image makes the boundary exact
    return fit(ea.CoRegularizedClassifier(), X, X[:, 0] > 0, np.tile([1, -1], 200))


def reviews(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    y, fillers = rng.integers(2, size=n_rows), [f"word{i}" for i in range(150)]
    moods = [["bad", "dull", "fine"], ["good", "great", "fine"]]
    return [" ".join([rng.choice(moods[c]), *rng.choice(fillers, 4)]) for c in y], y


@pytest.mark.parametrize("model", MODELS, ids=name_of)
def test_every_kind_of_model_gets_distinct_rows_and_is_left_alone(model, make_problem):
    X, y, domain = make_problem(n_sources=2, n_classes=0 if is_regressor(model) else 3)
    model, pool = fit(model, X, y, domain), np.repeat(X[-40:], 3, axis=0)
    before = model.predict(pool)
    picks = check_batch(model, pool, 40)
    assert sorted(picks // 3) == list(range(40))
    assert_array_equal(suggest_labels(model, pool, 10), picks[:10])
    assert_array_equal(model.predict(pool), before)
    with pytest.raises(ValueError, match="only 40 distinct rows"):
        suggest_labels(model, pool, 41)


@pytest.mark.parametrize(
    "model",
    [
        ea.AutoAdaptClassifier(),
        ea.CoRegularizedClassifier(preprocessor=TfidfVectorizer()),
        make_pipeline(TfidfVectorizer(), ea.EasyAdapt(), LogisticRegression()),
        baselines.Pooled(make_pipeline(TfidfVectorizer(), LinearSVC())),
    ],
    ids=name_of,
)
def test_unsure_texts_are_asked_for_once_each(model):
    model, pool = fit(model, *reviews(300), np.tile([1, 1, -1], 100)), reviews(90, seed=1)[0]
    pool += [f"  {text.upper()}" for text in pool]
    picks = check_batch(model, pool, 15)
    gaps = np.abs(model.decision_function(pool))
    assert gaps[picks].max() < np.quantile(gaps, 0.35)
    assert len(set(picks % 90)) == 15
    assert suggest_labels(model, ["", " "], 1) == [0]
    for container in np.array(pool), pd.Series(pool, index=range(180, 0, -1)):
        assert_array_equal(suggest_labels(model, container, 15), picks)


@pytest.mark.parametrize("model", MODELS[3:5], ids=name_of)
def test_the_container_and_the_route_of_the_domains_change_nothing(model, make_problem):
    X, y, domain = make_problem(n_classes=0 if is_regressor(model) else 2)
    plain = fit(model, X, y, domain)
    expected = suggest_labels(plain, X[-40:], 8)
    assert_array_equal(suggest_labels(plain, sparse.coo_matrix(X[-40:]), 8), expected)
    assert_array_equal(suggest_labels(plain, X[-40:].tolist(), 8), expected)
    columns = {"site": domain, **dict(zip("abcde", X.T, strict=True))}
    model = fit(clone(model).set_params(domain_column="site"), pd.DataFrame(columns), y, None)
    for frame in pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns):
        assert_array_equal(suggest_labels(model, frame[-40:], 8), expected)
    assert_array_equal(suggest_labels(model, pd.DataFrame(columns).iloc[-40:, 1:], 8), expected)


@pytest.mark.parametrize(
    "model",
    [
        ea.EnsembleAdaptClassifier(),
        baselines.Pooled(HistGradientBoostingClassifier(max_iter=5)),
        baselines.Pooled(
            make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"])), LinearSVC())
        ),
    ],
    ids=name_of,
)
def test_a_table_of_few_categories_with_gaps_repeats_no_row(model):
    rng = np.random.default_rng(0)
    kinds, sizes = pd.Categorical(rng.choice(list("abc"), 200)), rng.choice([1, 2, np.nan], 200)
    X = pd.DataFrame({"kind": kinds, "size": sizes})
    model = fit(model, X, (X["kind"] == "a") ^ (sizes == 1), np.tile([1, -1], 100))
    assert not X.iloc[check_batch(model, X, 9)].duplicated().any()


def test_rows_that_are_dicts():
    rows = [{"size": i % 7, f"tag{i % 3}": 1} for i in range(42)]
    model = baselines.Pooled(make_pipeline(DictVectorizer(), LogisticRegression()))
    model = fit(model, rows, [row["size"] > 2 for row in rows], np.tile([1, -1], 21))
    assert {rows[pick]["size"] for pick in check_batch(model, rows, 4)} == {2, 3}


def test_with_several_labels_one_unsure_label_is_enough():
    X = np.random.default_rng(0).normal(size=(500, 3))
    model = fit(ea.AutoAdaptClassifier(), X[:200], 1 * (X[:200] > 0), np.tile([1, -1], 100))
    chosen = np.abs(X[check_batch(model, X, 24)])
    assert np.median(chosen.min(axis=1)) < np.median(np.abs(X).min(axis=1)) / 3
    assert set(chosen.argmin(axis=1)) == {0, 1, 2}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("model", MODELS[:6], ids=name_of)
def test_before_any_target_label(model, make_problem):
    X, y, domain = make_problem(n_classes=0 if is_regressor(model) else 2)
    y[domain == "target"] = np.nan
    check_batch(fit(model, X, y, domain), X[domain == "target"], 10)


@pytest.mark.parametrize("model", MODELS[3:5], ids=name_of)
def test_many_domains_and_no_target(model, make_problem):
    X, y, _ = make_problem(n_classes=0 if is_regressor(model) else 2, n_unlabeled=0)
    sites = np.array(list("abcdefgh") * 8)
    check_batch(fit(model, X, y, sites), X, 5, sample_domain=sites)


def test_labelled_rows_and_their_copies_are_passed_over(split_by_first_column):
    X = np.tile(np.random.default_rng(1).normal(size=(30, 3)), (2, 1))
    labeled = np.isin(np.arange(60), np.arange(40, 60))
    picks = check_batch(split_by_first_column, X, 10, labeled=labeled)
    assert sorted(picks % 30) == list(range(10))
    with pytest.raises(ValueError, match="only 10 distinct rows without a labelled copy"):
        suggest_labels(split_by_first_column, X, 11, labeled=labeled)


@pytest.mark.parametrize("n_rows", [600, 60_000])
def test_picks_are_unsure_typical_and_unlike_each_other(split_by_first_column, n_rows):
    rng, tenth = np.random.default_rng(1), n_rows // 10
    X = rng.normal(size=(n_rows, 3))
    X[:tenth] = [0, 0.5, 0.5] + 1e-4 * rng.normal(size=(tenth, 3))  # nearly one row
    X[-3:] = [[0, 12, 0], [0, -12, 3], [0, 2, 14]]  # like no other
    picks = check_batch(split_by_first_column, X, 20)
    assert np.abs(X[picks, 0]).mean() < 0.1
    assert np.sum(picks < tenth) == 1
    assert picks.max() < n_rows - 3


def test_a_few_unsure_rows_are_found_among_many(split_by_first_column):
    X = np.random.default_rng(1).normal(size=(50_000, 3))
    X[:, 0] += 2 * np.sign(X[:, 0])
    X[7::5000, 0] = 0.01
    assert sorted(suggest_labels(split_by_first_column, X, 10)) == list(range(7, 50_000, 5000))


def test_copies_of_the_least_sure_row_hide_no_other(split_by_first_column):
    X = np.random.default_rng(1).normal(size=(30_000, 3))
    X[::2] = 0
    picks = check_batch(split_by_first_column, X, 100)
    assert np.sum(picks % 2 == 0) == 1
    assert np.abs(X[picks, 0]).mean() < np.abs(X[1::2, 0]).mean() / 10
    X[20:] = 0
    assert len(np.unique(X[check_batch(split_by_first_column, X, 11)], axis=0)) == 11


def test_the_rows_compared_do_not_grow_with_the_pool(split_by_first_column, monkeypatch):
    sizes, compare = [], _suggest.similarities
    monkeypatch.setattr(_suggest, "similarities", lambda X: sizes.append(len(X)) or compare(X))
    X = np.random.default_rng(1).normal(size=(100_000, 3))
    check_batch(split_by_first_column, X, 50)
    assert sizes == [1200]
    check_batch(split_by_first_column, X[:2501], 2501)
    assert max(sizes) == 1200


def test_a_regressor_asks_where_source_and_target_disagree():
    rng = np.random.default_rng(0)
    X, is_target = rng.normal(size=(400, 2)), np.arange(400) >= 200
    y = X[:, 0] + 2 * is_target * X[:, 1]
    pool = rng.normal(size=(500, 2))
    for order in [0, 1], [1, 0]:
        model = fit(ea.CoRegularizedRegressor(), X[:, order], y, np.where(is_target, -1, 1))
        reach = np.abs(pool[suggest_labels(model, pool[:, order], 6)]).mean(axis=0)
        assert reach[1] > 1.2 * reach[0]


def test_of_two_rows_that_are_alike_the_disputed_one_comes_first():
    X, is_target = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) >= 200
    for sign in -1, 1:
        y = X[:, 0] + sign * ~is_target * X[:, 1] > 0
        model = fit(ea.CoRegularizedClassifier(C=10), X, y, np.where(is_target, -1, 1))
        (a, b), c = model.coef_[0], model.intercept_[0]
        pool = np.array([[(1 - c - b * second) / a, second] for second in (2, -2)])
        assert_allclose(model.decision_function(pool), 1)
        assert suggest_labels(model, pool, 1) == [int(sign > 0)]


def test_an_ensembles_members_are_heard(make_problem):
    X, y, _ = make_problem(n_classes=0, n_unlabeled=0)
    model = fit(ea.EnsembleAdaptRegressor(), X, y, np.full(len(y), "target"))
    other = fit(ea.EnsembleAdaptRegressor(random_state=1), X, y, np.full(len(y), "target"))
    model._predictor.terms[:] = [(0.5, each._predictor.terms[0][1]) for each in (model, other)]
    spread = sum(w * (s[:, 0] - model.predict(X)) ** 2 for w, s in model._committee_scores(X))
    assert np.corrcoef(_suggest.features_and_disagreement(model, X, None)[1], spread)[0, 1] > 0.5


def test_each_pick_is_the_best_by_a_direct_solve():
    rng = np.random.default_rng(0)
    kernel, weights = _batch.similarities(rng.normal(size=(40, 4))), rng.random(40)
    own, appeal, picks = weights * rng.random(40), rng.normal(size=40), []

    def variances(rows):
        noisy = kernel[np.ix_(rows, rows)] + _batch._NOISE * np.eye(len(rows))
        return np.diag(kernel - kernel[:, rows] @ np.linalg.solve(noisy, kernel[rows]))

    def merit(row):
        drop = variances(picks) - variances([*picks, row])
        novelty = min((1 - kernel[row, picks].max(initial=0)) / _batch._NEAR, 1)
        gain = np.where(np.arange(40) == row, own, weights) @ drop
        return np.log(gain * novelty**2) + appeal[row]

    for _ in range(10):
        picks.append(max(set(range(40)) - set(picks), key=merit))
    assert (
        _batch.pick_batch(kernel, 10, appeal, weights, own, np.arange(40), np.zeros(40)).tolist()
        == picks
    )


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_the_kernels_match_their_definitions_and_ignore_units(container):
    rng = np.random.default_rng(0)
    narrow, wide = rng.normal(size=(30, 4)), 1.0 * (rng.random((30, 200)) < 0.05)
    distances = squareform(pdist(narrow / narrow.std(axis=0), "sqeuclidean"))
    expected = np.exp(-distances / (2 * 0.710723))  # the 5% point of chi-squared with 4 degrees
    found = _batch.similarities(container(narrow * [1e-200, 1, 5, 1e200] + [0, 1e6, 0, 0]))
    assert_allclose(found, expected, atol=1e-5)
    expected = 1 - squareform(pdist(wide - wide.mean(axis=0), "cosine"))
    assert_allclose(_batch.similarities(container(1e30 * wide)), expected, atol=1e-5)


def test_suggested_labels_beat_random_ones():
    errors = np.zeros(2)
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, rule, drift = rng.normal(size=(3000, 10)), rng.normal(size=10), rng.normal(size=10)
        domain = np.where(np.arange(3000) < 200, 1, -1)
        y = X @ rule + (domain == 1) * (X @ drift) > 0

        def train(known, X=X, y=y, domain=domain):
            return fit(ea.CoRegularizedClassifier(), X[known], y[known], domain[known])

        known = np.arange(3000) < 220
        for _ in range(2):
            known[suggest_labels(train(known), X[:1500], 25, labeled=known[:1500])] = True
        for i, rows in enumerate([known, np.arange(3000) < 270]):
            errors[i] += 1 - train(rows).score(X[1500:], y[1500:])
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1}, "n must be an integer"),
        ({"n": 2.5}, "n must be an integer"),
        ({"n": 6}, "only 5 rows"),
        ({"X": np.zeros((0, 3))}, "only 0 rows"),
        ({"X": np.ones((5, 4))}, "4 features"),
        ({"X": np.full((5, 3), np.nan)}, "NaN"),
        ({"X": "one text"}, "in a list"),
        ({"labeled": [0, 3]}, "True or False for each"),
        ({"labeled": np.ones(5, dtype=bool)}, "only 0 unlabelled rows"),
        ({"sample_domain": [-1, -1]}, "length 2"),
        ({"model": "auto"}, "classifier or regressor"),
    ],
)
def test_bad_arguments_are_named(split_by_first_column, arguments, message):
    with pytest.raises(ValueError, match=message):
        suggest_labels(**{"model": split_by_first_column, "X": np.eye(5, 3), "n": 1} | arguments)


def test_an_unfitted_model_is_refused():
    with pytest.raises(NotFittedError):
        suggest_labels(ea.AutoAdaptRegressor(), np.eye(3), 1)
