"""Submissions that take many transactions are still all or nothing."""

import contextlib
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from harness import PUPPET, wait_until
from system.prompt_files import refusal, upload

IDLE = "[pools.local]\nmax_jobs = 1\nsetup = ['exec sleep 600']"


@pytest.fixture
def idle(herd):
    herd.configure(IDLE)
    return herd.serve()


def many(count):
    return {"recipe": {"template": "{id}", "variables": {"id": {"from": 1, "to": count}}}}


def rows_in(herd):
    """Stops the server, which locks the database."""
    if herd.server.poll() is None:
        herd.cli("stop")
        herd.server.wait()
    with contextlib.closing(sqlite3.connect(herd.home / "promptherd.db")) as db:
        return [
            db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ["prompts", "chunks", "leftovers"]
        ]


def start_storing(herd, pool, route, body):
    """Returns once part of a large submission is in the database."""
    reply = pool.submit(herd.request, "POST", route, json=body | many(400_000))
    wait_until(lambda: (herd.home / "promptherd.db").stat().st_size > 2_000_000 or reply.done())
    return reply


@pytest.mark.parametrize("appending", [False, True])
def test_a_crash_midway_leaves_nothing(idle, appending):
    campaign = idle.submit(["a"])
    with ThreadPoolExecutor() as pool:
        route, body = (f"{campaign}/prompts", {}) if appending else ("/campaigns", {"command": PUPPET})
        reply = start_storing(idle, pool, route, body)
        idle.post(f"{campaign}/pause")
        assert [each["counts"]["total"] for each in idle.items("/campaigns")] == [1]
        assert len(idle.results(campaign)) == len(idle.items(f"{campaign}/chunks")) == 1
        idle.kill_server()
        assert isinstance(reply.exception(), requests.ConnectionError)
    prompts, _, leftovers = rows_in(idle)
    assert (prompts > 1, leftovers) == (True, 1)
    idle.serve()
    idle.post(f"{campaign}/prompts", prompts=["b"])
    assert [(each["index"], each["prompt"]) for each in idle.results(campaign)] == [(0, "a"), (1, "b")]
    wait_until(lambda: appending or "removed what was left of c2" in (idle.folder / "serve.log").read_text())
    assert rows_in(idle) == [2, 2, 0]


def test_stopping_midway_leaves_nothing(idle):
    with ThreadPoolExecutor() as pool:
        start_storing(idle, pool, "/campaigns", {"command": PUPPET})
        idle.server.send_signal(signal.SIGTERM)
        idle.server.wait()
    assert rows_in(idle) == [0, 0, 0]


def test_deleting_a_campaign_ends_its_append(idle):
    campaign = idle.submit(["a"])
    with ThreadPoolExecutor() as pool:
        reply = start_storing(idle, pool, f"{campaign}/prompts", {})
        assert idle.request("DELETE", campaign).status_code == 204
        assert reply.result().status_code == 404
    assert rows_in(idle) == [0, 0, 0]


def test_concurrent_repeats_store_once(idle):
    def four_times(route, body):
        def send(_):
            return idle.request("POST", route, json=body, headers={"Idempotency-Key": "k"})

        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(send, range(4)))
        assert {reply.json()["id"] for reply in replies} == {"c1"}
        return sorted(reply.status_code for reply in replies)

    assert four_times("/campaigns", {"command": PUPPET} | many(20_000)) == [200, 200, 200, 201]
    assert four_times("/campaigns/c1/prompts", {"prompts": ["a"], "repeat": 20_000}) == [200] * 4
    assert idle.get("/campaigns/c1")["counts"]["total"] == rows_in(idle)[0] == 40_000


def test_a_late_duplicate_id_stores_nothing(idle):
    table = "id,prompt\n" + "".join(f"q{number},a\n" for number in range(30_000))
    assert 'line 30002: an earlier prompt has the id "q5"' in refusal(idle, "a.csv", table + "q5,b\n")
    assert idle.post("/campaigns", command=PUPPET, upload=upload(idle, "a.csv", table))["id"] == "c1"
    clash = refusal(idle, "b.csv", "id,prompt\nnew,a\nq29999,b\n", route="/campaigns/c1/prompts")
    assert 'b.csv, line 3: an earlier prompt has the id "q29999" too (in the campaign)' in clash
    assert rows_in(idle)[0] == 30_000


def test_cancel_retry_and_delete_reach_every_prompt(idle):
    idle.post("/campaigns", command=PUPPET, **many(25_001))
    assert idle.post("/campaigns/c1/cancel")["counts"]["cancelled"] == 25_001
    assert idle.post("/campaigns/c1/retry")["counts"]["pending"] == 25_001
    assert idle.request("DELETE", "/campaigns/c1").status_code == 204
    assert rows_in(idle) == [0, 0, 0]
