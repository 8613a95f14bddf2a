"""For scripts/gpu-check: prompts of 512 tokens with answers of 256, at two sizes. On the CPU, a tiny model."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.agreement import same_completions
from bench.completions import complete_with_engine, text_dtype, transformers_loop, uniform_requests, vllm_batch
from bench.findings import Finding, Mark, ratios
from bench.models import random_model
from bench.race import OURS, Race

# The model, the number of prompts, and the sampled tokens a second that an H100 should reach.
SIZES = {"Llama 3.1 8B": ("llama-8b", 1024, 7_500), "SmolLM2-135M": ("smollm2", 4096, 45_000)}
SAMPLED = {"temperature": 0.6, "top_p": 0.9}  # Llama 3.1's own.
GREEDY = {"temperature": 0}
LOOP_BATCH = 128  # transformers runs one batch, since a second would take just as long.


def rates(race: Race, name: str) -> list[float]:
    return ratios(race.values(name, "completion_tokens"), race.values(name))


def measure(race: Race, size: str, model: Path, count: int, mark: Mark | None) -> Iterator[Finding]:
    length, limit = (512, 256) if race.device == "cuda" else (32, 16)
    sampled, greedy = (uniform_requests(model, count, length, way | {"max_tokens": limit}) for way in (SAMPLED, GREEDY))
    dtype = text_dtype(race, model)
    loop = transformers_loop(race, model, dtype, greedy[:LOOP_BATCH])
    loop.job["settings"] = {"batch size": LOOP_BATCH}
    alike = same_completions(dtype)
    for way, requests, peer in [("sampled", sampled, "vLLM"), ("greedy", greedy, "transformers")]:
        ours, theirs = f"{OURS}, {size}, {way}", f"{peer}, {size}, {way}"
        contenders = {ours: partial(complete_with_engine, race, model, requests)}
        if way == "greedy":
            contenders[theirs] = loop.run
        elif shutil.which("vllm"):
            contenders[theirs] = vllm_batch(race, model, dtype, {"seconds": requests}).run
        race.run(
            contenders, 2, (lambda one, other: alike(one[:LOOP_BATCH], other[:LOOP_BATCH])) if way == "greedy" else None
        )
        yield Finding(f"{size}, {way}, in {dtype}", rates(race, ours), "tokens/s", mark if way == "sampled" else None)
        if theirs in race.trials:
            figures = f"{peer} {min(rates(race, theirs)):,.0f} tokens/s"
            yield Finding(f"Beside {peer}", ratios(rates(race, ours), rates(race, theirs)), "×", None, figures)


def run(race: Race) -> Iterator[Finding]:
    if race.device == "cpu":
        yield from measure(race, "A tiny Llama", random_model("tiny-llama"), race.sized(32), None)
        return
    for size, (name, count, least) in SIZES.items():
        yield from measure(race, size, random_model(name), race.sized(count), Mark("at least", least))
