"""The README, the docs and examples/ run, offline, in an empty folder.

The gallery, examples/plot_*.py, is run by the build of the docs instead.
"""

import importlib
import pickle
import pkgutil
import re
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import easyadapt
from easyadapt.auto._stacking import Family
from easyadapt.auto._tabular import _families

ROOT = Path(__file__).parents[1]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
SCRIPTS = [p for p in sorted(ROOT.glob("examples/*.py")) if not p.name.startswith(("plot_", "_"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if PYTHON_BLOCK.search(page.read_text(encoding="utf-8"))],
    ids=lambda page: page.stem,
)
def test_the_blocks_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    if page.stem == "deployment":
        monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        for library in "mlflow", "onnxruntime", "skl2onnx":
            pytest.importorskip(library, reason="run `make test-deployment`")
    script = tmp_path / f"{page.stem}_blocks.py"
    blocks = PYTHON_BLOCK.findall(page.read_text(encoding="utf-8"))
    script.write_text("\n".join(blocks), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script))


def test_the_guides_new_member_joins_the_stack_and_is_saved(monkeypatch):
    guide, names = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8"), {}
    exec(textwrap.dedent(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]), names)
    monkeypatch.setattr(
        _families,
        "list_other_families",
        lambda inputs, cv: [Family("mean", names["TargetMean"](), inputs)],
    )
    X, y = np.split(np.random.default_rng(0).normal(size=(80, 3)), [2], axis=1)
    model = easyadapt.EnsembleAdaptRegressor().fit(X, y[:, 0], sample_domain="target")
    assert model.candidates_[0]["family"] == "mean"  # since X is noise
    assert pickle.loads(pickle.dumps(model)).predict(X).tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("example", SCRIPTS, ids=lambda p: p.stem)
def test_an_example_runs_and_prints_its_result(example, tmp_path):
    run = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "generated" in run.stdout.lower()  # none may pass its data off as real


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_lists_every_public_name_once():
    modules = [m.name for m in pkgutil.iter_modules(easyadapt.__path__) if m.name[0] != "_"]
    public = set(easyadapt.__all__).union(
        *(importlib.import_module(f"easyadapt.{name}").__all__ for name in modules)
    )
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^   (\w+)$", page, re.MULTILINE)) == sorted(public)


@pytest.mark.parametrize("has_folder", [False, True], ids=["no cache", "an empty cache"])
def test_the_gallery_generates_the_data_that_it_lacks(has_folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("EASYADAPT_DATA", str(tmp_path) if has_folder else "")
    data = runpy.run_path(str(ROOT / "examples" / "_data.py"))
    assert len(data["load_reviews"]("books", 30)[0]) == 30
    assert set(data["load_wines"]()["colour"]) == {"red", "white"}
    assert len(set(data["load_schools"](4)[2])) == 4
    assert capsys.readouterr().out.lower().count("generated") == 3
    assert list(tmp_path.iterdir()) == []
