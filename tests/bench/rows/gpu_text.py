"""For scripts/gpu-check: a Llama of a billion parameters, beside transformers. On the CPU, a tiny one."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import same_completions
from bench.completions import complete_with_engine, text_dtype, text_requests, transformers_loop
from bench.findings import Finding, Mark
from bench.models import random_model
from bench.race import OURS, Race


def run(race: Race) -> Iterator[Finding]:
    on_gpu = race.device == "cuda"
    name, count, limits = ("full-llama", 256, [32, 64, 128, 256]) if on_gpu else ("tiny-llama", 32, [4, 8, 16, 32])
    model, requests = random_model(name), text_requests(race.sized(count), limits)
    dtype = text_dtype(race, model)
    loop = transformers_loop(race, model, dtype, requests)
    loop.tune("transformers", {"batch size": [32, 64, 128, 256]})
    contenders = {OURS: partial(complete_with_engine, race, model, requests), "transformers": loop.run}
    race.run(contenders, rounds=2, agree=same_completions(dtype))
    mark = Mark("at least", 2) if on_gpu else None
    yield from race.speed_up(f"Beside transformers, in {dtype}", "transformers", mark)
