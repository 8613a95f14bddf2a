"""plain_engine.py CAPACITY SECONDS answers each prompt with itself. With SECONDS, it sleeps first and says when."""

import json
import sys
import time

capacity, seconds = int(sys.argv[1]), float(sys.argv[2])
print(json.dumps({"ready": True, "capacity": capacity}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    reply = {"id": request["id"], "text": request["prompt"]}
    if seconds:
        start = time.monotonic()
        time.sleep(seconds)
        reply["meta"] = {"start": start, "end": time.monotonic()}
    sys.stdout.write(json.dumps(reply) + "\n")
    sys.stdout.flush()
