"""Campaigns through the HTTP API, with real workers in the local pool."""

import hashlib
import json

from harness import PUPPET, wait_until

TWO_JOBS = "[pools.local]\nmax_jobs = 2\n"


def test_every_prompt_gets_its_result_in_input_order(served):
    served.configure(TWO_JOBS)
    prompts = [f"prompt {n}" for n in range(300)]
    campaign = served.submit(prompts, chunk_size=7, seed=2**32 - 2)
    results = served.finish(campaign)

    assert [result["text"] for result in results] == [prompt.upper() for prompt in prompts]
    assert [result["seed"] for result in results[:4]] == [2**32 - 2, 2**32 - 1, 0, 1]
    assert results[3] == {
        "index": 3,
        "id": None,
        "prompt": "prompt 3",
        "seed": 1,
        "state": "done",
        "text": "PROMPT 3",
        "files": [],
        "error": None,
        "attempts": 1,
        "meta": {"seed": 1, "params": {}},
        "engine_meta": ["seed", "params"],
        "params": {},
        "flags": [],
        "made_by": served.get(campaign)["engine_version"][:12],
    }
    assert sorted(call for call in served.calls() if call != "<load>") == sorted(prompts)
    assert served.calls().count("<load>") <= 2
    assert served.items(f"{campaign}/prompts", limit=64) == results
    assert [chunk["counts"]["done"] for chunk in served.items(f"{campaign}/chunks", limit=5)] == [7] * 42 + [6]


def test_a_prompt_keeps_its_id_seed_parameters_and_meta(served):
    prompt = {"prompt": "a", "id": 7, "seed": 99, "params": {"steps": 2}, "meta": {"seed": "mine", "tags": [1]}}
    [result] = served.finish(served.submit([prompt], params={"steps": 1, "width": 8}))

    assert (result["id"], result["seed"]) == (7, 99)
    assert result["meta"] == {"seed": "mine", "tags": [1], "engine_seed": 99, "params": {"steps": 2, "width": 8}}


def test_prompts_stay_text(served):
    prompts = [
        '$(touch pwned); `id` \\ "',
        "'); DROP TABLE prompts; --",
        "Sony α1 🐈\u2028猫",
        "a\nb\r\0c",
        "{0} %s",
        "",
    ]
    results = served.finish(served.submit(prompts, name="<b>'; --"))

    assert [(result["prompt"], result["text"]) for result in results] == [(text, text.upper()) for text in prompts]
    assert not (served.folder / "pwned").exists()
    assert len(served.items("/campaigns", name="<b>'; --")) == 1


def test_after_a_crash_in_mid_chunk_just_the_unfinished_prompts_run_again(served):
    campaign = served.submit(["a", "b", "crash-once", "d", "e"], chunk_size=5)
    results = served.finish(campaign)

    assert [(result["state"], result["attempts"]) for result in results] == [("done", n) for n in (1, 1, 2, 1, 1)]
    assert sorted(served.calls()) == ["<load>", "<load>", "a", "b", "crash-once", "crash-once", "d", "e"]
    [chunk] = served.items(f"{campaign}/chunks")
    first, second = chunk["attempts"]
    assert (first["outcome"], first["prompts"]) == ("failed", [0, 1, 2, 3, 4])
    assert "exited with code 3" in first["error"]
    assert (second["outcome"], second["prompts"]) == ("done", [2])
    assert [attempt["outcome"] for attempt in served.get(f"{campaign}/prompts/2")["history"]] == ["failed", "done"]


def test_a_prompt_fails_alone_after_its_attempts_and_retry_gives_it_new_ones(served):
    campaign = served.submit(["a", "fail", "refuse", "crash", "b"], max_attempts=2, params={"capacity": 4})
    results = served.finish(campaign)

    assert [(result["state"], result["attempts"]) for result in results] == [
        ("done", 1),
        ("failed", 2),
        ("failed", 1),
        ("failed", 2),
        ("done", 1),
    ]
    assert results[1]["error"] == "told to fail"
    assert served.get(campaign)["state"] == "failed"
    assert [result["index"] for result in served.items(f"{campaign}/prompts", state="failed", text="REF")] == [2]

    served.post(f"{campaign}/retry")
    again = served.finish(campaign)
    assert [result["attempts"] for result in again] == [1, 4, 2, 4, 1]
    assert [result["seed"] for result in again] == [result["seed"] for result in results]


def test_pause_lets_the_prompt_in_flight_finish_and_starts_no_other(served):
    served.configure("[server]\nlease_timeout = '2s'")
    campaign = served.submit(["wait gate", "b", "c", "d"], chunk_size=2)
    wait_until(lambda: "wait gate" in served.calls())
    assert served.post(f"{campaign}/pause")["state"] == "paused"
    [worker] = served.items("/workers")
    for _ in range(2):  # The worker has had the reply to one heartbeat once it sends the next.
        seen = served.items("/workers")[0]["seen_at"]
        wait_until(lambda seen=seen: served.items("/workers")[0]["seen_at"] != seen)
    served.open_gate()

    counts = served.wait_for(campaign, lambda state: state["counts"]["running"] == 0)["counts"]
    assert (counts["done"], counts["pending"]) == (1, 3)
    assert served.post(f"{campaign}/resume")["state"] == "active"
    assert [result["attempts"] for result in served.finish(campaign)] == [1, 1, 1, 1]
    assert [(each["id"], each["loads"]) for each in served.items("/workers")] == [(worker["id"], 1)]


