"""A whole engine. Try it: promptherd run prompts.txt --command 'python3 examples/reverse_engine.py' --out out/"""

import json
import sys

print(json.dumps({"ready": True}), flush=True)  # Load your model before this line.
for line in sys.stdin:
    request = json.loads(line)
    text: str = request["prompt"][::-1]
    print(json.dumps({"id": request["id"], "text": text}), flush=True)
