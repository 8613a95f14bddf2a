"""Engines with several GPUs, on stand-ins for NVIDIA's libraries."""

import json

import pytest

from harness import wait_until
from stand_ins import submit_script
from stand_ins.gpus import StandInGpus


def visible(result):
    return json.loads(result["text"])["CUDA_VISIBLE_DEVICES"]


def ended_jobs(herd):
    return wait_until(
        lambda: all(job["ended_at"] for job in herd.items("/jobs")) and herd.items("/jobs")[::-1], "the jobs' end"
    )


def test_a_job_of_four_runs_two_engines_of_two_and_their_energy_adds_up(herd):
    gpus = StandInGpus(herd, cards=4)
    for card in range(4):
        gpus.set_power(card, 100 * (card + 1))
    herd.configure("[pools.local]\ngpus = 4\ngpus_per_engine = 2\nidle_timeout = '0.3s'\n")
    campaign = herd.serve().submit(["nap 2.5"] * 2, chunk_size=1)
    herd.finish(campaign)
    (job,) = ended_jobs(herd)
    assert sorted(worker["gpu"] for worker in herd.items("/workers")) == ["0,1", "2,3"]
    assert sorted(gpu["gauges"]["power_watts"]["max"] for gpu in job["gpus"]) == [100, 200, 300, 400]
    energy, of_campaign = job["energy"], herd.get(campaign)["energy"]
    assert energy["joules"] == pytest.approx(sum(gpu["energy_joules"] for gpu in job["gpus"]))
    assert of_campaign["joules"] + energy["idle_joules"] == pytest.approx(energy["joules"])
    assert of_campaign["joules"] / of_campaign["gpu_seconds"] == pytest.approx(250, rel=0.1)
    assert of_campaign["gpu_seconds"] == pytest.approx(4 * job["time"]["computing_seconds"], rel=0.01)


def test_campaigns_of_different_sizes_share_a_pool_and_each_gets_its_number(herd):
    StandInGpus(herd, cards=3)
    herd.serve()
    sizes = [1, 3, 2, 1]
    campaigns = [herd.submit(["env"], gpus_per_engine=size) for size in sizes]
    assert [visible(herd.finish(campaign)[0]).count(",") + 1 for campaign in campaigns] == sizes
    assert herd.finish(submit_script(herd, ["a"], gpus_per_engine=2))[0]["state"] == "done"


def test_a_fault_of_an_engines_second_gpu_is_the_hosts(herd):
    gpus = StandInGpus(herd, cards=2)
    campaign = herd.serve().submit(["wait gate"], gpus_per_engine=2)
    wait_until(lambda: "wait gate" in herd.calls() and len(herd.get("/jobs/j1")["gpus"]) == 2)
    gpus.raise_xid(1, 79)
    (excluded,) = herd.wait_for(campaign, lambda state: state["excluded_hosts"])["excluded_hosts"]
    assert gpus.devices[1]["uuid"] in excluded["reason"]
    assert herd.results(campaign)[0]["attempts"] == 0
