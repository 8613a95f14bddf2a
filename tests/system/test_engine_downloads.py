"""The files that the server downloads for each engine, from a mock of the Hub and with no promptherd-engine."""

import json
import shutil
from pathlib import Path

import pytest

from harness import BIN, read_lines
from stand_ins import server_log, use_inference_servers
from stand_ins.hub import serve_hub


def files_of(*paths):
    """Each is a JSON object with a content of its own."""
    return {path: json.dumps({"path": path}) for path in paths}


def shards_of(stem):
    paths = [f"{stem}-0000{number}-of-00002.safetensors" for number in (1, 2)]
    index = {"weight_map": {f"layer{number}": Path(path).name for number, path in enumerate(paths)}}
    return files_of(*paths) | {f"{stem}.safetensors.index.json": json.dumps(index)}


QUANTIZED = {
    "config.json": '{"model_type": "qwen3_moe", "quantization_config": {"quant_method": "awq"}}',
    **files_of("generation_config.json", "quantize_config.json", "tokenizer_config.json", "tokenizer.model"),
    **files_of("merges.txt", "chat_template.jinja", "modeling_own.py"),
    **shards_of("model"),
}
EMBEDDER = files_of(
    *["config.json", "modules.json", "sentence_bert_config.json", "vocab.txt", "model.safetensors"],
    *["1_Pooling/config.json", "2_Dense/config.json", "2_Dense/model.safetensors"],
)
PIPELINE = shards_of("transformer/diffusion_pytorch_model") | files_of(
    *["model_index.json", "scheduler/scheduler_config.json", "transformer/config.json", "tokenizer/spiece.model"],
    *["text_encoder/config.json", "text_encoder/model.safetensors"],
    *["vae/config.json", "vae/diffusion_pytorch_model.safetensors"],
)
OLDER = files_of("config.json", "gptq_model-4bit.safetensors", "source.spm", "bpe.codes", "tokenizer.model.v3")
SPLIT = ["Q8_0/big-Q8_0-00001-of-00002.gguf", "Q8_0/big-Q8_0-00002-of-00002.gguf"]

# Beside what its engine needs, each has what repositories of its kind have too.
REPOSITORIES = {
    "org/quantized": QUANTIZED
    | files_of(
        *["README.md", "onnx/config.json", "onnx/model.onnx", "original/params.json", "original/model.safetensors"],
        *["original/consolidated.00.pth", "pytorch_model.bin", "pytorch_model.bin.index.json", "training_args.bin"],
        *["consolidated.safetensors", "checkpoint-500/model.safetensors", "quantized.gguf"],
    ),
    "org/embedder": EMBEDDER
    | files_of("pytorch_model.bin", "tf_model.h5", "2_Dense/pytorch_model.bin", "openvino/openvino_model.bin"),
    "org/pipeline": PIPELINE
    | files_of(
        *["single-file.safetensors", "sample.png", "text_encoder/pytorch_model.bin"],
        "vae/diffusion_pytorch_model.fp16.safetensors",
    ),
    "org/older": OLDER | files_of("README.md"),
    "org/adapter": files_of("config.json", "adapter_config.json", "adapter_model.safetensors"),
    "org/pickled-layer": files_of("config.json", "model.safetensors", "2_Dense/pytorch_model.bin"),
    "org/pickled": files_of("config.json", "pytorch_model.bin"),
    "org/one-GGUF": files_of("README.md", "one.gguf", "mmproj-f16.gguf"),
    "org/many-GGUF": files_of("config.json", "big-Q2_K.gguf", "big-Q4_K_M.gguf", *SPLIT),
}


@pytest.fixture
def hub():
    with serve_hub(REPOSITORIES) as hub:
        yield hub


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """As on a login node that has no libtorch. They are copies, since a link would lead back to promptherd-engine."""
    folder = tmp_path_factory.mktemp("bin")
    for name in ["promptherd", "promptherd-worker"]:
        shutil.copy(BIN / name, folder)
    return folder


