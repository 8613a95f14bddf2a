"""Campaigns on a real Slurm."""

import json
import os

import pytest

from harness import PUPPET, read_lines, wait_until

POOL = '[pools.gpu]\nscheduler = "slurm"\nqueue = "gpu"\ngpus = 1\ndevice = "cpu"\n'


def queue(herd, fields="%i", states="PENDING,RUNNING,COMPLETING"):
    return herd.shell("squeue", "--noheader", f"--states={states}", f"--format={fields}").split()


@pytest.fixture(autouse=True)
def no_job_is_left(herd):
    yield
    herd.close()
    assert queue(herd) == []


def test_a_real_model_answers_through_two_jobs_that_each_load_it_once(herd):
    herd.configure(POOL + "max_jobs = 2\ncpus = 1\n")
    prompts = [f"What is {n} plus {n}?" for n in range(96)]
    herd.write("prompts.txt", "\n".join(prompts))
    model = ("--model", os.environ["TEST_MODEL"], "--set", "max_tokens=8", "--set", "batch_size=4")
    herd.cli("run", "prompts.txt", *model, "--out", "out")

    results = read_lines(herd.folder / "out/results.jsonl")
    assert [(result["prompt"], result["state"]) for result in results] == [(prompt, "done") for prompt in prompts]
    assert all(result["meta"]["completion_tokens"] > 0 for result in results)
    assert queue(herd) == []
    assert [(job["scheduler"], job["loads"]) for job in json.loads(herd.cli("jobs", "--json").stdout)] == [
        ("slurm", 1)
    ] * 2


def test_scancel_and_a_killed_server_lose_and_double_nothing(herd):
    herd.configure(POOL + "max_jobs = 2\n")
    prompts = [f"wait gate {n}" if n in (13, 28) else f"prompt {n}" for n in range(60)]
    herd.write("prompts.txt", "\n".join(prompts))
    command = ("run", "prompts.txt", "--command", PUPPET, "--chunk-size", "5", "--max-attempts", "1", "--out", "out")
    first = herd.start(*command)
    wait_until(lambda: {"wait gate 13", "wait gate 28"} <= set(herd.calls()))
    herd.shell("scancel", queue(herd)[0])
    wait_until(lambda: herd.calls().count("<load>") == 3)
    first.kill()
    herd.kill_server()
    herd.open_gate()
    herd.cli(*command)

    results = read_lines(herd.folder / "out/results.jsonl")
    assert [(result["text"], result["attempts"]) for result in results] == [(prompt.upper(), 1) for prompt in prompts]
    assert sorted(call for call in herd.calls() if call.startswith("prompt")) == sorted(
        p for p in prompts if p.startswith("prompt")
    )
    assert herd.calls().count("<load>") == 3
    assert queue(herd) == []


def test_the_pool_reaches_slurm_and_each_granted_gpu_gets_an_engine(herd):
    herd.env |= {"SLURM_JOB_ID": "77", "SLURM_CPU_BIND": "leaked", "SBATCH_TIMELIMIT": "1", "CUDA_VISIBLE_DEVICES": "9"}
    resources = 'max_jobs = 1\ncpus = 2\nmemory = "3G"\nwalltime = "90m"\nsetup = ["export SITE=ready"]\n'
    herd.configure(
        POOL.replace("gpus = 1", "gpus = 2") + resources + 'directives = ["--comment=lab", "--time=2:00:00"]'
    )
    campaign = herd.serve().submit(["wait gate", "wait gate"], chunk_size=1)
    wait_until(lambda: len(herd.items("/workers")) == 2)

    assert queue(herd, "%P|%c|%m|%l|%k|%b") == ["gpu|2|3G|2:00:00|lab|gres:gpu:2"]
    assert sorted(worker["gpu"] for worker in herd.items("/workers")) == ["0", "1"]
    herd.open_gate()
    herd.post(f"{campaign}/prompts", prompts=["env"])
    environment = json.loads(herd.finish(campaign)[2]["text"])
    assert environment["SITE"] == "ready"
    assert environment["CUDA_VISIBLE_DEVICES"] in ("0", "1")
    assert "SLURM_CPU_BIND" not in environment
    assert "ready" in herd.request("GET", "/jobs/j1/log").text


def test_queued_jobs_are_cancelled_when_the_work_is_done_and_a_bystander_is_not(herd):
    bystander = herd.shell("sbatch", "--parsable", "--gres=gpu:3", "--output=/dev/null", "--wrap=sleep 300").strip()
    herd.configure(POOL + "max_jobs = 3\nidle_timeout = '1s'\n")
    campaign = herd.serve().submit(["wait gate", *"bcdefgh"], chunk_size=1)
    wait_until(lambda: len(queue(herd, states="PENDING")) == 2 and "wait gate" in herd.calls())
    herd.open_gate()
    herd.finish(campaign)
    wait_until(lambda: not herd.items("/jobs", state="live"))

    assert sorted(job["state"] for job in herd.items("/jobs")) == ["cancelled", "cancelled", "done"]
    assert queue(herd) == [bystander]
    herd.shell("scancel", bystander)
    wait_until(lambda: not queue(herd))


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (POOL.replace('queue = "gpu"', 'queue = "nope"'), "Invalid partition name"),
        (POOL.replace("gpus = 1", "gpus = 5"), "Requested node configuration is not available"),
        (POOL + 'directives = ["--no-such-option"]', "no-such-option"),
    ],
    ids=["queue", "gpus", "directive"],
)
def test_a_job_that_slurm_would_reject_is_refused_at_submission(herd, pool, message):
    herd.configure(pool)
    herd.write("prompts.txt", "a\n")
    refusal = herd.refusal("run", "prompts.txt", "--command", PUPPET, "--out", "out")

    assert message in refusal
    assert "[pools.gpu]" in refusal
    assert json.loads(herd.cli("list", "--json").stdout) == []


def test_a_job_whose_submit_reply_is_lost_is_found_by_name_and_not_doubled(herd):
    wrapper = herd.write(
        "sbatch",
        '#!/bin/sh\n[ "$1" = --test-only ] && exec /usr/bin/sbatch "$@"\n/usr/bin/sbatch "$@" >/dev/null\n'
        "echo 'sbatch: error: Socket timed out on send/recv operation' >&2\nexit 1\n",
    )
    wrapper.chmod(0o755)
    herd.env["PATH"] = f"{herd.folder}:{herd.env['PATH']}"
    herd.configure(POOL + "max_jobs = 1\n")
    campaign = herd.serve().submit(["a", "b"])

    assert [result["state"] for result in herd.finish(campaign)] == ["done", "done"]
    wait_until(lambda: herd.items("/jobs")[0]["scheduler_id"])
    assert [job["scheduler_id"] for job in herd.items("/jobs")] == queue(herd)


def test_a_job_that_can_never_start_is_removed_and_blocks_its_pool(herd):
    herd.configure(POOL + 'walltime = "30d"')
    herd.write("prompts.txt", "a\n")

    assert "PartitionTimeLimit" in herd.refusal("run", "prompts.txt", "--command", PUPPET, "--out", "out")
    assert [job["state"] for job in json.loads(herd.cli("jobs", "--json").stdout)] == ["cancelled"] * 3
