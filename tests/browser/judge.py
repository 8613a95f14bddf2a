"""An engine whose prompts say what kind of result they want.

    label P     the choices yes, with the probability P, and no
    json NAME   an object about NAME            think WORDS  it reasons with those words
    fail WORDS  fails for good with those words

Any other prompt is answered with itself and its parameter `tone`.
"""

import json
import os
import sys


def answer(prompt, params):
    order, _, rest = prompt.partition(" ")
    if order == "label":
        yes = float(rest.split()[0])
        return {"text": "yes" if yes > 0.5 else "no", "choices": {"yes": yes, "no": 1 - yes}}
    if order == "json":
        value = {"name": rest, "size": {"legs": len(rest)}, "tags": ["wild", "shy"], "code": 1790000000000000123}
        return {"text": json.dumps(value), "json": value}
    if order == "think":
        return {"text": "Done.", "reasoning": f"Let me see what is known of this first. {rest[::-1]}"}
    if order == "fail":
        return {"error": f"the card says {rest[::-1]}", "retry": False}
    tone = "" if prompt.endswith("!") else params.get("tone", "")
    return {"text": f"You said {prompt} {tone} today."}


config = json.loads(os.environ["PROMPTHERD_CONFIG"])
print(json.dumps({"ready": True, "capacity": 64}), flush=True)
for request in map(json.loads, sys.stdin):
    reply = answer(request["prompt"], config["params"] | request["params"])
    print(json.dumps({"id": request["id"], **reply}), flush=True)
