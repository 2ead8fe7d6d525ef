"""The official Amazon archives: finding them, and unpacking one domain at a time."""

import gzip
import shutil
import tarfile
import zlib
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
_FILES = (UNLABELED_FILE, *LABELED_FILES)
_MAX_FILE_BYTES = 4 * 2**30


def locate_domain(edition: str, name: str, home: Path, download_if_missing: bool) -> Path:
    """Return the folder of one domain, completing it from the edition's archive if need be."""
    folder, archive = home / f"amazon_{edition}" / name, home / ARCHIVES[edition]
    missing = {file for file in _FILES if not (folder / file).is_file()}
    if missing.intersection(LABELED_FILES) and not archive.is_file():
        # No checksums of the archives are published; unpacking checks gzip's own.
        download(OFFICIAL_URL + archive.name, archive, None, download_if_missing)
    if missing and archive.is_file():
        _unpack(archive, PurePosixPath(edition, name), folder)
    return folder


def _unpack(archive: Path, inner_folder: PurePosixPath, folder: Path) -> None:
    """Unpack beside ``folder`` and then rename, so that an interruption leaves nothing partial."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".unpacking-", dir=folder.parent) as scratch:
            staged = Path(scratch, folder.name)
            staged.mkdir()
            _copy_reviews(archive, inner_folder, staged)
            # Some domains have no such file; an empty one saves searching the archive again.
            (staged / UNLABELED_FILE).touch()
            if not folder.exists():
                staged.rename(folder)
                return
            for file in _FILES:
                if not (folder / file).exists():
                    (staged / file).rename(folder / file)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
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
    # from the archive, so it cannot write anywhere else.
    wanted = {inner_folder / file: destination / file for file in _FILES}
    with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r:") as members:
        for member in members:
            path = wanted.get(PurePosixPath(member.name))
            if path is None:
                continue
            if not member.isfile() or member.size > _MAX_FILE_BYTES:
                limit = f"{_MAX_FILE_BYTES / 2**30:g} GiB"
                raise tarfile.TarError(f"{member.name} is not a plain file of at most {limit}")
            with path.open("wb") as copy:
                shutil.copyfileobj(cast(IO[bytes], members.extractfile(member)), copy)
        while stream.read(2**20):  # gzip verifies its checksum on reaching the end
            pass
    for file in LABELED_FILES:
        if not (destination / file).exists():
            raise tarfile.TarError(f"it has no {inner_folder / file}")
