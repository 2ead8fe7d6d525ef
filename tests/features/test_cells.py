"""A column gives the clean column's features or, where it is ambiguous, an error that names it."""

import io
import pickle
from datetime import datetime, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from easyadapt import (
    AutoAdaptClassifier,
    CoRegularizedRegressor,
    EnsembleAdaptRegressor,
    stack_domains,
)
from easyadapt._features import TableFeatures
from easyadapt.model_selection import column_shifts, compare_methods

pytestmark = pytest.mark.filterwarnings("error")

N = 120
DOMAINS = np.repeat([0, 1], N // 2)
RNG = np.random.default_rng(0)
AMOUNTS = RNG.uniform(-3000, 3000, N).round(2)
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.integers(0, 900, N), "D")
GERMAN = str.maketrans(",.", ".,")


def frame(column):
    return pd.DataFrame({"signal": column})


def encode(at_fit, later=None, domain=1):
    features = TableFeatures()
    table = features.fit_encode(frame(at_fit), DOMAINS)
    if later is not None:
        return features.encode(frame(later), np.full(len(later), domain)).trees
    assert_array_equal(features.encode(frame(at_fit), DOMAINS).trees, table.trees)
    return table.trees


def by_domain(first, second):
    return np.where(DOMAINS, np.array(second, dtype=object), np.array(first, dtype=object))


def write(form, values=AMOUNTS, marks=None):
    return [form.format(x).translate(marks or {}) for x in values]


NUMBERS = {
    "decimal comma": write("{:.2f}", marks=GERMAN),
    "German thousands": write("{:,.2f} €", marks=GERMAN),
    "French thousands": write("{:,.2f}", marks=str.maketrans(",.", "\u202f,")),
    "Swiss thousands": write("CHF {:,.2f}", marks=str.maketrans(",", "’")),
    "a sign after the currency": write("${:+,.2f}"),
    "brackets": [f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}" for x in AMOUNTS],
    "a last minus": [f"{-x:.2f}-" if x < 0 else f"{x:.2f}" for x in AMOUNTS],
    "a last minus and a currency": [f"{-x:.2f}- €" if x < 0 else f"{x:.2f} €" for x in AMOUNTS],
    "a dash": write("{:.2f}", marks={ord("-"): "\u2011"}),
    "a spreadsheet's quote": write("'{:.2f}\u200e"),
    "a price for each unit": write("{:.2f} €/m²"),
    "a unit with digits": write("{:.2f} l/100km"),
    "a currency in two ways": by_domain(write("{:.2f} EUR"), write("€{:.2f}")),
    "a true minus": write("{:.2f}", marks={ord("-"): "\u2212"}),
    "a unit": write("{:.2f} kg"),
    "a unit in either case": by_domain(write("{:.2f}km/h"), write("{:.2f} KM/H")),
    "an area": write("{:.2f} m²"),
    "exponents": write("{:.6E}", marks=GERMAN),
    "commas in the target": by_domain(write("{:,.2f}"), write("{:,.2f}", marks=GERMAN)),
    "floats beside text": by_domain(AMOUNTS, write("{:.2f}", marks=GERMAN)),
    "a currency in the target": by_domain(write("{:.2f}"), write("${:.2f}")),
}


@pytest.mark.parametrize("form", NUMBERS)
def test_written_numbers_equal_parsed_ones(form):
    assert_allclose(encode(NUMBERS[form]), encode(AMOUNTS), atol=1e-6)


def test_three_digits_after_a_mark_are_read_by_the_rest_of_the_column():
    thousands, whole = RNG.integers(1000, 9000, N), RNG.integers(500, 2000, N)
    assert_allclose(encode(write("{:,}", thousands), ["2,000"]), encode(thousands, [2000]))
    assert_allclose(encode(write("{:,}", whole, GERMAN)), encode(whole))
    fractions = np.r_[AMOUNTS[:60], thousands[60:] / 1000]
    written = by_domain(write("{:.2f}", fractions, GERMAN), write("{:.3f}", fractions, GERMAN))
    assert_allclose(encode(written), encode(fractions), atol=1e-6)


