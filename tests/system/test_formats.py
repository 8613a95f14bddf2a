"""Homes that a release wrote. formats/N/ holds one of format N, and in shown.json what that release showed of it.

The home has a finished campaign c1 with its `--out` folder, a paused one c3, and a batch c4 whose worker was running.
c2 and c5 were deleted.
"""

import contextlib
import json
import re
import shutil
import sqlite3
import time

import pytest

from harness import ROOT, read_lines, wait_until

FORMAT = ROOT / "tests/system/formats/7"


def load(path, script):
    database = sqlite3.connect(path)
    database.executescript(script)
    return contextlib.closing(database)


def schema(database):
    """Its statements, without comments and spacing."""
    rows = database.execute("SELECT name, type, sql FROM sqlite_schema WHERE sql IS NOT NULL").fetchall()
    columns = {name: database.execute(f"PRAGMA table_xinfo({name})").fetchall() for name, _, _ in rows}
    return {name: columns[name] if kind == "table" else re.sub(r"--.*|\s", "", sql) for name, kind, sql in rows}


@pytest.fixture
def old(herd):
    shutil.copytree(FORMAT, herd.folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/puppet_engine.py", herd.folder / "engine.py")
    script = (FORMAT / "promptherd.sql").read_text().replace("/tmp/lab", str(herd.folder))
    with load(herd.home / "promptherd.db", script) as database, database:
        for table in ("batches", "batch_files"):
            database.execute(f"UPDATE {table} SET expires_at = ?", (int(time.time() + 3600) * 1000,))
    return herd


def test_the_baseline_is_the_released_schema():
    baseline = (ROOT / "migrations/0007_baseline.sql").read_text()
    with load(":memory:", baseline) as made, load(":memory:", (FORMAT / "promptherd.sql").read_text()) as released:
        assert schema(made) == schema(released)


def test_it_opens_whole(old):
    old.serve()
    for name, shown in json.loads((FORMAT / "shown.json").read_text().replace("/tmp/lab", str(old.folder))).items():
        campaign = old.get(f"/campaigns/{name}")
        assert {key: campaign[key] for key in shown["campaign"]} == shown["campaign"]
        results = {result["index"]: result for result in old.results(f"/campaigns/{name}")}
        for stored in shown["results"]:
            assert {key: results[stored["index"]][key] for key in stored} == stored
        assert (campaign["engine_version"], sum(campaign["flags"].values())) == (None, 0)
        assert {result["made_by"] for result in results.values()} == {None}
        assert old.get(f"/campaigns/{name}/report")["counts"] == campaign["counts"]
    assert old.request("GET", "/campaigns/c1/files/00000000_out.txt").text == "file α"
    assert old.submit(["new"]) == "/campaigns/c6"


def test_a_paused_campaign_runs_on(old):
    old.open_gate()
    assert old.serve().get("/campaigns/c3")["state"] == "paused"
    with (old.folder / "engine.py").open("a") as engine:
        engine.write("# It has no engine version, so this blocks nothing.\n")
    old.cli("resume", "c3")

    results = old.finish("/campaigns/c3")
    assert [result["text"] for result in results] == ["A", "WAIT GATE", "C"]
    assert [result["seed"] for result in results] == [0, 1, 2]
    assert results[2]["meta"]["params"] == {"messages": [{"role": "user", "content": "c"}]}
    assert "a" not in old.calls()


def test_a_batch_runs_on_with_a_new_worker_and_no_prompt_is_charged(old):
    old.open_gate()
    old.serve()
    [batch] = wait_until(
        lambda: [batch for batch in openai_get(old, "/batches").json()["data"] if batch["status"] == "completed"]
    )

    def statuses(file):
        lines = map(json.loads, openai_get(old, f"/files/{batch[file]}/content").text.splitlines())
        return {line["custom_id"]: line["response"]["status_code"] for line in lines}

    assert statuses("output_file_id") == {"one": 200, "last": 200}
    assert statuses("error_file_id") == {"bad": 400, "rejected": 400}
    assert old.calls() == ["<load>", "wait gate"]
    assert old.results("/campaigns/c4")[3]["attempts"] == 1
    assert old.get("/jobs/j2")["reason"] == "promptherd was upgraded"


def openai_get(herd, path):
    response = herd.session.get(
        f"{herd.record['url']}/v1{path}", headers={"Authorization": f"Bearer {herd.record['token']}"}
    )
    assert response.ok, response.text
    return response


def test_the_same_run_goes_on_in_its_out_folder(old):
    engine = ["--command", "python3 engine.py", "--set", "tone=dry", "--seed", "7"]
    run = old.cli("run", "prompts.jsonl", *engine, "--name", "finished", "--out", "out", check=False)

    assert "1 failed" in run.stderr, run.stderr
    assert "c6" not in [campaign["id"] for campaign in old.items("/campaigns")]
    assert [call for call in old.calls() if call in ("file α", "refuse", "hi")] == ["refuse"]
    for now, before in zip(*(read_lines(folder / "out/results.jsonl") for folder in (old.folder, FORMAT)), strict=True):
        assert {key: now[key] for key in before} == before | {"attempts": 1 + (before["state"] == "failed")}
    assert (old.folder / "out/00000000_out.txt").read_text() == "file α"
