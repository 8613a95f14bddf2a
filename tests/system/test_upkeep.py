"""What the server removes from its home, and what it does with a damaged database."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path

from harness import wait_until


def stop(herd):
    herd.cli("stop")
    herd.server.wait()


def database(herd):
    return contextlib.closing(sqlite3.connect(herd.home / "promptherd.db", isolation_level=None))


def litter(path, hours_old=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("litter")
    os.utime(path, (time.time() - hours_old * 3600,) * 2)
    return path


def test_scraps_are_removed_and_files_that_the_database_does_not_know_are_set_aside(served):
    campaign = served.submit(["file a", "refuse"])
    served.finish(campaign)
    result = Path(served.items(f"{campaign}/files")[0]["path"])
    stop(served)
    with database(served) as db:
        db.execute("UPDATE campaigns SET progressed_at = progressed_at - 3600000")
        db.execute("INSERT INTO leftovers VALUES (5, 0, 1), (6, 0, 0)")  # A deletion and a submission, both cut off.
    name = "0-" + "a" * 64
    scraps = [
        litter(result.with_name(".1234.part"), hours_old=1),
        litter(served.home / "results/c5/0" / name),
        litter(served.home / "jobs/j1/ticket.json"),
        litter(served.home / "uploads" / ("a" * 32), hours_old=25),
    ]
    unknown = [("results", f"c{n}/0/{name}") for n in (1, 6, 7)] + [("jobs", "j99/log"), ("batch_files", "file-1")]
    moved = [litter(served.home / folder / path, hours_old=25) for folder, path in unknown]
    others = [
        result,
        litter(result.with_name("1-" + "a" * 64)),  # A late success may yet name it.
        litter(result.with_name(".5678.part")),
        litter(served.home / "uploads/notes.txt", hours_old=25),
        served.home / "jobs/j1/log",
    ]
    served.serve()

    wait_until(lambda: not any(path.exists() for path in scraps + moved), "the sweep")
    stop(served)
    others += [served.home / folder / "set-aside" / path for folder, path in unknown]
    assert [path for path in others if not path.exists()] == []
    assert not (served.home / "results/set-aside/c5").exists()


def test_only_the_newest_jobs_keep_their_logs_and_the_servers_log_is_rotated(served):
    stop(served)
    with database(served) as db:
        for job in (1, 2, 3):
            columns = "id, name, token_digest, pool, scheduler, state, created_at, ended_at"
            db.execute(f"INSERT INTO jobs ({columns}) VALUES (?1, ?1, ?1, 'local', 'local', 'done', 1, 2)", [job])
            os.truncate(litter(served.home / f"jobs/j{job}/log"), 600_000_000)
    (served.home / "server.log").write_text("old\n" * 4_000_000 + "newest\n")
    served.serve()

    wait_until(lambda: (served.home / "server.log").stat().st_size == 0, "the sweep")
    assert sorted(path.name for path in (served.home / "jobs").iterdir()) == ["j2", "j3"]
    assert "only the newest" in served.request("GET", "/jobs/j1/script").json()["detail"]
    assert (served.home / "server.log.1").read_text().endswith("old\nnewest\n")


def test_a_log_that_cannot_be_rotated_does_not_stop_the_sweep(herd):
    litter(herd.home / "server.log.1/in the way")
    os.truncate(litter(herd.home / "server.log"), 17_000_000)
    orphans = [
        litter(herd.home / "uploads" / ("a" * 32), hours_old=25),
        litter(herd.home / "jobs/trial-1", hours_old=1),
    ]
    herd.serve()

    wait_until(lambda: "cannot tidy the home" in (herd.folder / "serve.log").read_text(), "the sweep")
    assert [path for path in orphans if path.exists()] == []


def test_an_engine_cannot_fill_the_disk_with_its_log(served):
    assert served.finish(served.submit(["shout 40000"]))[0]["state"] == "done"

    log = (served.home / "jobs/j1/log").read_text()
    assert "the engine has printed 32 MB" in log
    assert len(log) < 33_000_000


def test_a_server_that_meets_damage_stops_and_leaves_the_database_as_it_is(served):
    campaign = served.submit([f"prompt {n}" for n in range(50)])
    served.finish(campaign)
    stop(served)
    file = served.home / "promptherd.db"
    with database(served) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'prompts'").fetchone()
        (size,) = db.execute("PRAGMA page_size").fetchone()
    with file.open("r+b") as stream:
        stream.seek((page - 1) * size)
        stream.write(b"\xff" * size)
    damaged = file.read_bytes()

    response = served.serve().request("GET", f"{campaign}/prompts")

    assert (response.status_code, served.server.wait(60)) == (507, 1)
    assert "promptherd.db is damaged" in response.json()["detail"]
    assert "Restore a backup" in (served.folder / "serve.log").read_text()
    assert file.read_bytes() == damaged


def test_a_file_that_is_no_database_is_refused_untouched(herd):
    file = litter(herd.home / "promptherd.db")
    file.write_text("not a database " * 1000)

    assert "promptherd.db is damaged" in herd.refusal("serve")
    assert file.read_text() == "not a database " * 1000
