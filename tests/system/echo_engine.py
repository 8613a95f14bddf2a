"""An engine that answers with its prompt, and with whatever the prompt's parameters say.

`files` maps names to hexadecimal bytes, `zeros` is the size of one more file, `meta` is returned, `error` fails the
prompt, and `wait` names a file that must exist first.
"""

import json
import sys
import time
from pathlib import Path

print(json.dumps({"ready": True, "capacity": 32}), flush=True)
for line in sys.stdin.buffer:
    request = json.loads(line)
    params = request["params"]
    while not Path(params.get("wait", ".")).exists():
        time.sleep(0.02)
    files = {name: bytes.fromhex(content) for name, content in params.get("files", {}).items()}
    if "zeros" in params:
        files["zeros.bin"] = bytes(params["zeros"])
    for name, content in files.items():
        Path(request["dir"], name).write_bytes(content)
    reply = {"text": request["prompt"], "files": list(files), "meta": params.get("meta", {})}
    if "error" in params:
        reply = {"error": params["error"], "retry": False}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
