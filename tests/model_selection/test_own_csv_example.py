import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest

from easyadapt.datasets import make_reviews

SCRIPT = str(Path(__file__).parents[2] / "examples" / "own_csv.py")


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


def test_a_file_without_the_columns_is_refused(tmp_path, monkeypatch):
    (tmp_path / "other.csv").write_text("text;customer;label\na;b;c\n")
    with pytest.raises(SystemExit, match="needs the columns"):
        run(monkeypatch, tmp_path / "other.csv")
