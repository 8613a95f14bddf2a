"""Random LoRAs in each published naming. diffusers needs PEFT to load one, so the reference merges them by hand."""

import json
import re
from dataclasses import dataclass

import torch
from safetensors.torch import save_file

PARTS = ["unet", "transformer", "text_encoder", "text_encoder_2"]
RANK = 2
ALPHA = 3
ORIGINAL_NAMES = {
    "conv_in": "input_blocks.0.0",
    "conv_out": "out.2",
    "time_embedding.linear_1": "time_embed.0",
    "time_embedding.linear_2": "time_embed.2",
    "add_embedding.linear_1": "label_emb.0.0",
    "add_embedding.linear_2": "label_emb.0.2",
}
ORIGINAL_RESNET = {
    "conv1": "in_layers.2",
    "conv2": "out_layers.3",
    "time_emb_proj": "emb_layers.1",
    "conv_shortcut": "skip_connection",
}


@dataclass
class Change:
    part: str
    layer: str
    down: torch.Tensor
    up: torch.Tensor


def make_lora(pipeline, layers="", parts=PARTS):
    """Changes every linear and convolutional layer whose name matches `layers`."""
    torch.manual_seed(0)
    lora = []
    for part in parts:
        for name, module in getattr(pipeline, part).named_modules() if hasattr(pipeline, part) else []:
            if isinstance(module, torch.nn.Linear | torch.nn.Conv2d) and re.search(layers, name):
                out, *rest = module.weight.shape
                down = torch.randn(RANK, *rest) * module.weight[0].numel() ** -0.5
                up = torch.randn(out, RANK, *[1] * (len(rest) - 1)) * 0.15
                lora.append(Change(part, name, down.half(), up.half()))
    return lora


def merge(pipeline, lora, factor):
    with torch.no_grad():
        for change in lora:
            weight = getattr(pipeline, change.part).get_submodule(change.layer).weight
            weight += factor * (change.up.float().flatten(1) @ change.down.float().flatten(1)).view(weight.shape)
    return pipeline


def published_name(change):
    lacks_prefix = change.layer.startswith("encoder.layers.")
    return "text_model." * lacks_prefix + change.layer


def original_name(layer):
    """In Stability's own code, for a UNet of two layers to a level whose upsamplers follow a transformer."""
    if layer in ORIGINAL_NAMES:
        return ORIGINAL_NAMES[layer]
    way, level, kind, number, rest = re.fullmatch(r"(\w+?)_blocks?\.(?:(\d)\.)?(\w+)\.(\d)\.(.*)", layer).groups()
    number, rest, attends = int(number), ORIGINAL_RESNET.get(rest, rest), int(kind == "attentions")
    if way == "mid":
        return f"middle_block.{attends or 2 * number}.{rest}"
    first = 3 * int(level)
    return {
        "downsamplers": f"input_blocks.{first + 3}.0.op",
        "upsamplers": f"output_blocks.{first + 2}.2.conv",
    }.get(kind) or (
        f"input_blocks.{first + number + 1}.{attends}.{rest}"
        if way == "down"
        else f"output_blocks.{first + number}.{attends}.{rest}"
    )


def save(path, lora, names_of, metadata=None):
    """names_of(change) gives the names of its two matrices, and perhaps that of its alpha."""
    tensors = {}
    for change in lora:
        tensors |= dict(zip(names_of(change), [change.down, change.up, torch.tensor(ALPHA)], strict=False))
    save_file(tensors, path, metadata)
    return path


# Each of these returns the path to give the engine, and the factor that the file implies.


def save_diffusers(folder, lora, metadata=None):
    def names_of(change):
        return [f"{change.part}.{published_name(change)}.lora_{side}.weight" for side in "AB"]

    return save(folder / "pytorch_lora_weights.safetensors", lora, names_of, metadata), 1


def save_diffusers_with_settings(folder, lora):
    settings = {f"{part}.{key}": value for part in PARTS for key, value in [("r", RANK), ("lora_alpha", ALPHA)]}
    save_diffusers(folder, lora, {"lora_adapter_metadata": json.dumps(settings)})
    return folder, ALPHA / RANK


def save_peft(folder, lora):
    def names_of(change):
        return [f"base_model.model.{change.layer}.lora_{side}.weight" for side in "AB"]

    (folder / "adapter_config.json").write_text(json.dumps({"r": RANK, "lora_alpha": ALPHA, "use_rslora": True}))
    save(folder / "adapter_model.safetensors", lora, names_of)
    return folder, ALPHA / RANK**0.5


