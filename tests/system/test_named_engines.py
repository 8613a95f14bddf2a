"""`engine`: each server's flags and dialect, against a stand-in, and the Python libraries with real models."""

import json
import re
from itertools import pairwise

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image

from harness import MODEL, read_lines
from parity.images import distance, draw_reference, load_reference, request
from parity.pipelines import make_tiny_sdxl
from stand_ins import INFERENCE_SERVER, server_log, use_inference_servers
from stand_ins.gpus import StandInGpus

HYBRID = (
    "{{ '<tool_call>' }}{% if add_generation_prompt %}"
    "{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
)
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def lab(herd):
    """A home with the stand-ins, and the small files of a model that the built-in engine lacks."""
    use_inference_servers(herd)
    (herd.folder / "big model").mkdir()
    herd.write("big model/config.json", '{"model_type": "qwen3_moe"}')
    herd.write("big model/generation_config.json", '{"temperature": 0.6, "top_k": 20}')
    herd.write("big model/chat_template.jinja", HYBRID)
    herd.write("big model/weights.gguf", "GGUF")
    herd.write("q.txt", "a\n")
    return herd


def flags_of(start):
    words = [*start["started"], "--"]
    return {word: None if after.startswith("--") else after for word, after in pairwise(words) if word.startswith("--")}


def test_vllm_gets_its_flags_and_the_models_own_sampling_is_recorded(lab):
    StandInGpus(lab, cards=4)
    options = ["--engine", "vllm", "--gpus-per-engine", "4", "--engine-arg=--max-model-len", "--engine-arg", "4096"]
    lab.serve().cli(
        "run", "q.txt", "--model", "big model", *options, "--set", "dtype=bf16", "--choices", "x,y", "--out", "out"
    )
    assert read_lines(lab.folder / "out/results.jsonl")[0]["text"] == "x"
    (start,), (call,) = server_log(lab, "started"), server_log(lab, "body")
    assert start["started"][:2] == ["serve", str(lab.folder / "big model")]
    assert start["env"] == {"CUDA_VISIBLE_DEVICES": "0,1,2,3", "VLLM_NO_USAGE_STATS": "1"}
    wanted = {"--dtype": "bfloat16", "--tensor-parallel-size": "4", "--max-model-len": "4096"}
    assert flags_of(start).items() >= (wanted | {"--reasoning-parser": "qwen3", "--tool-call-parser": "hermes"}).items()
    assert "--uds" in flags_of(start)
    sampling = {"temperature": 0.6, "top_k": 20, "top_p": 1, "min_p": 0, "repetition_penalty": 1}
    assert call["body"].items() >= sampling.items()
    assert lab.get("/campaigns/c1")["effective_params"].items() >= sampling.items()


@pytest.mark.parametrize(
    ("engine", "theirs"),
    [
        ("vllm", {"top_k": 0, "repetition_penalty": 1.2, "structured_outputs": {"choice": ["A", "b.c"]}}),
        ("sglang", {"top_k": -1, "repetition_penalty": 1.2, "regex": r"(A|b\.c)"}),
        ("llama.cpp", {"top_k": 0, "repeat_penalty": 1.2, "repeat_last_n": -1, "grammar": 'root ::= "A" | "b.c"'}),
    ],
)
def test_each_server_is_spoken_to_in_its_dialect_and_needs_our_key(lab, engine, theirs):
    params = {"top_k": 0, "repetition_penalty": 1.2, "enable_thinking": False, "extra_body": {"min_tokens": 1}}
    campaign = lab.serve().submit(["a"], model="big model", engine=engine, params=params, choices=["A", "b.c"])
    assert lab.finish(campaign)[0]["text"] == "A"
    (start,), (call,) = server_log(lab, "started"), server_log(lab, "body")
    assert (
        call["body"].items() >= (theirs | {"chat_template_kwargs": {"enable_thinking": False}, "min_tokens": 1}).items()
    )
    assert len(start["key"]) >= 32
    assert start["key"] not in json.dumps(start["started"])


