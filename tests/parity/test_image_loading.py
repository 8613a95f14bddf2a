"""The layouts in which pipelines are published, and what the engine says of those that it cannot run."""

import json
import os
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from parity import engine, loras
from parity.checkpoints import edit_json
from parity.images import assert_draws_as, distance, draw, load_reference, request
from parity.pipelines import make_vae, vocabulary_and_merges
from parity.texts import AWKWARD, QUESTIONS, extra_prompts, shuffled_texts

UNET = "unet/diffusion_pytorch_model.safetensors"
VAE = "vae/diffusion_pytorch_model.safetensors"
SCHEDULER = "scheduler/scheduler_config.json"


def refusal(model, option="--check-config", **params):
    return engine.check(model, option, json.loads(json.dumps(params, default=str)))["error"]


def edit_tensors(path, edit):
    save_file(edit({name: tensor.clone() for name, tensor in load_file(path).items()}), path, {"format": "pt"})


def use_older_tokenizer_layout(folder):
    vocabulary, merges = vocabulary_and_merges()
    (folder / "tokenizer.json").unlink()
    (folder / "vocab.json").write_text(json.dumps(vocabulary))
    (folder / "merges.txt").write_text("#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in merges))
    ends = {"bos_token": "<|startoftext|>", "eos_token": "<|endoftext|>"}
    special = {role: {"content": token, "normalized": True} for role, token in ends.items()}
    (folder / "special_tokens_map.json").write_text(json.dumps(special))


@pytest.mark.parametrize("older", [False, True])
def test_tokens_are_those_of_transformers(sdxl, older):
    folders = [sdxl / "tokenizer", sdxl / "tokenizer_2"]
    for folder in folders if older else []:
        use_older_tokenizer_layout(folder)
    texts = [*QUESTIONS, *AWKWARD, *shuffled_texts(), *extra_prompts(), "İSTANBUL ΟΔΟΣ"]
    tokenizers = [transformers.CLIPTokenizer.from_pretrained(folder) for folder in folders]
    # transformers 5.17 ignores the older layout's "normalized", and so reads a special token in capitals as text.
    follows_layout = tokenizers[0].added_tokens_decoder[tokenizers[0].eos_token_id].normalized == older
    texts.append("Hi!! <|ENDOFTEXT|> !" if follows_layout else "Hi!! <|endoftext|> !")
    replies = engine.tokenize(sdxl, [{"prompt": text} for text in texts])
    for text, reply in zip(texts, replies, strict=True):
        assert reply["ids"] == [each(text, padding="max_length", truncation=True).input_ids for each in tokenizers]
        assert reply["dropped_tokens"] == max(0, *(len(each(text).input_ids) - 77 for each in tokenizers))


def test_merges_survive_an_editor_but_must_not_be_empty(sd15):
    tokens = engine.tokenize(sd15, [{"prompt": QUESTIONS[0]}])
    use_older_tokenizer_layout(sd15 / "tokenizer")
    merges = sd15 / "tokenizer/merges.txt"
    merges.write_text("\ufeff" + merges.read_text().replace("\n", " \r") + " \r\n")
    assert engine.tokenize(sd15, [{"prompt": QUESTIONS[0]}]) == tokens
    merges.write_text("")
    assert "merges.txt is empty" in refusal(sd15)


def test_the_published_layout_with_old_names(pipelines, sdxl):
    reference = load_reference(pipelines("sdxl"))
    old = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}

    def old_name(name):
        return next((name.replace(new, old[new]) for new in old if new in name), name)

    edit_tensors(sdxl / VAE, lambda tensors: {old_name(name): tensor for name, tensor in tensors.items()})
    edit_tensors(
        sdxl / "text_encoder/model.safetensors",
        lambda tensors: {
            f"text_model.{name}": tensor
            for name, tensor in (tensors | {"embeddings.position_ids": torch.arange(77)[None]}).items()
        },
    )
    use_older_tokenizer_layout(sdxl / "tokenizer")
    use_older_tokenizer_layout(sdxl / "tokenizer_2")
    assert_draws_as(sdxl, reference, [request("A cat!")])


