"""Measures promptherd beside its peers. docs/performance.md has each benchmark's method."""

import argparse
import dataclasses
import importlib
import json
import math
import re
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from bench.findings import Finding, markdown
from bench.places import scratch
from bench.processes import CORES, adopt_orphans
from bench.race import OURS, Race, Unavailable
from harness import ROOT

SUITE = [
    "gridengine",
    "local",
    "busy",
    "dispatch",
    "refusals",
    "files",
    "crowd",
    "backlog",
    "large",
    "update",
    "parquet",
    "sdxl",
    "flux",
    "text",
    "json",
    "offline",
    "prefixes",
    "embed",
    "pilot",
    "slots",
    "vllm",
    "start",
    "idle",
]
GPU_CHECK = ["gpu_images", "gpu_text"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"which to run; by default {', '.join(SUITE)}")
    parser.add_argument("--rounds", type=int, metavar="N", help="runs of each contender; by default 2 to 5")
    parser.add_argument("--scale", type=float, default=1, metavar="F", help="the share of the full size to run")
    parser.add_argument("--only", choices=[OURS], help="leave out the peers")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help=f"for {' and '.join(GPU_CHECK)}")
    parser.add_argument("--report", metavar="FILE", help="for all figures; by default a new one in build/bench/")
    options = parser.parse_args()
    options.names = options.names or SUITE
    for name in options.names:
        if name not in SUITE + GPU_CHECK:
            parser.error(f"there is no benchmark '{name}'. Choose among {', '.join(SUITE + GPU_CHECK)}.")
        if options.device != "cpu" and name not in GPU_CHECK:
            parser.error(f"{name} runs on the CPU. With --device {options.device}, name {' or '.join(GPU_CHECK)}.")
    if not 0 < options.scale < math.inf or (options.rounds is not None and options.rounds < 1):
        parser.error("--scale and --rounds must be over 0.")
    return options


def run_benchmark(name: str, options: argparse.Namespace) -> tuple[list[Finding], dict[str, Any]]:
    """Returns its findings, and all that is to be saved. A failure costs the others nothing."""
    print(f"== {name}", flush=True)
    findings, record, start = [], {}, time.monotonic()
    with scratch() as folder:
        race = Race(folder, options.rounds, options.scale, bool(options.only), options.device)
        try:
            findings = list(importlib.import_module(f"bench.rows.{name}").run(race))
        except Unavailable as error:
            record["left_out"] = str(error)
        except Exception as error:
            traceback.print_exc()
            record["failed"] = str(error) or repr(error)
    record |= {"seconds": time.monotonic() - start, "trials": race.trials, "notes": race.notes}
    print(f"  took {record['seconds']:.0f} s", flush=True)
    return findings, record | {"findings": [dataclasses.asdict(each) | {"met": each.met} for each in findings]}


def main() -> int:
    options = parse_options()
    adopt_orphans()
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    machine = f"{CORES} cores of {processor}"
    path = Path(options.report or ROOT / "build/bench" / time.strftime("%Y%m%dT%H%M%SZ.json", time.gmtime()))
    path.parent.mkdir(parents=True, exist_ok=True)
    findings, records = {}, {}
    for name in options.names:
        findings[name], records[name] = run_benchmark(name, options)
        path.write_text(json.dumps({"machine": machine, "options": vars(options), "benchmarks": records}, indent=1))

    if any(findings.values()):
        print(f"\n{markdown(findings)}")
    print(f"\nOn {machine}. All figures are in {path}.")
    if options.scale != 1:
        print(f"The marks are for the full size, and this was {options.scale:g} of it.")
    for name, record in records.items():
        for key, verb in [("left_out", "was left out"), ("failed", "failed")]:
            if key in record:
                print(f"{name} {verb}: {record[key]}")
    return int(any("failed" in record for record in records.values()))


if __name__ == "__main__":
    sys.exit(main())
