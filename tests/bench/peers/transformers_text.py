"""transformers' generate(), in batches of prompts that are alike in max_tokens and in length."""

import functools
from typing import Any

import torch
import transformers

from bench.peers.job import Job, Measured, Settings, serve
from bench.peers.pytorch import DTYPES
from bench.processes import Stopwatch


@functools.cache
def load(folder: str, dtype: str, device: str) -> tuple[Any, Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer, transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=DTYPES[dtype]).to(device)


@torch.inference_mode()
def complete(tokenizer: Any, model: Any, requests: list[dict[str, Any]], batch_size: int) -> list[list[int]]:
    chats = [[{"role": "user", "content": request["prompt"]}] for request in requests]
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True)["input_ids"]
    limits = [request["params"]["max_tokens"] for request in requests]
    order = sorted(range(len(requests)), key=lambda index: (limits[index], len(prompts[index])))
    end, completions = model.generation_config.eos_token_id, {}
    for first in range(0, len(order), batch_size):
        indices = order[first : first + batch_size]
        batch = tokenizer.pad({"input_ids": [prompts[index] for index in indices]}, return_tensors="pt")
        outputs = model.generate(**batch.to(model.device), max_new_tokens=limits[indices[-1]], do_sample=False)
        for index, output in zip(indices, outputs[:, batch["input_ids"].shape[1] :].tolist(), strict=True):
            tokens = output[: limits[index]]
            completions[index] = tokens[: tokens.index(end) + 1] if end in tokens else tokens
    return [completions[index] for index in range(len(requests))]


def measure(job: Job, settings: Settings) -> Measured:
    tokenizer, model = load(job["model"], job["dtype"], job["device"])
    complete(tokenizer, model, [job["warm_up"]], 1)
    stopwatch = Stopwatch()
    outputs = complete(tokenizer, model, job["requests"], settings["batch size"])
    return stopwatch.read() | {"completion_tokens": sum(map(len, outputs))}, outputs


if __name__ == "__main__":
    serve(measure)
