import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import norm
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier

from easyadapt.bounds import proxy_a_distance
from easyadapt.datasets import fetch_amazon_reviews


def gaussians(n_a, n_b, shift, n_features=4):
    X = np.random.default_rng(0).normal(size=(n_a + n_b, n_features))
    X[n_a:, 0] += shift
    return X[:n_a], X[n_a:]


def texts(words, seed, n=150):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(words.split(), 8)) for _ in range(n)]


@pytest.mark.parametrize("sizes", [(1000, 1000), (4000, 400), (400, 4000)])
@pytest.mark.parametrize("shift", [0, 1, 2, 12])
def test_matches_the_bayes_error_of_two_gaussians_at_any_size_ratio(sizes, shift):
    expected = 2 * (1 - 2 * norm.cdf(-shift / 2))
    assert proxy_a_distance(*gaussians(*sizes, shift)) == pytest.approx(expected, abs=0.12)


def test_memorising_wide_noise_is_not_distance():
    assert proxy_a_distance(*gaussians(150, 150, 0, n_features=600)) < 0.3


def test_one_separating_column_is_found_among_many():
    assert proxy_a_distance(*gaussians(1000, 100, 10, n_features=300)) > 1.9


def test_a_sample_is_at_distance_zero_from_itself():
    X, _ = gaussians(100, 0, 0, n_features=50)
    assert proxy_a_distance(X, X) == 0


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_units_and_offsets_of_columns_do_not_matter(container):
    a, b = gaussians(200, 200, 2)
    scale, offset = np.array([1e-9, 1e9, 1, 1e3]), np.array([1e-3, 0, 1e6, -5])
    moved = proxy_a_distance(container(a * scale + offset), container(b * scale + offset))
    assert moved == pytest.approx(proxy_a_distance(a, b), abs=0.011)


@pytest.mark.parametrize(
    "container",
    [sparse.csc_matrix, sparse.coo_array, pd.DataFrame, pl.DataFrame, np.ndarray.tolist],
)
def test_every_container_gives_the_same_distance(container):
    a, b = (np.where(X > 0.5, X, 0) for X in gaussians(100, 80, 2))
    assert proxy_a_distance(container(a), container(b)) == pytest.approx(proxy_a_distance(a, b))


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.DataFrame, pl.Series])
def test_reads_raw_text(container):
    books = container(texts("the plot author page", 0))
    assert proxy_a_distance(books, container(texts("the plot author page", 1))) < 0.3
    assert proxy_a_distance(books, container(texts("the pan knife lid", 1))) > 1.9


def test_own_classifier_sees_what_a_linear_one_cannot():
    a, b = gaussians(300, 300, 0)
    assert proxy_a_distance(a, 10 * b) < 0.7
    assert proxy_a_distance(a, 10 * b, estimator=KNeighborsClassifier()) > 1.7


def test_is_repeatable_and_leaves_inputs_and_the_global_generator_alone():
    a, b = gaussians(60, 60, 1)
    before, state = a.copy(), np.random.get_state()[1:3]  # noqa: NPY002
    assert proxy_a_distance(a, b) == proxy_a_distance(a, b)
    proxy_a_distance(a, b, random_state=None)
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002
    np.testing.assert_array_equal(a, before)


def test_two_rows_each_and_constant_columns_are_enough():
    assert proxy_a_distance([[0, 7], [1, 7]], [[50, 7], [51, 7]]) == 2
    assert proxy_a_distance(np.ones((9, 2)), np.ones((30, 2))) == 0


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (np.ones((1, 2)), np.ones((5, 2)), {}, "X_a has 1 rows"),
        (np.ones((5, 2)), [], {}, "X_b has 0 rows"),
        (np.ones((5, 2)), np.ones((5, 3)), {}, "same features"),
        (np.ones((5, 2)), np.full((5, 2), np.nan), {}, "X_b contains NaN"),
        (["a", "b"], np.ones((5, 2)), {}, "same features"),
        (["a", None], ["a", "b"], {}, "none missing"),
        ("one text", ["a", "b"], {}, "X_a must be a list"),
        (
            pd.DataFrame({"u": [1, 2], "v": 3}),
            pd.DataFrame({"v": [1, 2], "u": 3}),
            {},
            "same order",
        ),
        (
            pd.DataFrame({"u": [1, 2], "v": "x"}),
            pd.DataFrame({"u": [1, 2], "v": "y"}),
            {},
            "encodes",
        ),
        (np.eye(3), np.eye(3), {"estimator": Ridge()}, "classifier"),
        (np.eye(3), np.eye(3), {"max_samples": 1}, "max_samples"),
        (np.eye(3), np.eye(3), {"random_state": "x"}, "random_state"),
    ],
)
def test_bad_input_is_named(a, b, options, message):
    with pytest.raises(ValueError, match=message):
        proxy_a_distance(a, b, **options)


def test_real_reviews_of_films_are_closer_to_each_other_than_to_books(data_home):
    dvd, video, books = (
        fetch_amazon_reviews(name, edition="fdu", data_home=data_home).data[::4]
        for name in ("dvd", "video", "books")
    )
    assert proxy_a_distance(dvd, video) < 1 < 1.6 < proxy_a_distance(dvd, books)
