"""What is Slurm's alone, and a real model through it."""

import json
import os
import subprocess

import pytest

from cluster.schedulers import Slurm
from harness import PUPPET, read_lines, wait_until

POOL = '[pools.gpu]\nscheduler = "slurm"\nqueue = "gpu"\ngpus = 1\ndevice = "cpu"\n'


def queue(herd, fields="%i", states="PENDING,RUNNING,COMPLETING"):
    return herd.shell("squeue", "--noheader", f"--states={states}", f"--format={fields}").split()


@pytest.fixture(autouse=True)
def no_job_is_left(herd):
    yield
    herd.close()
    assert queue(herd) == []


def administer(*arguments):
    subprocess.run(["scontrol", *arguments], check=True, capture_output=True)


@pytest.fixture
def short_partition(herd):
    administer("create", "PartitionName=short", "Nodes=localhost", "MaxTime=30")
    yield
    herd.close()
    herd.shell("scancel", "--partition=gpu,short")
    wait_until(lambda: not queue(herd))
    administer("delete", "PartitionName=short")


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
    assert environment["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"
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


def test_a_job_that_is_too_long_for_one_of_its_partitions_waits_for_the_other(herd, short_partition):
    slurm = Slurm(herd)
    bystanders = [slurm.submit_bystander(gpus=4) for _ in range(2)]
    slurm.configure('queue = "gpu,short"\nwalltime = "2h"')
    campaign = herd.serve().submit(["a"])
    wait_until(lambda: any("PartitionTimeLimit" in (job["reason"] or "") for job in herd.items("/jobs")))
    herd.shell("scancel", *bystanders)

    assert herd.finish(campaign)[0]["state"] == "done"
    assert [job["prompts"] for job in herd.items("/jobs")] == [1]


def test_a_job_that_is_too_long_for_all_its_partitions_is_given_up(herd, short_partition):
    Slurm(herd).configure('queue = "gpu,short"\nwalltime = "30d"')
    herd.serve().submit(["a"])

    job = wait_until(lambda: [job for job in herd.items("/jobs") if job["state"] == "cancelled"])[-1]
    assert "it is stuck: PENDING (Partition" in job["reason"]


def test_launches_that_a_node_aborts_block_the_pool_and_name_the_login_profile(herd):
    # As from Slurm 25.05 when a login profile fails: the job gets its node, writes no log, and ends CANCELLED.
    slurm = Slurm(herd)
    slurm.wrap(
        "sbatch",
        "for script; do :; done\n"
        'exec $real "$1" $(grep -o -e "--job-name=.*" "$script") -o /dev/null --wrap \'scancel $SLURM_JOBID; sleep 9\'',
    )
    slurm.configure("getenv = false")
    campaign = herd.serve().submit(["a"])

    state = herd.wait_for(campaign, lambda state: state["state"] == "blocked")
    assert "CANCELLED on localhost before its script ran" in json.dumps(state)
    assert "login profile" in json.dumps(state)


def test_a_users_own_device_order_reaches_a_job_that_gets_no_environment(herd):
    herd.env["CUDA_DEVICE_ORDER"] = "FASTEST_FIRST"
    Slurm(herd).configure("getenv = false")
    [result] = herd.finish(herd.serve().submit(["env"]))

    assert json.loads(result["text"])["CUDA_DEVICE_ORDER"] == "FASTEST_FIRST"


def test_accounting_falls_back_on_scontrol_where_there_is_no_database(herd):
    slurm = Slurm(herd)
    slurm.wrap("sacct", "echo 'Slurm accounting storage is disabled' >&2; exit 1")
    slurm.configure("idle_timeout = '0s'")
    herd.finish(herd.serve().submit(["a"]))

    accounting = wait_until(lambda: herd.get("/jobs/j1")["accounting"])
    assert (accounting["state"], accounting["exit_code"], accounting["host"]) == ("COMPLETED", 0, "localhost")


def test_a_requeued_job_comes_back_as_another_worker(herd):
    Slurm(herd).configure("requeue = true")
    campaign = herd.serve().submit(["a", "wait gate"], chunk_size=2, max_attempts=1)
    wait_until(lambda: "wait gate" in herd.calls())
    [job] = queue(herd)
    herd.shell("scontrol", "requeue", job)
    wait_until(lambda: job in queue(herd, states="PENDING"))
    for other in set(queue(herd)) - {job}:
        herd.shell("scancel", other)
    # A node may refuse a job that starts in the second in which it ended, which is why Slurm would wait.
    herd.shell("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    wait_until(lambda: [worker["job"] for worker in herd.items("/workers")].count("j1") == 2)
    herd.open_gate()

    assert [result["attempts"] for result in herd.finish(campaign)] == [1, 1]


def test_a_submit_limit_slows_submission_and_blocks_nothing(herd):
    slurm = Slurm(herd)
    slurm.wrap(
        "sbatch",
        '[ -e "${0%/*}/../gate" ] && exec $real "$@"\necho "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1',
    )
    slurm.configure()
    campaign = herd.serve().submit(["a"])
    assert herd.wait_for(campaign, lambda state: "QOSMaxSubmit" in (state["waiting"] or ""))["state"] == "active"
    herd.open_gate()

    assert herd.finish(campaign)[0]["state"] == "done"
    assert len(herd.items("/jobs")) == 1


def test_one_campaign_is_fed_from_several_pools(herd):
    herd.configure(
        POOL
        + "max_jobs = 1\n"
        + POOL.replace("pools.gpu", "pools.other").replace('"slurm"', '"gridengine"').replace('"gpu"', '"gpu.q"')
        + "max_jobs = 1\n"
    )
    campaign = herd.serve().submit(["wait gate"] * 8, chunk_size=1, pool=["gpu", "other"])
    herd.wait_for(campaign, lambda state: state["workers"] == 2)
    herd.open_gate()

    assert {result["state"] for result in herd.finish(campaign)} == {"done"}
    assert sorted(job["scheduler"] for job in herd.items("/jobs") if job["prompts"]) == ["gridengine", "slurm"]


def test_generate_and_judge_are_submitted_at_once_and_outlive_the_server(herd):
    herd.configure(POOL + "max_jobs = 2\ncpus = 1\n")
    questions = [f"What is {n} plus {n}?" for n in range(8)]
    herd.write("prompts.txt", "\n".join([*questions, "wait gate"]))
    herd.serve()
    herd.cli("submit", "prompts.txt", "--command", PUPPET, "--name", "answers")
    judge = ("--model", os.environ["TEST_MODEL"], "--set", "max_tokens=4")
    herd.cli("submit", "--from", "answers", "--template", "Is this right? {text}", *judge)
    wait_until(lambda: "wait gate" in herd.calls())
    herd.kill_server()
    herd.open_gate()
    herd.serve()

    verdicts = herd.finish("/campaigns/c2")
    assert [verdict["prompt"] for verdict in verdicts] == [
        f"Is this right? {text.upper()}" for text in [*questions, "wait gate"]
    ]
    assert [(verdict["state"], verdict["attempts"], bool(verdict["text"])) for verdict in verdicts] == [
        ("done", 1, True)
    ] * 9
