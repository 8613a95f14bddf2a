"""Submissions that wait for their model's download."""

import contextlib
import json
import sqlite3
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import promptherd
from harness import Herd, wait_until


@pytest.fixture
def slow_hub(herd: Herd, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """The servers that this process starts download from it, into an empty cache."""
    command = [sys.executable, Path(__file__).with_name("slow_hub.py"), herd.folder / "gate"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.stdout.readline().strip())
        monkeypatch.setenv("HF_HUB_CACHE", str(herd.folder / "cache"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield
        hub.kill()


def test_a_waiting_submission_is_listed_and_withdrawn(slow_hub: None, client: promptherd.Client) -> None:
    with ThreadPoolExecutor() as threads:
        call = threads.submit(client.submit, ["a"], model="org/slow", name="mine", key="k")
        wait_until(lambda: call.done() or client.submissions())
        (listed,) = client.submissions()
        client.withdraw(listed["id"])
        with pytest.raises(promptherd.Conflict, match="withdrawn"):
            call.result()
    expected = {"name": "mine", "model": "org/slow", "state": "downloading", "idempotency_key": "k", "error": None}
    assert {key: listed[key] for key in expected} == expected
    assert (client.submissions(), client.campaigns()) == ([], [])
    with pytest.raises(promptherd.NotFound):
        client.withdraw(listed["id"])


def test_a_submission_outlives_its_client_and_the_server(slow_hub: None, herd: Herd, client: promptherd.Client) -> None:
    code = "import promptherd; promptherd.connect().submit(['a'], model='org/slow')"
    with subprocess.Popen([sys.executable, "-c", code]) as other:
        wait_until(lambda: other.poll() is not None or client.submissions())
        other.kill()
    herd.kill_server()
    assert [each["model"] for each in client.submissions()] == ["org/slow"]
    herd.open_gate()
    wait_until(lambda: client.submissions()[0]["state"] == "failed")
    assert "status 404" in client.submissions()[0]["error"]


def test_each_client_words_the_error_of_a_stored_submission(herd: Herd, client: promptherd.Client) -> None:
    client.campaigns()
    herd.kill_server()
    body = json.dumps({"model": "org/a", "prompts": ["a"], "cwd": "/gone\nsecret"})
    with contextlib.closing(sqlite3.connect(herd.home / "promptherd.db")) as db, db:
        db.execute("INSERT INTO submissions VALUES (1, NULL, '', 'a', 'org/a', NULL, NULL, 1, ?)", [body])
    herd.serve()
    (listed,) = wait_until(lambda: [each for each in herd.items("/submissions") if each["error"]])

    assert listed["error"].startswith("'cwd' must be")
    assert listed["error_parts"][0] == {"field": "cwd"}
    assert client.submissions()[0]["error"].startswith("`cwd` must be")
    assert "failed: --cwd must be" in herd.cli("list").stderr
    seen = herd.request("GET", "/submissions", token=herd.cli("token", "--read-only").stdout.strip()).text
    assert "/gone" in seen
    assert "secret" not in seen
