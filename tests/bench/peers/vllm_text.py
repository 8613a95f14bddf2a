"""vLLM as labs script it: all the prompts of a workload in one call."""

import os
from typing import Any

from bench.peers.job import Job, Measured, Settings, serve
from bench.processes import Stopwatch

DTYPES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}

# On a CPU it would otherwise leave one core idle.
VARIABLES = {"VLLM_NO_USAGE_STATS": "1", "VLLM_CPU_NUM_OF_RESERVED_CPU": "0", "VLLM_CPU_KVCACHE_SPACE": "4"}


def sampling_of(request: Job) -> Any:
    from vllm.sampling_params import SamplingParams, StructuredOutputsParams

    if choices := request["params"].get("choices"):
        return SamplingParams(temperature=0, logprobs=5, structured_outputs=StructuredOutputsParams(choice=choices))
    return SamplingParams(**request["params"])


def measure(job: Job, settings: Settings) -> Measured:
    """With several `workloads`, the figures have the seconds of each, and the outputs are those of the first."""
    os.environ.update(VARIABLES | dict(os.environ))
    from vllm import LLM

    def complete(requests: list[Job]) -> list[list[int]]:
        chats = [[{"role": "user", "content": request["prompt"]}] for request in requests]
        answers = model.chat(chats, list(map(sampling_of, requests)), use_tqdm=False)
        return [list(answer.outputs[0].token_ids) for answer in answers]

    model = LLM(job["model"], dtype=DTYPES[job["dtype"]], **settings)
    figures: dict[str, float] = {}
    outputs = []
    for name, requests in job["workloads"].items():
        complete([job["warm_up"] | {"params": requests[0]["params"]}])
        model.reset_prefix_cache()
        stopwatch = Stopwatch()
        outputs.append(complete(requests))
        figures |= {name: stopwatch.read()["seconds"], f"tokens, {name}": sum(map(len, outputs[-1]))}
    return figures | {"completion_tokens": sum(map(len, outputs[0]))}, outputs[0]


if __name__ == "__main__":
    serve(measure)
