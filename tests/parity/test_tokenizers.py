import json

import pytest
import transformers

from parity import engine
from parity.checkpoints import FAMILIES, edit_json, make_checkpoint
from parity.texts import AWKWARD, QUESTIONS, extra_prompts, shuffled_texts

TEXTS = [*AWKWARD, *QUESTIONS, *shuffled_texts(), *extra_prompts()]


def assert_matches_transformers(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for text, reply in zip(TEXTS, engine.tokenize(folder, engine.requests(TEXTS, raw=True)), strict=True):
        ids = tokenizer.encode(text)
        assert reply == {"text": text, "ids": ids, "decoded": tokenizer.decode(ids, skip_special_tokens=True)}


def test_real_vocabulary(real_model):
    assert_matches_transformers(real_model)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family(tmp_path, family):
    assert_matches_transformers(make_checkpoint(tmp_path, family))


@pytest.mark.parametrize("family", ["gpt2", "llama2", "mistral", "qwen2"])
@pytest.mark.parametrize("framed", [True, False])
def test_configuration_that_disagrees_with_tokenizer_json(tmp_path, family, framed):
    make_checkpoint(tmp_path, family)
    if not framed:
        edit_json(tmp_path / "tokenizer.json", post_processor=None)
    options = {"add_bos_token": not framed, "add_eos_token": True, "add_prefix_space": not framed}
    edit_json(tmp_path / "tokenizer_config.json", **options)
    assert_matches_transformers(tmp_path)


def test_older_layout(tmp_path):
    path = make_checkpoint(tmp_path, "gpt2") / "tokenizer.json"
    bpe = json.loads(path.read_text())["model"]
    edit_json(path, model={**bpe, "merges": [" ".join(merge) for merge in bpe["merges"]]})
    edit_json(tmp_path / "special_tokens_map.json", pad_token="<pad>", additional_special_tokens=["<|im_start|>"])
    edit_json(tmp_path / "added_tokens.json", herd=len(bpe["vocab"]) + 1)
    assert_matches_transformers(tmp_path)


@pytest.mark.parametrize("family", ["llama2", "llama3"])
def test_completions_with_broken_characters_decode_alike(tmp_path, family):
    """A random model emits stray bytes, special tokens, and ids beyond the tokenizer's."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(make_checkpoint(tmp_path, family))
    asked = [{"prompt": "a", "seed": seed, "params": {"temperature": 5, "max_tokens": 50}} for seed in range(40)]
    replies = engine.ask(tmp_path, asked)
    expected = tokenizer.batch_decode(engine.completions(replies), skip_special_tokens=True)
    assert [reply["text"] for reply in replies] == expected
    assert "\ufffd" in "".join(expected)
