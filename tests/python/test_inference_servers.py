"""The keywords of engines and inference servers, and the optional keys of a result."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest

import promptherd
from harness import PUPPET, Herd
from stand_ins import INFERENCE_SERVER, server_log, use_inference_servers

SERVER = INFERENCE_SERVER + " --port {port}"
SCHEMA = {"type": "object", "properties": {"why": {"type": "string"}, "answer": {"type": "string"}}}
OPTIONAL_KEYS = ["json", "choices", "logprobs", "reasoning", "tool_calls", "embedding"]


@pytest.fixture
def model(herd: Herd) -> Path:
    """The small files of a model that the built-in engine lacks."""
    (herd.folder / "big model").mkdir()
    return herd.write("big model/config.json", '{"model_type": "qwen3_moe"}').parent


def test_an_engine_runs_a_model_with_its_arguments(herd: Herd, model: Path) -> None:
    use_inference_servers(herd)
    herd.serve()
    with promptherd.connect() as client:
        assert client.pull(model, engine="vllm")["folder"] == str(model)
        with pytest.raises(promptherd.Refused, match='pass `engine="vllm"`'):
            client.submit(["a"], model=model, gpus_per_engine=2)

        words = ["--max-model-len", 4096, "--hf-overrides", {"a": "b, c"}]
        campaign = client.submit(["a"], model=model, engine="vllm", engine_arg=words, concurrency=2, top_k=3)
        assert campaign.wait().result(0).text == "A"
        assert server_log(herd, "started")[0]["started"][-3:] == ["4096", "--hf-overrides", '{"a": "b, c"}']
        assert campaign.status().items() >= {"engine": "vllm", "concurrency": 2, "params": {"top_k": 3}}.items()

        campaign = client.submit(["a"], model=model, engine="sglang", engine_arg="--name=a b", paused=True)
        assert campaign.status()["engine_arg"] == ["--name=a b"]


def test_a_server_may_be_a_list_of_words(herd: Herd, client: promptherd.Client, model: Path) -> None:
    words = ["--weights={model}/a b", "{model}", ""]
    server = [*shlex.split(SERVER), *words]
    assert client.submit(["a"], server=server, model=model).wait().result(0).text == "A"
    assert server_log(herd, "started")[0]["started"][2:] == [word.format(model=model) for word in words]


def test_a_schema_is_a_dict_or_a_path(herd: Herd, client: promptherd.Client) -> None:
    path = herd.write("schema.json", "\ufeff" + json.dumps(SCHEMA))
    for schema in (SCHEMA, path, "schema.json"):
        campaign = client.submit(["a"], server=SERVER, json_schema=schema, paused=True)
        assert json.dumps(campaign.status()["params"]) == json.dumps({"json_schema": SCHEMA})

    for schema, words in [
        ("none.json", "cannot read the `json_schema` none.json: No such file"),
        (herd.write("cut.json", '{"type":'), "cut.json is not JSON"),
        (herd.write("null.json", "null"), "must hold a JSON object"),
        (json.dumps(SCHEMA), "this is JSON text"),
    ]:
        with pytest.raises(promptherd.Refused, match=words):
            client.submit(["a"], server=SERVER, json_schema=schema)
    with pytest.raises(promptherd.Refused, match="`json_schema` is given twice"):
        client.submit(["a"], server=SERVER, json_schema=SCHEMA, params={"json_schema": SCHEMA})


def test_run_continues_only_with_the_same_schema(herd: Herd, client: promptherd.Client) -> None:
    path = herd.write("schema.json", json.dumps(SCHEMA))
    first = client.run(["a"], server=SERVER, json_schema=path, out="out")
    assert client.run(["a"], server=SERVER, json_schema=SCHEMA, out="out").id == first.id
    path.write_text('{"type": "object"}')
    with pytest.raises(promptherd.PromptherdError, match="out"):
        client.run(["a"], server=SERVER, json_schema=path, out="out")
    assert [campaign.id for campaign in client.campaigns()] == [first.id]


def test_a_parameter_with_the_name_of_a_keyword_goes_in_params(client: promptherd.Client) -> None:
    params = {"task": "translate", "engine": "v8"}
    assert client.submit(["a"], command=PUPPET, params=params, paused=True).status()["params"] == params


def test_the_optional_keys_are_attributes_and_columns(client: promptherd.Client) -> None:
    asked = [
        ("a", {"json_schema": SCHEMA}),
        ("b", {"logprobs": 2}),
        ("call", {"tools": [{"type": "function", "function": {"name": "look_up"}}]}),
        ("think", {}),
        ("plain", {}),
    ]
    campaign = client.submit([{"prompt": text, "params": params} for text, params in asked], server=SERVER).wait()
    parsed, scored, called, thought, plain = campaign.results()
    assert parsed.json == {"said": "a"}
    assert [other["token"] for other in scored.logprobs[0]["top"]] == ["B", "b"]
    assert called.tool_calls[0]["function"] == {"name": "look_up", "arguments": '{"a": 1}'}
    assert (thought.reasoning, thought.text) == ("Hmm.", "Yes.")
    assert [getattr(plain, key) for key in OPTIONAL_KEYS] == [None] * 6
    assert campaign.result(0) == parsed
    assert "Calls look_up" in campaign._repr_html_()

    frame = campaign.to_pandas()
    assert [name for name in frame if name in OPTIONAL_KEYS] == ["json", "logprobs", "reasoning", "tool_calls"]
    assert frame.loc[0, "json"] == {"said": "a"}
    assert frame["reasoning"].dropna().to_dict() == {3: "Hmm."}

    embedded = client.submit(["abc"], server=SERVER, task="embed").wait()
    assert embedded.to_pandas()["embedding"].tolist() == [embedded.result(0).embedding] == [[3, 0.5]]
    assert "An embedding of 2 numbers" in embedded._repr_html_()


@pytest.mark.parametrize("choices", [["a", "b"], "a, b"])
def test_a_column_of_the_users_keeps_its_name(client: promptherd.Client, choices: object) -> None:
    rows = pd.DataFrame({"prompt": ["c", "d"], "choices": [None, ["x", "y"]], "engine_choices": ["own", None]})
    campaign = client.submit(rows, server=SERVER, choices=choices).wait()
    assert campaign.status()["params"] == {"choices": ["a", "b"]}
    frame = campaign.to_pandas()
    assert frame["choices"].dropna().to_dict() == {1: ["x", "y"]}
    assert frame["engine_choices"].dropna().to_dict() == {0: "own"}
    assert frame["engine_engine_choices"].tolist() == [result.choices for result in campaign.results()]
    assert sum(campaign.result(0).choices.values()) == pytest.approx(1)
