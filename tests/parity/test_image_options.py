"""Long prompts, the defaults and samplers of distilled models, and pictures to start from."""

import shutil

import diffusers
import pytest
import torch
from safetensors.torch import load_file, save_file

from parity import engine, loras
from parity.checkpoints import edit_json
from parity.images import (
    LIMIT,
    SAMPLERS,
    assert_draws_as,
    assert_match,
    attached,
    declared_defaults,
    distance,
    draw,
    draw_reference,
    load_reference,
    make_picture,
    request,
)
from parity.pipelines import make_pipeline, make_vae

SCHEDULER = "scheduler/scheduler_config.json"
FROM_PICTURES = {
    "sdxl": diffusers.StableDiffusionXLImg2ImgPipeline,
    "sd-1.5": diffusers.StableDiffusionImg2ImgPipeline,
}


def encode_in_windows(pipeline, words, copies):
    """Each word is one token. Equal copies of a text are attended to as one is, and so give two texts one length."""
    encodings = [
        pipeline.encode_prompt(
            " ".join(words[first : first + 75]),
            device="cpu",
            num_images_per_prompt=1,
            do_classifier_free_guidance=False,
        )
        for first in range(0, len(words), 75)
    ]
    return torch.cat([each[0] for each in encodings] * copies, 1), encodings[0][-2]


@pytest.mark.parametrize("paths", ["tuned", "rehearsed"])
@pytest.mark.parametrize("family", FROM_PICTURES)
def test_a_long_prompt_is_read_window_by_window_whatever_its_batch_mates(pipelines, family, paths):
    reference = load_reference(pipelines(family))
    long, longer = ["a", "cat"] * 50 + ["x"] * 20, ["y", "cat", "a"] * 60
    requests, references = [], []
    for words, negative, copies in [(long, ["z"], (1, 2)), (long[:75], longer, (3, 1)), (longer, long, (2, 3))]:
        (text, pooled), (other, other_pooled) = map(encode_in_windows, [reference] * 2, [words, negative], copies)
        inputs = {"prompt_embeds": text, "negative_prompt_embeds": other}
        if family == "sdxl":
            inputs |= {"pooled_prompt_embeds": pooled, "negative_pooled_prompt_embeds": other_pooled}
        requests.append(request(" ".join(words), negative_prompt=" ".join(negative), long_prompts="whole", steps=2))
        references.append(draw_reference(reference, requests[-1], **inputs))
    requests.append(request(long_prompts="whole", steps=2))
    references.append(draw_reference(reference, requests[-1]))

    replies = draw(pipelines(family), requests, engine.rehearsed() if paths == "rehearsed" else {})
    assert_match(replies, references)
    assert [reply["meta"]["dropped_tokens"] for reply in replies] == [0] * 4
    assert ["long_prompt" in reply["meta"] for reply in replies] == [True, True, True, False]


def test_prompts_that_differ_only_after_token_100_give_different_pictures_unless_they_are_cut(pipelines):
    prompts = ["a cat " * 50 + ending * 10 for ending in ["x ", "y "]]
    ways = [{"long_prompts": "whole"}, {"long_prompts": "cut"}, {}]
    asked = [request(prompt, **way) for way in ways for prompt in prompts]
    one, other, *cut, endless = draw(pipelines("sdxl"), [*asked, request("a " * 1600, steps=1, **ways[0])])
    assert distance(one["image"], other["image"]) > 5 * LIMIT
    assert_match(cut, [draw_reference(load_reference(pipelines("sdxl")), request(prompts[0]))] * 4)
    assert [reply["meta"]["dropped_tokens"] for reply in [*cut, endless]] == [35] * 4 + [100]


@pytest.mark.parametrize(
    ("family", "steps", "guidance"), [("sdxl-turbo", 1, 0), ("sd-turbo", 1, 0), ("sdxl", 50, 5), ("sd-2.1", 50, 7.5)]
)
def test_new_campaigns_get_the_publishers_defaults(pipelines, family, steps, guidance):
    expected = {"steps": steps, "guidance": guidance, "long_prompts": "whole"}
    assert declared_defaults(pipelines(family)).items() >= expected.items()


def test_a_stored_request_and_a_model_that_only_resembles_turbo_keep_50_guided_steps(pipelines, tmp_path):
    (reply,) = draw(pipelines("sd-turbo"), [{"prompt": "a cat", "params": {"width": 8, "height": 8}}])
    assert (reply["meta"]["steps"], reply["meta"]["guidance"]) == (50, 7.5)
    larger = shutil.copytree(pipelines("sdxl-turbo"), tmp_path / "larger")
    edit_json(larger / "unet/config.json", sample_size=128)
    assert declared_defaults(larger)["steps"] == 50


def test_trailing_spacing_and_lcm_as_their_loras_need_them(pipelines):
    requests = [request(timestep_spacing="trailing", sampler=name, guidance=0) for name in SAMPLERS if name != "lcm"]
    requests += [request(sampler="lcm", steps=steps, guidance=1) for steps in [1, 4, 7]]
    assert_draws_as(pipelines("sdxl"), load_reference(pipelines("sdxl")), requests)


def test_a_model_whose_own_scheduler_is_lcm(sdxl):
    edit_json(sdxl / "model_index.json", scheduler=["diffusers", "LCMScheduler"])
    settings = {"original_inference_steps": 20, "timestep_scaling": 0.002, "clip_sample": True}
    edit_json(sdxl / SCHEDULER, without=["beta_start", "beta_end", "beta_schedule"], **settings)
    assert_draws_as(sdxl, load_reference(sdxl), [request()], steps=4)