@pytest.mark.parametrize("shard_size", ["1GB", "300KB"])
def test_an_fp16_variant_alone(pipelines, tmp_path, shard_size):
    reference = load_reference(pipelines("sdxl")).to(dtype=torch.float16)
    reference.save_pretrained(tmp_path, variant="fp16", max_shard_size=shard_size)
    assert (len(list(tmp_path.glob("unet/*fp16*.safetensors"))) > 1) == (shard_size == "300KB")
    assert_draws_as(tmp_path, reference.to(dtype=torch.float32), [request()])


def test_the_variant_follows_the_dtype(sdxl):
    (sdxl / "unet/diffusion_pytorch_model.fp16.safetensors").write_text("cut")
    assert engine.check(sdxl, params={"dtype": "fp32"})["kind"] == "image"
    assert "fp16.safetensors" in refusal(sdxl, "--check", dtype="fp16")


def test_check_describes_the_pipeline_without_its_weights(sd15):
    for weights in sd15.glob("*/*.safetensors"):
        weights.unlink()
    facts = {"kind": "image", "scheduler": "PNDMScheduler", "width": 64, "height": 64, "notices": []}
    assert engine.check(sd15, "--check-config").items() >= facts.items()

    edit_json(sd15 / "model_index.json", safety_checker=["stable_diffusion", "StableDiffusionSafetyChecker"])
    edit_json(sd15 / "unet/config.json", _diffusers_version="0.2.2")
    facts = engine.check(sd15, "--check-config")
    assert "safety checker" in facts["notices"][0]
    assert facts["width"] == 512


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("model_index.json", {"_class_name": "FluxFillPipeline"}, "FluxFillPipeline"),
        ("model_index.json", {"text_encoder": ["transformers", "T5EncoderModel"]}, "T5EncoderModel"),
        ("model_index.json", {"add_watermarker": True}, "'add_watermarker'"),
        ("model_index.json", {"scheduler": ["diffusers", "TCDScheduler"]}, "TCDScheduler"),
        ("unet/config.json", {"in_channels": 9}, "'in_channels' in unet/config.json is 9"),
        ("unet/config.json", {"time_cond_proj_dim": 256}, "'time_cond_proj_dim'"),
        ("unet/config.json", {"up_block_types": ["AttnUpBlock2D"] * 3}, "AttnUpBlock2D"),
        ("unet/config.json", {"only_cross_attention": [False, True, False]}, "'only_cross_attention'"),
        ("unet/config.json", {"attention_head_dim": [2, 2]}, "must have 3 entries"),
        ("unet/config.json", {"attention_head_dim": 5}, "multiple of 'attention_head_dim'"),
        ("unet/config.json", {"cross_attention_dim": 64}, "'cross_attention_dim'"),
        ("vae/config.json", {"latents_mean": [0, 0, 0, 1]}, "'latents_mean' in vae/config.json"),
        ("vae/config.json", {"shift_factor": 0.1}, "'shift_factor' in vae/config.json"),
        ("text_encoder_2/config.json", {"hidden_act": "mish"}, 'in text_encoder_2/config.json is "mish"'),
        ("text_encoder/config.json", {"vocab_size": 100}, "knows only 100"),
        (SCHEDULER, {"rescale_betas_zero_snr": True}, "'rescale_betas_zero_snr'"),
        (SCHEDULER, {"prediction_type": "sample"}, "'prediction_type'"),
        (SCHEDULER, {"use_beta_sigmas": True}, "'use_beta_sigmas'"),
    ],
)
def test_a_setting_that_we_lack_is_refused_by_name(sdxl, file, changes, message):
    edit_json(sdxl / file, **changes)
    assert message in refusal(sdxl)


def test_a_sampler_of_ours_stands_in_for_a_scheduler_that_we_lack(sdxl):
    edit_json(sdxl / "model_index.json", scheduler=["diffusers", "UniPCMultistepScheduler"])
    assert "--set sampler=" in refusal(sdxl)
    assert_draws_as(sdxl, load_reference(sdxl), [request(sampler="euler_a")], sampler="euler_a")


