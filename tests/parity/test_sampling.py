import collections
import math

import pytest
import torch
import transformers

from parity import engine
from parity.checkpoints import VOCABULARY, edit_json
from parity.texts import QUESTIONS


def reference_chances(model, prompt, **settings):
    ids = torch.tensor([transformers.AutoTokenizer.from_pretrained(model).encode(prompt)])
    settings = {"top_k": 0, "do_sample": True, "output_scores": True, "return_dict_in_generate": True, **settings}
    output = transformers.AutoModelForCausalLM.from_pretrained(model).generate(ids, max_new_tokens=1, **settings)
    return output.scores[0][0].softmax(0).tolist()


@pytest.mark.parametrize(
    ("defaults", "params"),
    [
        ({}, {"temperature": 0.7}),
        ({}, {"top_k": 5}),
        ({}, {"temperature": 1.5, "top_p": 0.6}),
        ({}, {"temperature": 2.0, "top_k": 12, "top_p": 0.7}),
        ({"do_sample": True, "temperature": 0.6, "top_k": 20, "top_p": 0.8}, {}),
        ({"do_sample": True, "temperature": 0.1, "min_p": 0.3, "top_k": 2}, {"temperature": 2.0, "top_k": 0}),
    ],
)
def test_draws_follow_the_distribution_of_transformers(model, defaults, params):
    draws = 2000
    edit_json(model / "generation_config.json", **defaults)
    chances = reference_chances(model, "Why", **{**defaults, **params})
    asked = [{"prompt": "Why", "seed": seed, "params": {"max_tokens": 1, **params}} for seed in range(draws)]
    counts = collections.Counter(token for (token,) in engine.completions(engine.ask(model, asked, 64)))
    assert len(counts) > 1
    for token in range(VOCABULARY):
        mean = draws * chances[token]
        assert abs(counts[token] - mean) <= (4 * math.sqrt(mean) + 3 if mean else 0), token


def test_draws_do_not_depend_on_neighbours(model):
    kinds = [{"temperature": 1}, {"top_k": 7}, {"top_p": 0.8}, {"temperature": 0}, {"top_k": 90, "top_p": 0.5}]
    asked = [
        {"prompt": prompt, "seed": seed, "params": {"max_tokens": 5 + seed, **kinds[seed % 5]}}
        for seed, prompt in enumerate(QUESTIONS[::2])
    ]
    alone = engine.completions(engine.ask(model, asked, 1))
    assert engine.completions(engine.ask(model, asked, 7)) == alone
    assert engine.completions(engine.ask(model, asked[::-1], 16)) == alone[::-1]


def test_each_seed_gives_its_own_completion(model):
    seeds = [0, 1, 2, 2**32 - 1, 1]
    asked = [{"prompt": "a", "seed": seed, "params": {"temperature": 1, "max_tokens": 9}} for seed in seeds]
    drawn = engine.completions(engine.ask(model, asked))
    assert drawn[1] == drawn[4]
    assert len(set(map(tuple, drawn))) == 4


def test_the_narrowest_settings_are_greedy(model):
    edit_json(model / "generation_config.json", do_sample=True)
    kinds = [{"temperature": 0}, {"temperature": 1e-300}, {"top_k": 1}, {"top_p": 0}, {}]
    asked = [{"prompt": "a", "params": {"max_tokens": 20, **kind}} for kind in kinds]
    greedy, *narrow, default = engine.completions(engine.ask(model, asked))
    assert narrow == [greedy] * 3
    assert default != greedy
