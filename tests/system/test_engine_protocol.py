"""What docs/own-engine.md promises, through the real server and worker."""

import json
import os
import re
import shlex
import signal
import sys
from pathlib import Path

import pytest

from harness import ROOT, is_alive, wait_until

UNRULY = shlex.join(["exec", sys.executable, "-IS", str(Path(__file__).with_name("unruly_engine.py"))])
READY = """echo '{"ready": true}'"""


def compute(herd, prompts, command=UNRULY, **options):
    return herd.finish(herd.submit(prompts, command=command, **options))


def job_logs(herd):
    return "".join(herd.request("GET", f"/jobs/{job['id']}/log").text for job in herd.items("/jobs"))


def test_the_example_works_and_is_the_one_in_the_manual(served):
    example = ROOT / "examples" / "reverse_engine.py"
    prompts = ["cat", "two\nlines", "猫 🐈\u2028", "$(touch ran) `touch ran`"]
    results = compute(served, prompts, shlex.join([sys.executable, str(example)]))
    assert [result["text"] for result in results] == [prompt[::-1] for prompt in prompts]
    assert not (served.folder / "ran").exists()
    listing = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "own-engine.md").read_text(), re.DOTALL)[1]
    assert example.read_text().endswith(listing)


def test_an_engine_gets_its_config_and_params_but_no_token(herd):
    herd.env["HF_TOKEN"] = "hf_not_for_engines"
    herd.serve()
    prompts = ["env", {"prompt": "own", "seed": 2**32 - 1, "params": {"steps": 4}}]
    first, second = herd.finish(herd.submit(prompts, params={"steps": 20, "size": 64}))
    config = json.loads(json.loads(first["text"])["PROMPTHERD_CONFIG"])
    assert (config["device"], config["params"]) == ("cpu", {"steps": 20, "size": 64})
    assert second["meta"] == {"seed": 2**32 - 1, "params": {"steps": 4, "size": 64}}
    (ticket,) = herd.home.glob("jobs/*/ticket.json")
    for token in ("hf_not_for_engines", herd.record["token"], json.loads(ticket.read_text())["token"]):
        assert token not in first["text"]


def test_a_batch_fills_across_chunks_and_is_answered_in_any_order(served):
    prompts = [f"p{number}" for number in range(24)]
    results = compute(served, prompts, chunk_size=3, params={"capacity": 8, "batch": 8})
    assert [result["text"] for result in results] == [prompt.upper() for prompt in prompts]
    assert served.calls() == ["<load>", *prompts]


def test_each_attempt_has_an_empty_folder_that_is_then_removed(served):
    notes = [result["meta"] for result in compute(served, ["folder"] * 3)]
    assert [note["found"] for note in notes] == [[], [], []]
    assert len({note["dir"] for note in notes}) == 3
    wait_until(lambda: not any(Path(note["dir"]).exists() for note in notes), "the folders to go")


def test_large_prompts_texts_and_files_arrive_whole(served):
    campaign = served.submit(["files", "long", "x" * 500_000], command=UNRULY, params={"capacity": 3})
    files, long, large = served.finish(campaign)
    contents = [served.request("GET", f"{campaign}/files/{name}").content for name in files["files"]]
    assert files["files"] == ["00000000_große Datei.bin", "00000000_empty"]
    assert contents == [bytes(range(256)) * 100_000, b""]
    assert long["text"] == "é" * 2_000_000
    assert large["text"] == "X" * 500_000


def test_the_files_of_a_cancelled_prompt_do_not_hold_up_later_results(served):
    cancelled = served.submit(["late files"], command=UNRULY)
    wait_until(lambda: "late files" in served.calls())
    served.post(f"{cancelled}/cancel")
    served.open_gate()
    served.post(f"{cancelled}/prompts", prompts=["next"])
    assert [result["state"] for result in served.finish(cancelled)] == ["cancelled", "done"]


def test_noise_goes_to_the_log_and_harms_no_prompt(served):
    prompts = ["garbage", "no newline", "false start", "twice", "unknown id", "flood", "plain"]
    results = compute(served, prompts)
    assert [(result["text"], result["attempts"]) for result in results] == [(prompt.upper(), 1) for prompt in prompts]
    log = job_logs(served)
    for line in ("a line of garbage", "a line on standard error", "50% done...", "a second reply", "an unknown id"):
        assert line in log


