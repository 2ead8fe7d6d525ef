"""numba's cache and switches, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

import easyadapt


def run(script, folder, **environment):
    ours = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, cwd=folder, env=ours | environment, text=True).split()


ONE_STEP = """
import numpy as np
from easyadapt._solver import _kernels, before_compiling
indptr, indices, slots = np.array([0, 1]), np.array([0]), np.zeros((1, 2), int)
terms = np.array([0]), np.array([0]), np.array([[0, 1]]), np.ones((1, 2))
with before_compiling(lambda: print("compiling")):
    print(_kernels.number_slots(indptr, indices, terms, slots, 1))
"""


def test_the_cache_serves_a_kernel_until_any_file_of_the_kernels_changes(tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(
        Path(easyadapt.__file__).parent, tmp_path / "easyadapt", ignore=ignored
    )
    assert run(ONE_STEP, tmp_path) == ["compiling", "3"]
    assert run(ONE_STEP, tmp_path) == ["3"]
    with (package / "_solver" / "_losses.py").open("a") as file:
        file.write("# The next release.\n")
    assert run(ONE_STEP, tmp_path) == ["compiling", "3"]


def test_a_broken_cache_is_written_anew(tmp_path):
    root, cache = Path(easyadapt.__file__).parents[1], {"NUMBA_CACHE_DIR": str(tmp_path)}
    run(ONE_STEP, root, **cache)
    for suffix, content in ("nbi", b""), ("nbc", b"\x80\x04broken"):
        next(tmp_path.rglob(f"*.{suffix}")).write_bytes(content)
        assert run(ONE_STEP, root, **cache) == ["compiling", "3"]
    assert run(ONE_STEP, root, **cache) == ["3"]


FIT_ALL_WAYS = """
import numpy as np
from scipy import sparse
from easyadapt import CoRegularizedClassifier
X, y = np.random.default_rng(0).normal(size=(18, 2)), [0, 1, 2] * 5 + [None] * 3
for loss in "squared_hinge", "hinge", "log_loss":
    for solver, rows in ("cd", X), ("cd", sparse.csr_matrix(X)), ("newton", X):
        model = CoRegularizedClassifier(loss, C=0.3, solver=solver, tol=1e-4)
        model.fit(rows, y, sample_domain=[1] * 9 + [-1] * 9)
        print(*model.coef_.ravel())
"""


def test_without_the_compiler_the_fits_are_the_same(capsys):
    exec(FIT_ALL_WAYS, {})
    compiled = capsys.readouterr().out.split()
    interpreted = run(FIT_ALL_WAYS, Path(easyadapt.__file__).parents[1], NUMBA_DISABLE_JIT="1")
    assert len(compiled) == 54
    assert_allclose(np.array(interpreted, float), np.array(compiled, float), atol=1e-3)


READ_PAST_THE_END = """
import numba, numpy as np
from easyadapt._solver._instructions import load, store
copy = numba.njit(lambda array, row: store(array, 0, load(array, row, (0.0, 0.0))))
for row in 2, 3:
    try:
        copy(np.zeros((4, 2))[:3], row)
        print("read")
    except IndexError:
        print("refused")
"""


def test_numbas_bounds_checks_cover_the_vector_instructions():
    root = Path(easyadapt.__file__).parents[1]
    assert run(READ_PAST_THE_END, root, NUMBA_BOUNDSCHECK="1") == ["read", "refused"]
