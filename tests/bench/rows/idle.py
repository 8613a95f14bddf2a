"""What a worker costs without its engine, while it waits for work."""

import time
from collections.abc import Iterator
from functools import partial

from bench.campaigns import numbered_prompts, plain_engine, run_campaign
from bench.findings import Finding, Mark
from bench.places import fresh_herd
from bench.processes import cpu_seconds, megabytes
from bench.race import OURS, Race, Trial


def wait(seconds: int) -> Trial:
    with fresh_herd("[pools.local]\nmax_jobs = 1\nidle_timeout = '1d'") as herd:
        run_campaign(herd.serve(), numbered_prompts(1000), command=plain_engine(capacity=8))
        (pid,) = (worker["pid"] for worker in herd.items("/workers"))
        before = cpu_seconds(pid)
        time.sleep(seconds)
        share = 100 * (cpu_seconds(pid) - before) / seconds
        return Trial({"core_percent": share, "megabytes": megabytes(pid, "VmRSS"), "peak_megabytes": megabytes(pid)})


def run(race: Race) -> Iterator[Finding]:
    race.run({OURS: partial(wait, race.sized(10))}, rounds=2)
    peak = f"{race.median(OURS, 'peak_megabytes'):.1f} MB at the peak"
    yield Finding("Resident memory", race.values(OURS, "megabytes"), "MB", Mark("under", 30), peak)
    yield Finding("Share of a core", race.values(OURS, "core_percent"), "%", Mark("under", 1))
