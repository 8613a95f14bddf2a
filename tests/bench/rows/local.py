"""200 images of the tiny SDXL on the local pool, beside a hand-written diffusers loop."""

import contextlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.agreement import same_images
from bench.engine import Message
from bench.findings import Finding, Mark
from bench.images import TUNED, diffusers_loop, exported_images, image_dtype, image_requests, run_command
from bench.models import random_model
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial
from harness import Herd


def draw_on_local_pool(race: Race, model: Path, requests: list[Message]) -> Trial:
    with contextlib.closing(Herd(race.new_folder())) as herd:
        command, stopwatch = run_command(herd.folder, model, requests), Stopwatch()
        herd.cli(*command)
        return Trial(stopwatch.read(), exported_images(herd.folder))


def run(race: Race) -> Iterator[Finding]:
    model, requests = random_model("tiny-sdxl"), image_requests(race.sized(200))
    dtype = image_dtype(race, model)
    loop = diffusers_loop(race, model, requests, [])
    choices = {"batch size": [10, 25, 50, 100], TUNED: [False, True], "dtype": sorted({dtype, "fp32"})}
    short = image_requests(race.sized(100), steps=5)
    loop.tune("diffusers", choices, requests=short, warm_up=short[:1])
    contenders = {
        OURS: partial(draw_on_local_pool, race, model, requests),
        "diffusers": partial(loop.run, with_start_up=True),
    }
    race.run(contenders, rounds=2, agree=same_images(dtype))
    yield from race.speed_up("Beside a diffusers loop, with start-up", "diffusers", Mark("over", 1))
