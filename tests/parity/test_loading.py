"""What the engine says about a folder before it answers anything."""

import os
import subprocess

import pytest
import torch
from safetensors.torch import load_file, save_file

from parity import engine
from parity.checkpoints import edit_json, make_checkpoint

TENSOR = "model.layers.1.mlp.up_proj.weight"


def test_check_describes_the_model(real_model):
    facts = {"kind": "text", "architecture": "LlamaForCausalLM", "context_length": 8192, "chat_template": True}
    if real_model.name == "spare":
        facts |= {"architecture": "GPT2LMHeadModel", "context_length": 1024}
    assert engine.check(real_model).items() >= facts.items()


def test_check_config_needs_no_weights(model):
    (model / "model.safetensors").unlink()
    assert engine.check(model, "--check-config")["chat_template"] is False
    assert "there is no model.safetensors" in engine.check(model)["error"]
    (model / "pytorch_model.bin").touch()
    assert "is a pickle" in engine.check(model)["error"]


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("config.json", {"model_type": "gemma"}, "'model_type' in config.json is \"gemma\""),
        ("config.json", {"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ("config.json", {"quantization_config": {"bits": 4}}, "is quantized"),
        ("config.json", {"rope_scaling": {"type": "spiral"}}, '"spiral"'),
        ("config.json", {"partial_rotary_factor": 0.5}, "'partial_rotary_factor'"),
        ("config.json", {"hidden_act": "mish"}, '"mish"'),
        ("config.json", {"hidden_size": None}, "'hidden_size' in config.json is missing"),
        ("config.json", {"num_attention_heads": 0}, "'num_attention_heads' in config.json must be"),
        ("config.json", {"num_key_value_heads": 3}, "must be a multiple of 3"),
        ("generation_config.json", {"num_beams": 4}, "'num_beams' in generation_config.json"),
        ("tokenizer_config.json", {"split_special_tokens": True}, "'split_special_tokens'"),
    ],
)
def test_a_setting_that_we_lack_is_refused_by_name(model, file, changes, message):
    edit_json(model / file, **changes)
    assert message in engine.check(model, "--check-config")["error"]


@pytest.mark.parametrize("file", ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"])
def test_a_file_that_is_cut_short_is_named(model, file):
    os.truncate(model / file, (model / file).stat().st_size // 2)
    assert str(model / file) in engine.check(model)["error"]


@pytest.mark.parametrize(
    ("replacement", "message"),
    [(None, "have no tensor"), (torch.zeros(3, 64), "[3, 64]"), (torch.zeros(96, 64, dtype=torch.int8), "quantized")],
)
def test_a_bad_tensor_is_named(model, replacement, message):
    tensors = {**load_file(model / "model.safetensors"), TENSOR: replacement}
    save_file(
        {name: tensor.clone() for name, tensor in tensors.items() if tensor is not None}, model / "model.safetensors"
    )
    for error in [engine.check(model)["error"], engine.load_error(model)]:
        assert TENSOR in error
        assert message in error


def test_a_missing_shard_is_named(tmp_path):
    shard = sorted(make_checkpoint(tmp_path, shard_size="100KB").glob("*.safetensors"))[1]
    shard.unlink()
    assert f"{shard} is missing" in engine.check(tmp_path)["error"]


def test_folders_that_hold_no_model(tmp_path):
    assert "there is no model folder" in engine.check(tmp_path / "absent")["error"]
    assert "there is no config.json" in engine.load_error(tmp_path)


def test_never_falls_back_to_the_cpu(model, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "cannot use the GPU" in engine.load_error(model, device="cuda")


def test_command_line():
    assert subprocess.check_output([engine.PROGRAM, "--version"]).startswith(b"promptherd-engine ")
    assert b"--check-config FOLDER" in subprocess.check_output([engine.PROGRAM, "--help"])
    for arguments, message in [(["--chek"], "no option '--chek'"), (["--check"], "takes one"), ([], "is not set")]:
        done, _ = engine.run(*arguments)
        assert done.returncode == 1
        assert message in done.stderr
