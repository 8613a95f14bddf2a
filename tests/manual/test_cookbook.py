"""Each recipe of the cookbook by itself, and what it must bring about."""

import contextlib
import csv
import json
import re

import numpy
import pytest
from PIL import Image

from harness import ROOT, Herd, read_lines
from manual.pages import COOKBOOK, blocks_of
from manual.reader import Reader
from stand_ins import server_log, use_inference_servers
from stand_ins.gpus import StandInGpus

RECIPES = dict(zip(re.findall(r"^## (.*)", (ROOT / COOKBOOK).read_text(), re.M), blocks_of(COOKBOOK), strict=True))


@pytest.fixture
def reader(tmp_path, hub):
    with contextlib.closing(Herd(tmp_path)) as herd, contextlib.closing(Reader(herd, hub)) as reader:
        yield reader


def results_in(reader, folder):
    return read_lines(reader.herd.folder / folder / "results.jsonl")


def write_lines(reader, name, rows):
    reader.herd.write(name, "".join(json.dumps(row) + "\n" for row in rows))


def test_each_recipe_is_short_and_has_a_test():
    assert max(len(block.text.splitlines()) for block in RECIPES.values()) <= 10
    tests = {name for name in globals() if name.startswith("test_to_")}
    assert tests == {"test_to_" + title.lower().replace(" ", "_") for title in RECIPES}


def test_to_evaluate_with_majority_vote(reader):
    write_lines(reader, "maths.jsonl", [{"question": "1 + 1?", "answer": 2}, {"question": "2 + 3?", "answer": 5}])
    reader.herd.serve()
    recipe = RECIPES["Evaluate with majority vote"].text
    assert reader.python(recipe).splitlines()[-1].startswith("accuracy: 0.0 ")
    assert reader.python("print(list(samples.index), samples.text.nunique())") == f"{[0] * 5 + [1] * 5} 10"
    # A random model gives no numbers, so the vote is taken again on answers that have some.
    texts = [f"So. Answer: {number}" for number in (2, 7, 2, "none", 2, 5, 4, 4, 5, 4)]
    assert reader.python(f"samples['text'] = {texts}\n{recipe[recipe.index('numbers =') :]}").startswith(
        "accuracy: 0.5 "
    )


def test_to_label_a_table(reader):
    reader.herd.write("reviews.csv", "shop,review\nnorth,Lovely\nsouth,Never again\n")
    reader.follow(RECIPES["Label a table"])
    rows = list(csv.DictReader((reader.herd.folder / "labelled.csv").read_text("utf-8-sig").splitlines()))
    assert [row["shop"] for row in rows] == ["north", "south"]
    for row in rows:
        choices = json.loads(row["choices"])
        assert set(choices) == {"positive", "negative", "mixed"}
        assert row["text"] == max(choices, key=choices.get)


def test_to_generate_and_judge(reader):
    printed = reader.bash(RECIPES["Generate and judge"].text)
    results = results_in(reader, "judged")
    assert len(results) == 2
    assert all(result["meta"]["source"]["text"] in result["prompt"] for result in results)
    scores = [float(score) for score in re.findall(r"^([\d.eE+-]+)\t", printed, re.M)]
    assert scores == sorted((result["choices"]["yes"] for result in results), reverse=True)


def test_to_embed_a_corpus(reader):
    write_lines(reader, "corpus.jsonl", [{"text": text} for text in ("A cat", "The sky is blue", "A cat")])
    reader.follow(RECIPES["Embed a corpus"])
    first, second, third = numpy.load(reader.herd.folder / "vectors.npy")
    assert numpy.allclose(first, third, atol=1e-5)
    assert not numpy.allclose(first, second, atol=1e-5)


def test_to_caption_pictures(reader):
    (reader.herd.folder / "photos").mkdir()
    for colour in ("blue", "red"):
        Image.new("RGB", (24, 16), colour).save(reader.herd.folder / f"photos/{colour}.png")
    printed = reader.bash(RECIPES["Caption pictures"].text)
    assert re.findall(r"^(\w+\.png)\t", printed, re.M) == ["blue.png", "red.png"]
    assert len({result["text"] for result in results_in(reader, "captions")}) == 2


def test_to_run_a_70b_model_with_vllm(reader):
    use_inference_servers(reader.herd)
    StandInGpus(reader.herd, cards=4)
    reader.follow(RECIPES["Run a 70B model with vLLM"])
    assert [result["text"] for result in results_in(reader, "large")] == ["A CAT", "TWO CATS"]
    (start,) = server_log(reader.herd, "started")
    assert start["env"]["CUDA_VISIBLE_DEVICES"] == "0,1,2,3"
    assert "--max-model-len=8192" in start["started"]


def test_to_sweep_and_pick_images(reader):
    reader.follow(RECIPES["Sweep and pick images"])
    swept, final = results_in(reader, "sweep"), results_in(reader, "final")
    assert len({(result["prompt"], result["seed"], result["meta"]["guidance"]) for result in swept}) == 12
    for picked, again in zip((swept[1], swept[10]), final, strict=True):
        assert (again["prompt"], again["seed"]) == (picked["prompt"], picked["seed"])
        assert (again["meta"]["guidance"], again["meta"]["steps"]) == (picked["meta"]["guidance"], 40)
