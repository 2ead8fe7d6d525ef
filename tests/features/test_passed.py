"""A user's model gets each column as fit saw it."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from pandas.testing import assert_frame_equal

from easyadapt._features import PassedTable
from easyadapt._stored._format import _from_plain, _to_plain

DAYS = [dt.datetime(2024, 1, day, 12) for day in (1, 2, 3, 4)]
PANDAS = pd.DataFrame(
    {
        "small": np.array([1, 2, 3, 4], "int8"),
        "single": np.array([0.5, 1, 2, np.nan], "float32"),
        "nullable": pd.array([1, None, 3, 4], "Int64"),
        "flag": [True, False, True, True],
        "code": ["7", "7", "12", "12"],
        "plan": pd.Categorical(["pro", "pro", "free", "free"], ["pro", "free"], ordered=True),
        "size": pd.Categorical([20, 10, 20, 10], [20, 10]),
        "day": DAYS,
        "zoned": pd.DatetimeIndex(DAYS, tz="Europe/Paris"),
    }
)
POLARS = pl.DataFrame(
    {
        "small": pl.Series([1, None, 3, 4], dtype=pl.Int8),
        "flag": [True, False, True, None],
        "code": ["7", "7", "12", "12"],
        "plan": pl.Series(["pro", "pro", "free", "free"], dtype=pl.Enum(["pro", "free"])),
        "kind": pl.Series(["a", "a", "b", "b"], dtype=pl.Categorical),
        "day": [day.date() for day in DAYS],
    }
)


def saved(table):
    return _from_plain(skops.io.loads(skops.io.dumps(_to_plain(table)), trusted=[]))


@pytest.mark.parametrize("rows", [slice(None), slice(2, 3)])
def test_pandas_columns_come_back_from_a_file_or_another_library(rows, tmp_path):
    table, expected = saved(PassedTable.fit(PANDAS)), PANDAS[rows].reset_index(drop=True)
    expected.assign(extra=1).iloc[:, ::-1].to_csv(tmp_path / "rows.csv", index=False)
    for given in (
        expected,
        expected.astype(object).to_numpy(),
        pd.read_csv(tmp_path / "rows.csv"),
        pd.read_csv(tmp_path / "rows.csv", dtype=str),
        pl.read_csv(tmp_path / "rows.csv"),
    ):
        assert_frame_equal(table.restore(given), expected)


@pytest.mark.parametrize("convert", [lambda X: X, pl.DataFrame.to_arrow])
def test_polars_and_arrow_columns_come_back(tmp_path, convert):
    fitted = convert(POLARS if convert(POLARS) is POLARS else POLARS.select("small", "flag", "day"))
    table = saved(PassedTable.fit(fitted))
    POLARS.write_csv(tmp_path / "rows.csv")
    for given in fitted, pl.read_csv(tmp_path / "rows.csv"), pd.read_csv(tmp_path / "rows.csv"):
        restored = table.restore(given)
        assert restored.schema == fitted.schema
        to_rows = pa.Table.to_pylist if isinstance(fitted, pa.Table) else pl.DataFrame.rows
        assert to_rows(restored) == to_rows(fitted)


def test_no_value_is_changed_to_fit_a_dtype():
    table = PassedTable.fit(PANDAS[["small", "flag", "plan"]])
    for value in 2.5, 300, np.nan:
        given = pd.DataFrame({"small": [value, 1], "flag": [None, True], "plan": ["team", "FREE"]})
        restored = table.restore(given.set_axis([8, 8]))
        np.testing.assert_array_equal(restored[["small", "flag"]], [[value, np.nan], [1, 1]])
        assert restored["plan"].tolist() == ["team", "free"]
        assert restored["plan"].cat.codes.tolist() == [2, 1]
        assert restored.index.tolist() == [8, 8]
    with pytest.raises(ValueError, match="lacks the column 'flag'"):
        table.restore(PANDAS[["small", "plan"]])


def test_an_array_comes_back_in_its_dtype():
    assert PassedTable.fit(np.ones((2, 2), "f4")).restore([[1, 2.5]]).dtype == "f4"
    assert PassedTable.fit(np.ones((2, 2), int)).restore(np.array([[1, 2.5]]))[0, 1] == 2.5


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("contact", [f"someone{i}@example.org" for i in range(5)]),
        ("patient", [f"someone {i}" for i in range(5)]),
        ("who", [f"someone {i}" for i in range(80)]),
    ],
)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_people_are_not_listed_but_keep_their_codes(name, values, dtype):
    X = pd.DataFrame({name: values * 3}).astype(dtype)
    table = PassedTable.fit(X)
    assert b"someone" not in pickle.dumps(_to_plain(table))
    assert_frame_equal(table.restore(X), X)
    restored = table.restore(pd.DataFrame({name: values[3:4]}))[name]
    assert restored.tolist() == values[3:4]
    assert dtype is object or restored.cat.codes[0] == X[name].cat.codes[3]
