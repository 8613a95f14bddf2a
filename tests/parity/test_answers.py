"""Thoughts and calls of tools, alone and beside a grammar, from models that follow a script."""

import json
import re

import jsonschema
import pytest

from parity import engine
from parity.scripted import CHAT, make_scripted

THOUGHT = ["Think!", "<think>", "\nOne. Two.\n", "</think>", "\n", "Three. Four."]
CALL = ["Call!", "<tool_call>", '\n{"name": "add", "arguments": {"a": 1}}\n', "</tool_call>"]
# As Qwen3's, it closes the thought if that is switched off.
TEMPLATE = (
    "{% if tools %}{{ tools | tojson }} Use <tool_call>.{% endif %}"
    + CHAT
    + "{% if enable_thinking is false %}<think></think>{% elif opens %}<think>{% endif %}"
)
NUMBER = {"$defs": {"digit": {"enum": [1, 2, 3]}}, "properties": {"a": {"$ref": "#/$defs/digit"}}, "required": ["a"]}
TOOLS = [
    {"type": "function", "function": {"name": "add", "parameters": NUMBER | {"additionalProperties": False}}},
    {"type": "function", "function": {"name": "now"}},
]
OPENED = {"chat_template_kwargs": {"opens": True}}


def ask(model, **cases):
    """Each case is a prompt and its parameters. The replies come by the same names."""
    requests = [{"prompt": prompt, "params": {"max_tokens": 60} | params} for prompt, params in cases.values()]
    return dict(zip(cases, engine.ask(model, requests), strict=True))


def parts(reply):
    return reply.get("reasoning"), reply["text"], reply["meta"]["finish_reason"]


def calls(reply):
    return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in reply["tool_calls"]]


@pytest.fixture(scope="module", params=["plain markers", "special markers"])
def thinker(request, tmp_path_factory):
    special = ["<think>", "</think>", "<tool_call>", "</tool_call>"] if request.param == "special markers" else []
    return make_scripted(tmp_path_factory.mktemp("thinker"), [THOUGHT, CALL], special, TEMPLATE)


def test_a_thought_goes_to_reasoning(thinker):
    replies = ask(
        thinker,
        whole=("Think!", {}),
        opened=("Hello", OPENED),
        cut=("Think!", {"max_tokens": 2}),
        stopped=("Think!", {"stop": [".", "\n"]}),
        only_thought=("Think!", {"stop": ["</think>"]}),
        mentioned=("What is <think>? Think!", {}),
        off=("Think!", {"enable_thinking": False}),
        raw=("Think!", {"raw": True}),
    )
    assert parts(replies["whole"]) == ("One. Two.", "Three. Four.", "stop")
    assert parts(replies["opened"]) == parts(replies["mentioned"]) == parts(replies["whole"])
    assert parts(replies["cut"]) == ("One. Two.", "", "length")
    assert parts(replies["stopped"]) == ("One. Two.", "Three", "stop")
    assert parts(replies["only_thought"]) == ("One. Two.", "", "stop")
    assert parts(replies["off"]) == (None, "\nThree. Four.", "stop")
    assert "reasoning" not in replies["raw"]
    assert "One. Two." in replies["raw"]["text"]


def test_a_grammar_starts_after_the_thought(thinker):
    digits = {"regex": "[0-9]{3}"}
    replies = ask(
        thinker,
        own=("Think!", digits),
        opened=("Hello", digits | OPENED),
        off=("Think!", digits | {"enable_thinking": False}),
        raw=("Think!", digits | {"raw": True}),
        json=("Think!", {"json_schema": TOOLS[0]["function"]["parameters"] | {"type": "object"}}),
        cut=("Think!", digits | {"max_tokens": 2}),
    )
    for name, thought in {"own": "One. Two.", "opened": "One. Two.", "off": None, "raw": None}.items():
        assert replies[name].get("reasoning") == thought
        assert re.fullmatch("[0-9]{3}", replies[name]["text"])
        assert "flags" not in replies[name]
    assert replies["json"]["reasoning"] == "One. Two."
    jsonschema.validate(json.loads(replies["json"]["text"]), NUMBER)
    assert (*parts(replies["cut"]), replies["cut"]["flags"]) == ("One. Two.", "", "length", ["off_schema"])


def test_calls_come_back_in_tool_calls(thinker):
    tools = {"tools": TOOLS}
    replies = ask(
        thinker,
        free=("Call!", tools),
        again=("Call!", tools),
        beside_schema=("Call!", tools | {"json_schema": {"type": "integer"}}),
        no_call=("Think!", tools),
        no_tools=("Call!", {}),
        required=("Think!", tools | {"tool_choice": "required"}),
        named=("Call!", tools | {"tool_choice": {"type": "function", "function": {"name": "now"}}}),
        with_references=("Hello", {"tools": TOOLS[:1], "tool_choice": "required"}),
    )
    for name in ["free", "beside_schema"]:
        assert (calls(replies[name]), replies[name]["text"]) == ([("add", {"a": 1})], "")
        assert "flags" not in replies[name]
    assert replies["again"]["tool_calls"] == replies["free"]["tool_calls"]
    assert "tool_calls" not in replies["no_call"] | replies["no_tools"]
    assert (replies["required"]["reasoning"], len(calls(replies["required"]))) == ("One. Two.", 1)
    assert calls(replies["named"]) == [("now", {})]
    [(_, arguments)] = calls(replies["with_references"])
    jsonschema.validate(arguments, NUMBER)


def test_a_thought_whose_markers_are_spelled_in_pieces(tmp_path):
    script = ["<th", "ink>", "Hm.", "</th", "ink>\n", "Yes"]
    model = make_scripted(tmp_path, [["Think!", *script]], template=TEMPLATE)
    replies = ask(model, own=("Think!", {}), grammar=("Hello", OPENED | {"regex": "[0-9]"}))
    assert parts(replies["own"]) == ("Hm.", "Yes", "stop")
    assert replies["grammar"]["reasoning"] == "Hm."
    assert replies["grammar"]["text"].isdigit()


def test_mistrals_special_tokens(tmp_path):
    script = ["Call!", "[THINK]", "Hm.", "[/THINK]", "[TOOL_CALLS]", "add", "[ARGS]", '{"a": 2}']
    special = [piece for piece in script if piece.startswith("[")]
    model = make_scripted(tmp_path, [script], special, "[AVAILABLE_TOOLS]{{ tools | tojson }}" + CHAT)
    reply = ask(model, call=("Call!", {"tools": TOOLS}))["call"]
    assert (reply["reasoning"], reply["text"], calls(reply)) == ("Hm.", "", [("add", {"a": 2})])
