"""Programs outlive releases, and the package keeps its layers. Run this file to pin new names."""

import ast
import importlib
import inspect
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import easyadapt

FIXTURES = Path(__file__).parent / "fixtures"
SIGNATURES = FIXTURES / "signatures.json"
SUBMODULES = [
    "augmentation",
    "baselines",
    "bootstrap",
    "bounds",
    "datasets",
    "distributed",
    "inspection",
    "labeling",
    "linear",
    "model_selection",
    "pabi",
]


def public_objects():
    for module in [easyadapt, *(importlib.import_module(f"easyadapt.{m}") for m in SUBMODULES)]:
        for name in module.__all__:
            if module is easyadapt or name not in easyadapt.__all__:
                yield f"{module.__name__}.{name}", getattr(module, name)


def describe(function):
    return [
        "*" * (p.kind == p.KEYWORD_ONLY) + p.name + (p.default is not p.empty) * f"={p.default!r}"
        for p in inspect.signature(function).parameters.values()
        if p.name != "self" and p.kind != p.VAR_KEYWORD
    ]


def current_signatures():
    """Each public callable's parameters, the keyword-only ones starred; [] for a property."""
    found = {}
    for name, thing in public_objects():
        found[name] = describe(thing)
        for owner in reversed(thing.__mro__ if inspect.isclass(thing) else []):
            for member in vars(owner) if owner.__module__.startswith("easyadapt") else []:
                if not member.startswith(("_", "set_")):
                    value = getattr(thing, member)
                    found[f"{name}.{member}"] = describe(value) if callable(value) else []
    return found


def test_public_signatures_only_grow():
    pinned, current = json.loads(SIGNATURES.read_text()), current_signatures()
    assert current.keys() - pinned.keys() == set(), "new names: run this file to pin them"
    for name, old in pinned.items():
        positional = [parameter for parameter in old if not parameter.startswith("*")]
        assert current[name][: len(positional)] == positional, name
        assert set(old) <= set(current[name]), name
        assert all("=" in parameter for parameter in set(current[name]) - set(old)), name


def test_importing_the_package_loads_nothing_optional():
    script = (
        "import sys, sklearn.linear_model; before = set(sys.modules)\n"
        "import easyadapt, easyadapt.model_selection, easyadapt.bounds, easyadapt.pabi\n"
        "import easyadapt.labeling, easyadapt.inspection\n"
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before})"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not loaded & {
        "shap",
        "numba",
        "llvmlite",
        "matplotlib",
        "pandas",
        "polars",
        "dask",
        "tqdm",
    }


def imports():
    """Each import in the package: the file, its own package, and the parts of the name."""
    package = Path(easyadapt.__file__).parent
    for path in package.rglob("*.py"):
        own = Path(path.relative_to(package).parts[0]).stem
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{path.name} has a relative import"
                prefix = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
                for name in node.names:
                    yield path.name, own, [*prefix, *name.name.split(".")]


def test_imports_point_one_way():
    layers = [
        "_stored",
        "_core",
        "_features",
        "_resampling _solver",
        "augmentation baselines bootstrap linear bounds pabi datasets",
        "auto distributed",
        "model_selection labeling inspection",
        "__init__",
    ]
    height = {name: level for level, names in enumerate(layers) for name in names.split()}
    for file, own, (library, *parts) in imports():
        if library == "easyadapt":
            assert height[parts[0]] <= height[own], f"{own}/{file} imports {parts[0]}"


def test_a_package_uses_only_what_its_siblings_export():
    for file, own, (library, *parts) in imports():
        if library == "easyadapt" and parts[0] != own:
            owner = easyadapt
            for depth, part in enumerate(parts):
                is_exported = part in vars(owner) and not part.startswith("_")
                assert depth == 0 or is_exported, f"{own}/{file} imports {parts}"
                if depth < len(parts) - 1:
                    owner = importlib.import_module(f"{owner.__name__}.{part}")


def test_the_engine_knows_no_backend_and_the_backends_use_only_exports():
    order = ["_stacking", "_linear", "_tabular", "_pretrained"]
    package = Path(easyadapt.__file__).parent / "auto"
    for path in package.rglob("*.py"):
        home = path.relative_to(package).parts[0]
        for used, inner in re.findall(
            r"from easyadapt\.auto\.(\w+)(\.\w+)?", path.read_text("utf-8")
        ):
            if used in order and used != home:
                assert not inner, f"{path.name} imports {used}{inner}"
            if home in order:
                assert used in order[: order.index(home) + 1], f"{path.name} imports {used}"


def test_no_folder_holds_over_twenty_files():
    folders = Counter(path.parent for path in Path(easyadapt.__file__).parent.rglob("*.py"))
    assert [folder.name for folder, n_files in folders.items() if n_files > 20] == []


def test_nothing_private_is_imported_from_scikit_learn():
    for file, _, (library, *parts) in imports():
        assert library != "sklearn" or not any(part.startswith("_") for part in parts), file


def test_records_are_frozen_dataclasses():
    for path in Path(easyadapt.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            for part in (
                [*node.bases, *node.decorator_list] if isinstance(node, ast.ClassDef) else []
            ):
                text = ast.unparse(part)
                assert text != "NamedTuple", node.name
                is_fitted = "auto" in path.parts and "eq=False" in text  # a member or a backend
                assert is_fitted or not text.startswith("dataclass") or "frozen=True" in text


if __name__ == "__main__":
    signatures = current_signatures()
    for key, old in (json.loads(SIGNATURES.read_text()) if SIGNATURES.exists() else {}).items():
        signatures[key] = old + [p for p in signatures.get(key, []) if p not in old]
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(signatures.items())]
    SIGNATURES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