@pytest.mark.parametrize(
    ("template", "parser"),
    [
        ("{% if add_generation_prompt %}assistant\n<think>\n{% endif %}", "deepseek_r1"),
        ("{{ content.split('</think>') }}<think>{% if add_generation_prompt %}assistant{% endif %}", None),
    ],
)
def test_only_a_model_that_thinks_gets_a_reasoning_parser(lab, template, parser):
    lab.write("big model/chat_template.jinja", template)
    command = lab.serve().get(lab.submit(["a"], model="big model", engine="vllm", paused=True))["engine_command"]
    assert re.findall(r"--reasoning-parser (\S+)", command) == [parser] * bool(parser)


@pytest.mark.parametrize(("engine", "dtype"), [("vllm", "bf16"), ("sglang", "bf16"), ("llama.cpp", None)])
def test_a_server_is_told_the_date_and_its_version_and_dtype_are_recorded(lab, engine, dtype):
    lab.write("big model/chat_template.jinja", "{{ date_string or strftime_now('%d %b %Y') }}")
    says = ["--say", "INFO config: model='m', dtype=torch.bfloat16, seed=0"] * bool(dtype)
    campaign = lab.serve().submit(
        ["a"], model="big model", engine=engine, engine_arg=says, params={"date": "2025-01-31"}
    )
    lab.finish(campaign)
    (call,) = server_log(lab, "body")
    assert (call["body"]["chat_template_kwargs"], "date" in call["body"]) == ({"date_string": "31 Jan 2025"}, False)
    manifest = lab.get(f"{campaign}/report")
    assert manifest["software"][engine] == [f"1.{engine}"]
    assert manifest["params"].get("dtype") == dtype


def test_a_pool_names_the_engine_and_a_changed_model_is_another_version(lab):
    lab.configure("[pools.local]\nengine = 'vllm'\n")
    lab.serve()
    for _ in range(2):
        lab.finish(lab.submit(["a"], model="big model"))
    assert len(server_log(lab, "started")) == 1
    lab.write("big model/weights.gguf", "other")
    lab.finish(lab.submit(["a"], model="big model"))
    assert len(server_log(lab, "started")) == 2
    assert "vllm is there" in lab.cli("doctor").stdout
    assert "vllm answered after" in lab.cli("doctor", "--model", "big model").stdout
    assert len(lab.items("/campaigns")) == 3


def test_what_cannot_work_is_refused_with_the_mend(lab):
    model = ["--model", "big model"]
    lab.write("schema.json", '{"type": "object"}')
    lab.serve()
    for arguments, mend in [
        (model, "pass --engine vllm"),
        (["--model", "big model/weights.gguf"], "pass --engine llama.cpp"),
        ([*model, "--gpus-per-engine", "2"], "pass --engine vllm"),
        ([*model, "--engine", "vlm"], "vllm"),
        ([*model, "--engine", "diffusers"], "pass --engine transformers"),
        ([*model, "--engine", "vllm", "--gpus-per-engine", "2"], "has 0 GPUs"),
        ([*model, "--engine", "vllm", "--engine-arg=--api-key=k"], "cannot give --api-key"),
        ([*model, "--engine", "vllm", "--json-schema", "schema.json", "--choices", "a,b"], "Keep one"),
        ([*model, "--engine", "vllm", "--set", "raw=true", "--set", "enable_thinking=true"], "'enable_thinking'"),
        ([*model, "--engine", "vllm", "--set", "min_tokens=1"], "no parameter 'min_tokens'"),
        ([*model, "--engine", "llama.cpp", "--set", "regex=a+"], "llama.cpp would ignore 'regex'"),
        ([*model, "--engine", "llama.cpp", "--set", "dtype=fp16"], "llama.cpp would ignore 'dtype'"),
        ([*model, "--engine", "transformers", "--json-schema", "schema.json"], "would ignore 'json_schema'"),
        ([*model, "--engine", "transformers", "--concurrency", "2"], "for an inference server"),
        (["--model", "none.gguf", "--engine", "llama.cpp"], "there is no file"),
        (["--server", INFERENCE_SERVER], "needs {port}"),
        (["--server", "serve {port} {model}"], "Add --model"),
        (["--command", "cat", "--engine", "vllm"], "Keep one"),
    ]:
        assert mend in lab.refusal("submit", "q.txt", *arguments), arguments
    assert lab.items("/campaigns") == []


