"""What a worker sees of a running engine."""

import json
import shutil
import subprocess
import time

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from parity import engine
from parity.checkpoints import edit_json, make_checkpoint
from parity.texts import QUESTIONS


def test_answers_without_a_full_batch_and_exits_when_its_input_closes(model):
    env = engine.environment(model, token_ids=None)
    with subprocess.Popen(engine.PROGRAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as process:
        ready = json.loads(process.stdout.readline())
        assert ready["ready"] is True
        assert ready["capacity"] > 1
        for name in ["first", "second"]:
            process.stdin.write(json.dumps({"id": name, "prompt": "a", "novel": 1}).encode() + b"\n")
            process.stdin.flush()
            reply = json.loads(process.stdout.readline())
            assert reply["id"] == name
            counts = {"prompt_tokens": 2, "completion_tokens": 256}
            assert reply["meta"] == {**counts, "finish_reason": "length", "dtype": "fp32", "device": engine.DEVICE}
    assert process.returncode == 0


def test_short_prompts_overtake_a_long_one(model):
    lines = [{"id": n, "prompt": "a", "params": {"max_tokens": 2 if n else 99}} for n in range(5)]
    _, (_, *replies) = engine.run(lines=lines, env=engine.environment(model, params={"batch_size": 2}))
    assert [reply["id"] for reply in replies] == [1, 2, 3, 4, 0]


@pytest.mark.parametrize("asked", [True, None])
def test_progress_lines_come_only_when_they_are_asked_for(model, asked):
    env = engine.environment(model, progress=asked, params={"batch_size": 1})
    with subprocess.Popen(engine.PROGRAM, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as process:
        process.stdout.readline()
        time.sleep(0.2)  # A line is due by the first step.
        output, _ = process.communicate(b'{"id": "a", "prompt": "a"}\n{"id": "b", "prompt": "a"}\n')
    lines = [json.loads(line) for line in output.splitlines()]
    assert [line for line in lines if "id" not in line][:1] == (
        [{"progress": ["a"], "waiting": ["b"]}] if asked else []
    )


def test_bad_prompts_fail_alone(model):
    bad = {
        "the model's context holds 512": {"prompt": "1 " * 600},
        "Did you mean 'max_tokens'": {"prompt": "a", "params": {"max_token": 1}},
        "'top_p' must be a number from 0 to 1": {"prompt": "a", "params": {"top_p": 2}},
        "'system' needs a chat template": {"prompt": "a", "params": {"system": "b"}},
        "'seed' must be": {"prompt": "a", "seed": -1},
        "needs a 'prompt'": {"prompt": 5},
    }
    good = {"prompt": "a", "params": {"max_tokens": 4.0, "stop": None, "dtype": "fp32", "batch_size": 8}}
    first, *failures, last = engine.ask(model, [good, *bad.values(), good])
    assert first["text"] == last["text"]
    for message, reply in zip(bad, failures, strict=True):
        assert message in reply["error"]
        assert reply["retry"] is False


def test_prompts_that_the_network_cannot_take(tmp_path):
    make_checkpoint(tmp_path, "gpt2", vocab_size=256)
    empty, unknown = engine.ask(tmp_path, engine.requests(["", "<|endoftext|>"]))
    assert "the prompt is empty" in empty["error"]
    assert "the network knows only 256" in unknown["error"]


def test_lines_that_are_no_requests_are_skipped(model):
    done, (_, reply) = engine.run(lines=["{", "", "[]", {"id": 7, "prompt": "a"}], env=engine.environment(model))
    assert reply["id"] == 7
    assert done.stderr.count("skipped a line") == 2


def test_completion_ends_with_the_context(tmp_path):
    make_checkpoint(tmp_path, "gpt2", max_position_embeddings=40)
    for reply in engine.ask(tmp_path, engine.requests(QUESTIONS[:9]), 4):
        assert reply["meta"]["prompt_tokens"] + reply["meta"]["completion_tokens"] == 40
        assert reply["meta"]["finish_reason"] == "length"


def test_end_tokens(model):
    (tokens,) = engine.completions(engine.ask(model, engine.requests(["a"], max_tokens=9)))
    edit_json(model / "generation_config.json", eos_token_id=[tokens[8], tokens[5]])
    (reply,) = engine.ask(model, engine.requests(["a"]))
    assert reply["meta"]["completion_ids"] == tokens[:6]
    assert reply["meta"]["finish_reason"] == "stop"
    assert reply["text"] == transformers.AutoTokenizer.from_pretrained(model).decode(tokens[:5])


def test_stop_texts_cut_the_completion_within_and_across_tokens(model):
    (whole,) = engine.ask(model, engine.requests(["a"], max_tokens=60))
    text = whole["text"]
    stops = [text[start : start + size] for start in range(0, 40, 3) for size in [1, 12]]
    asked = [{"prompt": "a", "params": {"max_tokens": 60, "stop": ["never there", stop]}} for stop in stops]
    for stop, reply in zip(stops, engine.ask(model, asked), strict=True):
        assert reply["text"] == text[: text.index(stop)]
        assert reply["meta"]["finish_reason"] == "stop"
        assert reply["meta"]["completion_tokens"] < 60


def test_a_stop_text_may_be_a_special_token(real_model, tmp_path):
    prompt = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\nHello!<|im_end|>\n" * 3
    stop = "<|im_start|>"
    if real_model.name == "spare":
        # Its one special token ends a text anyway, so the comma is made another.
        prompt, stop = "1, 2, 3, 4, 5", ","
        real_model = shutil.copytree(real_model, tmp_path / "comma")
        [end] = json.loads((real_model / "tokenizer.json").read_text())["added_tokens"]
        edit_json(real_model / "tokenizer.json", added_tokens=[end | {"id": 11, "content": stop}, end])
    (reply,) = engine.ask(real_model, engine.requests([prompt], raw=True, stop=stop, max_tokens=3))
    assert (reply["text"], reply["meta"]["finish_reason"]) == ("", "stop")


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_prompt_that_overflows_fails_alone_and_leaves_no_trace(model, temperature):
    good = [{"prompt": p, "params": {"max_tokens": 9, "temperature": temperature, "top_p": 0.9}} for p in QUESTIONS[:9]]
    expected = engine.completions(engine.ask(model, good))
    tensors = {name: tensor.clone() for name, tensor in load_file(model / "model.safetensors").items()}
    poison = transformers.AutoTokenizer.from_pretrained(model).convert_tokens_to_ids("<|eot_id|>")
    tensors["model.embed_tokens.weight"][poison] = torch.inf
    save_file(tensors, model / "model.safetensors")
    bad, *rest = engine.ask(model, [{**good[0], "prompt": "<|eot_id|>" * 60}, *good], 4)
    assert "not a finite number" in bad["error"]
    assert engine.completions(rest) == expected
