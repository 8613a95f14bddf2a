"""A server of OpenAI's API that takes the flags of vLLM, SGLang or llama-server, and behaves as its prompts tell it.

    crash       it exits                 status N    it answers with that status
    hang        no token follows the first           break       it closes the connection in mid-answer
    tokens N    N tokens                 slow        a token every 0.1 s, for 2 s
    think       it reasons first         think aloud the same, within its text
    call        it calls a tool          dying       it answers 500 to everything, and exits a second later
    loop        it repeats itself until it is cut off      count       it counts until it is cut off

Any other prompt is answered with itself in capitals. Each start and each request adds a line to server.jsonl.
"""

import argparse
import asyncio
import itertools
import json
import math
import os
import re
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ["--uds", "--host", "--port", "--config"]:
    parser.add_argument(flag)
parser.add_argument("--slots", type=int, default=1 << 20, help="more requests wait")
parser.add_argument("--when-full", type=int, help="or are answered with this status")
parser.add_argument("--token-seconds", type=float, default=0)
parser.add_argument("--quiet", action="store_true", help="logs no requests")
parser.add_argument("--plain", action="store_true", help="never streams, and ignores logprobs and choices")
parser.add_argument("--say", help="prints this line as it loads")
parser.add_argument("--fail", help="prints this and a long traceback, and exits")
options, _ = parser.parse_known_args()
KEY = os.environ.get("VLLM_API_KEY") or os.environ.get("LLAMA_API_KEY") or os.environ.get("PROMPTHERD_SERVER_KEY")
if options.config:
    KEY = re.fullmatch(r"api-key: '(.*)'\n", Path(options.config).read_text())[1]
VERSIONS = {
    "/version": {"version": "1.vllm"},
    "/get_server_info": {"version": "1.sglang"},
    "/props": {"build_info": "1.llama.cpp"},
}
state = {"busy": 0, "waiting": 0, "dying": False, "history": []}
slots = asyncio.Semaphore(options.slots)


def log(**line):
    with open("server.jsonl", "a") as file:
        print(json.dumps(line), file=file)


def count(**changes):
    for name, change in changes.items():
        state[name] += change
    if options.token_seconds:
        state["history"].append((time.monotonic(), state["busy"]))


def whole(status, body):
    text = json.dumps(body)
    return (
        f"HTTP/1.1 {status} -\r\nContent-Type: application/json\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
    )


def event(data):
    text = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
    return f"{len(text):x}\r\n{text}\r\n".encode()


def deltas_for(prompt, body):
    if choices := body.get("structured_outputs", {}).get("choice"):
        return [{"content": choices[0]}]
    if "response_format" in body:
        return [{"content": '{"said": '}, {"content": json.dumps(prompt) + "}"}]
    if prompt == "call":
        first = {"index": 0, "id": "call_1", "function": {"name": body["tools"][0]["function"]["name"]}}
        pieces = [first, *({"index": 0, "function": {"arguments": text}} for text in ['{"a"', ": 1}"])]
        return [{"tool_calls": [piece]} for piece in pieces]
    if prompt == "think":
        return [{"reasoning": "Hm"}, {"reasoning_content": "m."}, {"content": "Yes."}]
    if prompt == "think aloud":
        return [{"content": text} for text in ["<think>\nHmm.", "\n</think>\n\n", "Yes."]]
    if prompt.startswith("tokens ") or prompt == "slow":
        return [{"content": "x"}] * (20 if prompt == "slow" else int(prompt.split()[1]))
    return [{"content": prompt.upper()}]


def choice_of(delta, body):
    text, others = delta.get("content", ""), {"b": math.log(0.2), "c": math.log(0.1)}
    top = {text: math.log(0.6)} | others
    if "prompt" in body:
        logprobs = {"tokens": [text], "token_logprobs": [top[text]], "top_logprobs": [top]}
        return {"text": text, "logprobs": logprobs if "logprobs" in body else None}
    entries = [{"token": token, "logprob": logprob} for token, logprob in top.items()]
    return {
        "delta": delta,
        "logprobs": {"content": [entries[0] | {"top_logprobs": entries}]} if "logprobs" in body else None,
    }


