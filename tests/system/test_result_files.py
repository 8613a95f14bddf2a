"""Result files reach the server in groups, and each stays a file of its own."""

import hashlib
import json
import shlex
import sys
from pathlib import Path

import pytest

from harness import wait_until

ENGINE = """
import json, pathlib, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    files = json.loads(request["prompt"])
    for name, size in files.items():
        pathlib.Path(request["dir"], name).write_text((name * size)[:size])
    print(json.dumps({"id": request["id"], "files": list(files)}), flush=True)
"""


def test_files_of_any_number_and_size_arrive_whole(served):
    many = {f"n{number}": number for number in range(300)}
    mixed = {"first": 3_000_000, "huge": 5_000_000, "second": 3_000_000, "empty": 0}
    wanted = [many, mixed, *({f"only{number}": 100} for number in range(200))]
    command = shlex.join([sys.executable, "-IS", str(served.write("engine.py", ENGINE))])
    campaign = served.submit([json.dumps(files) for files in wanted], command=command)

    assert {(result["state"], result["attempts"]) for result in served.finish(campaign)} == {("done", 1)}
    stored = {file["name"]: Path(file["path"]).read_text() for file in served.items(f"{campaign}/files")}
    assert stored == {
        f"{index:08}_{name}": (name * size)[:size] for index, files in enumerate(wanted) for name, size in files.items()
    }
    assert not list(served.home.rglob("*.part"))
    assert "one by one" not in (served.home / "jobs/j1/log").read_text()


def entry(content, **keys):
    return {"lease": 1, "index": 0, "sha256": hashlib.sha256(content).hexdigest(), "size": len(content)} | keys


def group(entries, content):
    return json.dumps(entries).encode() + b"\n" + content


@pytest.fixture
def send(served):
    """Posts a group as the job that holds lease 1 with prompt 0."""
    served.submit(["wait gate"])
    wait_until(lambda: "wait gate" in served.calls())
    token = json.loads((served.home / "jobs/j1/ticket.json").read_text())["token"]
    return lambda body: served.request("POST", "/worker/files", token=token, data=body)


def files_in(herd):
    return sorted(path.read_bytes() for path in (herd.home / "results").rglob("*") if path.is_file())


def test_a_group_stores_only_what_its_job_was_asked_for_and_can_be_repeated(served, send):
    body = group([entry(b"a\n"), entry(b"b", lease=9), entry(b"c", index=1), entry(b"d"), entry(b"d")], b"a\nbcdd")
    for _ in range(2):
        assert send(body).json() == {"stored": [True, False, False, True, True]}
        assert files_in(served) == [b"a\n", b"d"]


def test_a_faulty_group_stores_nothing(served, send):
    faults = {
        "checksum": group([entry(b"a"), entry(b"b")], b"ax"),
        "hexadecimal": group([entry(b"a", sha256="../a")], b"a"),
        "'size'": group([entry(b"ab")], b"a"),
        "more bytes": group([entry(b"a")], b"ab"),
        "'index'": group([entry(b"a", index=-1)], b"a"),
        "at most 128": group([entry(b"")] * 129, b""),
        "one line of JSON": b"[]",
    }
    for message, body in faults.items():
        reply = send(body)
        assert (reply.status_code, message in reply.json()["detail"]) == (400, True), reply.text
    assert files_in(served) == []
