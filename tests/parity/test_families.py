"""What sets the newer families apart, against transformers, on tiny random checkpoints."""

import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from parity import engine
from parity.checkpoints import edit_json, make_checkpoint
from parity.test_architectures import MAX_TOKENS, PROMPTS, assert_matches_transformers
from parity.test_gpu_path import steps_of
from parity.texts import QUESTIONS

GEMMA_ROPES = {
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 5000.0},
    "sliding_attention": {"rope_type": "default", "rope_theta": 50.0},
}
LONGROPE = {"short_factor": [1.0, 1.5, 2.0] * 2, "long_factor": [2.0, 5.0, 9.0] * 2}
EXPERTS = {"model_type": "qwen3_moe", "num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 32}

MODELS = {
    "gemma3": {
        **{"model_type": "gemma3_text", "head_dim": 32, "query_pre_attn_scalar": 48, "num_hidden_layers": 3},
        **{"sliding_window": 8, "sliding_window_pattern": 2, "rope_parameters": GEMMA_ROPES},
    },
    "phi3": {"model_type": "phi3", "sliding_window": 8},
    "phi4-mini": {
        **{"model_type": "phi3", "original_max_position_embeddings": 48, "tie_word_embeddings": True},
        "rope_parameters": {"rope_type": "longrope", "partial_rotary_factor": 0.75, **LONGROPE},
    },
    "olmo2": {"model_type": "olmo2"},
    "smollm3": {"model_type": "smollm3", "no_rope_layers": [0, 1], "use_sliding_window": True, "sliding_window": 8},
    "qwen3-moe": {**EXPERTS, "norm_topk_prob": True, "head_dim": 32},
    "qwen3-moe-mixed": {**EXPERTS, "num_hidden_layers": 4, "decoder_sparse_step": 2, "mlp_only_layers": [3]},
}

# How the makers' own config.json differs from what transformers 5 saves: the keys that it lacks, and those that it has.
PUBLISHED = {
    "gemma3": (
        ["rope_parameters", "layer_types", "_sliding_window_pattern", "tie_word_embeddings"],
        {
            **{"rope_theta": 5000.0, "rope_local_base_freq": 50.0, "sliding_window_pattern": 2},
            **{"rope_scaling": {"rope_type": "linear", "factor": 8.0}, "cache_implementation": "hybrid"},
        },
    ),
    "phi4-mini": (
        ["rope_parameters"],
        {"rope_theta": 10000.0, "partial_rotary_factor": 0.75, "rope_scaling": {"type": "longrope", **LONGROPE}},
    ),
    "olmo2": (["rope_parameters", "rms_norm_eps"], {"rope_theta": 500.0, "rope_scaling": None}),
    "smollm3": (["rope_parameters", "layer_types", "no_rope_layers"], {"no_rope_layer_interval": 2}),
    "qwen3-moe": (["rope_parameters", "num_local_experts"], {"rope_theta": 500.0, "num_experts": 6}),
}


def make_model(folder, name):
    path = make_checkpoint(folder, pad_token_id=None, **MODELS[name]) / "model.safetensors"
    if name == "gemma3":
        # It scales its embeddings up, which would drown the layers, and each token would predict itself.
        tensors = {key: tensor / (8 if "embed_tokens" in key else 1) for key, tensor in load_file(path).items()}
        save_file(tensors, path, {"format": "pt"})
    return folder


def complete(model, prompts=PROMPTS, max_tokens=MAX_TOKENS, **config):
    return engine.ask(model, engine.requests(prompts, max_tokens=max_tokens), **config)


def shortfalls(model, replies):
    """For each token of the replies: how far its logit in transformers is below the best, in standard deviations."""
    reference = transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    gaps = []
    for reply, completion in zip(replies, engine.completions(replies), strict=True):
        ids = torch.tensor([reply["meta"]["prompt_ids"] + completion[:-1]])
        logits = reference(ids).logits[0, -len(completion) :].detach()
        gaps.append((logits.amax(1) - logits[range(len(completion)), completion]) / logits.std(1))
    return torch.cat(gaps)


@pytest.mark.parametrize("name", MODELS)
def test_greedy_output_equals_transformers_in_fp32(tmp_path, name):
    model = make_model(tmp_path, name)
    expected = assert_matches_transformers(model)
    for config in [{"variables": {"PROMPTHERD_PATHS": "plain"}}, engine.rehearsed()]:
        assert engine.completions(complete(model, **config)) == expected


def run_gpu_kernels(model, dtype, **settings):
    """They need 16 bits, whose rounding may turn a near tie. Returns the engine's warnings."""
    lines = [{"id": prompt, "prompt": prompt, "params": {"max_tokens": 6}} for prompt in PROMPTS[1:3]]
    done, (_, *replies) = engine.run(
        lines=lines, env=engine.environment(model, dtype=dtype, **engine.rehearsed(**settings))
    )
    assert len(replies) == len(lines), done.stderr
    assert shortfalls(model, replies).max() < 0.1
    return [line for line in done.stderr.splitlines() if line.startswith("warning:")]


@pytest.mark.parametrize("name", PUBLISHED)
def test_our_gpu_kernels_follow_transformers(tmp_path, name):
    assert run_gpu_kernels(make_model(tmp_path, name), "bf16" if name == "gemma3" else "fp16") == []


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_published_form_of_the_configuration(tmp_path, name):
    without, added = PUBLISHED[name]
    edit_json(make_model(tmp_path, name) / "config.json", without=without, **added)
    edit_json(tmp_path / "generation_config.json", eos_token_id=[1000, 1001], cache_implementation="hybrid")
    assert_matches_transformers(tmp_path)


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_gemma3_with_pictures_has_its_decoder_under_a_prefix(tmp_path, prefix):
    model = make_model(tmp_path, "gemma3")
    expected = engine.completions(complete(model))
    tensors = load_file(model / "model.safetensors")
    renamed = {prefix + name.removeprefix("model."): tensor.clone() for name, tensor in tensors.items()}
    save_file(renamed, model / "model.safetensors", {"format": "pt"})
    text = json.loads((model / "config.json").read_text())
    defaults = transformers.Gemma3TextConfig().to_dict()
    text = {key: value for key, value in text.items() if value != defaults.get(key)}
    (model / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text}))
    assert engine.completions(complete(model)) == expected


