from dataclasses import replace

import dask
import numpy as np
from scipy import sparse

from benchmarks import cluster
from easyadapt import CoRegularizedClassifier, distributed


def test_the_blocks_on_disk_give_one_model_lazily_and_in_memory(make_problem, tmp_path):
    X, y, domain = make_problem()
    files = cluster.write_blocks(sparse.csr_matrix(X), y, domain, 2, tmp_path)
    X, y, domain = cluster.read_lazily(files)
    passes = []
    with (
        dask.config.set(scheduler="synchronous"),
        cluster.announcing_passes(lambda: passes.append(1)),
    ):
        model = distributed.fit(CoRegularizedClassifier(C=cluster.C), X, y, sample_domain=domain)
    local = cluster.fit_in_memory(files)
    assert local.n_rows == 2 * 84
    assert cluster.distance(replace(local, coef=model.domain_coef_), local) < 0.02
    assert len(passes) >= 4 * model.n_iter_ + 1


def test_the_projection_agrees_with_a_case_worked_by_hand(tmp_path):
    files = cluster.Files([tmp_path] * 8, [125_000] * 8, n_features=1, bytes_per_row=1280)
    small = cluster.Run(10_000, np.nan, 0, n_passes=6)
    large = cluster.Run(1_000_000, 96.0, 0, n_passes=60, bytes_per_pass=25e6)
    table = cluster.project(files, small, large)
    for figure in "128 GB, 2.0 GB", "5.0 s, 0.8 GB", "rows^0.50", "60 or 600", " 5 or 50 ":
        assert figure in table
