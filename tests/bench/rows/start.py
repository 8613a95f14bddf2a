"""From an engine's start to its first image of the tiny SDXL, beside Python."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import same_images
from bench.findings import Finding, Mark
from bench.images import diffusers_loop, draw_with_engine, image_dtype, image_requests
from bench.models import random_model
from bench.race import OURS, Race


def run(race: Race) -> Iterator[Finding]:
    model, requests = random_model("tiny-sdxl"), image_requests(1)
    # These first runs also fill the file cache.
    dtype = image_dtype(race, model)
    python = diffusers_loop(race, model, requests, [])
    python.tune("diffusers", {"dtype": sorted({dtype, "fp32"})})
    contenders = {
        OURS: partial(draw_with_engine, race, model, requests, []),
        "diffusers": partial(python.run, with_start_up=True),
    }
    race.run(contenders, rounds=3, agree=same_images(dtype))
    yield from race.speed_up("Beside diffusers", "diffusers", Mark("at least", 4))
