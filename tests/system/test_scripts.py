"""Existing batch scripts, run once for each chunk."""

import os
import shutil
import signal

import pytest

from harness import is_alive, read_lines, wait_until
from stand_ins import FOLDER, OUTPUTS, SCRIPT, exported_files, script_runs, submit_script


def outcomes(results):
    return [(result["state"], result["attempts"]) for result in results]


def test_run_keeps_prompts_intact_and_continues_only_the_same_script(herd):
    prompts = ["Sony α1", 'a "quoted", cat', "it's $(touch x) `y` \\n %s", "  $HOME 🐈", "last"]
    herd.write("prompts.txt", "\n".join(prompts))
    shutil.copy(FOLDER / "run.py", herd.folder)
    command = ("run", "prompts.txt", "--chunk-size", "2", "--out", "out", "--script", SCRIPT)
    herd.cli(*command, "--outputs", OUTPUTS)
    herd.cli(*command, "--outputs", OUTPUTS)

    results = read_lines(herd.folder / "out/results.jsonl")
    prompts = [result["prompt"] for result in results]
    assert [(herd.folder / "out" / result["files"][0]).read_text() for result in results] == prompts
    runs = read_lines(herd.folder / "runs.jsonl")
    assert [run["prompts"] for run in runs] == [prompts[:2], prompts[2:4], prompts[4:]]
    assert len({int(run["job_id"]) for run in runs}) == 3
    assert [run["found"] for run in runs] == [[]] * 3
    assert "differs in the outputs" in herd.refusal(*command, "--outputs", "{n}.png")
    assert "differs in the script" in herd.refusal(*command[:-1], "true", "--outputs", OUTPUTS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--script", "true"), "goes together"),
        (("--script", "true", "--command", "true"), "--command and --script cannot be used together"),
        (("--script", "true", "--outputs", "a.png"), "needs {n}"),
        (("--script", "true", "--outputs", "{n}", "--input", ".", "--input", "nope"), "there is no input"),
    ],
)
def test_bad_options_are_refused(herd, arguments, message):
    herd.write("prompts.txt", "cat")
    assert message in herd.refusal("submit", "prompts.txt", *arguments)


def test_status_names_the_script(served):
    served.post("/campaigns", script="touch $JOB_ID-0", outputs="{job_id}-{n}", prompts=["a"])
    assert ["Script", "touch", "$JOB_ID-0"] in map(str.split, served.cli("status").stdout.splitlines())


def test_only_the_prompts_without_a_file_run_again(served):
    results = served.finish(submit_script(served, ["a", "skip-once", "skip", "empty", "link", "b"], max_attempts=2))
    assert outcomes(results) == [("done", 1), ("done", 2), ("failed", 2), ("failed", 2), ("failed", 2), ("done", 1)]
    assert script_runs(served)[1:] == [["skip-once", "skip", "empty", "link"]]
    assert "exited with code 0, and did not leave image_" in results[2]["error"]
    assert "CUDA out of memory" in results[2]["error"]
    assert "_2.png empty" in results[3]["error"]
    assert "behind a link" in results[4]["error"]


@pytest.mark.parametrize(("order", "status"), [("crash", "code 3"), ("fault", "signal 11"), ("kill", "signal 9")])
def test_a_prompt_that_ends_the_script_does_not_take_the_others_with_it(served, order, status):
    campaign = submit_script(served, ["a", order, "b", "c"])
    results = served.finish(campaign)
    assert outcomes(results) == [("done", 1), ("failed", 3), ("done", 2), ("done", 2)]
    assert status in results[1]["error"]
    assert exported_files(served, campaign) == ["a", None, "b", "c"]


def test_a_file_in_doubt_costs_its_prompt_nothing(served):
    script = "echo x >0; case $INPUT_PROMPT in *huge*) kill -KILL $$ ;; esac"
    results = served.finish(submit_script(served, ["a", "huge"], script=script, outputs="{n}", max_attempts=1))
    assert outcomes(results) == [("done", 1), ("failed", 1)]


def test_files_count_whatever_the_exit_code(served):
    script = 'mkdir out; cp "$INPUT_PROMPT_FILE" out/0.json; exit 5'
    campaign = submit_script(served, ["α"], script=script, outputs="out/{n}.json")
    assert outcomes(served.finish(campaign)) == [("done", 1)]
    assert exported_files(served, campaign) == ['["\\u03b1"]\n']


def test_a_job_that_ends_keeps_the_finished_files_and_not_the_half_written_one(served):
    campaign = submit_script(served, ["a", "b", "wait", "c"], max_attempts=1)
    wait_until((served.folder / "began wait").exists)
    os.kill(served.items("/workers")[0]["pid"], signal.SIGTERM)
    wait_until(lambda: len(script_runs(served)) == 2)
    served.open_gate()
    assert outcomes(served.finish(campaign)) == [("done", 1)] * 4
    assert script_runs(served)[1] == ["wait", "c"]
    assert exported_files(served, campaign) == ["a", "b", "wait", "c"]


def test_a_script_that_hangs_is_killed_and_the_culprit_alone_is_charged(served):
    script = "case $INPUT_PROMPT in *hang*) exec sleep 1000 ;; esac; echo x >0"
    campaign = submit_script(served, ["hang", "a"], script=script, outputs="{n}", prompt_timeout="2s", max_attempts=1)
    results = served.finish(campaign)
    assert outcomes(results) == [("failed", 1), ("done", 1)]
    assert "did not end within the prompt_timeout" in results[0]["error"]


def test_what_a_script_leaves_running_ends_with_it(served):
    campaign = submit_script(served, ["a"], script="setsid sleep 1000 & echo $! >0", outputs="{n}")
    served.finish(campaign)
    assert not is_alive(int(exported_files(served, campaign)[0]))


def test_a_chunk_too_large_for_a_variable_runs_in_parts(served):
    prompts = [letter * 50_000 for letter in "abc"] + ["d" * 140_000]
    results = served.finish(submit_script(served, prompts, max_attempts=1))
    assert outcomes(results) == [("done", 1)] * 3 + [("failed", 1)]
    assert script_runs(served) == [prompts[:2], prompts[2:3], []]
    assert "too long for $INPUT_PROMPT. Read $INPUT_PROMPT_FILE" in results[3]["error"]


def test_a_busy_worker_holds_no_second_chunk(herd):
    herd.configure("[pools.local]\nmax_jobs = 2\n")
    campaign = submit_script(herd.serve(), ["wait", "a", "b", "c", "d"], chunk_size=1)
    assert herd.wait_for(campaign, lambda state: state["counts"]["done"] == 4)["counts"]["running"] == 1
    herd.open_gate()
    assert outcomes(herd.finish(campaign)) == [("done", 1)] * 5
