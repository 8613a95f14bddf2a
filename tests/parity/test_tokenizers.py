import json

import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from parity import engine
from parity.checkpoints import CORPUS, FAMILIES, edit_json, make_checkpoint
from parity.texts import AWKWARD, QUESTIONS, extra_prompts, shuffled_texts

TEXTS = [*AWKWARD, *QUESTIONS, *shuffled_texts(), *extra_prompts()]


def assert_matches_transformers(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for text, reply in zip(TEXTS, engine.tokenize(folder, engine.requests(TEXTS, raw=True)), strict=True):
        ids = tokenizer.encode(text)
        if tokenizer.encode("")[:1] == ids[1:2] == [tokenizer.bos_token_id]:
            del ids[0]  # transformers adds a start token to a text that has one.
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


def word_piece():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokenizer.train_from_iterator(CORPUS, trainers.WordPieceTrainer(vocab_size=500, special_tokens=special))
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def unigram():
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.decoder = decoders.Metaspace()
    trainer = trainers.UnigramTrainer(vocab_size=300, special_tokens=["<pad>", "</s>", "<unk>"], unk_token="<unk>")
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(single="$A </s>", special_tokens=[("</s>", 1)])
    return tokenizer


@pytest.mark.parametrize(
    ("make", "config"),
    [
        (word_piece, {"tokenizer_class": "BertTokenizer"}),
        (word_piece, {"tokenizer_class": "BertTokenizer", "do_lower_case": False, "tokenize_chinese_chars": False}),
        (unigram, {"tokenizer_class": "PreTrainedTokenizerFast"}),
    ],
)
def test_word_piece_and_unigram_are_never_cut_or_padded(model, make, config):
    tokenizer = make()
    tokenizer.enable_truncation(8)
    tokenizer.enable_padding(length=8)
    tokenizer.save(str(model / "tokenizer.json"))
    (model / "tokenizer_config.json").write_text(json.dumps(config))
    assert_matches_transformers(model)


@pytest.mark.parametrize("named", ["LlamaTokenizerFast", "GPT2Tokenizer", "Qwen2Tokenizer", "NovelTokenizer"])
def test_tokenizer_json_decides_over_a_class_with_another_scheme(model, named):
    edit_json(model / "tokenizer_config.json", tokenizer_class=named)
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    texts = ["Why is the sky blue?", "1234567890 e\u0301", *QUESTIONS]
    for text, reply in zip(texts, engine.tokenize(model, engine.requests(texts)), strict=True):
        assert reply == {"text": text, "ids": tokenizer.encode(text).ids, "decoded": text}
    assert "error" not in engine.check(model, "--check-config")


def test_a_tokenizer_that_loses_text_is_refused_at_submission(model):
    edit_json(model / "tokenizer.json", pre_tokenizer={"type": "WhitespaceSplit"})
    assert 'into "whyistheskyblue"' in engine.check(model, "--check-config")["error"]


def test_a_panic_in_the_library_is_an_error(model):
    edit_json(model / "tokenizer.json", normalizer={"type": "Precompiled", "precompiled_charsmap": None})
    assert "tokenizer.json is damaged" in engine.check(model, "--check-config")["error"]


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
