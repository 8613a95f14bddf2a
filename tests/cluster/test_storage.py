"""Small real file systems that fill up or lose power. Mounting one needs root."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import wait_until

# EXT4_IOC_SHUTDOWN with EXT4_GOING_FLAGS_NOLOGFLUSH: all that has not reached the disk is dropped, as by a power cut.
SHUTDOWN, WITHOUT_FLUSH = 0x8004587D, 2


@pytest.fixture
def mount(herd):
    mounted = set()

    def mount(folder, *arguments):
        folder.mkdir(exist_ok=True)
        subprocess.run(["mount", *arguments, folder], check=True)
        shutil.chown(folder, herd.user, herd.user)
        mounted.add(folder)
        return folder

    yield mount
    herd.close()
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder):
    with contextlib.suppress(OSError), (folder / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(b"x" * 4096)


def test_a_full_disk_pauses_the_work_says_why_and_charges_nobody(herd, mount):
    mount(herd.home, "-t", "tmpfs", "-o", "size=16m", "none")
    herd.configure(f"[server]\nlease_timeout = '2s'\n[pools.local]\nscratch = '{herd.folder.parent}/scratch'")
    scratch = herd.folder.parent / "scratch"
    scratch.mkdir(exist_ok=True)
    scratch.chmod(0o777)
    prompts = ["wait gate", *(f"file {n}" for n in range(100))]
    campaign = herd.serve().submit(prompts, max_attempts=1)
    wait_until(lambda: "wait gate" in herd.calls())
    fill(herd.home)
    herd.open_gate()

    waiting = herd.wait_for(campaign, lambda state: "storage" in (state["waiting"] or ""))["waiting"]
    assert "space" in waiting
    assert herd.request("POST", "/uploads", data=b"x" * 100_000).status_code == 507
    (herd.home / "filler").unlink()

    results = herd.finish(campaign)
    assert {(result["state"], result["attempts"]) for result in results} == {("done", 1)}
    assert herd.calls() == ["<load>", *prompts]
    assert herd.request("GET", f"{campaign}/files/00000100_out.txt").text == "file 99"


def test_doctor_warns_of_a_home_with_little_space_and_few_inodes(herd, mount):
    mount(herd.home, "-t", "tmpfs", "-o", "size=16m,nr_inodes=500", "none")
    home = json.loads(herd.serve().cli("doctor", "--json", check=False).stdout)["checks"][0]
    assert (home["name"], home["status"]) == ("home", "warning")
    assert re.search(r"on tmpfs: [\d.]+ MB free, 4\d\d free inodes", home["detail"])
    assert all(word in home["mend"] for word in ("space", "inode", "--home"))

    fill(herd.home)
    home, submission, *_ = json.loads(herd.cli("doctor", "--json", check=False).stdout)["checks"]
    assert (home["status"], submission["status"]) == ("failed", "skipped")
    assert "No space left" in home["detail"]


@pytest.fixture
def small_scratch(herd, mount):
    scratch = mount(herd.folder / "scratch", "-t", "tmpfs", "-o", "size=32m", "none")
    herd.configure(f"[pools.local]\nscratch = {json.dumps(str(scratch))}")
    return scratch


def test_a_full_scratch_folder_pauses_the_worker_says_why_and_charges_nobody(herd, small_scratch):
    campaign = herd.serve().submit(["wait gate", *["big 1000"] * 20], max_attempts=1)
    wait_until(lambda: "wait gate" in herd.calls())
    fill(small_scratch)
    herd.open_gate()

    waiting = herd.wait_for(campaign, lambda state: "scratch" in (state["waiting"] or ""))["waiting"]
    assert "no space left on device" in waiting
    (small_scratch / "filler").unlink()

    assert {(result["state"], result["attempts"]) for result in herd.finish(campaign)} == {("done", 1)}
    assert {file["size"] for file in herd.items(f"{campaign}/files")} == {1000}
    assert herd.calls().count("<load>") == 1


@pytest.mark.usefixtures("small_scratch")
def test_a_result_that_is_larger_than_the_scratch_folder_fails_by_itself(herd):
    large, small = herd.finish(herd.serve().submit(["big 40000000", "big 10"]))

    assert (large["state"], small["state"]) == ("failed", "done")
    assert "No space left" in large["error"]


def cut_power(herd):
    """Ends every process that uses the home, after its disk has forgotten all that was not synced."""
    workers = [worker["pid"] for worker in herd.items("/workers", state="running")]
    acknowledged = [result for result in herd.results("/campaigns/c1") if result["state"] == "done"]
    disk = os.open(herd.home, os.O_RDONLY)
    fcntl.ioctl(disk, SHUTDOWN, struct.pack("I", WITHOUT_FLUSH))
    os.close(disk)
    for pid in (herd.server.pid, *workers):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    herd.server.wait()
    wait_until(lambda: subprocess.run(["umount", herd.home], capture_output=True).returncode == 0)
    return acknowledged


def test_no_acknowledged_result_is_lost_with_the_power(herd, mount):
    image = herd.folder / "disk.img"
    subprocess.run(["mkfs.ext4", "-q", image, "128M"], check=True)
    # Neither a timer nor a rename may write what the server did not sync.
    disk = ("-o", "loop,commit=600,noauto_da_alloc", image)
    mount(herd.home, *disk)
    # A lone file may be synced by itself, and two always are as a group.
    prompts = [f"wait gate-{n}" if n % 100 == 99 else f"{('file', 'two-files')[n % 2]} {n}" for n in range(400)]
    campaign = herd.serve().submit(prompts, params={"capacity": 4}, max_attempts=10)

    for cut in range(3):
        herd.wait_for(campaign, lambda state, cut=cut: state["counts"]["done"] > 100 * cut + 30)
        (herd.home / "never-synced").write_text("gone")
        acknowledged = cut_power(herd)
        mount(herd.home, *disk)
        assert not (herd.home / "never-synced").exists() or (herd.home / "never-synced").read_text() == ""
        (herd.home / "never-synced").unlink(missing_ok=True)

        results = herd.serve().results(campaign)
        assert [results[result["index"]] for result in acknowledged] == acknowledged
        for file in herd.items(f"{campaign}/files", limit=1000):
            assert hashlib.sha256(Path(file["path"]).read_bytes()).hexdigest() == file["sha256"]
        herd.open_gate(f"gate-{100 * cut + 99}")

    herd.open_gate("gate-399")
    assert [result["text"] for result in herd.finish(campaign)] == [prompt.upper() for prompt in prompts]
