"""`python -m bench.random_models NAME FOLDER` writes a model with random weights, as slow to run as trained ones."""

import json
import sys
from functools import partial
from pathlib import Path

import diffusers
import torch
import transformers

from parity import checkpoints, pipelines

# Where SDXL base 1.0 differs from the tests' tiny one.
UNET = pipelines.SDXL_UNET | {
    "sample_size": 128,
    "block_out_channels": [320, 640, 1280],
    "attention_head_dim": [5, 10, 20],
    "cross_attention_dim": 768 + 1280,
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 1280 + 6 * 256,
}
VAE = {
    "sample_size": 1024,
    "block_out_channels": [128, 256, 512, 512],
    "layers_per_block": 2,
    "norm_num_groups": 32,
    "scaling_factor": 0.13025,
}
LLAMA_8B = {
    "vocab_size": 128_256,
    "hidden_size": 4096,
    "intermediate_size": 14_336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
# But for an output layer of its own: a tied random one only repeats its input.
SMOLLM2 = {
    "vocab_size": 49_152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
}
# A processor takes minutes to draw billions of numbers.
QUICKEST = "cuda" if torch.cuda.is_available() else "cpu"


def text_encoder(kind: type, width: int, layers: int, activation: str) -> torch.nn.Module:
    sizes = {"hidden_size": width, "projection_dim": width, "intermediate_size": 4 * width}
    shape = {"num_hidden_layers": layers, "num_attention_heads": width // 64, "hidden_act": activation}
    config = transformers.CLIPTextConfig(**sizes, **shape, bos_token_id=0, pad_token_id=1, eos_token_id=2)
    with torch.device(QUICKEST):
        return pipelines.randomize(kind(config))


def make_sdxl(folder: Path, unet_layers: list[int], encoder_layers: tuple[int, int]) -> None:
    """With the real widths, stored in fp16 as the published one is."""
    torch.manual_seed(0)
    with torch.device("meta"):
        unet = diffusers.UNet2DConditionModel(**UNET | {"transformer_layers_per_block": unet_layers})
    diffusers.StableDiffusionXLPipeline(
        unet=pipelines.randomize(unet.to_empty(device=QUICKEST), gain=0.8).half(),
        vae=pipelines.make_vae(**VAE).half(),
        text_encoder=text_encoder(transformers.CLIPTextModel, 768, encoder_layers[0], "quick_gelu").half(),
        text_encoder_2=text_encoder(transformers.CLIPTextModelWithProjection, 1280, encoder_layers[1], "gelu").half(),
        tokenizer=pipelines.make_tokenizer("<|endoftext|>"),
        tokenizer_2=pipelines.make_tokenizer("!"),
        scheduler=diffusers.EulerDiscreteScheduler(**pipelines.BETAS, timestep_spacing="leading"),
    ).save_pretrained(folder)


def make_flux(folder: Path) -> None:
    """FLUX.1-dev's real widths, in bf16 as it is published, with 3 of its 57 blocks and 1 of T5's 24 layers."""
    torch.manual_seed(0)
    with torch.device("meta"):
        transformer = diffusers.FluxTransformer2DModel(num_layers=1, num_single_layers=2, guidance_embeds=True)
    diffusers.FluxPipeline(
        transformer=pipelines.randomize(transformer.to_empty(device=QUICKEST), gain=0.8).bfloat16(),
        vae=pipelines.make_vae(**VAE | pipelines.FLUX_VAE).bfloat16(),
        text_encoder=text_encoder(transformers.CLIPTextModel, 768, 2, "quick_gelu").bfloat16(),
        text_encoder_2=pipelines.make_t5(d_model=4096, d_kv=64, d_ff=10_240, num_layers=1, num_heads=64).bfloat16(),
        tokenizer=pipelines.make_tokenizer("<|endoftext|>"),
        tokenizer_2=pipelines.make_t5_tokenizer(),
        scheduler=pipelines.make_flux_scheduler("dev"),
    ).save_pretrained(folder)


def make_llama(folder: Path, sizes: dict[str, int]) -> None:
    """The tests' tiny checkpoint gives the tokenizer. Its weights are so large that 16 bits would agree on nothing."""
    checkpoints.make_checkpoint(folder, "llama3")
    (folder / "chat_template.jinja").write_text("{{ messages[0].content }}")
    settings = json.loads((folder / "config.json").read_text()) | sizes | {"max_position_embeddings": 2048}
    del settings["head_dim"]
    with torch.device(QUICKEST):
        model = transformers.AutoModelForCausalLM.from_config(
            transformers.LlamaConfig(**settings), dtype=torch.bfloat16
        )
    model.save_pretrained(folder)


MAKERS = {
    "tiny-sdxl": pipelines.make_tiny_sdxl,
    "shallow-sdxl": partial(make_sdxl, unet_layers=[1, 2, 2], encoder_layers=(2, 2)),
    "full-sdxl": partial(make_sdxl, unet_layers=[1, 2, 10], encoder_layers=(12, 32)),
    "shallow-flux": make_flux,
    "tiny-llama": partial(make_llama, sizes={}),
    "llama-8b": partial(make_llama, sizes=LLAMA_8B),
    "smollm2": partial(make_llama, sizes=SMOLLM2),
}

if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    MAKERS[sys.argv[1]](Path(sys.argv[2]))
