"""Caches of formats 1 and 2, which know a user's encoder by its class alone, not by its state."""

from collections.abc import Callable

import numpy as np


def adopt_vectors(
    found: dict[str, np.ndarray], is_right: Callable[[str, np.ndarray], bool]
) -> dict[str, np.ndarray]:
    """The vectors ``found`` under the encoder's class if they prove to be its own, or else none.

    Another object would differ on the longest text, or on that with the most unusual vector.
    """
    if not found:
        return {}
    vectors = np.array(list(found.values()))
    unusual = list(found)[np.linalg.norm(vectors - vectors.mean(axis=0), axis=1).argmax()]
    return found if all(is_right(t, found[t]) for t in {max(found, key=len), unusual}) else {}
