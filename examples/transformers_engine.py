"""Any causal language model of transformers as an engine:

    promptherd run questions.txt --command 'python3 examples/transformers_engine.py MODEL' --out answers/

It takes `max_tokens`, `temperature`, `top_p`, `system`, `raw`, `messages`, `dtype` and `batch_size`, and is greedy
without a temperature.
"""

import sys
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LogitsProcessorList, TopPLogitsWarper

from promptherd import engine

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
PARAMS = {"max_tokens", "temperature", "top_p", "system", "raw", "messages", "dtype", "batch_size"}

config = engine.config()
torch.set_num_threads(config.threads or torch.get_num_threads())
dtype = DTYPES[config.dtype] if config.dtype else "auto" if config.device == "cuda" else torch.float32
model = AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=dtype).to(config.device)
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
end_tokens = set(torch.tensor(model.generation_config.eos_token_id or []).flatten().tolist())


def encode(request: engine.Request) -> list[int]:
    if tokenizer.chat_template and not request.params.get("raw"):
        chat = tokenizer.apply_chat_template(request.messages, add_generation_prompt=True, tokenize=False)
        return list(tokenizer.encode(chat, add_special_tokens=False))
    if len(request.messages) > 1:
        raise engine.Refusal("`system` and `messages` need a chat template.")
    return list(tokenizer.encode(request.prompt))


def sampler(batch: list[engine.Request], temperature: float, top_p: float) -> Any:
    """generate() draws for a whole batch at once. This gives each prompt its own seed, by the Gumbel-max trick."""
    generators = [torch.Generator(config.device).manual_seed(request.seed) for request in batch]

    def add_noise(tokens: Any, scores: Any) -> Any:
        noise = [torch.empty_like(row).exponential_(generator=each) for row, each in zip(scores, generators)]
        return TopPLogitsWarper(top_p)(tokens, scores / temperature) - torch.stack(noise).log()

    return add_noise


def complete(batch: list[engine.Request]) -> list[engine.Answer]:
    params = batch[0].params  # The same for all of a batch, but for `messages`.
    for name in params.keys() - PARAMS:
        raise engine.Refusal(f"this engine has no parameter '{name}'.")
    prompts = [encode(request) for request in batch]
    width = max(map(len, prompts))
    temperature = params.get("temperature", 0)
    output = model.generate(
        input_ids=torch.tensor([[0] * (width - len(ids)) + ids for ids in prompts], device=config.device),
        attention_mask=torch.tensor(
            [[0] * (width - len(ids)) + [1] * len(ids) for ids in prompts], device=config.device
        ),
        max_new_tokens=params.get("max_tokens", 256),
        do_sample=False,
        pad_token_id=0,
        logits_processor=LogitsProcessorList(
            [sampler(batch, temperature, params.get("top_p", 1))] if temperature else []
        ),
    )
    replies: list[engine.Answer] = []
    for prompt, tokens in zip(prompts, output[:, width:].tolist()):
        end = next((place for place, token in enumerate(tokens) if token in end_tokens), None)
        meta = {
            "prompt_tokens": len(prompt),
            "completion_tokens": len(tokens) if end is None else end + 1,
            "finish_reason": "length" if end is None else "stop",
        }
        replies.append(engine.Reply(tokenizer.decode(tokens[:end], skip_special_tokens=True), meta=meta))
    return replies


engine.serve_batches(complete, size=config.params.get("batch_size", 16))
