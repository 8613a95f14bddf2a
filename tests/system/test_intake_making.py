"""Templates, recipes, samples and sweeps, and their options on the command line."""

import collections
import gzip
import itertools
import json

import pytest

from harness import PUPPET, ROOT, read_lines
from system.prompt_files import preview, refusal, stored

RECIPE = {
    "template": "{cat} at f/{stop}, {day|night}",
    "variables": {"cat": ["Tom", "{Kit}"], "stop": {"from": 1.4, "to": 1.7, "step": 0.1}},
}
ALL = [
    f"{cat} at f/{stop}, {time}"
    for cat, stop, time in itertools.product(["Tom", "{Kit}"], [1.4, 1.5, 1.6, 1.7], ["day", "night"])
]
BILLION = {"template": "{a} {b} {c}", "variables": {name: {"from": 1, "to": 1000} for name in "abc"}}


def texts(results):
    return [result["prompt"] for result in results]


def test_a_template_is_filled_from_the_row(served):
    table = "English,n\na {n} cat,2\n"
    (prompt,) = preview(served, "a.csv", table, template="{{{n}}} Translate: {english}")["prompts"]
    assert (prompt["prompt"], prompt["meta"]) == ("{2} Translate: a {n} cat", {"English": "a {n} cat", "n": "2"})
    assert texts(preview(served, "a.txt", "cat\n", template="a {prompt}")["prompts"]) == ["a cat"]
    assert "no column for the placeholder {german}, only 'English', 'n'" in refusal(
        served, "a.csv", table, template="{n} {german}"
    )
    assert "line 2: there is no column for the placeholder {a}" in refusal(
        served, "a.jsonl", '{"a": 1}\n{"b": 2}', template="{a}"
    )
    assert "no placeholder, at '{ b'" in refusal(served, prompts=["a"], template="{prompt} { b")


def test_a_recipe_gives_every_combination_or_a_seeded_sample(served):
    results = stored(served, recipe=RECIPE)
    assert texts(results) == ALL
    assert results[3]["meta"] == {"cat": "Tom", "stop": 1.5, "day|night": "night"}
    with_steps = RECIPE | {"variables": RECIPE["variables"] | {"steps": [4, 8]}}
    assert [each["params"] for each in served.post("/previews", recipe=with_steps, limit=2)["prompts"]] == [
        {"steps": 4},
        {"steps": 8},
    ]
    whole = texts(stored(served, recipe=RECIPE, sample=16))
    assert whole != ALL
    assert sorted(whole) == sorted(ALL)
    assert texts(stored(served, recipe=RECIPE | {"sample": 5})) == whole[:5]
    assert texts(stored(served, recipe=RECIPE, sample=16, seed=1)) != whole


