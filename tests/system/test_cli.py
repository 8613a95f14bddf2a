"""The commands other than `run`, and how they find a server."""

import json
import os
import signal
import socket

from harness import PUPPET, is_alive, read_lines, wait_until


def submit(herd, prompts, *options):
    return herd.cli("submit", "-", "--command", PUPPET, *options, stdin=prompts).stdout.strip()


def as_json(herd, *arguments):
    return json.loads(herd.cli("--json", *arguments).stdout)


def test_a_campaign_is_submitted_watched_extended_and_exported(herd):
    assert submit(herd, "a\n", "--name", "letters") == "c1"
    assert "1/1 done" in herd.cli("watch").stdout
    herd.cli("submit", "-", "--append", "letters", stdin="file b\n")
    assert as_json(herd, "watch", "1")["counts"]["done"] == 2

    herd.cli("export", "letters", "--out", "out")
    results = read_lines(herd.folder / "out/results.jsonl")
    assert [result["text"] for result in results] == ["A", "FILE B"]
    assert (herd.folder / "out" / results[1]["files"][0]).read_text() == "file b"
    assert herd.cli("export", "c1").stdout == (herd.folder / "out/results.jsonl").read_text()
    assert "--seed cannot go with --append" in herd.refusal("submit", "-", "--append", "c1", "--seed", "1")


def test_a_campaign_is_steered_and_deleted(served):
    campaign = submit(served, "wait gate\nb\n")
    assert as_json(served, "pause", campaign)["state"] == "paused"
    assert as_json(served, "resume", campaign)["state"] == "active"
    assert "--force" in served.refusal("delete", campaign)
    assert as_json(served, "cancel", campaign)["state"] == "cancelled"
    assert "2 cancelled" in served.refusal("watch", campaign)
    assert "tries 2 prompts again" in served.cli("retry", campaign).stdout
    served.cli("delete", campaign, "--force")
    assert as_json(served, "list") == []
    assert "there is no campaign 'c1'" in served.refusal("status", campaign)


def test_a_shared_name_is_enough_to_look_but_not_to_change(served):
    for _ in range(2):
        submit(served, "wait gate\n", "--name", "twin")
    assert as_json(served, "status", "twin")["id"] == "c2"
    assert "c2 (active), c1 (active)" in served.refusal("cancel", "twin")
    assert [campaign["id"] for campaign in as_json(served, "list", "--state", "active", "--limit", "1")] == ["c2"]


def test_status_shows_the_commonest_errors_and_no_control_characters(served):
    served.finish(served.submit(["refuse", "fine", "refuse"], params={"note": "\x9b2J"}, command=f"{PUPPET} #\x1b[2J"))
    status = served.cli("status").stdout
    assert "1/3 done, 2 failed" in status
    assert "2 prompts (indices 0, 2):\n    told to refuse" in status
    assert "#\\x1b[2J" in status
    assert (status + served.cli("list").stdout).replace("\n", "").isprintable()


def test_status_says_why_a_campaign_is_blocked(served):
    served.write("broken", "")
    served.wait_for(served.submit(["a"]), lambda campaign: campaign["state"] == "blocked")
    assert "the weights are on fire" in served.cli("status").stdout.partition("Blocked:")[2]


def test_export_keeps_one_folder_to_one_campaign(served):
    for prompt in "ab":
        served.finish(served.submit([prompt]))
    served.cli("export", "c1", "--out", "out")
    served.cli("export", "c1", "--out", "out")
    assert "another campaign (c1" in served.refusal("export", "c2", "--out", "out")
    served.write("prompts.txt", "a\n")
    assert "an export of campaign c1" in served.refusal("run", "prompts.txt", "--command", PUPPET, "--out", "out")
    assert read_lines(served.folder / "out/results.jsonl")[0]["text"] == "A"


