"""For scripts/gpu-check: the whole SDXL at 1024x1024 in 30 steps, beside diffusers. On the CPU, the tiny one."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import same_images
from bench.findings import Finding, Mark
from bench.images import TUNED, diffusers_loop, draw_with_engine, image_dtype, image_requests
from bench.models import random_model
from bench.race import OURS, Race


def run(race: Race) -> Iterator[Finding]:
    on_gpu = race.device == "cuda"
    name, side, steps = ("full-sdxl", 1024, 30) if on_gpu else ("tiny-sdxl", 64, 4)
    model, count = random_model(name), race.sized(8)
    requests, warm_up = image_requests(count, side, steps), image_requests(count, side, steps=3)
    dtype = image_dtype(race, model)
    loop = diffusers_loop(race, model, requests, warm_up)
    choices = {"dtype": [dtype], TUNED: [True, False], "batch size": [1, 2, 4, 8]}
    loop.tune("diffusers", choices, requests=image_requests(count, side, steps // 3))
    contenders = {OURS: partial(draw_with_engine, race, model, requests, warm_up), "diffusers": loop.run}
    race.run(contenders, rounds=2, agree=same_images(dtype))
    what, each = f"An image of {side}x{side} in {steps} steps", [seconds / count for seconds in race.values(OURS)]
    yield Finding(what, each, "s", Mark("under", 1.5) if on_gpu else None, "The mark is an H100's" * on_gpu)
    yield from race.speed_up(f"Beside diffusers, in {dtype}", "diffusers", Mark("over", 1) if on_gpu else None)
