"""`promptherd doctor` on the local pool, and its probe by itself."""

import json
import os
import re
import signal
import subprocess
import time

import pytest

from harness import ROOT, wait_until

CHECKS = ["submission", "start", "route", "container", "host", "user", "system", "space", "gpus", "model", "kernel"]


def examine(herd, *arguments):
    """The checks by name. Whatever they say, one job has run and ended, and no campaign is left."""
    result = herd.cli("doctor", "--json", *arguments, check=False)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert [check["name"] for check in report["checks"]] == ["home", *CHECKS]
    assert all(check["mend"] for check in report["checks"] if check["status"] in ("warning", "failed"))
    assert result.returncode == (0 if report["ok"] else 1)
    assert_nothing_is_left(herd)
    return {check["name"]: check for check in report["checks"]}


def assert_nothing_is_left(herd):
    assert json.loads(herd.cli("list", "--json").stdout) == []
    assert [bool(job["ended_at"]) for job in json.loads(herd.cli("jobs", "--json").stdout)] == [True]


def failures(checks):
    return [name for name, check in checks.items() if check["status"] == "failed"]


def test_a_sound_pool_passes_every_check_under_awkward_names(herd):
    awkward = herd.folder / 'it\'s "α" [1] $x\\'
    (awkward / "hub").mkdir(parents=True)
    herd.env["HF_HUB_CACHE"] = str(awkward / "hub")
    herd.configure(f"[pools.local]\nscratch = {json.dumps(str(awkward))}")
    output = herd.cli("doctor", "--pool", "local").stdout
    lines = output[output.index("ok       submission") :].splitlines()

    assert [line.split()[:2] for line in lines[:11]] == [["skipped" if n == "container" else "ok", n] for n in CHECKS]
    assert os.uname().nodename in lines[4]
    assert f"uid {os.getuid()}" in lines[5]
    assert os.uname().release in lines[6]
    assert "free for scratch" in lines[7]
    assert f"{awkward}/hub is readable" in lines[9]
    assert "promptherd run" in lines[-1]
    assert herd.record is None
    assert_nothing_is_left(herd)


def test_it_reports_the_file_system_of_the_home(served):
    found = served.post("/server/storage")
    listed = served.shell("df", "--output=fstype,avail,iavail", "--block-size=1", served.home).split()[-3:]
    assert found["type"] == listed[0]
    assert found["free_bytes"] == pytest.approx(int(listed[1]), rel=0.2)
    assert (found["free_inodes"] or 0) == pytest.approx(int(listed[2].replace("-", "0")), rel=0.2)

    detail = json.loads(served.cli("doctor", "--json").stdout)["checks"][0]["detail"]
    assert re.fullmatch(rf".*/home is on {listed[0]}: .*B free, .*free inodes.*, fsync takes [\d.]+ ms", detail)
    assert not list(served.home.glob(".*.part"))


def test_a_model_and_a_gpu_that_the_node_lacks_fail_together(herd):
    cache = herd.folder / "hub"
    cache.mkdir()
    herd.env["HF_HUB_CACHE"] = str(cache)
    setup = ["export CUDA_VISIBLE_DEVICES=GPU-absent", f"rmdir {cache}", f"PATH={herd.folder}:$PATH"]
    herd.configure(f'[pools.local]\ndevice = "cuda"\nsetup = {json.dumps(setup)}')
    herd.write("nvidia-smi", "#!/bin/sh\necho 'Failed to initialize NVML'\nexit 9\n").chmod(0o755)
    checks = examine(herd)

    assert failures(checks) == ["gpus", "model", "kernel"]
    assert "Failed to initialize NVML" in checks["gpus"]["detail"]
    assert "No such file" in checks["model"]["detail"]
    assert "cannot use the GPU" in checks["kernel"]["detail"]


def test_a_failing_setup_line_ends_it_after_one_job(served):
    served.configure('[pools.local]\nsetup = ["echo no module cuda; false"]')
    checks = examine(served)

    assert failures(checks) == ["start"]
    assert "no module cuda" in checks["start"]["detail"]
    assert "setup" in checks["start"]["mend"]
    assert checks["kernel"]["status"] == "skipped"


