import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

from easyadapt.datasets import _download, fetch_amazon_reviews

KITCHEN = "sorted_data/kitchen_&_housewares"


def pseudo_xml(*reviews):
    return "".join(
        f"<review>\n<rating>\n{stars}.0\n</rating>\n<review_text>\n{text}\n</review_text>\n</review>\n"
        for text, stars in reviews
    ).encode("latin-1")


FILES = {
    f"{KITCHEN}/negative.review": pseudo_xml(("Blunt knife", 1)),
    f"{KITCHEN}/positive.review": pseudo_xml(("Fine sauté pan", 5)),
    f"{KITCHEN}/unlabeled.review": pseudo_xml(
        ("Blunt knife", 1), ("It leaks", 2), ("So-so", 3), ("Handy", 4)
    ),
    f"{KITCHEN}/all.review": b"not needed",
    "sorted_data/baby/negative.review": pseudo_xml(("Wobbly cot", 2)),
    "sorted_data/baby/positive.review": pseudo_xml(("Soft blanket", 4)),
}


def fetch(home, domain="kitchen", **options):
    return fetch_amazon_reviews(domain, edition="sorted_data", data_home=home, **options)


def files_in(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@pytest.fixture
def archive(tmp_path, make_archive):
    path = tmp_path / "unprocessed.tar.gz"
    path.write_bytes(make_archive(FILES))
    return path


def test_one_download_serves_every_domain(server, make_archive, tmp_path):
    server.files["unprocessed.tar.gz"] = make_archive(FILES)
    kitchen = fetch(tmp_path)
    assert kitchen.data == ["Blunt knife", "Fine sauté pan"]
    assert kitchen.target.tolist() == [0, 1]
    assert kitchen.unlabeled == ["It leaks", "So-so", "Handy"]
    assert_array_equal(kitchen.unlabeled_target, [0, np.nan, 1])
    assert fetch(tmp_path, "baby").data == ["Wobbly cot", "Soft blanket"]
    assert server.requests == ["unprocessed.tar.gz"]


def test_an_archive_put_there_by_hand_is_unpacked_and_then_not_needed(archive, tmp_path):
    first = fetch(tmp_path, download_if_missing=False)
    archive.unlink()
    assert fetch(tmp_path, download_if_missing=False).unlabeled == first.unlabeled
    assert files_in(tmp_path) == [
        f"amazon_{KITCHEN}/{part}.review" for part in ("negative", "positive", "unlabeled")
    ]


def test_a_domain_without_a_pool_is_unpacked_only_once(archive, tmp_path):
    fetch(tmp_path, "baby")
    archive.write_bytes(b"never opened again")
    assert fetch(tmp_path, "baby").unlabeled == []


def test_the_archive_completes_a_folder_without_overwriting_it(archive, tmp_path):
    folder = tmp_path / f"amazon_{KITCHEN}"
    folder.mkdir(parents=True)
    (folder / "positive.review").write_bytes(pseudo_xml(("My own copy", 5)))
    kitchen = fetch(tmp_path, max_unlabeled=2)
    assert kitchen.data == ["Blunt knife", "My own copy"]
    assert kitchen.unlabeled == ["It leaks"]


def test_processed_texts_give_the_counts_back(server, make_archive, tmp_path):
    server.files["processed_acl.tar.gz"] = make_archive(
        {
            "./processed_acl/kitchen/negative.review": b"bad:2 not_good:1 #label#:negative\n",
            "./processed_acl/kitchen/positive.review": b"good:3 #label#:positive\n",
            "./processed_acl/kitchen/unlabeled.review": b"not_good:1 bad:2 #label#:negative\n"
            b"bad:1 #label#:negative\n",
        }
    )
    kitchen = fetch_amazon_reviews("kitchen", edition="processed_acl", data_home=tmp_path)
    counts = CountVectorizer(analyzer=str.split).fit_transform(kitchen.data + kitchen.unlabeled)
    assert counts.toarray().tolist() == [[2, 0, 1], [0, 3, 0], [1, 0, 0]]


def test_names_in_the_archive_do_not_decide_where_files_go(make_archive, tmp_path):
    home = tmp_path / "deep" / "in" / "home"
    home.mkdir(parents=True)
    strays = {"../stray": b"x", f"{KITCHEN}/../../../stray": b"x", str(tmp_path / "stray"): b"x"}
    content = make_archive({"sorted_data/link": str(tmp_path), **strays, **FILES})
    (home / "unprocessed.tar.gz").write_bytes(content)
    assert len(fetch(home).data) == 2
    assert not any(path.name in ("stray", "link") for path in tmp_path.rglob("*"))


def test_a_link_in_place_of_reviews_is_refused(archive, make_archive, tmp_path):
    archive.write_bytes(make_archive(FILES | {f"{KITCHEN}/positive.review": "negative.review"}))
    with pytest.raises(ValueError, match="not a plain file"):
        fetch(tmp_path)
    assert files_in(tmp_path) == [archive.name]


def test_an_oversized_member_is_refused(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(_download, "_MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match="of at most"):
        fetch(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:-4],
        lambda content: content[:-8] + bytes([content[-8] ^ 1]) + content[-7:],
        lambda content: content[:40] + bytes(20) + content[60:],
        lambda content: b"<html>Not found</html>",
        lambda content: b"",
    ],
    ids=["half", "no trailer", "wrong checksum", "zeroed", "web page", "empty"],
)
def test_a_damaged_archive_is_named_and_nothing_is_unpacked(archive, tmp_path, damage):
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(ValueError, match=r"unprocessed\.tar\.gz is damaged"):
        fetch(tmp_path)
    assert list((tmp_path / "amazon_sorted_data").iterdir()) == []


def test_a_domain_that_the_archive_lacks_is_named(archive, tmp_path):
    with pytest.raises(ValueError, match=r"has no sorted_data/dvd/negative\.review"):
        fetch(tmp_path, "dvd")


@pytest.mark.parametrize("stop", [KeyboardInterrupt, OSError])
def test_interrupted_unpacking_leaves_no_folder(archive, tmp_path, monkeypatch, stop):
    def copy_a_little(source, destination):
        destination.write(source.read(5))
        raise stop

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfileobj", copy_a_little)
        with pytest.raises(stop):
            fetch(tmp_path)
    assert list((tmp_path / "amazon_sorted_data").iterdir()) == []
    assert len(fetch(tmp_path).data) == 2


def test_a_failed_download_leaves_no_archive(server, failure, make_archive, tmp_path):
    server.files["unprocessed.tar.gz"] = make_archive(FILES)
    with pytest.raises(OSError, match=failure):
        fetch(tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("content", [b"", b"<html>Please log in</html>"])
def test_what_is_not_an_archive_is_not_kept(server, tmp_path, content):
    server.files["unprocessed.tar.gz"] = content
    with pytest.raises(OSError, match="not a whole archive"):
        fetch(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_archive_and_its_contents_follow_the_umask(
    server, make_archive, follows_umask, tmp_path
):
    server.files["unprocessed.tar.gz"] = make_archive(FILES)
    for domain in ("kitchen", "baby"):
        fetch(tmp_path / "cache", domain)
    follows_umask(tmp_path)


def test_two_users_can_fill_one_cache_at_once(server, make_archive, tmp_path, monkeypatch):
    def copy_in_step(source, destination):
        both.wait(timeout=30)
        destination.write(source.read())

    server.files["unprocessed.tar.gz"], both = make_archive(FILES), threading.Barrier(2)
    monkeypatch.setattr(shutil, "copyfileobj", copy_in_step)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(fetch, [tmp_path] * 2)
    assert first.data == second.data == ["Blunt knife", "Fine sauté pan"]
    assert len(files_in(tmp_path)) == 4


def test_offline_the_error_says_where_the_archive_goes(tmp_path):
    with pytest.raises(OSError, match="yourself") as error:
        fetch_amazon_reviews("dvd", edition="sorted_data_acl", data_home=tmp_path)
    assert f"save it as {tmp_path / 'domain_sentiment_data.tar.gz'}" in str(error.value)
