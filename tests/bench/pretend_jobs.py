"""Running jobs that no scheduler started, so that a benchmark can play their workers."""

import contextlib
import hashlib
import os
import secrets
import shutil
import socket
import sqlite3
import time
from collections.abc import Iterator
from dataclasses import dataclass

from bench.places import fresh_herd
from harness import Herd

POOL = "pretend"


@dataclass
class PretendJobs:
    herd: Herd
    tls_port: int
    tokens: list[str]

    def stop_server(self) -> sqlite3.Connection:
        """Kills it, and opens what it had made durable."""
        self.herd.server.kill()
        self.herd.server.wait()
        return sqlite3.connect(self.herd.home / "promptherd.db")


def stand_in_for_slurm(herd: Herd) -> None:
    """Its squeue prints the file `listing`, and the other commands do nothing."""
    folder = herd.folder / "slurm"
    folder.mkdir()
    for name in ["squeue", "sbatch", "scancel", "sacct", "scontrol", "sinfo"]:
        (folder / name).write_text("#!/bin/sh\n" + 'exec cat "${0%/*}/../listing"\n' * (name == "squeue"))
        (folder / name).chmod(0o755)
    herd.env["PATH"] = f"{folder}:{os.environ['PATH']}"


def record_jobs(herd: Herd, db: sqlite3.Connection, tokens: list[str]) -> None:
    """In place of the fleet's own, since it submits only 20 a second."""
    db.executescript("DELETE FROM jobs; DELETE FROM pool_troubles")
    shutil.rmtree(herd.home / "jobs", ignore_errors=True)
    (home_id,) = db.execute("SELECT value FROM settings WHERE name = 'id'").fetchone()
    now, names = int(1000 * time.time()), [f"ph-{home_id}-j{number + 1}-000000" for number in range(len(tokens))]
    for number, (name, token) in enumerate(zip(names, tokens, strict=True), 1):
        db.execute(
            "INSERT INTO jobs (id, name, pool, scheduler, token_digest, state, scheduler_id, created_at, started_at) "
            "VALUES (?, ?, ?, 'slurm', ?, 'running', ?, ?, ?)",
            (number, name, POOL, hashlib.sha256(token.encode()).hexdigest(), str(number), now, now),
        )
    db.commit()
    herd.write("listing", "".join(f"{number}|RUNNING|None|{name}\n" for number, name in enumerate(names, 1)))


@contextlib.contextmanager
def pretend_jobs(count: int, prompts: int, chunk_size: int, lease_timeout: str) -> Iterator[PretendJobs]:
    """A server that has just started, with the campaign c1 and a full pool."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = f"[server]\ntls_listen = '127.0.0.1:{port}'\nlease_timeout = '{lease_timeout}'\n"
    with fresh_herd(f"{server}[pools.{POOL}]\nscheduler = 'slurm'\nmax_jobs = {count}\nstartup_timeout = '1d'") as herd:
        stand_in_for_slurm(herd)
        jobs = PretendJobs(herd.serve(), port, [secrets.token_hex(32) for _ in range(count)])
        try:
            with (herd.folder / "prompts.txt").open("w") as file:
                file.writelines(f"A watercolour of cat number {number}\n" for number in range(prompts))
            herd.cli("submit", "prompts.txt", "--command", "true", "--chunk-size", chunk_size)
            with contextlib.closing(jobs.stop_server()) as db:
                record_jobs(herd, db, jobs.tokens)
            herd.serve()
            yield jobs
        finally:
            # An orderly stop would cancel the jobs one by one.
            jobs.stop_server().close()
            shutil.rmtree(herd.home)
