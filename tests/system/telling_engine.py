"""Tells in `json` what it was asked, and answers with the prompt in capitals. Its argument goes into the ready line.

A prompt "fail" fails, "cut" is cut short, "file" leaves a file, and "crash once" ends the engine the first time.
"""

import hashlib
import json
import sys
from pathlib import Path

print(json.dumps({"ready": True, "capacity": 4} | json.loads(sys.argv[1])), flush=True)
for request in map(json.loads, sys.stdin):
    prompt = request["prompt"]
    with open("calls.jsonl", "a") as calls:
        print(json.dumps(request), file=calls)
    if prompt == "crash once" and not Path("crashed").exists():
        Path("crashed").touch()
        sys.exit(3)
    checksums = [hashlib.sha256(Path(path).read_bytes()).hexdigest() for path in request.get("attachments", [])]
    meta = {"prompt_tokens": 2, "completion_tokens": 3, "finish_reason": "length" if prompt == "cut" else "stop"}
    reply = {"text": prompt.upper(), "json": request | {"checksums": checksums}, "meta": meta}
    if prompt == "file":
        Path(request["dir"], "seed.txt").write_text(str(request["seed"]))
        reply["files"] = ["seed.txt"]
    print(json.dumps({"id": request["id"]} | ({"error": "as you wish"} if prompt == "fail" else reply)), flush=True)
