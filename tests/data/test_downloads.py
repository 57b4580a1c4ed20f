import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from jaxtag import JaxtagError
from jaxtag.cli import main
from jaxtag.data import download, downloads

CONTENT = bytes(range(256)) * 12_000


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A mirror on loopback, which sends ``server.content`` but announces the whole file."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            self.send_response(self.server.status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(self.server.content)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("JAXTAG_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    dataset = downloads.DATASETS["top-val"]._replace(md5=hashlib.md5(CONTENT).hexdigest())
    monkeypatch.setitem(downloads.DATASETS, "top-val", dataset)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        server.content, server.status = CONTENT, 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_dataset_is_fetched_once_with_progress(server, capsys):
    seen = []
    path = download("top-val", mirror=server.url, report=lambda *step: seen.append(step))
    assert main(["download", "top-val", "--mirror", server.url]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == str(path)
    assert (path.read_bytes(), server.requests) == (CONTENT, ["/records/2603256/files/val.h5"])
    assert (seen[0], seen[-1]) == ((1, 3, "MB"), (3, 3, "MB"))


def test_a_half_downloaded_file_is_not_taken_for_a_cached_one(server):
    path = download("top-val", mirror=server.url)
    path.write_bytes(CONTENT[:1000])
    assert download("top-val", mirror=server.url).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (CONTENT[:1000], 200, "cannot download"),
        (CONTENT[::-1], 200, "wrong checksum"),
        (b"", 404, "404"),
    ],
    ids=["broken off", "corrupt", "missing"],
)
def test_a_failed_download_leaves_nothing(server, content, status, cause, tmp_path):
    server.content, server.status = content, status
    with pytest.raises(JaxtagError, match=cause):
        download("top-val", mirror=server.url)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))