@pytest.fixture
def lab(herd, hub, programs):
    herd.program = [programs / "promptherd"]
    herd.env = {name: value for name, value in herd.env.items() if not name.lower().endswith("_proxy")}
    herd.env |= {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HOME": str(herd.folder / "hf"),
        "HF_HUB_CACHE": str(herd.folder / "cache"),
        "HF_HUB_OFFLINE": "0",
    }
    use_inference_servers(herd)
    herd.write("q.txt", "a\n")
    return herd.serve()


def snapshot_of(lab, hub, model, commit=None):
    owner, name = model.split("/")[:2]
    return lab.folder / f"cache/models--{owner}--{name}/snapshots" / (commit or hub.heads[f"{owner}/{name}", "main"])


def contents_of(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def go_offline(lab, hub):
    lab.cli("stop")
    lab.server.wait(60)
    lab.env["HF_HUB_OFFLINE"] = "1"
    hub.requests.clear()
    lab.serve()


@pytest.mark.parametrize("way", ["pull", "submit"])
@pytest.mark.parametrize(
    ("model", "engine", "wanted", "entry"),
    [
        ("org/quantized", "vllm", QUANTIZED, ""),
        ("org/quantized", "sglang", QUANTIZED, ""),
        ("org/older", "vllm", OLDER, ""),
        ("org/embedder", "transformers", EMBEDDER, ""),
        ("org/pipeline", "diffusers", PIPELINE, ""),
        ("org/one-GGUF", "llama.cpp", files_of("one.gguf"), "one.gguf"),
        ("org/many-GGUF/big-Q4_K_M.gguf", "llama.cpp", files_of("big-Q4_K_M.gguf"), "big-Q4_K_M.gguf"),
        (f"org/many-GGUF/{SPLIT[0]}", "llama.cpp", files_of(*SPLIT), SPLIT[0]),
        (f"org/many-GGUF/{SPLIT[1]}", "llama.cpp", files_of(*SPLIT), SPLIT[0]),
    ],
)
def test_an_engine_gets_just_its_files_once_and_finds_them_offline(lab, hub, way, model, engine, wanted, entry):
    snapshot = snapshot_of(lab, hub, model)

    def submit():
        campaign = lab.get(lab.submit(["a"], model=model, engine=engine, paused=True))
        assert (campaign["revision"], campaign["model_folder"]) == (snapshot.name, str(snapshot / entry))

    if way == "pull":
        lab.cli("pull", model, "--engine", engine)
        assert contents_of(snapshot) == wanted
    submit()
    assert sorted(hub.downloads) == sorted(wanted)
    assert contents_of(snapshot) == wanted

    go_offline(lab, hub)
    submit()
    assert hub.requests == []


@pytest.mark.parametrize(
    ("model", "engine", "entry"), [("org/quantized", "vllm", ""), (f"org/many-GGUF/{SPLIT[0]}", "llama.cpp", SPLIT[0])]
)
def test_a_cached_model_is_served_offline(lab, hub, model, engine, entry):
    lab.cli("pull", model, "--engine", engine)
    go_offline(lab, hub)
    lab.cli("run", "q.txt", "--model", model, "--engine", engine, "--out", "out")
    assert read_lines(lab.folder / "out/results.jsonl")[0]["text"] == "A"
    assert str(snapshot_of(lab, hub, model) / entry) in server_log(lab, "started")[0]["started"]
    assert hub.requests == []


@pytest.mark.parametrize(
    ("model", "engine", "lost"),
    [
        ("org/quantized", "vllm", "model-00002-of-00002.safetensors"),
        ("org/pipeline", "diffusers", "vae/diffusion_pytorch_model.safetensors"),
        (f"org/many-GGUF/{SPLIT[0]}", "llama.cpp", SPLIT[1]),
    ],
)
def test_a_model_that_lacks_a_part_is_refused_offline(lab, hub, model, engine, lost):
    lab.cli("pull", model, "--engine", engine)
    (snapshot_of(lab, hub, model) / lost).unlink()
    go_offline(lab, hub)
    message = lab.refusal("submit", "q.txt", "--model", model, "--engine", engine)
    assert f"HF_HUB_OFFLINE forbids a download. Run 'promptherd pull {model} --engine {engine}'" in message


@pytest.mark.parametrize(
    ("model", "engine", "entry", "weights"),
    [
        ("org/quantized", "vllm", "", "model-00002-of-00002.safetensors"),
        ("org/many-GGUF/big-Q2_K.gguf", "llama.cpp", "big-Q2_K.gguf", "big-Q2_K.gguf"),
    ],
)
def test_a_campaign_keeps_its_revision_when_the_model_changes(lab, hub, model, engine, entry, weights):
    repository = "/".join(model.split("/")[:2])
    old = hub.heads[repository, "main"]
    first = lab.submit(["a"], model=model, engine=engine, paused=True)
    hub.downloads.clear()
    new = hub.publish(repository, REPOSITORIES[repository] | {weights: "retrained"})
    second = lab.submit(["a"], model=model, engine=engine, paused=True)
    pinned = lab.submit(["a"], model=f"{model}@{old}", engine=engine, paused=True)
    assert hub.downloads == [weights]
    assert [lab.get(campaign)["revision"] for campaign in (first, second, pinned)] == [old, new, old]
    assert lab.get(first)["engine_version"] != lab.get(second)["engine_version"]

    lab.post(f"{first}/resume")
    assert lab.finish(first)[0]["text"] == "A"
    snapshot = snapshot_of(lab, hub, model, old)
    assert str(snapshot / entry) in server_log(lab, "started")[0]["started"]
    assert (snapshot / weights).read_text() == REPOSITORIES[repository][weights]


def test_a_refusal_says_what_would_work_and_downloads_no_weights(lab, hub):
    hub.publish("org/torn-GGUF", files_of(SPLIT[0]))
    llama = ["--engine", "llama.cpp"]
    for model, options, words in [
        ("org/many-GGUF", llama, ["has 3 GGUF files", "big-Q2_K.gguf", "big-Q4_K_M.gguf", SPLIT[0]]),
        ("org/many-GGUF/big-Q4_K_S.gguf", llama, ["has no file 'big-Q4_K_S.gguf'", "big-Q4_K_M.gguf"]),
        ("org/torn-GGUF", llama, ["lacks some parts"]),
        ("org/embedder", llama, ["has no GGUF file", "--engine vllm"]),
        ("org/pickled", ["--engine", "vllm"], ["has no safetensors weights"]),
        ("org/pickled-layer", ["--engine", "vllm"], ["has no safetensors weights in 2_Dense"]),
        ("org/adapter", ["--engine", "vllm"], ["is an adapter"]),
        ("org/many-GGUF", ["--engine", "vllm"], ["--engine llama.cpp"]),
        ("org/many-GGUF/big-Q2_K.gguf@main", [], ["--engine llama.cpp"]),
        ("org/one-GGUF", ["--engine", "vllm"], ["--engine llama.cpp"]),
        ("org/pipeline", ["--engine", "vllm"], ["--engine diffusers"]),
        ("org/one-GGUF", [], ["--engine llama.cpp"]),
        ("org/many-GGUF", [], ["--engine llama.cpp"]),
        ("org/many-GGUF/big-Q2_K.gguf", [], ["--engine llama.cpp"]),
        ("org/pipeline", [], ["without a UNet", "--engine diffusers"]),
    ]:
        for command in (["pull", model], ["submit", "q.txt", "--model", model]):
            message = lab.refusal(*command, *options)
            assert all(part in message for part in words), message
    assert [path for path in hub.downloads if path.endswith((".gguf", ".safetensors", ".bin"))] == []
    assert lab.items("/campaigns") == []


def test_only_the_builtin_engine_needs_promptherd_engine(lab, hub):
    hub.publish("org/small", files_of("config.json", "tokenizer.json", "model.safetensors"))
    message = lab.refusal("pull", "org/small")
    assert "promptherd-engine is missing" in message
    assert "--engine vllm" in message
    lab.cli("pull", "org/small", "--engine", "vllm")
