"""What people do to a home: they move its database, copy it, purge its files and delete campaigns."""

import contextlib
import io
import json
import os
import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

import promptherd.home
from harness import PUPPET, Herd, is_alive, read_lines, wait_until

FILES = [f"file {number}" for number in range(40)]


def stop(herd):
    herd.cli("stop")
    herd.server.wait()


def contents(herd):
    return sorted(path.read_text() for path in (herd.home / "results").rglob("*") if path.is_file())


def stored(herd, campaign):
    return [Path(file["path"]) for file in herd.items(f"{campaign}/files")]


def alter(path):
    """Changes the content in place, and keeps the size."""
    path.chmod(0o644)
    path.write_text(path.read_text().upper())


@pytest.mark.parametrize("is_emptied", [False, True])
def test_a_home_with_results_and_no_database_is_refused_and_left_as_it_is(served, is_emptied):
    served.finish(served.submit(["file a"]))
    stop(served)
    database = served.home / "promptherd.db"
    aside = database.rename(served.folder / "aside.db")
    if is_emptied:
        database.touch()

    assert "Put the database back" in served.refusal("list")
    assert contents(served) == ["file a"]
    aside.replace(database)
    assert "1/1 done" in served.cli("list").stdout


def test_what_an_older_database_does_not_know_is_set_aside_and_comes_back_with_the_newer_one(served):
    database = served.home / "promptherd.db"
    first = served.submit(["file a", "wait gate", "file b"], chunk_size=3)
    served.wait_for(first, lambda state: state["counts"]["done"] == 1)
    stop(served)
    older = shutil.copy(database, served.folder / "older.db")
    served.open_gate()
    served.serve().finish(first)
    second = served.submit(["file c"])
    served.finish(second)
    stop(served)
    newer = database.rename(served.folder / "newer.db")
    shutil.copy(older, database)

    listing = served.cli("list")
    assert contents(served) == ["file a", "file b", "file c"]
    assert "set-aside/c1" in listing.stderr
    assert "set-aside/c2" in listing.stderr
    assert (served.home / "jobs/set-aside/j2/log").exists()
    third = served.serve().submit(["file d"])
    served.finish(third)
    assert third == "/campaigns/c3"
    stop(served)

    newer.replace(database)
    served.serve()
    for campaign, text in ((first, "file b"), (second, "file c")):
        assert served.get(campaign)["state"] == "done"
        assert stored(served, campaign)[-1].read_text() == text
    assert "file d" in contents(served)


@pytest.fixture
def purged(served):
    """A campaign of which one file is gone, one was edited, and one has decayed without a trace in its times."""
    campaign = served.submit(FILES)
    served.finish(campaign)
    files = stored(served, campaign)
    files[3].unlink()
    alter(files[17])
    before = files[30].stat()
    alter(files[30])
    os.utime(files[30], ns=(before.st_atime_ns, before.st_mtime_ns))
    return campaign


def test_status_names_lost_files_and_retry_computes_them_again(served, purged):
    status = served.cli("status")
    assert "38/40 done, 2 failed" in status.stdout
    assert "00000003_out.txt, 00000017_out.txt" in status.stderr
    assert served.request("GET", f"{purged}/files/00000030_out.txt").status_code == 404

    assert "tries 3 prompts again" in served.cli("retry", "c1").stdout
    assert {result["state"] for result in served.finish(purged)} == {"done"}
    assert [path.read_text() for path in stored(served, purged)] == FILES
    assert "FILE 17" in contents(served)  # Somebody's edit is not thrown away.
    assert served.get(purged)["lost_results"]["count"] == 0


