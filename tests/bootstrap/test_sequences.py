from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from easyadapt.bootstrap import decode_bio
from easyadapt.bootstrap._sequences import BioChain, Sentences

TAGS = ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"]


def legal_paths(probabilities):
    """Every legal path, with its probability."""
    paths = {}
    for path in product(range(5), repeat=len(probabilities)):
        tags = ["O", *(TAGS[tag] for tag in path)]
        if all(b[0] != "I" or a[2:] == b[2:] for a, b in pairwise(tags)):
            paths[path] = probabilities[np.arange(len(path)), path].prod()
    return paths


@pytest.mark.parametrize("seed", range(5))
def test_paths_and_marginals_match_enumeration(seed):
    rng = np.random.default_rng(seed)
    ids = np.repeat(["d", "a", "c", "b"], rng.permutation([1, 2, 4, 4]))
    probabilities = rng.dirichlet([1, 1, 3, 3, 1], size=len(ids))
    probabilities[:, 1:] *= rng.random((len(ids), 4)) > 0.2
    decoded = decode_bio(probabilities, TAGS, ids)
    with np.errstate(divide="ignore"):
        found = BioChain(np.array(TAGS), Sentences(ids, 11)).log_marginals(np.log(probabilities))
    for name in "abcd":
        paths = legal_paths(probabilities[ids == name])
        assert decoded[ids == name].tolist() == [TAGS[tag] for tag in max(paths, key=paths.get)]
        marginals = sum(weight * np.eye(5)[list(path)] for path, weight in paths.items())
        assert_allclose(softmax(found[ids == name], axis=1), marginals / sum(paths.values()))


def test_long_sentences_do_not_underflow():
    tags = decode_bio(np.tile([0.3, 0.4, 0.3], (2000, 1)), ["B", "I", "O"], np.zeros(2000))
    assert "".join(tags) == "B" + "I" * 1999


def test_unsorted_classes_need_columns_with_names():
    classes = ["O", "B", "I"]
    with pytest.raises(ValueError, match="could be in either order"):
        decode_bio([[1, 0, 0]], classes, [0])
    assert decode_bio(pd.DataFrame([[1, 0, 0]], columns=classes), classes, [0]).tolist() == ["O"]


@pytest.mark.parametrize(
    ("probabilities", "classes", "ids", "message"),
    [
        ([[0, 0, 1], [0, 1, 0]], ["B", "I", "O"], ["s", "s"], "sentence 's' .row 1"),
        ([[1, 1, 1]] * 3, ["B", "I", "O"], [0, 1, 0], "adjacent"),
        ([[1, 1, 1]] * 2, ["B", "I", "O"], [0, np.nan], "missing"),
        ([[1, 1, 1]] * 2, ["B", "I", "O"], [0], "length 1"),
        ([[1, 1, 1]] * 2, ["B", "I", "O"], 0, "one id per row"),
        ([[1, 1, 1]], ["B-X", "O", "S-X"], [0], "BIO tags"),
        ([[1, 1]], ["I-X", "O"], [0], "lack 'B-X'"),
        ([[-1, -2, -3]], ["B", "I", "O"], [0], "not negative"),
    ],
)
def test_bad_input_is_refused(probabilities, classes, ids, message):
    with pytest.raises(ValueError, match=message):
        decode_bio(probabilities, classes, ids)
