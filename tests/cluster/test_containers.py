"""Real Apptainer, Podman and Docker inside Slurm jobs, and a stand-in for Pyxis in front of the real srun."""

import contextlib
import itertools
import json
import os
import pwd
import signal
import tempfile
from pathlib import Path

import pytest

from harness import PUPPET, ROOT, is_alive, wait_until
from stand_ins import container_table, exported_files, load_failure, runtime_calls, submit_script, use_runtimes

each_runtime = pytest.mark.parametrize("runtime", ["apptainer", "podman", "docker"])
# It ignores the end of its input and every signal that it can.
STUBBORN = "trap : HUP INT TERM; touch began; while :; do sleep 1; done"


def serve(herd, runtime, pool='device = "cpu"', **container):
    image = os.environ["TESTBED_IMAGE" if runtime in ("podman", "docker") else "TESTBED_ROOTFS"]
    table = container_table("gpu", runtime=runtime, **{"image": image} | container)
    herd.configure(f'[pools.gpu]\nscheduler = "slurm"\nqueue = "gpu"\nmax_jobs = 1\n{pool}\n{table}')
    return herd.serve()


def containers(herd):
    return [name for runtime in ("podman", "docker") for name in herd.shell(runtime, "ps", "--all", "--quiet").split()]


def processes_in(folder):
    """By their working folder, which has the same path in a container."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").samefile(folder) and b"shell-engine" in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


def family_of(pid):
    children = [
        child for task in Path(f"/proc/{pid}/task").glob("*") for child in (task / "children").read_text().split()
    ]
    return [pid, *(member for child in children for member in family_of(int(child)))]


def kill_at_once(pids):
    """They are stopped first, so that none can react to the death of another."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)


@pytest.fixture(autouse=True)
def nothing_is_left(herd):
    yield
    herd.close()
    wait_until(lambda: containers(herd) == [] and herd.shell("squeue", "--noheader") == "", "the clean-up")


@pytest.fixture
def elsewhere():
    """A folder outside the working one."""
    folder = Path(tempfile.mkdtemp(dir=ROOT / "work"))
    folder.chmod(0o777)
    return folder


@pytest.fixture(scope="module")
def snapshot():
    """A tiny model laid out as the Hub's cache does it, with links into a folder of blobs."""
    from parity.checkpoints import make_checkpoint

    repository = ROOT / "work" / "models--tiny"
    snapshot = make_checkpoint(repository / "snapshots" / "main")
    (repository / "blobs").mkdir()
    for number, file in enumerate(list(snapshot.iterdir())):
        file.rename(repository / "blobs" / str(number)).chmod(0o644)
        file.symlink_to(f"../../blobs/{number}")
    return snapshot


@each_runtime
def test_the_engine_of_the_image_sees_what_it_should_and_no_more(herd, runtime, elsewhere):
    mounted = elsewhere / 'it\'s a "mount", $α #1=2'
    for folder in (mounted, elsewhere / "input", elsewhere / "hidden"):
        folder.mkdir()
        folder.chmod(0o777)
        (folder / "file").write_text("content")
    account = pwd.getpwnam(herd.user)
    expected = {
        "id -u": str(account.pw_uid),
        "test -e /usr/bin/sbatch || echo apart": "apart",
        "cat /data/file": "content",
        "touch /data/new 2>/dev/null || echo read-only": "read-only",
        f"cat {elsewhere}/input/file": "content",
        f"touch {elsewhere}/input/new 2>/dev/null || echo read-only": "read-only",
        "echo [$CUDA_VISIBLE_DEVICES$PROMPTHERD_ENGINE$HF_TOKEN]": "[]",
        "env | sed -n s/^PROMPTHERD_CONFIG=//p >config.json": "",
    }
    if runtime != "apptainer":  # It shows the node's temporary folders by itself.
        expected[f"test -e {elsewhere}/hidden || echo hidden"] = "hidden"
    herd.env["HF_TOKEN"] = "secret"
    serve(herd, runtime, mounts=[f"{mounted}:/data:ro"])
    params = {"note": 'it\'s "$HOME" `id` \\ α'}
    campaign = herd.submit(list(expected), command="shell-engine", inputs=[f"{elsewhere}/input"], params=params)

    assert {result["prompt"]: result["text"] for result in herd.finish(campaign)} == expected
    assert [text.strip() for text in exported_files(herd, campaign)] == list(expected.values())
    assert json.loads((herd.folder / "config.json").read_text())["params"] == params
    assert (herd.folder / "config.json").stat().st_uid == account.pw_uid


@each_runtime
def test_our_engine_and_a_script_run_in_an_image_without_a_c_library(herd, runtime, snapshot):
    serve(herd, runtime, 'device = "cpu"\ncpus = 1', **({"options": ["--contain"]} if runtime == "apptainer" else {}))
    body = {"model": str(snapshot), "params": {"max_tokens": 4, "temperature": 0}}
    inside = herd.finish(herd.submit(["Why?", "How?"], **body))
    outside = herd.finish(herd.submit(["Why?", "How?"], pool="local", **body))
    assert [result["state"] for result in inside] == ["done"] * 2
    assert [result["text"] for result in inside] == [result["text"] for result in outside]

    script = '"$PROMPTHERD_ENGINE" --version >0; printf %s "$INPUT_PROMPT" >1'
    campaign = submit_script(herd, ["Sony α1", 'a "b", c'], script=script, outputs="{n}")
    herd.finish(campaign)
    version, prompts = exported_files(herd, campaign)
    assert version.startswith("promptherd-engine ")
    assert json.loads(prompts) == ["Sony α1", 'a "b", c']


