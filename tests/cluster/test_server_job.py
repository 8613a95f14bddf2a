"""deploy/slurm/server-job on a real Slurm, with the server's jobs on hosts of other names."""

import json
import os
import re
import sys

import pytest

from cluster.schedulers import Slurm
from harness import BIN, PUPPET, ROOT, read_lines, wait_until

SCRIPT = ROOT / "deploy/slurm/server-job"
# Inside, the user is the same one again, and only the host's name is another.
ON_A_NODE = f"""#!/bin/bash
[[ -n $SLURM_JOB_ID ]] || exec {BIN}/promptherd "$@"
exec unshare --map-current-user --keep-caps --uts {sys.executable} -IS -c '
import os, socket, sys
socket.sethostname("node" + os.environ["SLURM_JOB_ID"])
os.execv(sys.argv[1], sys.argv[1:])' {BIN}/promptherd "$@"
"""


@pytest.fixture
def slurm(herd):
    slurm = Slurm(herd)
    slurm.configure("max_jobs = 1")
    slurm.wrap("promptherd", "")
    (herd.folder / "wrappers/promptherd").write_text(ON_A_NODE)
    herd.env |= {"PROMPTHERD_HOME": str(herd.home), "PYTHONPATH": str(ROOT / "python/src")}
    yield slurm
    herd.cli("stop", check=False)
    herd.shell("scancel", "--name=promptherd-server")


def server_jobs(slurm, state):
    return slurm.ask("--noheader", "--name=promptherd-server", f"--states={state}", "--format=%i").split()


def next_server(slurm, after=None):
    """The ids of the job that now serves, and of its successor."""
    host = wait_until(lambda: (host := (slurm.herd.record or {}).get("host")) != f"node{after}" and host)
    job = host.removeprefix("node")
    return job, wait_until(lambda: [other for other in server_jobs(slurm, "PENDING") if int(other) > int(job)])[0]


def test_the_server_is_replaced_at_its_wall_time_and_no_model_is_loaded_twice(herd, slurm):
    herd.shell(SCRIPT, "--time=2:00:00")
    prompts = ["file a", "wait first", "wait second", "file d"]
    herd.write("prompts.txt", "\n".join(prompts))
    run = herd.start("run", "prompts.txt", "--command", PUPPET, "--max-attempts", "1", "--out", "out")
    first, second = next_server(slurm)
    wait_until(lambda: "wait first" in herd.calls())
    dependency = slurm.ask("--noheader", f"--jobs={second}", "--format=%E")
    assert re.sub(r"\(\w+\)", "", dependency).strip() == f"afterany:{first}?after:{first}+90"

    herd.shell("scontrol", "update", f"JobId={first}", "EndTime=now+2")
    _, third = next_server(slurm, after=first)
    assert server_jobs(slurm, "TIMEOUT")[-1:] == [first]
    herd.open_gate("first")
    wait_until(lambda: "wait second" in herd.calls())

    herd.shell("scontrol", "update", f"JobId={third}", "Dependency=")  # As when the 90 minutes have passed.
    assert next_server(slurm, after=second)[0] == third
    herd.open_gate("second")
    _, error = run.communicate(timeout=60)
    assert run.returncode == 0, error
    assert "Starting another" not in error
    assert [(result["state"], result["attempts"]) for result in read_lines(herd.folder / "out/results.jsonl")] == [
        ("done", 1)
    ] * 4
    assert herd.calls() == ["<load>", *prompts]
    assert [job["loads"] for job in json.loads(herd.cli("jobs", "--json").stdout)] == [1]
    notebook = "import promptherd; herd = promptherd.connect(); print(herd.server()['host'], herd.campaign().state)"
    assert herd.shell(sys.executable, "-c", notebook).split() == [f"node{third}", "done"]

    crashed = herd.record["pid"]
    os.kill(crashed, 9)
    wait_until(lambda: (herd.record or {}).get("pid") not in (None, crashed))
    assert herd.record["host"] == f"node{third}"

    herd.cli("stop")
    wait_until(lambda: not slurm.queue(), "the jobs to end")
    assert not (herd.home / "server.expected").exists()


def test_a_job_that_is_refused_stops_no_server_and_one_that_is_given_up_serves_none(herd, slurm):
    herd.serve()
    assert herd.shell(SCRIPT, "--partition=nope", check=False) == ""
    assert herd.server.poll() is None

    job = re.search(r"Job (\d+)", herd.shell(SCRIPT, "--hold"))[1]
    assert herd.server.wait(10) == 0
    herd.cli("stop")
    herd.shell("scontrol", "release", job)
    wait_until(lambda: not slurm.queue(), "the job to end")
    assert not (herd.home / "server.log").exists()
