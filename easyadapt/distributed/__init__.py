"""Fit and predict on Dask collections, for more rows than one machine holds."""

try:
    import dask.array  # noqa: F401
except ImportError as error:
    raise ImportError(
        "easyadapt.distributed needs Dask. In a clone of easyadapt, install the extra with: "
        'pip install ".[dask]"'
    ) from error

from easyadapt.distributed._fit import fit
from easyadapt.distributed._predict import predict

__all__ = ["fit", "predict"]
