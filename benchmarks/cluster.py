"""Time, traffic and memory of fits on a local Dask cluster, on one machine and in a stream.

Run as ``python -m benchmarks.cluster``; see docs/benchmarks/cluster.md.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread, Timer
from time import perf_counter
from typing import Any
from unittest.mock import patch

import dask
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import psutil
from distributed import Client
from scipy import sparse
from sklearn.linear_model import SGDClassifier
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks._common import result_path
from benchmarks._protocols import speed_problem
from easyadapt import CoRegularizedClassifier, EasyAdaptClassifier, distributed
from easyadapt.distributed._data_term import BlockwiseDataTerm

#: Ten copies then weigh as much against the penalty as the Speed problem does with C=1.
C = 0.1
BLOCKS_PER_COPY = 2
#: Each copy of the Speed rows loses this share of its entries, so that no two rows are alike.
DROPOUT = 0.2
#: A worker is killed this many seconds into this pass.
FATAL_DELAY, FATAL_PASS = 0.02, 10
#: The methods that read every row, each in one round trip to the workers.
PASSES = ("move_to", "hessian_product", "hessian_diagonal", "slope_along")
PROJECTED_ROWS, PROJECTED_WORKERS, PROJECTED_BLOCKS = 100_000_000, 64, 256


@dataclass(frozen=True)
class Files:
    """Blocks of ``X, y, sample_domain`` on disk."""

    paths: list[Path]
    sizes: list[int]
    n_features: int
    bytes_per_row: float

    @property
    def n_rows(self) -> int:
        return sum(self.sizes)

    def first(self, n_blocks: int) -> "Files":
        return replace(self, paths=self.paths[:n_blocks], sizes=self.sizes[:n_blocks])


@dataclass(frozen=True)
class Run:
    n_rows: int
    seconds: float
    peak_bytes: int
    coef: np.ndarray | None = None
    n_passes: int | None = None
    bytes_per_pass: float | None = None


def write_blocks(X: Any, y: np.ndarray, domain: np.ndarray, scale: int, folder: Path) -> Files:
    rng = np.random.default_rng(0)
    paths, sizes, n_bytes = [], [], 0
    for copy in range(scale):
        for part, rows in enumerate(np.array_split(rng.permutation(len(y)), BLOCKS_PER_COPY)):
            block = X[rows]
            block.data[rng.random(block.nnz) < DROPOUT] = 0
            block.eliminate_zeros()
            paths.append(folder / f"{copy}-{part}.joblib")
            joblib.dump((normalize(block), y[rows], domain[rows]), paths[-1])
            sizes.append(len(rows))
            n_bytes += block.data.nbytes + block.indices.nbytes + block.indptr.nbytes
    return Files(paths, sizes, X.shape[1], n_bytes / sum(sizes))


def read_lazily(files: Files) -> list[da.Array]:
    """``X, y, sample_domain`` as Dask arrays whose blocks the workers load."""
    blocks = [dask.delayed(joblib.load)(path) for path in files.paths]
    columns = [((files.n_features,), float), ((), float), ((), str)]
    return [
        da.concatenate(
            [
                da.from_delayed(block[position], (size, *shape), dtype)
                for block, size in zip(blocks, files.sizes, strict=True)
            ]
        )
        for position, (shape, dtype) in enumerate(columns)
    ]


def read_at_once(files: Files) -> tuple[Any, np.ndarray, np.ndarray]:
    X, y, domain = zip(*map(joblib.load, files.paths), strict=True)
    return sparse.vstack(X, format="csr"), np.concatenate(y), np.concatenate(domain)


def fit_on_cluster(files: Files, n_workers: int, kill: bool = False) -> Run:
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with Client(n_workers=n_workers, threads_per_worker=1, **local) as client:
        client.run(load_kernels)
        load_kernels()
        workers = {name: psutil.Process(pid) for name, pid in client.run(os.getpid).items()}
        sent: list[int] = []

        def before_pass() -> None:
            sent.append(loopback_bytes())
            if kill and len(sent) == FATAL_PASS:
                held = client.has_what()
                fullest = max(held, key=lambda name: len(held[name]))
                Timer(FATAL_DELAY, workers[fullest].kill).start()

        X, y, domain = read_lazily(files)
        with announcing_passes(before_pass), sampling_memory() as memory:
            start = perf_counter()
            model = distributed.fit(CoRegularizedClassifier(C=C), X, y, sample_domain=domain)
            seconds = perf_counter() - start
        per_pass = (loopback_bytes() - sent[0]) / len(sent)
        if kill and all(worker.is_running() for worker in workers.values()):
            raise RuntimeError("The fit ended before the worker was killed.")
    return Run(files.n_rows, seconds, max(memory), model.domain_coef_, len(sent), per_pass)


def fit_in_memory(files: Files) -> Run:
    load_kernels()
    with sampling_memory() as memory, threadpool_limits(1):
        start = perf_counter()
        X, y, domain = read_at_once(files)
        model = CoRegularizedClassifier(C=C).fit(X, y, sample_domain=domain)
        seconds = perf_counter() - start
    return Run(files.n_rows, seconds, max(memory), model.domain_coef_, model.n_iter_)


def fit_in_stream(files: Files) -> Run:
    model = EasyAdaptClassifier(SGDClassifier(loss="log_loss", random_state=0))
    with sampling_memory() as memory, threadpool_limits(1):
        start = perf_counter()
        for path in files.paths:
            X, y, domain = joblib.load(path)
            model.partial_fit(X, y, [0, 1], sample_domain=domain, domains=["source", "target"])
        seconds = perf_counter() - start
    return Run(files.n_rows, seconds, max(memory), n_passes=1)


def load_kernels() -> None:
    """Keep imports and compilation out of the timings."""
    for solver in "cd", "newton":
        model = CoRegularizedClassifier(solver=solver, tol=0.5)
        model.fit(sparse.identity(4, format="csr"), [0, 1, 0, 1], sample_domain=[1, 1, -1, -1])


def loopback_bytes() -> int:
    """All that the processes of this machine have sent to each other."""
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(io.bytes_sent for name, io in interfaces.items() if name in ("lo", "lo0"))


@contextmanager
def announcing_passes(callback: Callable[[], None]) -> Iterator[None]:
    def announced(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            callback()
            return method(*arguments)

        return call

    methods: dict[str, Any] = {name: announced(getattr(BlockwiseDataTerm, name)) for name in PASSES}
    with patch.multiple(BlockwiseDataTerm, **methods):
        yield


@contextmanager
def sampling_memory() -> Iterator[list[int]]:
    """Record the resident memory of this process every 10 ms."""
    process, stop = psutil.Process(), Event()
    samples = [process.memory_info().rss]

    def sample() -> None:
        while not stop.wait(0.01):
            samples.append(process.memory_info().rss)

    Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        stop.set()


def in_new_process(function: Callable[..., Run], *arguments: Any) -> Run:
    """Run alone, so that the peak memory is that of this fit."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def tabulate_runs(runs: list[tuple[str, Run]]) -> str:
    table = [
        {
            "Fit": name,
            "Rows": f"{run.n_rows:,}",
            "Seconds": f"{run.seconds:.1f}",
            "Passes": run.n_passes,
            "MB sent per pass": f"{run.bytes_per_pass / 1e6:.1f}" if run.bytes_per_pass else "–",
            "Driver's peak MB": f"{run.peak_bytes / 1e6:.0f}",
        }
        for name, run in runs
    ]
    return pd.DataFrame(table).to_markdown(index=False, disable_numparse=True)


