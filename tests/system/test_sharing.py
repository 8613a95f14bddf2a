"""How work is spread over workers, and what the server does under a flood."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from harness import wait_until


def test_an_idle_worker_takes_over_the_unstarted_prompts_of_a_stuck_one(herd):
    herd.configure("[pools.local]\nmax_jobs = 2")
    herd.serve()
    prompts = ["wait go", *(f"a{n}" for n in range(9)), "wait started", *(f"b{n}" for n in range(9))]
    campaign = herd.submit(prompts, chunk_size=10, max_attempts=1)
    wait_until(lambda: {"wait go", "wait started"} <= set(herd.calls()))
    herd.write("started", "")

    herd.wait_for(campaign, lambda state: state["counts"]["done"] == 19)
    herd.write("go", "")
    assert {result["attempts"] for result in herd.finish(campaign)} == {1}
    assert sorted(herd.calls()) == sorted([*prompts, "<load>", "<load>"])
    first, *others = herd.items(f"{campaign}/chunks")[0]["attempts"]
    assert first["prompts"] == [0]
    assert sorted(index for attempt in others for index in attempt["prompts"]) == list(range(1, 10))


def test_a_flood_of_large_requests_waits_its_turn_in_little_memory(herd):
    record = herd.serve().record
    body = json.dumps({"pool": "local"}).encode() + b" " * 30_000_000

    def send(_):
        with requests.Session() as session:
            session.trust_env = False
            headers = {"Authorization": f"Bearer {record['token']}"}
            return session.post(f"{record['url']}/api/v1/campaigns/c1/resume", body, headers=headers, timeout=600)

    with ThreadPoolExecutor(30) as pool:
        assert {response.status_code for response in pool.map(send, range(30))} == {404}
    peak = int(Path(f"/proc/{record['pid']}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    assert peak < 15 * len(body)
