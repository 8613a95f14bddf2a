"""What only PBS has, on the stand-in of tests/testbed/pbs."""

import json

import pytest

from cluster.schedulers import Pbs
from harness import wait_until


@pytest.fixture
def pbs(herd):
    pbs = Pbs(herd)
    yield pbs
    herd.close()
    pbs.change_site()
    wait_until(lambda: not pbs.queue())


@pytest.mark.parametrize(
    ("pool", "shown"),
    [
        ('chunk = "gpu_type=pretend"', "select = 1:ncpus=2:mem=1024mb:ngpus=1:gpu_type=pretend"),
        ("select = false", "Resource_List.ngpus = 1"),
    ],
)
def test_the_pools_keys_reach_the_job_and_the_servers_variables_stay_out_of_its_accounting(herd, pbs, pool, shown):
    keys = 'queue = "gpu@localhost"\ncpus = 2\nmemory = "1G"\naccount = "a1"\ngetenv = true\nidle_timeout = "0s"'
    pbs.configure(f"{keys}\nwalltime = '2h'\ndirectives = ['-P lab', '-l walltime=600']\n{pool}")
    herd.env |= {"PBS_DPREFIX": "#OTHER", "A_SECRET": "hush"}
    herd.finish(herd.serve().submit(["a"]))
    accounting = wait_until(lambda: herd.get("/jobs/j1")["accounting"])
    record = pbs.ask("-x", "-f", herd.get("/jobs/j1")["scheduler_id"]).replace("\n\t", "")

    for line in (shown, "Account_Name = a1", "project = lab", "Resource_List.walltime = 00:10:00", "A_SECRET=hush"):
        assert line in record
    assert ("Resource_List.select" in record) == ("select" in shown)
    assert (accounting["host"], accounting["exit_code"]) == ("localhost", 0)
    assert "hush" not in json.dumps(accounting)


@pytest.mark.parametrize(("qstat_on_node", "seconds"), [(True, 1500), (False, 600)])
def test_a_job_shrinks_into_a_gap_and_its_worker_knows_how_long_it_has(herd, pbs, qstat_on_node, seconds):
    pbs.change_site(gap=1500)
    if not qstat_on_node:
        pbs.wrap("qstat", '[ -z "$PBS_JOBID" ] && exec $real "$@"')
    pbs.configure("walltime = ['10m', '4h']\nsetup = ['echo left: $PROMPTHERD_SECONDS_LEFT']")
    herd.finish(herd.serve().submit(["a"]))

    assert f"left: {seconds}\n" in herd.cli("logs", "j1").stdout


def test_a_site_that_keeps_no_history_still_shows_a_job_running_and_ending(herd, pbs):
    pbs.change_site(history=False)
    pbs.configure("idle_timeout = '0s'")
    herd.finish(herd.serve().submit(["a"]))
    job = wait_until(lambda: (found := herd.get("/jobs/j1"))["ended_at"] and found, "the job's end")

    assert (job["state"], job["accounting"]) == ("done", None)
    assert "it left the queue" in job["reason"]


def test_a_trial_job_that_could_not_be_deleted_goes_with_the_next(herd, pbs):
    pbs.configure()
    pbs.wrap("qdel", '[ -e "$0.works" ] && exec $real "$@"; echo "qdel: End of File" >&2; exit 1')
    herd.finish(herd.serve().submit(["a"]))
    assert "ph-trial" in pbs.ask()

    (herd.folder / "wrappers/qdel.works").touch()
    pbs.configure("cpus = 2")
    herd.finish(herd.submit(["b"]))
    assert "ph-trial" not in pbs.ask()
