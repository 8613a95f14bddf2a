"""A real llama-server through real Slurm, and engines of several GPUs on each scheduler."""

import json
import os
import shlex
import signal
from pathlib import Path

import pytest

from cluster.schedulers import SCHEDULERS, Slurm
from harness import is_alive, wait_until
from stand_ins.gpus import StandInGpus

SCHEMA = {
    "type": "object",
    "properties": {"colour": {"enum": ["red", "green", "blue"]}},
    "required": ["colour"],
    "additionalProperties": False,
}


def llama_servers(herd):
    """The test's own, known by their folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "comm").read_text() == "llama-server\n" and (process / "cwd").readlink() == herd.folder:
                found.append(int(process.name))
        except OSError:
            continue
    return found


@pytest.fixture
def slurm(herd):
    slurm = Slurm(herd)
    slurm.configure(f"max_jobs = 1\ncpus = 2\nsetup = ['export PATH={os.environ['TEST_LLAMA_BIN']}:$PATH']")
    herd.serve()
    return slurm


def test_llama_cpp_gives_one_result_for_each_prompt_despite_a_killed_server_and_a_cancelled_job(herd, slurm):
    prompts = [f"Name the colour of thing {number} in JSON." for number in range(28)]
    options = {"json_schema": SCHEMA, "params": {"logprobs": 2}, "concurrency": 4, "max_attempts": 1}
    campaign = herd.submit(prompts, model=os.environ["TEST_GGUF"], engine="llama.cpp", **options)
    herd.wait_for(campaign, lambda state: state["counts"]["done"] >= 4)
    (first,) = llama_servers(herd)
    os.kill(first, signal.SIGKILL)
    done = herd.get(campaign)["counts"]["done"]
    herd.wait_for(campaign, lambda state: state["counts"]["done"] >= done + 8)
    (second,) = llama_servers(herd)
    slurm.remove(*slurm.queue())
    wait_until(lambda: not is_alive(second), "the server's end with its job")

    results = herd.finish(campaign)
    assert [(result["prompt"], result["state"], result["attempts"]) for result in results] == [
        (each, "done", 1) for each in prompts
    ]
    assert len(herd.items("/jobs")) == 2
    for result in results:
        assert result["json"] == json.loads(result["text"])
        assert result["json"]["colour"] in SCHEMA["properties"]["colour"]["enum"]
        # The server takes a fence off the text, and its tokens count all the same.
        assert result["text"] in "".join(entry["token"] for entry in result["logprobs"])
        assert len(result["logprobs"]) == result["meta"]["completion_tokens"]
        assert all(len(entry["top"]) == 2 for entry in result["logprobs"])


def test_llama_cpp_follows_seeds_choices_and_a_begun_answer_in_a_crowded_context(herd, slurm):
    begun = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "One, two, three,"}]
    story = {"prompt": "Write a story.", "params": {"max_tokens": 100, "extra_body": {"ignore_eos": True}}}
    prompts = [
        {"prompt": "Is ice cold? Say Yes or No.", "params": {"choices": ["Yes", "No"]}},
        {"messages": begun, "params": {"continue_final_message": True, "temperature": 0, "max_tokens": 2}},
        {"prompt": "word " * 400},
        *[story] * 3,
    ]
    options = {"model": os.environ["TEST_GGUF"], "engine": "llama.cpp", "engine_arg": ["--ctx-size", "256"]}
    choice, counted, too_long, *stories = herd.finish(herd.submit(prompts, **options, max_attempts=1))
    assert sum(choice["choices"].values()) == pytest.approx(1)
    assert counted["text"] == " four,"
    assert "exceeds the available context" in too_long["error"]
    assert [each["meta"]["completion_tokens"] for each in stories] == [100] * 3

    def sampled(seed):
        params = {"max_tokens": 12, "temperature": 1.5}
        return herd.finish(herd.submit(["Write a story."], **options, seed=seed, params=params))[0]["text"]

    assert sampled(1) == sampled(1) != sampled(2)


@pytest.mark.parametrize("name", SCHEDULERS)
def test_a_job_with_four_gpus_runs_two_engines_of_two_and_their_energy_adds_up(herd, name):
    gpus = StandInGpus(herd, cards=4)
    for number, device in enumerate(gpus.devices):
        device["uuid"] = f"GPU-aaaa000{number}{device['uuid'][12:]}"  # As HTCondor's testbed calls them.
        gpus.set_power(number, 100 * (number + 1))
    gpus.change_world(cuda_order=[device["uuid"] for device in gpus.devices])
    # Grid Engine's testbed only counts its GPUs, and leaves naming them to a prolog.
    names = ["STAND_IN_GPUS", "LD_LIBRARY_PATH", *["CUDA_VISIBLE_DEVICES"] * (name == "gridengine")]
    setup = [f"export {each}={shlex.quote(herd.env[each])}" for each in names]
    herd.env["CUDA_VISIBLE_DEVICES"] = ""
    SCHEDULERS[name](herd).configure(f"gpus = 4\nmax_jobs = 1\nidle_timeout = '1s'\nsetup = {json.dumps(setup)}")
    campaign = herd.serve().submit(["nap 3", "nap 3"], gpus_per_engine=2, chunk_size=1)
    herd.finish(campaign)
    job = wait_until(lambda: (found := herd.get("/jobs/j1"))["ended_at"] and found, "the job's end")

    shares = [worker["gpu"].split(",") for worker in herd.items("/workers")]
    assert (list(map(len, shares)), len({*shares[0], *shares[1]})) == ([2, 2], 4)
    assert sorted(gpu["gauges"]["power_watts"]["max"] for gpu in job["gpus"]) == [100, 200, 300, 400]
    joules = job["energy"]["joules"]
    assert sum(gpu["energy_joules"] for gpu in job["gpus"]) == pytest.approx(joules)
    assert herd.get(campaign)["energy"]["joules"] + job["energy"]["idle_joules"] == pytest.approx(joules)


@pytest.mark.parametrize("name", SCHEDULERS)
def test_an_engine_with_more_gpus_than_its_pool_raises_the_jobs_request(herd, name):
    SCHEDULERS[name](herd).configure("idle_timeout = '0s'")
    herd.serve()
    assert (
        "rejects the jobs"
        in herd.request("POST", "/campaigns", json={"prompts": ["a"], "command": "cat", "gpus_per_engine": 5}).text
    )
    herd.finish(herd.submit(["a"], gpus_per_engine=3))
    assert name == "gridengine" or herd.items("/workers")[0]["gpu"].count(",") == 2
