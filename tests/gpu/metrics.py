"""`python -m gpu.metrics READ_GPU FIGURES` compares the worker's readings of an idle, whole GPU with nvidia-smi's."""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

# Our figure: nvidia-smi's field, its unit in ours, and the difference that is allowed beside 15 %.
FIGURES = {
    "memory_bytes": ("memory.total", 1 << 20, 0),
    "memory_used_bytes": ("memory.used", 1 << 20, 64 << 20),
    "power_watts": ("power.draw", 1, 5),
    "energy_per_second": ("power.draw", 1, 10),
    "sm_percent": ("utilization.gpu", 1, 10),
    "memory_percent": ("utilization.memory", 1, 10),
    "sm_clock_mhz": ("clocks.sm", 1, 50),
    "memory_clock_mhz": ("clocks.mem", 1, 50),
    "temperature_celsius": ("temperature.gpu", 1, 0),
}
TEXTS = {"name": "name", "driver": "driver_version"}
FIELDS = ["uuid", *TEXTS.values(), *dict.fromkeys(field for field, _, _ in FIGURES.values())]


def ask_nvidia_smi():
    command = ["nvidia-smi", "--query-gpu=" + ",".join(FIELDS), "--format=csv,noheader,nounits"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [dict(zip(FIELDS, line.split(", "), strict=True)) for line in lines]


def main(program, figures):
    rows = []
    with subprocess.Popen([program], stdout=subprocess.PIPE) as reader:
        while reader.poll() is None:
            rows += ask_nvidia_smi()
            time.sleep(0.3)
        if reader.returncode != 0:
            return 1
        ours = json.load(reader.stdout)
    rows = [row for row in rows if row["uuid"] == ours["uuid"]]
    if not rows:
        return f"nvidia-smi does not list {ours['uuid']}. A MIG instance cannot be compared."

    results = [(key, ours[key], rows[0][field], ours[key] == rows[0][field]) for key, field in TEXTS.items()]
    for key, (field, unit, slack) in FIGURES.items():
        numbers = [float(row[field]) * unit for row in rows if row[field][0].isdigit()]
        mine, theirs = ours.get(key), statistics.mean(numbers) if numbers else None
        agree = mine == theirs if None in (mine, theirs) else abs(mine - theirs) <= slack + 0.15 * theirs
        results.append((key, mine, theirs, agree))
    print(f"{ours['uuid']}: energy from the {ours['energy_source']}, counters {ours['counters']}")
    for key, mine, theirs, agree in results:
        print(f"{'ok' if agree else 'DIFFERS':8}{key:22}worker {mine}, nvidia-smi {theirs}")
    Path(figures).write_text(json.dumps({"comparisons": results, "worker": ours}))
    return 0 if all(agree for *_, agree in results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
