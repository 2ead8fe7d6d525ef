"""The cache: a plain folder of unchanged files, filled on demand."""

import hashlib
import os
import shutil
import socket
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen
from uuid import uuid4

from easyadapt._core import check_flag
from easyadapt.datasets._manifest import MANIFEST

PathLike = str | os.PathLike[str]
#: Seconds of silence from the server that end a download, unless sockets have a default timeout.
_TIMEOUT = 30


def find_data_home(data_home: PathLike | None = None) -> Path:
    """The cache folder. It is not created here, so that reading needs no write access."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "easyadapt")
    return Path(data_home or os.environ.get("EASYADAPT_DATA") or user_cache).expanduser()


def locate(
    relative_path: str, data_home: PathLike | None = None, download_if_missing: bool = True
) -> Path:
    """Return the local path of a file in the manifest, downloading it if it is missing."""
    check_flag("download_if_missing", download_if_missing)
    pinned = MANIFEST[relative_path]
    path = find_data_home(data_home) / relative_path
    if not path.is_file():
        download(pinned.url, path, pinned.sha256, download_if_missing)
    elif _sha256(path) != pinned.sha256:
        # The user may have put it there on purpose, so it is neither refused nor overwritten.
        warnings.warn(
            f"{path} differs from the published file (SHA-256 {pinned.sha256}) and is read as it "
            "is. If you did not change it, delete it to have it downloaded again.",
            stacklevel=2,
        )
    return path


def download(
    url: str, path: Path, sha256: str | None, allowed: bool, check: Callable | None = None
) -> None:
    """Save ``url`` as ``path``, which appears only once it is complete and has been checked."""
    advice = (
        f"Download {url} yourself and save it as {path}, or point data_home= or EASYADAPT_DATA "
        "at a folder that has it."
    )
    if not allowed:
        raise FileNotFoundError(f"{path} is missing and download_if_missing is False. {advice}")
    try:
        with scratch_beside(path) as scratch:
            staged = scratch / path.name
            try:
                _save(url, staged)
            except URLError:  # a refusal, such as that of a busy server, often passes
                time.sleep(1)
                _save(url, staged)
            if sha256 and _sha256(staged) != sha256:
                raise OSError(f"its SHA256 checksum is not the published {sha256}")
            if check:
                check(staged)
            staged.replace(path)
    except (OSError, HTTPException) as error:
        raise OSError(f"Could not download {path.name} ({error}). {advice}") from error


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A temporary folder that follows the umask, where those of ``tempfile`` are private."""
    scratch = path.with_name(f".partial-{uuid4().hex}")
    scratch.mkdir(parents=True)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _save(url: str, path: Path) -> None:
    timeout = socket.getdefaulttimeout() or _TIMEOUT
    try:
        with urlopen(url, timeout=timeout) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
            promised = response.headers.get("Content-Length", "")
            if promised.isdecimal() and file.tell() < int(promised):
                raise OSError(f"the connection closed after {file.tell()} of {promised} bytes")
    except TimeoutError as error:
        raise TimeoutError(f"timed out: the server sent nothing for {timeout:g} s") from error


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
