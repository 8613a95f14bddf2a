"""A batch script of the usual kind: it swallows every error and exits with 0. Its "images" hold their prompts.

It notes each run in runs.jsonl beside itself. A prompt's first word may be an order, which with "-once" holds only the
first time:

    skip   draws nothing          empty   leaves an empty file     link   leaves a link
    crash  exits with code 3      fault   ends in SIGSEGV          kill   is killed in the middle of the file
    wait   stops in the middle of the file until `gate` exists beside the script
"""

import json
import logging
import os
import signal
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent


def order_in(prompt):
    order = prompt.split(" ")[0]
    if not order.endswith("-once"):
        return order
    seen = HERE / f"seen {prompt[:40]}"
    if seen.exists():
        return ""
    seen.touch()
    return order.removesuffix("-once")


def draw(prompt, path):
    order = order_in(prompt)
    if order == "skip":
        raise RuntimeError("CUDA out of memory")
    if order == "crash":
        sys.exit(3)
    if order == "fault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if order == "link":
        path.symlink_to(__file__)
        return
    if order in ("kill", "wait"):
        path.write_text("half")
        (HERE / f"began {prompt}").write_text(str(os.getpid()))
    if order == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    while order == "wait" and not (HERE / "gate").exists():
        time.sleep(0.02)
    path.write_bytes(b"" if order == "empty" else prompt.encode())
    os.utime(path, (0, time.time() - 60))  # As if the next one took a minute.


job_id = os.getenv("JOB_ID", "none")
prompts = json.loads(os.getenv("INPUT_PROMPT", "[]"))
with (HERE / "runs.jsonl").open("a") as runs:
    runs.write(json.dumps({"job_id": job_id, "prompts": prompts, "found": os.listdir()}) + "\n")
for place, text in enumerate(prompts):
    try:
        draw(text, Path(f"image_{job_id}_{place}.png"))
    except Exception as error:
        logging.error("could not draw: %s", error)
