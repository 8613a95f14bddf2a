"""`promptherd run`, from a file of prompts to a folder of results."""

import json
import os
import pty
import signal

import pytest

from harness import PUPPET, is_alive, read_lines, wait_until

RUN = ("run", "prompts.txt", "--command", PUPPET, "--out", "out")


def column(herd, key):
    return [result[key] for result in read_lines(herd.folder / "out/results.jsonl")]


def campaigns(herd):
    return json.loads(herd.cli("list", "--json").stdout)


def start_until_gate(herd):
    """A run that has one prompt done, one held at the gate, and one to come."""
    herd.write("prompts.txt", "file one\nwait gate\nlast\n")
    process = herd.start(*RUN)
    wait_until(lambda: "wait gate" in herd.calls())
    herd.wait_for("/campaigns/c1", lambda campaign: campaign["counts"]["done"] == 1)
    return process


def test_a_run_exports_every_result_and_leaves_no_process(herd):
    process = start_until_gate(herd)
    pids = [herd.record["pid"], *(worker["pid"] for worker in herd.items("/workers"))]
    herd.open_gate()
    output, error = process.communicate()
    assert process.returncode == 0, error
    assert "3/3 done" in output
    assert "\x1b" not in error
    assert column(herd, "text") == ["FILE ONE", "WAIT GATE", "LAST"]
    [name] = column(herd, "files")[0]
    assert (herd.folder / "out" / name).read_text() == "file one"
    assert (herd.folder / "out" / name).stat().st_nlink == 2
    assert not any(map(is_alive, pids))


def test_options_reach_the_campaign(herd):
    herd.write("prompts.txt", "a\nb\n")
    options = "--name pair --seed 7 --chunk-size 1 --max-attempts 2 --prompt-timeout 90s --load-timeout 60 --pool local"
    campaign = json.loads(herd.cli(*RUN, *options.split(), "--set", "system=1", "--set", "k=[2]", "--json").stdout)
    expected = {"name": "pair", "state": "done", "chunk_size": 1, "max_attempts": 2, "prompt_timeout": 90}
    assert campaign == campaign | expected | {"load_timeout": 60, "params": {"system": "1", "k": [2]}}
    assert column(herd, "seed") == [7, 8]


def test_prompts_may_come_from_standard_input_or_a_pipe(herd):
    line = '{"prompt": "piped", "id": "p"}\n'
    for source in ("-", "/dev/stdin"):
        herd.cli("run", source, "--input-format", "jsonl", *RUN[2:], stdin=line)
        assert column(herd, "id") == ["p"]
    assert herd.calls() == ["<load>", "piped"]


