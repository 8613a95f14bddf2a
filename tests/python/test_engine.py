"""The helper that turns a function into an engine."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

from harness import ROOT


@pytest.fixture
def start(tmp_path):
    """Starts an engine that can import nothing but the standard library and the package."""
    processes = []

    def start(code, **config):
        environment = {"PYTHONPATH": ROOT / "python/src", "PROMPTHERD_CONFIG": json.dumps(config), "LC_ALL": "C"}
        command = [sys.executable, "-S", "-B", "-c", "from promptherd import engine\n" + textwrap.dedent(code)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **pipes))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()


def requests(folder, *prompts):
    lines = ""
    for number, prompt in enumerate(prompts):
        (folder / str(number)).mkdir(exist_ok=True)
        prompt, params = prompt if isinstance(prompt, tuple) else (prompt, {})
        request = {"id": str(number), "prompt": prompt, "seed": number, "params": params}
        lines += json.dumps(request | {"dir": str(folder / str(number)), "future": 1}) + "\n"
    return lines


def converse(process, lines):
    """The ready message, the replies and the log. Every line of the output must be a message."""
    output, log = process.communicate(lines, timeout=60)
    ready, *messages = map(json.loads, output.splitlines())
    return ready, [message for message in messages if "progress" not in message], log


def test_prints_and_reads_stay_off_the_protocol(start, tmp_path):
    code = """
        import os, sys
        print('{"ready": true, "capacity": 99}')
        def answer(request):
            print("half a line", end="")
            os.write(1, b"from C")
            os.system("echo from a child; cat")
            return f"{request.prompt} {request.seed} {sys.stdin.read()!r} {engine.config().device}"
        engine.serve(answer)
    """
    ready, replies, log = converse(start(code, device="cuda"), requests(tmp_path, "é\n\u2028猫", "b"))
    assert ready == {"ready": True, "capacity": 1}
    assert [reply["text"] for reply in replies] == ["é\n\u2028猫 0 '' cuda", "b 1 '' cuda"]
    assert all(text in log for text in ["99", "half a line", "from C", "from a child"])


def test_each_kind_of_answer(start, tmp_path):
    code = """
        from array import array
        from pathlib import Path
        class Picture:
            def save(self, path): Path(path).write_text("pixels")
        def write(path): return path.write_text("x") and path
        engine.serve(lambda request: eval(request.prompt))
    """
    answers = {
        "Picture()": {"files": ["image.webp"]},
        "engine.Reply('t', [Picture(), Picture()], {'v': array('i', [1])})": {
            **{"text": "t", "files": ["image.webp", "image_1.webp"], "meta": {"v": [1]}}
        },
        "{'text': '', 'files': [write(request.dir / 'a.txt').name]}": {"text": "", "files": ["a.txt"]},
        "write(Path('elsewhere.txt'))": {"files": ["elsewhere.txt"]},
        "str(request.messages)": {"text": "[{'role': 'user', 'content': 'str(request.messages)'}]"},
        "None": {"error": "TypeError: an answer is text, an image, a Path or a Reply, not NoneType"},
        "1 / 0": {"error": "ZeroDivisionError: division by zero", "retry": True},
        "engine.Refusal('too long')": {"error": "too long", "retry": False},
        "engine.Reply(meta={'v': float('nan')})": {"retry": True},
    }
    _, replies, log = converse(start(code), requests(tmp_path, *((each, {"format": "webp"}) for each in answers)))
    for reply, expected in zip(replies, answers.values(), strict=True):
        assert reply.items() >= expected.items()
        assert sorted(os.listdir(tmp_path / reply["id"])) == reply.get("files", [])
    assert "Traceback" in log


BATCHING = """
    def answer(batch):
        prompts = [request.prompt for request in batch]
        if "raise" in prompts: raise ValueError("bad")
        if "cuda" in prompts: raise RuntimeError("CUDA error: device-side assert triggered")
        if "short" in prompts: return []
        return (engine.Refusal("no") if prompt == "refuse" else "+".join(prompts) for prompt in prompts)
    engine.serve_batches(answer, size=3)
