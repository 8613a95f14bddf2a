"""What the server refuses, and what it keeps from other users."""

import json
import socket
import sqlite3
import stat
from pathlib import Path

import pytest

from harness import PUPPET, Herd, wait_until


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    """A server that is given nothing that it would accept."""
    herd = Herd(tmp_path_factory.mktemp("idle")).serve()
    yield herd
    assert (herd.items("/campaigns"), herd.items("/jobs")) == ([], [])
    herd.close()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prompts": []}, "'prompts' is empty"),
        ({"prompts": None}, "either 'prompts' or 'upload'"),
        ({"prompts": "a"}, "must be a list"),
        ({"prompts": ["a", 3]}, "prompts[1]: a prompt is text or an object"),
        ({"prompts": [{"text": "a"}]}, "no key 'prompt', only 'text'"),
        ({"prompts": [{"prompt": "a", "sead": 1}]}, "Did you mean 'seed'?"),
        ({"prompts": [{"prompt": "a", "seed": -1}]}, "from 0 to 4294967295"),
        ({"prompts": [{"prompt": "a", "id": 1}, {"prompt": "b", "id": 1}]}, "has the id 1 too"),
        ({"prompts": None, "upload": "../promptherd.db"}, "no upload"),
        ({"chunksize": 2}, "Did you mean 'chunk_size'?"),
        ({"chunk_size": 0}, "'chunk_size' must be a whole number from 1"),
        ({"max_attempts": 1.5}, "'max_attempts' must be a whole number"),
        ({"prompt_timeout": "soon"}, "prompt_timeout"),
        ({"pool": "locl"}, "Did you mean 'local'?"),
        ({"params": []}, "'params' must be an object"),
        ({"cwd": "relative"}, "absolute path"),
        ({"command": None}, "either a model"),
        ({"model": "org/name"}, "not both"),
        ({"command": None, "model": "./nowhere"}, "no model folder"),
    ],
)
def test_a_bad_submission_names_its_cause_and_stores_nothing(idle, change, message):
    response = idle.request("POST", "/campaigns", json={"command": PUPPET, "prompts": ["a"]} | change)

    assert response.status_code == response.json()["status"] == 400
    assert response.headers["Content-Type"] == "application/problem+json"
    assert message in response.json()["detail"]
    assert idle.items("/campaigns") == []


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "message"),
    [
        ("POST", "/campaigns", b"{", 400, "not valid JSON"),
        ("POST", "/campaigns", b"[" * 100_000, 400, "nested"),
        ("POST", "/campaigns", b'{"name": "\xff"}', 400, "not valid JSON"),
        ("GET", "/campaigns?stat=done", None, 400, "Did you mean 'state'?"),
        ("GET", "/campaigns?limit=0", None, 400, "from 1 to 1000"),
        ("GET", "/campaigns/c1?wait=nan", None, 400, "from 0 to 60"),
        ("GET", "/campaigns/c9", None, 404, "no campaign c9"),
        ("GET", "/campaigns/%ff/chunks", None, 404, "no campaign"),
        ("GET", "/jobs/j9/log", None, 404, "no job j9"),
        ("GET", "/nothing", None, 404, "no such route"),
        ("PUT", "/campaigns", b"x" * 3_000_000, 405, "POST, GET"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_gets_a_problem_document(idle, method, path, body, status, message):
    response = idle.request(method, path, data=body)
    assert response.status_code == status
    assert message in response.json()["detail"]


def test_each_token_opens_only_its_own_routes(served):
    served.configure("[pools.local]\nidle_timeout = '0s'")
    campaign = served.submit(["wait gate"])
    wait_until(lambda: "wait gate" in served.calls())
    job_token = json.loads((served.home / "jobs/j1/ticket.json").read_text())["token"]

    def sync(token):
        return served.request("POST", "/worker/sync", token=token, json={"worker": 99}).status_code

    assert served.session.get(served.record["url"] + "/healthz").ok
    assert served.session.get(served.record["url"] + "/api/v1/campaigns").status_code == 401
    assert [served.request("GET", campaign, token=token).status_code for token in ("wrong", job_token)] == [401, 401]
    assert (sync(served.record["token"]), sync(job_token)) == (401, 404)
    served.open_gate()
    wait_until(lambda: served.items("/jobs", state="done"))
    assert sync(job_token) == 401


def test_no_token_or_prompt_shows_outside_the_private_files(herd):
    herd.env |= {"HF_TOKEN": "hf_secret", "PROMPTHERD_TOKEN": "inherited_secret"}
    herd.serve()
    campaign = herd.submit(["env private_words", "wait gate private_words"])
    herd.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    job = herd.home / "jobs" / "j1"
    worker = Path(f"/proc/{herd.items('/workers')[0]['pid']}")
    shown = herd.results(campaign)[0]["text"] + "".join(
        path.read_text()
        for path in (job / "job.sh", job / "log", herd.folder / "serve.log", worker / "cmdline", worker / "environ")
    )

    job_token = json.loads((job / "ticket.json").read_text())["token"]
    for secret in ("hf_secret", "inherited_secret", "private_words", herd.record["token"], job_token):
        assert secret not in shown
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (herd.home, herd.home / "server.json", job / "ticket.json")]
    assert modes == [0o700, 0o600, 0o600]


def test_a_second_server_on_a_home_is_refused(idle):
    message = idle.refusal("serve", "--listen", "127.0.0.1:0")
    assert f"process {idle.server.pid}" in message
    assert idle.get("/server")["pid"] == idle.server.pid


def test_a_taken_port_and_a_public_address_are_refused(idle, herd):
    assert "address already in use" in herd.refusal("serve", "--listen", idle.record["url"].removeprefix("http://"))
    assert "plain HTTP" in herd.refusal("serve", "--listen", "0.0.0.0:0")
    assert "HOST:PORT" in herd.refusal("serve", "--listen", "8080")


def test_a_bad_edit_of_the_configuration_refuses_new_work_and_harms_none(served):
    campaign = served.submit(["wait gate"])
    served.configure("[pools.local]\nmax_job = 2")
    response = served.request("POST", "/campaigns", json={"command": PUPPET, "prompts": ["a"]})
    served.open_gate()

    assert "Did you mean 'max_jobs'?" in response.json()["detail"]
    assert served.finish(campaign)[0]["state"] == "done"


def test_a_slurm_pool_without_slurm_is_refused_at_submission(herd):
    herd.env["PATH"] = str(herd.folder)
    herd.configure("server.tls_listen = '127.0.0.1:0'\n[pools.gpu]\nscheduler = 'slurm'")
    response = herd.serve().request("POST", "/campaigns", json={"command": PUPPET, "prompts": ["a"]})

    assert "no 'sbatch' on PATH" in response.json()["detail"]
    assert herd.items("/campaigns") == []


def test_a_database_from_a_newer_release_is_left_alone(herd):
    herd.home.mkdir()
    database = sqlite3.connect(herd.home / "promptherd.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    before = (herd.home / "promptherd.db").read_bytes()

    assert "newer" in herd.refusal("serve")
    assert (herd.home / "promptherd.db").read_bytes() == before


def test_pools_and_pulls_are_paged_like_any_list(herd):
    herd.configure("".join(f"[pools.{name}]\nscheduler = 'local'\n" for name in "ab"))
    first = herd.serve().get("/pools", limit=2)
    assert [pool["name"] for pool in first["items"]] == ["a", "b"]
    last = herd.get("/pools", limit=2, cursor=first["next_cursor"])
    assert ([pool["name"] for pool in last["items"]], last["next_cursor"]) == (["local"], None)
    assert herd.get("/pools", cursor=2**63 - 1) == herd.get("/pulls", cursor=1) == {"items": [], "next_cursor": None}
    assert herd.request("GET", "/pulls?limit=0").status_code == 400


def test_the_answer_to_head_has_no_body(served):
    host, port = served.record["url"].removeprefix("http://").split(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection, connection.makefile("rb") as answer:
        connection.sendall(b"HEAD /api/v1/campaigns HTTP/1.1\r\nHost: localhost\r\n\r\n")
        head, _, body = answer.read().partition(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"401", b"")


def test_a_home_that_cannot_take_a_jobs_files_holds_the_pool_back_and_does_not_block_it(herd):
    herd.configure("[pools.local]\nidle_timeout = '1s'")
    campaign = herd.serve().submit(["fail-once"], max_attempts=1)
    herd.finish(campaign)
    wait_until(lambda: herd.items("/jobs", state="live") == [])
    jobs = (herd.home / "jobs").rename(herd.home / "moved")
    (herd.home / "jobs").touch()
    herd.post(f"{campaign}/retry")
    herd.wait_for(campaign, lambda state: "held back" in (state["waiting"] or ""))
    assert [job["state"] for job in herd.items("/jobs")] == ["done"]

    (herd.home / "jobs").unlink()
    jobs.rename(herd.home / "jobs")
    assert herd.finish(campaign)[0]["state"] == "done"
