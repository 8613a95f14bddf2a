"""What processes cost, from /proc. The peers import this too, so it needs only the standard library."""

import contextlib
import ctypes
import os
import re
import time
from pathlib import Path

CORES = len(os.sched_getaffinity(0))


def _stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()


def _seconds(ticks: list[str]) -> float:
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def cpu_seconds(pid: int) -> float:
    return _seconds(_stat(pid)[11:13])


def family_cpu_seconds(pid: int) -> float:
    """Of a process and of all its descendants, living or dead."""
    total = 0.0
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        total += _seconds(_stat(pid)[11:15])
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                total += sum(family_cpu_seconds(int(child)) for child in (thread / "children").read_text().split())
    return total


def megabytes(pid: int, field: str = "VmHWM") -> float:
    """The peak of its resident memory, or with "VmRSS" the present."""
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def adopt_orphans() -> None:
    """Keeps daemons, and the jobs that they start, in this process's family."""
    pr_set_child_subreaper = 36
    ctypes.CDLL(None).prctl(pr_set_child_subreaper, 1, 0, 0, 0)


class Stopwatch:
    """Wall time, and the CPU time of this process's family."""

    def __init__(self) -> None:
        self._cpu = family_cpu_seconds(os.getpid())
        self._start = time.monotonic()

    def read(self) -> dict[str, float]:
        seconds = time.monotonic() - self._start
        return {"seconds": seconds, "cpu_seconds": family_cpu_seconds(os.getpid()) - self._cpu}
