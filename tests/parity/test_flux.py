"""The engine draws what diffusers' FLUX.1 pipelines draw."""

import functools
import shutil

import diffusers
import huggingface_hub
import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from parity import engine, images, loras
from parity.checkpoints import edit_json
from parity.images import assert_draws_as, assert_match, attached, distance, draw, draw_reference, load_reference
from parity.pipelines import T5_SIZES, make_flux, make_t5
from parity.texts import QUESTIONS
from stand_ins import cuda

SCHEDULER = "scheduler/scheduler_config.json"


def request(prompt="a cat", seed=7, **params):
    return images.request(prompt, seed, **{"width": 64, "height": 48} | params)


def short(prompt="a cat", seed=7, **params):
    return request(prompt, seed, max_sequence_length=24, **params)


@pytest.fixture(scope="module")
def fluxes(tmp_path_factory):
    return functools.cache(lambda kind: make_flux(tmp_path_factory.mktemp(kind), kind))


@pytest.fixture
def dev(fluxes, tmp_path):
    """One that the test may change."""
    return shutil.copytree(fluxes("dev"), tmp_path / "dev")


@pytest.mark.parametrize("kind", ["dev", "schnell"])
def test_alone_and_in_a_mixed_batch(fluxes, kind):
    requests = [
        request(),
        request(QUESTIONS[0], 1, steps=1, guidance=0),
        short(QUESTIONS[1], 2, steps=5, guidance=6 if kind == "dev" else 1),
        request(seed=3, true_cfg_scale=2.5, negative_prompt="a dog"),
        short(width=32, height=112),
    ]
    reference = load_reference(fluxes(kind))
    references = [draw_reference(reference, each) for each in requests]
    for batch_size in [1, 4]:
        assert_match(draw(fluxes(kind), requests, batch_size=batch_size), references)


def test_a_shift_that_does_not_follow_the_size(dev):
    edit_json(dev / SCHEDULER, use_dynamic_shifting=False)
    assert_draws_as(dev, load_reference(dev), [short()])


@pytest.mark.parametrize(("kind", "steps", "guidance"), [("dev", 28, 3.5), ("schnell", 4, 0)])
def test_the_defaults_are_the_publishers(fluxes, kind, steps, guidance):
    defaults = images.declared_defaults(fluxes(kind))
    assert defaults.items() >= {"steps": steps, "guidance": guidance, "width": 1024, "height": 1024}.items()


@pytest.mark.parametrize(
    ("save", "parts"),
    [
        (loras.save_diffusers_with_settings, loras.PARTS),
        (loras.save_peft, ["transformer"]),
        (loras.save_kohya_for_flux, loras.PARTS),
        (loras.save_for_comfyui, ["transformer"]),
    ],
)
def test_a_lora_in_each_naming(fluxes, tmp_path, save, parts):
    reference = load_reference(fluxes("dev"))
    plain = draw_reference(reference, short())
    lora = loras.make_lora(reference, parts=parts)
    path, factor = save(tmp_path, lora)
    changed = draw_reference(loras.merge(reference, lora, 0.8 * factor), short())
    assert distance(plain, changed) > 20
    assert_match(draw(fluxes("dev"), [short()], lora=path, lora_scale=0.8), [changed])


def test_diffusers_reads_our_kohya_names_as_we_do(tmp_path):
    """Else the engine and the test could share a misunderstanding. diffusers' converter knows only the real width."""
    with torch.device("meta"):
        transformer = diffusers.FluxTransformer2DModel(num_layers=1, num_single_layers=1, guidance_embeds=True)
    lora = loras.make_lora(type("Pipeline", (), {"transformer": transformer}), layers="blocks")
    path, factor = loras.save_kohya_for_flux(tmp_path, lora)
    theirs = diffusers.FluxPipeline.lora_state_dict(load_file(path))
    for change in lora:
        down, up = (theirs[f"transformer.{change.layer}.lora_{side}.weight"].float() for side in "AB")
        expected = factor * change.up.float() @ change.down.float()[:, :4]
        assert torch.allclose(up @ down[:, :4], expected, atol=1e-4), change.layer