def test_a_lora_that_is_named_as_a_distilled_one_gets_advice_until_it_is_followed(pipelines, tmp_path):
    def notices(name, **params):
        lora = shutil.copy(path, tmp_path / name)
        return " ".join(engine.check(pipelines("sdxl"), "--check-config", {"lora": str(lora)} | params)["notices"])

    path, _ = loras.save_kohya(tmp_path, loras.make_lora(load_reference(pipelines("sdxl")), layers="attn1.to_q"))
    assert "timestep_spacing=trailing" in notices("sdxl_lightning_4step_lora.safetensors")
    assert "sampler=lcm" in notices("LCM.safetensors")
    assert (
        notices("lightning.safetensors", timestep_spacing="trailing") == notices("lcm.safetensors", sampler="lcm") == ""
    )


@pytest.mark.parametrize("family", ["sdxl", "sd-2.1"])
def test_clip_skip_and_guidance_rescale(pipelines, family):
    reference = load_reference(pipelines(family))
    if not hasattr(reference.text_encoder, "text_model"):  # diffusers looks where transformers 4 had it.
        vars(reference.text_encoder)["text_model"] = reference.text_encoder
    options = [{}, {"clip_skip": 1}, {"clip_skip": 2}, {"guidance_rescale": 0.7}]
    requests = [request(negative_prompt="dogs", **each) for each in options]
    references = [draw_reference(reference, each) for each in requests]
    assert min(distance(references[0], other) for other in references[1:]) > 5 * LIMIT
    replies = draw(pipelines(family), requests)
    assert_match(replies, references)
    assert f"Clip skip: {3 if family == 'sdxl' else 2}," in replies[1]["image"].info["parameters"]


@pytest.mark.parametrize("family", FROM_PICTURES)
def test_image_to_image_with_every_sampler_beside_text_to_image(pipelines, tmp_path, family):
    path, picture = make_picture(tmp_path, 64, 64)
    requests = [request(sampler=name, steps=7, strength=0.6, guidance=0) for name in SAMPLERS]
    requests += [request(steps=10), request(strength=1)]
    reference = load_reference(pipelines(family), FROM_PICTURES[family])
    references = [draw_reference(reference, each, image=picture) for each in requests]
    references.append(draw_reference(load_reference(pipelines(family)), request()))
    replies = draw(pipelines(family), [*(attached(each, path) for each in requests), request()])
    assert_match(replies, references)
    assert replies[0]["meta"]["strength"] == 0.6
    assert "Denoising strength: 0.6," in replies[0]["image"].info["parameters"]


def test_a_picture_gives_the_sides_that_are_left_open(pipelines, tmp_path):
    (path, picture), (photograph, _) = make_picture(tmp_path, 100, 53), make_picture(tmp_path, 800, 200)
    plain = request(strength=0.7)
    asked = [attached(request(strength=0.7, **size), path) for size in [{}, {"width": 48}, {"width": 32, "height": 64}]]
    replies = draw(pipelines("sdxl"), [*asked, attached(plain, photograph)])
    assert [reply["image"].size for reply in replies] == [(96, 48), (48, 24), (32, 64), (128, 32)]
    reference = load_reference(pipelines("sdxl"), FROM_PICTURES["sdxl"])
    assert_match(replies[:1], [draw_reference(reference, plain, image=picture)])


def test_a_large_picture_is_encoded_in_diffusers_tiles(tmp_path):
    plain = {"down_block_types": ["DownBlock2D"] * 4, "up_block_types": ["UpBlock2D"] * 4, "layers_per_block": 1}
    model = make_pipeline(tmp_path / "model", "sd-1.5", **plain, mid_block_type=None)
    make_vae(
        block_out_channels=[4] * 4, norm_num_groups=2, sample_size=256, mid_block_add_attention=False
    ).save_pretrained(model / "vae")
    reference = load_reference(model, FROM_PICTURES["sd-1.5"])
    reference.vae.enable_tiling()
    path, picture = make_picture(tmp_path, 1544, 1536)
    large = request(steps=2, strength=0.5, guidance=0, sampler="euler")
    asked = attached(request(**large["params"], width=1544), path)
    assert_match(draw(model, [asked]), [draw_reference(reference, large, image=picture)])


def test_what_cannot_be_drawn_is_refused_and_costs_no_other(sdxl, tmp_path):
    path, _ = make_picture(tmp_path, 64, 64)
    (tmp_path / "notes.png").write_text("no picture")
    weights = sdxl / "vae/diffusion_pytorch_model.safetensors"
    save_file({name: each.clone() for name, each in load_file(weights).items() if "encoder." not in name}, weights)
    bad = {
        "Attach one": request(strength=0.5),
        "Attach only one": request() | {"attachments": [str(path)] * 2},
        "notes.png": attached(request(), tmp_path / "notes.png"),
        "leaves none of the 3 steps": attached(request(), path),
        "the VAE cannot encode a picture": attached(request(strength=1), path),
        "'clip_skip' can be at most 2": request(clip_skip=3),
        "at most 50 steps": request(sampler="lcm", steps=51),
        "Leave 'timestep_spacing' out": request(sampler="lcm", timestep_spacing="trailing"),
        "would ignore 'true_cfg_scale'": request(true_cfg_scale=2),
    }
    *refused, drawn = draw(sdxl, [*bad.values(), request()])
    for message, reply in zip(bad, refused, strict=True):
        assert message in reply["error"]
    assert "image" in drawn
