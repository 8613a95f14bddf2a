"""FLUX.1's real widths on the CPU, beside diffusers."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import same_images
from bench.findings import Finding, Mark
from bench.images import diffusers_loop, draw_with_engine, image_dtype, image_requests
from bench.models import random_model
from bench.race import OURS, Race

PLAIN = "diffusers as it comes"


def run(race: Race) -> Iterator[Finding]:
    model, side = random_model("shallow-flux"), 16 * max(2, round(12 * race.scale**0.5))
    requests = image_requests(1, side, race.sized(2))
    # With another prompt, since the engine would remember what its text encoders made of the same.
    warm_up = [each | {"prompt": "A dog"} for each in image_requests(1, 32, steps=1)]
    dtype = image_dtype(race, model)
    plain = diffusers_loop(race, model, requests, warm_up)
    contenders = {OURS: partial(draw_with_engine, race, model, requests, warm_up), PLAIN: plain.run}
    race.run(contenders, rounds=2, agree=same_images(dtype))
    yield from race.speed_up(f"In {dtype}, beside diffusers as it comes", PLAIN, Mark("at least", 1.5))
