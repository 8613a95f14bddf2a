"""Copies of a home."""

from harness import Herd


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


def test_a_damaged_database_is_named_and_left_as_it_is(herd):
    herd.home.mkdir()
    (herd.home / "promptherd.db").write_bytes(b"not a database" * 1000)

    assert "promptherd.db is damaged" in herd.refusal("serve")
    assert (herd.home / "promptherd.db").read_bytes() == b"not a database" * 1000
