"""The engine draws what diffusers draws from the same seed."""

import shutil

import numpy as np
import pytest

from parity import loras
from parity.checkpoints import edit_json
from parity.images import (
    SAMPLERS,
    assert_draws_as,
    assert_match,
    distance,
    draw,
    draw_reference,
    load_reference,
    request,
)
from parity.pipelines import FAMILIES, make_pipeline, make_vae
from parity.texts import QUESTIONS

SCHEDULER = "scheduler/scheduler_config.json"


@pytest.mark.parametrize("with_lora", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_sampler_alone_and_in_a_mixed_batch(pipelines, tmp_path, family, with_lora):
    model = pipelines(family)
    reference = load_reference(model)
    campaign = {}
    if with_lora:
        lora = loras.make_lora(reference)
        path, factor = loras.save_kohya(tmp_path, lora)
        campaign = {"lora": path, "lora_scale": 0.7}
        loras.merge(reference, lora, 0.7 * factor)
    requests = [request(), request(steps=1, guidance=0), request(guidance=1, negative_prompt="unused")]
    for number, sampler in enumerate(SAMPLERS):
        requests.append(request(QUESTIONS[number], 2**32 - 1 - number, sampler=sampler, steps=5))
        requests.append(request("A cat!", number, sampler=sampler, guidance=3.5, negative_prompt="dogs! " * number))

    references = [draw_reference(reference, each) for each in requests]
    for batch_size in [1, 6]:
        assert_match(draw(model, requests, batch_size=batch_size, **campaign), references)


@pytest.mark.parametrize("prediction", ["epsilon", "v_prediction"])
@pytest.mark.parametrize("spacing", ["linspace", "leading", "trailing"])
def test_every_spacing_and_prediction(sd15, spacing, prediction):
    edit_json(sd15 / SCHEDULER, timestep_spacing=spacing, prediction_type=prediction)
    assert_draws_as(sd15, load_reference(sd15), [request(sampler=name, steps=6, guidance=0) for name in SAMPLERS])


@pytest.mark.parametrize(
    ("scheduler", "settings", "steps"),
    [
        ("PNDMScheduler", {"skip_prk_steps": False}, 6),
        ("PNDMScheduler", {"skip_prk_steps": False, "prediction_type": "v_prediction", "set_alpha_to_one": True}, 4),
        ("DDIMScheduler", {"clip_sample": True, "set_alpha_to_one": True, "steps_offset": 0}, 3),
        ("DDIMScheduler", {"beta_schedule": "linear", "beta_end": 0.02, "num_train_timesteps": 500}, 3),
        ("EulerDiscreteScheduler", {"use_karras_sigmas": True, "final_sigmas_type": "sigma_min"}, 3),
        ("DPMSolverMultistepScheduler", {"use_karras_sigmas": True, "lambda_min_clipped": -np.inf}, 3),
        ("DPMSolverMultistepScheduler", {"final_sigmas_type": "sigma_min", "lower_order_final": False}, 3),
    ],
)
@pytest.mark.parametrize("family", ["sdxl", "sd-1.5"])
def test_the_checkpoints_own_scheduler_is_the_default(pipelines, tmp_path, family, scheduler, settings, steps):
    model = shutil.copytree(pipelines(family), tmp_path / "model")
    edit_json(model / "model_index.json", scheduler=["diffusers", scheduler])
    edit_json(model / SCHEDULER, _class_name=scheduler, **settings)
    assert_draws_as(model, load_reference(model), [request(steps=steps, guidance=0)])


def test_another_sampler_gets_its_own_defaults_for_keys_that_are_missing(sd15):
    edit_json(sd15 / SCHEDULER, without=["clip_sample", "steps_offset", "set_alpha_to_one"], timestep_spacing="leading")
    assert_draws_as(sd15, load_reference(sd15), [request(sampler=name) for name in ["ddim", "euler"]])


@pytest.mark.parametrize("family", ["sdxl", "sd-1.5"])
def test_defaults_and_sizes(pipelines, family):
    # 72 and 40 make latents that the UNet cannot halve evenly, and 8 one that it cannot halve at all.
    sizes = [request(width=72, height=40), request(width=40, height=72), request(width=128, height=8)]
    requests = [{"prompt": "", "seed": 0, "params": {}}, *sizes, request("a cat " * 60), *sizes[:1]]
    assert_draws_as(pipelines(family), load_reference(pipelines(family)), requests)


def test_less_usual_networks(tmp_path):
    model = make_pipeline(
        tmp_path, "sdxl", layers_per_block=1, mid_block_type=None, flip_sin_to_cos=False, freq_shift=1, norm_eps=0.1
    )
    make_vae(use_post_quant_conv=False, mid_block_add_attention=False, layers_per_block=2).save_pretrained(
        model / "vae"
    )
    edit_json(model / "model_index.json", force_zeros_for_empty_prompt=False)
    reference = load_reference(model)
    edit_json(model / "text_encoder_2/config.json", eos_token_id=reference.tokenizer_2.eos_token_id)
    assert_draws_as(model, load_reference(model), [request()])


def test_a_replacement_vae(pipelines, tmp_path):
    vae = make_vae(scaling_factor=0.5, block_out_channels=[4, 8, 8, 12])
    vae.save_pretrained(tmp_path)
    assert_draws_as(pipelines("sdxl"), load_reference(pipelines("sdxl"), vae=vae), [request()], vae=tmp_path)


def test_a_large_image_is_decoded_in_diffusers_tiles(tmp_path):
    # Without attention, which takes minutes at this size.
    plain = {"down_block_types": ["DownBlock2D"] * 4, "up_block_types": ["UpBlock2D"] * 4, "layers_per_block": 1}
    model = make_pipeline(tmp_path, "sd-1.5", **plain)
    make_vae(block_out_channels=[4] * 4, norm_num_groups=2, sample_size=256).save_pretrained(model / "vae")
    reference = load_reference(model)
    reference.vae.enable_tiling()
    large = request(steps=1, guidance=0, width=1544, height=1536)
    replies = draw(model, [large])
    assert replies[0]["meta"]["tiled"]
    assert_match(replies, [draw_reference(reference, large)])


@pytest.mark.parametrize(("dtype", "mean_limit"), [("fp16", 1), ("bf16", 6)])
def test_16_bits_draw_nearly_the_same_image(pipelines, dtype, mean_limit):
    (exact,) = draw(pipelines("sdxl"), [request()])
    (rough,) = draw(pipelines("sdxl"), [request()], {"dtype": dtype})
    assert rough["meta"]["dtype"] == dtype
    assert 0 < np.abs(np.asarray(exact["image"], dtype=int) - np.asarray(rough["image"])).mean() < mean_limit


def test_the_comparison_notices_a_wrong_activation(sdxl):
    reference = draw_reference(load_reference(sdxl), request())
    edit_json(sdxl / "text_encoder/config.json", hidden_act="gelu")
    (reply,) = draw(sdxl, [request()])
    assert distance(reply["image"], reference) > 2


@pytest.mark.parametrize(
    ("save", "choice"),
    [
        (loras.save_diffusers, {}),
        (loras.save_diffusers_with_settings, {}),
        (loras.save_peft, {"parts": ["unet"]}),
        (loras.save_processors, {"parts": ["unet"], "layers": r"attn\d\.to_"}),
    ],
)
def test_a_lora_in_diffusers_naming(pipelines, tmp_path, save, choice):
    reference = load_reference(pipelines("sdxl"))
    plain = draw_reference(reference, request())
    lora = loras.make_lora(reference, **choice)
    path, factor = save(tmp_path, lora)
    changed = draw_reference(loras.merge(reference, lora, factor), request())
    assert distance(plain, changed) > 20
    assert_match(draw(pipelines("sdxl"), [request()], lora=path), [changed])


def test_diffusers_reads_our_kohya_names_as_we_do(pipelines, tmp_path):
    """Else the engine and the merging by hand could share a misunderstanding of SDXL's block numbers."""
    reference = load_reference(pipelines("sdxl"))
    lora = loras.make_lora(reference, layers=r"attentions|resnets|samplers|self_attn")
    path, _ = loras.save_kohya(tmp_path, lora)
    tensors, _ = reference.lora_state_dict(str(path.parent), weight_name=path.name, unet_config=reference.unet.config)
    theirs = {name.replace(".processor", "").replace("_lora.", ".lora."): tensor for name, tensor in tensors.items()}
    for change in lora:
        if change.part == "unet":
            assert theirs[f"unet.{change.layer.replace('to_out.0', 'to_out')}.lora.down.weight"].equal(change.down)