async def generate(prompt, body, reader, writer):
    deltas = deltas_for(prompt, body)
    usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": len(deltas)}
    if options.plain:
        choice = {"message": {"content": prompt.upper()}, "finish_reason": "stop"}
        return writer.write(whole(200, {"choices": [choice], "usage": usage}))
    out = b"HTTP/1.1 200 -\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    if prompt in ("loop", "count"):
        writer.write(out)
        try:
            for number in itertools.count():
                writer.write(
                    event({"choices": [{"delta": {"content": f"{number % 3 if prompt == 'loop' else number} "}}]})
                )
                await writer.drain()
        finally:
            log(aborted=prompt)
    if options.token_seconds:  # The first token at once and the rest at the end, so that many slots cost little.
        deltas = [deltas[0], {"content": "".join(delta["content"] for delta in deltas[1:])}]
    for number, delta in enumerate(deltas):
        out += event({"choices": [choice_of(delta, body)]})
        if prompt in ("hang", "break", "slow") or (options.token_seconds and number == 0):
            writer.write(out)
            out = b""
            if prompt == "hang":
                await reader.read()
                log(aborted=prompt)
            if prompt in ("hang", "break"):
                raise ConnectionError
            await asyncio.sleep(options.token_seconds * usage["completion_tokens"] or 0.1)
    out += event({"choices": [{"delta": {}, "finish_reason": "stop"}]}) + event({"choices": [], "usage": usage})
    return writer.write(out + event("[DONE]") + b"0\r\n\r\n")


async def answer(path, body, reader, writer):
    prompt = body.get("input") or body.get("prompt") or body["messages"][-1]["content"]
    if isinstance(prompt, list):
        prompt = " ".join(part.get("text", "picture") for part in prompt)
    if options.when_full and state["busy"] >= options.slots:
        log(turned_away=prompt)
        return writer.write(whole(options.when_full, {"error": {"message": "full"}}))
    if not options.quiet:
        log(path=path, body=body, in_flight=state["busy"] + state["waiting"] + 1)
    if prompt == "crash":
        await asyncio.sleep(0.2)
        os._exit(3)
    if prompt == "dying":
        state["dying"] = True
        asyncio.get_running_loop().call_later(1, os._exit, 3)
        return writer.write(whole(500, {"error": {"message": "the engine is dead"}}))
    if prompt.startswith("status "):
        return writer.write(whole(int(prompt.split()[1]), {"error": {"message": "as you wish"}}))
    if path == "/v1/embeddings":
        return writer.write(whole(200, {"data": [{"embedding": [len(prompt), 0.5]}], "usage": {"prompt_tokens": 1}}))
    count(waiting=1)
    async with slots:
        count(waiting=-1, busy=1)
        try:
            return await generate(prompt, body, reader, writer)
        finally:
            count(busy=-1)


async def serve(reader, writer):
    try:
        while head := (await reader.readuntil(b"\r\n\r\n")).decode():
            path, length = head.split()[1], re.search(r"(?i)content-length: (\d+)", head)
            body = json.loads(await reader.readexactly(int(length[1]))) if length else None
            if state["dying"]:
                writer.write(whole(500 if body else 503, {"error": {"message": "the engine is dead"}}))
            elif path == "/history":
                writer.write(whole(200, state["history"]))
            elif KEY and f"Bearer {KEY}\r\n" not in head:
                writer.write(whole(401, {"error": "Unauthorized"}))
            elif path in VERSIONS:
                writer.write(whole(200, VERSIONS[path]))
            elif body is None:
                writer.write(whole(200, {"data": [{"id": "first"}, {"id": "second"}]}))
            else:
                await answer(path, body, reader, writer)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    if options.fail:
        sys.exit(f"ValueError: {options.fail}\n" + "  File ...\n" * 40 + "RuntimeError: see above")
    if options.say:
        print(options.say, flush=True)
    socket = options.uds or (options.host if (options.host or "").endswith(".sock") else None)
    if socket:
        server = await asyncio.start_unix_server(serve, socket, backlog=4096)
    else:
        server = await asyncio.start_server(serve, "127.0.0.1", int(options.port), backlog=4096)
    names = ["CUDA_VISIBLE_DEVICES", "VLLM_NO_USAGE_STATS"]
    log(
        started=sys.argv[1:],
        pid=os.getpid(),
        key=KEY,
        port=options.port,
        env={name: os.environ.get(name) for name in names},
    )
    await server.serve_forever()


asyncio.run(main())
