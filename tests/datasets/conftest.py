import functools
import http.server
import io
import socket
import tarfile
import threading
import time
from types import SimpleNamespace

import pytest

from easyadapt.datasets import _archives
from easyadapt.datasets._manifest import MANIFEST


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Point every address at a loopback port that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(time, "sleep", lambda seconds: None)
        monkeypatch.setattr(_archives, "OFFICIAL_URL", url)
        for path, pinned in MANIFEST.items():
            monkeypatch.setitem(MANIFEST, path, pinned._replace(url=url + path))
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
        content = self.site.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if self.site.hangs_up else content)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(offline, monkeypatch):
    """A loopback server of ``server.files``, which also stands in for the official site."""
    site = SimpleNamespace(files={}, requests=[], hangs_up=False)
    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, site)) as httpd:
        site.url = f"http://127.0.0.1:{httpd.server_port}/"
        monkeypatch.setattr(_archives, "OFFICIAL_URL", site.url)
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        httpd.shutdown()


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