def test_three_digits_after_a_mark_are_read_to_the_size_of_the_other_numbers():
    small, large = RNG.uniform(1, 100, N).round(3), RNG.integers(1000, 9000, N)
    assert_allclose(encode(small, ["24,237"]), encode(small, [24.237]))
    assert_allclose(encode(large, ["3.324"]), encode(large, [3324]))
    assert_allclose(encode(small, ["12.500", "300", "400", "500"])[0], encode(small, [12.5])[0])
    assert_allclose(encode(by_domain(large, write("{:,}", large, GERMAN))), encode(large))
    mixed = np.where(small < 30, small // 1, large)
    assert_allclose(encode(write("{:,.0f}", mixed, GERMAN)), encode(mixed))


def test_amounts_survive_a_word_that_fills_most_rows():
    is_measured = np.arange(N) % 4 == 0
    found = encode(
        [
            x if is_known else "not measured"
            for x, is_known in zip(AMOUNTS, is_measured, strict=True)
        ]
    )
    assert np.corrcoef(found[is_measured, 0], AMOUNTS[is_measured])[0, 1] > 0.999


DATES = {
    "eight digits": DAYS.strftime("%Y%m%d"),
    "a number": DAYS.strftime("%Y%m%d").astype(int),
    "spaces": DAYS.strftime("%d %m %Y"),
    "Japanese": DAYS.strftime("%Y年%m月%d日"),
    "a log": DAYS.strftime("%d/%b/%Y:00:00:00"),
    "a named zone": DAYS.strftime("%Y-%m-%d 00:00 Europe/Paris"),
    "a weekday": DAYS.strftime("Mittwoch, %d.%m.%Y 00:00 Uhr"),
    "short years": DAYS.strftime("%m/%d/%y"),
    "short years, day first": DAYS.strftime("%d/%m/%y"),
    "short years first": DAYS.strftime("%y-%m-%d"),
    "a named month": DAYS.strftime("%d-%b-%y"),
    "German months": [
        day.replace("March", "März").replace("May", "Mai") for day in DAYS.strftime("%d. %B %Y")
    ],
    "an order for each domain": by_domain(DAYS.strftime("%m/%d/%Y"), DAYS.strftime("%d/%m/%Y")),
    "parsed beside text": by_domain(DAYS.to_pydatetime(), DAYS.strftime("%d.%m.%y")),
    "periods": DAYS.to_period("D"),
}


@pytest.mark.parametrize("form", DATES)
def test_written_dates_equal_parsed_ones(form):
    assert_allclose(encode(DATES[form]), encode(DAYS))


def test_each_domain_keeps_its_order_and_one_without_evidence_follows():
    written = DATES["an order for each domain"]
    for domain, meant in (0, "2022-03-04"), (1, "2022-04-03"):
        assert_allclose(encode(written, ["03/04/2022"], domain), encode(DAYS, [meant]))
    early = DAYS.where(DOMAINS == 0, DAYS - pd.to_timedelta(DAYS.day - 1 - DAYS.day % 12, "D"))
    assert_allclose(encode(early.strftime("%d/%m/%Y")), encode(early))


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%Y", "%b %Y", "%Y-%m", "%m/%Y", "%m.%Y", "%b-%y", "%YM%m"]
)
def test_months_of_several_years(form):
    months = DAYS.to_period("M")
    assert_allclose(encode(months.start_time.strftime(form)), encode(months))


def test_quarters_and_birthdays():
    quarters = DAYS.to_period("Q")
    assert_allclose(encode(quarters.astype(str)), encode(quarters.start_time))
    born = pd.Timestamp("1940-01-01") + pd.to_timedelta(RNG.integers(0, 24000, N), "D")
    assert_allclose(encode(born.strftime("%m/%d/%y")), encode(born))
    old = pd.Timestamp("1930-01-01") + pd.to_timedelta(RNG.integers(0, 7000, N), "D")
    assert_allclose(
        encode(by_domain(old.strftime("%Y-%m-%d"), old.strftime("%m/%d/%y"))), encode(old)
    )


