"""A home on a small real file system that fills up. Mounting one needs root."""

import contextlib
import subprocess

import pytest

from harness import wait_until


@pytest.fixture
def small_home(herd):
    herd.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "none", herd.home], check=True)
    yield
    herd.close()
    subprocess.run(["umount", "--lazy", herd.home], check=True)


@pytest.mark.usefixtures("small_home")
def test_a_full_disk_pauses_the_work_says_why_and_charges_nobody(herd):
    herd.configure(f"[server]\nlease_timeout = '2s'\n[pools.local]\nscratch = '{herd.folder.parent}/scratch'")
    scratch = herd.folder.parent / "scratch"
    scratch.mkdir(exist_ok=True)
    scratch.chmod(0o777)
    prompts = ["wait gate", *(f"file {n}" for n in range(100))]
    campaign = herd.serve().submit(prompts, max_attempts=1)
    wait_until(lambda: "wait gate" in herd.calls())
    with contextlib.suppress(OSError), (herd.home / "filler").open("wb", buffering=0) as filler:
        while True:
            filler.write(b"x" * 4096)
    herd.open_gate()

    waiting = herd.wait_for(campaign, lambda state: "storage" in (state["waiting"] or ""))["waiting"]
    assert "space" in waiting
    assert herd.request("POST", "/uploads", data=b"x" * 100_000).status_code == 507
    (herd.home / "filler").unlink()

    results = herd.finish(campaign)
    assert {(result["state"], result["attempts"]) for result in results} == {("done", 1)}
    assert herd.calls() == ["<load>", *prompts]
    assert herd.request("GET", f"{campaign}/files/00000100_out.txt").text == "file 99"
