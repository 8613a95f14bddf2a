"""Tiny random diffusers pipelines, with the structure and the scheduler of each published family."""

import functools
import json
import string
from pathlib import Path

import diffusers
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from parity.texts import QUESTIONS

BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear", "steps_offset": 1}
SCHEDULER = BETAS | {"clip_sample": False, "set_alpha_to_one": False, "skip_prk_steps": True}
SDXL_UNET = {
    "block_out_channels": [16, 32, 48],
    "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
    "up_block_types": ["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
    "attention_head_dim": [1, 2, 4],
    "transformer_layers_per_block": [1, 1, 2],
    "use_linear_projection": True,
    "cross_attention_dim": 16 + 32,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 8,
    "projection_class_embeddings_input_dim": 24 + 6 * 8,
}
SD1_UNET = {"block_out_channels": [16, 16, 32, 32], "attention_head_dim": 2, "cross_attention_dim": 16}
SD2_UNET = SD1_UNET | {"attention_head_dim": [1, 2, 4, 4], "use_linear_projection": True, "upcast_attention": True}

# The UNet, the scheduler's class and its settings.
FAMILIES = {
    "sdxl": (SDXL_UNET, "EulerDiscreteScheduler", {"timestep_spacing": "leading"}),
    "sdxl-turbo": (SDXL_UNET, "EulerAncestralDiscreteScheduler", {"timestep_spacing": "trailing"}),
    "sd-1.5": (SD1_UNET, "PNDMScheduler", {}),
    "sd-2.1": (SD2_UNET, "DDIMScheduler", {"prediction_type": "v_prediction"}),
    "sd-turbo": (SD2_UNET | {"upcast_attention": False}, "EulerDiscreteScheduler", {"timestep_spacing": "trailing"}),
}


@functools.cache
def vocabulary_and_merges():
    """Laid out as CLIP's: the bytes, the bytes that end a word, the merges, and the two special tokens."""
    trainee = Tokenizer(models.BPE(end_of_word_suffix="</w>"))
    trainee.pre_tokenizer = pre_tokenizers.Whitespace()
    corpus = [text.lower() for text in QUESTIONS if text.isascii()] + ["a cat"] * 99
    trainee.train_from_iterator(corpus, trainers.BpeTrainer(end_of_word_suffix="</w>", show_progress=False))
    merges = [tuple(merge) for merge in json.loads(trainee.to_str())["model"]["merges"]]
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokens = [*alphabet, *(letter + "</w>" for letter in alphabet), *map("".join, merges)]
    tokens = dict.fromkeys([*tokens, "<|startoftext|>", "<|endoftext|>"])
    return {token: number for number, token in enumerate(tokens)}, merges


def make_tokenizer(pad_token):
    vocabulary, merges = vocabulary_and_merges()
    return transformers.CLIPTokenizer(vocabulary, merges, pad_token=pad_token, model_max_length=77)


def randomize(network, gain=1.0):
    """Fresh networks have norms of 1 and biases of 0, which would hide a mix-up among them."""
    with torch.no_grad():
        for name, tensor in network.named_parameters():
            if tensor.ndim > 1:
                tensor.normal_(std=gain * tensor[0].numel() ** -0.5)
            else:
                tensor.normal_(mean=float(name.endswith("weight")), std=0.1)
    return network.eval()


def make_text_encoder(kind, width, activation):
    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "num_attention_heads": 2, "projection_dim": 24}
    # The published encoders have these token ids too, which are not their tokenizers'.
    ids = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "vocab_size": len(vocabulary_and_merges()[0])}
    encoder = randomize(kind(transformers.CLIPTextConfig(**sizes, **ids, num_hidden_layers=3, hidden_act=activation)))
    # The kinds of GELU differ most well below 0. Working there makes the wrong one show in the image.
    for name, tensor in encoder.state_dict().items():
        if name.endswith("fc1.bias"):
            tensor -= 3
        if name.endswith("fc2.weight"):
            tensor *= 30
    return encoder


def make_vae(**settings):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 4, "up_block_types": ["UpDecoderBlock2D"] * 4}
    sizes = {"block_out_channels": [8, 8, 16, 16], "norm_num_groups": 4, "sample_size": 512}
    return randomize(diffusers.AutoencoderKL(**blocks | sizes | settings), gain=0.8)


