"""A hand-written diffusers loop. Without settings, it is diffusers as it comes: fp32, and one image at a time."""

import functools
from pathlib import Path
from typing import Any

import torch
from diffusers import DiffusionPipeline, FluxPipeline

from bench.peers.job import Job, Measured, Settings, serve
from bench.peers.pytorch import DTYPES
from bench.processes import Stopwatch


def load(model: str, device: str = "cpu", dtype: str = "fp32", tuned: bool = False) -> DiffusionPipeline:
    pipeline = DiffusionPipeline.from_pretrained(model, torch_dtype=DTYPES[dtype]).to(device)
    pipeline.set_progress_bar_config(disable=True)
    torch.backends.cudnn.benchmark = tuned
    if tuned:
        pipeline.fuse_qkv_projections()
        for network in (pipeline.unet, pipeline.vae):
            network.to(memory_format=torch.channels_last)
    return pipeline


def draw(pipeline: DiffusionPipeline, batch: list[dict[str, Any]], folder: Path) -> list[Path]:
    params = batch[0]["params"]
    shape = (1, pipeline.vae.config.latent_channels, params["height"] // 8, params["width"] // 8)
    # Drawn in 16 bits, a seed would give other noise.
    noise = torch.cat([torch.randn(shape, generator=torch.Generator().manual_seed(each["seed"])) for each in batch])
    if isinstance(pipeline, FluxPipeline):  # It takes them in patches.
        noise = torch.pixel_unshuffle(noise, 2).flatten(2).transpose(1, 2)
    images = pipeline(
        [request["prompt"] for request in batch],
        latents=noise.to(pipeline.text_encoder.dtype),
        num_inference_steps=params["steps"],
        width=params["width"],
        height=params["height"],
    ).images
    files = [folder / f"{request['seed']}.png" for request in batch]
    for image, file in zip(images, files, strict=True):
        image.save(file)
    return files


load_once = functools.lru_cache(maxsize=1)(load)


def measure(job: Job, settings: Settings) -> Measured:
    tuned = settings.get("channels-last and fused projections", False)
    pipeline = load_once(job["model"], job["device"], settings.get("dtype", "fp32"), tuned)
    size, requests = settings.get("batch size", 1), job["requests"]
    if job["warm_up"]:
        draw(pipeline, job["warm_up"][:size], Path.cwd())
    stopwatch, files = Stopwatch(), []
    for first in range(0, len(requests), size):
        files += draw(pipeline, requests[first : first + size], Path.cwd())
    return stopwatch.read(), files


if __name__ == "__main__":
    serve(measure)
