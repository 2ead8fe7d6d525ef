import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

from easyadapt._features import TableFeatures

N = 120
FORMS = ["trees", "linear"]


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def named(features, X):
    return pd.DataFrame(dense(features.transform(X)), columns=features.get_feature_names_out())


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    moments = pd.Timestamp("2023-01-01") + pd.to_timedelta(rng.integers(0, 9000, N), "h")
    words = np.array(["late", "parcel", "broken", "kind", "driver", "fast", "box", "wet"])
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 90, N).astype(float),
            "plan": rng.choice(["free", "pro", "team"], N),
            "paid": rng.random(N) < 0.5,
            "joined": moments,
            "seen": moments.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "wait": pd.to_timedelta(rng.integers(0, 10**6, N), "s"),
            "note": [" ".join(rng.choice(words, 5)) for _ in range(N)],
            "ticket": [f"T{i:05x}" for i in range(N)],
            "user_id": np.arange(N),
            "country": "NZ",
            "empty": np.nan,
        }
    )
    for offset, name in enumerate(["age", "plan", "joined", "seen", "wait", "note"]):
        frame.loc[offset::17, name] = None
    return frame


def test_each_column_gets_its_kind(table):
    assert TableFeatures().fit(table).kinds_ == {
        **dict.fromkeys(["age", "paid", "wait"], "number"),
        **dict.fromkeys(["joined", "seen"], "date"),
        **dict.fromkeys(["ticket", "user_id"], "identifier"),
        **dict.fromkeys(["country", "empty"], "constant"),
        "plan": "category",
        "note": "text",
    }


CONTAINERS = {
    "polars": pl.from_pandas,
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "objects": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow dtypes": lambda frame: pa.Table.from_pandas(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "csv": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False))),
    "strings": lambda frame: pd.read_csv(io.StringIO(frame.to_csv(index=False)), dtype=str),
    "categories": lambda frame: frame.astype({"plan": "category"}),
    "polars categories": lambda frame: pl.from_pandas(frame.astype({"plan": "category"})),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_the_container_and_dtypes_do_not_matter(table, container):
    other, features = CONTAINERS[container](table), TableFeatures("linear").fit(table)
    expected = named(features, table)
    assert_allclose(named(features, other), expected, atol=1e-5)
    assert_allclose(
        named(TableFeatures("linear").fit(other), other)[expected.columns], expected, atol=1e-5
    )


@pytest.mark.parametrize("form", FORMS)
def test_rows_are_encoded_alone_and_survive_a_pickle(table, form):
    features = TableFeatures(form)
    whole = dense(features.fit_transform(table))
    features = pickle.loads(pickle.dumps(features))
    for row in range(6):
        assert_allclose(dense(features.transform(table[row : row + 1])), whole[[row]], atol=1e-5)


def test_columns_are_matched_by_name(table):
    features = TableFeatures().fit(table)
    assert_array_equal(
        features.transform(table.iloc[:, ::-1].assign(z=1)), features.transform(table)
    )
    with pytest.raises(ValueError, match="lacks the columns 'plan'"):
        features.transform(table.drop(columns="plan"))
    with pytest.raises(ValueError, match="several columns named 'age'"):
        features.transform(pd.concat([table, table["age"]], axis=1))


def test_the_calendar_is_that_of_the_zone_seen_in_fit(table):
    features = TableFeatures().fit(table[["seen"]])
    encoded = named(features, table[["seen"]])
    for part, truth in {"weekday": table.seen.dt.day_of_week, "hour": table.seen.dt.hour}.items():
        assert encoded[f"seen ({part})"].corr(truth) == pytest.approx(1)
    elsewhere = table.seen.dt.tz_convert("America/Lima").to_frame()
    assert_array_equal(named(features, elsewhere), encoded)


@pytest.mark.parametrize(
    "pattern",
    [
        "%d/%m/%Y",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%Y",
        "%d %b %Y",
        "%A, %B %d, %Y %H:%M",
        "%Y-%m-%dT%H:%MZ",
    ],
)
def test_written_dates_equal_parsed_ones(pattern):
    days = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=N, freq="5D")})
    written = days.day.dt.strftime(pattern).to_frame()
    assert_allclose(TableFeatures().fit_transform(written), TableFeatures().fit_transform(days))


