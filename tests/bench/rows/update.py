"""`run --update` of 100 of a million finished rows, beside submitting the million."""

import contextlib
import json
import time
from collections.abc import Iterator
from functools import partial

from bench.agreement import equal
from bench.campaigns import plain_engine
from bench.findings import Finding, Mark, ratios, show
from bench.places import fresh_herd
from bench.processes import megabytes
from bench.race import OURS, Race, Trial
from harness import Herd

SUBMIT, UPDATE = f"{OURS} submit", f"{OURS} run --update"
CHANGED = 100
OPTIONS = ["prompts.jsonl", "--command", plain_engine(capacity=64)]


def write_rows(herd: Herd, count: int, draft: int) -> None:
    """The same rows in each draft, but for 100 that are spread evenly."""
    edited = range(0, count, count // CHANGED)[:CHANGED]
    with (herd.folder / "prompts.jsonl").open("w") as file:
        for number in range(count):
            prompt = f"A watercolour of cat number {number}" + (f", draft {draft}" if number in edited else "")
            file.write(json.dumps({"id": f"cat-{number}", "prompt": prompt}) + "\n")


def submit(count: int) -> Trial:
    with fresh_herd("[pools.local]\nmax_jobs = 1\nsetup = ['exec sleep 3600']") as herd:
        write_rows(herd.serve(), count, 0)
        start = time.monotonic()
        herd.cli("submit", *OPTIONS)
        return Trial({"seconds": time.monotonic() - start, "megabytes": megabytes(herd.server.pid)})


def update(herd: Herd, count: int, drafts: Iterator[int]) -> Trial:
    """On a server that has just started, so that its peak of memory is the update's."""
    write_rows(herd, count, draft := next(drafts))
    herd.cli("stop")
    herd.server.wait()
    herd.serve()
    start, own_megabytes = time.monotonic(), 0.0
    command = herd.start("run", *OPTIONS, "--out", "out", "--update")
    said, seconds = command.stderr.readline(), time.monotonic() - start
    while command.poll() is None:
        with contextlib.suppress(IndexError, OSError):  # It has just ended.
            own_megabytes = megabytes(command.pid)
        time.sleep(0.02)
    figures = {"seconds": seconds, "whole_seconds": time.monotonic() - start}
    if command.returncode != 0 or f"{count - CHANGED} kept, {CHANGED} changed, 0 new, 0 gone" not in said:
        raise RuntimeError(f"the update went wrong: {said}{command.stderr.read()}")
    with (herd.folder / "out/results.jsonl").open() as lines:
        equal([sum(line.count(f", draft {draft}") == 2 for line in lines)], [CHANGED])
    return Trial(figures | {"megabytes": megabytes(herd.server.pid), "own_megabytes": own_megabytes})


def run(race: Race) -> Iterator[Finding]:
    count = race.sized(1_000_000, least=2 * CHANGED)
    with fresh_herd() as herd:
        write_rows(herd.serve(), count, 0)
        herd.cli("run", *OPTIONS, "--out", "out")
        race.run({SUBMIT: partial(submit, count), UPDATE: partial(update, herd, count, iter(range(1, 1000)))}, rounds=3)
    for what, figure, mark in [
        ("Until the update is submitted, beside a submission", "seconds", Mark("at most", 2)),
        ("Until it has run and all rows are written to --out", "whole_seconds", None),
    ]:
        figures = f"{show(race.median(UPDATE, figure), 's')} beside {show(race.median(SUBMIT), 's')}"
        yield Finding(what, ratios(race.values(UPDATE, figure), race.values(SUBMIT)), "×", mark, figures)
    figures = f"A submission takes {show(race.median(SUBMIT, 'megabytes'), 'MB')}"
    yield Finding("The server's peak of memory", race.values(UPDATE, "megabytes"), "MB", Mark("under", 100), figures)
    yield Finding("The command's peak of memory", race.values(UPDATE, "own_megabytes"), "MB", Mark("under", 100))
