"""Workers that are warned of their job's end."""

import os
import signal

import pytest

from harness import PUPPET, is_alive, wait_until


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