def test_a_word_among_numbers_is_a_category_in_fit_and_an_error_later():
    values = [*range(40), "refused", "refused", "<5", "<5", "?"]
    features = TableFeatures("linear").fit(pd.DataFrame({"x": values}))
    assert {"x", "x=refused", "x=<5"} <= set(features.get_feature_names_out())
    features.fit(pd.DataFrame({"x": [*range(40), None]}))
    assert named(features, pd.DataFrame({"x": ["n/a", "3"]}))["x (missing)"].tolist() == [1, 0]
    with pytest.raises(ValueError, match="'x' held numbers in fit, but now holds 'tall'"):
        features.transform(pd.DataFrame({"x": ["tall"]}))


def test_codes_match_across_dtypes_and_unseen_ones_are_rare():
    features = TableFeatures("linear").fit(pd.DataFrame({"zip": ["02139", "10001"] * 5}))
    with pytest.warns(UserWarning, match="'zip' holds values that fit never saw"):
        encoded = named(features, pd.DataFrame({"zip": [2139.0, 10001, 99999]}))
    assert_array_equal(encoded[["zip=02139", "zip=10001"]], [[1, 0], [0, 1], [0, 0]])


def test_an_ordered_category_keeps_its_order():
    sizes = pd.Categorical(["s", "xl", "m", "l"] * 3, ["s", "m", "l", "xl"], ordered=True)
    encoded = TableFeatures().fit_transform(pd.DataFrame({"size": sizes}))
    assert_array_equal(np.argsort(encoded[:4, 0]), [0, 2, 3, 1])


def test_thousands_of_categories_suit_both_learners():
    rng = np.random.default_rng(0)
    shop, effect = rng.integers(0, 2000, 12000), rng.normal(size=2000)
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in shop]}), effect[shop]
    linear = TableFeatures("linear").fit_transform(X)
    assert sparse.issparse(linear)
    assert Ridge(0.1).fit(linear, y).score(linear, y) > 0.95
    trees = TableFeatures().fit(X)
    boosting = HistGradientBoostingRegressor(max_iter=2, categorical_features=trees.categorical_)
    assert boosting.fit(trees.transform(X), y).is_categorical_.all()


@pytest.mark.parametrize("wild", [1e12, -1.7e308, np.inf])
@pytest.mark.parametrize("form", FORMS)
def test_one_wild_value_leaves_the_other_rows_alone(form, wild):
    x = np.random.default_rng(0).normal(size=(N, 1))
    clean, spoiled = (TableFeatures(form).fit_transform(v) for v in (x, np.r_[x, [[wild]]]))
    assert_allclose(spoiled[:N], clean, atol=0.15)
    assert 3 < np.sign(wild) * spoiled[N, 0] < 25


def test_trees_see_the_order_of_a_heavy_tail():
    x = np.sort(np.random.default_rng(0).lognormal(0, 3, (N, 1)), axis=0)
    assert (np.diff(TableFeatures().fit_transform(x)[:, 0]) > 0).all()


@pytest.mark.parametrize("n_columns", [5, 400])
@pytest.mark.parametrize("form", FORMS)
def test_sparse_and_dense_rows_agree(form, n_columns):
    X = sparse.random(N, n_columns, density=0.2, format="csc", random_state=0)
    features = TableFeatures(form).fit(X)
    assert_allclose(named(features, X.toarray()), named(features, X), atol=1e-6)
    if form == "linear":
        assert np.linalg.matrix_rank(named(features, X)) == min(N, n_columns)


def test_odd_cells_and_a_table_of_constants():
    odd = pd.DataFrame({"tags": [["a"], {"b": 1}, b"c", (1, [2]), pd.NA, pd.NaT] * 2})
    encoded = TableFeatures("linear").fit_transform(odd)
    assert_array_equal(encoded[:6], encoded[6:])
    assert len(np.unique(encoded, axis=0)) == 5
    assert_array_equal(TableFeatures().fit_transform(np.ones((3, 2))), np.zeros((3, 1)))


@parametrize_with_checks([TableFeatures("linear")])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_integers_too_long_for_floats_and_complex_numbers():
    for X in (
        pa.table({"x": [2**62 + 1, None, 5, 9]}),
        pd.DataFrame({"x": [10**400, None, 5, 9]}, dtype=object),
    ):
        assert np.nanargmax(TableFeatures().fit_transform(X)) == 0
    with pytest.raises(ValueError, match="Complex data"):
        TableFeatures().fit(pd.DataFrame({"x": [1j, 2j]}))
