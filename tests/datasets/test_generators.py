import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline

from easyadapt.datasets import make_reviews, make_shifted_domains


def test_reviews_transfer_less_well_the_further_the_domain():
    X_test, y_test = make_reviews(2000, domain="books", random_state=1)

    def error(domain):
        model = make_pipeline(TfidfVectorizer(), LogisticRegression())
        model.fit(*make_reviews(1000, domain=domain, random_state=0))
        return 1 - model.score(X_test, y_test)

    assert 0.05 < error("books") < error("dvd") < error("kitchen") < 0.3


def test_reviews_have_the_asked_share_of_positives_and_no_repeats():
    texts, y = make_reviews(200, positive_rate=0.8, random_state=0)
    assert (len(set(texts)), y.sum()) == (200, 160)
    assert set(y[:20]) == {0, 1}


def test_one_seed_gives_independent_domains():
    _, books = make_reviews(1000, domain="books", random_state=0)
    _, dvd = make_reviews(1000, domain="dvd", random_state=0)
    assert np.mean(books == dvd) == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("make", [lambda **k: make_reviews(5, **k), make_shifted_domains])
def test_seeds_repeat_and_the_global_generator_is_left_alone(make):
    for seed in (int, np.random.RandomState, np.random.default_rng):
        assert_array_equal(make(random_state=seed(3))[0], make(random_state=seed(3))[0])
    before = np.random.get_state()  # noqa: NPY002
    assert not np.array_equal(make()[0], make()[0])
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002


def test_shifted_domains_follow_the_data_convention():
    X, y, sample_domain = make_shifted_domains(
        n_source=50, n_target=4, n_unlabeled=6, n_sources=2, n_classes=3, random_state=0
    )
    assert X.shape == (110, 10)
    assert sample_domain.tolist() == ["source_1"] * 50 + ["source_2"] * 50 + ["target"] * 10
    assert np.isnan(y).tolist() == [False] * 104 + [True] * 6
    assert set(y[:104]) == {0, 1, 2}


@pytest.mark.parametrize("shift", [0, 0.5])
def test_shift_parts_the_domains_and_test_rows_follow_the_target(shift):
    options = {"task": "regression", "n_unlabeled": 0, "noise": 0, "shift": shift}
    X, y, sample_domain, X_test, y_test = make_shifted_domains(**options, n_test=20, random_state=0)
    source, target = (
        LinearRegression().fit(X[sample_domain == name], y[sample_domain == name])
        for name in ("source", "target")
    )
    assert_allclose(target.predict(X_test), y_test, atol=1e-8)
    assert shift - 1e-8 <= np.linalg.norm(source.coef_ - target.coef_) <= 2 * shift + 1e-8
    assert_array_equal(make_shifted_domains(**options, random_state=0)[0], X)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_reviews(0), "n_samples"),
        (lambda: make_reviews(10**9), "over the limit"),
        (lambda: make_reviews(5, domain="toys"), "'books', 'dvd'"),
        (lambda: make_reviews(5, positive_rate=2), "positive_rate"),
        (lambda: make_reviews(5, random_state="0"), "random_state"),
        (lambda: make_shifted_domains(task="ranking"), "task"),
        (lambda: make_shifted_domains(n_target=1.5), "n_target"),
        (lambda: make_shifted_domains(shift=np.nan), "shift"),
        (lambda: make_shifted_domains(n_source=10**9), "over the limit"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
