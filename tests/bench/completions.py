"""What the benchmarks that write have in common."""

import json
import random
import re
import shutil
from pathlib import Path

from bench.engine import Message, default_dtype, running_engine
from bench.peer import Peer
from bench.processes import Stopwatch
from bench.race import Race, Trial

TASKS = ["Explain {} to a child.", "Write a story about {}.", "List ten facts about {}.", "Write an essay on {}."]
TOPICS = ["the tides", "sourdough", "prime numbers", "the Roman Empire", "volcanoes", "chess", "bees", "the piano"]
REMARKS = [
    "I have a long train journey ahead of me.",
    "My sister asked me about this on Sunday, and I did not know what to say.",
    "We are preparing a small exhibition at the town library.",
    "Please use plain words.",
    "The last book that I read on it was twenty years old and rather dull.",
    "It is for a class of twelve pupils who meet after school.",
]
WARM_UP = {"prompt": "Count from one to twenty.", "params": {"max_tokens": 4}}


def text_requests(count: int, limits: list[int]) -> list[Message]:
    """Up to five remarks and then a task, with each of the limits equally often, in a random order."""
    draw, requests = random.Random(0), []
    for number in range(count):
        remarks = draw.sample(REMARKS, draw.choice([0, 0, 1, 1, 2, 5]))
        prompt = " ".join([f"Request {number + 1}.", *remarks, draw.choice(TASKS).format(draw.choice(TOPICS))])
        requests.append({"prompt": prompt, "params": {"max_tokens": limits[number % len(limits)], "temperature": 0}})
    draw.shuffle(requests)
    return requests


def uniform_requests(model: Path, count: int, length: int, params: Message) -> list[Message]:
    """For a random Llama: random words that are one token each, so that no two prompts start alike."""
    vocabulary = json.loads((model / "tokenizer.json").read_text())["model"]["vocab"]
    words, draw = sorted(f" {token[1:]}" for token in vocabulary if re.fullmatch("Ġ[a-z]+", token)), random.Random(0)
    return [{"prompt": "".join(draw.choices(words, k=length)), "seed": seed, "params": params} for seed in range(count)]


def text_dtype(race: Race, model: Path) -> str:
    dtype = default_dtype(model, race.device, WARM_UP)
    race.note("dtype", dtype)
    return dtype


def complete_with_engine(race: Race, model: Path, requests: list[Message]) -> Trial:
    with running_engine(model, race.device) as engine:
        engine.ask([WARM_UP])
        stopwatch = Stopwatch()
        replies = engine.ask(requests)
        figures = stopwatch.read()
    tokens = {key: sum(reply["meta"][key] for reply in replies) for key in ["prompt_tokens", "completion_tokens"]}
    return Trial(figures | tokens, [reply["meta"]["completion_ids"] for reply in replies])


def transformers_loop(race: Race, model: Path, dtype: str, requests: list[Message]) -> Peer:
    job = {"model": model, "dtype": dtype, "device": race.device, "requests": requests, "warm_up": WARM_UP}
    return Peer(race, "transformers_text", job)


def vllm_batch(race: Race, model: Path, dtype: str, workloads: dict[str, list[Message]], **settings: object) -> Peer:
    """That of the `vllm` on the PATH. Its figures have each workload's time under that name."""
    job = {"model": model, "dtype": dtype, "workloads": workloads, "warm_up": WARM_UP, "settings": settings}
    return Peer(race, "vllm_text", job, installed=True, python=Path(shutil.which("vllm")).resolve().with_name("python"))