@pytest.mark.parametrize(
    ("runtime", "end"),
    [*itertools.product(["apptainer", "podman", "docker"], ["scancel", "kill the job"]), ("podman", "kill the worker")],
)
def test_no_container_outlives_its_job(herd, runtime, end):
    campaign = serve(herd, runtime).submit([STUBBORN], command="shell-engine")
    wait_until((herd.folder / "began").exists)
    engines = processes_in(herd.folder)
    assert engines
    assert len(containers(herd)) == (runtime != "apptainer")
    herd.post(f"{campaign}/pause")

    worker = herd.items("/workers")[0]["pid"]
    if end == "scancel":
        herd.shell("scancel", herd.items("/jobs")[0]["scheduler_id"])
    else:
        kill_at_once(family_of(worker) if end == "kill the job" else [worker])
    wait_until(lambda: containers(herd) == [] and not any(map(is_alive, engines)), "the container's end")
    assert herd.results(campaign)[0]["attempts"] == 0


def test_the_next_job_removes_a_container_that_died_with_its_monitor_and_spares_others(herd):
    image = os.environ["TESTBED_IMAGE"]
    bystander = herd.shell("podman", "create", "--name", "promptherd-j1-0-9999999", image, "true")[:12]
    campaign = serve(herd, "podman").submit([f"test -e began || {{ {STUBBORN}; }}"], command="shell-engine")
    wait_until((herd.folder / "began").exists)
    [ours] = set(containers(herd)) - {bystander}
    monitor = int(herd.shell("podman", "inspect", "--format", "{{.State.ConmonPid}}", ours))
    kill_at_once(family_of(monitor) + family_of(herd.items("/workers")[0]["pid"]))
    assert herd.finish(campaign)[0]["state"] == "done"
    herd.close()
    wait_until(lambda: ours not in containers(herd), "the dead container's removal")
    assert bystander in containers(herd)
    herd.shell("podman", "rm", bystander)


@each_runtime
def test_a_missing_image_is_reported_in_the_runtimes_words(herd, runtime):
    missing = (
        {"image": "/no/such.sif"}
        if runtime == "apptainer"
        else {"image": "localhost/nope", "options": ["--pull=never"]}
    )
    reason = load_failure(herd, serve(herd, runtime, **missing).submit(["true"], command="shell-engine"))
    assert f"the container did not start: {runtime} exited with code" in reason
    assert missing["image"] in reason


@pytest.mark.parametrize(("runtime", "words"), [("podman", "nvidia.com/gpu=0"), ("docker", "device driver")])
def test_a_gpu_that_the_runtime_cannot_give_is_no_reason_to_use_the_cpu(herd, runtime, words):
    assert words in load_failure(herd, serve(herd, runtime, "").submit(["true"], command="shell-engine"))


def test_singularity_runs_a_sif_file_with_one_gpu_for_each_engine(herd):
    image = herd.folder / "image.sif"
    herd.shell("singularity", "build", image, os.environ["TESTBED_ROOTFS"])
    serve(herd, "singularity", "gpus = 2", image=str(image), options=["--unsquash"])
    prompt = (
        "touch gpu$CUDA_VISIBLE_DEVICES; until test -e gpu0 -a -e gpu1; do sleep 0.1; done; echo $CUDA_VISIBLE_DEVICES"
    )
    results = herd.finish(herd.submit([prompt] * 6, command="shell-engine", chunk_size=1))
    assert {result["text"] for result in results} == {"0", "1"}


def test_pyxis_runs_a_step_for_each_gpu(herd, elsewhere):
    use_runtimes(herd)
    image = "registry.example#team/image:1"
    setup = 'gpus = 2\nsetup = ["export PYXIS_CONTAINER_NAME=stale"]'
    serve(herd, "pyxis", setup, image=image, mounts=["/usr/share:/data:ro"])
    command = f'echo "$SLURM_STEP_ID $CUDA_VISIBLE_DEVICES" >gpu$NVIDIA_VISIBLE_DEVICES; {PUPPET}'
    campaign = herd.submit(["wait gate"] * 6, command=command, chunk_size=1, cwd=str(elsewhere))
    wait_until(lambda: len(list(elsewhere.glob("gpu*"))) == 2)
    (elsewhere / "gate").touch()
    assert {result["text"] for result in herd.finish(campaign)} == {"WAIT GATE"}

    assert {(elsewhere / f"gpu{n}").read_text() for n in (0, 1)} == {"0 0\n", "1 0\n"}
    calls = runtime_calls(herd)
    assert [(call["image"], call["root"]) for call in calls] == [(image, False)] * 2
    assert {f"{elsewhere}:{elsewhere}", "/usr/share:/data:ro"} < set(calls[0]["mounts"])


def test_a_slurm_without_pyxis_says_so(herd, elsewhere):
    campaign = serve(herd, "pyxis").submit(["cat"], cwd=str(elsewhere))
    assert "unrecognized option '--container-image" in load_failure(herd, campaign)
