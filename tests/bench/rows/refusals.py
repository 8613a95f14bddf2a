"""4,000 prompts that an engine refuses, beside as many that it answers."""

import shlex
import sys
from collections.abc import Iterator
from functools import partial

from bench.campaigns import numbered_prompts
from bench.findings import Finding, Mark
from bench.places import fresh_herd
from bench.processes import Stopwatch, cpu_seconds
from bench.race import OURS, Race, Trial
from harness import ENDED

REFUSING = f"{OURS} refusing"
ANSWERING = f"{OURS} answering"
ENGINE = """
import json, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    reply = {"error": "refused", "retry": False} if request["prompt"].startswith("refuse") else {"text": "answered"}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
"""


def compute(prompts: list[str], state: str) -> Trial:
    """Every prompt must end in `state`."""
    with fresh_herd() as herd:
        command = shlex.join([sys.executable, "-IS", str(herd.write("engine.py", ENGINE))])
        herd.serve().finish(herd.submit(["warm up"], command=command))
        stopwatch, server_cpu = Stopwatch(), cpu_seconds(herd.server.pid)
        campaign = herd.submit(prompts, command=command)
        while (found := herd.get(campaign, wait=60))["state"] == "active":
            pass
        figures = stopwatch.read() | {"server_cpu_seconds": cpu_seconds(herd.server.pid) - server_cpu}
    if found["state"] not in ENDED or found["counts"][state] != len(prompts):
        raise RuntimeError(f"not all prompts are {state}: {found}")
    return Trial(figures)


def run(race: Race) -> Iterator[Finding]:
    prompts = numbered_prompts(race.sized(4000))
    contenders = {
        ANSWERING: partial(compute, [f"answer {prompt}" for prompt in prompts], "done"),
        REFUSING: partial(compute, [f"refuse {prompt}" for prompt in prompts], "failed"),
    }
    race.run(contenders, rounds=5)
    yield from race.speed_up("Refusals beside successes", REFUSING, Mark("at most", 2), ANSWERING)
