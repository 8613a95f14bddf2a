"""Drives promptherd-engine as a worker does, with its own defaults."""

import contextlib
import json
import os
import queue
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.processes import CORES
from harness import BIN

PROGRAM = os.environ.get("PROMPTHERD_TEST_ENGINE") or BIN / "promptherd-engine"
Message = dict[str, Any]


class Engine:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = process
        # Else long requests and many replies at once would leave both sides waiting to write.
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._collect, args=[os.dup(process.stdout.fileno())], daemon=True).start()
        self._capacity = self._read()["capacity"]

    def ask(self, requests: list[Message]) -> list[Message]:
        """The replies, in the order of `requests`."""
        replies = []
        for number, request in enumerate(requests):
            if number >= self._capacity:
                replies.append(self._read())
            print(json.dumps(request | {"id": str(number)}), file=self._process.stdin, flush=True)
        replies += [self._read() for _ in requests[len(replies) :]]
        return sorted(replies, key=lambda reply: int(reply["id"]))

    def _collect(self, descriptor: int) -> None:
        with open(descriptor, encoding="utf-8") as output:
            for line in output:
                self._lines.put(line)
        self._lines.put("")

    def _read(self) -> Message:
        line = self._lines.get()
        if not line or "error" in (message := json.loads(line)):
            raise RuntimeError(f"the engine failed: {line or 'it has ended'}")
        return message


@contextlib.contextmanager
def running_engine(model: Path, device: str) -> Iterator[Engine]:
    config = {"model": str(model), "device": device, "threads": CORES, "token_ids": True}
    env = os.environ | {"PROMPTHERD_CONFIG": json.dumps(config)}
    with subprocess.Popen([PROGRAM], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Engine(process)
        finally:
            process.kill()


def default_dtype(model: Path, device: str, request: Message) -> str:
    with running_engine(model, device) as engine:
        return engine.ask([request])[0]["meta"]["dtype"]
