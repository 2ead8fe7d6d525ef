import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import chi2_contingency

from easyadapt.model_selection import ColumnShiftDisplay, column_shifts

DOMAIN = np.repeat(["a", "b", "target"], [400, 400, 200])


@pytest.fixture
def table():
    rng, in_target = np.random.default_rng(0), DOMAIN == "target"
    words = rng.choice([f"w{i}" for i in range(30)] + ["parcel"], (1000, 3))
    words[in_target & (rng.random(1000) < 0.5), 0] = "refund"
    days = rng.integers(0, 300, 1000) + 100 * in_target
    return pd.DataFrame(
        {
            "same": rng.normal(size=1000),
            "$wider$": rng.normal(size=1000) * (1 + 2 * in_target),
            "plan": np.where(rng.random(1000) < 0.2 + 0.3 * in_target, "pro", "free"),
            "lacking": np.where(in_target, np.nan, rng.normal(size=1000)),
            "day": (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).astype(str),
            "note": [" ".join(row) for row in words],
            "row_id": np.arange(1000),
            "constant": "x",
        }
    )


def test_the_columns_that_moved_and_where(table):
    shifts = column_shifts(table, DOMAIN)
    assert {s.column for s in shifts if s.is_clear} == {"$wider$", "plan", "lacking", "day", "note"}
    assert (len(shifts), shifts[0].column, shifts[-1].column) == (6, "lacking", "same")
    assert (shifts[0].distance, shifts[0].group) == (pytest.approx(1), "(missing)")
    assert shifts["note"].group == "the word 'refund'"
    assert shifts["day"].group.endswith(table["day"].max())
    assert str(shifts).startswith("5 of 6 columns clearly differ")
    assert shifts.to_frame()["column"].tolist() == [shift.column for shift in shifts]
    assert column_shifts(pl.from_pandas(table.assign(site=DOMAIN)), domain_column="site") == shifts


def test_a_category_against_a_direct_count(table):
    shift, counts = (
        column_shifts(table, DOMAIN)["plan"],
        pd.crosstab(DOMAIN == "target", table["plan"]),
    )
    shares = counts[shift.group] / counts.sum(axis=1)
    assert [shift.source_share, shift.target_share] == pytest.approx(shares.tolist())
    assert shift.distance == pytest.approx(np.ptp(shares.to_numpy()))
    assert np.log(shift.p_value) == pytest.approx(np.log(chi2_contingency(counts).pvalue))


def test_without_a_shift_chance_explains_the_distances():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(1000, 150)), rng.poisson(0.02, (1000, 150))]
    shifts = column_shifts(sparse.csr_matrix(X), DOMAIN).to_frame()
    assert not shifts["is_clear"].any()
    assert (shifts["p_value"] < 0.05).mean() <= 0.05
    assert shifts["distance"].mean() == pytest.approx(shifts["by_chance"].mean(), rel=0.1)


@pytest.mark.parametrize("domain", [None, "target", np.where(DOMAIN == "target", "c", DOMAIN)])
def test_both_sides_are_needed(table, domain):
    with pytest.raises(ValueError, match="rows of a source and of the target"):
        column_shifts(table, domain)


def test_the_display_draws_the_distances_and_plain_names(table):
    display = ColumnShiftDisplay.from_data(table, DOMAIN, n_columns=5)
    display.figure_.canvas.draw()
    shown = display.shifts.columns[:5]
    assert [bar.get_width() for bar in display.bars_] == [shift.distance for shift in shown]
    labels = display.ax_.get_yticklabels()
    assert [label.get_text() for label in labels] == [shift.column for shift in shown]
    assert not any(label.get_parse_math() for label in labels)


def test_a_column_that_did_not_move_names_a_group_that_has_rows():
    (shift,) = column_shifts(pd.DataFrame({"size": [1, 2] * 50}), ["source"] * 60 + ["target"] * 40)
    assert (shift.distance, shift.source_share, shift.target_share) == (0, 0.5, 0.5)
