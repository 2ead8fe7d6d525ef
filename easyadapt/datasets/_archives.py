"""The official Amazon archives: finding them, and unpacking one domain at a time."""

import gzip
import shutil
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, cast

from easyadapt.datasets._download import download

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


def locate_domain(edition: str, name: str, home: Path, download_if_missing: bool) -> Path:
    """Return the folder of one domain, completing it from the edition's archive if need be."""
    folder, archive = home / f"amazon_{edition}" / name, home / ARCHIVES[edition]
    missing = {file for file in _FILES if not (folder / file).is_file()}
    if missing.intersection(LABELED_FILES) and not archive.is_file():
        download(OFFICIAL_URL + archive.name, archive, None, download_if_missing, _check_whole)
    if missing and archive.is_file():
        _unpack(archive, PurePosixPath(edition, name), folder)
    return folder


@contextmanager
def _open_archive(archive: Path) -> Iterator[tarfile.TarFile]:
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as members:
        yield members
        while stream.read(2**20):  # gzip verifies its checksum on reaching the end
            pass


def _check_whole(archive: Path) -> None:
    """No checksums of the archives are published, so gzip's own must do."""
    try:
        with _open_archive(archive):
            pass
    except _DAMAGE as error:
        raise OSError(f"what came is not a whole archive: {error}") from error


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