def test_a_lora_of_another_family_is_refused(fluxes, pipelines, tmp_path):
    for model, other in [(fluxes("dev"), pipelines("sdxl")), (pipelines("sdxl"), fluxes("dev"))]:
        path, _ = loras.save_diffusers(tmp_path, loras.make_lora(load_reference(other), parts=["unet", "transformer"]))
        assert "for another model" in engine.check(model, params={"lora": str(path)})["error"]


@pytest.mark.downloads
def test_t5_matches_on_the_real_t5_small(tmp_path):
    real = huggingface_hub.snapshot_download("google-t5/t5-small", allow_patterns=["*.json", "model.safetensors"])
    encoder = transformers.T5EncoderModel.from_pretrained(real)
    tokenizer = transformers.AutoTokenizer.from_pretrained(real)
    model = make_flux(tmp_path, "schnell", text_encoder_2=encoder, tokenizer_2=tokenizer)
    # The files as they are published, decoder and all.
    for name in ["text_encoder_2/model.safetensors", "text_encoder_2/config.json", "tokenizer_2/tokenizer.json"]:
        (model / name).unlink()
        (model / name).symlink_to(f"{real}/{name.split('/')[1]}")

    texts = [*QUESTIONS, "Ein Kätzchen,  ½ Tasse\nﬁlm 猫 "]
    for text, reply in zip(texts, engine.tokenize(model, [{"prompt": text} for text in texts]), strict=True):
        assert reply["ids"][1] == tokenizer(text, padding="max_length", max_length=512, truncation=True).input_ids
    requests = [short(), short("a dog"), request(" ".join(QUESTIONS[:12]), max_sequence_length=256)]
    reference = load_reference(model)
    references = [draw_reference(reference, each) for each in requests]
    assert distance(*references[:2]) > 2 * images.LIMIT, "the text hardly shows in the picture"
    assert_match(draw(model, requests), references)


def test_t5_reads_a_long_prompt_whole_or_says_what_it_cut(fluxes):
    prompts = ["a cat " * 300 + ending for ending in ["a cat " * 50, "a dog " * 50]]
    whole = [request(prompt, long_prompts="whole") for prompt in prompts]
    *replies, cut, fits = draw(fluxes("dev"), [*whole, request(prompts[1]), request("a cat " * 60)])
    assert [reply["meta"]["dropped_tokens"] for reply in [*replies, cut, fits]] == [0, 0, 700 - 511, 0]
    assert distance(replies[0]["image"], replies[1]["image"]) > images.LIMIT

    reference = load_reference(fluxes("dev"))
    text, pooled, _ = reference.encode_prompt(prompts[1], max_sequence_length=701)
    uncut = draw_reference(reference, whole[1], prompt_embeds=text, pooled_prompt_embeds=pooled)
    assert_match([replies[1], cut], [uncut, draw_reference(reference, whole[1])])


def test_image_to_image(fluxes, tmp_path):
    path, picture = images.make_picture(tmp_path, 64, 48)
    requests = [attached(short(steps=5), path), attached(short(strength=0.1), path), attached(short(width=96), path)]
    reference = load_reference(fluxes("dev"), diffusers.FluxImg2ImgPipeline)
    references = [draw_reference(reference, each, image=picture, guidance_scale=3.5) for each in requests]
    assert_match(draw(fluxes("dev"), requests), references)


@pytest.mark.parametrize(("dtype", "mean_limit"), [("fp16", 1), ("bf16", 6)])
def test_16_bits_draw_nearly_the_same_image_though_t5_exceeds_fp16(dev, dtype, mean_limit):
    reference = load_reference(dev)
    with torch.no_grad():
        reference.text_encoder_2.encoder.block[0].layer[1].DenseReluDense.wo.weight.mul_(30_000)
        reference.text_encoder_2.encoder.block[0].layer[1].DenseReluDense.wi_1.weight.mul_(10)
    reference.text_encoder_2.save_pretrained(dev / "text_encoder_2")
    (rough,) = draw(dev, [short()], {"dtype": dtype})
    exact = np.asarray(draw_reference(reference, short()), dtype=int)
    assert 0 < np.abs(exact - np.asarray(rough["image"])).mean() < mean_limit


