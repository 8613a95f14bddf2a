"""The real programs under random SIGKILL and SIGSTOP. PROMPTHERD_CHAOS_SCALE multiplies the prompts and the kills."""

import contextlib
import hashlib
import os
import random
import signal
import time
from pathlib import Path

from harness import is_alive, wait_until

SCALE = int(os.environ.get("PROMPTHERD_CHAOS_SCALE", "1"))


def engine_of(pid):
    """The last of a worker's descendants."""
    children = [child for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()]
    return engine_of(int(children[0])) if children else pid


def test_every_prompt_is_done_once_and_no_acknowledged_result_is_lost(served):
    served.configure("[pools.local]\nmax_jobs = 2")
    draw = random.Random(1)
    prompts = [f"file {n}" if n % 10 == 0 else f"nap 0.002 {n}" for n in range(4000 * SCALE)]
    campaign = served.submit(prompts, params={"capacity": 4}, chunk_size=8, max_attempts=1000)
    faults = ["server"] * 4 * SCALE + ["worker", "engine"] * 10 * SCALE + ["stop"] * 2 * SCALE
    draw.shuffle(faults)

    for number, fault in enumerate(faults):
        goal = 0.8 * len(prompts) * number / len(faults)
        done = served.wait_for(campaign, lambda state, goal=goal: state["counts"]["done"] > goal)["counts"]["done"]
        if fault == "server":
            served.kill_server()
            assert served.serve().get(campaign)["counts"]["done"] >= done
            continue
        workers = wait_until(
            lambda: [w["pid"] for w in served.items("/workers", state="running") if is_alive(w["pid"])]
        )
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            victim = draw.choice([*workers, served.server.pid] if fault == "stop" else workers)
            if fault == "stop":
                os.kill(victim, signal.SIGSTOP)
                time.sleep(0.2)
                os.kill(victim, signal.SIGCONT)
            else:
                os.kill(engine_of(victim) if fault == "engine" else victim, signal.SIGKILL)

    results = served.finish(campaign)
    assert [result["text"] for result in results] == [prompt.upper() for prompt in prompts]
    files = served.items(f"{campaign}/files", limit=1000)
    assert [Path(file["path"]).read_text() for file in files] == prompts[::10]
    assert [file["sha256"] for file in files] == [hashlib.sha256(text.encode()).hexdigest() for text in prompts[::10]]
    assert len(served.items("/jobs")) > 2