@pytest.mark.parametrize("variables", [3, 30])
def test_samples_of_huge_recipes_are_even(served, variables):
    names = [f"v{number}" for number in range(variables)]
    recipe = {"template": "{" + "} {".join(names) + "}", "variables": {name: {"from": 0, "to": 999} for name in names}}
    results = stored(served, recipe=recipe, sample=2000)
    assert len(set(texts(results))) == 2000
    for name in names:
        tenths = collections.Counter(result["meta"][name] // 100 for result in results)
        assert all(140 < tenths[tenth] < 260 for tenth in range(10))


def test_bad_recipes_and_counts_are_refused(served):
    def variable(values):
        return {"recipe": {"template": "{a}", "variables": {"a": values}}}

    cases = [
        ({"recipe": BILLION}, "would give 1000000000 prompts, and one submission takes 20000000. Use 'sample'"),
        ({"prompts": ["a", "b"], "repeat": 10**9}, "would give 2000000000 prompts"),
        ({"recipe": RECIPE, "sample": 17}, "gives 16 prompts, too few"),
        ({"recipe": RECIPE | {"template": "{cta}"}}, "no variable for the placeholder {cta}"),
        ({"recipe": RECIPE | {"template": "{cat} {a|b}", "variables": {"cat": [1], "dog": [1]}}}, "has no {dog}"),
        (variable([]), "must be a list of values"),
        (variable({"from": 2, "to": 1}), "must go upwards"),
        (variable({"from": 0, "to": 1, "step": 0}), "must go upwards"),
        (variable({"from": 0.5, "to": 1}), "needs a 'step'"),
        ({"prompts": [{"prompt": "a", "params": {"steps": 1}}], "sweep": {"steps": [2]}}, "its own 'steps'"),
        ({"prompts": ["a"], "recipe": RECIPE}, "give either"),
    ]
    for body, message in cases:
        assert message in refusal(served, **body)
    assert served.items("/campaigns") == []
    assert served.post("/previews", recipe=BILLION, limit=7)["count"] == 7


def test_a_sample_of_a_list_keeps_its_order(served):
    prompts = [f"{number:03}" for number in range(100)]
    sample = texts(stored(served, prompts=prompts, sample=30))
    assert sample == sorted(set(sample)) == texts(stored(served, prompts=prompts, sample=30))
    assert len(sample) == 30
    assert sample != texts(stored(served, prompts=prompts, sample=30, seed=1))


def test_sweeps_and_repeats_multiply(served):
    body = {
        "prompts": [{"prompt": "a", "id": 7, "seed": 50}, "b"],
        "sweep": {"steps": [4, 8]},
        "repeat": 2,
        "seed": 100,
    }
    results = stored(served, **body)
    second_a, second_b = results[1]["seed"], results[5]["seed"]
    assert [(each["prompt"], each["id"], each["seed"]) for each in results] == [
        *[("a", f"7#{turn}", seed) for turn, seed in enumerate([50, second_a] * 2)],
        *[("b", None, seed) for seed in [102, second_b] * 2],
    ]
    assert len({50, 51, second_a, 102, 103, second_b}) == 6
    assert results[2]["meta"] == {"steps": 8, "repeat": 0, "source_id": 7}
    reply = served.post("/previews", **body, limit=3)
    assert [prompt["params"]["steps"] for prompt in reply["prompts"]] == [4, 4, 8]
    assert [each["seed"] for each in stored(served, prompts=["a", "b"], sweep={"seed": [5, 6]})] == [5, 6, 5, 6]


def test_messages_are_a_prompt(served):
    parts = [{"type": "text", "text": "c"}, {"type": "text", "text": "d"}]
    chat = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}, {"role": "user", "content": parts}]
    (prompt,) = served.post("/previews", prompts=[{"messages": chat, "id": 1}])["prompts"]
    assert prompt["prompt"] == "c\nd"
    assert prompt["messages"] == [*chat[:2], {"role": "user", "content": "c\nd"}]
    for kind, cause in {"input_audio": "can hold only text and pictures", "image_url": "marks the place"}.items():
        messages = [{"role": "user", "content": [{"type": kind}]}]
        assert f"prompts[0]: a message {cause}" in refusal(served, prompts=[{"messages": messages}])


def test_a_dry_run_needs_no_engine_and_stores_nothing(served):
    (served.folder / "a.csv.gz").write_bytes(gzip.compress(b"Question;steps;note\nWhy?;4;x\n"))
    assert served.cli("run", "a.csv.gz", "--dry-run", "--repeat", "6").stdout.splitlines()[:5] == [
        'Read as: csv, utf-8, delimiter ";", header line 1',
        "Columns: Question (prompt), steps (param), note (meta)",
        "6 prompts, of which the first 5:",
        "  0  Why?",
        '     [seed 0, params {"steps":4}, meta {"note":"x","repeat":0}]',
    ]
    sweep = ["--sweep", "guidance=.5,2", "--sweep", 'stop=["a,b"]']
    shown = json.loads(served.cli("submit", "-", "--dry-run", "--json", *sweep, stdin="a\n").stdout)
    assert [each["params"] for each in shown["prompts"]] == [{"guidance": value, "stop": "a,b"} for value in [0.5, 2]]
    assert served.items("/campaigns") == []


def test_run_continues_only_what_was_read_in_the_same_way(served):
    served.write("a.csv", "word,other\na,x\nb,y\nc,z\n")
    run = ["run", "a.csv", "--command", PUPPET, "--out", "out"]
    for _ in range(2):
        served.cli(*run, "--column", "word", "--limit", "2")
    assert texts(read_lines(served.folder / "out/results.jsonl")) == ["a", "b"]
    assert "--limit (2 then, none now)" in served.refusal(*run, "--column", "word")
    assert "--column" in served.refusal(*run, "--column", "other", "--limit", "2")
    assert "--input-format" in served.refusal(*run, "--column", "word", "--limit", "2", "--input-format", "tsv")
    assert len(served.items("/campaigns")) == 1

    served.cli("submit", "a.csv", "--append", "c1", "--template", "{word}{other}", "--limit", "3", "--repeat", "2")
    assert texts(served.finish("/campaigns/c1")) == ["a", "b", "ax", "ax", "by"]


def test_the_example_recipe_has_a_thousand_different_cats(served):
    campaign = served.cli("submit", "--recipe", ROOT / "examples/cats.toml", "--command", PUPPET).stdout.strip()
    prompts = texts(served.results(f"/campaigns/{campaign}"))
    assert len(set(prompts)) == len(prompts) == 1000
    # A seed must give the same sample in every release.
    assert prompts[0] == "A stained-glass window of a calico kitten inspecting a bakery at dawn, in morning light, 1996"
