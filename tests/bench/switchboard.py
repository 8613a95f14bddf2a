"""Thousands of simulated workers in one thread, each on a TLS connection of its own."""

import contextlib
import heapq
import json
import random
import re
import select
import socket
import ssl
import time
from dataclasses import dataclass, field
from pathlib import Path

from bench.simulated_worker import SimulatedWorker

JOINING_AT_ONCE = 32
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


@dataclass
class Line:
    worker: SimulatedWorker
    token: str
    connection: ssl.SSLSocket
    greeted: bool = False
    due: float | None = None  # Of its heartbeat, once it has joined.
    unsent: bytes = b""
    received: bytes = b""


@dataclass
class Timings:
    """Of the heartbeats that fell due in a span. They count from that moment, so a late simulator hides nothing."""

    start: float
    end: float
    answered: list[float] = field(default_factory=list)
    sent: list[float] = field(default_factory=list)


class Switchboard:
    def __init__(self, port: int, certificate: Path) -> None:
        self.lines: dict[int, Line] = {}
        self._port = port
        self._tls = ssl.create_default_context(cafile=certificate)
        self._tls.check_hostname, self._tls.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
        self._poll = select.epoll()
        self._agenda: list[tuple[float, int]] = []
        self._joining: set[int] = set()
        self._calling: set[int] = set()
        self._phases = random.Random(0)
        self._timings = Timings(0, 0)

    def join(self, tokens: list[str], patience: float) -> None:
        """Returns once every worker holds a lease. Those that do, call at every heartbeat meanwhile."""
        deadline = time.monotonic() + patience
        while len(self.lines) < len(tokens) or self._joining:
            if time.monotonic() > deadline:
                raise RuntimeError(f"only {len(self.lines):,} of {len(tokens):,} workers joined in {patience:.0f} s")
            while len(self.lines) < len(tokens) and len(self._joining) < JOINING_AT_ONCE:
                self._connect(tokens[len(self.lines)])
            self._turn(float("inf"))

    def measure(self, seconds: float, patience: float) -> Timings:
        """Ends with every call answered, so that the results can be counted."""
        start = time.monotonic()
        self._timings = timings = Timings(start, start + seconds)
        while self._calling or self._agenda[0][0] < timings.end:
            if time.monotonic() > timings.end + patience:
                raise RuntimeError(f"the server is over {patience:.0f} s behind the heartbeats")
            self._turn(timings.end)
        return timings

    def close(self) -> None:
        for line in self.lines.values():
            line.connection.close()
        self._poll.close()

    def _connect(self, token: str) -> None:
        plain = socket.create_connection(("127.0.0.1", self._port))
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        plain.setblocking(False)
        connection = self._tls.wrap_socket(plain, do_handshake_on_connect=False)
        self.lines[connection.fileno()] = Line(SimulatedWorker(len(self.lines)), token, connection)
        self._joining.add(connection.fileno())
        self._poll.register(connection, select.EPOLLIN | select.EPOLLOUT | select.EPOLLET)

    def _turn(self, last_due: float) -> None:
        while self._agenda and self._agenda[0][0] < min(time.monotonic(), last_due):
            line = self.lines[heapq.heappop(self._agenda)[1]]
            self._call(line)
            self._time(line, self._timings.sent)
        has_next = self._agenda and self._agenda[0][0] < last_due
        for descriptor, _ in self._poll.poll(max(0, self._agenda[0][0] - time.monotonic()) if has_next else 1):
            self._advance(self.lines[descriptor])

    def _time(self, line: Line, delays: list[float]) -> None:
        if self._timings.start <= line.due < self._timings.end:
            delays.append(time.monotonic() - line.due)

    def _call(self, line: Line) -> None:
        route, body = line.worker.next_call()
        line.unsent = (
            f"POST /api/v1/worker/{route} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {line.token}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        ).encode()
        self._calling.add(line.connection.fileno())
        self._advance(line, may_read=False)

    def _advance(self, line: Line, may_read: bool = True) -> None:
        """Goes on until the connection would block."""
        with contextlib.suppress(ssl.SSLWantReadError, ssl.SSLWantWriteError):
            if not line.greeted:
                line.connection.do_handshake()
                line.greeted = True
                self._call(line)
            while line.unsent:
                line.unsent = line.unsent[line.connection.send(line.unsent) :]
            while may_read:
                if not (piece := line.connection.recv(16384)):
                    raise RuntimeError(f"the server hung up on worker {line.worker.id}")
                line.received += piece
                head, blank, body = line.received.partition(b"\r\n\r\n")
                if blank and len(body) == int(CONTENT_LENGTH.search(head)[1]):
                    self._hear(line, head, body)

    def _hear(self, line: Line, head: bytes, body: bytes) -> None:
        worker, descriptor, line.received = line.worker, line.connection.fileno(), b""
        status, was_registered = int(head.split()[1]), worker.id != 0
        if status == 404 and was_registered:
            worker.start_over()
        elif status == 200:
            worker.hear(json.loads(body))
        else:
            raise RuntimeError(f"worker {worker.id} was answered {status}: {body.decode()}")
        if not (was_registered and worker.id):
            self._call(line)
            return
        self._calling.remove(descriptor)
        if line.due is None:
            self._joining.remove(descriptor)
            # Jobs start at unrelated times, however quickly these have joined.
            line.due = time.monotonic() + self._phases.uniform(0, worker.heartbeat)
        else:
            self._time(line, self._timings.answered)
            line.due += worker.heartbeat
        heapq.heappush(self._agenda, (line.due, descriptor))
