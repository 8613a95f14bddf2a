"""An engine that is safe with any prompt: `fail` fails, `wait` waits for the file `gate`, others get a picture."""

import json
import shutil
import sys
import time
from pathlib import Path

print(json.dumps({"ready": True}), flush=True)
for request in map(json.loads, sys.stdin.buffer):
    while request["prompt"] == "wait" and not Path("gate").exists():
        time.sleep(0.02)
    shutil.copy("cat.png", request["dir"])
    reply = {"text": "purr", "files": ["cat.png"], "meta": {"prompt_tokens": 1, "completion_tokens": 1}}
    if request["prompt"] == "fail":
        reply = {"error": "told to fail"}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
