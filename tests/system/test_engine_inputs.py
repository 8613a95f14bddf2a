"""Attachments, a row's other columns and turns, as each kind of engine gets them."""

import base64
import hashlib
import json
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image

from harness import read_lines, wait_until
from stand_ins import INFERENCE_SERVER, server_log

SERVER = INFERENCE_SERVER + " --port {port}"


def telling(**ready):
    return shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("telling_engine.py")), json.dumps(ready)])


@pytest.fixture
def lab(herd):
    herd.configure(f"[pools.local]\nscratch = '{herd.folder}/scratch'")
    Image.new("RGB", (8, 8), "red").save(herd.folder / "red.png")
    Image.effect_noise((1000, 1000), 100).save(herd.folder / "noise.jpg", quality=100)  # More than a socket holds.
    return herd.serve()


def run(lab, rows, *options, out="out"):
    lab.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    outcome = lab.cli("run", "rows.jsonl", *options, "--out", out, check=False)
    assert (lab.folder / out / "results.jsonl").exists(), outcome.stderr
    return read_lines(lab.folder / out / "results.jsonl")


def data_url(path, kind):
    return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def chat(*contents):
    return [{"role": ["user", "assistant"][n % 2], "content": content} for n, content in enumerate(contents)]


def await_empty_scratch(lab):
    def files():
        return [path for path in (lab.folder / "scratch").rglob("*") if path.is_file()]

    wait_until(lambda: not files(), "the scratch folder to be cleared")


def test_an_own_engine_gets_paths_and_picture_parts(lab):
    lab.write("notes.txt", "no picture")
    inline = {"type": "image_url", "image_url": {"url": data_url(lab.folder / "red.png", "png")}}
    rows = [
        {"prompt": "a", "picture": ["noise.jpg", "notes.txt", "red.png"]},
        {"prompt": "b", "picture": None},
        {"messages": chat([{"type": "text", "text": "c"}, inline]), "picture": "noise.jpg"},
    ]
    files, none, parts = (row["json"] for row in run(lab, rows, "--attach", "picture", "--command", telling()))
    contents = [(lab.folder / name).read_bytes() for name in rows[0]["picture"]]
    assert files["checksums"] == [hashlib.sha256(content).hexdigest() for content in contents]
    assert [Path(path).suffix for path in files["attachments"]] == [".jpg", ".txt", ".png"]
    assert not none.keys() & {"attachments", "meta"}
    noise, red = ({"type": "image", "path": files["attachments"][n]} for n in (0, 2))
    assert parts["params"]["messages"] == chat([noise, {"type": "text", "text": "c"}, red])
    await_empty_scratch(lab)


def test_an_inference_server_gets_pictures_as_data_urls_in_every_turn(lab):
    rows = [{"turns": ["a", "b"], "picture": "noise.jpg"}]
    (result,) = run(lab, rows, "--attach", "picture", "--turns", "turns", "--server", SERVER)
    text = {"type": "text", "text": "a"}
    question = [{"type": "image_url", "image_url": {"url": data_url(lab.folder / "noise.jpg", "jpeg")}}, text]
    assert [line["body"]["messages"] for line in server_log(lab, "body")] == [
        chat(question),
        chat(question, "PICTURE A", "b"),
    ]
    assert result["messages"] == chat([{"type": "image", "attachment": 0}, text], "PICTURE A", "b", "B")


def test_an_engine_that_asks_gets_the_rows_other_columns(lab):
    rows = [{"prompt": "a", "answer": {"n": [4]}, "key": 123456789012345678901}, {"prompt": "b"}]
    run(lab, rows, "--command", telling(meta=True))
    assert [call["meta"] for call in lab.calls()] == [{"answer": {"n": [4]}, "key": 123456789012345678901}, {}]


def test_each_turn_sees_the_answers_before_it_and_one_result_has_them_all(lab):
    rows = [{"turns": ["file", "cut", "file"]}, {"turns": ["alone"]}]
    options = ["--turns", "turns", "--seed", "7", "--command", telling()]
    result, alone = run(lab, rows, *options)
    calls = [call for call in lab.calls() if call["prompt"] != "alone"]
    said = ["file", "FILE", "cut", "CUT", "file", "FILE"]
    assert [call["params"].get("messages") for call in calls] == [None, chat(*said[:3]), chat(*said[:5])]
    assert (result["text"], result["messages"], result["flags"]) == ("FILE", chat(*said), ["cut"])
    assert result["meta"].items() >= {"prompt_tokens": 6, "completion_tokens": 9, "finish_reason": "stop"}.items()
    assert (alone["text"], "messages" in alone) == ("ALONE", False)

    seeds = [call["seed"] for call in calls]
    assert (seeds[0], len({*seeds, alone["seed"]})) == (7, 4)
    assert [int((lab.folder / "out" / name).read_text()) for name in result["files"]] == [seeds[0], seeds[2]]
    assert run(lab, rows, *options, out="again")[0]["json"]["seed"] == seeds[2]
    await_empty_scratch(lab)


def test_a_turn_that_fails_takes_its_attempt_with_it(lab):
    options = ["--turns", "turns", "--max-attempts", "2", "--command", telling()]
    (failed,) = run(lab, [{"turns": ["file", "fail", "never"]}], *options)
    assert (failed["state"], failed["error"], failed["files"]) == ("failed", "in turn 2 of 3, as you wish", [])
    assert [call["prompt"] for call in lab.calls()] == ["file", "fail"] * 2
    (mended,) = run(lab, [{"turns": ["file", "crash once", "c"]}], *options, out="crash")
    assert (mended["attempts"], mended["messages"]) == (2, chat("file", "FILE", "crash once", "CRASH ONCE", "c", "C"))
    await_empty_scratch(lab)


def test_conversations_at_a_server_that_crashes_lose_no_turn(lab):
    rows = [{"turns": ["think aloud", "tokens 3", "crash" if n == 30 else f"q{n}"]} for n in range(60)]
    options = ["--turns", "turns", "--max-attempts", "1", "--concurrency", "32"]
    results = run(lab, rows, *options, "--server", SERVER + " --token-seconds 0.05")
    assert results.pop(30)["error"].startswith("in turn 3 of 3, the engine exited with code 3")
    for result in results:
        question = f"q{result['index']}"
        assert result["messages"][1].pop("reasoning") == "Hmm."
        assert result["messages"] == chat("think aloud", "Yes.", "tokens 3", "xxx", question, question.upper())


def test_an_own_engine_gets_messages_among_its_params_as_they_are(lab):
    forms = [chat([{"type": "audio", "url": "a.wav"}]), [{"speaker": "x"}], ["a", "b"], "a", []]
    results = run(lab, [{"prompt": "a", "params": {"messages": form}} for form in forms], "--command", telling())
    assert [result["json"]["params"]["messages"] for result in results] == forms
