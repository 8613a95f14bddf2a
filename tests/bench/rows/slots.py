"""How full a stand-in for an inference server is kept, and how many short requests one worker passes."""

import json
import random
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from urllib.request import urlopen

from bench.agreement import equal
from bench.campaigns import numbered_prompts, run_campaign
from bench.findings import Finding, Mark
from bench.places import fresh_herd
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial
from stand_ins import INFERENCE_SERVER, server_log

SLOTS = 256
SERVER = f"{INFERENCE_SERVER} --port {{port}} --quiet --slots {SLOTS}"
FULL, SHORT = f"{OURS}, mixed lengths", f"{OURS}, short"


def busy_percent(history: list[tuple[float, int]]) -> float:
    """From the first request until the last one has a slot. `history` has the busy slots after each change."""
    steps = list(pairwise(history))
    end = max(time for (_, before), (time, after) in steps if after > before)
    busy = sum((later - time) * count for (time, count), (later, _) in steps if later <= end)
    return 100 * busy / (SLOTS * (end - history[0][0]))


def keep_full(lengths: list[int]) -> Trial:
    with fresh_herd() as herd:
        prompts = [f"tokens {length}" for length in lengths]
        campaign = run_campaign(herd.serve(), prompts, server=SERVER + " --token-seconds 0.005")
        (start,) = server_log(herd, "started")
        with urlopen(f"http://127.0.0.1:{start['port']}/history") as reply:
            history = json.load(reply)
        equal([len(result["text"]) for result in herd.results(campaign)], lengths)
    return Trial({"busy_percent": busy_percent(history)})


def pass_on(prompts: list[str]) -> Trial:
    with fresh_herd() as herd:
        run_campaign(herd.serve(), ["warm up"], server=SERVER)
        stopwatch = Stopwatch()
        campaign = run_campaign(herd, prompts, server=SERVER)
        figures = stopwatch.read()
        equal([result["text"] for result in herd.results(campaign)], [prompt.upper() for prompt in prompts])
    return Trial(figures | {"rate": len(prompts) / figures["seconds"]})


def run(race: Race) -> Iterator[Finding]:
    draw = random.Random(0)
    lengths = [round(10 * 100 ** draw.random()) for _ in range(race.sized(10_000, least=2 * SLOTS))]
    race.run({FULL: partial(keep_full, lengths), SHORT: partial(pass_on, numbered_prompts(race.sized(50_000)))}, 2)
    yield Finding("Busy slots, until the queue is empty", race.values(FULL, "busy_percent"), "%", Mark("at least", 97))
    yield Finding("Short requests a second", race.values(SHORT, "rate"), "", Mark("at least", 5000), race.times(SHORT))
