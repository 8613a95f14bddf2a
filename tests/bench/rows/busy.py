"""How busy 16 engines are kept, which sleep 100 ms a prompt."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import equal
from bench.campaigns import numbered_prompts, plain_engine, run_campaign
from bench.findings import Finding, Mark
from bench.places import fresh_herd
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial

ENGINES = 16


def busy_percent(intervals: list[tuple[float, float]], engines: int) -> float:
    starts, ends = zip(*intervals, strict=True)
    return 100 * sum(end - start for start, end in intervals) / (engines * (max(ends) - min(starts)))


def keep_busy(prompts: list[str]) -> Trial:
    with fresh_herd(f"[pools.local]\nmax_jobs = {ENGINES}") as herd:
        herd.serve()
        stopwatch = Stopwatch()
        campaign = run_campaign(herd, prompts, command=plain_engine(seconds=0.1))
        figures = stopwatch.read()
        results = herd.results(campaign)
    equal([result["text"] for result in results], prompts)
    intervals = [(result["meta"]["start"], result["meta"]["end"]) for result in results]
    # With every engine at work, the first 16 prompts start together and the last 16 end together.
    starts, ends = (sorted(times) for times in zip(*intervals, strict=True))
    edges = {"ramp_seconds": starts[ENGINES - 1] - starts[0], "tail_seconds": ends[-1] - ends[-ENGINES]}
    return Trial(figures | {"busy_percent": busy_percent(intervals, ENGINES)} | edges)


def run(race: Race) -> Iterator[Finding]:
    race.run({OURS: partial(keep_busy, numbered_prompts(race.sized(4800, least=ENGINES)))}, rounds=2)
    yield Finding(
        "Busy, first prompt to last", race.values(OURS, "busy_percent"), "%", Mark("at least", 99), race.times(OURS)
    )
