"""llama.cpp's parallel server, with a client for each of its slots."""

import contextlib
import json
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench.peers.job import Job, Measured, Settings, serve
from bench.processes import CORES, Stopwatch

PORT = 8080  # The network is its own.
SLOT_TOKENS = 256
CACHE_TYPES = {"fp32": "f32", "fp16": "f16", "bf16": "bf16"}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
    with DIRECT.open(f"http://127.0.0.1:{PORT}{path}", body and json.dumps(body).encode(), timeout=3600) as reply:
        return json.load(reply)


def wait_until_loaded(server: subprocess.Popen[bytes]) -> None:
    while server.poll() is None:
        with contextlib.suppress(OSError):
            call("/health")
            return
        time.sleep(0.1)
    raise RuntimeError("llama-server has ended")


def complete(request: dict[str, Any]) -> list[int]:
    prompt = call("/apply-template", {"messages": [{"role": "user", "content": request["prompt"]}]})["prompt"]
    greedy = {"samplers": ["top_k"], "top_k": 1}
    options = {"n_predict": request["params"]["max_tokens"], "cache_prompt": True, "return_tokens": True}
    return call("/completion", {"prompt": prompt} | greedy | options)["tokens"]


def measure(job: Job, settings: Settings) -> Measured:
    slots, cache_type = settings["slots"], CACHE_TYPES[job["dtype"]]
    options = {
        "--model": job["model"],
        "--port": PORT,
        "--threads": CORES,
        "--parallel": slots,
        "--threads-http": slots + 2,
        "--ctx-size": slots * SLOT_TOKENS,
        "--cache-type-k": cache_type,
        "--cache-type-v": cache_type,
        "--flash-attn": settings["flash attention"],
    }
    flags = ["--kv-unified" if settings["unified cache"] else "--no-kv-unified", "--offline", "--no-ui"]
    with subprocess.Popen(
        ["llama-server", *flags, *(str(word) for pair in options.items() for word in pair)]
    ) as server:
        try:
            wait_until_loaded(server)
            complete(job["warm_up"])
            stopwatch = Stopwatch()
            with ThreadPoolExecutor(slots) as clients:
                outputs = list(clients.map(complete, job["requests"]))
            return stopwatch.read(), outputs
        finally:
            server.kill()


if __name__ == "__main__":
    serve(measure)
