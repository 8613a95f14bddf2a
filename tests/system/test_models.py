"""Campaigns on the built-in engine, with a real model."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import MODEL, ROOT, Herd, read_lines


@pytest.fixture(scope="module")
def real_model(tmp_path_factory):
    return Herd(tmp_path_factory.mktemp("pull")).pull_real_model()


@pytest.fixture
def snapshot(served, real_model):
    """A folder of links to the real model's files, which the test may replace."""
    folder = served.folder / "model"
    folder.mkdir()
    for file in Path(served.post("/pulls", model=real_model)["folder"]).iterdir():
        (folder / file.name).symlink_to(file)
    return folder


def test_the_notebook_lines_of_the_manual_print_answers(herd, real_model):
    [lines] = re.findall(
        r"```python\n(import json, pathlib, requests\n.*?)```", (ROOT / "docs/api.md").read_text(), re.S
    )
    assert lines.count("\n") <= 10
    herd.home = herd.folder / ".local/state/promptherd"
    herd.serve()

    command = [sys.executable, "-c", lines.replace(MODEL, real_model)]
    printed = subprocess.run(command, env={"HOME": herd.folder}, capture_output=True, text=True, check=True).stdout
    results = herd.results("/campaigns/c1")
    assert [result["state"] for result in results] == ["done", "done"]
    assert printed == "".join(result["text"] + "\n" for result in results)
    assert re.fullmatch("[0-9a-f]{40}", herd.get("/campaigns/c1")["revision"])


def test_a_prompt_that_is_too_long_fails_alone(herd, real_model):
    herd.write("prompts.txt", "One, two,\n" + "many words " * 9000 + "\nRed, green,\n")
    herd.refusal("run", "prompts.txt", "--model", real_model, "--set", "max_tokens=4", "--out", "out")

    results = read_lines(herd.folder / "out/results.jsonl")
    assert [(result["state"], result["attempts"]) for result in results] == [("done", 1), ("failed", 1), ("done", 1)]
    assert "tokens" in results[1]["error"]


def test_campaigns_on_one_commit_share_a_loaded_model(served, real_model):
    for limit in (2, 3):
        [result] = served.finish(served.submit(["Count: one, two,"], model=real_model, params={"max_tokens": limit}))
        assert result["meta"]["completion_tokens"] == limit

    assert [job["loads"] for job in served.items("/jobs")] == [1]


def test_a_bad_model_or_parameter_is_refused_before_any_job(served, snapshot):
    def refusal(**body):
        response = served.request("POST", "/campaigns", json={"model": str(snapshot), "prompts": ["a"]} | body)
        assert response.status_code == 400
        return response.json()["detail"]

    def edit(old, new):
        config = snapshot / "config.json"
        text = config.read_text()
        config.unlink()
        config.write_text(re.sub(old, new, text))

    assert "Did you mean 'max_tokens'?" in refusal(params={"max_token": 4})
    assert "prompts[0]: the parameter 'top_p'" in refusal(prompts=[{"prompt": "a", "params": {"top_p": 2}}])
    assert "is a file" in refusal(model=str(snapshot / "config.json"))
    edit(r'"(num_hidden_layers|n_layer)": \d+', r'"\1": 99')
    assert "tensor" in refusal()
    edit(r'"model_type": "\w+"', '"model_type": "mamba"')
    assert "mamba" in refusal()
    assert (served.items("/campaigns"), served.items("/jobs")) == ([], [])


def test_system_and_raw_must_suit_the_chat_template(served, snapshot):
    def refusal(prompt=None, route="/campaigns", **params):
        body = {"model": str(snapshot), "params": params} if route == "/campaigns" else {}
        prompts = ["a", {"prompt": "b", "params": prompt or {}}]
        response = served.request("POST", route, json=body | {"prompts": prompts})
        assert response.status_code == 400
        return response.json()["detail"]

    template = snapshot / "chat_template.jinja"
    template.unlink(missing_ok=True)
    template.write_text("{{ messages | no_such_filter }}")
    assert "cannot use the model's chat template" in refusal()
    assert "'raw' switches it off" in refusal(raw=True, system="Be brief.")
    assert "prompts[1]: cannot use the model's chat template" in refusal({"raw": False}, raw=True)
    assert "prompts[1]: 'messages' need" in refusal({"messages": [{"role": "user", "content": "b"}]}, raw=True)
    assert "prompts[1]: 'system' needs a chat template" in refusal({"system": "Be brief."}, raw=True)

    campaign = served.submit(["One, two,"], model=str(snapshot), params={"raw": True, "max_tokens": 1})
    assert "'system' needs a chat template" in refusal({"system": "Be brief."}, f"{campaign}/prompts")
    assert [result["state"] for result in served.finish(campaign)] == ["done"]


def test_the_engines_defaults_are_stored_and_naming_one_changes_no_digest(served, real_model):
    def submit(**params):
        path = served.submit(["a"], model=real_model, params=params, paused=True)
        campaign = served.get(path)
        return campaign, (campaign["engine_version"], served.get(f"{path}/prompts/0")["request_digest"])

    plain, digests = submit()
    assert (plain["task"], plain["params"]) == ("generate", {})
    # A max_tokens alone would turn stop_loops off.
    length = {name: plain["effective_params"][name] for name in ("max_tokens", "stop_loops")}
    assert submit(**length)[1] == digests
    version, request = submit(**length | {"max_tokens": length["max_tokens"] + 1})[1]
    assert (version == digests[0], request == digests[1]) == (True, False)