def test_damaged_weights_are_named(sdxl):
    whole = (sdxl / UNET).read_bytes()
    os.truncate(sdxl / UNET, len(whole) // 2)
    assert f"{sdxl / UNET} is damaged: it is cut short" in refusal(sdxl, "--check")

    (sdxl / UNET).write_bytes(whole.replace(b'"data_offsets":[0,', b'"data_offsets":[4,'))
    assert "offsets" in refusal(sdxl, "--check")

    (sdxl / UNET).write_bytes(whole)
    edit_tensors(sdxl / UNET, lambda tensors: tensors | {"class_embedding.weight": torch.zeros(2, 2)})
    assert "in unet/, the weights have a tensor 'class_embedding.weight'" in engine.load_error(sdxl)

    edit_tensors(sdxl / UNET, lambda tensors: {name: tensors[name] for name in tensors if name != "conv_in.bias"})
    assert "in unet/, the weights have no tensor 'conv_in.bias'" in refusal(sdxl, "--check")


def test_pickles_and_single_files_are_refused(sdxl, tmp_path):
    (tmp_path / "single").mkdir()
    shutil.copy(sdxl / UNET, tmp_path / "single/sd_xl_base.safetensors")
    assert "single-file checkpoint" in refusal(tmp_path / "single")
    pickle = (sdxl / UNET).rename(sdxl / "unet/diffusion_pytorch_model.bin")
    assert "is a pickle" in refusal(sdxl, "--check")
    assert "is a pickle" in refusal(sdxl, lora=pickle)


def test_a_bad_vae_is_refused(pipelines, tmp_path):
    model = pipelines("sdxl")
    assert "there is no VAE" in refusal(model, vae=tmp_path)
    assert "single file" in refusal(model, vae=model / VAE)
    assert "is no VAE" in refusal(model, vae=model / "text_encoder")
    assert "UNet2DConditionModel" in refusal(model, vae=model / "unet")
    make_vae(latent_channels=16).save_pretrained(tmp_path)
    assert "a latent of the VAE has 16 values" in refusal(model, vae=tmp_path)


def test_a_bad_lora_is_refused_before_the_model_has_weights(pipelines, sdxl, tmp_path):
    own = loras.make_lora(load_reference(sdxl), layers="attn")
    for weights in sdxl.glob("*/*.safetensors"):
        weights.unlink()
    path, _ = loras.save_kohya(tmp_path, own)
    assert engine.check(sdxl, "--check-config", {"lora": str(path)})["kind"] == "image"
    assert "for another model" in refusal(pipelines("sd-1.5"), lora=path)

    name = "lora_unet_middle_block_1_transformer_blocks_0_attn1_to_q"
    edit_tensors(path, lambda tensors: {key: tensors[key] for key in tensors if key != f"{name}.lora_up.weight"})
    assert "lacks one of the two matrices" in refusal(sdxl, lora=path)
    edit_tensors(path, lambda tensors: tensors | {f"{name}.dora_scale": torch.ones(4)})
    assert "DoRA" in refusal(sdxl, lora=path)

    path, _ = loras.save_diffusers(tmp_path, [loras.Change("unet", "single_blocks.0", own[0].down, own[0].up)])
    assert "1 of its 1 layers are not in this model" in refusal(sdxl, lora=path)
    assert "no part of a LoRA" in refusal(sdxl, lora=pipelines("sdxl") / VAE)
    assert "no LoRA to scale" in refusal(sdxl, lora_scale=0.5)


def test_force_upcast_saves_a_vae_that_overflows_in_fp16(sdxl):
    def amplify(tensors):
        return tensors | {"decoder.conv_in.weight": tensors["decoder.conv_in.weight"] * 10_000}

    edit_tensors(sdxl / VAE, amplify)
    (exact,) = draw(sdxl, [request()])
    (upcast,) = draw(sdxl, [request()], {"dtype": "fp16"})
    assert distance(exact["image"], upcast["image"]) < 20

    edit_json(sdxl / "vae/config.json", force_upcast=False)
    (overflowed,) = draw(sdxl, [request()], {"dtype": "fp16"})
    assert "not finite" in overflowed["error"]
    assert "files" not in overflowed


def test_probe_describes_the_device_or_says_why_not(monkeypatch):
    def probe(device):
        done, (facts,) = engine.run("--probe", env={**os.environ, "PROMPTHERD_CONFIG": json.dumps({"device": device})})
        assert done.returncode == (1 if "error" in facts else 0)
        return facts

    facts = probe(engine.DEVICE)
    assert facts["device"] == engine.DEVICE
    assert facts["memory_bytes"] >= facts["free_memory_bytes"] > 0
    assert facts.keys() >= {"name", "libtorch", "cuda"}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "cannot use the GPU" in probe("cuda")["error"]
