"""SmolVLM as published. $PROMPTHERD_TEST_ALL_PICTURES runs ten pictures in place of two, and one in tiles."""

import os
from pathlib import Path

import huggingface_hub
import pytest

from parity import engine
from parity.checkpoints import edit_json
from parity.pictures import drawing, exif_with
from parity.vision_models import Reference, request

pytestmark = pytest.mark.downloads


@pytest.fixture(scope="module")
def smolvlm():
    name = "HuggingFaceTB/SmolVLM-256M-Instruct"
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))


@pytest.fixture(scope="module")
def requests(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    kinds = [
        ("colour.png", (640, 480), "RGB", {}),
        ("photo.jpg", (1200, 800), "RGB", {}),
        ("turned.jpg", (500, 300), "RGB", {"exif": exif_with(6)}),
        ("grey.jpg", (333, 777), "L", {}),
        ("inks.jpg", (400, 400), "CMYK", {}),
        ("palette.png", (900, 200), "P", {}),
        ("alpha.png", (256, 256), "RGBA", {}),
        ("lossy.webp", (700, 500), "RGB", {}),
        ("tiny.png", (24, 32), "RGB", {}),
        ("banner.webp", (2500, 300), "RGB", {"lossless": True}),
    ]
    questions = ["Describe it.", "What does the text say?", "Which colours are there?"]
    asked = []
    for seed, (name, size, mode, options) in enumerate(kinds):
        drawing(*size, seed).convert(mode).save(folder / name, **options)
        asked.append(request([folder / name, questions[seed % 3]], max_tokens=8))
    return asked


def test_tokens_at_the_default_size_equal_the_processors(smolvlm, requests):
    asked = [requests[4], requests[9], request(["Why is the sky blue?"])]
    replies = engine.tokenize(smolvlm, asked)
    assert [len(reply.get("tiles", [])) for reply in replies] == [17, 5, 0]
    reference = Reference(smolvlm)
    assert [reply["ids"] for reply in replies] == [reference.inputs(each)["input_ids"][0].tolist() for each in asked]


# A tile takes a core seconds. With an edge of 512, each picture is one tile. 2048 is the model's own.
CASES = {"two": (512, [1, 2])}
if os.environ.get("PROMPTHERD_TEST_ALL_PICTURES"):
    CASES = {"ten": (512, range(10)), "tiled": (2048, [9])}


@pytest.mark.parametrize("case", CASES)
def test_greedy_output_equals_transformers(smolvlm, requests, tmp_path, case):
    edge, chosen = CASES[case]
    for file in smolvlm.iterdir():
        if file.name == "preprocessor_config.json":
            (tmp_path / file.name).write_bytes(file.read_bytes())
        else:
            (tmp_path / file.name).symlink_to(file)
    edit_json(tmp_path / "preprocessor_config.json", size={"longest_edge": edge})
    asked = [requests[number] for number in chosen]
    replies = engine.ask(tmp_path, asked)
    answers = [*map(Reference(tmp_path).answer, asked)]
    assert engine.completions(replies) == [completion for _, completion, _ in answers]
    assert [reply["meta"]["prompt_ids"] for reply in replies] == [prompt for prompt, _, _ in answers]
    assert len({reply["text"] for reply in replies}) > len(asked) / 2
