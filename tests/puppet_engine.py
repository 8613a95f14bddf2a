"""An engine that does what its prompts say, and notes each in calls.jsonl in its folder.

A prompt's first word may be an order; any other prompt is answered in capitals.

    wait NAME   answers once the file NAME exists
    nap SECONDS answers after that time
    fail        always fails            fail-once    fails the first time
    crash       always exits            crash-once   exits the first time
    refuse      fails for good          file         leaves its text in out.txt
    hang        never answers           kill-job     kills its worker
    big BYTES   leaves that many in out.txt      shout LINES  prints as many kilobytes first
    env         answers with the engine's environment
    two-files   leaves its text in a.txt, and in capitals in b.txt

It does not get ready while a file named `broken` exists, and fails every prompt while one named `sick-HOST` does.
While one named `deadly` exists, it kills its worker as it loads. The parameter `capacity` is its capacity.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path


def note(text):
    with open("calls.jsonl", "a") as calls:
        calls.write(json.dumps(text) + "\n")


def is_first_time(prompt):
    return Path("calls.jsonl").read_text().split("\n").count(json.dumps(prompt)) == 1


def find_worker():
    pid = os.getppid()
    while b"--ticket" not in Path(f"/proc/{pid}/cmdline").read_bytes():
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])
    return pid


def answer(request):
    prompt = request["prompt"]
    order, argument, *_ = [*prompt.split(" "), ""]
    if order.endswith("-once"):
        order = order.removesuffix("-once") if is_first_time(prompt) else ""
    if Path(f"sick-{os.uname().nodename}").exists():
        return {"error": "the GPU has fallen off the bus"}
    if order == "kill-job":
        os.kill(find_worker(), signal.SIGKILL)
    if order in ("hang", "kill-job"):
        time.sleep(3600)
    if order == "crash":
        sys.exit(3)
    if order in ("fail", "refuse"):
        return {"error": f"told to {order}", "retry": order == "fail"}
    while order == "wait" and not Path(argument).exists():
        time.sleep(0.02)
    if order == "nap":
        time.sleep(float(argument))
    reply = {"text": prompt.upper(), "meta": {"seed": request["seed"], "params": request["params"]}}
    if order == "file":
        Path(request["dir"], "out.txt").write_bytes(prompt.encode())
        reply["files"] = ["out.txt"]
    if order == "two-files":
        Path(request["dir"], "a.txt").write_bytes(prompt.encode())
        Path(request["dir"], "b.txt").write_bytes(prompt.upper().encode())
        reply["files"] = ["a.txt", "b.txt"]
    if order == "big":
        try:
            Path(request["dir"], "out.txt").write_bytes(b"x" * int(argument))
        except OSError as error:
            return {"error": str(error)}
        reply["files"] = ["out.txt"]
    if order == "shout":
        print(("!" * 999 + "\n") * int(argument), file=sys.stderr, flush=True)
    if order == "env":
        reply["text"] = json.dumps(dict(os.environ))
    return reply


note("<load>")
if Path("broken").exists():
    sys.exit("the weights are on fire")
if Path("deadly").exists():
    os.kill(find_worker(), signal.SIGKILL)
    time.sleep(3600)
capacity = json.loads(os.environ["PROMPTHERD_CONFIG"])["params"].get("capacity", 1)
print(json.dumps({"ready": True, "capacity": capacity}), flush=True)
for line in sys.stdin.buffer:
    request = json.loads(line)
    note(request["prompt"])
    print(json.dumps({"id": request["id"], **answer(request)}), flush=True)