"""


def test_a_batch_has_equal_parameters_and_a_bounded_size(start, tmp_path):
    chat = {"messages": [{"role": "user", "content": "c"}]}
    lines = requests(tmp_path, "a", ("b", {"steps": 1}), ("c", chat), "d", "e", "f", "g", "h")
    ready, replies, _ = converse(start(BATCHING), lines)
    assert ready["capacity"] == 3
    assert list(dict.fromkeys(reply["text"] for reply in replies)) == ["a+c", "b", "d+e+f", "g+h"]
    assert sorted(reply["id"] for reply in replies) == list("01234567")


def test_a_function_may_take_mixed_parameters(start, tmp_path):
    lines = requests(tmp_path, *((prompt, {"max_tokens": ord(prompt)}) for prompt in "abcd"))
    _, replies, _ = converse(start(BATCHING.replace("size=3", "size=3, mixed_params=True")), lines)
    assert [reply["text"] for reply in replies] == ["a+b+c"] * 3 + ["d"]


def test_a_request_has_its_attachments_and_if_asked_its_row(start):
    code = "engine.serve(lambda it: engine.Reply(it.attachments[1].name, json=it.messages, meta=it.meta), meta=True)"
    request = {"id": "1", "prompt": "Why?", "attachments": ["/s/a.png", "/s/b.wav"], "meta": {"answer": 4}}
    ready, (reply,), _ = converse(start(code), json.dumps(request))
    assert (ready["meta"], reply["meta"], reply["text"]) == (True, {"answer": 4}, "b.wav")
    parts = [{"type": "image", "path": "/s/a.png"}, {"type": "text", "text": "Why?"}]
    assert reply["json"] == [{"role": "user", "content": parts}]


def test_a_batch_that_is_not_full_is_answered(start, tmp_path):
    process = start(BATCHING)
    process.stdin.write(requests(tmp_path, "a"))
    process.stdin.flush()
    assert [json.loads(process.stdout.readline()) for _ in range(2)][1]["text"] == "a"
    process.stdin.close()
    assert process.wait(60) == 0


def test_only_the_guilty_of_a_batch_fail(start, tmp_path):
    _, replies, _ = converse(start(BATCHING), requests(tmp_path, "a", "raise", "short", "b", "refuse"))
    outcomes = ["a", "ValueError: bad", "ValueError: there are 0 answers to 1 requests", "b+refuse", "no"]
    assert [reply.get("text") or reply["error"] for reply in replies] == outcomes


def test_progress_names_the_current_call_and_the_requests_that_wait(start, tmp_path):
    code = """
        def answer(batch):
            if batch[0].prompt == "raise": raise ValueError("bad")
            if batch[0].prompt == "long": engine.progress()
            yield from (request.prompt for request in batch)
        engine._PROGRESS_INTERVAL, engine._LULL = 0, 60
        engine.progress()
        engine.serve_batches(answer, size=4)
    """
    lines = requests(tmp_path, "raise", ("a", {"steps": 1}), "long", ("b", {"steps": 1}))
    _, *messages = map(json.loads, start(code).communicate(lines, timeout=60)[0].splitlines())
    told = [each.get("id") or f"{''.join(each['progress'])}/{''.join(each['waiting'])}" for each in messages]
    assert told == ["02/13", "0/123", "0", "2/13", "2/13", "2", "13/", "13/", "1", "3"]


def test_a_line_that_is_no_request_ends_the_engine(start):
    process = start(BATCHING)
    assert "JSONDecodeError" in converse(process, "a cat\n")[2]
    assert process.returncode == 1


def test_a_cuda_error_restarts_the_engine_and_is_charged_to_its_prompt_alone(client):
    command = [sys.executable, "-c", "from promptherd import engine\n" + textwrap.dedent(BATCHING)]
    campaign = client.submit(["a", "cuda", "b"], command=command, max_attempts=1, chunk_size=3).wait(60)
    assert [(each.state, each.attempts) for each in campaign.results()] == [("done", 1), ("failed", 1), ("done", 1)]
    assert "device-side assert" in campaign.result(1).error
    assert campaign.jobs()[0]["loads"] > 1


def test_a_copy_of_the_file_works_by_hand(tmp_path):
    (tmp_path / "helper.py").write_bytes((ROOT / "python/src/promptherd/engine.py").read_bytes())
    command = [sys.executable, "-S", "-c", "import helper; helper.serve(lambda request: print(1) or request.prompt)"]
    options = {"cwd": tmp_path, "env": {"TMPDIR": tmp_path}, "text": True}
    output = subprocess.check_output(command, input='{"id": "1", "prompt": "cat"}\n', **options)
    assert [json.loads(line).get("text") for line in output.splitlines()] == [None, "cat"]