def test_the_gpu_path_draws_the_same_with_its_kernels_and_no_wait_in_a_step(fluxes, tmp_path):
    def events(steps):
        requests = [short(steps=steps), request(seed=1, steps=steps, max_sequence_length=16)]
        replies = draw(fluxes("dev"), requests, engine.rehearsed(trace=tmp_path / "trace"))
        assert_match(replies, [draw_reference(reference, each) for each in requests])
        return cuda.read_trace(tmp_path / "trace")

    reference = load_reference(fluxes("dev"))
    few, more = events(3), events(4)
    assert more.count(("kernel", "place_heads")) - few.count(("kernel", "place_heads")) == 2 * 2 + 3
    assert [event for event in more if event[0] == "wait"] == [event for event in few if event[0] == "wait"]


@pytest.mark.parametrize(("capability", "dtype"), [(90, "bf16"), (70, "fp16")])
def test_on_a_gpu_it_takes_bf16_if_it_can_and_passes_every_trial(fluxes, capability, dtype):
    done, (ready,) = engine.run(
        env=engine.environment(fluxes("dev"), dtype=None, **engine.rehearsed(capability=capability))
    )
    assert (ready["dtype"], "warning" in done.stderr) == (dtype, False)


def test_a_kernel_that_fails_its_trial_is_left_out(fluxes):
    config = engine.rehearsed(broken="place_heads")
    (warning,) = engine.warnings_of(fluxes("dev"), **config)
    assert "going on without the fused GPU kernels" in warning
    assert_draws_as(fluxes("dev"), load_reference(fluxes("dev")), [short()], config=config)


def test_text_encoders_that_do_not_fit_are_read_for_each_prompt(tmp_path):
    t5 = make_t5(**T5_SIZES | {"d_ff": 4096, "num_layers": 16})
    model = make_flux(tmp_path / "model", "schnell", text_encoder_2=t5.bfloat16())
    reference = load_reference(model)
    lora = loras.make_lora(reference, layers="SelfAttention")
    path, factor = loras.save_diffusers(tmp_path, lora)
    small = engine.rehearsed(memory=2 * t5.num_parameters())  # Half of what it takes in fp32.
    (warning,) = engine.warnings_of(model, **small)
    assert "the text encoders do not fit" in warning
    assert_draws_as(model, loras.merge(reference, lora, factor), [short(), short("a dog")], config=small, lora=path)


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("model_index.json", {"scheduler": ["diffusers", "UniPCMultistepScheduler"]}, "UniPCMultistepScheduler"),
        ("transformer/config.json", {"in_channels": 384, "out_channels": 64}, "'out_channels'"),
        ("transformer/config.json", {"axes_dims_rope": [4, 4, 4]}, "add up to 'attention_head_dim'"),
        ("transformer/config.json", {"joint_attention_dim": 32}, "'joint_attention_dim' in transformer/config.json"),
        ("transformer/config.json", {"quantization_config": {"load_in_4bit": True}}, "'quantization_config'"),
        ("transformer/config.json", {"num_single_layers": 2}, "'single_transformer_blocks.2."),
        ("text_encoder_2/config.json", {"feed_forward_proj": "gated-silu"}, "gated-silu"),
        ("text_encoder_2/config.json", {"num_layers": 3}, "in text_encoder_2/, the weights have no tensor"),
        ("vae/config.json", {"latent_channels": 4}, "'in_channels' in transformer/config.json"),
        (SCHEDULER, {"stochastic_sampling": True}, "'stochastic_sampling'"),
    ],
)
def test_a_setting_that_we_lack_is_refused_by_name(dev, file, changes, message):
    edit_json(dev / file, **changes)
    assert message in engine.check(dev, params={})["error"]


def test_a_parameter_without_effect_is_refused(fluxes):
    bad = {
        "multiple of 16": request(width=72),
        "no input for 'guidance'": request(guidance=3.5),
        "'true_cfg_scale' over 1": request(negative_prompt="a dog"),
        "Give one, which may be empty": request(true_cfg_scale=2),
        "would ignore 'clip_skip'": request(clip_skip=1),
        "'sampler'": request(sampler="ddim"),
        "'max_sequence_length'": request(max_sequence_length=513),
    }
    for message, reply in zip(bad, draw(fluxes("schnell"), bad.values()), strict=True):
        assert message in reply["error"]
