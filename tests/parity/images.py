"""Draws the same requests with promptherd-engine and with diffusers."""

import json
import tempfile
from pathlib import Path

import diffusers
import numpy as np
import torch
from PIL import Image

from parity import engine

diffusers.logging.set_verbosity_error()
diffusers.logging.disable_progress_bar()

LIMIT = 2  # Of 255, in any channel of any pixel.
SAMPLERS = {
    "euler": ("EulerDiscreteScheduler", {"use_karras_sigmas": False}),
    "euler_karras": ("EulerDiscreteScheduler", {"use_karras_sigmas": True}),
    "euler_a": ("EulerAncestralDiscreteScheduler", {}),
    "ddim": ("DDIMScheduler", {}),
    "pndm": ("PNDMScheduler", {}),
    "dpmpp_2m": ("DPMSolverMultistepScheduler", {"use_karras_sigmas": False}),
    "dpmpp_2m_karras": ("DPMSolverMultistepScheduler", {"use_karras_sigmas": True}),
    "lcm": ("LCMScheduler", {}),
}
DIFFUSERS_NAMES = {"steps": "num_inference_steps", "guidance": "guidance_scale"}


def request(prompt="a cat", seed=7, **params):
    return {"prompt": prompt, "seed": seed, "params": {"steps": 3} | params}


def attached(request, path):
    return request | {"attachments": [str(path)]}


def make_picture(folder, width, height):
    """Smooth, as a photograph is. Returns its file too."""
    colours = np.random.default_rng(width).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    picture = Image.fromarray(colours).resize((width, height))
    picture.save(path := folder / f"{width}x{height}.png")
    return path, picture


def declared_defaults(model):
    """Those that the server gives to a new campaign."""
    return {each["name"]: each["default_value"] for each in engine.check(model, "--check-config")["tasks"]["image"]}


def draw(model, requests, config=None, **campaign):
    """The replies of a fresh engine, in the order of `requests`. Each has its file as `image`, if it has one."""
    with tempfile.TemporaryDirectory() as scratch:
        lines = [{"id": str(number), "dir": f"{scratch}/{number}"} | each for number, each in enumerate(requests)]
        for line in lines:
            Path(scratch, line["id"]).mkdir()
        params = json.loads(json.dumps(campaign, default=str))
        done, replies = engine.run(lines=lines, env=engine.environment(model, params=params, **config or {}))
        assert done.returncode == 0, done.stderr
        replies = sorted(replies[1:], key=lambda reply: int(reply["id"]))
        assert [reply["id"] for reply in replies] == [line["id"] for line in lines]
        for reply in replies:
            for name in reply.get("files", []):
                reply["image"] = Image.open(Path(scratch, reply["id"], name))
                reply["image"].load()
    return replies


def load_reference(model, kind=diffusers.DiffusionPipeline, **parts):
    pipeline = kind.from_pretrained(model, low_cpu_mem_usage=False, **parts)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(dtype=torch.float32)


def draw_reference(pipeline, request, **inputs):
    params = {DIFFUSERS_NAMES.get(name, name): value for name, value in request["params"].items()}
    own = pipeline.scheduler
    if sampler := params.pop("sampler", None):
        name, settings = SAMPLERS[sampler]
        pipeline.scheduler = getattr(diffusers, name).from_config(own.config, **settings)
    if spacing := params.pop("timestep_spacing", None):
        pipeline.scheduler = pipeline.scheduler.from_config(pipeline.scheduler.config, timestep_spacing=spacing)
    if "negative_prompt_embeds" in inputs:
        params.pop("negative_prompt", None)
    params.pop("long_prompts", None)
    prompt = None if "prompt_embeds" in inputs else request["prompt"]
    generator = torch.Generator("cpu").manual_seed(request["seed"])
    (image,) = pipeline(prompt, generator=generator, **params | inputs).images
    pipeline.scheduler = own
    assert np.asarray(image).std(axis=(0, 1)).min() > 10, "a flat image would match anything"
    return image


def distance(one, other):
    assert one.size == other.size
    return int(np.abs(np.asarray(one, dtype=int) - np.asarray(other, dtype=int)).max())


def assert_match(replies, references):
    assert [reply["error"] for reply in replies if "error" in reply] == []
    distances = [distance(reply["image"], image) for reply, image in zip(replies, references, strict=True)]
    assert max(distances) <= LIMIT, distances


def assert_draws_as(model, pipeline, requests, **campaign):
    assert_match(draw(model, requests, **campaign), [draw_reference(pipeline, each) for each in requests])
