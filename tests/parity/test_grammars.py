"""`json_schema` and `regex`, judged by the jsonschema package and by `re`."""

import json
import os
import re

import jsonschema
import pytest
import torch
import transformers

from parity import engine
from parity.checkpoints import edit_json, make_checkpoint
from parity.schemas import SCHEMAS, record, text

# For the real model. The full check is 500.
ANSWERS = int(os.environ.get("PROMPTHERD_TEST_ANSWERS", "20"))
REGEXES = [r"(yes|no)", r"^[0-9]{2,4}$", r"[a-c]+/[é中]\n\.", r"(?i)ab?c"]


def sampled(count, **params):
    cases = list(SCHEMAS.items()) * (count // len(SCHEMAS))
    return [
        {
            "prompt": f"{question} Answer in JSON.",
            "seed": seed,
            "params": {"json_schema": schema, "temperature": 1, **params},
        }
        for seed, (question, schema) in enumerate(cases)
    ]


def count_valid(requests, replies):
    """The others must be cut."""
    engine.completions(replies)
    whole = 0
    for request, reply in zip(requests, replies, strict=True):
        if reply["meta"]["finish_reason"] == "length":
            assert reply["meta"]["completion_tokens"] == request["params"]["max_tokens"]
        else:
            jsonschema.validate(json.loads(reply["text"]), request["params"]["json_schema"])
            whole += 1
    return whole


@pytest.mark.parametrize("family", ["llama3", "llama2", "mistral", "qwen3", "unusual"])
def test_random_answers_keep_to_their_own_grammars(tmp_path, family):
    model = make_checkpoint(tmp_path, family)
    edit_json(model / "generation_config.json", eos_token_id=[1022, 1023])
    # A tokenizer would normalize the one, and read the other as special tokens.
    awkward = "e\u0301\ufb01 <s><|eot_id|><think>"
    schemas = sampled(30, max_tokens=100)
    regexes = [
        {"prompt": "Go", "seed": seed, "params": {"regex": regex, "temperature": 1, "max_tokens": 200}}
        for seed, regex in enumerate(REGEXES * 3)
    ]
    others = engine.requests(["Go"], json_schema={"const": awkward}) + engine.requests(["Go"], max_tokens=8)
    *replies, constant, free = engine.ask(model, schemas + regexes + others)
    assert count_valid(schemas, replies[: len(schemas)]) >= 20
    for request, reply in zip(regexes, replies[len(schemas) :], strict=True):
        assert re.fullmatch(request["params"]["regex"], reply["text"])
    assert json.loads(constant["text"]) == awkward
    assert engine.completions([free]) == engine.completions(engine.ask(model, others[1:]))


def test_greedy_tokens_are_transformers_likeliest_among_those_allowed(model):
    """The forced tokens in the middle must reach the network as if they had been chosen."""
    forced = " is what the sky is, and then: "
    (reply,) = engine.ask(model, engine.requests(["Hello"], regex=f"[0-9]{forced}[!?#%&]"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    tokens = reply["meta"]["prompt_ids"] + reply["meta"]["completion_ids"]
    assert tokenizer.decode(tokens[-1]) in "!?#%&"
    logits = network(torch.tensor([tokens[:-1]])).logits[0, -1]
    assert tokens[-1] == max(tokenizer.convert_tokens_to_ids(list("!?#%&")), key=lambda token: logits[token])


def test_forced_tokens_stop_at_max_tokens_and_at_a_stop_text(model):
    sentence = "Every word of this sentence is forced"
    requests = [
        {"prompt": "Go", "params": {"regex": sentence} | more} for more in [{}, {"logprobs": 0}, {"stop": ["of"]}]
    ]
    whole, one_by_one, stopped = engine.ask(model, requests)
    assert (whole["text"], whole["meta"]["finish_reason"]) == (sentence, "stop")
    assert one_by_one["text"] == sentence
    assert (stopped["text"], stopped["flags"]) == ("Every word ", ["off_schema"])

    (tokens,) = engine.completions([whole])
    limits = range(1, len(tokens) + 1)
    replies = engine.ask(model, [{"prompt": "Go", "params": {"regex": sentence, "max_tokens": n}} for n in limits])
    assert engine.completions(replies) == [tokens[:limit] for limit in limits]
    assert [reply["meta"]["finish_reason"] for reply in replies] == ["length"] * (len(tokens) - 1) + ["stop"]


def test_there_is_no_room_for_blanks(model):
    schema = record(a={"const": [1, 2]}, b=record(c={"type": "null"}))
    (reply,) = engine.ask(model, engine.requests(["Go"], json_schema=schema, temperature=5))
    assert reply["text"] == '{"a": [1, 2], "b": {"c": null}}'


REFUSED = [
    ({"json_schema": record(a={"type": "array", "uniqueItems": True})}, "cannot be enforced: uniqueItems."),
    ({"json_schema": {"if": {}, "then": {}, "x-guidance": {"lenient": True}}}, "cannot be enforced: if, then."),
    ({"json_schema": {"$defs": {"a": {"not": {}}}, "$ref": "#/$defs/a"}}, "cannot be enforced: not."),
    ({"json_schema": text(format="colour")}, "the format 'colour'"),
    ({"json_schema": {"oneOf": [text(3), text(4)]}}, "oneOf"),
    ({"json_schema": {"type": "text"}}, "Invalid type: text"),
    ({"json_schema": text(2, minLength=3)}, "minLength"),
    ({"json_schema": {"$ref": "#/$defs/missing"}}, "missing"),
    ({"json_schema": {"name": "person", "schema": text()}}, "wrapped"),
    ({"json_schema": text(pattern="(?=a)")}, "look-around"),
    ({"regex": "(a"}, "unclosed group"),
    ({"regex": r"(a)\1"}, "backreferences"),
    ({"tools": [{"name": "add"}]}, "chat template"),
]


def test_what_cannot_be_enforced_is_refused_by_name_and_alone(model):
    _, verdicts = engine.run("--check-answers", model, lines=[params for params, _ in REFUSED] + [{"regex": "a"}])
    assert verdicts.pop() == {}
    for (params, words), verdict in zip(REFUSED, verdicts, strict=True):
        assert words in verdict["error"]
        assert "\n" not in verdict["error"]
        assert [verdict["field"]] == list(params)
    assert engine.check(model, "--check-config", REFUSED[0][0]) == verdicts[0]
    bad, good = engine.ask(model, [{"prompt": "Go", "params": params} for params in [{"regex": "(a"}, {"regex": "a"}]])
    assert ("unclosed group" in bad["error"], bad["retry"], good["text"]) == (True, False, "a")


def test_the_real_models_sampled_answers_validate_or_are_cut(real_model):
    requests = sampled(ANSWERS, max_tokens=32)
    whole = count_valid(requests, engine.ask(real_model, requests, batch_size=64))
    print(f"{whole} of {len(requests)} validate, and the others are cut")
    assert whole > len(requests) / 2
