"""What the engine does only on a GPU. Apart from the first test, it meets the stand-in for CUDA."""

import collections
import os
import subprocess

import pytest
from safetensors.torch import load_file, save_file

from parity import engine
from parity.checkpoints import make_checkpoint, reference_completions
from parity.images import distance, draw, request
from parity.texts import QUESTIONS
from stand_ins import cuda

# The operators that launch nothing.
VIEWS = {f"aten::{name}" for name in ["empty", "empty_like", "select", "narrow", "slice", "view", "unflatten"]}
SHORTAGES = [
    "",
    "CUDA error: out of memory",
    "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
    "FIND was unable to find an engine to execute this computation after trying 0 plans.",
]


def test_our_kernels_equal_the_plain_operators():
    variables = {} if engine.DEVICE == "cuda" else cuda.variables()
    done = subprocess.run(
        [cuda.BUILD / "tests/kernel_tests"], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("capability", "dtype"), [(90, None), (90, "fp32"), (70, None)])
def test_every_quick_way_passes_its_trial(pristine_model, pipelines, capability, dtype):
    for model in [pristine_model, pipelines("sdxl")]:
        assert engine.warnings_of(model, dtype=dtype, **engine.rehearsed(capability=capability)) == []


@pytest.mark.parametrize(
    ("kernel", "feature"),
    [("attend", "our attention kernel"), ("choose", "our sampling kernel"), ("gate", "the fused GPU kernels")],
)
def test_a_way_that_fails_its_trial_is_named_and_left_out(pristine_model, kernel, feature):
    config = {"dtype": "fp16", **engine.rehearsed(broken=kernel)}
    (warning,) = engine.warnings_of(pristine_model, **config)
    assert f"going on without {feature}" in warning
    replies = engine.ask(pristine_model, engine.requests(QUESTIONS[:2], max_tokens=3), **config)
    assert engine.completions(replies) == reference_completions(pristine_model, QUESTIONS[:2], 3)


def steps_of(model, folder, prompts, **params):
    """The events of each step, counted. A step ends where the host waits for its tokens."""
    trace = folder / "trace"
    engine.completions(
        engine.ask(model, engine.requests(prompts, **params), dtype="bf16", **engine.rehearsed(trace=trace))
    )
    steps = [collections.Counter()]
    for kind, name in cuda.read_trace(trace):
        if kind != "peak" and name not in VIEWS:
            steps[-1][kind, name] += 1
        if (kind, name) == ("wait", "aten::to"):
            steps.append(collections.Counter())
    return steps[:-1]


@pytest.mark.parametrize("family", ["llama3", "qwen3"])
def test_a_decoding_step_has_few_launches_one_wait_and_no_sort(tmp_path, family):
    def last_step(layers):
        model = make_checkpoint(tmp_path / str(layers), family, num_hidden_layers=layers, vocab_size=2048)
        return steps_of(model, tmp_path, QUESTIONS[:3], max_tokens=6, temperature=0.6, top_p=0.9)[-1]

    shallow, deep = last_step(2), last_step(3)
    assert 0 < deep.total() - shallow.total() <= 12
    assert [event for event in deep.elements() if event[0] == "wait"] == [("wait", "aten::to")]
    assert deep["kernel", "choose"] == 1
    assert not {name for _, name in deep} & {"aten::topk", "aten::sort"}


def test_a_mixed_step_attends_once_in_each_layer(pristine_model, tmp_path):
    """The first prompt decodes while the others, which have waited for its prefix, are read."""
    prompts = [f"{QUESTIONS[25]} {question}" for question in QUESTIONS[:3]]
    steps = steps_of(pristine_model, tmp_path, prompts, max_tokens=2)
    mixed = steps[-2]
    assert mixed["operator", "aten::copy_"] > 0, "no prefix was copied, so this is not the mixed step"
    assert {name: count for (_, name), count in mixed.items() if "atten" in name} == {"attend": 2}


def peak_of(run, folder):
    run(trace=folder / "trace")
    return max(int(value) for kind, value in cuda.read_trace(folder / "trace") if kind == "peak")


@pytest.mark.parametrize("shortage", SHORTAGES)
def test_prompts_that_fit_alone_survive_a_shortage(pristine_model, tmp_path, shortage):
    prompts = [" ".join(QUESTIONS[first : first + 6]) for first in range(8)]

    def complete(prompts=prompts, **settings):
        asked = engine.requests(prompts, max_tokens=8)
        return engine.completions(engine.ask(pristine_model, asked, **engine.rehearsed(**settings)))

    alone = peak_of(lambda **settings: complete(prompts[:1], **settings), tmp_path)
    assert alone < peak_of(complete, tmp_path)
    assert complete(memory=alone, shortage=shortage) == reference_completions(pristine_model, prompts, 8)


def test_images_that_fit_alone_are_drawn_whole_in_a_shortage(pipelines, tmp_path):
    """The batch, what is kept of it, and the graphs all give way."""
    requests = [request(seed=seed, steps=3, guidance=0) for seed in range(2)]

    def images(requests=requests, **settings):
        return draw(pipelines("sdxl"), requests, engine.rehearsed(**settings))

    alone = peak_of(lambda **settings: images([request(steps=1, guidance=0)], **settings), tmp_path) + 10_000
    assert alone < peak_of(images, tmp_path)
    for short, roomy in zip(images(memory=alone), images(), strict=True):
        assert "tiled" not in short["meta"]
        assert distance(short["image"], roomy["image"]) <= 1


def test_an_image_of_the_vaes_own_size_is_decoded_in_smaller_tiles(pipelines, tmp_path):
    def image(**settings):
        (reply,) = draw(
            pipelines("sdxl"), [request(steps=1, guidance=0, width=192, height=192)], engine.rehearsed(**settings)
        )
        return reply

    reply = image(memory=peak_of(image, tmp_path) * 3 // 4)
    assert reply["meta"]["tiled"]
    assert reply["image"].size == (192, 192)


def test_a_gpu_without_bf16_refuses_it_and_never_advises_it(model):
    v100 = engine.rehearsed(capability=70)
    assert "has no bf16" in engine.load_error(model, dtype="bf16", **v100)

    tensors = {name: tensor.clone() for name, tensor in load_file(model / "model.safetensors").items()}
    tensors["lm_head.weight"] *= 1e5
    save_file(tensors, model / "model.safetensors", {"format": "pt"})
    asked = engine.requests(["a"], max_tokens=2)
    for config, advised in [(v100, "fp32"), (engine.rehearsed(), "bf16")]:
        (reply,) = engine.ask(model, asked, dtype="fp16", **config)
        assert f"set dtype to {advised}" in reply["error"]
        assert engine.completions(engine.ask(model, asked, dtype=advised, **config))


def test_a_model_too_large_is_told_the_16_bits_that_the_gpu_has(pristine_model):
    for capability, advised in [(70, "fp16"), (90, "bf16")]:
        assert f"set dtype={advised}" in engine.load_error(
            pristine_model, **engine.rehearsed(capability=capability, memory=3_000_000)
        )
