"""Whose fault a failure is, and that every loop ends."""

import os
import time

import pytest

from harness import PUPPET, read_lines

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
