"""SDXL's real widths on the CPU, beside diffusers."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import same_images
from bench.findings import Finding, Mark
from bench.images import TUNED, diffusers_loop, draw_with_engine, image_dtype, image_requests
from bench.models import random_model
from bench.race import OURS, Race

PLAIN, BEST = "diffusers as it comes", "diffusers tuned"


def run(race: Race) -> Iterator[Finding]:
    model, side = random_model("shallow-sdxl"), 32 * max(2, round(8 * race.scale**0.5))
    requests, warm_up = image_requests(1, side, race.sized(4)), image_requests(1, side, steps=1)
    dtype = image_dtype(race, model)
    plain, best = (diffusers_loop(race, model, requests, warm_up) for _ in range(2))
    best.tune(BEST, {"dtype": [dtype], TUNED: [True, False]}, requests=warm_up)
    contenders = {OURS: partial(draw_with_engine, race, model, requests, warm_up), PLAIN: plain.run, BEST: best.run}
    race.run(contenders, rounds=2, agree=same_images(dtype))
    mark = Mark("at least", 3 if dtype == "bf16" else 1.8)
    yield from race.speed_up(f"In {dtype}, beside diffusers as it comes", PLAIN, mark)
    yield from race.speed_up(f"Beside diffusers tuned, in {dtype}", BEST, Mark("at least", 1.15))
