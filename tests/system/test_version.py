"""What the programs say of themselves, and of each other when they do not go together."""

import json
import re
import shlex
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version

import pytest
import requests

from harness import BIN, PUPPET


def facts_of(program):
    first, *rest = subprocess.check_output([program, "--version"], text=True).splitlines()
    return first, dict(line.split(": ", 1) for line in rest)


def test_each_program_gives_its_release_formats_protocols_and_libtorch(served):
    release = served.get("/server")["version"]
    served.cli("backup", "copy")
    header = (served.folder / "copy/promptherd.db").read_bytes()[:100]
    first, engine = facts_of(BIN / "promptherd-engine")
    assert first == f"promptherd-engine {release}"
    assert engine["engine protocol"] == "1"
    assert re.fullmatch(rf"{version('torch').split('+')[0]} for (the CPU|CUDA \d+\.\d)", engine["libtorch"])

    worker = engine | {"worker protocol": "2"}
    assert facts_of(BIN / "promptherd-worker") == (f"promptherd-worker {release}", worker)
    server = worker | {"database format": str(int.from_bytes(header[60:64]))}  # SQLite's user_version.
    assert facts_of(BIN / "promptherd") == (f"promptherd {release}", server)
    as_json = json.loads(served.cli("--version", "--json").stdout)
    assert {key.replace("_", " "): str(value) for key, value in as_json.items()} == server | {"version": release}


def test_the_version_says_so_when_the_engine_is_missing_or_cannot_start(tmp_path):
    program = shutil.copy(BIN / "promptherd", tmp_path)
    assert facts_of(program)[1]["libtorch"].startswith("none, since no promptherd-engine")
    engine = tmp_path / "promptherd-engine"
    engine.write_text("#!/bin/sh\necho 'version GLIBC_2.28 not found' >&2\nexit 1\n")
    assert facts_of(program)[1]["libtorch"].startswith("unknown")
    engine.chmod(0o755)
    assert "GLIBC_2.28 not found" in facts_of(program)[1]["libtorch"]


@pytest.fixture
def worker_of_the_future(served):
    """The pool's real worker calls through a relay, which gives its registration another protocol."""

    class Relay(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"  # A proof holds for its connection alone.

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"]))) | {"protocol": 99}
            self.relay(json=body, headers={"Authorization": self.headers["Authorization"]})

        def do_GET(self):
            self.relay()

        def relay(self, **options):
            with requests.Session() as session:
                session.trust_env = False
                reply = session.request(self.command, served.record["url"] + self.path, timeout=60, **options)
            self.send_response(reply.status_code)
            self.send_header("Content-Type", reply.headers["Content-Type"])
            self.send_header("Content-Length", str(len(reply.content)))
            self.end_headers()
            self.wfile.write(reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        change = shlex.quote(f"s,{served.record['url']},http://127.0.0.1:{relay.server_port},")
        served.configure(f"[pools.local]\nsetup = {json.dumps([f'sed -i {change} "${{0%/*}}/ticket.json"'])}")
        yield
        relay.shutdown()


@pytest.mark.usefixtures("worker_of_the_future")
def test_a_worker_and_a_server_that_cannot_work_together_say_so_and_cost_no_attempt(served):
    served.cli("submit", served.write("prompts.txt", "a"), "--command", PUPPET)
    served.wait_for("/campaigns/c1", lambda state: state["state"] == "blocked")
    doctor = served.cli("doctor", check=False)
    assert doctor.returncode == 1
    for shown in (served.cli("status").stdout, served.cli("logs").stdout, doctor.stdout):
        assert "the worker speaks protocol 99 and the server" in " ".join(shown.split())
        assert "Install both from one release" in " ".join(shown.split())
    assert served.get("/jobs/j1")["reason"].startswith("the server refused its worker: the worker speaks protocol 99")

    served.configure("")
    assert [(result["state"], result["attempts"]) for result in served.finish("/campaigns/c1")] == [("done", 1)]
