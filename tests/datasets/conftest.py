import functools
import http.server
import io
import os
import socket
import tarfile
import threading
import time
from types import SimpleNamespace

import pytest

from easyadapt.datasets import _download
from easyadapt.datasets._download import MANIFEST


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Point every address at a loopback port that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(time, "sleep", lambda seconds: None)
        monkeypatch.setattr(_download, "OFFICIAL_URL", url)
        for path, pinned in MANIFEST.items():
            monkeypatch.setitem(MANIFEST, path, pinned | {"url": url + path})
        yield url


class Handler(http.server.BaseHTTPRequestHandler):
    def __init__(self, site, *args):
        self.site = site
        super().__init__(*args)

    def do_GET(self):
        name = self.path.lstrip("/")
        self.site.requests.append(name)
        if name not in self.site.files:
            self.send_error(404)
            return
        content, fault = self.site.files[name], self.site.fault
        if fault == "silent":
            self.site.closing.wait()
            return
        if fault == "busy once":
            self.site.fault = None
            self.send_error(503)
            return
        self.send_response(200)
        if fault == "cut chunk":
            self.send_header("Transfer-Encoding", "chunked")
            content = b"%x\r\n%s" % (len(content), content)
        elif fault != "cut, no length":
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault else content)
        if fault == "stalls":
            self.site.closing.wait()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(offline, monkeypatch):
    """A loopback server of ``server.files``, which also stands in for the official site."""
    site = SimpleNamespace(files={}, requests=[], fault=None, closing=threading.Event())
    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, site)
    ) as httpd:
        site.url = f"http://127.0.0.1:{httpd.server_port}/"
        monkeypatch.setattr(_download, "OFFICIAL_URL", site.url)
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.closing.set()
        httpd.shutdown()


@pytest.fixture(
    params=[
        ("silent", "timed out"),
        ("stalls", "timed out"),
        ("cut", "IncompleteRead"),
        ("cut chunk", "ended prematurely|IncompleteRead|InvalidChunkLength"),
        ("cut, no length", "SHA256|not a whole archive"),
    ],
    ids=lambda case: case[0],
)
def failure(request, server, monkeypatch):
    """Make the server fail in each way, and return the cause that the error must name."""
    server.fault, cause = request.param
    if cause == "timed out":
        monkeypatch.setattr(_download, "_TIMEOUT", 0.2)
    return f"Could not download .*({cause}).* yourself and save it as"


@pytest.fixture(params=[0o002, 0o022, 0o077], ids=oct)
def follows_umask(request):
    """Set the umask, and return a check of all that lies below a folder."""
    if os.name != "posix":
        pytest.skip("needs POSIX permissions")

    def check(folder):
        modes = {(path.is_dir(), path.stat().st_mode & 0o777) for path in folder.rglob("*")}
        assert modes == {(True, 0o777 & ~request.param), (False, 0o666 & ~request.param)}

    before = os.umask(request.param)
    yield check
    os.umask(before)


@pytest.fixture
def make_archive():
    """Pack ``{name: bytes}``; a string in place of bytes makes a symbolic link."""

    def pack(files):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                if isinstance(content, str):
                    member.type, member.linkname = tarfile.SYMTYPE, content
                    archive.addfile(member)
                else:
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
        return buffer.getvalue()

    return pack
