import argparse
import ast
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from easyadapt.datasets import make_reviews

SCRIPT = str(Path(__file__).parents[2] / "examples" / "own_csv.py")
EXAMPLE = runpy.run_path(SCRIPT)
CLEAN = """size,plan,customer,label
1500.5,free,old,yes
-2,pro,old,no
3,pro,kitchen,yes
4,pro,kitchen,yes
5,free,kitchen,
"""


def run(monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [SCRIPT, *map(str, arguments)])
    runpy.run_path(SCRIPT, run_name="__main__")


def test_only_the_new_customers_blanks_are_filled(tmp_path, monkeypatch):
    texts, y = make_reviews(260, random_state=0)
    truth = pd.Series(y).map({0: "-1", 1: "None"})
    table = pd.DataFrame(
        {"text": texts, "customer": ["007"] * 160 + ["café"] * 100, "label": truth}
    )
    table.loc[[0, *range(200, 260)], "label"] = ""
    table.loc[[1, 2], "text"] = ["=1+1", ""]
    path = tmp_path / "tickets.csv"
    table.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")
    with pytest.raises(SystemExit, match="--customer"):
        run(monkeypatch, path)

    run(monkeypatch, path, "--customer", "café")
    filled = pd.read_csv(tmp_path / "tickets_filled.csv", dtype=str, keep_default_na=False)
    assert (filled["label"][200:] == truth[200:]).mean() > 0.7
    assert filled["label_is_predicted"].tolist() == ["False"] * 200 + ["True"] * 60
    table.loc[1, "text"] = "'=1+1"
    assert filled[list(table)][:200].to_numpy().tolist() == table[:200].to_numpy().tolist()


def test_weak_columns_are_learnt_from_and_are_no_features(tmp_path, monkeypatch, capsys):
    texts, y = make_reviews(240, random_state=0)
    truth = pd.Series(y).map({0: "bad", 1: "good"})
    table = pd.DataFrame({"Text": texts, "Weak LLM": truth.mask(np.arange(240) % 9 == 0)})
    table.assign(Label=truth[:12]).to_csv(tmp_path / "tickets.csv", index=False)
    run(monkeypatch, tmp_path / "tickets.csv")
    filled = pd.read_csv(tmp_path / "tickets_filled.csv")
    assert list(filled) == ["text", "weak llm", "label", "label_is_predicted"]
    assert (filled["label"] == truth).mean() > 0.9
    assert "gold only" in capsys.readouterr().out


def test_a_table_with_decimal_commas_is_filled_in_its_own_format(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    size, plan = rng.normal(size=100).round(3), rng.choice(["free", "pro"], 100)
    truth = size + 3 * (plan == "pro")
    table = pd.DataFrame({"Size": size, "Plan": plan, "Customer": ["old"] * 60 + ["café"] * 40})
    form = {"sep": ";", "decimal": ",", "encoding": "cp1252"}
    path = tmp_path / "sales.csv"
    table.assign(Label=np.r_[truth[:80], [np.nan] * 20]).to_csv(path, index=False, **form)
    with pytest.raises(SystemExit, match="--encoding cp1252"):
        run(monkeypatch, path)
    run(monkeypatch, path, "--encoding", "cp1252")
    filled = pd.read_csv(tmp_path / "sales_filled.csv", **form)
    assert np.abs(filled["label"] - truth)[80:].mean() < 0.3


def read(tmp_path, text, decimal=None):
    (tmp_path / "file.csv").write_text(text, "utf-8")
    table, _ = EXAMPLE["read_table"](tmp_path / "file.csv", "utf-8")
    options = argparse.Namespace(features=None, customer=None, decimal=decimal)
    X, y, customers, customer, _ = EXAMPLE["prepare"](table, options)
    cells = X.to_numpy().tolist(), y.fillna("?").tolist(), customers.tolist(), customer
    return ast.literal_eval(repr(cells).lower())  # the estimators join spellings by themselves


@pytest.mark.parametrize(
    ("text", "decimal"),
    [
        (CLEAN, None),
        (CLEAN.replace(",", ";"), None),
        (CLEAN.replace(",", "\t"), None),
        (CLEAN.replace("customer,label", "Customer , LABEL"), None),
        (CLEAN.replace("\n", ",,\n"), None),
        (CLEAN.replace("\n", "\n\n,,,\n"), None),
        ("Sales, by customer\n\n" + CLEAN, None),
        (CLEAN.replace("3,pro,kitchen,yes", "3.0,Pro,Kitchen , YES"), None),
        (CLEAN.replace("kitchen,\n", "kitchen"), None),
        (CLEAN.replace("-2", "(2)"), None),
        (CLEAN.replace("1500.5", '"1,500.5"'), "."),
        (CLEAN.replace(",", ";").replace("1500.5", "1.500,5"), None),
    ],
)
def test_ordinary_ways_to_save_a_file_read_alike(tmp_path, text, decimal):
    assert read(tmp_path, text, decimal) == (
        [["1500.5", "free"], ["-2", "pro"], ["3", "pro"], ["4", "pro"], ["5", "free"]],
        ["yes", "no", "yes", "yes", "?"],
        ["old"] * 2 + ["kitchen"] * 3,
        "kitchen",
    )


@pytest.mark.parametrize(
    ("text", "decimal", "message"),
    [
        (CLEAN.replace("customer", "client"), None, "needs the columns customer and label"),
        (CLEAN.replace("plan", "Size"), None, "'size'] more than once"),
        (CLEAN.replace("1500.5", "1500,5"), None, "Row 2 has more cells"),
        (CLEAN.replace("1500.5", '"1,500"'), None, "Row 2 has '1,500' under 'size'"),
        (CLEAN.replace("1500.5", '"1500,5"'), ".", "Row 2 has '1500,5'"),
        (CLEAN, ",", "Row 2 has '1500.5'"),
        (CLEAN + "1510.5,,,\n", None, "Row 7 has no customer"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(tmp_path, text, decimal, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, decimal)


def test_a_real_table_gives_one_result_saved_the_american_and_the_german_way(
    tmp_path, monkeypatch, data_home
):
    monkeypatch.setattr("easyadapt.model_selection.compare_methods", lambda *_, **__: "")
    table = pd.read_csv(data_home / "suite" / "bike.csv").iloc[::60]
    table = table.rename(columns={"domain": "customer"})
    table["label"] = (7.5 * table["label"]).where(np.arange(len(table)) % 3 > 0) + 0.25
    table = table[table["label"].notna() | (table["customer"] == "y2012")]
    days, filled = pd.Timestamp("2011-01-01") + pd.to_timedelta(table.index, "h"), []
    for name, sep, marks, day in ("us", ",", ",.", "%m/%d/%y"), ("de", ";", ".,", "%d.%m.%Y"):
        cells = table.assign(day=days.strftime(day))
        for column in table.select_dtypes(float):
            written = table[column].map("{:,.2f}".format, na_action="ignore")
            cells[column] = written.str.translate(str.maketrans(",.", marks))
        cells.to_csv(tmp_path / f"{name}.csv", sep=sep, index=False)
        run(monkeypatch, tmp_path / f"{name}.csv")
        form = {"sep": sep, "thousands": marks[0], "decimal": marks[1]}
        filled.append(pd.read_csv(tmp_path / f"{name}_filled.csv", **form)["label"])
    assert filled[0].notna().all()
    assert filled[0].tolist() == filled[1].tolist()
