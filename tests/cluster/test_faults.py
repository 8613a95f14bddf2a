"""What becomes of bad hosts and of jobs that come to nothing, on each scheduler."""

import json
import re
import shlex
import sys

import pytest

from cluster.schedulers import SCHEDULERS, Slurm
from cluster.test_schedulers import RUN, assert_done_once, jobs_of, stall
from harness import wait_until

# In place of the job's worker, this registers as one of a later release would.
FUTURE_WORKER = """
import glob, json, ssl, sys, urllib.request
ticket = json.load(open(max(glob.glob(glob.escape(sys.argv[1]) + "/jobs/j*/ticket.json"))))
headers = {"Authorization": "Bearer " + ticket["token"], "Content-Type": "application/json"}
request = urllib.request.Request(ticket["addresses"][0] + "/api/v1/worker/register", b'{"protocol": 99}', headers)
tls = urllib.request.HTTPSHandler(context=ssl._create_unverified_context())
urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(request)
"""


def ended_job(herd, label):
    return wait_until(lambda: [job for job in herd.items("/jobs") if job["id"] == label and job["ended_at"]])[0]


@pytest.mark.parametrize(
    "scheduler",
    [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in SCHEDULERS if name != "pbs"],
    indirect=True,
)
def test_new_jobs_keep_off_an_excluded_host_unless_it_can_serve_them(herd, scheduler):
    # The test bed has one host, so the first job gives itself another name.
    rename = """exec unshare -ru sh -ec 'hostname elsewhere; exec bash "$0"' "$0" """
    first = f"! mkdir {shlex.quote(str(herd.folder / 'once'))} 2>/dev/null || {rename}"
    scheduler.configure(f"max_jobs = 2\nidle_timeout = '1s'\nsetup = {json.dumps([first], ensure_ascii=False)}")
    prompts = ["a", "wait gate", *(f"prompt {n}" for n in range(30))]
    campaign = herd.serve().submit(prompts, chunk_size=len(prompts), max_attempts=1)
    herd.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    sickness = herd.write("sick-localhost", "")
    scheduler.remove(herd.get("/jobs/j1")["scheduler_id"])
    herd.wait_for(campaign, lambda state: state["excluded_hosts"])

    # The scheduler either takes no job that avoids its only host, or keeps it queued.
    def is_kept_off(state):
        return re.search("(is excluded|avoids).*localhost", state["waiting"] or "")

    assert herd.wait_for(campaign, is_kept_off)["state"] == "active"
    healthy = herd.folder / "healthy"
    herd.shell("mkdir", healthy)
    assert_done_once(herd.finish(herd.submit(["b"], cwd=str(healthy))), ["b"])

    sickness.unlink()
    herd.open_gate()
    herd.post(f"{campaign}/resume")
    assert_done_once(herd.finish(campaign), prompts)
    assert [job for job in herd.items("/jobs") if job["excluded_hosts"] and job["started_at"]] == []


def test_an_engine_that_never_loads_fails_its_job_and_the_paused_campaign_says_why(herd, scheduler):
    scheduler.configure()
    herd.write("prompts.txt", "a\n")
    herd.write("broken", "")
    assert "is blocked, and is now paused" in herd.refusal(*RUN)

    herd.serve()
    job = ended_job(herd, "j1")
    assert (job["state"], "the weights are on fire" in job["reason"]) == ("failed", True)
    campaign = herd.get("/campaigns/c1")
    assert (campaign["state"], campaign["block_reason"] in campaign["waiting"]) == ("paused", True)
    assert "the weights are on fire" in campaign["block_reason"]
    assert "the weights are on fire" in herd.cli("status").stdout


def test_a_job_that_dies_while_loading_is_the_engines_failure(herd, scheduler):
    scheduler.configure()
    campaign = stall(herd)
    deadly = herd.write("deadly", "")
    scheduler.remove(herd.get("/jobs/j1")["scheduler_id"])
    herd.wait_for(campaign, lambda state: "died while the engine was loading" in (state["waiting"] or ""))
    deadly.unlink()
    herd.open_gate()

    assert_done_once(herd.finish(campaign))
    job = ended_job(herd, "j2")
    assert (job["state"], job["reason"].endswith("before its engine was ready")) == ("failed", True)


def test_the_job_of_a_refused_worker_says_so(herd, scheduler):
    line = shlex.join([sys.executable, "-I", str(herd.write("future.py", FUTURE_WORKER)), str(herd.home)])
    scheduler.configure(f"max_jobs = 1\nsetup = {json.dumps([line], ensure_ascii=False)}")
    herd.serve().submit(["a"])

    job = ended_job(herd, "j1")
    assert job["state"] == "failed"
    assert job["reason"].startswith("the server refused its worker: the worker speaks protocol 99")


@pytest.mark.xdist_group("slurm")
def test_jobs_that_end_as_cancelled_before_they_call_block_their_pool(herd):
    Slurm(herd).configure("setup = ['echo the profile is broken; scancel $SLURM_JOB_ID; sleep 60']")
    herd.write("prompts.txt", "a\n")

    refusal = herd.refusal(*RUN)
    assert all(words in refusal for words in ("is blocked", "never called", "CANCELLED", "the profile is broken"))
    assert [job["state"] for job in jobs_of(herd)] == ["failed"] * 3
