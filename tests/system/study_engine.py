"""An engine whose answer shows all that it depends on. It notes each request in seen.jsonl in its folder.

A prompt's first word may be an order:

    wait NAME   answers once the file NAME exists       nap SECONDS  answers after that time
    long N      needs N tokens, so max_tokens may cut it
    file        leaves its answer in out.txt too        blank        answers with no text
    refuse      fails for good                          trimmed      says that it read only a part of the prompt
"""

import json
import sys
import time
from pathlib import Path

VERSION = "first"


def answer_to(prompt, seed, params, version=VERSION):
    return json.dumps([version, prompt, seed, {name: params[name] for name in sorted(params) if name != "max_tokens"}])


def reply_to(request):
    prompt, seed, params = request["prompt"], request["seed"], request["params"]
    with open("seen.jsonl", "a") as seen:
        seen.write(json.dumps(answer_to(prompt, seed, params)) + "\n")
    order, argument, *_ = [*prompt.split(" "), ""]
    if order == "refuse":
        return {"error": "told to refuse", "retry": False}
    while order == "wait" and not Path(argument).exists():
        time.sleep(0.02)
    time.sleep(float(argument) if order == "nap" else 0)
    needed, limit = int(argument) if order == "long" else 1, params.get("max_tokens", 100)
    meta = {"completion_tokens": min(needed, limit), "finish_reason": "length" if needed > limit else "stop"}
    reply = {"text": " " if order == "blank" else answer_to(prompt, seed, params), "meta": meta}
    if order == "trimmed":
        meta["dropped_tokens"] = 3
    if order == "file":
        Path(request["dir"], "out.txt").write_text(reply["text"])
        reply["files"] = ["out.txt"]
    return reply


if __name__ == "__main__":
    # Tests add lines here.
    print(json.dumps({"ready": True, "capacity": 1}), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **reply_to(request)}), flush=True)
