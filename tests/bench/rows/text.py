"""256 prompts of mixed length on the real text model, beside transformers and llama.cpp."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import same_completions
from bench.completions import complete_with_engine, text_dtype, text_requests, transformers_loop
from bench.findings import Finding, Mark
from bench.models import as_gguf, real_text_model
from bench.peer import Peer
from bench.race import OURS, Race

MAX_TOKENS = [8, 16, 32, 64]


def run(race: Race) -> Iterator[Finding]:
    model, requests = real_text_model(), text_requests(race.sized(256, least=4), MAX_TOKENS)
    contenders, dtype = {OURS: partial(complete_with_engine, race, model, requests)}, text_dtype(race, model)
    if not race.only_ours:
        # The quarter with 32 tokens is close to the mean, and is what transformers' sorted batches are like.
        trial = [request for request in requests if request["params"]["max_tokens"] == 32]
        transformers = transformers_loop(race, model, dtype, requests)
        transformers.tune("transformers", {"batch size": [64, 32, 16, 8]}, requests=trial)
        llama = Peer(race, "llama_server", transformers.job | {"model": as_gguf(model, dtype)}, installed=True)
        choices = {"flash attention": ["off", "on"], "unified cache": [True, False], "slots": [16, 32, 64]}
        # Equal limits keep a short trial from ending with most slots empty.
        short = [request | {"params": {"max_tokens": 16}} for request in trial]
        llama.tune("llama.cpp", choices, requests=short)
        contenders |= {"transformers": transformers.run, "llama.cpp": llama.run}
    race.run(contenders, rounds=2, agree=same_completions(dtype))
    yield from race.speed_up(f"Beside transformers, in {dtype}", "transformers", Mark("at least", 2))
    yield from race.speed_up(f"Beside llama.cpp, in {dtype}", "llama.cpp", Mark("at least", 1))
