"""The cache: a plain folder of unchanged files, filled on demand."""

import hashlib
import os
import warnings
from http.client import HTTPException
from pathlib import Path

from sklearn.datasets import fetch_file

from easyadapt._core import check_flag
from easyadapt.datasets._manifest import MANIFEST

PathLike = str | os.PathLike[str]


def find_data_home(data_home: PathLike | None = None) -> Path:
    """The cache folder. It is not created here, so that reading needs no write access."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "easyadapt")
    return Path(data_home or os.environ.get("EASYADAPT_DATA") or user_cache).expanduser()


def locate(
    relative_path: str, data_home: PathLike | None = None, download_if_missing: bool = True
) -> Path:
    """Return the local path of a file in the manifest, downloading it if it is missing."""
    check_flag("download_if_missing", download_if_missing)
    url, sha256 = MANIFEST[relative_path]
    path = find_data_home(data_home) / relative_path
    if not path.is_file():
        download(url, path, sha256, download_if_missing)
    elif hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        # The user may have put it there on purpose, so it is neither refused nor overwritten.
        warnings.warn(
            f"{path} differs from the published file (SHA-256 {sha256}) and is read as it is. "
            "If you did not change it, delete it to have it downloaded again.",
            stacklevel=2,
        )
    return path


def download(url: str, path: Path, sha256: str | None, allowed: bool) -> None:
    """Save ``url`` as ``path``, which appears only once it is complete and checked."""
    advice = (
        f"Download {url} yourself and save it as {path}, or point data_home= or EASYADAPT_DATA "
        "at a folder that has it."
    )
    if not allowed:
        raise FileNotFoundError(f"{path} is missing and download_if_missing is False. {advice}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        fetch_file(url, path.parent, path.name, sha256, n_retries=1)
    except (OSError, HTTPException) as error:
        raise OSError(f"Could not download {path.name} ({error}). {advice}") from error