def test_cancel_keeps_results_and_retry_finishes_the_rest(served):
    campaign = served.submit(["a", "wait gate", "c"], chunk_size=1)
    served.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    assert served.post(f"{campaign}/cancel")["state"] == "cancelled"
    assert [result["state"] for result in served.results(campaign)] == ["done", "cancelled", "cancelled"]
    refusal = served.request("POST", f"{campaign}/resume")
    assert (refusal.status_code, "retry" in refusal.json()["detail"]) == (409, True)

    served.open_gate()
    served.post(f"{campaign}/retry")
    assert [result["text"] for result in served.finish(campaign)] == ["A", "WAIT GATE", "C"]
    assert served.calls().count("a") == 1


def test_appending_continues_indices_and_seeds_once_per_key(served):
    campaign = served.submit([{"prompt": "a", "id": "x"}], seed=10)
    served.finish(campaign)
    for _ in range(2):
        body = {"prompts": ["b", "c"]}
        assert served.request("POST", f"{campaign}/prompts", json=body, headers={"Idempotency-Key": "k"}).ok
    clash = served.request("POST", f"{campaign}/prompts", json={"prompts": ["d", {"prompt": "e", "id": "x"}]})

    assert 'prompts[1]: an earlier prompt has the id "x"' in clash.json()["detail"]
    assert [(r["index"], r["seed"], r["text"]) for r in served.finish(campaign)] == [
        (0, 10, "A"),
        (1, 11, "B"),
        (2, 12, "C"),
    ]


def test_a_repeated_submission_makes_one_campaign(served):
    def submit(prompts):
        body = {"command": PUPPET, "cwd": str(served.folder), "prompts": prompts}
        return served.request("POST", "/campaigns", json=body, headers={"Idempotency-Key": "k"})

    first, second, other = submit(["a"]), submit(["a"]), submit(["b"])
    assert (first.status_code, second.status_code, other.status_code) == (201, 200, 409)
    assert [campaign["id"] for campaign in served.items("/campaigns")] == [first.json()["id"]] == [second.json()["id"]]


def test_files_are_served_and_go_with_their_campaign(served):
    prompts = [f"file {n}" for n in range(12)]
    campaign = served.submit(prompts)
    results = served.finish(campaign)

    assert results[11]["files"] == ["00000011_out.txt"]
    assert [served.request("GET", f"{campaign}/files/{r['files'][0]}").text for r in results] == prompts
    listed = served.items(f"{campaign}/files", limit=5)
    assert [file["sha256"] for file in listed] == [hashlib.sha256(prompt.encode()).hexdigest() for prompt in prompts]
    assert served.request("GET", f"{campaign}/files/00000001_..%2F..%2Fpromptherd.db").status_code == 404

    assert served.request("DELETE", campaign).status_code == 204
    assert served.request("GET", campaign).status_code == 404
    assert list((served.home / "results").iterdir()) == []


def test_two_campaigns_share_the_workers(served):
    served.configure(TWO_JOBS)
    long = served.submit(["nap 0.05"] * 10_000, chunk_size=1)
    served.wait_for(long, lambda state: state["workers"] == 2)
    short = served.submit(["a", "b", "c"])

    assert [result["state"] for result in served.finish(short)] == ["done"] * 3
    assert served.get(long)["state"] == "active"
    assert len(served.items("/jobs")) == 2


def test_an_engine_that_cannot_start_blocks_the_campaign_and_charges_no_prompt(served):
    broken = served.write("broken", "")
    campaign = served.submit(["a", "b"])
    assert "the weights are on fire" in served.wait_for(campaign, lambda state: state["state"] == "blocked")["waiting"]
    assert [(result["state"], result["attempts"]) for result in served.results(campaign)] == [("pending", 0)] * 2
    assert served.calls() == ["<load>"] * 3

    broken.unlink()
    served.post(f"{campaign}/resume")
    assert [result["attempts"] for result in served.finish(campaign)] == [1, 1]


def test_a_failing_setup_line_blocks_the_pool_until_it_is_mended(served):
    served.configure('[pools.local]\nsetup = ["echo no such module >&2; false"]')
    campaign = served.submit(["env"])
    waiting = served.wait_for(campaign, lambda state: state["state"] == "blocked")["waiting"]
    assert "no such module" in waiting
    assert "setup line 1" in waiting
    assert [job["state"] for job in served.items("/jobs")] == ["failed"] * 3
    assert served.items("/pools")[0]["state"] == "blocked"

    served.configure('[pools.local]\nsetup = ["export FROM_SETUP=yes"]')
    [result] = served.finish(campaign)
    assert json.loads(result["text"])["FROM_SETUP"] == "yes"


def test_an_idle_worker_leaves(served):
    served.configure("[pools.local]\nidle_timeout = '200ms'")
    served.finish(served.submit(["a"]))
    wait_until(lambda: not served.items("/jobs", state="live"))

    [job] = served.items("/jobs")
    assert (job["state"], job["loads"], job["prompts"]) == ("done", 1, 1)
    assert sorted(path.name for path in (served.home / "jobs" / job["id"]).iterdir()) == [
        "job.sh",
        "log",
        "process.json",
    ]
