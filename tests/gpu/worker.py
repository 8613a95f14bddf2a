"""`python -m gpu.worker FIGURES` runs a campaign through the server and a worker, and holds what the worker says of
its GPU against nvidia-smi."""

import contextlib
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from bench.completions import uniform_requests
from bench.models import random_model
from gpu.metrics import ask_nvidia_smi
from harness import BIN, ENDED, Herd, wait_until
from parity.engine import DEVICE, PROGRAM

Comparison = tuple[str, Any, Any, bool]  # What, the worker's value, the expected one, and whether they agree.


def install(folder: Path) -> Path:
    """The server finds its worker and its engine beside itself."""
    (folder / "bin").mkdir()
    (folder / "lib").symlink_to(BIN.parent / "lib")
    for name in ["promptherd", "promptherd-worker"]:
        shutil.copy2(BIN / name, folder / "bin")
    (folder / "bin/promptherd-engine").symlink_to(PROGRAM)
    return folder / "bin/promptherd"


def compare_gpu(job: dict[str, Any], seen: list[dict[str, str]]) -> list[Comparison]:
    """`seen` has nvidia-smi's rows from the time in which the campaign ran."""
    if not job["gpus"]:
        return [("the job's GPU", job["metrics_notice"], "a measured one", False)]
    (gpu,), energy = job["gpus"], job["energy"]
    own = [row for row in seen if row["uuid"] == gpu["uuid"]]
    if not own:
        return [("uuid", gpu["uuid"], seen[0]["uuid"], False)]

    def near(what: str, ours: float, theirs: float) -> Comparison:
        return what, ours, theirs, abs(ours - theirs) <= 0.2 * theirs

    watts, mebibytes, busy = (
        [float(row[key]) for row in own] for key in ["power.draw", "memory.used", "utilization.gpu"]
    )
    return [
        ("name", gpu["name"], own[0]["name"], gpu["name"] == own[0]["name"]),
        ("fault", gpu["fault"], None, gpu["fault"] is None),
        near("mean watts, from the energy", energy["joules"] / energy["gpu_seconds"], statistics.mean(watts)),
        near("most watts", gpu["gauges"]["power_watts"]["max"], max(watts)),
        near("most memory", gpu["gauges"]["memory_used_bytes"]["max"], max(mebibytes) * 2**20),
        near("most utilisation", gpu["gauges"]["sm_percent"]["max"], max(busy)),
    ]


def run_campaign(herd: Herd) -> tuple[list[Comparison], dict[str, Any]]:
    on_gpu = DEVICE == "cuda"
    name, count, length, limit = ("smollm2", 4096, 512, 256) if on_gpu else ("tiny-llama", 32, 32, 16)
    model = random_model(name)
    prompts = [request["prompt"] for request in uniform_requests(model, count, length, {})]
    herd.env["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0") * on_gpu
    herd.configure(f"[pools.local]\nidle_timeout = '1s'\nmax_jobs = 1\ngpus = {int(on_gpu)}\n")
    path = herd.serve().submit(prompts, model=str(model), params={"max_tokens": limit, "temperature": 0.6})
    seen = []
    while (campaign := herd.get(path))["state"] not in (*ENDED, "blocked"):
        seen += ask_nvidia_smi() if on_gpu else []
        time.sleep(0.2)
    metas = [result["meta"] or {} for result in herd.results(path)]
    whole = sum((meta.get("device"), meta.get("completion_tokens")) == (DEVICE, limit) for meta in metas)
    job = wait_until(lambda: (found := herd.get("/jobs/j1"))["ended_at"] and found, "the job's end")
    comparisons = [(f"whole answers from {DEVICE}", whole, count, whole == count)]
    return comparisons + (compare_gpu(job, seen) if on_gpu else []), {"campaign": campaign, "job": job}


def main(figures: str) -> int:
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Herd(folder)) as herd:
        herd.program = [install(Path(folder))]
        comparisons, records = run_campaign(herd)
    for what, ours, expected, agree in comparisons:
        print(f"{'ok' if agree else 'DIFFERS':8}{what:30}worker {ours}, expected {expected}")
    Path(figures).write_text(json.dumps({"comparisons": comparisons} | records))
    return int(not all(agree for *_, agree in comparisons))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
