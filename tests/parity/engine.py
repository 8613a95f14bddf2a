"""Drives promptherd-engine over the engine protocol."""

import json
import os
import subprocess
from pathlib import Path

from stand_ins import cuda

PROGRAM = os.environ.get("PROMPTHERD_TEST_ENGINE") or Path(__file__).parents[2] / "build/bin/promptherd-engine"
DEVICE = os.environ.get("PROMPTHERD_TEST_DEVICE", "cpu")


def environment(model, variables=None, **config):
    config = {"model": str(model), "device": DEVICE, "dtype": "fp32", "threads": 1, "token_ids": True, **config}
    return {**os.environ, "PROMPTHERD_CONFIG": json.dumps(config), **(variables or {})}


def rehearsed(**settings):
    """The configuration in which the engine takes a GPU's way on the CPU."""
    return {"device": "cpu", "variables": cuda.variables(**settings)}


def run(*arguments, lines=(), env=None):
    """Runs the engine to its end. Returns the process, and the objects that it printed."""
    text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
    done = subprocess.run([PROGRAM, *arguments], input=text, env=env, capture_output=True, encoding="utf-8")
    return done, [json.loads(line) for line in done.stdout.split("\n") if line]


def ask(model, requests, batch_size=8, **config):
    """The replies of a fresh engine, in the order of `requests`."""
    lines = [{"id": str(number), **request} for number, request in enumerate(requests)]
    done, (ready, *replies) = run(lines=lines, env=environment(model, params={"batch_size": batch_size}, **config))
    assert done.returncode == 0, done.stderr
    assert ready["capacity"] == batch_size
    replies.sort(key=lambda reply: int(reply["id"]))
    assert [reply["id"] for reply in replies] == [line["id"] for line in lines]
    return replies


def requests(prompts, **params):
    return [{"prompt": prompt, "params": params} for prompt in prompts]


def completions(replies):
    assert [reply["error"] for reply in replies if "error" in reply] == []
    return [reply["meta"]["completion_ids"] for reply in replies]


def tokenize(model, lines):
    done, replies = run("--tokenize", model, lines=lines)
    assert done.returncode == 0, done.stderr
    return replies


def check(model, option="--check", params=None):
    done, (verdict,) = run(option, model, env={**os.environ, "PROMPTHERD_CONFIG": json.dumps({"params": params})})
    assert done.returncode == (1 if "error" in verdict else 0)
    return verdict


def warnings_of(model, **config):
    done, _ = run(env=environment(model, **config))
    assert done.returncode == 0, done.stderr
    return [line for line in done.stderr.splitlines() if line.startswith("warning:")]


def load_error(model, **config):
    """The last line that an engine prints when it cannot load."""
    done, replies = run(env=environment(model, **config))
    assert (done.returncode, replies) == (1, [])
    last = done.stderr.splitlines()[-1]
    assert last.startswith("error: ")
    return last