@pytest.mark.parametrize("name", ["out.zip", "out.tar"])
def test_an_archive_delivers_the_rest_and_the_command_names_the_losses(served, purged, name):
    assert "00000030_out.txt" in served.cli("export", "c1", "--out", name).stderr

    data = io.BytesIO((served.folder / name).read_bytes())
    if name.endswith(".zip"):
        with zipfile.ZipFile(data) as archive:
            texts = [archive.read(member) for member in archive.namelist() if member.endswith("out.txt")]
    else:
        with tarfile.open(fileobj=data) as archive:
            texts = [archive.extractfile(member).read() for member in archive if member.name.endswith(".1.txt")]
    assert [text.decode() for text in texts] == [text for n, text in enumerate(FILES) if n not in (3, 17, 30)]


def test_a_backup_has_the_rest_and_does_not_share_a_later_edit(served, purged):
    (served.folder / "copy").mkdir()
    assert "c1/00000030_out.txt" in served.cli("backup", "copy/home").stderr
    alter(stored(served, purged)[0])

    with contextlib.closing(Herd(served.folder / "copy")) as copy:
        assert copy.serve().get(purged)["counts"]["done"] == 37
        copy.post(f"{purged}/retry")
        copy.finish(purged)
        assert [path.read_text() for path in stored(copy, purged)] == FILES


def test_results_count_again_when_their_files_return(served):
    campaign = served.submit(FILES)
    expected = served.finish(campaign)
    away = (served.home / "results").rename(served.folder / "unmounted")
    assert served.get(campaign)["lost_results"]["count"] == 40

    away.rename(served.home / "results")
    assert served.results(campaign) == expected


def test_a_second_run_makes_good_what_was_lost_or_edited(served):
    served.write("prompts.txt", "\n".join(FILES))
    command = ("run", "prompts.txt", "--command", PUPPET, "--out", "out")
    served.cli(*command)
    out, files = served.folder / "out", stored(served, "/campaigns/c1")
    for path in (files[3], out / "00000003_out.txt", files[5]):
        path.unlink()
    alter(out / "00000017_out.txt")
    served.cli(*command)

    rows = read_lines(out / "results.jsonl")
    assert [(out / row["files"][0]).read_text() for row in rows] == FILES
    assert [path.read_text() for path in stored(served, "/campaigns/c1")] == FILES
    assert [text for text in FILES if served.calls().count(text) > 1] == ["file 3", "file 17"]


def test_a_copy_is_a_new_home_and_leaves_the_originals_jobs_alone(served):
    campaign = served.submit(["wait gate"])
    wait_until(lambda: "wait gate" in served.calls())
    worker = served.items("/workers")[0]["pid"]
    (served.folder / "copy").mkdir()
    served.shell("cp", "-r", "home", "copy/home")

    with contextlib.closing(Herd(served.folder / "copy")) as copy:
        # As seen from another host, the copied record names a live server.
        (copy.home / "server.json").write_text(json.dumps(served.record | {"host": "node7"}))
        assert promptherd.home.Home(copy.home)._read_record() is None
        assert copy.serve().record["token"] != served.record["token"]
        job = copy.get("/jobs/j1")
        assert (job["state"], "copy" in job["reason"]) == ("cancelled", True)
        stop(copy)
    assert is_alive(worker)
    served.open_gate()
    assert served.finish(campaign)[0]["attempts"] == 1
    assert [job["state"] for job in served.items("/jobs")] == ["running"]


def test_a_moved_home_stays_the_same_one(served):
    served.finish(served.submit(["a"]))
    token = served.record["token"]
    stop(served)
    served.shell("cp", "-r", "home", "copy")
    served.home = served.home.rename(served.folder / "moved")

    assert served.serve().record["token"] == token
    assert served.cli("token", "--home", "copy").stdout.strip() != token


def test_deleting_a_campaign_gives_its_space_back(served):
    def size():
        return sum(path.stat().st_size for path in served.home.glob("promptherd.db*"))

    deleted = served.submit([f"{number} " + "x" * 10_000 for number in range(1000)], params={"capacity": 32})
    served.finish(deleted)
    kept = served.submit(["a"])
    expected = served.finish(kept)
    assert size() > 20_000_000
    served.cli("delete", "c1")

    assert size() < 1_000_000
    assert served.results(kept) == expected
