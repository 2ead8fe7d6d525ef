import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def shared_client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(shared_client):
    """Two worker processes, which only the tests that ask for them use."""
    shared_client.wait_for_workers(2, timeout=60)
    with dask.config.set(scheduler=shared_client), shared_client.as_current():
        yield shared_client


@pytest.fixture
def in_blocks():
    """Cut rows at the given positions into a Dask array, whose sizes may be left unknown."""

    def cut(values, cuts=(), known=True):
        edges = [0, *cuts, values.shape[0]]
        blocks = [values[edges[i] : edges[i + 1]] for i in range(len(edges) - 1)]
        name = f"blocks-{dask.base.tokenize(blocks, known)}"
        graph = {(name, i, *[0] * (values.ndim - 1)): block for i, block in enumerate(blocks)}
        sizes = tuple(block.shape[0] if known else np.nan for block in blocks)
        chunks = (sizes, *[(width,) for width in values.shape[1:]])
        return da.Array(graph, name, chunks, meta=np.empty((0,) * values.ndim, values.dtype))

    return cut