def distance(run: Run, reference: Run) -> float:
    """How far apart the weights are, relative to their length."""
    assert run.coef is not None
    assert reference.coef is not None
    return float(np.linalg.norm(run.coef - reference.coef) / np.linalg.norm(reference.coef))


def project(files: Files, small: Run, large: Run) -> str:
    """Extend two runs on two workers: a pass is linear in the rows, and passes follow a power."""
    assert small.n_passes
    assert large.n_passes
    assert large.bytes_per_pass
    growth = PROJECTED_ROWS / large.n_rows
    power = max(np.log(large.n_passes / small.n_passes) / np.log(large.n_rows / small.n_rows), 0)
    passes = large.n_passes * np.array([1, growth**power])
    seconds_per_pass = large.seconds / large.n_passes * growth * 2 / PROJECTED_WORKERS
    minutes = passes * seconds_per_pass / 60
    gigabytes = PROJECTED_ROWS * files.bytes_per_row / 1e9
    traffic = large.bytes_per_pass / len(files.paths) * PROJECTED_BLOCKS / 1e9
    lines = {
        "Memory for X": f"{gigabytes:.0f} GB, {gigabytes / PROJECTED_WORKERS:.1f} GB a worker",
        "One pass": f"{seconds_per_pass:.1f} s, {traffic:.1f} GB sent",
        f"Passes: as measured, or growing as rows^{power:.2f}": "{:,.0f} or {:,.0f}".format(
            *passes
        ),
        "Minutes": "{:,.0f} or {:,.0f}".format(*minutes),
        "Core hours": "{:,.0f} or {:,.0f}".format(*minutes * PROJECTED_WORKERS / 60),
    }
    title = f"{PROJECTED_ROWS:,} rows, {PROJECTED_BLOCKS} blocks, {PROJECTED_WORKERS} workers"
    table = pd.DataFrame(lines.items(), columns=["Projection, not measured", title])
    return table.to_markdown(index=False)


def measure(files: Files) -> str:
    """Run every fit, and return the report."""
    few, runs = files.first(BLOCKS_PER_COPY), []

    def record(name: str, function: Callable[..., Run], *arguments: Any) -> Run:
        run = in_new_process(function, *arguments)
        print(f"{name}, {run.n_rows:,} rows: {run.seconds:.1f} s", flush=True)
        runs.append((name, run))
        return run

    small = record("Dask, 2 workers", fit_on_cluster, few, 2)
    disrupted = record("Dask, 2 workers, one killed", fit_on_cluster, few, 2, True)
    two = record("Dask, 2 workers", fit_on_cluster, files, 2)
    one = record("Dask, 1 worker", fit_on_cluster, files, 1)
    local = record("`fit` in memory, 1 thread", fit_in_memory, files)
    for part in few, files:
        record("`partial_fit` from disk", fit_in_stream, part)
    facts = (
        f"X has {files.n_features:,} features and takes "
        f"{files.n_rows * files.bytes_per_row / 1e6:,.0f} MB in {len(files.paths)} blocks.\n"
        f"Relative distance from the weights found on two workers: {distance(one, two):.2g} on "
        f"one worker,\n{distance(disrupted, small):.2g} with a worker killed, "
        f"{distance(local, two):.2g} in memory."
    )
    return "\n\n".join([tabulate_runs(runs), facts, project(files, small, two)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=10, help="copies of the Speed rows, from 2")
    scale = parser.parse_args().scale
    if scale < 2:
        parser.error("--scale must be at least 2, since it is compared with one copy.")
    with TemporaryDirectory() as folder:
        report = measure(write_blocks(*speed_problem(), scale, Path(folder)))
    result_path("cluster.md").write_text(report + "\n", encoding="utf-8")
    print(f"\n{report}")


if __name__ == "__main__":
    main()
