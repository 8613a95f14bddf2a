"""Slurm rounds a limit up to a minute, so within seconds only the worker's own rules act."""

import json
import subprocess

import pytest

from cluster.schedulers import Slurm
from harness import wait_until


@pytest.fixture
def reservation_ahead(herd):
    """Another user has the node from ten minutes on."""
    times = ("StartTime=now+10minutes", "Duration=120")
    subprocess.run(["scontrol", "create", "ReservationName=ahead", *times, "Users=root", "Nodes=ALL"], check=True)
    yield
    herd.close()
    subprocess.run(["scontrol", "delete", "ReservationName=ahead"], check=True)


def directives(herd, job):
    script = herd.cli("logs", job, "--script").stdout
    return [line.removeprefix("#SBATCH ") for line in script.splitlines() if line.startswith("#SBATCH --time")]


def test_a_worker_starts_nothing_that_would_outlast_its_wall_time(herd):
    Slurm(herd).configure("max_jobs = 1\nwalltime = '4s'")
    herd.serve()
    prompts = [f"nap 0.5 {n}" for n in range(9)]
    campaign = herd.submit(prompts, chunk_size=9, max_attempts=1)

    assert {result["state"] for result in herd.finish(campaign)} == {"done"}
    assert [call for call in herd.calls() if call != "<load>"] == prompts
    first = herd.items("/jobs")[-1]
    assert first["state"] == "done"
    assert "its wall time was near" in first["reason"]
    assert herd.items(f"{campaign}/failures") == []


def test_a_prompt_that_no_job_is_long_enough_for_fails_and_says_so(herd):
    Slurm(herd).configure("max_jobs = 1\nwalltime = '4s'")
    herd.serve()
    hung, other = herd.finish(herd.submit(["hang", "b"], max_attempts=1))

    assert (hung["state"], other["state"]) == ("failed", "done")
    assert "did not answer within a whole job (raise the pool's walltime of 4s)" in hung["error"]


def test_a_range_starts_in_the_gap_before_a_reservation_where_a_fixed_time_waits(herd, reservation_ahead):
    pool = '[pools.{}]\nscheduler = "slurm"\ndevice = "cpu"\nwalltime = {}\n'
    herd.configure(pool.format("fixed", '"1h"') + pool.format("range", '["2m", "1h"]'))
    waiting = herd.serve().submit(["a"], pool="fixed")
    herd.wait_for(waiting, lambda state: "ReqNodeNotAvail" in (state["waiting"] or ""))
    [result] = herd.finish(herd.submit(["env"], pool="range"))

    assert 60 < int(json.loads(result["text"])["PROMPTHERD_SECONDS_LEFT"]) <= 600
    assert (directives(herd, "j1"), directives(herd, "j2")) == (["--time=60"], ["--time=60", "--time-min=2"])
    assert herd.get("/jobs/j1")["state"] == "queued"


def test_within_a_range_a_job_asks_for_what_the_work_that_is_left_needs(herd):
    Slurm(herd).configure("max_jobs = 1\nidle_timeout = '0s'\nwalltime = ['1m', '10h']")
    campaign = herd.serve().submit([f"nap 0.2 {n}" for n in range(8)], chunk_size=1)
    herd.finish(campaign)
    wait_until(lambda: not herd.items("/jobs", state="live"))
    herd.post(f"{campaign}/prompts", prompts=["nap 0.2 more"])
    herd.finish(campaign)

    assert directives(herd, "j1") == ["--time=600", "--time-min=1"]
    assert directives(herd, "j2") == ["--time=2", "--time-min=1"]


def test_a_prompt_that_outlasts_a_shortened_job_is_not_blamed_and_gets_a_whole_one(herd):
    tiny_gap = "[[ $PWD != */j1 ]] || PROMPTHERD_SECONDS_LEFT=2"
    Slurm(herd).configure(f"max_jobs = 1\nwalltime = ['1m', '1h']\nsetup = ['{tiny_gap}']")
    campaign = herd.serve().submit(["wait gate"], max_attempts=1)
    wait_until(lambda: len(herd.items("/jobs")) == 2)
    herd.open_gate()

    assert [(result["state"], result["attempts"]) for result in herd.finish(campaign)] == [("done", 1)]
    assert "was too short" in herd.get("/jobs/j1")["reason"]
    assert directives(herd, "j2") == ["--time=60"]
