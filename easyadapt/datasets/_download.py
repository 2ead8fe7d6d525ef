"""The cache: a plain folder of unchanged files, filled on demand."""

import hashlib
import os
import socket
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path

from easyadapt._core import check_flag
from easyadapt.datasets._manifest import MANIFEST, OPENINGS

PathLike = str | os.PathLike[str]
#: Seconds of silence from the server that end a download, unless sockets have a default timeout.
_TIMEOUT = 30
_WEB_PAGES = b"<!doc", b"<html"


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
        return path
    content = path.read_bytes()
    if pinned.sha256 in (_sha256(content), _sha256(content.replace(b"\r\n", b"\n"))):
        return path
    advice = f"Delete it to have it downloaded again from {pinned.url}."
    if zlib.crc32(content[:1024]) in OPENINGS or content.lstrip()[:5].lower() in _WEB_PAGES:
        raise ValueError(f"{path} is damaged: it is cut short, altered or a web page. {advice}")
    warnings.warn(
        f"{path} differs from the published file, so is read as your own. If it is not: {advice}",
        stacklevel=2,
    )
    return path


def download(
    url: str,
    path: Path,
    sha256: str | None,
    allowed: bool,
    check: Callable[[Path], None] | None = None,
) -> None:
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
        if check:
            check(Path(temporary))

    folder = pooch.Pooch(path.parent, "", {path.name: sha256}, {path.name: url}, retry_if_failed=1)
    try:
        folder.fetch(path.name, downloader=save)
    except (OSError, ValueError) as error:
        raise OSError(f"Could not download {path.name} ({error}). {advice}") from error


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
