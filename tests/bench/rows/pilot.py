"""What a pilot of 50 forecasts for 600 questions of GSM8K on the real text model, beside what they then take."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.findings import Finding, Mark, show
from bench.models import real_text_model
from bench.places import fresh_herd
from bench.race import OURS, Race, Trial, Unavailable

LENGTHS = {"of up to 128 tokens": ["--set", "max_tokens=128"], "of any length": []}


def forecast_and_run(questions: Path, sample: int, count: int, options: list[str], seeds: Iterator[int]) -> Trial:
    """The model is greedy, so a seed changes only the sample."""
    command = ["run", questions, "--column", "question", "--limit", count, "--model", real_text_model()]
    command += [*options, "--seed", next(seeds), "--out", "out"]
    with fresh_herd() as herd:
        piloted = json.loads(herd.serve().cli(*command, "--pilot", sample, "--json").stdout)
        herd.cli("resume", "c1")
        while herd.get("/campaigns/c1", wait=60)["state"] == "active":
            pass
        herd.cli(*command)
        truth = herd.get("/campaigns/c1/report")["computing_seconds"]
    return Trial(piloted["forecast"]["computing_seconds"] | {"truth": truth})


def run(race: Race) -> Iterator[Finding]:
    if not (questions := os.environ.get("PROMPTHERD_GSM8K")):
        raise Unavailable("set PROMPTHERD_GSM8K to the test.jsonl of github.com/openai/grade-school-math.")
    sample, count = race.sized(50, least=2), race.sized(600, least=4)
    path = Path(questions).resolve()
    contenders = {
        f"{OURS} with answers {length}": partial(forecast_and_run, path, sample, count, options, iter(range(1000)))
        for length, options in LENGTHS.items()
    }
    race.run(contenders, rounds=1)
    for name, length in zip(contenders, LENGTHS, strict=True):
        errors = [100 * abs(each["estimate"] / each["truth"] - 1) for each in race.trials[name]]
        estimate, low, high, truth = (show(race.median(name, key), "s") for key in ["estimate", "low", "high", "truth"])
        figures = f"{estimate} forecast ({low} to {high}), {truth} taken"
        yield Finding(f"Error of the computing time, for answers {length}", errors, "%", Mark("at most", 20), figures)
