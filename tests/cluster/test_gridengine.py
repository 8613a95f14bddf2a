"""What only Grid Engine has."""

import json
import shlex

import pytest

from cluster.schedulers import GridEngine
from harness import wait_until
from stand_ins.gpus import StandInGpus


@pytest.fixture
def gpus(herd):
    """Four idle cards on the node, which the complex only counts."""
    gpus = StandInGpus(herd, cards=4)
    for number in range(4):
        gpus.change(number, memory_used=1 << 20)
    return gpus


def configure(herd, pool):
    setup = [f"export {name}={shlex.quote(herd.env[name])}" for name in ("STAND_IN_GPUS", "LD_LIBRARY_PATH")]
    GridEngine(herd).configure(f'device = "cuda"\nsetup = {json.dumps(setup)}\n{pool}')
    herd.serve()


def gpus_of_workers(herd, count):
    workers = wait_until(lambda: len(found := herd.items("/workers")) == count and found, "the workers")
    return {worker["gpu"] for worker in workers}


def test_jobs_on_one_node_each_take_a_gpu_that_nobody_uses(herd, gpus):
    gpus.change(3, processes=1)
    gpus.change(1, memory_used=9 << 30, processes=None)
    configure(herd, "max_jobs = 2")
    campaign = herd.submit(["wait gate"] * 2, chunk_size=1)

    assert gpus_of_workers(herd, 2) == {gpus.devices[number]["uuid"] for number in (0, 2)}
    herd.open_gate()
    assert [result["state"] for result in herd.finish(campaign)] == ["done"] * 2


def test_a_job_with_all_of_a_nodes_gpus_runs_an_engine_on_each_instance_or_card(herd, gpus):
    gpus.change(0, hidden=True)
    instances = gpus.divide(1, [3, 4])
    configure(herd, "gpus = 4\nmax_jobs = 1")
    herd.submit(["a"])

    assert gpus_of_workers(herd, 4) == {*instances, gpus.devices[2]["uuid"], gpus.devices[3]["uuid"]}


def test_a_job_that_finds_no_free_gpu_refuses_and_its_pool_says_why(herd, gpus):
    for number in range(4):
        gpus.change(number, processes=1)
    configure(herd, "max_jobs = 1")
    herd.submit(["a"])

    wait_until(lambda: "It needs 1, and finds 0 free among the 4" in (herd.items("/pools")[0]["reason"] or ""))
    assert herd.items("/workers") == []


@pytest.mark.parametrize(("hosts", "may_run"), [("g1|g1.*|g2|g2.*", True), ("g1|g1.*|localhost|localhost.*", False)])
def test_the_expression_for_excluded_hosts_rules_out_only_them_and_may_name_unknown_ones(herd, hosts, may_run):
    answer = herd.shell("sh", "-c", f"qsub -w v -b y -l 'h=!({hosts})' true 2>&1", check=False)

    assert ("found suitable queue" if may_run else "no suitable queues") in answer