def test_a_container_that_does_not_start_is_named(herd):
    herd.write("apptainer", "#!/bin/sh\necho 'FATAL: image is damaged' >&2\nexit 255\n").chmod(0o755)
    herd.env["PATH"] = f"{herd.folder}:{herd.env['PATH']}"
    herd.configure(f'[pools.local.container]\nruntime = "apptainer"\nimage = "{herd.write("image.sif", "")}"')
    checks = examine(herd)

    assert failures(checks) == ["container"]
    assert "image is damaged" in checks["container"]["detail"]


def test_a_job_that_hangs_is_removed_at_the_timeout(herd):
    herd.configure('[pools.local]\nsetup = ["sleep 600"]')
    checks = examine(herd, "--timeout", "3s")

    assert failures(checks) == ["start"]
    assert "within 3s" in checks["start"]["detail"]


def test_ctrl_c_withdraws_the_probe(served):
    served.configure('[pools.local]\nsetup = ["sleep 600"]')
    doctor = served.start("doctor")
    wait_until(lambda: served.items("/jobs", state="running"))
    doctor.send_signal(signal.SIGINT)

    assert doctor.wait() == 130
    assert_nothing_is_left(served)


def test_another_campaign_is_left_alone_and_its_job_takes_the_probe(served):
    other = served.submit(["a"])
    served.finish(other)
    report = json.loads(served.cli("doctor", "--json").stdout)

    assert "j1 took the probe" in report["checks"][1]["detail"]
    assert [campaign["state"] for campaign in served.items("/campaigns")] == ["done"]
    assert len(served.items("/jobs")) == 1


def test_a_dry_run_prints_the_script_and_submits_nothing(served):
    served.configure('[pools.local]\nsetup = ["module load cuda"]')
    job = served.get("/pools/local/job")
    output = served.cli("doctor", "--dry-run").stdout

    assert "module load cuda" in output
    assert job["files"]["job.sh"] in output
    assert job["submit"] in output
    assert served.items("/jobs") == served.items("/campaigns") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--pool", "locl"], "Did you mean 'local'?"),
        (["--model", "./absent"], "absent"),
        (["--timeout", "soon"], "90m"),
    ],
)
def test_bad_input_is_refused_before_any_job(served, arguments, message):
    assert message in served.refusal("doctor", *arguments)
    assert served.items("/jobs") == served.items("/campaigns") == []


def test_the_probe_answers_in_json_whatever_the_node_prints(herd):
    model = herd.folder / "model"
    (model / "unet").mkdir(parents=True)
    (model / "unet/weights").symlink_to("../../blobs/unmounted")
    engine = herd.write("engine", "#!/bin/sh\nprintf '\"a\\\\b\"\\t\\377\\n'\nexit 3\n")
    engine.chmod(0o755)
    env = herd.env | {"PROMPTHERD_ENGINE": str(engine), "PROMPTHERD_CONFIG": json.dumps({"inputs": [str(model)]})}
    request = json.dumps({"id": "7", "dir": str(herd.folder)}) + "\n"
    output = subprocess.check_output(["sh", ROOT / "cli/doctor/probe.sh"], input=request, env=env, text=True)
    ready, reply = map(json.loads, output.splitlines())

    assert (ready, reply["id"]) == ({"ready": True}, "7")
    assert 'kernel_code 3\nkernel "a\\b"??\n' in reply["text"]
    assert any(line.startswith("model_error") and "weights" in line for line in reply["text"].splitlines())


def test_it_does_not_wait_for_a_worker_that_a_lasting_server_keeps(served):
    served.configure('[pools.local]\nidle_timeout = "1h"')
    start = time.monotonic()
    assert "idle_timeout" in served.cli("doctor").stderr
    assert time.monotonic() - start < 40  # It would wait for a minute.

    served.finish(served.submit(["a"]))
    assert len(served.items("/jobs")) == 1
