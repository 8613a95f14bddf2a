"""Random LoRAs in each published naming. diffusers needs PEFT to load one, so the reference merges them by hand."""

import json
import re
from dataclasses import dataclass

import torch
from safetensors.torch import save_file

PARTS = ["unet", "text_encoder", "text_encoder_2"]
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
    lacks_prefix = change.layer.startswith("encoder.")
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