def test_several_zones_give_one_clock_and_the_hour_as_written():
    local = DAYS + pd.to_timedelta(RNG.integers(4, 24, N), "h")
    paris = local.tz_localize("Europe/Paris")
    written = by_domain(paris.map(pd.Timestamp.isoformat), local.strftime("%Y-%m-%d %H:%M+09:00"))
    features = TableFeatures()
    found = pd.DataFrame(
        features.fit_transform(frame(written)), columns=features.get_feature_names_out()
    )
    assert found["signal (local hour)"].corr(pd.Series(local.hour)) == pytest.approx(1)
    instants = pd.to_datetime(written, utc=True, format="ISO8601")
    assert found["signal"].corr(pd.Series(instants.asi8.astype(float))) > 1 - 1e-9


@pytest.mark.parametrize("convert", [lambda X: X, pl.from_arrow])
def test_the_end_of_time_east_of_utc(convert):
    ends = [datetime(2024, 1, 1), datetime(9999, 12, 31, 23, 59, 59)] * 3
    ends = pa.array(
        [end.replace(tzinfo=timezone.utc) for end in ends], pa.timestamp("us", "Asia/Tokyo")
    )
    encoded = TableFeatures().fit_transform(convert(pa.table({"until": ends})))
    assert encoded[1, 0] > encoded[0, 0]


