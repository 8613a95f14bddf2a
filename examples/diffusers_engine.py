"""Any text-to-image pipeline of diffusers as an engine. `--engine diffusers` runs this, and so may a command:

    promptherd run cats.txt --command 'python3 examples/diffusers_engine.py MODEL' --set steps=4 --out cats/

It takes `steps`, `guidance`, `width`, `height`, `negative_prompt`, `format`, `dtype` and `batch_size`. Any other
parameter goes to the pipeline under its own name.
"""

import inspect
import sys
from pathlib import Path
from typing import Any

import torch
from diffusers import DiffusionPipeline

from promptherd import engine

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
NAMES = {"steps": "num_inference_steps", "guidance": "guidance_scale"}

config = engine.config()
torch.set_num_threads(config.threads or torch.get_num_threads())
# The pipelines with a UNet were trained in fp16. The later ones overflow in it.
quickest = "fp16" if "unet" in DiffusionPipeline.load_config(sys.argv[1]) else "bf16"
loading = {"torch_dtype": DTYPES[config.dtype or (quickest if config.device == "cuda" else "fp32")]}
if (weights := list(Path(sys.argv[1]).glob("*/*.safetensors"))) and all(".fp16" in file.name for file in weights):
    loading["variant"] = "fp16"
if config.device == "cuda" and torch.cuda.device_count() > 1:
    pipeline = DiffusionPipeline.from_pretrained(sys.argv[1], **loading, device_map="balanced")
else:
    pipeline = DiffusionPipeline.from_pretrained(sys.argv[1], **loading).to(config.device)
pipeline.set_progress_bar_config(disable=True)


def report_step(_pipeline: Any, _step: int, _timestep: Any, tensors: dict[str, Any]) -> dict[str, Any]:
    engine.progress()
    return tensors


def draw(batch: list[engine.Request]) -> list[engine.Answer]:
    params = batch[0].params  # The same for all of a batch.
    options = {NAMES.get(name, name): params[name] for name in params.keys() - {"format", "dtype", "batch_size"}}
    known = inspect.signature(pipeline.__call__).parameters.keys()
    for name in options.keys() - known:
        raise engine.Refusal(f"{type(pipeline).__name__} has no parameter '{name}'.")
    if "callback_on_step_end" in known:
        options["callback_on_step_end"] = report_step
    if options.get("negative_prompt") is not None:
        options["negative_prompt"] = [options["negative_prompt"]] * len(batch)
    # With a generator each, an image does not depend on what else is in the batch.
    generators = [torch.Generator().manual_seed(request.seed) for request in batch]
    return list(pipeline(prompt=[request.prompt for request in batch], generator=generators, **options).images)


engine.serve_batches(draw, size=config.params.get("batch_size") or 4, dtype=loading["torch_dtype"])
