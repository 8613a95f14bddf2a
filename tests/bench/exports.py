"""Measures exports of a large campaign: ./run exec python tests/bench/exports.py [PROMPTS]

The prompts are cancelled, so the rows have no answers and no files.
"""

import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from bench.places import fresh_herd
from bench.processes import cpu_seconds, megabytes
from harness import Herd


def measure(herd: Herd, count: int) -> None:
    with (herd.folder / "prompts.jsonl").open("w") as file:
        file.writelines(f'{{"prompt": "a photograph of cat number {n}", "group": {n % 7}}}\n' for n in range(count))
    herd.serve().cli("submit", "prompts.jsonl", "--command", "sleep 600")
    herd.cli("cancel", "c1")
    for name in ("jsonl", "csv", "zip", "webdataset"):
        herd.cli("stop")
        pid = herd.serve().server.pid
        started, used = time.monotonic(), cpu_seconds(pid)
        response = herd.request("GET", f"/campaigns/c1/export?format={name}&state=cancelled", stream=True)
        response.raise_for_status()
        size = sum(map(len, response.iter_content(2**20)))
        print(
            f"{name}: {size / 1e6:.0f} MB in {time.monotonic() - started:.1f} s, "
            f"server CPU {cpu_seconds(pid) - used:.1f} s, peak memory {megabytes(pid):.0f} MB"
        )


with fresh_herd() as home:
    measure(home, int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