def test_a_column_with_the_name_of_a_new_parameter_stays_data(lab):
    lab.write("mmlu.jsonl", '{"prompt": "a", "choices": ["x", "y"], "min_p": "n/a"}\n')
    lab.cli("run", "mmlu.jsonl", "--model", "big model", "--engine", "vllm", "--out", "out")
    (result,) = read_lines(lab.folder / "out/results.jsonl")
    assert (result["text"], result["meta"]["choices"]) == ("A", ["x", "y"])


def test_transformers_answers_as_the_builtin_engine_does(served):
    model = served.pull_real_model()
    prompts = [
        "Why is the sky blue?",
        "Count to ten.",
        {"prompt": "One, two,", "params": {"raw": True, "stop": "five"}},
    ]
    params = {"max_tokens": 12, "dtype": "fp32", "repetition_penalty": 1.1}
    ours = served.finish(served.submit(prompts, model=model, params=params))
    theirs = served.finish(served.submit(prompts, model=model, engine="transformers", params=params | {"logprobs": 2}))
    assert [result["text"] for result in theirs] == [result["text"] for result in ours]
    first = theirs[0]["logprobs"]
    assert "".join(entry["token"] for entry in first) == theirs[0]["text"]
    assert all(len(entry["top"]) == 2 and entry["logprob"] <= entry["top"][0]["logprob"] < 0 for entry in first)


def test_the_builtin_engine_answers_a_turn_as_it_does_the_conversation_before_it(served):
    body = {"model": served.pull_real_model(), "params": {"max_tokens": 12, "temperature": 0, "dtype": "fp32"}}
    if body["model"] != MODEL:
        pytest.skip("the spare model has no chat template")
    served.write("q.jsonl", json.dumps({"turns": ["My name is Ada.", "What is my name?"]}))
    settings = [f"--set={name}={value}" for name, value in body["params"].items()]
    served.cli("run", "q.jsonl", "--turns", "turns", "--model", MODEL, *settings, "--out", "out")
    (result,) = read_lines(served.folder / "out/results.jsonl")
    (whole,) = served.finish(served.submit([{"messages": result["messages"][:3]}], **body))
    assert result["text"] == whole["text"]
    assert result["meta"]["prompt_tokens"] > whole["meta"]["prompt_tokens"]


def test_transformers_embeds_as_the_model_says_and_cuts_nothing(served):
    short, long = served.finish(
        served.submit(["A cat.", "cat " * 300], model=EMBEDDER, engine="transformers", task="embed")
    )
    folder = snapshot_download(EMBEDDER, local_files_only=True, allow_patterns=["config.json"])
    tokens = transformers.AutoTokenizer.from_pretrained(folder)("A cat.", return_tensors="pt")
    mean = transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state[0].mean(0)
    assert short["embedding"] == pytest.approx(torch.nn.functional.normalize(mean, dim=0).tolist(), abs=1e-5)
    assert "takes 1 to 256" in long["error"]


def test_diffusers_draws_what_it_draws_by_itself(herd):
    model = make_tiny_sdxl(herd.folder / "sdxl")
    herd.write("q.txt", "a cat\n")
    herd.cli(
        "run", "q.txt", "--model", "sdxl", "--engine", "diffusers", "--set", "steps=3", "--seed", "7", "--out", "out"
    )
    (result,) = read_lines(herd.folder / "out/results.jsonl")
    assert (
        distance(Image.open(herd.folder / "out" / result["files"][0]), draw_reference(load_reference(model), request()))
        <= 1
    )
