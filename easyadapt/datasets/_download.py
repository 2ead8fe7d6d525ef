"""The cache: a plain folder of unchanged files, filled by downloads and from the archives."""

import csv
import gzip
import os
import shutil
import socket
import tarfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, cast

from easyadapt._core import check_flag

PathLike = str | os.PathLike[str]
#: Seconds of silence from the server that end a download, unless sockets have a default timeout.
_TIMEOUT = 30
_WEB_PAGES = b"<!doc", b"<html"
#: Each file that is downloaded on its own, by its path in the cache: its ``url`` at a fixed commit,
#: its ``sha256`` and, if a loader reads it, the ``opening_crc32`` of its first 1,024 bytes.
with Path(__file__).with_name("manifest.csv").open(encoding="utf-8") as _file:
    MANIFEST = {row["path"]: row for row in csv.DictReader(_file)}

OFFICIAL_URL = "https://www.cs.jhu.edu/~mdredze/datasets/sentiment/"
#: Each edition is named after the folder that its archive unpacks to.
ARCHIVES = {
    "processed_acl": "processed_acl.tar.gz",
    "sorted_data_acl": "domain_sentiment_data.tar.gz",
    "sorted_data": "unprocessed.tar.gz",
}
LABELED_FILES = ("negative.review", "positive.review")
UNLABELED_FILE = "unlabeled.review"
#: In the order of unpacking, so that a folder with both labelled files is complete.
_FILES = (UNLABELED_FILE, *LABELED_FILES)
_MAX_FILE_BYTES = 4 * 2**30
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError)


def find_data_home(data_home: PathLike | None = None) -> Path:
    """The cache folder. It is not created here, so that reading needs no write access."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "easyadapt")
    return Path(data_home or os.environ.get("EASYADAPT_DATA") or user_cache).expanduser()


def locate(
    relative_path: str, data_home: PathLike | None = None, download_if_missing: bool = True
) -> Path:
    """Return the local path of a file in the manifest, downloading it if it is missing."""
    check_flag("download_if_missing", download_if_missing)
    pinned, path = MANIFEST[relative_path], find_data_home(data_home) / relative_path
    if not path.is_file():
        download(pinned["url"], path, pinned["sha256"], download_if_missing)
    content = path.read_bytes()
    with_either_line_end = content, content.replace(b"\r\n", b"\n")
    if pinned["sha256"] not in (sha256(copy).hexdigest() for copy in with_either_line_end):
        advice = f"Delete it to have it downloaded again from {pinned['url']}."
        opens_alike = f"{zlib.crc32(content[:1024]):08x}" == pinned["opening_crc32"]
        if opens_alike or content.lstrip()[:5].lower() in _WEB_PAGES:
            raise ValueError(f"{path} is damaged: it is cut short, altered or a web page. {advice}")
        message = f"{path} differs from the published file, so is read as your own. If it is not: "
        warnings.warn(message + advice, stacklevel=2)
    return path


def download(url: str, path: Path, digest: str | None, allowed: bool) -> None:
    """Save ``url`` as ``path``, which appears only once it is complete and has been checked."""
    import pooch

    advice = (
        f"Download {url} yourself and save it as {path}, or point data_home= or EASYADAPT_DATA "
        "at a folder that has it."
    )
    if not allowed:
        raise FileNotFoundError(f"{path} is missing and download_if_missing is False. {advice}")

    def save(url: str, temporary: str, _: object) -> None:
        os.remove(temporary)  # pooch made it private; made anew, it follows the umask
        timeout = socket.getdefaulttimeout() or _TIMEOUT
        pooch.HTTPDownloader(chunk_size=2**16, timeout=timeout)(url, temporary, None)
        if path.name in ARCHIVES.values():  # none has a published checksum, so gzip's must do
            with _open_archive(Path(temporary)):
                pass

    folder = pooch.Pooch(path.parent, "", {path.name: digest}, {path.name: url}, retry_if_failed=1)
    try:
        folder.fetch(path.name, downloader=save)
    except (OSError, ValueError, *_DAMAGE) as error:
        cause = (
            f"what came is not a whole archive: {error}" if isinstance(error, _DAMAGE) else error
        )
        raise OSError(f"Could not download {path.name} ({cause}). {advice}") from error


def locate_domain(edition: str, name: str, home: Path, download_if_missing: bool) -> Path:
    """Return the folder of one domain, completing it from the edition's archive if need be."""
    folder, archive = home / f"amazon_{edition}" / name, home / ARCHIVES[edition]
    missing = {file for file in _FILES if not (folder / file).is_file()}
    if missing.intersection(LABELED_FILES) and not archive.is_file():
        download(OFFICIAL_URL + archive.name, archive, None, download_if_missing)
    if missing and archive.is_file():
        _unpack(archive, PurePosixPath(edition, name), folder)
    return folder


@contextmanager
def _open_archive(archive: Path) -> Iterator[tarfile.TarFile]:
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as members:
        yield members
        while stream.read(2**20):  # gzip verifies its checksum on reaching the end
            pass


def _unpack(archive: Path, inner_folder: PurePosixPath, folder: Path) -> None:
    """Unpack beside ``folder`` and then rename, so that an interruption leaves nothing partial."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder.parent) as name:
            scratch = Path(name)
            # Some domains have no such file; an empty one saves searching the archive again.
            (scratch / UNLABELED_FILE).touch()
            _copy_reviews(archive, inner_folder, scratch)
            folder.mkdir(exist_ok=True)
            for file in _FILES:
                if not (folder / file).exists():
                    (scratch / file).replace(folder / file)
    except _DAMAGE as error:
        raise ValueError(
            f"{archive} is damaged ({error}). Replace it with {OFFICIAL_URL}{archive.name}, or "
            "delete it to have it downloaded again."
        ) from error
    except OSError as error:
        raise OSError(
            f"Could not unpack {archive} into {folder} ({error}). Point data_home= or "
            "EASYADAPT_DATA at a writable folder with enough room, and put the archive there."
        ) from error


def _copy_reviews(archive: Path, inner_folder: PurePosixPath, destination: Path) -> None:
    # Only the contents of three known members are copied. No path, link or permission is taken
    # from the archive, so it cannot write anywhere else, as it could with pooch's Untar.
    wanted = {inner_folder / file: destination / file for file in _FILES}
    with _open_archive(archive) as members:
        for member in members:
            path = wanted.get(PurePosixPath(member.name))
            if path is None:
                continue
            if not member.isfile() or member.size > _MAX_FILE_BYTES:
                limit = f"{_MAX_FILE_BYTES / 2**30:g} GiB"
                raise tarfile.TarError(f"{member.name} is not a plain file of at most {limit}")
            with path.open("wb") as copy:
                shutil.copyfileobj(cast(IO[bytes], members.extractfile(member)), copy)
    for file in LABELED_FILES:
        if not (destination / file).exists():
            raise tarfile.TarError(f"it has no {inner_folder / file}")
