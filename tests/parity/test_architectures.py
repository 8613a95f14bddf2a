"""Every architecture and option against transformers, on tiny random checkpoints."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from parity import engine
from parity.checkpoints import edit_json, make_checkpoint, reference_completions
from parity.texts import QUESTIONS

# They grow in length, because the dynamic scaling of transformers remembers the longest sequence that it has met.
PROMPTS = ["a", QUESTIONS[0], QUESTIONS[25], " ".join(QUESTIONS[:9])]
MAX_TOKENS = 20

TRAINED = {"original_max_position_embeddings": 32}
ROPE_SCALINGS = {
    "linear": {"rope_type": "linear", "factor": 4.0},
    "llama3": {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, **TRAINED},
    "yarn": {"rope_type": "yarn", "factor": 16.0, **TRAINED},
    "yarn-tuned": {
        "rope_type": "yarn",
        "factor": 16.0,
        **{"beta_fast": 4.0, "beta_slow": 0.5, "mscale": 2.0, "mscale_all_dim": 0.5, "truncate": False, **TRAINED},
    },
    "longrope": {"rope_type": "longrope", "short_factor": [1.0, 1.5] * 4, "long_factor": [2.0, 5.0] * 4, **TRAINED},
}

CASES = {
    "llama2": {"family": "llama2", "num_key_value_heads": 4, "dtype": torch.float16},
    "llama3": {"dtype": torch.bfloat16, "shard_size": "100KB", "rope_theta": 500000.0},
    "llama-tied": {"tie_word_embeddings": True, "num_key_value_heads": 1, "head_dim": 32, "rms_norm_eps": 0.1},
    "llama-biased": {"attention_bias": True, "mlp_bias": True, "hidden_act": "gelu"},
    "mistral": {"family": "mistral", "sliding_window": None},
    "mistral-window": {"family": "mistral", "sliding_window": 8},
    "qwen2": {"family": "qwen2", "sliding_window": 8},
    "qwen2-window": {"family": "qwen2", "use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1},
    "qwen3": {"family": "qwen3", "head_dim": 32, "tie_word_embeddings": True},
    "qwen3-biased": {"family": "qwen3", "attention_bias": True},
    "gpt2": {"family": "gpt2"},
    "gpt2-untied": {"family": "gpt2", "tie_word_embeddings": False, "n_inner": 80, "activation_function": "relu"},
    "gpt2-scaled": {"family": "gpt2", "scale_attn_weights": False, "scale_attn_by_inverse_layer_idx": True},
    **{f"rope-{name}": {"rope_parameters": {"rope_theta": 500.0, **rope}} for name, rope in ROPE_SCALINGS.items()},
}


def assert_matches_transformers(folder, prompts=PROMPTS, max_tokens=MAX_TOKENS):
    expected = reference_completions(folder, prompts, max_tokens)
    assert len({token for completion in expected for token in completion}) > 10, "too dull to prove anything"
    for batch_size in [1, 3]:
        replies = engine.ask(folder, engine.requests(prompts, max_tokens=max_tokens), batch_size)
        assert engine.completions(replies) == expected
    return expected


@pytest.mark.parametrize("case", CASES)
def test_greedy_output_equals_transformers(tmp_path, case):
    assert_matches_transformers(make_checkpoint(tmp_path, **CASES[case]))


@pytest.mark.parametrize(
    ("scaling", "positions"),
    [
        (None, 512),
        ({"type": "linear", "factor": 4.0}, 64),
        ({"type": "dynamic", "factor": 16.0}, 32),
        ({"type": "yarn", "factor": 8.0, "attention_factor": 1.5, **TRAINED}, 32),
        (ROPE_SCALINGS["llama3"], 512),
    ],
)
def test_older_form_of_rope_settings(model, scaling, positions):
    older = {"rope_theta": 500.0, "rope_scaling": scaling, "max_position_embeddings": positions}
    edit_json(model / "config.json", without=["rope_parameters"], **older)
    assert_matches_transformers(model)


def test_gpt2_with_the_original_tensor_names(tmp_path):
    path = make_checkpoint(tmp_path, "gpt2") / "model.safetensors"
    tensors = {name.removeprefix("transformer."): tensor.clone() for name, tensor in load_file(path).items()}
    save_file(tensors, path, {"format": "pt"})
    assert_matches_transformers(tmp_path)


@pytest.mark.parametrize("window", [None, 100])
def test_long_prompts_among_short_ones(tmp_path, window):
    """The long ones take several steps to read, while the others decode."""
    make_checkpoint(tmp_path, "mistral", sliding_window=window, max_position_embeddings=4096)
    prompts = ["a", " ".join(QUESTIONS), "b", QUESTIONS[1], " ".join(QUESTIONS[::-1] * 2)]
    assert_matches_transformers(tmp_path, prompts, max_tokens=140)


def test_repetition_penalty_of_the_generation_config(model):
    plain = reference_completions(model, PROMPTS, MAX_TOKENS)
    edit_json(model / "generation_config.json", repetition_penalty=1.8)
    assert reference_completions(model, PROMPTS, MAX_TOKENS) != plain
    assert_matches_transformers(model)
