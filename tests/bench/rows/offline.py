"""The built-in engine beside a vLLM script, on the real text model: greedy, sampled, and labelling."""

import random
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.agreement import same_completions
from bench.completions import REMARKS, TOPICS, WARM_UP, text_dtype, text_requests, vllm_batch
from bench.engine import Message, running_engine
from bench.findings import Finding, Mark, ratios, show
from bench.models import real_text_model
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial, Unavailable

MARKS = {"greedy": 2, "sampled": 2, "labels": 2.5}
MODES = {"vLLM, eager": True, "vLLM, compiled": False}
LABELS = ["science", "history", "cooking", "leisure"]
INSTRUCTION = f"Which subject does the message ask about? Answer with one word: {', '.join(LABELS)}.\n\nMessage: "


def label_requests(count: int) -> list[Message]:
    draw = random.Random(0)
    texts = (f"Letter {n + 1}. {draw.choice(REMARKS)} Tell me about {draw.choice(TOPICS)}." for n in range(count))
    return [{"prompt": INSTRUCTION + text, "params": {"choices": LABELS}} for text in texts]


def with_engine(race: Race, model: Path, workloads: dict[str, list[Message]]) -> Trial:
    """Each workload has a fresh engine, so that none finds the prompts of another in the cache."""
    figures, replies = {}, {}
    for name, requests in workloads.items():
        with running_engine(model, race.device) as engine:
            engine.ask([WARM_UP | {"params": requests[0]["params"]}])
            stopwatch = Stopwatch()
            replies[name] = engine.ask(requests)
            figures[name] = stopwatch.read()["seconds"]
        figures[f"tokens, {name}"] = sum(reply["meta"]["completion_tokens"] for reply in replies[name])
    return Trial(figures, [reply["meta"]["completion_ids"] for reply in replies["greedy"]])


def run(race: Race) -> Iterator[Finding]:
    if not race.only_ours and not shutil.which("vllm"):
        raise Unavailable("there is no vllm on the PATH.")
    model, greedy = real_text_model(), text_requests(race.sized(256, least=4), [8, 16, 32, 64])
    drawn = {"temperature": 0.8, "top_p": 0.9}
    sampled = [each | {"seed": seed, "params": each["params"] | drawn} for seed, each in enumerate(greedy)]
    workloads = {"greedy": greedy, "sampled": sampled, "labels": label_requests(race.sized(500, least=4))}
    dtype, contenders = text_dtype(race, model), {OURS: lambda: with_engine(race, model, workloads)}
    if not race.only_ours:
        for name, eager in MODES.items():
            contenders[name] = vllm_batch(race, model, dtype, workloads, enforce_eager=eager).run
    race.run(contenders, rounds=2, agree=same_completions(dtype))
    for name, least in MARKS.items() if not race.only_ours else []:
        times = {each: race.median(each, name) for each in contenders}
        best = min(MODES, key=times.__getitem__)
        figures = "; ".join(f"{each} {show(seconds, 's')}" for each, seconds in times.items())
        speed_up = ratios(race.values(best, name), race.values(OURS, name))
        yield Finding(f"Beside vLLM, {name}, in {dtype}", speed_up, "×", Mark("at least", least), figures)
