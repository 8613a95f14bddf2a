"""Copies of a home, and homes that an earlier release wrote."""

import sqlite3

from harness import PUPPET, ROOT, Herd, read_lines, wait_until


def test_a_backup_of_a_running_server_is_a_home_that_finishes_the_work(served):
    campaign = served.submit(["file a", "wait gate", "file c"], chunk_size=3)
    served.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    (served.folder / "copy").mkdir()
    copy = Herd(served.folder / "copy")
    served.cli("backup", "copy/home")
    assert "exists already" in served.refusal("backup", "copy/home")
    served.open_gate()
    expected = served.finish(campaign)
    served.request("DELETE", campaign)

    try:
        assert copy.serve().finish(campaign) == expected
        assert copy.request("GET", f"{campaign}/files/00000000_out.txt").text == "file a"
        assert served.calls().count("file a") == 1
        assert [job["state"] for job in served.items("/jobs")] == ["running"]
    finally:
        copy.close()


def test_a_home_of_the_first_format_opens_whole_and_finishes_its_work(herd):
    formats = ROOT / "tests/system/formats"
    herd.home.mkdir()
    database = sqlite3.connect(herd.home / "promptherd.db")
    database.executescript((formats / "1.sql").read_text())
    database.execute("UPDATE campaigns SET command = ?, folder = ?", (PUPPET, str(herd.folder)))
    database.commit()
    [(digest,)] = database.execute("SELECT files ->> '$[0].sha256' FROM results WHERE files IS NOT NULL")
    database.close()
    (herd.home / "results/c1/0").mkdir(parents=True)
    (herd.home / f"results/c1/0/0-{digest}").write_text("file α")
    herd.open_gate()
    herd.serve()

    for result, stored in zip(herd.results("/campaigns/c1"), read_lines(formats / "1.jsonl"), strict=True):
        assert {key: result[key] for key in stored} == stored
    assert herd.request("GET", "/campaigns/c1/files/00000000_out.txt").text == "file α"
    assert [result["text"] for result in herd.finish("/campaigns/c2")] == ["A", "WAIT GATE", "C"]
    wait_until(lambda: herd.calls() == ["<load>", "wait gate", "c"])


def test_a_damaged_database_is_named_and_left_as_it_is(herd):
    herd.home.mkdir()
    (herd.home / "promptherd.db").write_bytes(b"not a database" * 1000)

    assert "promptherd.db is damaged" in herd.refusal("serve")
    assert (herd.home / "promptherd.db").read_bytes() == b"not a database" * 1000
