"""vLLM as labs script it: all the prompts in one call, with its own defaults."""

import os

from bench.peers.job import Job, Measured, Settings, serve
from bench.processes import Stopwatch

DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}


def measure(job: Job, _: Settings) -> Measured:
    os.environ["VLLM_NO_USAGE_STATS"] = "1"
    from vllm import LLM, SamplingParams

    def complete(requests: list[Job]) -> list[list[int]]:
        chats = [[{"role": "user", "content": request["prompt"]}] for request in requests]
        answers = model.chat(chats, [SamplingParams(**request["params"]) for request in requests], use_tqdm=False)
        return [list(answer.outputs[0].token_ids) for answer in answers]

    model = LLM(job["model"], dtype=DTYPES[job["dtype"]])
    complete([job["warm_up"]])
    stopwatch = Stopwatch()
    outputs = complete(job["requests"])
    return stopwatch.read() | {"completion_tokens": sum(map(len, outputs))}, outputs


if __name__ == "__main__":
    serve(measure)
