"""5,000 sentences on all-MiniLM-L6-v2 in fp32, beside sentence-transformers and ONNX Runtime."""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars

from bench.agreement import same_embeddings
from bench.campaigns import run_campaign
from bench.completions import REMARKS, TASKS, TOPICS
from bench.findings import Finding, Mark
from bench.peer import Peer
from bench.places import fresh_herd
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
PEERS = {
    "sentence-transformers": (MODEL, "model.safetensors"),
    "ONNX Runtime": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
}


def download(name: str, weights: str) -> str:
    disable_progress_bars()
    return snapshot_download(name, allow_patterns=["*.json", weights], ignore_patterns=["onnx/*.json"])


def sentences(count: int) -> list[str]:
    """No two are equal."""
    draw = random.Random(0)
    return [
        " ".join([f"{number}.", *draw.sample(REMARKS, draw.choice([0, 0, 1, 1, 1, 3])), draw.choice(TASKS)]).format(
            draw.choice(TOPICS)
        )
        for number in range(count)
    ]


def run(race: Race) -> Iterator[Finding]:
    texts, peers = sentences(race.sized(5000, least=8)), {}
    for name, files in {} if race.only_ours else PEERS.items():
        job = {"library": name, "model": download(*files), "texts": texts}
        peers[name] = Peer(race, "sentence_embeddings", job, installed=True, python=Path(sys.executable))
        peers[name].tune(name, {"batch size": [64, 32, 16, 8]}, texts=texts[: len(texts) // 3])
    body = {"model": download(*PEERS["sentence-transformers"]), "task": "embed", "params": {"dtype": "fp32"}}
    with fresh_herd('[pools.local]\nidle_timeout = "1h"') as herd:
        run_campaign(herd.serve(), texts[:64], **body)

        def ours() -> Trial:
            """A whole campaign, from its submission to an exported matrix."""
            file, stopwatch = race.new_folder() / "vectors.npy", Stopwatch()
            herd.cli("export", Path(run_campaign(herd, texts, **body)).name, "--out", file)
            return Trial(stopwatch.read(), file)

        race.run({OURS: ours} | {name: peer.run for name, peer in peers.items()}, rounds=3, agree=same_embeddings)
    race.note("texts a second", f"{len(texts) / race.median(OURS):,.0f}")
    for name in peers:
        is_faster = name == min(peers, key=race.median)
        yield from race.speed_up(f"Beside {name}, in fp32", name, Mark("at least", 1.3) if is_faster else None)
