"""Measures a large submission, and how long other requests wait meanwhile. It needs about 1 GB of disk per million.

./run exec python tests/bench/intake.py --prompts 1000000 10000000 --formats jsonl
"""

import argparse
import json
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench.places import fresh_herd
from bench.processes import cpu_seconds, megabytes
from harness import PUPPET

# Random ids are the hard case for finding duplicates.
LINES = {
    "txt": lambda _, text: f"{text}\n",
    "csv": lambda name, text: f'{name},"{text}",animals\n',
    "jsonl": lambda name, text: json.dumps({"id": name, "prompt": text, "topic": "animals"}) + "\n",
}


def write_prompts(path, count, kind):
    draw = random.Random(0)
    with path.open("w") as file:
        file.write("id,prompt,topic\n" if kind == "csv" else "")
        for number in range(count):
            text = f"A watercolour of cat number {number}, asleep on a warm server rack in the evening light"
            file.write(LINES[kind](f"{draw.getrandbits(128):032x}", text))


def measure(herd, bystander, label, *command):
    """Runs the command while another campaign is paused and resumed, each of which is a write."""
    pid = herd.server.pid
    start, cpu, slowest = time.monotonic(), cpu_seconds(pid), 0.0
    with ThreadPoolExecutor() as pool:
        running = pool.submit(lambda: (herd.cli(*command), time.monotonic()))
        while not running.done():
            for action in ["resume", "pause"]:
                asked = time.monotonic()
                herd.post(f"{bystander}/{action}")
                slowest = max(slowest, time.monotonic() - asked)
            time.sleep(0.1)
    print(
        f"{label}: {running.result()[1] - start:.1f} s, server CPU {cpu_seconds(pid) - cpu:.1f} s, "
        f"peak {megabytes(pid):.0f} MB, slowest other write {slowest:.2f} s",
        flush=True,
    )


def run(herd, count, kind, steer):
    path = herd.folder / f"prompts.{kind}"
    write_prompts(path, count, kind)
    bystander = herd.serve().submit(["a"])
    label = f"submit {count} prompts as {kind} ({path.stat().st_size / 1e6:.0f} MB)"
    measure(herd, bystander, label, "submit", path, "--command", PUPPET)
    assert herd.get("/campaigns/c2")["counts"]["total"] == count
    for command in [["cancel"], ["retry"], ["delete", "--force"]] if steer else []:
        measure(herd, bystander, f"  {command[0]}", *command, "c2")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prompts", type=int, nargs="+", default=[1_000_000])
    parser.add_argument("--formats", choices=LINES, nargs="+", default=list(LINES))
    arguments = parser.parse_args()
    for count in arguments.prompts:
        for kind in arguments.formats:
            with fresh_herd("[pools.local]\nmax_jobs = 1\nsetup = ['exec sleep 3600']") as herd:
                run(herd, count, kind, steer=count <= 1_000_000 and kind == arguments.formats[-1])


if __name__ == "__main__":
    main()
