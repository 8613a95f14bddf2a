"""10,000 simulated workers, each of its own job, over real TLS connections."""

import contextlib
import gc
import os
import resource
from collections.abc import Iterator
from functools import partial

from bench.agreement import Disagreement
from bench.findings import Finding, Mark, percentile, show
from bench.pretend_jobs import pretend_jobs
from bench.processes import Stopwatch, cpu_seconds, megabytes
from bench.race import OURS, Race, Trial, Unavailable
from bench.switchboard import Switchboard

# The default. A round outlasts it, so a lease could run out.
LEASE_TIMEOUT, SECONDS = "60s", 70


def allow_files(count: int) -> None:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if limit < count:
        raise Unavailable(f"it opens {count:,} files, and `ulimit -Hn` is {limit:,}. Raise that, or lower --scale.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))


def gather(workers: int, seconds: int) -> Trial:
    with contextlib.ExitStack() as stack:
        jobs = stack.enter_context(pretend_jobs(workers, 40 * workers, chunk_size=2, lease_timeout=LEASE_TIMEOUT))
        herd, pid = jobs.herd, jobs.herd.server.pid
        board = stack.enter_context(contextlib.closing(Switchboard(jobs.tls_port, herd.home / "tls.pem")))
        gc.disable()  # Its pauses would count as the server's.
        stack.callback(gc.enable)
        stopwatch = Stopwatch()
        board.join(jobs.tokens, patience=240)
        figures = {"join_seconds": stopwatch.read()["seconds"]}

        stopwatch, before = Stopwatch(), [cpu_seconds(pid), cpu_seconds(os.getpid())]
        timings = board.measure(seconds=seconds, patience=120)
        figures |= stopwatch.read() | {
            "server_cpu_seconds": cpu_seconds(pid) - before[0],
            "simulator_cpu_seconds": cpu_seconds(os.getpid()) - before[1],
            "heartbeats": len(timings.answered),
            **{f"p{rank}_ms": 1000 * percentile(timings.answered, rank) for rank in (50, 99, 100)},
            "simulator_lag_p99_ms": 1000 * percentile(timings.sent, 99),
            "peak_megabytes": megabytes(pid),
        }
        db = stack.enter_context(contextlib.closing(jobs.stop_server()))
        (lost,) = db.execute("SELECT count(*) FROM leases WHERE outcome <> 'done'").fetchone()
        (stored,) = db.execute("SELECT count(*) FROM results").fetchone()
    crowd = [line.worker for line in board.lines.values()]
    if stored != (acknowledged := sum(worker.results for worker in crowd)):
        raise Disagreement(f"the server acknowledged {acknowledged:,} results, and has {stored:,}")
    return Trial(figures | {"results": stored, "lost": max(lost, sum(worker.closed for worker in crowd))})


def run(race: Race) -> Iterator[Finding]:
    workers = race.sized(10_000, least=10)
    allow_files(workers + 100)
    race.run({OURS: partial(gather, workers, race.sized(SECONDS, least=6))}, rounds=2)

    def median(figure: str, unit: str) -> str:
        return show(race.median(OURS, figure), unit)

    figures = (
        f"median {median('p50_ms', 'ms')}; the simulator's own lag {median('simulator_lag_p99_ms', 'ms')}; "
        f"server CPU {median('server_cpu_seconds', 's')} in {median('seconds', 's')}"
    )
    yield Finding("Heartbeat, 99th percentile", race.values(OURS, "p99_ms"), "ms", Mark("at most", 100), figures)
    yield Finding("Leases lost, in all rounds", [sum(race.values(OURS, "lost"))], "", Mark("at most", 0))
    yield Finding("The server's peak memory", race.values(OURS, "peak_megabytes"), "MB", Mark("under", 500))
