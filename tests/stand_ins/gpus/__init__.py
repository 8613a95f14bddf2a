"""GPUs for a machine that has none, through stand-ins for NVML and libcuda (`./run build stand_in_gpus`).

    gpus = StandInGpus(herd, cards=2)   # Before the server starts. The pool `local` then has a job for each card.
    herd.serve()
    gpus.set_power(0, 300)              # At any time.
    gpus.change(0, temperature=81, sm_percent=None)   # None is "not supported"; card() has the keys.

The engine is told `"device": "cuda"`, which the puppet ignores. For a real model, give the pool `gpus = 1` and
`device = "cpu"`: its GPU is measured all the same.
"""

import json
import math
import time
import uuid

from harness import ROOT

LIBRARIES = ROOT / "build" / "tests" / "gpus"
NOT_SUPPORTED, DRIVER_NOT_LOADED, UNKNOWN_ERROR = 3, 9, 999


def name_of(kind, number):
    return f"{kind}-{uuid.uuid5(uuid.NAMESPACE_OID, f'{kind}{number}')}"


def card(number, watts, swing, period):
    """`troubles` maps the name of a function, or "*", to the status that it returns, or to "hang"."""
    yesterday = time.time() - 86400
    return {
        "uuid": name_of("GPU", number),
        "name": "Stand-in 80GB",
        "hidden": False,
        "troubles": {},
        "power": {"steps": [[yesterday, watts]], "swing": swing, "period": period},
        "counting_since": yesterday,
        "memory_total": 80 << 30,
        "memory_used": 7 << 30,
        "processes": 0,
        "sm_percent": 93,
        "memory_percent": 41,
        "sm_clock": 1980,
        "memory_clock": 2619,
        "temperature": 64,
        "pcie_rx_kib": 2000,
        "pcie_tx_kib": 500,
        "pcie_replays": 11,
        "ecc_corrected": 5,
        "ecc_uncorrected": 1,
        "power_slowdown_ns": 10**12,
        "thermal_slowdown_ns": 0,
        "sync_boost_ns": 0,
        "xids": [[79, -1]],
    }


class StandInGpus:
    """Each card draws `watts`, with a sine wave of `swing` watts and `period` seconds on top. It has old errors."""

    def __init__(self, herd, cards=1, watts=200, swing=0, period=7):
        assert (LIBRARIES / "libnvidia-ml.so.1").exists(), "run `./run build stand_in_gpus`"
        self.path = herd.folder / "gpus.json"
        self.devices = [card(number, watts, swing, period) for number in range(cards)]
        self.world = {"driver": "575.57.08", "devices": self.devices, "troubles": {}}
        self.change_world(cuda_order=[device["uuid"] for device in self.devices])
        herd.env["STAND_IN_GPUS"] = str(self.path)
        herd.env["LD_LIBRARY_PATH"] = str(LIBRARIES)
        herd.env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, range(cards)))

    def change_world(self, **keys):
        """`cuda_order` lists the UUIDs that CUDA numbers, and `troubles` is as a card's."""
        self.world |= keys
        draft = self.path.with_suffix(".next")
        draft.write_text(json.dumps(self.world))
        draft.replace(self.path)

    def change(self, number, **keys):
        self.devices[number] |= keys
        self.change_world()

    def set_power(self, number, watts):
        self.devices[number]["power"]["steps"].append([time.time(), watts])
        self.change_world()

    def raise_xid(self, number, xid, instance=-1):
        self.change(number, xids=[*self.devices[number]["xids"], [xid, instance]])

    def divide(self, number, slices):
        """Makes MIG instances with so many of the card's seven slices each, and returns their UUIDs."""
        first = len(self.devices)
        for index, count in enumerate(slices):
            memory = {"memory_total": count * (10 << 30), "memory_used": (index + 1) << 30}
            identity = {"uuid": name_of("MIG", first + index), "name": f"Stand-in MIG {count}g", "instance_id": index}
            self.devices.append({"card": number, "slices": count} | identity | memory)
        self.change(number, max_instances=7, sm_percent=None)
        return [device["uuid"] for device in self.devices[first:]]

    def joules(self, number, start, end):
        """What the card drew between two values of time.time()."""
        power = self.devices[number]["power"]
        times = [min(max(at, start), end) for at, _ in power["steps"]] + [end]
        stairs = sum(watts * (times[i + 1] - times[i]) for i, (_, watts) in enumerate(power["steps"]))
        pace = 2 * math.pi / power["period"]
        return stairs + power["swing"] * (math.cos(pace * start) - math.cos(pace * end)) / pace
