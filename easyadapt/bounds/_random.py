"""Random draws that leave NumPy's global generator alone."""

from typing import Any

import numpy as np

from easyadapt._checks import check_number


def make_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    if random_state is not None and not isinstance(random_state, np.random.Generator):
        check_number("random_state", random_state, at_least=0, integer=True)
    return np.random.default_rng(random_state)


def draw_signs(generator: np.random.Generator, n_rows: int, n_draws: int) -> np.ndarray:
    """Rademacher variables: one column of independent ±1 for each draw."""
    return generator.choice([-1.0, 1.0], size=(n_rows, n_draws))