def test_jobs_and_logs_show_what_ran(served):
    served.submit(["wait gate"], command=f"printf 'hello \\033[31m\\n' >&2; exec {PUPPET}")
    wait_until(lambda: "wait gate" in served.calls())
    assert [job["id"] for job in as_json(served, "jobs", "c1", "--state", "live")] == ["j1"]
    assert served.cli("jobs").stdout.split("\n")[1].split()[:2] == ["j1", "local"]

    follower = served.start("logs", "c1", "--follow")
    assert any("hello \\x1b[31m" in line for line in follower.stdout)
    served.open_gate()
    assert follower.wait() == 0
    for arguments in ([], ["j1"]):
        assert served.cli("logs", *arguments).stdout.count("hello") == 1
    assert "j9" in served.refusal("logs", "j9")


def test_ctrl_c_leaves_a_watched_campaign_running(served):
    campaign = served.submit(["wait gate"])
    watcher = served.start("watch")
    assert "Watching" in watcher.stderr.readline()
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait() == 130
    assert "keeps running" in watcher.stderr.read()
    assert served.get(campaign)["state"] == "active"


def test_a_reader_that_goes_away_causes_no_complaint_and_leaves_no_server(herd):
    reader, writer = os.pipe()
    os.close(reader)
    process = herd.start("list", "--json", stdout=writer)
    os.close(writer)
    assert process.wait() == 128 + signal.SIGPIPE
    assert process.stderr.read() == ""
    assert herd.record is None


def test_a_command_that_only_looks_starts_no_job_and_leaves_no_server(herd):
    submit(herd, "wait gate\n")
    wait_until(herd.calls)
    herd.cli("stop")
    assert as_json(herd, "status")["state"] == "active"
    assert herd.record is None
    assert [job["state"] for job in as_json(herd, "jobs")] == ["cancelled"]
    assert "listens on" in herd.cli("logs", "--server").stdout


def test_commands_that_race_to_start_a_server_all_succeed(herd):
    for _ in range(3):
        for process in [herd.start("list", "--json") for _ in range(5)]:
            assert process.communicate() == ("[]\n", "")


def test_a_server_that_cannot_start_has_its_reason_shown(herd):
    herd.configure('[pools.gpu]\nscheduler = "slurm"\nmax_job = 2\n')
    error = herd.refusal("list", "--json")
    assert "max_jobs" in error
    assert error.count("\n") == error.count("promptherd: ") == 1


def test_stop_starts_no_server_and_can_keep_the_jobs(herd):
    assert herd.cli("stop").stdout == ""
    assert not herd.home.exists()

    submit(herd, "wait gate\n")
    wait_until(lambda: "wait gate" in herd.calls())
    pid = herd.record["pid"]
    assert as_json(herd, "stop", "--keep-jobs") == {"cancelled_jobs": 0}
    assert not is_alive(pid)
    herd.open_gate()
    herd.cli("watch")
    assert herd.calls() == ["<load>", "wait gate"]


def test_the_environment_names_a_server_unless_a_home_is_given(served):
    served.finish(served.submit(["a"]))
    served.env |= {"PROMPTHERD_URL": served.record["url"], "PROMPTHERD_TOKEN": "wrong"}
    assert "refuses $PROMPTHERD_TOKEN" in served.refusal("list")
    assert as_json(served, "list", "--home", "other") == []

    served.env["PROMPTHERD_TOKEN"] = served.record["token"]
    assert as_json(served, "status")["id"] == "c1"
    served.cli("stop")
    assert served.server.wait() == 0

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        served.env["PROMPTHERD_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "cannot reach the server at $PROMPTHERD_URL" in served.refusal("list")
    assert served.record is None
    del served.env["PROMPTHERD_URL"]


def test_a_slip_of_the_keyboard_has_its_own_exit_code(herd):
    result = herd.cli("lst", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "promptherd: there is no command 'lst'. Did you mean 'list'?\n"
    assert herd.cli("--version").stdout.startswith("promptherd 0.")


def test_pull_reads_a_folder_against_the_callers_own(herd):
    (herd.folder / "checkpoint").mkdir()
    assert f"no config.json in {herd.folder}/checkpoint" in herd.refusal("pull", "checkpoint")
    assert herd.record is None