def test_a_bad_reply_fails_only_its_prompt_and_says_why(served):
    faults = {
        "half a line": "not valid JSON",
        "latin-1": "not UTF-8",
        "not a number": "not valid JSON",
        "wrong type": "'text' must be text",
        "missing file": "\"ghost.png\", which is not in its 'dir'",
        "dot dot": "is outside its 'dir'",
        "link": "through a link",
    }
    *bad, good = compute(served, [*faults, "plain"], max_attempts=1, params={"capacity": 4})
    for result, reason in zip(bad, faults.values(), strict=True):
        assert (result["state"], result["files"]) == ("failed", [])
        assert reason in result["error"]
    assert good["text"] == "PLAIN"
    assert served.calls().count("<load>") == 1


@pytest.mark.parametrize(
    ("culprit", "reason"),
    [
        ("exit", "exited with code 7.\nIts last output:\nout of cheese"),
        ("killed", "killed by signal 9"),
        ("fatal", "fatal error: the device is lost"),
        ("endless", "a line of more than 16 MB"),
    ],
)
def test_a_prompt_that_ends_its_engine_is_charged_and_its_neighbours_are_not(served, culprit, reason):
    results = compute(served, ["a", culprit, "b", "c", "d"], chunk_size=5, max_attempts=2, params={"capacity": 4})
    failed = results.pop(1)
    assert (failed["state"], failed["attempts"]) == ("failed", 2)
    assert reason in failed["error"]
    assert [(result["state"], result["attempts"]) for result in results] == [("done", 1)] * 4


def test_a_prompt_that_hangs_is_charged_and_its_neighbour_finishes(served):
    options = {"chunk_size": 2, "max_attempts": 1, "prompt_timeout": 2, "params": {"capacity": 2}}
    hung, neighbour = compute(served, ["hang", "a"], **options)
    assert "did not answer within the prompt_timeout of 2s" in hung["error"]
    assert neighbour["text"] == "A"


@pytest.mark.parametrize(
    ("rest", "timeout", "reason"),
    [
        ("sleep 600", 1, "prompt_timeout"),
        ("exec sleep 600 <&-", 600, "closed its standard input"),
        ("exec sleep 600 >&-", 600, "closed its standard output"),
    ],
)
def test_an_engine_that_neglects_its_pipes_does_not_stall_the_worker(served, rest, timeout, reason):
    (result,) = compute(served, ["x" * 500_000], f"{READY}; {rest}", max_attempts=1, prompt_timeout=timeout)
    assert reason in result["error"]


@pytest.mark.parametrize(
    ("command", "timeout", "reason"),
    [
        ("no-such-engine", 600, "no-such-engine"),
        ("echo still loading; sleep 600", 1, "load_timeout of 1s.\nIts last output:\nstill loading"),
        ("""echo '{"ready": true, "capacity": "many"}'; sleep 600""", 600, "'capacity' must be a whole number"),
    ],
)
def test_an_engine_that_never_gets_ready_says_why_and_charges_nothing(served, command, timeout, reason):
    campaign = served.submit(["a"], command=command, load_timeout=timeout)
    served.wait_for(campaign, lambda state: reason in (state["waiting"] or ""))
    assert served.results(campaign)[0]["attempts"] == 0


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_worker_that_is_ended_takes_its_engine_along_and_charges_nothing(served, ending):
    campaign = served.submit(["a", "late files"], command=f"sleep 600 & echo $$ $! >>pids; {UNRULY}")
    wait_until(lambda: "late files" in served.calls())
    processes = [int(pid) for pid in (served.folder / "pids").read_text().split()]
    os.kill(served.items("/workers")[0]["pid"], ending)
    wait_until(lambda: not any(map(is_alive, processes)), "the engine and its child to end")
    served.open_gate()
    assert [(result["state"], result["attempts"]) for result in served.finish(campaign)] == [("done", 1)] * 2
