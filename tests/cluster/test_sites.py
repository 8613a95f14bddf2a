"""Each site profile, as a job in the real scheduler's queue."""

import json
import re

import pytest

from harness import wait_until


@pytest.fixture
def queue_job(herd):
    """Submits a job of a site's pool, with the testbed's names in place of the site's, and returns its id."""

    def queue_job(site, *renamings):
        text = herd.cli("init", "--site", site, "--dry-run").stdout
        # The job waits before its worker, so it stays in the queue and needs none of the site's images.
        for theirs, ours in (*renamings, ("\ngpus = 1\n", '\ngpus = 1\nsetup = ["exec sleep 600"]\n')):
            assert theirs in text
            text = text.replace(theirs, ours)
        herd.configure(text)
        herd.serve().submit(["a"])
        return wait_until(lambda: next((job["scheduler_id"] for job in herd.items("/jobs")), None))

    return queue_job


def slurm_job(herd, job):
    return dict(re.findall(r"(\w+)=(\S+)", herd.shell("scontrol", "show", "job", job)))


def htcondor_job(herd, job):
    return {key.lower(): value for key, value in json.loads(herd.shell("condor_q", "-json", job))[0].items()}


def container(herd):
    return json.loads((herd.home / "jobs/j1/ticket.json").read_text())["container"]


def test_gridware(herd, queue_job):
    job = dict(re.findall(r"^(\w[\w ]*): +(.*)$", herd.shell("qstat", "-j", queue_job("gridware")), re.MULTILINE))

    assert job["hard_queue_list"] == "gpu.q"
    assert set(job["hard resource_list"].split(",")) == {"NVIDIA_GPUS=1", "h_rt=7200"}
    assert job["merge"] == "y"


def test_artemisa(herd, queue_job):
    herd.env["ACTIVE_ENVIRONMENT"] = "tutorial"
    job = htcondor_job(herd, queue_job("artemisa", ("you@institution.example", "testbed@localhost")))

    vanilla, always = 5, 1
    assert (job["jobuniverse"], job["requestgpus"], job["usenvidiah100"]) == (vanilla, 1, True)
    assert (job["notifyuser"], job["jobnotification"]) == ("testbed@localhost", always)
    assert "ACTIVE_ENVIRONMENT=tutorial" in job["environment"]
    assert str(8 * 3600) in job["periodicremove"]


def test_cern(herd, queue_job):
    job = htcondor_job(herd, queue_job("cern"))

    assert (job["requestgpus"], job["jobflavour"], job["testjob"]) == (1, "espresso", True)
    assert (job["shouldtransferfiles"], job["streamout"], job["streamerr"]) == ("YES", False, False)
    assert str(20 * 60) in job["periodicremove"]


def test_alibaba(herd, queue_job):
    job = slurm_job(herd, queue_job("alibaba-ehpc", ("/ehpcdata:", "/var/tmp:")))

    assert (job["TresPerNode"], job["NumTasks"]) == ("gres:gpu:1", "2")
    assert job["NumNodes"] in ("1", "1-1")
    assert {"runtime": "docker", "mounts": ["/var/tmp:/mnt"], "options": ["--net=host"]}.items() <= container(
        herd
    ).items()


def test_lrz(herd, queue_job):
    job = slurm_job(herd, queue_job("lrz", ("lrz-v100x2", "gpu")))

    assert (job["Partition"], job["TresPerNode"], job["TimeLimit"]) == ("gpu", "gres:gpu:1", "02:00:00")
    assert job["StdOut"] == job["StdErr"]
    assert (container(herd)["runtime"], container(herd)["image"]) == (
        "enroot",
        "registry.example#nvidia/pytorch:22.12-py3",
    )
