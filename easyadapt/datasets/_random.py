"""The random generator behind the generated data."""

from typing import Any

import numpy as np

from easyadapt._core import check_number


def make_generator(random_state: Any, stream: int = 0) -> np.random.Generator:
    """A generator of our own: ``None`` draws fresh entropy, not from NumPy's global state.

    Different streams are independent even under one seed.
    """
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        random_state = int.from_bytes(random_state.bytes(8), "little")
    if random_state is not None:
        check_number("random_state", random_state, at_least=0, integer=True)
    return np.random.default_rng(np.random.SeedSequence(random_state, spawn_key=(stream,)))
