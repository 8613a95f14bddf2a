"""The options and endpoints of OpenAI's Batch API that need more than text, read back by the official package."""

import base64
import struct

import pytest
from openai.types import Completion, CreateEmbeddingResponse
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from stand_ins import INFERENCE_SERVER, server_log
from system.test_openai_batch import CHAT, COMPLETIONS, chat, connect, create, download, jsonl, on_puppet, poll, request

RESPONSES, EMBEDDINGS = "/v1/responses", "/v1/embeddings"
SERVER = INFERENCE_SERVER + " --port {port}"
FUNCTION = {"name": "look_up", "parameters": {"type": "object"}}


@pytest.fixture
def answer(served):
    """Runs lines as a batch on the stand-in server, and gives each one's body."""

    def run(lines, endpoint=CHAT, **options):
        options = options or {"extra_body": {"campaign": {"server": SERVER, "cwd": str(served.folder)}}}
        with connect(served) as client:
            batch = poll(client, create(client, lines, endpoint, **options))
            files = [download(client, file) for file in (batch.output_file_id, batch.error_file_id) if file]
        assert batch.request_counts.total == len(lines), batch
        return {name: line["response"]["body"] for file in files for name, line in file.items()}

    return run


def test_a_chats_options_reach_the_engine_and_its_answers_have_openais_shape(served, answer):
    call = {"id": "c", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "x", "name": "ann"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "history", "tool_call_id": "c"},
    ]
    schema = {"type": "json_schema", "json_schema": {"name": "s", "schema": {"type": "object"}}}
    bodies = answer(
        [
            chat("n", "three", n=3, seed=5, service_tier="flex", prompt_cache_retention="24h"),
            chat("schema", response_format=schema),
            chat("logprobs", logprobs=True, top_logprobs=2, presence_penalty=0.5),
            chat("tools", "call", tools=[{"type": "function", "function": FUNCTION}], tool_choice="required"),
            chat("history", messages=history),
            chat("one fails", "status 400", n=2),
        ]
    )
    assert bodies.pop("one fails")["error"]["type"] == "invalid_request_error"
    n, schema, logprobs, tools, _ = map(ChatCompletion.model_validate, bodies.values())
    assert [(choice.index, choice.message.content) for choice in n.choices] == list(enumerate(["THREE"] * 3))
    assert (n.usage.prompt_tokens, n.usage.completion_tokens) == (1, 3)
    assert schema.choices[0].message.content == '{"said": "hello"}'
    (token,) = logprobs.choices[0].logprobs.content
    assert (token.bytes, len(token.top_logprobs)) == (list(b"HELLO"), 2)
    assert (tools.choices[0].finish_reason, tools.choices[0].message.tool_calls[0].function.name) == (
        "tool_calls",
        "look_up",
    )

    sent = [line["body"] for line in server_log(served, "body")]
    seeds = {body["seed"] for body in sent if body["messages"][0]["content"] == "three"}
    assert (len(seeds), seeds & {5, 6, 7}) == (3, {5})  # A line with the seed 6 shares no sample.
    assert [body["presence_penalty"] for body in sent if "logprobs" in body] == [0.5]
    assert [body["tool_choice"] for body in sent if "tools" in body] == ["required"]
    assert [history[0], history[1] | {"content": ""}, history[2]] in [body["messages"] for body in sent]


def test_completions_responses_and_embeddings_are_read_into_their_types(served, answer):
    (body,) = answer([request("a", COMPLETIONS, prompt="a", logprobs=1)], COMPLETIONS).values()
    assert Completion.model_validate(body).choices[0].logprobs.tokens == ["A"]

    lines = [
        request("text", RESPONSES, input="think", instructions="s", max_output_tokens=9),
        request(
            "json",
            RESPONSES,
            input=[{"role": "user", "content": [{"type": "input_text", "text": "a"}]}],
            text={"format": {"type": "json_object"}},
        ),
        request("tools", RESPONSES, input="call", tools=[{"type": "function", **FUNCTION}]),
    ]
    text, as_json, tools = map(Response.model_validate, answer(lines, RESPONSES).values())
    assert (text.output_text, text.output[0].content[0].text, text.usage.output_tokens) == ("Yes.", "Hmm.", 3)
    assert as_json.output_text == '{"said": "a"}'
    assert [(item.type, item.arguments) for item in tools.output] == [("function_call", '{"a": 1}')]

    lines = [
        request("two", EMBEDDINGS, input=["a", "bcd"]),
        request("packed", EMBEDDINGS, input="ab", encoding_format="base64"),
    ]
    two, packed = answer(lines, EMBEDDINGS).values()
    assert [each.embedding for each in CreateEmbeddingResponse.model_validate(two).data] == [[1, 0.5], [3, 0.5]]
    assert struct.unpack("<2f", base64.b64decode(packed["data"][0]["embedding"])) == (2, 0.5)

    served.write("embeddings.jsonl", jsonl(lines))
    served.cli("run", "embeddings.jsonl", "--server", SERVER, "--out", "out")
    assert '"embedding":[3.0,0.5]' in (served.folder / "out/results.jsonl").read_text()


def test_an_own_engine_gets_the_options_and_a_file_that_is_sent_again_samples_anew(served, answer):
    lines = [chat("a", response_format={"type": "json_object"}, frequency_penalty=1, n=2)]
    for _ in range(2):
        assert len(answer(lines, **on_puppet(served))["a"]["choices"]) == 2
    assert len({result["seed"] for name in ["c1", "c2"] for result in served.results(f"/campaigns/{name}")}) == 4