def test_a_terminal_gets_a_bar(herd):
    herd.write("prompts.txt", "a\nwait gate\n")
    herd.env["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    process = herd.start(*RUN, stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"#.." not in shown or b"] 1/2 done" not in shown:
        shown += os.read(screen, 4096)
    herd.open_gate()
    assert process.wait() == 0
    os.close(screen)


def test_failures_are_exported_summarised_and_tried_again(herd):
    herd.write("prompts.txt", "fail-once a\nfine\nfail-once b\n")
    error = herd.refusal(*RUN, "--max-attempts", "1")
    assert "2 prompts (indices 0, 2)" in error
    assert error.count("told to fail") == 1
    assert column(herd, "state") == ["failed", "done", "failed"]

    error = herd.cli(*RUN, "--max-attempts", "5").stderr
    assert "--max-attempts was fixed at submission" in error
    assert column(herd, "state") == ["done"] * 3
    assert herd.calls().count("fine") == 1


def test_a_folder_is_refused_to_another_campaign(served):
    served.write("prompts.txt", "a\n")
    served.cli(*RUN)
    assert "the seed (0 then, 1 now)" in served.refusal(*RUN, "--seed", "1")
    assert "the parameter steps" in served.refusal(*RUN, "--set", "steps=2")
    assert "the command" in served.refusal("run", "prompts.txt", "--command", "cat", "--out", "out")
    served.write("prompts.txt", "b\n")
    assert "the prompts" in served.refusal(*RUN)
    assert column(served, "text") == ["A"]
    assert len(campaigns(served)) == 1


def test_a_deleted_campaign_is_submitted_again(served):
    served.write("prompts.txt", "a\n")
    served.cli(*RUN)
    served.cli("delete", "c1")
    assert "no longer has campaign c1" in served.cli(*RUN).stderr
    assert served.calls().count("a") == 1  # Its result came back from the folder.


def test_two_runs_at_once_share_one_server_and_one_campaign(herd):
    herd.write("prompts.txt", "a\nb\n")
    for process in [herd.start(*RUN), herd.start(*RUN)]:
        assert process.wait() == 0, process.stderr.read()
    assert len(campaigns(herd)) == 1
    assert column(herd, "text") == ["A", "B"]


@pytest.mark.parametrize(
    ("extra", "message"),
    [(["--pool", "locl"], "local"), (["--chunk-size", "0"], "chunk"), (["--input-format", "jsonl"], "line 1")],
)
def test_a_refused_submission_leaves_nothing_behind(herd, extra, message):
    herd.write("prompts.txt", "a\n")
    error = herd.refusal(*RUN[:-1], "new/out", *extra)
    assert message in error
    assert error.count("\n") == 1
    assert not (herd.folder / "new").exists()
    assert herd.record is None
    assert campaigns(herd) == []


def test_what_is_plainly_wrong_is_refused_before_a_server_starts(herd):
    assert "there is no prompt file 'prompts.txt'" in herd.refusal(*RUN)
    herd.write("prompts.txt", "a\n")
    assert "Pass --out DIR" in herd.refusal(*RUN[:-2])
    assert "Pass another --out" in herd.refusal(*RUN[:-1], "prompts.txt/out")
    theirs = herd.write("results.jsonl", "precious")
    assert "did not put there" in herd.refusal(*RUN[:-1], ".")
    assert theirs.read_text() == "precious"
    assert not herd.home.exists()


def test_an_engine_that_cannot_start_ends_the_run_until_it_is_mended(herd):
    herd.write("prompts.txt", "a\n")
    broken = herd.write("broken", "")
    assert "the weights are on fire" in herd.refusal(*RUN).partition("promptherd: ")[2]
    assert column(herd, "state") == ["pending"]
    assert herd.record is None
    assert campaigns(herd)[0]["state"] == "paused"

    broken.unlink()
    herd.cli(*RUN)
    assert column(herd, "text") == ["A"]


def test_ctrl_c_exports_what_is_done_and_the_same_command_continues(herd):
    process = start_until_gate(herd)
    process.send_signal(signal.SIGINT)
    _, error = process.communicate()
    assert process.returncode == 130
    assert "keeps running" in error
    assert "promptherd cancel c1" in error
    assert column(herd, "text") == ["FILE ONE", None, None]

    herd.open_gate()
    herd.cli(*RUN)
    assert column(herd, "state") == ["done"] * 3
    assert herd.calls() == ["<load>", "file one", "wait gate", "last"]


def test_a_cancelled_run_fails_and_the_same_command_can_move_it(herd):
    herd.configure('[pools.other]\nscheduler = "local"\n[pools.local]\nscheduler = "local"\n')
    process = start_until_gate(herd)
    herd.cli("cancel", "c1")
    assert process.wait() == 1
    assert column(herd, "state") == ["done", "cancelled", "cancelled"]

    herd.open_gate()
    assert json.loads(herd.cli(*RUN, "--pool", "other", "--json").stdout)["pools"] == ["other"]
    assert column(herd, "state") == ["done"] * 3


@pytest.mark.parametrize("server", ["on demand", "serve", "serve that comes back"])
def test_a_run_outlasts_the_death_of_its_server(herd, server):
    if server != "on demand":
        herd.serve()
    process = start_until_gate(herd)
    herd.kill_server()
    if server == "serve that comes back":
        herd.serve()
    herd.open_gate()
    assert process.wait() == 0, process.stderr.read()
    assert column(herd, "state") == ["done"] * 3
    assert herd.calls() == ["<load>", "file one", "wait gate", "last"]


def test_a_run_does_not_restart_a_server_that_a_person_stopped(herd):
    process = start_until_gate(herd)
    assert "cancelled 1 job" in herd.cli("stop").stdout
    assert process.wait() == 1
    assert "the server was stopped" in process.stderr.read()
    assert herd.record is None

    herd.open_gate()
    herd.cli(*RUN)
    assert column(herd, "state") == ["done"] * 3
    assert herd.calls().count("file one") == 1
