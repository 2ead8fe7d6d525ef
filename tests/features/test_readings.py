"""A column is read by its values, whatever it is called; and a model lists no people."""

import pickle
from datetime import datetime, timedelta, timezone
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from babel.numbers import format_decimal
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from easyadapt import AutoAdaptRegressor, EnsembleAdaptRegressor, ModelAdaptRegressor
from easyadapt._core import parse_date
from easyadapt._features import PassedTable, TableFeatures
from easyadapt._features._numbers import parse_number

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(10, 800, 120).round(1)


def frame(values, name="c"):
    return pd.DataFrame({name: values})


def fit(values, name="c", form="trees"):
    return TableFeatures(form).fit(frame(values, name))


def read(at_fit, later):
    return fit(at_fit).transform(frame(later))


def held_out_score(values, y):
    """Of a linear model, which has to find everything in the features."""
    features, half = fit(values[: len(y) // 2], form="linear"), len(y) // 2
    X = features.transform(frame(values))
    return Ridge(0.1).fit(X[:half], y[:half]).score(X[half:], y[half:])


@pytest.mark.parametrize("name", ["heat_index", "index", "key", "lot_no", "customer", "paid"])
@pytest.mark.parametrize("n_values", [60, 10**7])
def test_a_name_changes_no_number(name, n_values):
    values = RNG.integers(n_values, size=200)
    expected = fit(values).transform(frame(values))
    assert_array_equal(fit(values, name).transform(frame(values, name)), expected)
    assert np.corrcoef(expected[:, 0], values)[0, 1] > 0.99


@pytest.mark.parametrize("name", ["id", "Order ID", "userId", "Unnamed: 0", "index"])
@pytest.mark.parametrize("dtype", [int, str])
def test_an_id_or_a_saved_index_is_ignored(name, dtype):
    assert fit(RNG.permutation(50).astype(dtype), name).kinds_ == {name: "identifier"}


def test_a_recurring_id_is_a_category_and_no_amount():
    assert fit(RNG.integers(8, size=50), "shop_id").categorical_.tolist() == [True]


@pytest.mark.parametrize("codes", [np.arange(80), RNG.integers(10**4, 10**5, 80)])
@pytest.mark.parametrize("dtype", [int, float, str])
def test_whole_numbers_that_recur_are_categories_too(codes, dtype):
    at = RNG.integers(80, size=1600)
    assert held_out_score(codes[at].astype(dtype), RNG.normal(size=80)[at]) > 0.95
    amounts = fit(codes[at].astype(dtype)).transform(frame([codes.max() + 1, codes.min() - 1]))
    assert amounts[0, 0] > amounts[1, 0]


def test_ages_and_rounded_measurements_are_numbers_alone():
    ages = RNG.normal(45, 10, 3000).round()
    is_rounded = RNG.random(3000) < 0.7
    for step in 1, 2, 5:
        values = np.where(is_rounded, step * (ages // step), ages)
        assert fit(values).categorical_.tolist() == [False]


@pytest.mark.parametrize(
    "form", ["https://x.example/{}/{}", "/srv/{}/{}.png", "{}-{}", "u{1}@{0}.org"]
)
def test_addresses_and_codes_that_share_words_are_text(form):
    y = RNG.integers(3, size=400)
    values = [form.format(["shoes", "tea", "books"][k], i) for i, k in enumerate(y)]
    assert held_out_score(values, y) > 0.9


def test_tickets_and_hashes_are_identifiers():
    for values in (
        [f"REQ-{i}" for i in range(300)],
        [str(UUID(bytes=RNG.bytes(16))) for _ in range(3000)],
    ):
        assert fit(values).kinds_ == {"c": "identifier"}


def test_a_value_that_recurs_among_identifiers_is_kept():
    values = [f"x{i:x}" if i % 40 else "blocked" for i in range(400)]
    assert held_out_score(values, np.equal(values, "blocked")) > 0.9


def test_numbers_among_many_words_and_words_among_dates_are_kept():
    y = RNG.normal(size=400) * (RNG.random(400) < 0.4)
    assert (
        held_out_score([x or f"reason {RNG.choice(list('abcdefghijklmnopq'))}" for x in y], y) > 0.9
    )
    days = (np.datetime64("2024-01-01") + RNG.integers(300, size=400)).astype(str)
    values = np.where(y == 0, RNG.choice(["never", "pending"], 400), days)
    assert held_out_score(values, values == "never") > 0.9


@pytest.mark.parametrize(
    "units", ["MB Mb", "kB kb", "MBps Mbps", "GB/s Gb/s", "MW mW", "MPa mPa", "mg Mg", "m M"]
)
def test_case_tells_unit_symbols_apart(units):
    unit, other = units.split()
    with pytest.raises(ValueError, match=f"'c' held numbers in .* '40 {other}' in row 1"):
        read([f"{x} {unit}" for x in AMOUNTS], [f"40 {unit}", f"40 {other}"])
    few = [f"40 {unit}", f"40 {other}", f"80 {unit}"]
    assert len(np.unique(np.nan_to_num(read(few * 5, few)), axis=0)) == 3


@pytest.mark.parametrize(
    "units", ["kg KG", "mL ml", "mg MG", "kB KB", "min Min", "mph MPH", "lb LBS"]
)
def test_case_that_means_nothing_is_ignored(units):
    unit, other = units.split()
    assert_array_equal(read([f"{x} {unit}" for x in AMOUNTS], [f"40 {other}"]), read(AMOUNTS, [40]))


@pytest.mark.parametrize("locale", ["en", "en_IN", "de", "fr", "de_CH"])
def test_numerals_are_read_as_babel_writes_them(locale):
    for number in (RNG.normal(size=50) * 10.0 ** RNG.integers(9, size=50)).round(2).tolist():
        assert number in parse_number(format_decimal(number, locale=locale))[:2]


@pytest.mark.parametrize("form", ["{:.18e}", "{:.30f}", "{:,.20f}", "{:.70f}", "${:,.25f}"])
def test_long_numerals(form):
    values = 1e9 * AMOUNTS
    assert_allclose(read([*map(form.format, values)], values), read(values, values))


@pytest.mark.parametrize(
    ("zone", "minutes"),
    [
        ("UTC+05:00", 300),
        ("GMT-3", -180),
        ("UTC +5:30", 330),
        ("(UTC−04:00)", -240),
        ("CET+0100", 60),
    ],
)
@pytest.mark.parametrize(
    "written", ["2024-02-14 17:30", "14.02.2024 17:30:00", "14 Feb 2024 5:30 PM"]
)
def test_an_offset_keeps_its_sign_after_a_zones_name(written, zone, minutes):
    meant = datetime(2024, 2, 14, 17, 30, tzinfo=timezone(timedelta(minutes=minutes)))
    assert set(filter(None, parse_date(f"{written} {zone}"))) == {meant}


def test_months_may_be_cut_short_or_lack_their_accents():
    names = {"Mär": 3, "Mrz.": 3, "Maerz": 3, "Jän": 1, "fev": 2, "aout": 8, "juil": 7, "dic": 12}
    for name, month in names.items():
        assert parse_date(f"14. {name} 2024")[0] == datetime(2024, month, 14)
    assert parse_date("14 jui 2024")[0] is None


@pytest.mark.parametrize(
    "mark", ["#DIV/0!", "#N/A", "#ref!", "#NAME?", "#WERT!", "Err:502", "####"]
)
@pytest.mark.parametrize(
    "values",
    [
        list(AMOUNTS),
        ["gas", "oil"] * 60,
        [f"2024-01-{1 + i % 28:02}" for i in range(120)],
        [f"parcel {i} is late" for i in range(120)],
        [[x, 0.5] for x in AMOUNTS],
    ],
    ids=["number", "category", "date", "text", "vector"],
)
def test_a_spreadsheets_error_is_a_missing_value(mark, values):
    expected = read([None] * 3 + values, [None, values[0]])
    assert_allclose(read([mark] * 3 + values, [mark, values[0]]), expected)


def test_an_unseen_category_is_unknown_and_warns_once():
    features = fit(["gas", "oil"] * 20 + ["peat"])
    rare = features.transform(frame(["PEAT"]))
    with pytest.warns(UserWarning, match="'c' holds values that fit never saw") as caught:
        assert (features.transform(frame(["coal", "wood"] * 50)) == rare).all()
    assert len(caught) == 1


def test_an_initial_is_refused_only_among_words():
    with pytest.raises(ValueError, match="'c' holds 'f' in row 2, which may be the initial"):
        read(["Male", "Female", "?"] * 9, ["Male", None, "f"])
    with pytest.warns(UserWarning, match="never saw"):
        assert read(["O", "B", "AB"] * 9, ["A"]) == 3
    assert_array_equal(read(["Yes", "No"] * 9, ["y", "N"]), read(["Yes", "No"] * 9, ["Yes", "No"]))
    assert len(np.unique(TableFeatures().fit_transform(frame(["no", "No", "NO", "yes"] * 9)))) == 2


def test_a_notation_is_refused_only_if_fit_ruled_it_out():
    written = [*map(str, AMOUNTS)]
    with pytest.raises(ValueError, match="'c' holds '12,5' in row 1, which is not written as"):
        read(written, ["1.5", "12,5"])
    assert_allclose(read([*written, "7,5"], ["12,5"]), read([*AMOUNTS, 7.5], [12.5]))


def test_a_dict_in_a_cell_must_have_the_keys_of_fit():
    with pytest.raises(ValueError, match="'c' holds dicts with different keys, as in row 0"):
        read([{"lat": x, "lon": 0.5} for x in AMOUNTS], [{"lat": 1.5, "depth": 2.5}])


def invent(n):
    return ["".join(RNG.choice(list("bcdfgklmnaeiou"), 9)).title() for _ in range(n)]


PEOPLE = {
    "a": [f"{name}@clinic.example" for name in invent(6)],
    "b": [f"+44 20 {number}" for number in RNG.integers(10**7, 10**8, 6)],
    "c": [f"{first} {last}" for first, last in zip(invent(40), invent(40), strict=True)],
    "d": invent(40),
    "customer": invent(6),
    "last name": invent(6),
}


@pytest.mark.parametrize("kind", ["ensemble", "records", "adapter"])
def test_a_saved_model_lists_no_people(kind):
    X = pd.DataFrame({name: np.resize(values, 120) for name, values in PEOPLE.items()})
    X.loc[0, "c"] = X.loc[0, "c"].upper()
    X = X.assign(x=AMOUNTS, plan=["free", "team"] * 60, e=pd.Categorical(X["a"], ordered=True))
    learner = make_pipeline(make_column_transformer(("passthrough", ["x"])), Ridge())
    model = {
        "ensemble": EnsembleAdaptRegressor(estimators=[learner]),
        "records": AutoAdaptRegressor(),
        "adapter": ModelAdaptRegressor(learner.fit(X[["x"]], AMOUNTS)),
    }[kind]
    saved = pickle.dumps(model.fit(X, AMOUNTS, sample_domain="target")).lower()
    words = [word for values in PEOPLE.values() for value in values for word in value.split()]
    assert not [word for word in words if len(word) > 4 and word.lower().encode() in saved]
    assert b"team" in saved


def test_people_are_still_known_in_any_spelling():
    X = frame(PEOPLE["d"] * 3)
    other = frame([name.upper() for name in PEOPLE["d"] * 3])
    features = TableFeatures().fit(X)
    assert len(np.unique(features.transform(X))) == 40
    assert_array_equal(features.transform(other), features.transform(X))
    assert PassedTable.fit(X).restore(other)["c"].tolist() == X["c"].tolist()