@pytest.mark.parametrize(
    "written",
    [
        by_domain(write("{:.0f} kg"), write("{:.0f} lb")),
        by_domain(AMOUNTS / 3000, write("{:.0f}%")),
        by_domain(write("${:.2f}"), write("{:.2f} €")),
        by_domain(write("{:.2f}"), write("{:.0f} to 9000", np.abs(AMOUNTS))),
        [f"01/{1 + i % 12:02}/2023" for i in range(N)],
        ["1,200", "1,5", "2.5", "7"] * (N // 4),
        [[0.5] * (1 + i % 3) for i in range(N)],
        [{"a": 0.5, "bc"[i % 2]: 1.5} for i in range(N)],
    ],
    ids=["units", "percent", "currencies", "ranges", "dates", "marks", "vectors", "dicts"],
)
def test_what_is_ambiguous_is_refused_by_name_and_can_still_be_described(written):
    with pytest.raises(ValueError, match="The column 'signal'"):
        encode(written)
    assert column_shifts(frame(written), DOMAINS, target_domain=1)["signal"].distance >= 0


@pytest.mark.parametrize(
    "cells",
    [
        list,
        lambda M: M.tolist(),
        lambda M: [*map(tuple, M)],
        lambda M: [*map(str, M.tolist())],
        lambda M: [f"{a},{b},{c}" for a, b, c in M],
        lambda M: [f"{{{a}; {b}; {c}}}" for a, b, c in M],
        lambda M: [str(list(row)) for row in M],
    ],
)
def test_vectors_are_their_entries(cells):
    matrix = RNG.normal(size=(N, 3))
    expected = TableFeatures().fit_transform(matrix)
    assert_allclose(encode(cells(matrix)), expected)
    assert np.isnan(encode(cells(matrix), [None, [0, 0, 0]])[0]).all()
    with pytest.raises(ValueError, match="'signal' holds vectors of 2 and of 3"):
        encode(cells(matrix), [[1, 2]])
    for X in pl.DataFrame({"signal": matrix}), pa.table({"signal": list(matrix)}):
        assert_allclose(TableFeatures().fit_transform(X), expected)


@pytest.mark.parametrize(
    "codes", [["1.1", "1.10", "1.2"], ["007", "7", "07"], ["a", "A", "b"], ["$5", "€5", "5"]]
)
@pytest.mark.parametrize("holder", [list, pd.Categorical])
def test_codes_that_look_alike_stay_apart(codes, holder):
    assert len(np.unique(np.nan_to_num(encode(holder(codes * (N // 3))), nan=-9), axis=0)) == 3


def test_a_number_that_may_be_either_of_two_codes_is_refused():
    with pytest.raises(ValueError, match=r"'signal' holds the number 1\.1"):
        encode(["1.1", "1.10"] * (N // 2), [1.1])


HEATING = ["Gas", "Wood stove", "Fernwärme"] * (N // 3)


def test_categories_are_matched_however_they_are_spelt():
    other = ["GAS ", "wood_stove", "fernwarme"] * (N // 3)
    assert_array_equal(encode(HEATING, other), encode(HEATING))
    assert len(np.unique(encode(by_domain(HEATING, other)))) == 3
    stores = [f"Store {i % 25}" for i in range(N)]
    assert_array_equal(encode(stores, ["store#6", "STORE7"]), encode(stores)[6:8])
    assert_array_equal(encode(["yes", "no"] * 60, [True, False]), encode(["yes", "no"] * 60)[:2])
    with pytest.warns(UserWarning, match="'signal' holds values that fit never saw"):
        assert_array_equal(encode(HEATING, ["Oil", "Coal", "n/a"])[:, 0], [3, 3, np.nan])


@pytest.mark.parametrize(
    ("at_fit", "later"),
    [
        (HEATING, ["G", "W", "F"] * 10),
        (["Male", "Female"] * (N // 2), ["F"]),
        (write("{:.0f}%"), [0.12, 1.5]),
        (["refused", *AMOUNTS[1:]], ["70 kg"]),
        (["ca. 5", *AMOUNTS[1:]], write("{:.0f} kg")),
        (AMOUNTS / 3000, ["12%"]),
        (write("{:.0f}%"), [0.12]),
        (write("{:.0f} kg"), ["70 lb"]),
        (write("{:,.2f}"), ["12,5", "1,200"]),
        (DAYS, ["03/04/2022"]),
        (DAYS.strftime("%m/%d/%Y"), ["25/04/2022", "03/04/2022"]),
    ],
)
def test_what_predict_cannot_match_is_refused(at_fit, later):
    with pytest.raises(ValueError, match="The column 'signal'"):
        encode(at_fit, later)


def test_what_has_one_meaning_is_read_at_predict():
    assert_allclose(encode(AMOUNTS, ["12,5", "$7", "1,200.5"]), encode(AMOUNTS, [12.5, 7, 1200.5]))
    assert_allclose(encode(write("{:.2f} kg"), [70, "70 KG"]), encode(AMOUNTS, [70, 70]))
    assert_array_equal(encode([np.nan] * N, ["returned"]), [[0]])


def test_headers_are_matched_in_any_case():
    X, y = pd.DataFrame({"Floor area": AMOUNTS, "site": DOMAINS}), AMOUNTS + 9000 * DOMAINS
    model = EnsembleAdaptRegressor(domain_column="site", target_domain=1).fit(X, y)
    assert_array_equal(model.predict(X.set_axis(["floor_area", "Site "], axis=1)), model.predict(X))


def as_parquet(X, **options):
    file = io.BytesIO()
    X.to_parquet(file)
    return pd.read_parquet(file, **options)


def as_views(X):
    table = pa.Table.from_pandas(X.astype({"plan": str}))
    return table.set_column(1, "plan", pa.array(table["plan"].to_pylist(), pa.string_view()))


@pytest.mark.parametrize(
    "convert",
    [
        pa.Table.from_pandas,
        lambda X: as_parquet(X, dtype_backend="pyarrow"),
        lambda X: pl.from_arrow(pa.Table.from_pandas(X)),
        pytest.param(
            as_views, marks=pytest.mark.skipif(not hasattr(pa, "string_view"), reason="no views")
        ),
    ],
)
def test_arrows_types_and_saved_index_change_nothing(convert):
    X = pd.DataFrame({"x": AMOUNTS, "plan": pd.Categorical(HEATING)}, index=AMOUNTS.argsort())
    y = AMOUNTS + 999 * (X["plan"] == "Gas").to_numpy()
    parts = (X[:60], X[60:].reset_index(drop=True))
    results = []
    for source, target in parts, map(convert, parts):
        data = stack_domains(source=(source, y[:60]), target=(target, y[60:]))
        comparison = compare_methods(EnsembleAdaptRegressor(), *data, methods=["EA"], cv=2)
        results.append(comparison["EA"].score)
    assert results[0] == pytest.approx(results[1])
    model = CoRegularizedRegressor().fit(pa.Table.from_pandas(X[["x"]]), y, sample_domain="target")
    assert model.predict(pa.Table.from_pandas(X[["x"]][:3])).shape == (3,)
    assert model.n_features_in_ == 1


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_domains_may_be_stacked_with_different_types(convert):
    paris = DAYS.tz_localize("Europe/Paris")
    source = pd.DataFrame({"x": AMOUNTS, "at": paris, "day": DAYS, "plan": HEATING})[:60]
    target = pd.DataFrame(
        {
            "x": NUMBERS["decimal comma"],
            "at": paris.tz_convert("UTC"),
            "day": DATES["short years"],
            "plan": np.nan,
        }
    )[60:]
    X = stack_domains(source=(convert(source), AMOUNTS[:60]), unlabeled=convert(target))[0]
    expected = stack_domains(source=(source, AMOUNTS[:60]), unlabeled=target)[0]
    found = []
    for table in X, expected:
        features = TableFeatures()
        trees = features.fit_encode(table, DOMAINS).trees
        found.append(pd.DataFrame(trees, columns=features.get_feature_names_out()))
    for name in "x", "day", "plan", "at":
        assert_allclose(found[0][name], found[1][name], atol=1e-3)


def test_a_comparison_reads_each_domain_its_way_and_survives_a_stray_word():
    written = NUMBERS["commas in the target"].copy()
    written[70] = "refused"
    X, y = pd.DataFrame({"x": written, "day": DATES["an order for each domain"]}), DAYS.month
    y = y.to_numpy(dtype=float)
    methods = ["auto", "pooled", "pooled boosting"]
    comparison = compare_methods(
        EnsembleAdaptRegressor(), X, y, DOMAINS, target_domain=1, methods=methods, cv=2
    )
    assert min(comparison[name].score for name in methods) > 0.8


def test_shifts_names_a_changed_unit():
    shifts = column_shifts(
        frame(by_domain(write("{:.0f} kg"), write("{:.0f} lb"))), DOMAINS, target_domain=1
    )
    assert (shifts[0].distance, shifts[0].is_clear) == (1, True)
    assert shifts[0].group in ("in lb", "in kg")
    assert not column_shifts(frame(NUMBERS["commas in the target"]), DOMAINS, target_domain=1)[
        0
    ].is_clear


@pytest.mark.parametrize(("n_local", "is_clear"), [(10, True), (90, True), (0, False)])
def test_shifts_sees_categories_that_only_a_small_target_has(n_local, is_clear):
    rng = np.random.default_rng(0)
    column = rng.integers(0, 600, 5300)
    column[-180:] = 1000 + rng.integers(0, n_local, 180) if n_local else column[-180:]
    (shift,) = column_shifts(frame([f"p{i}" for i in column]), np.repeat([1, -1], [5000, 300]))
    assert (shift.is_clear, shift.distance > 0.5) == (is_clear, is_clear)


def test_a_model_keeps_no_word_of_a_single_row():
    notes = ["Quillfeather, ask Quillfeather", *(f"parcel {i % 40} was late" for i in range(N - 1))]
    X = pd.DataFrame(
        {"note": notes, "x": ["Zebulon", *AMOUNTS[1:]], "plan": ["Xanthe", *HEATING[1:]]}
    )
    table = EnsembleAdaptRegressor().fit(X, AMOUNTS, sample_domain=DOMAINS)
    text = AutoAdaptClassifier().fit(notes, AMOUNTS > 0, sample_domain=DOMAINS)
    stored = pickle.dumps([table, text]).lower()
    assert b"parcel" in stored
    assert not [word for word in (b"quil", b"zebulon", b"xanthe") if word in stored]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_column_that_is_constant_up_to_rounding_is_constant(dtype):
    odd = np.resize([dtype(0.3), np.nextafter(dtype(0.3), dtype(1))], N)
    assert TableFeatures().fit(frame(odd)).kinds_ == {"signal": "constant"}
    y, X = AMOUNTS > 0, np.c_[AMOUNTS, odd].astype(dtype)
    assert AutoAdaptClassifier().fit(X, y, sample_domain=DOMAINS).domain_coef_[..., 1].max() == 0
