import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer

from easyadapt import datasets
from easyadapt.datasets._readers import read_lines
from easyadapt.datasets._repeats import find_originals


def need(data_home, *names):
    for name in names:
        if not (data_home / name).exists():
            pytest.skip(f"needs {name} in the data folder")


def test_repeats_agree_with_an_all_pairs_comparison(data_home):
    need(data_home, "amazon_hatn", "amazon_fdu_mtl")
    names = [
        "amazon_hatn/kitchen/review_positive",
        "amazon_fdu_mtl/kitchen_housewares.task.train",
        "amazon_fdu_mtl/kitchen_housewares.task.unlabel",
    ]
    texts = [line.split("\t")[-1] for name in names for _, line in read_lines(data_home / name)]
    phrases = CountVectorizer(ngram_range=(5, 5), token_pattern="[a-z]{4,}", binary=True)
    X = phrases.fit_transform(texts)
    sizes, shared = np.diff(X.indptr), (X @ X.T).tocoo()
    smaller = np.minimum(sizes[shared.row], sizes[shared.col])
    alike = (shared.row < shared.col) & (shared.data > 0.7 * smaller)
    earlier, later = shared.row[alike], shared.col[alike]

    kept = find_originals(texts)
    assert len(set(later)) > 500
    assert np.sum(kept[earlier] & kept[later]) <= 2
    unexplained = ~kept & (sizes > 20)
    unexplained[later] = False
    assert unexplained.sum() < 0.01 * len(set(later))


@pytest.mark.parametrize(
    ("edition", "domain", "folder", "n_rows"),
    [
        ("hatn", "dvd", "amazon_hatn", 6000),
        ("fdu", "dvd", "amazon_fdu_mtl", 2000),
        ("processed_acl", "kitchen", "amazon_processed_acl/kitchen", 2000),
        ("sorted_data_acl", "kitchen", "amazon_sorted_data_acl/kitchen_&_housewares", 2000),
        ("sorted_data", "apparel", "amazon_sorted_data/apparel", 2000),
    ],
)
def test_every_edition_loads_without_repeats(data_home, edition, domain, folder, n_rows):
    need(data_home, folder)
    reviews = datasets.fetch_amazon_reviews(domain, edition=edition, data_home=data_home)
    texts = reviews.data + reviews.unlabeled
    assert 0.94 * n_rows < len(reviews.data) == len(reviews.target) < n_rows
    assert len(set(texts)) == len(texts)
    assert reviews.target.mean() == pytest.approx(0.5, abs=0.03)
    assert reviews.target[["waste" in text for text in reviews.data]].mean() < 0.25


@pytest.mark.parametrize(
    ("fetch", "folder", "shape", "n_domains", "targets"),
    [
        (datasets.fetch_schools, "school", (15362, 28), 139, (1, 70)),
        (datasets.fetch_wine_quality, "wine_quality", (6497, 11), 2, (3, 9)),
        (datasets.fetch_office_caltech, "office_caltech_surf", (2533, 800), 4, (0, 9)),
    ],
)
def test_numeric_sets_have_the_published_sizes(data_home, fetch, folder, shape, n_domains, targets):
    need(data_home, folder)
    bunch = fetch(data_home=data_home)
    assert bunch.data.shape == shape
    assert bunch.data.dtype == np.float64
    assert bunch.target.shape == bunch.sample_domain.shape == shape[:1]
    assert len(set(bunch.sample_domain)) == n_domains
    assert (bunch.target.min(), bunch.target.max()) == targets
