"""An engine that breaks the protocol in the way that a prompt names, and answers any other prompt in capitals.

It notes each prompt, and "<load>" for each start, in calls.jsonl. The parameter `capacity` is its capacity, and it
gathers `batch` requests before it answers them, last first.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

PARAMS = json.loads(os.environ["PROMPTHERD_CONFIG"])["params"]


def note(text):
    with open("calls.jsonl", "a") as calls:
        calls.write(json.dumps(text) + "\n")


def write(data):
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def say(**message):
    write(json.dumps(message).encode() + b"\n")


def answer(request):
    prompt, id_, folder = request["prompt"], request["id"], Path(request["dir"])
    opening = b'{"id": "%s", "text": "' % id_.encode()
    reply = {"text": prompt.upper()}
    match prompt:
        # Noise, and then a proper reply.
        case "garbage":
            write(b"a line of garbage\n\xff\xfe\x00\n[1, 2]\n\n" + json.dumps(request).encode() + b"\n")
            print("a line on standard error", file=sys.stderr)
        case "no newline":
            write(b"50% done...")
        case "false start":
            write(opening + b"\n")
        case "twice":
            say(id=id_, **reply)
            reply = {"text": "the second answer"}
        case "unknown id":
            say(id="nobody's", text="stray")
        case "flood":
            sys.stderr.write("x" * 1_000_000)

        # A reply that cannot stand.
        case "half a line":
            return write(opening + b"\n")
        case "latin-1":
            return write(opening + b'caf\xe9"}\n')
        case "not a number":
            reply = {"meta": {"loss": float("nan")}}
        case "wrong type":
            reply = {"text": ["a list"]}
        case "missing file":
            reply = {"files": ["ghost.png"]}
        case "dot dot":
            reply = {"files": [os.path.relpath("calls.jsonl", folder)]}
        case "link":
            (folder / "calls").symlink_to(Path("calls.jsonl").resolve())
            reply = {"files": ["calls"]}

        # The end of the engine.
        case "exit":
            print("out of cheese", file=sys.stderr)
            sys.exit(7)
        case "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        case "fatal":
            reply = {"error": "the device is lost", "fatal": True}
        case "endless":
            while True:
                write(b"x" * 1_000_000)
        case "hang":
            time.sleep(600)

        # Unusual, and allowed.
        case "long":
            reply = {"text": "é" * 2_000_000}
        case "folder":
            reply = {"meta": {"dir": str(folder), "found": os.listdir(folder)}}
            (folder / "litter").touch()
        case "files" | "late files":
            while prompt == "late files" and not Path("gate").exists():
                time.sleep(0.02)
            (folder / "sub").mkdir()
            (folder / "sub" / "große Datei.bin").write_bytes(bytes(range(256)) * 100_000)
            (folder / "empty").touch()
            reply = {"files": ["sub/große Datei.bin", str(folder / "empty")]}
    return say(id=id_, **reply)


note("<load>")
say(ready=True, capacity=PARAMS.get("capacity", 1))
batch = []
for line in sys.stdin.buffer:
    batch.append(json.loads(line))
    note(batch[-1]["prompt"])
    if len(batch) == PARAMS.get("batch", 1):
        while batch:
            answer(batch.pop())
