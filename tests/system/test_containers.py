"""A pool's container, with a stand-in for Enroot. The cluster tests have the real runtimes."""

import json
import os
import signal

import pytest

from harness import PUPPET, wait_until
from stand_ins import container_table, load_failure, runtime_calls, script_runs, submit_script, use_runtimes

IMAGE = "registry.example#team/image:1"


def serve(herd, pool="", **container):
    use_runtimes(herd)
    herd.env |= {"XDG_CACHE_HOME": str(herd.folder / "cache"), "XDG_RUNTIME_DIR": "/run/user/nobody"}
    table = container_table("local", **{"runtime": "enroot", "image": IMAGE} | container)
    herd.configure(f'[pools.local]\nscratch = "{herd.folder}/scratch"\n{pool}\n{table}')
    return herd.serve()


def calls_of(herd, verb):
    return [call for call in runtime_calls(herd) if call["verb"] == verb]


def test_enroot_imports_once_and_gives_each_engine_its_own_container_and_gpu(herd):
    herd.env["CUDA_VISIBLE_DEVICES"] = "2,5"
    (herd.folder / "bin").mkdir()
    herd.write("bin/nvidia-smi", "#!/bin/sh\necho '2, GPU-two'; echo '5, GPU-five'").chmod(0o755)
    herd.env["PATH"] = f"{herd.folder}/bin:{herd.env['PATH']}"
    serve(herd, "gpus = 2\nmax_jobs = 1", mounts=["/usr/share:/data:ro"], options=["--env", "EXTRA=1"])
    command = f'env >"env $NVIDIA_VISIBLE_DEVICES"; {PUPPET}'
    campaign = herd.submit(["wait gate"] * 8, command=command, chunk_size=1, params={"note": "a secret"})
    wait_until(lambda: herd.calls().count("<load>") == 2)
    herd.open_gate()
    assert {result["state"] for result in herd.finish(campaign)} == {"done"}
    herd.cli("stop")

    for gpu in ("GPU-two", "GPU-five"):
        variables = dict(line.split("=", 1) for line in (herd.folder / f"env {gpu}").read_text().splitlines())
        assert variables["CUDA_VISIBLE_DEVICES"] == gpu
        assert variables["NVIDIA_DRIVER_CAPABILITIES"] == "compute,utility"
        assert variables["EXTRA"] == "1"
        assert json.loads(variables["PROMPTHERD_CONFIG"])["params"] == {"note": "a secret"}
    assert "a secret" not in json.dumps(runtime_calls(herd))
    assert [call["uri"] for call in calls_of(herd, "import")] == [f"docker://{IMAGE}"]
    names = {call["name"] for call in calls_of(herd, "start")}
    assert len(names) == 2
    wait_until(lambda: {call["name"] for call in calls_of(herd, "remove")} == names)
    mounts = calls_of(herd, "start")[0]["mount"]
    assert sorted(mounts) == sorted([f"{herd.folder}:{herd.folder}", "/usr/share:/data:none:x-create=auto,rbind,ro"])


def test_a_killed_worker_leaves_no_enroot_container(herd):
    image = herd.write("image.sqsh", "hsqs")
    campaign = serve(herd, image=str(image)).submit(["wait gate"])
    wait_until(lambda: "wait gate" in herd.calls())
    os.kill(herd.items("/workers")[0]["pid"], signal.SIGKILL)
    assert wait_until(lambda: calls_of(herd, "remove"))[0]["name"] == calls_of(herd, "create")[0]["name"]
    herd.open_gate()
    assert herd.finish(campaign)[0]["state"] == "done"
    assert calls_of(herd, "import") == []


def test_one_container_serves_all_the_runs_of_a_script(herd):
    results = herd.finish(submit_script(serve(herd), ["a", "crash-once", "b"], chunk_size=1))
    assert [result["attempts"] for result in results] == [1, 2, 1]
    assert (len(script_runs(herd)), len(calls_of(herd, "start"))) == (4, 1)


def test_the_engine_of_the_image_stands_in_for_ours(herd):
    own = herd.write("own-engine", f"#!/bin/sh\nexec {PUPPET}")
    own.chmod(0o755)
    campaign = serve(herd, engine=str(own)).submit(["cat"], command='"$PROMPTHERD_ENGINE"')
    assert herd.finish(campaign)[0]["text"] == "CAT"
    assert calls_of(herd, "start")[0]["mount"] == [f"{herd.folder}:{herd.folder}"]


@pytest.mark.parametrize(
    ("container", "message"),
    [
        ({"image": "missing:1"}, "404 Not Found"),
        ({"image": "/no/such.sqsh"}, "No such file or directory: /no/such.sqsh"),
        ({"mounts": ["/no/such/folder"]}, "cannot mount /no/such/folder"),
        ({"options": ["--nope"]}, "unrecognized arguments: --nope"),
    ],
)
def test_a_container_that_does_not_start_says_why_and_charges_nothing(herd, container, message):
    reason = load_failure(herd, serve(herd, **container).submit(["cat"]))
    assert "the container did not start" in reason
    assert message in reason


def test_a_missing_runtime_is_named(herd):
    serve(herd, 'setup = ["PATH=/nowhere"]')
    assert "there is no 'enroot' on PATH" in load_failure(herd, herd.submit(["cat"]))


def test_a_folder_that_enroot_cannot_mount_is_named(herd, tmp_path_factory):
    folder = tmp_path_factory.mktemp("two words")
    reason = load_failure(herd, serve(herd).submit(["cat"], cwd=str(folder)))
    assert f"enroot cannot mount {folder}, since the path holds ' '" in reason


def test_an_engine_that_fails_inside_is_not_blamed_on_the_container(herd):
    herd.write("broken", "")
    campaign = serve(herd).submit(["cat"])
    state = herd.wait_for(campaign, lambda state: "the weights are on fire" in (state["waiting"] or ""))
    assert "the container" not in state["waiting"]


@pytest.mark.parametrize(
    ("container", "message"),
    [
        ({"mounts": ["data"]}, "with absolute paths"),
        ({"mounts": ["/data:ro"]}, "SOURCE:TARGET:ro"),
        ({"mounts": ["/a::/b"]}, "SOURCE:TARGET:ro"),
        ({"mounts": ["/"]}, "would hide the image"),
        ({"mounts": ["/my data"]}, "enroot cannot mount a path with ' '"),
        ({"image": "~/a.sqsh"}, "absolute path of its file"),
        ({"options": ["--env A"]}, "each entry is one argument"),
        ({"runtime": "docker"}, "holds '#'"),
        ({"runtime": "docker", "image": "a", "options": ["--gpus", "all"]}, "the GPU that its job was granted"),
        ({"runtime": "podman", "image": "a", "options": ["-it"]}, "out of the worker's hands"),
        ({"runtime": "pyxis"}, "part of Slurm"),
    ],
)
def test_settings_that_cannot_work_are_refused_by_name(herd, container, message):
    herd.configure(container_table("local", **{"runtime": "enroot", "image": IMAGE} | container))
    refusal = herd.refusal("serve")
    assert "[pools.local.container]" in refusal
    assert message in refusal
