"""What the benchmarks that draw have in common."""

import itertools
import json
from pathlib import Path

from bench.engine import Message, default_dtype, running_engine
from bench.peer import Peer
from bench.processes import Stopwatch
from bench.race import Race, Trial
from harness import read_lines

STYLES = ["A watercolour", "A linocut", "A studio photograph", "An oil painting", "A charcoal sketch"]
CATS = ["a tabby kitten", "an old ginger tom", "a Siamese cat", "two black cats"]
PLACES = ["on a roof at dusk", "in a teapot", "asleep on a server rack"]
TUNED = "channels-last and fused projections"


def image_requests(count: int, side: int = 64, steps: int = 20) -> list[Message]:
    prompts = itertools.cycle("{} of {} {}".format(*words) for words in itertools.product(STYLES, CATS, PLACES))
    params = {"width": side, "height": side, "steps": steps}
    return [{"prompt": next(prompts), "seed": seed, "params": params} for seed in range(count)]


def in_folders(race: Race, requests: list[Message]) -> list[Message]:
    return [request | {"dir": str(race.new_folder())} for request in requests]


def image_dtype(race: Race, model: Path) -> str:
    dtype = default_dtype(model, race.device, *in_folders(race, image_requests(1, steps=1)))
    race.note("dtype", dtype)
    return dtype


def draw_with_engine(race: Race, model: Path, requests: list[Message], warm_up: list[Message]) -> Trial:
    """Without a warm-up, the engine's start counts."""
    requests, stopwatch = in_folders(race, requests), Stopwatch()
    with running_engine(model, race.device) as engine:
        if warm_up:
            engine.ask(in_folders(race, warm_up))
            stopwatch = Stopwatch()
        replies = engine.ask(requests)
        figures = stopwatch.read()
    files = [Path(request["dir"], *reply["files"]) for request, reply in zip(requests, replies, strict=True)]
    return Trial(figures, files)


def diffusers_loop(race: Race, model: Path, requests: list[Message], warm_up: list[Message]) -> Peer:
    job = {"model": model, "device": race.device, "requests": requests, "warm_up": warm_up}
    return Peer(race, "diffusers_images", job)


def run_command(folder: Path, model: Path, requests: list[Message]) -> list[str]:
    """The arguments with which `promptherd`, in `folder`, draws them."""
    lines = (json.dumps({"prompt": request["prompt"], "seed": request["seed"]}) + "\n" for request in requests)
    (folder / "prompts.jsonl").write_text("".join(lines))
    settings = [f"--set={name}={value}" for name, value in requests[0]["params"].items()]
    return ["run", "prompts.jsonl", "--model", str(model), *settings, "--out", "out"]


def exported_images(folder: Path) -> list[Path]:
    return [Path(folder, "out", *result["files"]) for result in read_lines(folder / "out/results.jsonl")]
