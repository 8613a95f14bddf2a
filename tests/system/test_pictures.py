"""Pictures go to a tiny random vision model on the built-in engine."""

import json
import shutil

import pytest

from harness import read_lines
from parity.checkpoints import chat_template, edit_json, make_checkpoint
from parity.pictures import drawing
from parity.pipelines import make_tiny_sdxl
from parity.vision_models import Reference, make_vision_model, request

SETTINGS = ["--set", "dtype=fp32", "--set", "max_tokens=5"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return make_vision_model(tmp_path_factory.mktemp("model"), "idefics3")


def answers(model, *conversations):
    reference = Reference(model)
    completions = [reference.answer(request(*turns, max_tokens=5))[1] for turns in conversations]
    return [reference.processor.decode(completion, skip_special_tokens=True) for completion in completions]


def texts_in(folder):
    return [result["text"] for result in read_lines(folder / "results.jsonl")]


def test_a_folder_of_pictures_is_described_as_transformers_does(served, model):
    (served.folder / "pictures").mkdir()
    files = [served.folder / "pictures" / name for name in ["a.png", "b.jpg", "c.webp"]]
    for seed, file in enumerate(files):
        drawing(90, 30 + 40 * seed, seed).save(file)
    served.cli("run", "pictures/", "--template", "Describe it.", "--model", model, *SETTINGS, "--out", "out")
    assert texts_in(served.folder / "out") == answers(model, *([[file, "Describe it."]] for file in files))

    parts = [{"type": "text", "text": "Look:"}, {"type": "image_url", "image_url": {"url": "pictures/b.jpg"}}]
    turns = [("user", "Hi"), ("assistant", "Yes?"), ("user", parts)]
    chat = {"messages": [{"role": role, "content": content} for role, content in turns]}
    served.write("chats.jsonl", json.dumps(chat))
    served.cli("run", "chats.jsonl", "--model", model, *SETTINGS, "--out", "chats")
    assert texts_in(served.folder / "chats") == answers(model, [["Hi"], ["Yes?"], ["Look:", files[1]]])


def test_a_chained_campaign_is_shown_the_images_of_its_source(served, model):
    sdxl = make_tiny_sdxl(served.folder / "sdxl")
    served.write("cats.txt", "a cat\ntwo cats\n")
    served.cli("run", "cats.txt", "--model", sdxl, "--set", "steps=1", "--out", "cats")
    served.cli("run", "--from", "c1", "--template", "Is this {prompt}?", "--model", model, *SETTINGS, "--out", "out")
    one, two = sorted((served.folder / "cats").glob("*.png"))
    assert texts_in(served.folder / "out") == answers(model, [[one, "Is this a cat?"]], [[two, "Is this two cats?"]])


def test_pictures_that_the_model_cannot_see_are_refused_at_submission(served, model):
    def refusal(model, name, *more):
        drawing(20, 20).save(served.folder / name)
        served.write("rows.csv", f"prompt,picture\nHi,{name}\n")
        return served.refusal("submit", "rows.csv", "--attach", "picture", "--model", model, *more)

    blind = make_checkpoint(served.folder / "blind")
    edit_json(blind / "tokenizer_config.json", chat_template=chat_template("llama3"))
    assert "takes no pictures on the built-in engine" in refusal(blind, "a.png")
    assert "a.gif is none of the pictures that the built-in engine reads" in refusal(model, "a.gif")
    assert "pictures need a chat template" in refusal(model, "a.png", "--set", "raw=true")
    bare = shutil.copytree(model, served.folder / "bare")
    (bare / "processor_config.json").unlink()
    assert "there is no preprocessor_config.json" in refusal(bare, "a.png")
    assert served.items("/campaigns") == []
