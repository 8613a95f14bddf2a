"""Labelling a file on the built-in engine, with a tiny random model."""

import math

import pytest

from parity.checkpoints import edit_json, make_checkpoint
from system.study import Study


def test_a_run_gives_each_prompt_its_label_and_all_the_probabilities(herd):
    herd.configure("[pools.local]\nmax_jobs = 1\ncpus = 1")
    model = make_checkpoint(herd.folder / "model")
    edit_json(model / "tokenizer_config.json", chat_template="{{ messages[0].content }}:")
    edit_json(model / "generation_config.json", eos_token_id=5)
    study = Study(herd, "One", "Two", {"prompt": "Three", "params": {"choices": ["a", "b"], "logprobs": 1}})
    study.engine = ["--model", "./model"]

    *plain, own = results = study.run("--choices", "yes,no,no idea", "--set", "dtype=fp32")
    assert [list(result["choices"]) for result in results] == [["yes", "no", "no idea"]] * 2 + [["a", "b"]]
    for result in results:
        assert result["text"] == max(result["choices"], key=result["choices"].get)
        assert math.fsum(result["choices"].values()) == pytest.approx(1)
        assert result["flags"] == []
    assert plain[0]["choices"] != plain[1]["choices"]
    assert [step["token"] for step in own["logprobs"]] == [own["text"], "&"]
    assert "logit_bias" in study.refusal("--choices", "a,b", "--set", 'logit_bias={"1": 5}', out="other")
