"""What the benchmarks share: parallel runs, summaries over seeds, tables and text features."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.stats import sem
from sklearn.feature_extraction.text import TfidfVectorizer
from tqdm import tqdm

RESULTS = Path(__file__).parent / "results"

Result = TypeVar("Result")


def make_vectorizer(min_df: int = 2) -> TfidfVectorizer:
    """The text features of every protocol. Fit it on training rows only."""
    return TfidfVectorizer(
        ngram_range=(1, 2), min_df=min_df, sublinear_tf=True, token_pattern=r"(?u)\b\w[\w']*\b"
    )


def parallel_map(
    function: Callable[..., Result],
    tasks: Iterable[Sequence[Any]],
    *,
    n_jobs: int = -1,
    description: str | None = None,
) -> list[Result]:
    """Return ``function(*task)`` for each task, in order, behind a progress bar."""
    calls = [delayed(function)(*task) for task in tasks]
    results = Parallel(n_jobs=n_jobs, return_as="generator")(calls)
    return list(tqdm(results, total=len(calls), desc=description))


def mean_and_error(values: ArrayLike) -> tuple[float, float]:
    """The mean and its standard error, which is NaN for a single value."""
    values = np.asarray(values, dtype=float)
    return float(values.mean()), float(sem(values)) if len(values) > 1 else np.nan


def paired_difference(values: ArrayLike, reference: ArrayLike) -> tuple[float, float]:
    """The mean and standard error of ``values - reference``, measured on the same splits."""
    return mean_and_error(np.subtract(values, reference))


def format_mean(values: ArrayLike, digits: int = 1, *, signed: bool = False) -> str:
    """Write "mean ± standard error", or a dash for something that was not measured."""
    mean, error = mean_and_error(values)
    if np.isnan(mean):
        return "–"
    text = f"{mean:{'+' if signed else ''}.{digits}f}"
    return text if np.isnan(error) else f"{text} ± {error:.{digits}f}"


def format_difference(values: ArrayLike, reference: ArrayLike, digits: int = 1) -> str:
    """Write a paired difference, with its sign."""
    return format_mean(np.subtract(values, reference), digits, signed=True)


def result_path(name: str, folder: Path = RESULTS) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def write_table(table: pd.DataFrame, name: str, folder: Path = RESULTS) -> str:
    """Save a table, without its index, as ``<name>.md``, and return the Markdown."""
    markdown = table.to_markdown(index=False, disable_numparse=True)
    result_path(f"{name}.md", folder).write_text(markdown + "\n", encoding="utf-8")
    return markdown


def run_peer(python: Path, script: str, **arrays: Any) -> dict[str, np.ndarray]:
    """Run a script of ``peers/`` on one thread of another environment, exchanging arrays."""
    with tempfile.TemporaryDirectory() as folder:
        given, returned = Path(folder) / "given.npz", Path(folder) / "returned.npz"
        np.savez(given, **arrays)
        command = [python, Path(__file__).parent / "peers" / f"{script}.py", given, returned]
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
        return dict(np.load(returned))
