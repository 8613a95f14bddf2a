"""Schemas, regexes, thoughts and tools on the built-in engine, from submission to results."""

import json
import re

import jsonschema
import pytest

from harness import read_lines
from parity.schemas import integer, record
from parity.scripted import CHAT, make_scripted

SCHEMA = record(zebras=integer(1, 9), ants={"type": "boolean"})
UNIQUE = {"type": "array", "uniqueItems": True}
SCRIPTS = [
    ["Think!", "<think>", "Hm.", "</think>", "Done."],
    ["Call!", "<tool_call>", '{"name": "add", "arguments": {"a": 1}}', "</tool_call>"],
]
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": record(a=integer(1, 9))}}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    template = "{% if tools %}{{ tools | tojson }} <tool_call>{% endif %}{# </think> #}" + CHAT
    return make_scripted(tmp_path_factory.mktemp("model"), SCRIPTS, template=template)


@pytest.fixture
def herd(herd):
    herd.configure("[pools.local]\nmax_jobs = 1\ncpus = 1")
    herd.serve()
    return herd


def write_rows(herd, rows):
    herd.write("rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def test_run_gives_json_or_flags(herd, model):
    herd.write("schema.json", json.dumps(SCHEMA))
    regex = {"json_schema": None, "regex": "[0-9]{3}-[a-z]{9}"}
    own = [{}, {"max_tokens": 4}, {"json_schema": {"const": 12345}, "stop": "4"}, regex, regex | {"max_tokens": 2}]
    write_rows(herd, [{"prompt": "Go", "params": params} for params in own] + [{"prompt": "Think!"}])
    herd.cli("run", "rows.jsonl", "--model", model, "--json-schema", "schema.json", "--out", "out")
    whole, cut, stopped, matched, cut_match, thought = read_lines(herd.folder / "out/results.jsonl")
    for result in (whole, thought):
        jsonschema.validate(result["json"], SCHEMA)
        assert (list(result["json"]), result["flags"]) == (["zebras", "ants"], [])
    assert thought["reasoning"] == "Hm."
    assert cut["flags"] == cut_match["flags"] == ["cut", "off_schema"]
    assert (stopped["text"], stopped["flags"]) == ("123", ["off_schema"])
    assert "json" not in cut | stopped | matched
    assert re.fullmatch(regex["regex"], matched["text"])
    assert matched["flags"] == []


def test_a_keyword_that_cannot_be_enforced_is_refused_at_submission(herd, model):
    herd.write("schema.json", json.dumps(UNIQUE))
    write_rows(herd, [{"prompt": "Go", "params": {"json_schema": schema}} for schema in (SCHEMA, SCHEMA, UNIQUE)])
    herd.write("plain.txt", "Go\n")
    assert "uniqueItems" in herd.refusal("submit", "plain.txt", "--model", model, "--json-schema", "schema.json")
    for more in ([], ["--dry-run"]):
        message = herd.refusal("submit", "rows.jsonl", "--model", model, *more)
        assert "uniqueItems" in message
        assert "line 3" in message
    assert herd.items("/campaigns") == []


def test_a_batch_has_response_formats_and_tools(herd, model):
    def line(name, text, **options):
        body = {"model": str(model), "messages": [{"role": "user", "content": text}], "temperature": 0, **options}
        return {"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}

    def with_format(schema):
        return {"response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}}

    lines = [
        line("schema", "Go", **with_format(SCHEMA)),
        line("unique", "Go", **with_format(UNIQUE)),
        line("auto", "Call!", tools=TOOLS, tool_choice="auto"),
        line("required", "Go", tools=TOOLS, tool_choice="required"),
    ]
    write_rows(herd, lines)
    herd.refusal("run", "rows.jsonl", "--out", "out")
    schema, unique, *calling = read_lines(herd.folder / "out/results.jsonl")
    jsonschema.validate(schema["json"], SCHEMA)
    assert ("uniqueItems" in unique["error"], unique["attempts"]) == (True, 0)
    for result in calling:
        [call] = result["tool_calls"]
        assert (call["function"]["name"], result["flags"]) == ("add", [])
        jsonschema.validate(json.loads(call["function"]["arguments"]), TOOLS[0]["function"]["parameters"])
