"""Programs that stand in for a user's script and engine, and for the runtimes that cannot be installed."""

import json
import os
import shlex
import shutil
import sys
from pathlib import Path

from harness import read_lines

FOLDER = Path(__file__).parent
SCRIPT = shlex.join([sys.executable, "-IS", "run.py"])
OUTPUTS = "image_{job_id}_{n}.png"
INFERENCE_SERVER = shlex.join([sys.executable, "-IS", str(FOLDER / "inference_server.py")])


def container_table(pool, **keys):
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())
    return f"[pools.{pool}.container]\n" + "".join(lines)


def use_runtimes(herd):
    """Puts enroot and srun first on the PATH of a server that has yet to start, and of its jobs."""
    herd.env["PATH"] = f"{FOLDER}{os.pathsep}{herd.env['PATH']}"
    herd.env["STAND_IN_LOG"] = str(herd.folder / "runtime.jsonl")


def runtime_calls(herd):
    path = herd.folder / "runtime.jsonl"
    return read_lines(path) if path.exists() else []


def submit_script(herd, prompts, **body):
    """Returns the campaign's path. The script is run.py unless another is named."""
    shutil.copy(FOLDER / "run.py", herd.folder)
    body = {"script": SCRIPT, "outputs": OUTPUTS, "cwd": str(herd.folder), "chunk_size": len(prompts)} | body
    return "/campaigns/" + herd.post("/campaigns", prompts=prompts, **body)["id"]


def script_runs(herd):
    """The prompts of each run of run.py."""
    return [run["prompts"] for run in read_lines(herd.folder / "runs.jsonl")]


def exported_files(herd, campaign):
    """The text of each prompt's first file, or None."""
    herd.cli("export", campaign.rpartition("/")[2], "--out", "exported")
    out = herd.folder / "exported"
    return [
        (out / each["files"][0]).read_text() if each["files"] else None for each in read_lines(out / "results.jsonl")
    ]


def load_failure(herd, campaign):
    """Why a campaign waits whose container did not start. No prompt may have been charged."""
    state = herd.wait_for(campaign, lambda state: "the container" in (state["waiting"] or ""))
    assert {result["attempts"] for result in herd.results(campaign)} == {0}
    return state["waiting"]


def use_inference_servers(herd):
    """Before the server starts: inference_server.py stands in for vllm, llama-server and SGLang's module."""
    programs = herd.folder / "programs"
    programs.mkdir()
    for name in ["vllm", "llama-server", "python3"]:
        (programs / name).write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo 1.0 && exit\nexec {INFERENCE_SERVER} "$@"\n'
        )
        (programs / name).chmod(0o755)
    herd.env["PATH"] = f"{programs}{os.pathsep}{herd.env['PATH']}"


def server_log(herd, key):
    """The lines of inference_server.py that have that key."""
    path = herd.folder / "server.jsonl"
    return [line for line in read_lines(path) if key in line] if path.exists() else []
