"""Requests to a server with 10 million prompts, beside one with 100,000."""

import contextlib
import http.client
import json
import statistics
import time
from collections.abc import Iterator
from typing import Any

from bench.agreement import equal
from bench.findings import Finding, Mark, ratios, show
from bench.pretend_jobs import PretendJobs, pretend_jobs
from bench.race import OURS, Race, Trial

STATES = ["pending", "running", "done", "failed", "cancelled"]
PAGES = {
    "Status": "",
    "First page of prompts": "/prompts",
    **{f"First page of {state} prompts": f"/prompts?state={state}" for state in STATES},
    "First page of chunks": "/chunks",
    **{f"First page of {state} chunks": f"/chunks?state={state}" for state in STATES},
}
LEASE, CHUNK_SIZE, REPEATS = "A lease", 32, 25


class Home:
    """Its client is Python's lightest, since what the client costs brings the ratios closer to 1."""

    def __init__(self, jobs: PretendJobs, prompts: int) -> None:
        herd = jobs.herd
        equal([herd.get("/campaigns/c1")["counts"]["total"]], [prompts])
        self._address = herd.record["url"].removeprefix("http://")
        self._owner, self._job = herd.record["token"], jobs.tokens[0]
        self._worker, self._leases = 0, []

    def measure(self) -> Trial:
        """Works through some chunks, and holds the last while the pages are read. A figure is a median, in ms."""
        with contextlib.closing(http.client.HTTPConnection(self._address)) as self._connection:
            if not self._worker:
                registration = {"protocol": 2, "session": "bench", "host": "bench"}
                self._worker = self._call("/worker/register", registration)[1]["worker"]
            figures, outputs = {LEASE: statistics.median(self._lease() for _ in range(REPEATS))}, []
            for name, path in PAGES.items():
                times = []
                while len(times) < REPEATS and sum(times) < 300:
                    milliseconds, page = self._call("/campaigns/c1" + path)
                    times.append(milliseconds)
                figures[name] = statistics.median(times)
                outputs.append([(item["index"], item["state"]) for item in page.get("items", [])])
        return Trial(figures, outputs)

    def _lease(self) -> float:
        reports = [
            {"lease": lease["id"], "campaign": lease["campaign"], "index": prompt["index"], "outcome": "done"}
            for lease in self._leases
            for prompt in lease["prompts"]
        ]
        self._call("/worker/sync", {"worker": self._worker, "reports": reports})
        milliseconds, reply = self._call("/worker/sync", {"worker": self._worker, "want": CHUNK_SIZE})
        self._leases = reply["leases"]
        if not self._leases:
            raise RuntimeError(f"no lease came, as when too many rounds use up the prompts: {reply}")
        return milliseconds

    def _call(self, path: str, body: dict[str, Any] | None = None) -> tuple[float, dict[str, Any]]:
        headers = {"Authorization": f"Bearer {self._job if body else self._owner}"}
        request = ("POST" if body else "GET", "/api/v1" + path, body and json.dumps(body).encode(), headers)
        start = time.perf_counter()
        self._connection.request(*request)
        response = self._connection.getresponse()
        content = response.read()
        milliseconds = 1000 * (time.perf_counter() - start)
        if response.status != 200:
            raise RuntimeError(f"{path} was answered {response.status}: {content.decode()}")
        return milliseconds, json.loads(content)


def run(race: Race) -> Iterator[Finding]:
    counts = [race.sized(100_000, least=10_000), race.sized(10_000_000, least=20_000)]
    small, large = (f"{OURS} with {count:,} prompts" for count in counts)
    with contextlib.ExitStack() as stack:
        homes = [Home(stack.enter_context(pretend_jobs(1, count, CHUNK_SIZE, "1d")), count) for count in counts]
        for _ in range(race.rounds or 5):
            # The pages change from round to round, so each round is compared with itself.
            pages = race.run_round({small: homes[0].measure, large: homes[1].measure})
            race.note("pages", equal(pages[small], pages[large]))
    for name in [LEASE, *PAGES]:
        figures = f"{show(race.median(large, name), 'ms')} beside {show(race.median(small, name), 'ms')}"
        yield Finding(
            name, ratios(race.values(large, name), race.values(small, name)), "×", Mark("at most", 2), figures
        )
