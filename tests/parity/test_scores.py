"""Log-probabilities, choices, penalties and biases, beside the logits of transformers."""

import collections
import functools

import pytest
import torch
import transformers
from tokenizers import Tokenizer

from parity import engine
from parity.checkpoints import VOCABULARY, chat_template, edit_json, make_checkpoint
from parity.texts import QUESTIONS

WAYS = {"tuned": {}, "plain": {"variables": {"PROMPTHERD_PATHS": "plain"}}, "rehearsed": engine.rehearsed()}
LABELS = ["yes", "no", "no idea", "not at all", "é"]


@functools.cache
def load(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


@functools.cache
def tokenizer_of(folder):
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def encode(folder, text, framed=False):
    return tokenizer_of(folder).encode(text, add_special_tokens=framed).ids


@torch.no_grad()
def logits_after(folder, prompt, completion):
    """Before each token of the completion, and after its last."""
    return load(folder)(torch.tensor([prompt + completion])).logits[0, len(prompt) - 1 :]


def assert_logprobs(folder, reply, alternatives):
    prompt, completion = reply["meta"]["prompt_ids"], reply["meta"]["completion_ids"]
    expected = logits_after(folder, prompt, completion)[:-1].log_softmax(1)
    assert len(reply["logprobs"]) == len(completion) > 0

    def entry(logprobs, token):
        spelling = tokenizer_of(folder).decode([token], skip_special_tokens=False)
        return {"token": spelling, "logprob": pytest.approx(float(logprobs[token]), abs=1e-4)}

    for step, logprobs, token in zip(reply["logprobs"], expected, completion, strict=True):
        top = [entry(logprobs, other) for other in logprobs.topk(alternatives).indices.tolist()]
        assert step == entry(logprobs, token) | {"top": top}


def assert_choices(folder, reply, prompt, candidates, ends=()):
    """`candidates` has each text's tokens."""
    totals = []
    for tokens in candidates.values():
        logprobs = logits_after(folder, prompt, tokens).double().log_softmax(1)
        total = logprobs[range(len(tokens)), tokens].sum()
        totals.append(total + logprobs[-1, list(ends)].logsumexp(0) if ends else total)
    expected = torch.stack(totals).log_softmax(0)
    assert list(reply["choices"]) == list(candidates)
    assert torch.allclose(torch.tensor(list(reply["choices"].values()), dtype=torch.double).log(), expected, atol=1e-4)
    assert reply["text"] == list(candidates)[expected.argmax()]
    assert reply["meta"]["finish_reason"] == "stop"


@pytest.mark.parametrize("way", WAYS)
def test_logprobs_are_the_models_own_whatever_picks_the_token(pristine_model, way):
    kinds = [
        {"logprobs": 0},
        {},
        {"logprobs": 20, "temperature": 1.7, "top_p": 0.7},
        {"logprobs": 3, "logit_bias": {"70": 100}, "repetition_penalty": 3, "frequency_penalty": 2},
        {"logprobs": 2, "regex": "The answer is (yes|no), for certain"},
    ]
    asked = [{"prompt": QUESTIONS[i], "params": {"max_tokens": 40, **kind}} for i, kind in enumerate(kinds)]
    replies = engine.ask(pristine_model, asked, **WAYS[way])
    assert "logprobs" not in replies[1]
    assert replies[4]["text"].endswith(", for certain")
    for reply, kind in zip(replies, kinds, strict=True):
        if kind:
            assert_logprobs(pristine_model, reply, kind["logprobs"])


def penalized_completion(folder, prompt, params):
    completion: list[int] = []
    for _ in range(params["max_tokens"]):
        logits = logits_after(folder, prompt, completion)[-1]
        for token, bias in params.get("logit_bias", {}).items():
            logits[int(token)] += bias
        repeats = transformers.RepetitionPenaltyLogitsProcessor(params.get("repetition_penalty", 1.0))
        logits = repeats(torch.tensor([prompt + completion]), logits[None])[0]
        for token, count in collections.Counter(completion).items():
            logits[token] -= params.get("presence_penalty", 0) + count * params.get("frequency_penalty", 0)
        completion.append(int(logits.argmax()))
    return completion


def test_penalties_count_the_completion_and_come_after_the_bias(pristine_model):
    bias = {"logit_bias": {"70": 5, "71": 4.5, "300": -100}}
    kinds = [
        bias,
        bias | {"presence_penalty": 1.5},
        bias | {"frequency_penalty": 0.4},
        bias | {"presence_penalty": -1, "frequency_penalty": 0.7, "repetition_penalty": 1.3},
        {},
    ]
    asked = [{"prompt": QUESTIONS[0], "params": {"max_tokens": 20, **kind}} for kind in kinds]
    prompt = encode(pristine_model, QUESTIONS[0], framed=True)
    expected = [penalized_completion(pristine_model, prompt, each["params"]) for each in asked]
    assert len(set(map(tuple, expected))) == len(kinds)
    for way in WAYS:
        assert engine.completions(engine.ask(pristine_model, asked, **WAYS[way])) == expected


def test_the_generation_config_gives_penalties_and_biases_their_defaults(model, pristine_model):
    defaults = {"presence_penalty": 0.5, "frequency_penalty": 0.25, "logit_bias": {"70": 5}}
    edit_json(
        model / "generation_config.json", presence_penalty=0.5, frequency_penalty=0.25, sequence_bias=[[[70], 5.0]]
    )
    declared = {spec["name"]: spec["default_value"] for spec in engine.check(model)["tasks"]["generate"]}
    assert {name: declared[name] for name in defaults} == defaults
    none = {"presence_penalty": 0, "frequency_penalty": 0, "logit_bias": {}}

    def complete(folder, *kinds):
        return engine.completions(
            engine.ask(folder, [{"prompt": "a", "params": {"max_tokens": 20, **k}} for k in kinds])
        )

    own, plain = complete(model, {}, none)
    assert [own, plain] == complete(pristine_model, defaults, {})
    assert own != plain
    edit_json(model / "generation_config.json", sequence_bias=[[[70, 71], 5.0]])
    assert "'sequence_bias' in generation_config.json" in engine.check(model)["error"]


def test_what_cannot_be_biased_or_scored_is_refused_by_name(pristine_model):
    cases = [
        ({"logit_bias": {"yes": 1}}, "'logit_bias' must give token ids"),
        ({"logit_bias": {"1": 101}}, "'logit_bias' must give token ids"),
        ({"logit_bias": {str(VOCABULARY): 1}}, f"go up to {VOCABULARY - 1}"),
        ({"logit_bias": {"1": 1}, "choices": LABELS}, "'logit_bias' would not change"),
        ({"regex": "a", "choices": LABELS}, "Keep one"),
        ({"choices": ["a", "é" * 600]}, "with the longest choice"),
    ]
    replies = engine.ask(pristine_model, [{"prompt": "a", "params": params} for params, _ in cases])
    for reply, (_, message) in zip(replies, cases, strict=True):
        assert message in reply["error"]


def test_every_sampler_draws_the_same_tokens(pristine_model):
    kinds = [{"temperature": 1}, {"top_k": 7}, {"top_p": 0.97}, {"min_p": 0.05}, {"top_k": 300, "top_p": 0.5}]
    kinds += [{"temperature": 30, "top_p": 0.9}, {"temperature": 0.01, "top_k": 500}, {"top_p": 0.9, "regex": "[a-z]*"}]
    asked = [{"prompt": "a", "seed": seed, "params": {"max_tokens": 8, **kind}} for seed, kind in enumerate(kinds * 3)]
    first, *others = (engine.completions(engine.ask(pristine_model, asked, **WAYS[way])) for way in WAYS)
    assert others == [first, first]


@pytest.fixture(scope="module")
def chat_model(tmp_path_factory):
    folder = make_checkpoint(tmp_path_factory.mktemp("chat"))
    edit_json(folder / "tokenizer_config.json", chat_template=chat_template("llama3"))
    edit_json(folder / "generation_config.json", eos_token_id=[5, *encode(folder, "<|eot_id|>")])
    return folder


@pytest.mark.parametrize("way", WAYS)
def test_a_choice_in_a_chat_is_followed_by_any_end_token(chat_model, way):
    asked = engine.requests(QUESTIONS[:6], choices=[*LABELS, "no"], max_tokens=1, logprobs=2, temperature=2)
    candidates = {label: encode(chat_model, label) for label in LABELS}
    ends = [5, *encode(chat_model, "<|eot_id|>")]
    beside, *replies = engine.ask(chat_model, engine.requests(["a"], max_tokens=20) + asked, 4, **WAYS[way])
    assert "choices" not in beside
    for reply in replies:
        assert_choices(chat_model, reply, reply["meta"]["prompt_ids"], candidates, ends)
        assert_logprobs(chat_model, reply, 2)
        *tokens, end = reply["meta"]["completion_ids"]
        assert tokens == candidates[reply["text"]]
        assert end in ends


@pytest.mark.parametrize("family", ["llama3", "mistral"])
def test_a_choice_that_continues_a_text_is_split_together_with_it(tmp_path, family):
    folder = make_checkpoint(tmp_path, family)
    labels = ["e", "the", "the sky", " and"]
    prompts = ["Answer:", "Answer: ", "It is th", f"{' '.join(QUESTIONS[:6])} é ", "th"]
    replies = engine.ask(folder, engine.requests(prompts, choices=labels))
    for prompt, reply in zip(prompts, replies, strict=True):
        wholes = {label: encode(folder, prompt + label, framed=True) for label in labels}
        assert_choices(folder, reply, wholes["e"][:1], {label: ids[1:] for label, ids in wholes.items()})


def test_choices_are_scored_after_a_thought(tmp_path):
    folder = make_checkpoint(tmp_path, "qwen3")
    tokenizer = tokenizer_of(folder)
    tokenizer.add_tokens(["</think>"])
    tokenizer.save(str(folder / "tokenizer.json"))
    template = "<|im_start|>{{ messages[0].content }}<|im_end|>{{ opening }}{# </think> #}"
    edit_json(folder / "tokenizer_config.json", chat_template=template)
    # Each of these loses its bias to the penalty once it is written, so they come in turn.
    thought, ends = encode(folder, "<think>#</think>\n"), encode(folder, "<|im_end|>")
    biases = [[[token], 100.0 - 20 * place] for place, token in enumerate(thought)]
    edit_json(folder / "generation_config.json", sequence_bias=biases, repetition_penalty=100.0, eos_token_id=ends)
    cases = [
        ({}, thought),
        ({"chat_template_kwargs": {"opening": "<think>"}}, thought[1:]),
        ({"max_tokens": 3}, thought[:3]),
        ({"repetition_penalty": 1, "max_tokens": 5}, None),
    ]
    asked = [{"prompt": "Why?", "params": {"choices": LABELS, "logprobs": 1, **params}} for params, _ in cases]
    *replies, endless = engine.ask(folder, asked)
    candidates = {label: encode(folder, label) for label in LABELS}
    for reply, (_, written) in zip(replies, cases, strict=False):
        assert reply["reasoning"] == "#"
        assert_choices(folder, reply, reply["meta"]["prompt_ids"] + written, candidates, ends)
        assert_logprobs(folder, reply, 1)
    assert (endless["text"], endless["flags"], endless["meta"]["finish_reason"]) == ("", ["off_schema"], "length")
    assert "choices" not in endless

    edit_json(folder / "generation_config.json", without=["sequence_bias"])
    (unthinking,) = engine.ask(folder, asked[:1])
    assert "reasoning" not in unthinking
    assert_choices(folder, unthinking, unthinking["meta"]["prompt_ids"], candidates, ends)


def test_the_real_models_logprobs_and_choices(real_model):
    labels = ["positive", "negative", "Positive", "not sure"]
    prompt = "Is this review positive or negative? I loved every minute."
    asked = [{"choices": labels}, {"logprobs": 3, "max_tokens": 6}]
    chosen, written = engine.ask(real_model, [{"prompt": prompt, "params": params} for params in asked])
    candidates = {label: encode(real_model, label) for label in labels}
    ends = [load(real_model).generation_config.eos_token_id]
    assert_choices(real_model, chosen, chosen["meta"]["prompt_ids"], candidates, ends)
    assert_logprobs(real_model, written, 3)
    load.cache_clear()
