"""Slow is not hung: prompt_timeout runs out on a lack of progress, and only then."""

import shlex
import shutil
import sys
import textwrap

import pytest

from harness import ROOT
from parity.checkpoints import make_checkpoint
from parity.pipelines import make_tiny_sdxl

# The work of each test takes longer than this in all, and far less between two signs of progress.
TIMEOUT = 2


def python_engine(herd, code):
    shutil.copy(ROOT / "python/src/promptherd/engine.py", herd.folder)
    herd.write("main.py", "import json, sys, threading, time\n" + textwrap.dedent(code))
    return shlex.join([sys.executable, "-S", "main.py"])


def compute(herd, prompts, **options):
    return herd.finish(herd.submit(prompts, prompt_timeout=TIMEOUT, max_attempts=1, chunk_size=len(prompts), **options))


def assert_all_done_by_one_engine(herd, results):
    assert {(result["state"], result["error"]) for result in results} == {("done", None)}
    assert sum(job["loads"] for job in herd.items("/jobs")) == 1


def test_prompts_queue_in_an_engine_that_only_answers(served):
    assert_all_done_by_one_engine(served, compute(served, ["nap 0.4"] * 8, params={"capacity": 8}))


# It reads four requests and computes the last one first. A prompt is its number of steps, or "hang".
REPORTING = """
    def say(**message): print(json.dumps(message), flush=True)
    say(ready=True, capacity=4)
    queue = [json.loads(sys.stdin.readline()) for _ in range(4)]
    queue = [request for request in queue if request["prompt"] != "hang"]
    while queue:
        request = queue.pop()
        for _ in range(int(request["prompt"])):
            time.sleep(0.1)
            say(progress=[request["id"]], waiting=[each["id"] for each in queue])
        say(id=request["id"], text="done")
    sys.stdin.read()
"""


def test_a_long_answer_and_those_that_wait_for_it_go_on_while_the_engine_reports(served):
    results = compute(served, ["1", "1", "1", "30"], command=python_engine(served, REPORTING))
    assert_all_done_by_one_engine(served, results)


def test_a_prompt_hangs_while_its_neighbour_goes_on(served):
    code = """
        def say(**message): sys.stdout.write(json.dumps(message) + "\\n")
        def compute(request):
            for _ in range(0 if request["prompt"] == "hang" else 30):
                time.sleep(0.1)
                say(progress=[request["id"]], waiting=[])
            if request["prompt"] != "hang": say(id=request["id"], text="done")
        say(ready=True, capacity=2)
        for line in sys.stdin: threading.Thread(target=compute, args=[json.loads(line)]).start()
    """
    campaign = served.submit(
        ["long", "hang"], command=python_engine(served, code), prompt_timeout=TIMEOUT, max_attempts=1, chunk_size=2
    )
    long, hung = served.finish(campaign)
    assert (long["state"], hung["state"]) == ("done", "failed")
    assert "did not answer within the prompt_timeout of 2s" in hung["error"]
    # The engine was stopped for the hung prompt before its neighbour had finished.
    assert [attempt["outcome"] for attempt in served.get(f"{campaign}/prompts/0")["history"]] == ["suspected", "done"]


def test_an_engine_in_which_everything_waits_is_hung(served):
    code = """
        print('{"ready": true}')
        waiting = [json.loads(sys.stdin.readline())["id"]]
        while not time.sleep(0.1): print(json.dumps({"progress": [], "waiting": waiting}))
    """
    (result,) = compute(served, ["a"], command=python_engine(served, code))
    assert "prompt_timeout" in result["error"]


@pytest.mark.parametrize(
    "answer",
    [
        "(time.sleep(0.4) or 'done' for _ in batch)",
        "[time.sleep(0.4) or engine.progress() or 'done' for _ in batch]",
        "[time.sleep(0.4) or 'done'] if len(batch) == 1 else 1 / 0",
    ],
    ids=["generator", "explicit", "one by one"],
)
def test_the_python_helper_reports_progress(served, answer):
    command = python_engine(served, f"import engine; engine.serve_batches(lambda batch: {answer}, size=8)")
    assert_all_done_by_one_engine(served, compute(served, ["a"] * 8, command=command))


def test_the_text_engine_reports_progress(served):
    model = make_checkpoint(served.folder / "model", max_position_embeddings=8192)
    params = {"batch_size": 4, "max_tokens": 6000, "dtype": "fp32"}
    assert_all_done_by_one_engine(served, compute(served, list("abcd"), model=str(model), params=params))


def test_the_image_engine_reports_progress(served):
    model = make_tiny_sdxl(served.folder / "model")
    params = {"batch_size": 1, "steps": 250, "dtype": "fp32"}
    assert_all_done_by_one_engine(served, compute(served, list("ab"), model=str(model), params=params))
