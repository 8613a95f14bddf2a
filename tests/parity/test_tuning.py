"""The quick ways of computing give what the plain ones give, and 16 bits cost no more than they cost the references."""

import numpy as np
import pytest
import torch
import transformers

from parity import engine
from parity.checkpoints import make_checkpoint, reference_completions
from parity.images import assert_draws_as, draw, draw_reference, load_reference, request
from parity.texts import QUESTIONS

PATHS = {"tuned": {}, "plain": {"variables": {"PROMPTHERD_PATHS": "plain"}}, "rehearsed": engine.rehearsed()}
SIXTEEN_BITS = {"bf16": torch.bfloat16, "fp16": torch.float16}
PREFIX = " ".join(QUESTIONS[:4])


@pytest.mark.parametrize("dtype", [None, "fp32", "bf16"])
def test_every_quick_way_passes_its_trial(pristine_model, pipelines, dtype):
    assert engine.warnings_of(pristine_model, dtype=dtype, threads=2) == []
    assert engine.warnings_of(pipelines("sdxl"), dtype=dtype, threads=2) == []


def test_an_unknown_choice_of_paths_is_refused(pristine_model, monkeypatch):
    monkeypatch.setenv("PROMPTHERD_PATHS", "fast")
    assert "PROMPTHERD_PATHS" in engine.load_error(pristine_model)


@pytest.mark.parametrize(
    "settings",
    [
        {"family": "qwen3", "head_dim": 32},
        {"family": "qwen2", "use_sliding_window": True, "sliding_window": 20, "max_window_layers": 1},
        {"family": "gpt2"},
    ],
)
def test_text_with_shared_prefixes_equals_transformers_on_every_path(tmp_path, settings):
    make_checkpoint(tmp_path, **settings)
    prompts = [*(f"{PREFIX} {question}" for question in QUESTIONS[4:8]), "a", PREFIX, PREFIX]
    expected = reference_completions(tmp_path, prompts, 40)
    for paths, config in PATHS.items():
        replies = engine.ask(tmp_path, engine.requests(prompts, max_tokens=40), batch_size=3, threads=2, **config)
        assert engine.completions(replies) == expected, paths


@pytest.mark.parametrize("paths", ["plain", "rehearsed"])
def test_images_equal_diffusers_on_the_other_paths(pipelines, paths):
    requests = [request(prompt, seed, steps=3 + seed) for seed, prompt in enumerate(["a cat", "a dog", "a roof"])]
    assert_draws_as(pipelines("sdxl"), load_reference(pipelines("sdxl")), requests, config=PATHS[paths], batch_size=2)


@pytest.mark.parametrize("dtype", SIXTEEN_BITS)
def test_an_image_in_16_bits_errs_at_most_twice_as_much_as_diffusers(pipelines, dtype):
    def error(images):
        return np.abs(np.array([np.asarray(image) for image in images], dtype=int) - exact).mean()

    reference = load_reference(pipelines("sdxl"))
    requests = [request(seed=seed) for seed in range(3)]
    exact = np.array([np.asarray(draw_reference(reference, each)) for each in requests])
    reference.to(engine.DEVICE, SIXTEEN_BITS[dtype])
    theirs = []
    for each in requests:
        # In 16 bits, diffusers would draw other noise from the seed.
        noise = torch.randn(1, 4, 8, 8, generator=torch.Generator().manual_seed(each["seed"]))
        theirs += reference(each["prompt"], num_inference_steps=3, latents=noise.to(SIXTEEN_BITS[dtype])).images
    replies = draw(pipelines("sdxl"), requests, {"dtype": dtype})
    assert {reply["meta"]["dtype"] for reply in replies} == {dtype}
    assert 0 < error(reply["image"] for reply in replies) <= 2 * error(theirs)


@pytest.mark.parametrize(("dtype", "paths"), [("bf16", "tuned"), ("fp16", "tuned"), ("bf16", "rehearsed")])
def test_text_in_16_bits_errs_at_most_twice_as_often_as_transformers(pristine_model, dtype, paths):
    """An error is a greedy token that fp32 would not have chosen after the same tokens."""
    prompts = [f"{number} {question}" for number in range(2) for question in QUESTIONS]
    asked = engine.requests(prompts, max_tokens=100)[:: 8 if paths == "rehearsed" else 1]  # The stand-in is slow.
    replies = engine.ask(pristine_model, asked, batch_size=50, dtype=dtype, **PATHS[paths])
    exact, narrow = (
        transformers.AutoModelForCausalLM.from_pretrained(pristine_model, dtype=each).to(engine.DEVICE)
        for each in (torch.float32, SIXTEEN_BITS[dtype])
    )
    ours = theirs = 0
    for reply in replies:
        prompt, completion = reply["meta"]["prompt_ids"], reply["meta"]["completion_ids"]
        tokens = torch.tensor([prompt + completion[:-1]], device=engine.DEVICE)
        with torch.no_grad():
            best, rough = (model(tokens).logits[0, len(prompt) - 1 :].argmax(-1).cpu() for model in (exact, narrow))
        ours += int((torch.tensor(completion) != best).sum())
        theirs += int((rough != best).sum())
    assert theirs >= 20, "too few errors to compare"
    assert 0 < ours <= 2 * theirs
