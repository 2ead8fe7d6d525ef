import io
import tarfile

import numpy as np
import pytest

from benchmarks import _protocols as protocols
from benchmarks._common import format_difference, format_mean, parallel_map
from easyadapt.datasets._repeats import find_originals


def reviews(name, n_labeled, n_pool=0):
    texts = np.array([f"{name} {i}" for i in range(n_labeled)], dtype=object)
    pool = np.array([f"pool {i}" for i in range(n_pool)], dtype=object)
    return protocols.Reviews(texts, np.arange(n_labeled) % 2, pool)


def sizes(split):
    is_target, unlabeled = split.sample_domain == "target", np.isnan(split.y)
    return (~is_target).sum(), (is_target & ~unlabeled).sum(), unlabeled.sum()


def parity(texts):
    return [int(text.split()[-1]) % 2 for text in texts]


@pytest.fixture
def amazon_home(data_home):
    for folder in ("amazon_hatn", "amazon_fdu_mtl"):
        if not (data_home / folder).is_dir():
            pytest.skip(f"needs {folder} in the data folder")
    return data_home


@pytest.mark.parametrize(
    ("n_labeled", "n_pool", "n", "from_pool", "has_reference"),
    [
        (6000, 2000, 2000, 0, True),
        (4600, 2000, 4000, 700, True),
        (2000, 1900, 1000, 1100, True),
        (2000, 1900, 2000, 1900, False),
    ],
)
def test_splits_are_sized_labelled_and_disjoint(n_labeled, n_pool, n, from_pool, has_reference):
    wanted = (n, n // 10, n + n // 10)
    split = protocols.draw_split(reviews("s", 5000), reviews("t", n_labeled, n_pool), *wanted, 0)
    assert sizes(split) == wanted
    assert sum(text.startswith("pool") for text in split.X) == from_pool
    assert len(split.X_test) >= 500
    assert len({*split.X, *split.X_test}) == len(split.X) + len(split.X_test)
    assert parity(split.X[: wanted[2]]) == split.y[: wanted[2]].tolist()
    assert parity(split.X_test) == split.y_test.tolist()
    assert (split.X_full is not None) == has_reference
    if has_reference:
        assert len(set(split.X_full) - set(split.X_test)) == n
        assert parity(split.X_full) == split.y_full.tolist()


def test_the_seed_decides_the_split():
    pair = reviews("s", 300), reviews("t", 900, 50)
    first, again, other = (protocols.draw_split(*pair, 100, 10, 110, seed) for seed in (0, 0, 1))
    assert first.X == again.X != other.X


@pytest.mark.parametrize(("n_source", "n_target"), [(999, 5000), (5000, 1699)])
def test_a_size_beyond_the_data_is_refused(n_source, n_target):
    with pytest.raises(protocols.NotEnoughData, match=r"has (999|1,699)"):
        protocols.draw_split(reviews("s", n_source), reviews("t", n_target), 1000, 100, 1100, 0)


def test_the_full_archive_reaches_16k_through_its_ratings(tmp_path):
    parts = {"negative": range(0, 20, 2), "positive": range(1, 20, 2), "unlabeled": range(20_000)}
    with tarfile.open(tmp_path / "unprocessed.tar.gz", "w:gz", compresslevel=1) as archive:
        for domain in ("dvd", "books"):
            for part, numbers in parts.items():
                content = "".join(
                    f"<review>\n<rating>\n{5 if i % 2 else 2}.0\n</rating>\n<review_text>\n"
                    f"{domain if i >= 100 else 'in both'} {i}\n</review_text>\n</review>\n"
                    for i in numbers
                ).encode()
                member = tarfile.TarInfo(f"sorted_data/{domain}/{part}.review")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))

    split = protocols.paper_split("dvd", "books", 16_000, 0, data_home=tmp_path)
    assert sizes(split) == (16_000, 1600, 17_600)
    assert (len(split.X_full), len(split.X_test)) == (16_000, 800)
    assert parity(split.X[:17_600]) == split.y[:17_600].tolist()
    assert not any(text.startswith("in both") for text in split.X[:16_000])
    assert set(split.X_test).isdisjoint(split.X + split.X_full)


def test_real_test_reviews_are_not_among_the_training_rows(amazon_home):
    lopsided = protocols.lopsided_split("video", "dvd", 0, data_home=amazon_home)
    paper = protocols.paper_split("kitchen", "apparel", 2000, 0, data_home=amazon_home)
    assert sizes(paper) == (2000, 200, 2200)
    for split in (lopsided, paper):
        assert find_originals(split.X + split.X_test)[len(split.X) :].all()


def test_skewing_leaves_a_fifth_of_the_target_negative(amazon_home):
    plain = protocols.twelve_pairs_split("electronics", "kitchen", 0, data_home=amazon_home)
    skewed = protocols.skewed_split("electronics", "kitchen", 0, data_home=amazon_home)
    assert sizes(plain) == sizes(skewed) == (2000, 200, 2200)
    assert plain.y_test.mean() == pytest.approx(0.5, abs=0.03)
    assert skewed.y_test.mean() == pytest.approx(0.8, abs=0.03)
    assert skewed.y[:2000].mean() == pytest.approx(0.5, abs=0.04)


def test_summaries_over_seeds():
    assert format_mean([1, 3]) == "2.0 ± 1.0"
    assert format_mean([2]) == "2.0"
    assert format_mean([np.nan, np.nan]) == "–"
    assert format_difference([11, 31], [10, 30]) == "+1.0 ± 0.0"
    assert parallel_map(pow, [(2, 3), (3, 2)], n_jobs=1) == [8, 9]
