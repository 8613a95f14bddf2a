"""What a worker with a GPU says to the server: common/wire/worker_protocol.hpp and usage.hpp."""

import json
import random
from typing import Any

GAUGES = {
    "power_watts": 612.374,
    "memory_used_bytes": 31_457_280_000,
    "sm_percent": 98,
    "memory_percent": 61,
    "sm_clock_mhz": 1980,
    "memory_clock_mhz": 2619,
    "temperature_celsius": 67,
    "pcie_rx_bytes_per_second": 48_200_000,
    "pcie_tx_bytes_per_second": 9_100_000,
}
COUNTERS = ["ecc_corrected_errors", "ecc_uncorrected_errors", "pcie_replays", "xid_errors"]
COUNTERS += [f"{cause}_slowdown_seconds" for cause in ["power", "thermal", "sync_boost"]]
WATTS = GAUGES["power_watts"]


def compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


# Encoding these for every call would take most of the simulator's time.
SAMPLE = compact(GAUGES)
STEADY = compact(
    {
        "engine_measured": True,
        "engine_peak_bytes": 9_000_000_000,
        "has_gpu": True,
        "energy_source": "counter",
        "gauges": {name: dict.fromkeys(["min", "mean", "max", "last"], value) for name, value in GAUGES.items()},
        "counters": dict.fromkeys(COUNTERS, 0),
    }
)[1:-1]


class SimulatedWorker:
    """Always holds a lease. At one call in three, at random, it reports a result."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.id = 0
        self.heartbeat = 5.0
        self.results = 0  # Acknowledged ones.
        self.closed = 0  # Leases that the server took away.
        self._draw = random.Random(number)
        self._leases: dict[int, tuple[int, list[int]]] = {}  # A campaign, and the prompts that are left.
        self._leased_at: dict[int, int] = {}
        self._engine_key = ""
        self._reports: list[dict[str, Any]] = []
        self._calls = 0

    def next_call(self) -> tuple[str, str]:
        """The route's last word, and the body."""
        if not self.id:
            host, gpu = divmod(self.number, 4)
            identity = {"session": f"{self._calls:032x}", "host": f"node{host}", "pid": 1000 + gpu, "gpu": str(gpu)}
            return "register", compact(identity | {"protocol": 2})
        usage = self._usage()
        self._reports = [self._finish_a_prompt()] if self._leases and self._draw.random() < 1 / 3 else []
        engine = {"engine_key": self._engine_key, "engine_ready": bool(self._engine_key), "loads": 1}
        call = {"worker": self.id, "held": list(self._leases), "reports": self._reports, "want": int(not self._leases)}
        return "sync", f'{compact(call | engine)[:-1]},"usage":{usage}}}'

    def hear(self, reply: dict[str, Any]) -> None:
        if not self.id:
            self.id = reply["worker"]
            return
        self.heartbeat = reply["heartbeat_ms"] / 1000
        self.results += len(self._reports)
        for lease in reply.get("leases", []):
            self._leases[lease["id"]] = (lease["campaign"], [prompt["index"] for prompt in lease["prompts"]])
            self._leased_at[lease["id"]] = self._calls
            self._engine_key = lease["engine"]["key"]
        self.closed += sum(self._leases.pop(lease, None) is not None for lease in reply.get("closed", []))
        if reply.get("stop") or not self._leases:
            raise RuntimeError(f"worker {self.id} was left without work: {reply}")

    def start_over(self) -> None:
        """The server has given it up."""
        self.closed += len(self._leases)
        self.id, self._leases = 0, {}

    def _finish_a_prompt(self) -> dict[str, Any]:
        lease, (campaign, indices) = next(iter(self._leases.items()))
        report = {"lease": lease, "campaign": campaign, "index": indices.pop(0), "outcome": "done"}
        if not indices:
            del self._leases[lease]
        result = {"text": "A short answer. " * 20, "meta": {"completion_tokens": 80}}
        return report | {"result": result, "duration_ms": 15_000}

    def _usage(self) -> str:
        """With a sample for each second."""
        self._calls += 1
        each = round(self.heartbeat)
        seconds = self._calls * each
        held = {lease: (self._calls - self._leased_at[lease]) * each for lease in self._leases}
        totals = {
            "meter": f"{self.number:032x}",
            "sequence": self._calls,
            "computing_seconds": seconds,
            "engine_cpu_seconds": seconds,
            "joules": seconds * WATTS,
            "measured_joules": seconds * WATTS,
            "gpu": {"uuid": f"GPU-{self.number:036x}", "name": "NVIDIA H100", "memory_bytes": 80 << 30},
            "leases": [{"lease": key, "seconds": s, "metered": True, "joules": s * WATTS} for key, s in held.items()],
        }
        samples = (f'{{"number":{seconds - age},"age_ms":{1000 * age},"gauges":{SAMPLE}}}' for age in range(each)[::-1])
        return f'{compact(totals)[:-1]},{STEADY},"samples":[{",".join(samples)}]}}'
