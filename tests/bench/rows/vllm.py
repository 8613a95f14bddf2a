"""`--engine vllm` beside a bare asynchronous client, which asks the very server that our worker started."""

import asyncio
import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

import httpx

from bench.agreement import same_completions
from bench.campaigns import run_campaign
from bench.completions import WARM_UP, text_requests
from bench.engine import Message
from bench.findings import Finding, Mark
from bench.models import real_text_model
from bench.peer import isolation
from bench.places import fresh_herd
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial, Unavailable

CLIENT = "a bare client"
# Every round asks the same, and none may gain from the one before.
FLAGS = ["--enforce-eager", "--no-enable-prefix-caching"]


def isolated_vllm(folder: Path) -> None:
    """Writes a `vllm` that has only loopback, and that notes its socket and its key in the file `access`."""
    vllm = shutil.which("vllm")
    if not vllm:
        raise Unavailable("there is no vllm on the PATH.")
    note = f'printf "%s\\n" "$(readlink /proc/$$/fd/7)/server.sock" "$VLLM_API_KEY" >{shlex.quote(str(folder))}/access'
    start = shlex.join(["exec", "env", "-u", "PYTHONPYCACHEPREFIX", *isolation(), vllm])
    (folder / "vllm").write_text(f'#!/bin/sh\n{note}\n{start} "$@"\n')
    (folder / "vllm").chmod(0o755)


async def ask_all(socket: str, key: str, requests: list[Message]) -> list[str]:
    transport = httpx.AsyncHTTPTransport(uds=socket, limits=httpx.Limits(max_connections=None))
    async with httpx.AsyncClient(
        transport=transport, headers={"Authorization": f"Bearer {key}"}, timeout=None
    ) as client:
        bodies = [{"messages": [{"role": "user", "content": each["prompt"]}], **each["params"]} for each in requests]
        replies = await asyncio.gather(*(client.post("http://localhost/v1/chat/completions", json=b) for b in bodies))
    return [json.loads(reply.raise_for_status().text)["choices"][0]["message"]["content"] for reply in replies]


def run(race: Race) -> Iterator[Finding]:
    programs, requests = race.new_folder(), text_requests(race.sized(128), [8, 16, 32, 64])
    isolated_vllm(programs)
    body = {"model": str(real_text_model()), "engine": "vllm", "engine_arg": FLAGS, "params": {"dtype": "fp32"}}
    with fresh_herd('[pools.local]\nidle_timeout = "1h"') as herd:
        herd.env["PATH"] = f"{programs}{os.pathsep}{herd.env['PATH']}"
        warm_up = herd.serve().submit([WARM_UP], **body)
        while herd.get(warm_up, wait=60)["state"] == "active":
            pass

        def ours() -> Trial:
            stopwatch = Stopwatch()
            campaign = run_campaign(herd, requests, **body)
            return Trial(stopwatch.read(), [result["text"].split() for result in herd.results(campaign)])

        def bare() -> Trial:
            stopwatch = Stopwatch()
            texts = asyncio.run(ask_all(*(programs / "access").read_text().splitlines(), requests))
            return Trial(stopwatch.read(), [text.split() for text in texts])

        race.run({OURS: ours, CLIENT: bare}, rounds=2, agree=same_completions("fp32"))
    yield from race.speed_up(f"Beside {CLIENT}", CLIENT, Mark("at least", 0.98))
