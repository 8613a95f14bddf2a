"""Whose fault a failure is, and that every loop ends."""

import os
import signal
import time

import pytest

from harness import PUPPET, read_lines, wait_until

SICK = f"sick-{os.uname().nodename}"


def test_three_poison_prompts_fail_with_their_own_causes_and_the_rest_are_done(served):
    served.configure("[pools.local]\nmax_jobs = 2")
    poisons = {100: "crash", 500: "hang", 900: "kill-job"}
    prompts = [poisons.get(n, f"prompt {n}") for n in range(1000)]
    campaign = served.submit(prompts, params={"capacity": 4}, chunk_size=10, max_attempts=2, prompt_timeout=2)
    results = served.finish(campaign)

    assert [result["index"] for result in results if result["state"] != "done"] == list(poisons)
    for index, cause in (
        (100, "exited with code 3"),
        (500, "prompt_timeout"),
        (900, "ran alone, and the worker was lost"),
    ):
        assert (results[index]["attempts"], cause in results[index]["error"]) == (2, True)
    assert {result["attempts"] for result in results if result["state"] == "done"} == {1}
    history = served.get(f"{campaign}/prompts/900")["history"]
    assert [attempt["fault"] for attempt in history] == ["scheduler", "scheduler", "prompt", "prompt"]
    charged = [group for group in served.items(f"{campaign}/failures", limit=2) if group["fault"] == "prompt"]
    assert sorted(group["example"] for group in charged) == list(poisons)


def test_an_engine_that_fails_everything_blocks_the_campaign_and_charges_no_prompt(herd):
    sickness = herd.write(SICK, "")
    herd.write("prompts.txt", "".join(f"prompt {n}\n" for n in range(200)))
    command = ("run", "prompts.txt", "--command", PUPPET, "--max-attempts", "1", "--out", "out")

    assert "the GPU has fallen off the bus" in herd.refusal(*command)
    assert {result["attempts"] for result in read_lines(herd.folder / "out/results.jsonl")} == {0}
    assert len(set(herd.calls())) < 60
    assert "engine" in herd.cli("status").stdout.partition("FAULT")[2]
    sickness.unlink()
    herd.cli(*command)
    assert {result["attempts"] for result in read_lines(herd.folder / "out/results.jsonl")} == {1}


def test_jobs_that_die_while_loading_charge_no_prompt_and_a_pause_keeps_the_block(served):
    served.configure("[pools.local]\nmax_jobs = 1")
    campaign = served.submit(["a", "wait gate", "c"], chunk_size=3, max_attempts=1)
    served.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    deadly = served.write("deadly", "")
    os.kill(served.items("/workers")[0]["pid"], signal.SIGKILL)
    blocked = served.wait_for(campaign, lambda state: state["state"] == "blocked")
    assert "died while the engine was loading" in blocked["block_reason"]
    assert [result["attempts"] for result in served.results(campaign)] == [1, 0, 0]

    for _ in range(2):
        assert served.post(f"{campaign}/pause")["block_reason"] == blocked["block_reason"]
    deadly.unlink()
    assert served.post(f"{campaign}/resume")["block_reason"] is None
    assert served.post(f"{campaign}/pause")["block_reason"] is None
    served.post(f"{campaign}/resume")
    served.open_gate()
    assert {(result["state"], result["attempts"]) for result in served.finish(campaign)} == {("done", 1)}


def test_a_first_prompt_that_kills_its_job_at_once_is_not_taken_for_a_failed_load(served):
    campaign = served.submit(["kill-job", "b"], chunk_size=2, max_attempts=1)

    assert [result["state"] for result in served.finish(campaign)] == ["failed", "done"]
    assert not any("before its engine was ready" in (job["reason"] or "") for job in served.items("/jobs"))


def test_a_reader_sees_why_an_engine_did_not_load_but_not_what_it_printed(served):
    served.write("broken", "")
    campaign = served.submit(["a"])
    served.wait_for(campaign, lambda state: state["state"] == "blocked")
    served.post(f"{campaign}/pause")
    wait_until(lambda: served.get("/jobs/j1")["state"] == "failed")

    token = served.post("/server/tokens")["read_only_token"]
    for path, key in ((campaign, "block_reason"), ("/jobs/j1", "reason")):
        assert "the weights are on fire" in served.get(path)[key]
        shown = served.request("GET", path, token=token)
        assert "before it was ready" in shown.json()[key]
        assert "the weights are on fire" not in shown.text


@pytest.mark.parametrize("start", [0, 130, 260])
@pytest.mark.parametrize(("jobs", "options"), [(1, ()), (2, ("--chunk-size", "300", "--set", "capacity=8"))])
def test_a_stretch_of_bad_prompts_fails_and_the_rest_are_done_without_a_pause(served, start, jobs, options):
    served.configure(f"[pools.local]\nmax_jobs = {jobs}")
    bad = range(start, start + 40)
    served.write("prompts.txt", "".join(f"fail {n}\n" if n in bad else f"file {n}\n" for n in range(300)))
    process = served.start("run", "prompts.txt", "--command", PUPPET, "--out", "out", *options)
    while process.poll() is None:
        assert [state["excluded_hosts"] for state in served.items("/campaigns")] in ([], [[]])
        time.sleep(0.05)

    results = read_lines(served.folder / "out/results.jsonl")
    assert [result["state"] for result in results] == ["failed" if n in bad else "done" for n in range(300)]
    assert {result["attempts"] for result in results if result["state"] == "done"} == {1}
    assert len([path for path in (served.home / "results").rglob("*") if path.is_file()]) == 260


def test_many_prompts_that_an_engine_refuses_are_their_own_fault(served):
    campaign = served.submit([f"refuse {n}" for n in range(50)] + ["a"])

    assert [result["state"] for result in served.finish(campaign)] == ["failed"] * 50 + ["done"]
    assert served.get(campaign)["excluded_hosts"] == []
