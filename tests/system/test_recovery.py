"""Servers and workers that die."""

import os
import signal
import socket
import time

import pytest

from harness import is_alive, wait_until

PROMPTS = ["a", "b", "wait gate", "d", "e", "f"]


def stall(herd):
    """Submits a campaign, and returns it and its worker once the engine hangs on the third prompt."""
    campaign = herd.submit(PROMPTS, chunk_size=4, max_attempts=1)
    herd.wait_for(campaign, lambda state: state["counts"]["done"] == 2)
    wait_until(lambda: "wait gate" in herd.calls())
    return campaign, herd.items("/workers")[0]


def assert_done_once(results):
    assert [(result["text"], result["attempts"]) for result in results] == [(prompt.upper(), 1) for prompt in PROMPTS]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_job_costs_no_attempt(served, number):
    campaign, worker = stall(served)
    os.kill(worker["pid"], number)
    wait_until(lambda: served.calls().count("wait gate") == 2)
    served.open_gate()

    assert_done_once(served.finish(campaign))
    assert served.calls().count("a") == 1
    lost, second = served.items(f"{campaign}/chunks")[0]["attempts"]
    assert (lost["outcome"], second["prompts"]) == ("lost", [2, 3])


def test_the_prompts_of_a_silent_worker_go_to_another(served):
    served.configure("[server]\nlease_timeout = '2s'")
    campaign, worker = stall(served)
    os.kill(worker["pid"], signal.SIGSTOP)
    wait_until(lambda: served.items("/workers", state="lost"))
    served.open_gate()

    assert_done_once(served.finish(campaign))
    assert not is_alive(worker["pid"])


def test_a_worker_that_was_given_up_comes_back_and_doubles_nothing(served):
    served.configure("[server]\nlease_timeout = '3s'")
    campaign, worker = stall(served)
    os.kill(worker["pid"], signal.SIGSTOP)
    wait_until(lambda: served.items("/workers", state="lost"))
    served.open_gate()
    os.kill(worker["pid"], signal.SIGCONT)

    assert_done_once(served.finish(campaign))
    assert served.get(campaign)["counts"]["done"] == len(PROMPTS)


def test_a_worker_keeps_its_model_and_results_when_the_server_moves_to_another_port(served):
    campaign, worker = stall(served)
    old = served.record
    served.kill_server()
    served.open_gate()
    wait_until(lambda: "d" in served.calls())
    with socket.create_server(("127.0.0.1", int(old["url"].rpartition(":")[2]))):
        served.serve("--listen", "127.0.0.1:0")

    assert served.record["url"] != old["url"]
    assert served.record["token"] == old["token"]
    assert_done_once(served.finish(campaign))
    assert served.calls() == ["<load>", *PROMPTS]
    assert [each["id"] for each in served.items("/workers")] == [worker["id"]]


def test_a_server_that_is_down_for_longer_than_a_lease_costs_no_load_and_no_prompt(served):
    served.configure("[server]\nlease_timeout = '2s'")
    campaign, worker = stall(served)
    served.kill_server()
    time.sleep(5)
    served.serve()
    seen = served.items("/workers")[0]["seen_at"]
    wait_until(lambda: served.items("/workers")[-1]["seen_at"] > seen)
    served.open_gate()

    assert_done_once(served.finish(campaign))
    assert served.calls() == ["<load>", *PROMPTS]
    assert [each["id"] for each in served.items("/workers")] == [worker["id"]]


def test_a_campaign_finishes_after_its_server_and_worker_die_together(served):
    campaign, worker = stall(served)
    served.kill_server()
    os.kill(worker["pid"], signal.SIGKILL)
    served.open_gate()
    served.serve()

    assert_done_once(served.finish(campaign))
    assert served.calls().count("a") == 1


def test_a_worker_without_a_server_ends_after_its_orphan_timeout(served):
    served.configure("[pools.local]\norphan_timeout = '1s'\n[server]\nlease_timeout = '2s'")
    _, worker = stall(served)
    served.kill_server()

    wait_until(lambda: not is_alive(worker["pid"]), "the worker's end")
