"""Any text-to-image pipeline of diffusers as an engine:

    promptherd run cats.txt --command 'python3 examples/diffusers_engine.py MODEL' --set steps=4 --out cats/

It takes `steps`, `guidance`, `width`, `height`, `negative_prompt`, `format`, `dtype` and `batch_size`. Any other
parameter goes to the pipeline under its own name.
"""

import inspect
import sys

import torch
from diffusers import DiffusionPipeline

from promptherd import engine

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
NAMES = {"steps": "num_inference_steps", "guidance": "guidance_scale"}

config = engine.config()
torch.set_num_threads(config.threads or torch.get_num_threads())
dtype = DTYPES[config.dtype or ("fp16" if config.device == "cuda" else "fp32")]
pipeline = DiffusionPipeline.from_pretrained(sys.argv[1], torch_dtype=dtype).to(config.device)
pipeline.set_progress_bar_config(disable=True)


def draw(batch: list[engine.Request]) -> list[engine.Answer]:
    params = batch[0].params  # The same for all of a batch.
    options = {NAMES.get(name, name): params[name] for name in params.keys() - {"format", "dtype", "batch_size"}}
    for name in options.keys() - inspect.signature(pipeline.__call__).parameters.keys():
        raise engine.Refusal(f"{type(pipeline).__name__} has no parameter '{name}'.")
    if options.get("negative_prompt") is not None:
        options["negative_prompt"] = [options["negative_prompt"]] * len(batch)
    # With a generator each, an image does not depend on what else is in the batch.
    generators = [torch.Generator().manual_seed(request.seed) for request in batch]
    return list(pipeline(prompt=[request.prompt for request in batch], generator=generators, **options).images)


engine.serve_batches(draw, size=config.params.get("batch_size", 4))