def test_experts_may_be_stored_one_by_one_or_fused(tmp_path):
    model = make_model(tmp_path, "qwen3-moe")
    assert "model.layers.0.mlp.experts.5.up_proj.weight" in load_file(model / "model.safetensors")
    expected = engine.completions(complete(model))
    fused = {
        name: x.clone() for name, x in transformers.AutoModelForCausalLM.from_pretrained(model).state_dict().items()
    }
    assert "model.layers.0.mlp.experts.gate_up_proj" in fused
    save_file(fused, model / "model.safetensors", {"format": "pt"})
    assert engine.completions(complete(model)) == expected


def test_the_host_does_not_wait_for_experts(tmp_path):
    steps = steps_of(make_model(tmp_path, "qwen3-moe"), tmp_path, QUESTIONS[:3], max_tokens=6)
    assert steps[-1]["kernel", "multiply_by_experts"] == 4
    assert [event for event in steps[-1].elements() if event[0] == "wait"] == [("wait", "aten::to")]


def test_experts_go_on_without_their_kernel(tmp_path):
    (warning,) = run_gpu_kernels(make_model(tmp_path, "qwen3-moe"), "fp16", broken="multiply_by_experts")
    assert "going on without our kernel for experts" in warning


def test_gemma3_never_runs_in_fp16(tmp_path):
    model = make_model(tmp_path, "gemma3")
    assert "too large for fp16" in engine.check(model, "--check-config", {"dtype": "fp16"})["error"]
    assert "too large for fp16" in engine.load_error(model, dtype="fp16")
    (reply,) = complete(model, ["a"], 1, dtype=None, **engine.rehearsed(capability=70))
    assert reply["meta"]["dtype"] == "fp32"


@pytest.mark.parametrize(
    ("changes", "messages"),
    [
        ({"model_type": "mixtral"}, ['"mixtral"', "qwen3_moe", "--engine vllm"]),
        ({"quantization_config": {"quant_method": "fp8"}}, ["is quantized", "--engine vllm"]),
        ({"model_type": "gemma3_text", "final_logit_softcapping": 30.0}, ["'final_logit_softcapping'"]),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, ["'use_bidirectional_attention'"]),
        ({"model_type": "gemma3", "text_config": {"layer_types": ["a"]}}, ["'layer_types' in 'text_config'"]),
        ({"model_type": "idefics3", "text_config": {"model_type": "qwen2"}}, ["'model_type' in 'text_config'"]),
        ({"model_type": "phi3", "partial_rotary_factor": 0.2}, ["'partial_rotary_factor'", "even"]),
        ({"model_type": "smollm3", "no_rope_layers": [1]}, ["'no_rope_layers'", "each of the 2 layers"]),
        ({"model_type": "qwen3_moe", "num_experts": 4}, ["'num_experts_per_tok'"]),
        ({"model_type": "qwen3_moe", "mlp_only_layers": [2]}, ["'mlp_only_layers'"]),
    ],
)
def test_what_we_lack_is_refused_by_name(model, changes, messages):
    edit_json(model / "config.json", without=["architectures", "rope_parameters"], **changes)
    error = engine.check(model, "--check-config")["error"]
    assert [message for message in messages if message not in error] == [], error


def test_phi_reads_a_sequence_again_when_it_outgrows_its_short_frequencies(tmp_path):
    """The reference is a pass over the whole sequence. generate() of transformers 5.9 departs from it at that token."""
    model = make_model(tmp_path, "phi4-mini")
    replies = complete(model, [PROMPTS[2], PROMPTS[2] + " a"], 30)
    reference = transformers.AutoModelForCausalLM.from_pretrained(model)
    for reply, completion in zip(replies, engine.completions(replies), strict=True):
        ids = list(reply["meta"]["prompt_ids"])
        assert len(ids) < 48 < len(ids) + 25
        for _ in range(30):
            ids.append(reference(torch.tensor([ids])).logits[0, -1].argmax().item())
        assert completion == ids[-30:]
