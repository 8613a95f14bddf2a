"""Starts the programs of peers/, each in a process of its own. peers/job.py is their side of it."""

import functools
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.processes import Stopwatch
from bench.race import Race, Trial, Unavailable
from harness import ROOT


@functools.cache
def peers_python() -> Path:
    """That of the peers' own environment, which the first call installs."""
    prefix = subprocess.run([ROOT / "tests/bench/peers/install"], stdout=subprocess.PIPE, text=True, check=True).stdout
    return Path(prefix.strip(), "bin/python")


@functools.cache
def isolation() -> list[str]:
    """What to put before a command, so that it has only loopback and leaves no process behind."""
    unshare = ["unshare", *["--map-root-user"] * (os.geteuid() != 0), "--net", "--uts", "--pid", "--mount-proc"]
    set_up = 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && hostname localhost && "$@"'
    prefix = [*unshare, "--kill-child", "sh", "-c", set_up, "sh"]
    if (probe := subprocess.run([*prefix, "true"], capture_output=True, text=True)).returncode != 0:
        raise Unavailable(
            f"its peers listen without a password, and cannot have a network of their own: {probe.stderr.strip()}. "
            "That needs iproute2, and root or user namespaces. `--only promptherd` runs without them."
        )
    return prefix


@dataclass
class Peer:
    race: Race
    module: str
    job: dict[str, Any]
    installed: bool = False  # It comes from the peers' environment, and runs in isolation.
    python: Path | None = None  # Of another environment that it comes from.

    def run(self, with_start_up: bool = False) -> Trial:
        figures, answer = self._ask(self.job)
        return Trial(figures if with_start_up else answer["figures"], answer["outputs"])

    def tune(self, name: str, choices: dict[str, list[Any]], **trial: Any) -> None:
        """Finds its best settings, on a job that `trial` makes short. Each choice starts with the likeliest."""
        if not self.race.only_ours:
            best = self._ask(self.job | trial | {"choices": choices})[1]["settings"]
            self.job["settings"] = best
            self.race.note(f"settings of {name}", ", ".join(f"{key} {value}" for key, value in best.items()))

    def _ask(self, job: dict[str, Any]) -> tuple[dict[str, float], dict[str, Any]]:
        prefix, python = (isolation(), self.python or peers_python()) if self.installed else ([], Path(sys.executable))
        folder = self.race.new_folder()
        (folder / "job.json").write_text(json.dumps(job, default=str))
        env = os.environ | {"PATH": f"{python.parent}:{os.environ['PATH']}", "HF_HUB_OFFLINE": "1"}
        # With a cache of its own, Python ignores the byte code that was installed, and may be far slower to start.
        if env.pop("PYTHONPYCACHEPREFIX", None):
            env["PYTHONDONTWRITEBYTECODE"] = "1"
        command = [*prefix, python, "-m", f"bench.peers.{self.module}", "job.json"]
        with tempfile.TemporaryFile("w+") as log:
            stopwatch = Stopwatch()
            with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=log) as process:
                answer = process.stdout.readline()
                figures = stopwatch.read()
            if not answer:
                log.seek(0)
                raise RuntimeError(f"{self.module} ended with status {process.returncode}:\n{log.read()[-3000:]}")
        return figures, json.loads(answer)
