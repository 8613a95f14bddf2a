"""`promptherd doctor` on the real schedulers."""

import json
import os

import pytest

LISTINGS = {
    "slurm": ["squeue", "--noheader", "--states=PENDING,RUNNING"],
    "gridengine": ["qstat"],
    "htcondor": ["condor_q", "-af", "ClusterId"],
}
SLURM = '[pools.gpu]\nscheduler = "slurm"\ndevice = "cpu"\n'


def examine(herd, scheduler, *arguments, jobs=1):
    """The checks by name, and the interactive command. Whatever they say, nothing is left."""
    result = herd.cli("doctor", "--json", "--timeout", "2m", *arguments, check=False)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    assert herd.shell(*LISTINGS[scheduler]) == ""
    assert json.loads(herd.cli("list", "--json").stdout) == []
    assert len(json.loads(herd.cli("jobs", "--json").stdout)) == jobs
    return {check["name"]: check for check in report["checks"]}, report["interactive"]


def troubles(checks):
    return {name: check["detail"] for name, check in checks.items() if check["mend"]}


@pytest.mark.parametrize(
    ("scheduler", "shell"), [("slurm", "--gres=gpu:1"), ("gridengine", "NVIDIA_GPUS=1"), ("htcondor", "request_gpus")]
)
def test_the_pool_that_init_writes_passes(herd, scheduler, shell):
    draft = herd.cli("init", "--scheduler", scheduler, "--dry-run").stdout
    herd.configure(draft + 'device = "cpu"\n')
    checks, interactive = examine(herd, scheduler, "--model", os.environ["TEST_MODEL"])

    assert troubles(checks) == {}
    assert [name for name, check in checks.items() if check["status"] != "ok"] == ["container"]
    assert os.environ["TESTBED_USER"] in checks["user"]["detail"]
    assert shell in interactive


def test_a_job_without_shared_files_brings_the_engine_along(herd):
    herd.configure('[pools.gpu]\nscheduler = "htcondor"\ndevice = "cpu"\nshared_filesystem = false\n')
    checks, _ = examine(herd, "htcondor")

    assert troubles(checks) == {}
    assert (checks["model"]["status"], checks["kernel"]["status"]) == ("skipped", "ok")


def test_gpus_that_grid_engine_only_counts_are_a_warning(herd):
    herd.write("nvidia-smi", "#!/bin/sh\nfor n in 0 1; do echo 'Tesla V100, 32768 MiB, 550.54'; done\n").chmod(0o755)
    herd.env["PATH"] = f"{herd.folder}:{herd.env['PATH']}"
    herd.configure('[pools.gpu]\nscheduler = "gridengine"\n')
    checks, _ = examine(herd, "gridengine")

    assert checks["gpus"]["status"] == "warning"
    assert "2 x Tesla V100, 32768 MiB; driver 550.54; the scheduler granted none" in checks["gpus"]["detail"]


def test_a_server_out_of_reach_is_reported_with_the_addresses_long_before_the_startup_timeout(herd):
    herd.configure('[server]\nadvertise = ["127.0.0.1:1", "127.0.0.2:1"]\n' + SLURM + 'startup_timeout = "1d"\n')
    found = troubles(examine(herd, "slurm")[0])

    assert list(found) == ["route"]
    assert all(words in found["route"] for words in ("worker never called", "127.0.0.1:1", "127.0.0.2:1"))


@pytest.mark.parametrize(
    ("setting", "check", "words", "jobs"),
    [('queue = "nope"', "submission", "Invalid partition", 0), ('walltime = "30d"', "start", "PartitionTimeLimit", 1)],
)
def test_a_job_that_cannot_run_fails_in_the_schedulers_words(herd, setting, check, words, jobs):
    herd.configure(SLURM + setting)
    found = troubles(examine(herd, "slurm", jobs=jobs)[0])

    assert list(found) == [check]
    assert words in found[check]


def test_the_checks_are_made_inside_a_real_container(herd):
    herd.configure(f'{SLURM}[pools.gpu.container]\nruntime = "apptainer"\nimage = "{os.environ["TESTBED_ROOTFS"]}"')
    checks, _ = examine(herd, "slurm", "--model", os.environ["TEST_MODEL"])

    assert troubles(checks) == {}
    assert {check["status"] for check in checks.values()} == {"ok"}
    assert checks["system"]["detail"].startswith("Linux ")  # Unlike the node, the image has no os-release.
