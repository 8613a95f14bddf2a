"""What measuring costs, and how true the energy is: `./run exec python tests/bench/metrics.py [SECONDS]`.

One job, on a stand-in GPU whose power swings between 100 and 400 W, computes for that long and then idles as long.
"""

import sys
import time
from datetime import datetime
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from bench.places import fresh_herd
from bench.processes import cpu_seconds
from harness import wait_until
from stand_ins.gpus import StandInGpus


def measure(herd, seconds, counter):
    gpus = StandInGpus(herd, watts=250, swing=150, period=23)
    if not counter:
        gpus.change(0, counting_since=None)
    herd.configure(f"[pools.local]\nidle_timeout = '{seconds + 2}s'")
    herd.serve()
    campaign = herd.submit(["nap 0.25"] * (4 * seconds), chunk_size=5, params={"capacity": 3})
    herd.finish(campaign)
    pid = herd.items("/workers")[0]["pid"]
    before = cpu_seconds(pid)
    time.sleep(seconds)
    idle = (cpu_seconds(pid) - before) / seconds
    energy = wait_until(lambda: (job := herd.get("/jobs/j1"))["ended_at"] and job["energy"])

    start = datetime.fromisoformat(herd.items("/workers")[0]["registered_at"]).timestamp()
    true = gpus.joules(0, start, start + energy["gpu_seconds"])
    parts = sum(chunk["energy"]["joules"] for chunk in herd.items(f"{campaign}/chunks")) + energy["idle_joules"]
    print(
        f"from the {energy['source']}: {energy['joules']:.0f} J of {true:.0f} J ({energy['joules'] / true - 1:+.2%}); "
        f"its parts differ by {parts - energy['joules']:.1g} J; the idle worker took {idle:.2%} of a core"
    )


for has_counter in (True, False):
    with fresh_herd() as home:
        measure(home, int(sys.argv[1]) if sys.argv[1:] else 15, has_counter)
