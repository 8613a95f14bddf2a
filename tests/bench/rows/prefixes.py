"""Few-shot prompts of 40 subjects on the real text model, shuffled and sorted, through the whole product."""

import random
from collections.abc import Iterator
from functools import partial

from bench.agreement import same_completions
from bench.campaigns import run_campaign
from bench.completions import WARM_UP, complete_with_engine, uniform_requests
from bench.engine import Message
from bench.findings import Finding, Mark, ratios
from bench.models import real_text_model
from bench.places import fresh_herd
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial

PREFIX_TOKENS, QUESTION_TOKENS, QUESTIONS = 600, 24, 8


def in_a_campaign(requests: list[Message]) -> Trial:
    body = {"model": str(real_text_model()), "params": {"dtype": "fp32"}}
    with fresh_herd('[pools.local]\nmax_jobs = 1\nidle_timeout = "1h"') as herd:
        run_campaign(herd.serve(), [WARM_UP], **body)
        stopwatch = Stopwatch()
        campaign = run_campaign(herd, requests, **body)
        return Trial(stopwatch.read(), [[result["text"]] for result in herd.results(campaign)])


def run(race: Race) -> Iterator[Finding]:
    model, subjects = real_text_model(), race.sized(40, least=2)
    prefixes = uniform_requests(model, subjects, PREFIX_TOKENS, {})
    questions = uniform_requests(model, subjects * QUESTIONS, QUESTION_TOKENS, {"max_tokens": 2, "temperature": 0})
    requests = [
        {"prompt": f"{prefixes[n // QUESTIONS]['prompt']}\n\n{each['prompt']}", "params": each["params"]}
        for n, each in enumerate(questions)
    ]
    orders = {
        "sorted": list(range(len(requests))),
        "shuffled": random.Random(0).sample(range(len(requests)), len(requests)),
    }

    def in_order(order: list[int], place: str) -> Trial:
        asked = [requests[number] for number in order]
        trial = in_a_campaign(asked) if place == "a campaign" else complete_with_engine(race, model, asked)
        return Trial(trial.figures, [output for _, output in sorted(zip(order, trial.outputs, strict=True))])

    for place in ["a campaign", "the engine alone"]:
        contenders = {f"{OURS}, {place}, {name}": partial(in_order, order, place) for name, order in orders.items()}
        race.run(contenders, rounds=2, agree=same_completions("fp32"))
        as_sorted, as_shuffled = contenders
        slowing = ratios(race.values(as_shuffled), race.values(as_sorted))
        yield Finding(
            f"Shuffled beside sorted, in {place}", slowing, "×", Mark("at most", 1.1), race.times(*contenders)
        )
