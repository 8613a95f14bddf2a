"""A real model, as published."""

from pathlib import Path

import pytest
import torch
import transformers

from parity import engine
from parity.texts import QUESTIONS

MAX_TOKENS = 16


@pytest.fixture(scope="module")
def expected(real_model):
    """The prompt's tokens, the completion's, and its text."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(real_model, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(real_model, dtype=torch.float32)
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    batch = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
    outputs = model.generate(**batch, max_new_tokens=MAX_TOKENS, do_sample=False)
    results = []
    for prompt, mask, output in zip(batch.input_ids, batch.attention_mask, outputs, strict=True):
        completion = output[len(prompt) :].tolist()
        if tokenizer.eos_token_id in completion:
            completion = completion[: completion.index(tokenizer.eos_token_id) + 1]
        results.append((prompt[mask == 1].tolist(), completion, tokenizer.decode(completion, skip_special_tokens=True)))
    return results


@pytest.mark.parametrize("batch_size", [1, 16])
def test_greedy_output_equals_transformers(real_model, expected, batch_size):
    replies = engine.ask(real_model, engine.requests(QUESTIONS, max_tokens=MAX_TOKENS), batch_size)
    assert len(replies) == 50
    assert [(r["meta"]["prompt_ids"], r["meta"]["completion_ids"], r["text"]) for r in replies] == expected


@pytest.mark.parametrize("dtype", [None, "bf16", "fp16"])
def test_answers_a_question_and_stops(real_model, dtype):
    asked, answer = engine.requests(["What is the capital of France? Be brief."]), "Paris"
    if real_model.name == "spare":
        asked, answer = engine.requests(["1, 2, 3, 4, 5, 6,"], stop="9"), "7, 8"
    (reply,) = engine.ask(real_model, asked, dtype=dtype)
    assert answer in reply["text"]
    assert reply["meta"]["finish_reason"] == "stop"
    assert reply["meta"]["device"] == engine.DEVICE
    on_cpu = "bf16" if "avx512_bf16" in Path("/proc/cpuinfo").read_text() else "fp32"
    assert reply["meta"]["dtype"] in ([dtype] if dtype else {"cpu": [on_cpu], "cuda": ["bf16", "fp16"]}[engine.DEVICE])
