import hashlib
import socket
from pathlib import Path

import pytest
import requests

from data_scripts import fetch
from easyadapt.datasets import _download, fetch_amazon_reviews, fetch_schools
from easyadapt.datasets._download import MANIFEST, find_data_home, locate

NAME = "school/school.mat"


def publish(server, name, content):
    server.files[name] = content
    MANIFEST[name] |= {"url": server.url + name, "sha256": hashlib.sha256(content).hexdigest()}


def files_in(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_file_is_downloaded_once_into_the_plain_layout(server, tmp_path):
    publish(server, NAME, b"content")
    assert locate(NAME, tmp_path) == locate(NAME, tmp_path) == tmp_path / NAME
    assert (tmp_path / NAME).read_bytes() == b"content"
    assert server.requests == [NAME]
    assert files_in(tmp_path) == [tmp_path / NAME]


def test_a_download_with_the_wrong_checksum_is_not_kept(server, tmp_path):
    publish(server, NAME, b"content")
    server.files[NAME] = b"<html>Please log in</html>"
    with pytest.raises(OSError, match="SHA256"):
        locate(NAME, tmp_path)
    assert files_in(tmp_path) == []


def test_a_failed_download_leaves_nothing_and_the_next_works(
    server, failure, tmp_path, monkeypatch
):
    publish(server, NAME, b"content" * 100_000)
    with pytest.raises(OSError, match=failure):
        locate(NAME, tmp_path)
    assert list((tmp_path / "school").iterdir()) == []
    server.fault = None
    monkeypatch.setattr(_download, "_TIMEOUT", 30)
    assert locate(NAME, tmp_path).read_bytes() == server.files[NAME]


def test_the_sockets_default_timeout_replaces_ours(server, tmp_path, monkeypatch):
    publish(server, NAME, b"content")
    server.fault = "silent"
    monkeypatch.setattr(socket, "getdefaulttimeout", lambda: 0.1)
    with pytest.raises(OSError, match=r"timeout=0\.1"):
        locate(NAME, tmp_path)


def test_a_refusal_is_tried_once_more(server, tmp_path):
    publish(server, NAME, b"content")
    server.fault = "busy once"
    assert locate(NAME, tmp_path).read_bytes() == b"content"
    del server.files[NAME]
    with pytest.raises(OSError, match="404"):
        locate(NAME, tmp_path / "another")
    assert server.requests == [NAME] * 4


def test_an_interrupted_download_leaves_nothing(server, tmp_path, monkeypatch):
    def send_a_little(response, chunk_size):
        yield b"con"
        raise KeyboardInterrupt

    publish(server, NAME, b"content")
    monkeypatch.setattr(requests.Response, "iter_content", send_a_little)
    with pytest.raises(KeyboardInterrupt):
        locate(NAME, tmp_path)
    assert list((tmp_path / "school").iterdir()) == []


def test_files_and_folders_follow_the_umask(server, follows_umask, tmp_path):
    publish(server, NAME, b"content")
    locate(NAME, tmp_path / "new" / "cache")
    follows_umask(tmp_path)


@pytest.mark.parametrize("download_if_missing", [True, False])
def test_offline_the_error_says_which_file_to_put_where(offline, tmp_path, download_if_missing):
    with pytest.raises(OSError, match="yourself and save it as") as error:
        fetch_schools(data_home=tmp_path, download_if_missing=download_if_missing)
    assert f"Download {offline}{NAME} yourself and save it as {tmp_path / NAME}" in str(error.value)
    assert files_in(tmp_path) == []


def test_without_permission_to_download_nothing_is_requested_or_created(server, tmp_path):
    publish(server, NAME, b"content")
    with pytest.raises(FileNotFoundError):
        locate(NAME, tmp_path / "cache", download_if_missing=False)
    assert server.requests == []
    assert list(tmp_path.iterdir()) == []


def test_a_file_of_the_users_own_is_read_with_a_warning(server, tmp_path):
    publish(server, NAME, b"content")
    locate(NAME, tmp_path).write_bytes(b"cont")
    with pytest.warns(UserWarning, match="differs from the published file"):
        assert locate(NAME, tmp_path).read_bytes() == b"cont"


@pytest.mark.parametrize(
    "name",
    [name for name in MANIFEST if name.startswith(("amazon_hatn", "amazon_fdu", "wine"))][::6],
)
def test_a_published_file_that_was_cut_short_is_refused(data_home, tmp_path, name):
    content = (data_home / name).read_bytes()
    (tmp_path / name).parent.mkdir(parents=True)
    (tmp_path / name).write_bytes(content[: content.rindex(b"\n", 0, len(content) // 2) + 1])
    with pytest.raises(ValueError, match="is damaged"):
        locate(name, tmp_path)


@pytest.mark.filterwarnings("error:.*differs")
def test_other_line_ends_are_no_damage_but_a_web_page_is(server, tmp_path):
    publish(server, NAME, b"one\ntwo\n")
    locate(NAME, tmp_path).write_bytes(b"one\r\ntwo\r\n")
    locate(NAME, tmp_path).write_bytes(b"\n<!DOCTYPE html>")
    with pytest.raises(ValueError, match="a web page"):
        locate(NAME, tmp_path)


def test_the_cache_is_the_argument_then_the_variable_then_the_users(monkeypatch, tmp_path):
    monkeypatch.setenv("EASYADAPT_DATA", "from_variable")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert find_data_home("given") == Path("given")
    assert find_data_home() == Path("from_variable")
    monkeypatch.delenv("EASYADAPT_DATA")
    assert find_data_home() == tmp_path / "easyadapt"
    monkeypatch.delenv("XDG_CACHE_HOME")
    assert find_data_home() == Path.home() / ".cache" / "easyadapt"


def test_the_fetch_command_gets_what_the_loaders_need(server, tmp_path):
    for name in MANIFEST:
        publish(server, name, f"1\t{name}\n".encode())
    fetch.main(["--data-home", str(tmp_path)])
    assert len(server.requests) == 4 * 2 + 7 * 3
    for edition in ("hatn", "fdu"):
        kitchen = fetch_amazon_reviews(
            "kitchen", edition=edition, data_home=tmp_path, download_if_missing=False
        )
        assert len(kitchen.data) == 2


@pytest.mark.parametrize("what", ["amazon", "sorted_data"])
def test_the_fetch_command_ends_with_advice_when_offline(tmp_path, what):
    with pytest.raises(SystemExit, match="yourself and save it as"):
        fetch.main([what, "--data-home", str(tmp_path)])


def test_the_checksums_are_those_of_the_real_files(data_home):
    present = [name for name in MANIFEST if (data_home / name).is_file()]
    assert present
    for name in present:
        assert (
            hashlib.sha256((data_home / name).read_bytes()).hexdigest() == MANIFEST[name]["sha256"]
        )