def make_pipeline(folder, family, **unet_settings):
    """Writes a pipeline whose images are 64x64 by default."""
    torch.manual_seed(list(FAMILIES).index(family))
    unet, scheduler, settings = FAMILIES[family]
    first_clip = family in ("sd-1.5", "sdxl", "sdxl-turbo")
    unet = diffusers.UNet2DConditionModel(**{"sample_size": 8, "norm_num_groups": 4} | unet | unet_settings)
    parts = {
        "unet": randomize(unet, gain=0.8),
        "scheduler": getattr(diffusers, scheduler)(**BETAS),
        "text_encoder": make_text_encoder(transformers.CLIPTextModel, 16, "quick_gelu" if first_clip else "gelu"),
        "tokenizer": make_tokenizer("<|endoftext|>" if first_clip else "!"),
    }
    if family.startswith("sdxl"):
        pipeline = diffusers.StableDiffusionXLPipeline(
            **parts,
            vae=make_vae(scaling_factor=0.13025),
            text_encoder_2=make_text_encoder(transformers.CLIPTextModelWithProjection, 32, "gelu"),
            tokenizer_2=make_tokenizer("!"),
        )
    else:
        unchecked = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
        pipeline = diffusers.StableDiffusionPipeline(**parts, vae=make_vae(), **unchecked)
    pipeline.save_pretrained(folder)
    # As published: most keys are left to their defaults, and some are for other schedulers.
    config = {"_class_name": scheduler} | SCHEDULER | settings
    (Path(folder) / "scheduler/scheduler_config.json").write_text(json.dumps(config))
    return Path(folder)


FLUX_SIZES = {
    "num_layers": 2,
    "num_single_layers": 3,
    "num_attention_heads": 2,
    "attention_head_dim": 16,
    "axes_dims_rope": [4, 6, 6],
    "joint_attention_dim": 24,
    "pooled_projection_dim": 16,
}
FLUX_VAE = {
    "latent_channels": 16,
    "scaling_factor": 0.3611,
    "shift_factor": 0.1159,
    "use_quant_conv": False,
    "use_post_quant_conv": False,
}
T5_SIZES = {"d_model": 24, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 2}


def make_t5_tokenizer():
    words = sorted({word for text in [*QUESTIONS, "a cat dog"] if text.isascii() for word in text.split()})
    pieces = [(f"▁{word}", -1.0) for word in words] + [(letter, -5.0) for letter in "▁" + string.printable[:94]]
    vocabulary = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *pieces]
    return transformers.T5Tokenizer(vocabulary, extra_ids=0, model_max_length=512)


def make_t5(**sizes):
    config = transformers.T5Config(**sizes, vocab_size=len(make_t5_tokenizer()), feed_forward_proj="gated-gelu")
    encoder = randomize(transformers.T5EncoderModel(config))
    for name, tensor in encoder.state_dict().items():
        if name.endswith("SelfAttention.q.weight"):
            tensor *= config.d_kv**-0.5  # T5 leaves that to its weights.
        if name.endswith("relative_attention_bias.weight"):
            tensor *= 4
    return encoder


def make_flux_scheduler(kind):
    return diffusers.FlowMatchEulerDiscreteScheduler(
        shift=3 if kind == "dev" else 1, use_dynamic_shifting=kind == "dev"
    )


def make_flux(folder, kind, **parts):
    """Writes a FLUX.1 of the kind "dev" or "schnell". Its images are 1024x1024 by default."""
    torch.manual_seed(len(kind))
    t5 = parts.get("text_encoder_2") or make_t5(**T5_SIZES)
    sizes = FLUX_SIZES | {"joint_attention_dim": t5.config.d_model, "guidance_embeds": kind == "dev"}
    own = {
        "transformer": randomize(diffusers.FluxTransformer2DModel(**sizes)),
        "scheduler": make_flux_scheduler(kind),
        "vae": make_vae(**FLUX_VAE),
        "text_encoder": make_text_encoder(transformers.CLIPTextModel, 16, "quick_gelu"),
        "tokenizer": make_tokenizer("<|endoftext|>"),
        "text_encoder_2": t5,
        "tokenizer_2": make_t5_tokenizer(),
    }
    diffusers.FluxPipeline(**own | parts).save_pretrained(folder)
    return Path(folder)


def make_tiny_sdxl(folder) -> Path:
    return make_pipeline(folder, "sdxl")
