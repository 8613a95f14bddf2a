"""How busy 16 engines are kept, which sleep 100 ms a prompt."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import equal
from bench.campaigns import numbered_prompts, plain_engine, run_campaign
from bench.findings import Finding, Mark, show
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
    # Starting the engines costs the same in both.
    sizes = {OURS: 4800, f"{OURS}, twice as long": 9600}
    prompts = {name: numbered_prompts(race.sized(size, least=ENGINES)) for name, size in sizes.items()}
    race.run({name: partial(keep_busy, each) for name, each in prompts.items()}, rounds=2)
    for name, each in prompts.items():
        figures = f"the last engine starts {show(race.median(name, 'ramp_seconds'), 's')} after the first"
        what = f"Busy, first prompt to last, of {len(each):,}"
        yield Finding(what, race.values(name, "busy_percent"), "%", Mark("at least", 99), figures)
