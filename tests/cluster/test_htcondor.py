"""What only HTCondor does: sizing jobs, transferring their files, and logs that lie on the node."""

import json
import os
import time

import pytest

from cluster.schedulers import HTCondor
from harness import wait_until

GIB = 2**30
TRAVELS = "shared_filesystem = false\nmax_jobs = 1\n"
# A command that travels, and answers its one prompt once the file that it is given exists.
ENGINE = """echo '{"ready": true}'
printf 'the engine says \\377\\n' >&2
read -r line
until [ -e "$1" ]; do sleep 0.1; done
id=${line#*'"id":"'}
echo "{\\"id\\": \\"${id%%'"'*}\\", \\"text\\": \\"$PROMPTHERD_SECONDS_LEFT\\"}"
read -r line
"""


@pytest.fixture
def condor(herd):
    return HTCondor(herd)


def submit(herd, gate="/", **body):
    herd.write("engine.sh", ENGINE)
    return herd.submit(["a"], command=f"sh engine.sh {gate}", **body)


def first_job(herd):
    return next(iter(herd.items("/jobs")), {})


def ad_of_first_job(herd, condor, *names):
    job = wait_until(lambda: first_job(herd).get("scheduler_id"))
    return condor.ask(job, "-af", *names).split()


def log_of_first_job(herd):
    return herd.request("GET", "/jobs/j1/log").content


@pytest.mark.parametrize(("shared", "disk_gib"), [("false", 3), ("true", 1)])
def test_a_job_asks_for_the_disk_and_the_memory_that_its_model_needs(herd, condor, shared, disk_gib):
    condor.configure(f'shared_filesystem = {shared}\ndevice = "auto"\ndirectives = ["hold = True"]')
    (herd.folder / "model").mkdir()
    os.truncate(herd.write("model/model.safetensors", ""), 2 * GIB)
    submit(herd.serve(), inputs=["model"])

    disk_kib, memory_mib = map(int, ad_of_first_job(herd, condor, "RequestDisk", "RequestMemory"))
    assert disk_gib * GIB < disk_kib * 1024 < (disk_gib + 1) * GIB
    assert memory_mib == (4 + 2) * 1024


def test_the_pool_has_the_last_word_on_memory_and_disk(herd, condor):
    condor.configure(TRAVELS + 'memory = "300M"\ndirectives = ["hold = True", "RequestDisk = 5000"]')
    submit(herd.serve())

    assert ad_of_first_job(herd, condor, "RequestDisk", "RequestMemory") == ["5000", "300"]


def test_a_job_is_not_given_up_while_its_files_are_on_their_way(herd, condor):
    # HTCondor waits at a named pipe among the files until someone opens its other end.
    condor.wrap("condor_submit", 'case "$1" in -terse) mkfifo transfer/slow ;; esac\nexec $real "$@"')
    condor.configure(TRAVELS + 'startup_timeout = "4s"\nwalltime = "10m"')
    campaign = submit(herd.serve())
    herd.wait_for(campaign, lambda state: "being transferred" in (state["waiting"] or ""))
    assert ad_of_first_job(herd, condor, "JobStatus", "TransferringInput") == ["2", "true"]
    time.sleep(8)

    assert (first_job(herd)["id"], first_job(herd)["state"]) == ("j1", "queued")
    (herd.home / "jobs/j1/transfer/slow").write_text("")
    [result] = herd.finish(campaign)
    assert [job["id"] for job in herd.items("/jobs")] == ["j1"]
    assert 0 < int(result["text"]) <= 600 - 8  # The transfer has used up some of the wall time.


def test_the_log_of_a_job_without_shared_files_arrives_while_it_runs_and_is_not_streamed(herd, condor, tmp_path):
    condor.wrap("condor_tail", "exit 1")
    condor.configure(TRAVELS + 'setup = ["echo to output", "echo to error >&2"]\nidle_timeout = "1s"')
    gate = herd.folder.parent / f"gate-{tmp_path.name}"
    campaign = submit(herd.serve(), gate)
    wait_until(lambda: b"the engine says" in log_of_first_job(herd))
    early = log_of_first_job(herd)

    assert early.startswith(b"to output\nto error\n")
    assert ad_of_first_job(herd, condor, "StreamOut", "StreamErr") == ["false", "false"]
    gate.touch()
    herd.finish(campaign)
    wait_until(lambda: first_job(herd)["state"] == "done")
    assert log_of_first_job(herd).startswith(early)
    assert log_of_first_job(herd).count(b"ending: ") == 1


def test_the_log_of_a_worker_that_cannot_call_is_fetched_from_its_node(herd, condor):
    condor.configure(TRAVELS, server="advertise = ['127.0.0.1:1']")
    campaign = submit(herd.serve())

    wait_until(lambda: b"waiting for the server: https://127.0.0.1:1" in log_of_first_job(herd))
    assert herd.get(campaign)["workers"] == 0


def test_the_log_of_a_setup_line_that_fails_comes_back_with_the_job(herd, condor):
    condor.configure(TRAVELS + f"setup = {json.dumps(['echo no such module >&2; false'])}")
    campaign = submit(herd.serve())

    herd.wait_for(campaign, lambda state: "no such module\nsetup line 1" in (state["waiting"] or ""))


def test_a_named_schedd_that_is_away_is_waited_for(herd, condor):
    condor.configure('queue = "away@localhost"')  # The collector forgets one that is down.
    campaign = herd.serve().submit(["a"])
    state = herd.wait_for(campaign, lambda state: "address of schedd away@localhost" in (state["waiting"] or ""))
    assert state["state"] == "active"

    condor.configure()
    assert herd.finish(campaign)[0]["text"] == "A"
    assert "failed" not in {job["state"] for job in herd.items("/jobs")}
