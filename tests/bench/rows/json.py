"""JSON extraction on the real text model, beside our own speed without a schema, for each token."""

import random
from collections.abc import Iterator
from functools import partial

from bench.completions import REMARKS, complete_with_engine, text_dtype
from bench.engine import Message, running_engine
from bench.findings import Finding, Mark, ratios
from bench.models import real_text_model
from bench.race import OURS, Race

FIELDS = {
    "name": {"type": "string"},
    "age": {"type": "integer"},
    "city": {"type": "string"},
    "hobbies": {"type": "array", "items": {"type": "string"}, "maxItems": 3},
    "summary": {"type": "string"},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}
NAMES = ["Ada Okafor", "Jonas Berg", "Mei Tanaka", "Luis Ortega", "Priya Nair", "Tom Walsh"]
CITIES = ["Lagos", "Bergen", "Osaka", "Valencia", "Kochi", "Cork"]
HOBBIES = ["chess", "baking", "rowing", "the piano", "gardening", "climbing"]
FREE = f"{OURS} without a schema"


def prompts(count: int) -> Iterator[str]:
    draw = random.Random(0)
    for _ in range(count):
        person = f"{draw.choice(NAMES)}, {draw.randint(18, 80)}, lives in {draw.choice(CITIES)}"
        story = f'{person}, likes {" and ".join(draw.sample(HOBBIES, 2))}, and says: "{draw.choice(REMARKS)}"'
        yield f"{story}\nGive the {', '.join(FIELDS)} as JSON."


def request(prompt: str, **params: object) -> Message:
    return {"prompt": prompt, "params": {"temperature": 0, **params}}


def run(race: Race) -> Iterator[Finding]:
    model, texts = real_text_model(), list(prompts(race.sized(128, least=4)))
    dtype = text_dtype(race, model)
    constrained = [request(text, max_tokens=64, json_schema=SCHEMA) for text in texts]
    # Each free answer is cut to the length of its twin, so that both spread the prompts' cost over as many tokens.
    with running_engine(model, race.device) as engine:
        lengths = [reply["meta"]["completion_tokens"] for reply in engine.ask(constrained)]
    free = [request(text, max_tokens=length) for text, length in zip(texts, lengths, strict=True)]
    contenders = {OURS: constrained, FREE: free}
    race.run({name: partial(complete_with_engine, race, model, each) for name, each in contenders.items()}, rounds=3)
    speeds = [ratios(race.values(name, "completion_tokens"), race.values(name)) for name in contenders]
    what = f"Tokens per second with a schema, beside without, in {dtype}"
    yield Finding(what, ratios(*speeds), "×", Mark("at least", 0.95), race.times(*contenders))