def save_processors(folder, lora):
    def names_of(change):
        attention, projection = change.layer.removesuffix(".0").rsplit(".", 1)
        return [f"{attention}.processor.{projection}_lora.{side}.weight" for side in ["down", "up"]]

    return save(folder / "old.safetensors", lora, names_of), 1


def save_kohya(folder, lora):
    xl = any(change.part == "text_encoder_2" for change in lora)
    prefixes = {"unet": "unet", "text_encoder": "te1" if xl else "te", "text_encoder_2": "te2"}

    def names_of(change):
        layer = original_name(change.layer) if xl and change.part == "unet" else published_name(change)
        stem = f"lora_{prefixes[change.part]}_{layer.replace('.', '_')}"
        return [f"{stem}.lora_down.weight", f"{stem}.lora_up.weight", f"{stem}.alpha"]

    return save(folder / "kohya.safetensors", lora, names_of), ALPHA / RANK


# The layers of Black Forest Labs' own code, and those of diffusers that each one joins.
FLUX_OUTSIDE = {
    "img_in": ["x_embedder"],
    "txt_in": ["context_embedder"],
    "final_layer.linear": ["proj_out"],
    "final_layer.adaLN_modulation.1": ["norm_out.linear"],
    **{
        f"{theirs}_in.{side}_layer": [f"time_text_embed.{ours}_embedder.linear_{number}"]
        for theirs, ours in [("time", "timestep"), ("vector", "text"), ("guidance", "guidance")]
        for number, side in [(1, "in"), (2, "out")]
    },
}
FLUX_DOUBLE = {
    "img_mod.lin": ["norm1.linear"],
    "txt_mod.lin": ["norm1_context.linear"],
    "img_attn.qkv": ["attn.to_q", "attn.to_k", "attn.to_v"],
    "txt_attn.qkv": ["attn.add_q_proj", "attn.add_k_proj", "attn.add_v_proj"],
    "img_attn.proj": ["attn.to_out.0"],
    "txt_attn.proj": ["attn.to_add_out"],
    "img_mlp.0": ["ff.net.0.proj"],
    "img_mlp.2": ["ff.net.2"],
    "txt_mlp.0": ["ff_context.net.0.proj"],
    "txt_mlp.2": ["ff_context.net.2"],
}
FLUX_SINGLE = {
    "modulation.lin": ["norm.linear"],
    "linear1": ["attn.to_q", "attn.to_k", "attn.to_v", "proj_mlp"],
    "linear2": ["proj_out"],
}


def join_for_flux(lora):
    """The same LoRA for the original layers. It gives the layers that one joins the same first matrix, in place."""
    groups = dict(FLUX_OUTSIDE)
    for number in range(9):
        for theirs, ours, layers in [("double", "", FLUX_DOUBLE), ("single", "single_", FLUX_SINGLE)]:
            for name, parts in layers.items():
                groups[f"{theirs}_blocks.{number}.{name}"] = [f"{ours}transformer_blocks.{number}.{x}" for x in parts]
    own = {change.layer: change for change in lora if change.part == "transformer"}
    joined = [change for change in lora if change.part != "transformer"]
    for name, layers in groups.items():
        if changes := [own[layer] for layer in layers if layer in own]:
            for change in changes:
                change.down = changes[0].down
            ups = changes[0].up.chunk(2)[::-1] if "adaLN" in name else [change.up for change in changes]
            joined.append(Change("transformer", name, changes[0].down, torch.cat(ups)))
    return joined


def save_kohya_for_flux(folder, lora):
    prefixes = {"transformer": "unet", "text_encoder": "te1", "text_encoder_2": "te3"}

    def names_of(change):
        stem = f"lora_{prefixes[change.part]}_{published_name(change).replace('.', '_')}"
        return [f"{stem}.lora_down.weight", f"{stem}.lora_up.weight", f"{stem}.alpha"]

    return save(folder / "kohya.safetensors", join_for_flux(lora), names_of), ALPHA / RANK


def save_for_comfyui(folder, lora):
    def names_of(change):
        return [f"diffusion_model.{change.layer}.lora_{side}.weight" for side in "AB"]

    return save(folder / "comfy.safetensors", join_for_flux(lora), names_of), 1
