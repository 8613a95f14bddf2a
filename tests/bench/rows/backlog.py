"""The server's CPU time for many small campaigns that wait at once."""

from collections.abc import Iterator
from functools import partial

from bench.campaigns import numbered_prompts
from bench.findings import Finding, Mark, ratios
from bench.places import fresh_herd
from bench.processes import cpu_seconds
from bench.race import OURS, Race, Trial

# Each campaign starts an engine of its own, and a shell starts sooner than Python.
ENGINE = r"""until [ -e gate ]; do sleep 0.1; done; echo '{"ready": true, "capacity": 10}'
exec sed -u 's/^{"id":\("[^"]*"\|[0-9]*\),.*/{"id":\1,"text":"a"}/'"""


def work_off(count: int) -> Trial:
    with fresh_herd("[pools.local]\nmax_jobs = 2") as herd:
        before = cpu_seconds(herd.serve().server.pid)
        campaigns = [herd.submit(numbered_prompts(10), command=ENGINE) for _ in range(count)]
        herd.open_gate()
        for campaign in campaigns:
            if (state := herd.get(campaign, wait=60))["state"] != "done":
                raise RuntimeError(f"the campaign does not get on: {state}")
        return Trial({"server_cpu_seconds": cpu_seconds(herd.server.pid) - before})


def run(race: Race) -> Iterator[Finding]:
    few = race.sized(200, least=20)
    names = {count: f"{OURS} with {count:,} campaigns" for count in (few, 10 * few)}
    race.run({name: partial(work_off, count) for count, name in names.items()}, rounds=2)
    small, large = (race.values(name, "server_cpu_seconds") for name in names.values())
    figures = f"{max(large):.1f} s and {max(small):.1f} s"
    yield Finding("CPU time for ten times as many campaigns", ratios(large, small), "×", Mark("at most", 12), figures)
