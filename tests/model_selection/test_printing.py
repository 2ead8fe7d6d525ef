"""What the reports, warnings and errors say must survive a Windows code page."""

import ast
import io
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import easyadapt
from easyadapt.model_selection import compare_methods, target_learning_curve
from easyadapt.pabi import rank_sources


@pytest.mark.parametrize("package", ["model_selection", "pabi", "bounds"])
def test_every_string_but_the_docstrings_is_ascii(package):
    for path in (Path(easyadapt.__file__).parent / package).glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        strings = [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
        assert [text for text in strings if not str(text).isascii()] == [], path.name


@pytest.fixture(scope="module")
def reports():
    X = np.random.default_rng(0).uniform(size=(60, 2))
    data = DecisionTreeClassifier(), X, X[:, 0] > 0.5, np.repeat(["東京", "Zürich"], 30)
    options = {"methods": ["pooled", "EA++"], "cv": 2, "target_domain": "Zürich"}
    return [
        compare_methods(*data, **options),
        target_learning_curve(*data, n_labels=[4, 8], **options),
        rank_sources(*data, target_domain="Zürich", n_resamples=20),
    ]


@pytest.mark.parametrize(
    ("code_page", "names"),
    [
        ("cp1252", ["Zürich", r"\u6771\u4eac"]),
        ("cp437", ["Zürich", r"\u6771\u4eac"]),
        ("cp932", [r"Z\xfcrich", "東京"]),
        ("utf-8", ["Zürich", "東京"]),
    ],
)
def test_a_name_outside_the_code_page_is_spelt_out(reports, code_page, names, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), code_page))
    print(*reports, flush=True)
    printed = sys.stdout.buffer.getvalue().decode(code_page)
    assert all(name in printed for name in names)
