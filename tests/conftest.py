import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session")
def data_home():
    """The folder of real data sets; tests that ask for it skip when there is none."""
    folder = os.environ.get("EASYADAPT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the real data sets: set EASYADAPT_DATA to their folder")
    return Path(folder).resolve()
