"""Jobs that near their end. A local job is never killed at its wall time, so only the worker's own rules act."""

import os
import signal

import pytest

from harness import PUPPET, is_alive, wait_until


def test_a_worker_starts_nothing_that_would_outlast_its_wall_time(served):
    served.configure("[pools.local]\nwalltime = '4s'")
    prompts = [f"nap 0.5 {n}" for n in range(9)]
    campaign = served.submit(prompts, chunk_size=9, max_attempts=1)

    assert {result["state"] for result in served.finish(campaign)} == {"done"}
    assert [call for call in served.calls() if call != "<load>"] == prompts
    first = served.items("/jobs")[-1]
    assert first["state"] == "done"
    assert "its wall time was near" in first["reason"]
    assert served.items(f"{campaign}/failures") == []


def test_a_prompt_that_no_job_is_long_enough_for_fails_and_says_so(served):
    served.configure("[pools.local]\nwalltime = '4s'")
    hung, other = served.finish(served.submit(["hang", "b"], max_attempts=1))

    assert (hung["state"], other["state"]) == ("failed", "done")
    assert "did not answer within a whole job (raise the pool's walltime of 4s)" in hung["error"]


@pytest.mark.parametrize("warning", [signal.SIGUSR1, signal.SIGUSR2])
def test_a_warned_worker_finishes_what_is_in_flight_and_gives_back_the_rest(served, warning):
    campaign = served.submit(["wait gate", "b", "c"], chunk_size=3)
    wait_until(lambda: "wait gate" in served.calls())
    worker = served.items("/workers")[0]["pid"]
    os.kill(worker, warning)
    wait_until(lambda: "starts no more prompts" in (served.home / "jobs/j1/log").read_text())
    served.open_gate()

    assert {(result["state"], result["attempts"]) for result in served.finish(campaign)} == {("done", 1)}
    assert served.calls() == ["<load>", "wait gate", "<load>", "b", "c"]
    assert not is_alive(worker)


def test_a_warning_that_ends_the_engine_too_charges_nothing(served):
    campaign = served.submit(["wait gate"], command=f"echo $$ >pid; exec {PUPPET}", max_attempts=1)
    wait_until(lambda: "wait gate" in served.calls())
    os.kill(int((served.folder / "pid").read_text()), signal.SIGUSR2)
    os.kill(served.items("/workers")[0]["pid"], signal.SIGUSR2)
    wait_until(lambda: served.calls().count("wait gate") == 2)
    served.open_gate()

    assert [(result["state"], result["attempts"]) for result in served.finish(campaign)] == [("done", 1)]
