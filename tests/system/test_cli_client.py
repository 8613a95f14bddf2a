"""The command line against a scripted server, for faults that the real one does not show on demand."""

import hashlib
import hmac
import json
import os
import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from harness import BIN

COUNTS = {"total": 1, "pending": 0, "running": 0, "done": 1, "failed": 0, "cancelled": 0}
CAMPAIGN = {"id": "c1", "name": "cats", "state": "done", "counts": COUNTS, "pools": ["local"], "created_at": "today"}
CAMPAIGN |= {"effective_params": {}, "updated": None}


def page(*items, cursor=None):
    return {"items": items, "next_cursor": cursor}


def listed(name, content, **changes):
    return {"name": name, "index": 0, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()} | changes


def prove(request):
    key = hashlib.sha256(b"secret").hexdigest()
    return {"proof": hmac.new(key.encode(), request.query["challenge"].encode(), "sha256").hexdigest()}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # A proof holds for its connection alone.

    def do_GET(self):
        target = urlsplit(self.path)
        self.query = dict(parse_qsl(target.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        route = f"{self.command} {unquote(target.path).removeprefix('/api/v1')}"
        self.server.seen.append(route)
        self.close_connection = route != "GET /proofs"
        reply = self.server.routes[route]
        reply = reply(self) if callable(reply) else reply
        if reply is not None:
            self.send(reply)

    do_POST = do_GET

    def send(self, reply, status=200, missing=0):
        body = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + missing))
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """A route is a reply, or a function of the request that returns one, or None if it has dealt with it."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.routes = {
            "GET /proofs": prove,
            "GET /server": {"host": "elsewhere"},
            "GET /campaigns/c1": CAMPAIGN,
            "GET /campaigns/c1/export": b'{"index": 0}\n',
            "GET /campaigns/c1/report": {"methods": "We ran 1 prompt."},
            "POST /uploads": {"id": "u1"},
        }

    def start(self, *words):
        environment = {"PROMPTHERD_URL": self.url, "PROMPTHERD_TOKEN": "secret"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([BIN / "promptherd", *words], cwd=self.folder, env=environment, text=True, **pipes)

    def run(self, *words, code=0):
        with self.start(*words) as process:
            output, error = process.communicate(timeout=120)
        assert process.returncode == code, error
        return output if code == 0 else error


@pytest.fixture
def scripted(tmp_path):
    with ScriptedServer(tmp_path) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_files_of_another_host_are_downloaded_once_across_pages(scripted, tmp_path):
    (tmp_path / "lookalike").write_bytes(b"dog")
    pages = {None: page(listed("0_a cat.png", b"cat", path=str(tmp_path / "lookalike")), cursor="more")}
    pages["more"] = page(listed("0_empty", b""))
    scripted.routes["GET /campaigns/c1/files"] = lambda request: pages[request.query.get("cursor")]
    scripted.routes["GET /campaigns/c1/files/0_a cat.png"] = b"cat"
    scripted.routes["GET /campaigns/c1/files/0_empty"] = b""

    scripted.run("export", "c1", "--out", "out")
    scripted.run("export", "c1", "--out", "out")
    assert scripted.seen.count("GET /campaigns/c1/files/0_a cat.png") == 1
    assert (tmp_path / "out/0_empty").read_bytes() == b""

    (tmp_path / "out/0_a cat.png").write_bytes(b"cot")
    scripted.run("export", "c1", "--out", "out")
    assert (tmp_path / "out/0_a cat.png").read_bytes() == b"cat"


@pytest.mark.parametrize(
    ("name", "message"), [("0_cat.png", "did not arrive as it was stored"), ("../cat.png", "no plain file name")]
)
def test_a_bad_file_leaves_no_results(scripted, tmp_path, name, message):
    scripted.routes["GET /campaigns/c1/files"] = page(listed(name, b"cat"))
    scripted.routes["GET /campaigns/c1/files/0_cat.png"] = b"cot"
    assert message in scripted.run("export", "c1", "--out", "out", code=1)
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".promptherd.json", "out"]


def test_an_export_that_breaks_off_prints_each_line_once(scripted):
    lines = b"".join(b'{"index": %d}\n' % index for index in range(5000))
    cuts = [20_001, 7, 40_003, len(lines)]

    def export(request):
        cut = cuts.pop(0)
        request.send(lines[:cut], missing=len(lines) - cut)

    scripted.routes["GET /campaigns/c1/export"] = export
    assert scripted.run("export", "c1") == lines.decode()


def test_a_submission_whose_reply_is_lost_is_repeated_under_the_same_key(scripted, tmp_path):
    (tmp_path / "prompts.txt").write_text("cat\n")
    sent = []

    def submit(request):
        sent.append((request.headers["Idempotency-Key"], request.body))
        return CAMPAIGN if len(sent) > 1 else request.connection.shutdown(socket.SHUT_RDWR)

    scripted.routes["POST /campaigns"] = submit
    assert scripted.run("submit", "prompts.txt", "--command", "true") == "c1\n"
    assert sent[0][0]
    assert sent == [sent[0]] * 2


def test_a_sound_server_that_cannot_reach_the_hub_is_not_asked_again(scripted):
    scripted.routes["POST /pulls"] = lambda request: request.send({"parts": ["the Hub is down."]}, 503)
    assert scripted.run("pull", "org/model", code=1) == "promptherd: the Hub is down.\n"
    assert scripted.seen.count("POST /pulls") == 1


def test_a_download_shows_its_progress(scripted):
    shown = threading.Event()
    other = {"model": "org/model-large", "bytes_done": 1, "bytes_total": 2}
    ours = {"model": "org/model", "bytes_done": 5_000_000, "bytes_total": 20_000_000}
    scripted.routes["GET /pulls"] = page(other, ours)
    scripted.routes["POST /pulls"] = lambda _: shown.wait(120) and {"model": "org/model", "folder": "/cache"}
    with scripted.start("pull", "org/model") as process:
        line = process.stderr.readline()
        shown.set()
        assert "5 MB of 20 MB" in line
        assert process.stdout.read() == "org/model is ready in /cache\n"


def test_the_token_of_a_dead_server_is_never_sent(scripted, tmp_path):
    record = {"url": scripted.url, "token": "old", "host": socket.gethostname(), "pid": os.getpid()}
    (tmp_path / "server.json").write_text(json.dumps(record))
    assert scripted.run("stop", "--home", ".") == ""
    assert scripted.seen == []


def test_a_server_on_another_host_is_named(scripted, tmp_path):
    record = {"url": scripted.url, "token": "old", "host": "login-two", "pid": 1}
    (tmp_path / "server.json").write_text(json.dumps(record))
    assert "runs on login-two" in scripted.run("list", "--home", ".", code=1)
    assert scripted.seen == []
