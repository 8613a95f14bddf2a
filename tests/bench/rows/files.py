"""3,000 small result files from one worker, into a home whose every fsync takes 50 ms longer."""

import shlex
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.agreement import equal
from bench.campaigns import numbered_prompts, run_campaign
from bench.findings import Finding, Mark, show
from bench.places import cached, fresh_herd
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial
from harness import ROOT

SOURCE = ROOT / "tests/stand_ins/slow_sync.cpp"
FILE_BYTES = 4096
ENGINE = f"""
import json, pathlib, sys
print('{{"ready": true}}', flush=True)
for request in map(json.loads, sys.stdin):
    pathlib.Path(request["dir"], "out.txt").write_text(request["prompt"].ljust({FILE_BYTES}))
    print(json.dumps({{"id": request["id"], "files": ["out.txt"]}}), flush=True)
"""


def compile_delay(folder: Path) -> None:
    subprocess.run(["c++", "-shared", "-fPIC", "-o", folder / "slow_sync.so", SOURCE], check=True)


def store(prompts: list[str], library: Path) -> Trial:
    with fresh_herd("[pools.local]\nmax_jobs = 1") as herd:
        herd.env["LD_PRELOAD"] = str(library)
        command = shlex.join([sys.executable, "-IS", str(herd.write("engine.py", ENGINE))])
        run_campaign(herd.serve(), ["warm up"], command=command)
        fsync_ms = herd.post("/server/storage")["fsync_ms"]
        if fsync_ms < 50:
            raise RuntimeError(f"the server's fsync is not delayed: it takes {fsync_ms} ms")
        stopwatch = Stopwatch()
        campaign = run_campaign(herd, prompts, command=command)
        figures = stopwatch.read() | {"fsync_ms": fsync_ms}
        equal([Path(file["path"]).read_text().rstrip() for file in herd.items(f"{campaign}/files")], prompts)
    return Trial(figures)


def run(race: Race) -> Iterator[Finding]:
    prompts = numbered_prompts(race.sized(3000))
    library = cached("slow_sync", [SOURCE], compile_delay) / "slow_sync.so"
    race.run({OURS: partial(store, prompts, library)}, rounds=3)
    rates = [len(prompts) / seconds for seconds in race.values(OURS)]
    figures = f"an fsync takes {show(race.median(OURS, 'fsync_ms'), 'ms')}"
    yield Finding("Files stored by one worker", rates, "a second", Mark("at least", 100), figures)
