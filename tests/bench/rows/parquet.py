"""Submitting 10 million rows of Parquet, beside the same rows as JSONL, and beside a tenth of them."""

import contextlib
import functools
import json
import time
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bench.agreement import equal
from bench.findings import Finding, Mark, ratios, show
from bench.places import fresh_herd
from bench.processes import megabytes
from bench.race import OURS, Race, Trial
from harness import PUPPET

GROUP_ROWS = 1 << 20  # As pyarrow writes a large table.
SCHEMA = pa.schema({"prompt": pa.string(), "number": pa.int64(), "topic": pa.string()})


def write_rows(path: Path, count: int) -> Path:
    with pq.ParquetWriter(path, SCHEMA) if path.suffix == ".parquet" else path.open("w") as file:
        for first in range(0, count, GROUP_ROWS):
            rows = [
                {"prompt": f"A watercolour of cat {n}, asleep on a warm server rack", "number": n, "topic": "animals"}
                for n in range(first, min(first + GROUP_ROWS, count))
            ]
            if isinstance(file, pq.ParquetWriter):
                file.write_table(pa.Table.from_pylist(rows, SCHEMA))
            else:
                file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def decoder_megabytes(server: int) -> float:
    """What the server's forks hold of their own. They share the rest with it."""
    total = 0
    for children in Path(f"/proc/{server}/task").glob("*/children"):
        with contextlib.suppress(OSError):  # It has ended meanwhile.
            for child in children.read_text().split():
                lines = Path(f"/proc/{child}/smaps_rollup").read_text().splitlines()
                total += sum(int(line.split()[1]) for line in lines if line.startswith("Private_"))
    return total * 1024 / 1e6


def submit(path: Path, count: int) -> Trial:
    with fresh_herd("[pools.local]\nmax_jobs = 1\nsetup = ['exec sleep 3600']") as herd:
        server, decoder = herd.serve().server.pid, 0.0
        start = time.monotonic()
        command = herd.start("submit", path, "--command", PUPPET, "--seed", 0)
        while command.poll() is None:
            decoder = max(decoder, decoder_megabytes(server))
            time.sleep(0.05)
        figures = {"seconds": time.monotonic() - start, "megabytes": megabytes(server) + decoder}
        if command.returncode != 0:
            raise RuntimeError(command.communicate()[1])
        equal([herd.get("/campaigns/c1")["counts"]["total"]], [count])
        return Trial(figures, [(row["prompt"], row["meta"]) for row in herd.get("/campaigns/c1/prompts")["items"]])


def run(race: Race) -> Iterator[Finding]:
    count = race.sized(10_000_000, least=10_000)
    large, lines, small = f"{OURS} with Parquet", f"{OURS} with JSONL", f"{OURS} with a tenth"
    files = {large: ("all.parquet", count), lines: ("all.jsonl", count), small: ("tenth.parquet", count // 10)}
    contenders = {
        name: functools.partial(submit, write_rows(race.folder / file, rows), rows)
        for name, (file, rows) in files.items()
    }
    race.run(contenders, rounds=2, agree=equal)

    def seconds(*names: str) -> str:
        return " beside ".join(show(race.median(name), "s") for name in names)

    times = race.values(large)
    yield Finding("Beside JSONL", ratios(race.values(lines), times), "×", Mark("at least", 1), seconds(large, lines))
    growth = ratios(times, race.values(small))
    yield Finding("Time for ten times the rows", growth, "×", Mark("at most", 12), seconds(large, small))
    yield Finding("Peak memory", race.values(large, "megabytes"), "MB", Mark("under", 200))
