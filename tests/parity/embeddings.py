"""Tiny random embedding models in the layout of sentence-transformers, and the vectors that we and it make."""

import base64
import json

import numpy as np
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

from parity import engine
from parity.checkpoints import CORPUS, VOCABULARY, byte_level, edit_json, qwen

ROBERTA_TOKENS = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}


def framed(tokenizer, frame):
    special = [(token, tokenizer.token_to_id(token)) for token in frame.split() if token != "$A"]
    tokenizer.post_processor = processors.TemplateProcessing(single=frame, special_tokens=special)
    return tokenizer


def word_pieces():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
    tokenizer.train_from_iterator(CORPUS, trainers.WordPieceTrainer(vocab_size=700, special_tokens=special))
    return framed(tokenizer, "[CLS] $A [SEP]"), {"pad_token": "[PAD]", "sep_token": "[SEP]"}


def roberta_bytes():
    tokenizer = byte_level(pre_tokenizers.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens(list(ROBERTA_TOKENS.values()))
    return framed(tokenizer, "<s> $A </s>"), ROBERTA_TOKENS


def unigram():
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.UnigramTrainer(vocab_size=500, special_tokens=list(ROBERTA_TOKENS.values()), unk_token="<unk>")
    tokenizer.train_from_iterator(CORPUS, trainer)
    return framed(tokenizer, "<s> $A </s>"), ROBERTA_TOKENS


def qwen_with_end():
    return framed(qwen()[0], "$A <|endoftext|>"), {"pad_token": "<|endoftext|>", "padding_side": "left"}


TOKENIZERS = {"bert": word_pieces, "roberta": roberta_bytes, "xlm-roberta": unigram, "qwen3": qwen_with_end}


def add_module(folder, kind, tensors=None, **settings):
    listing = folder / "modules.json"
    modules = json.loads(listing.read_text()) if listing.exists() else []
    path = f"{len(modules)}_{kind}" if modules else ""
    entry = {"idx": len(modules), "name": str(len(modules)), "path": path}
    listing.write_text(json.dumps([*modules, entry | {"type": f"sentence_transformers.models.{kind}"}]))
    if settings:
        (folder / path).mkdir()
        edit_json(folder / path / "config.json", **settings)
    if tensors:
        save_file(tensors, folder / path / "model.safetensors")


def add_dense(folder, width, out, activation, bias=True, **settings):
    shapes = {"linear.weight": (out, width)} | ({"linear.bias": (out,)} if bias else {})
    if settings.get("use_residual") and width != out:
        shapes["residual.weight"] = (out, width)
    tensors = {name: torch.randn(shape) / 5 for name, shape in shapes.items()}
    sizes = {"in_features": width, "out_features": out, "bias": bias}
    add_module(folder, "Dense", tensors, activation_function=f"torch.nn.modules.{activation}", **sizes, **settings)


def make_embedder(folder, model_type="bert", kind=transformers.AutoModel, **settings):
    """It pools as its family does, and does not normalize. `settings` go into config.json."""
    tokenizer, named = TOKENIZERS[model_type]()
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 2}
    if model_type == "qwen3":
        sizes |= {"num_key_value_heads": 2, "head_dim": 32}
    padding = tokenizer.token_to_id(named["pad_token"])
    positions = 512 + (padding + 1 if "roberta" in model_type else 0)
    sizes |= {"vocab_size": VOCABULARY, "pad_token_id": padding, "max_position_embeddings": positions}
    torch.manual_seed(0)
    model = kind.from_config(transformers.AutoConfig.for_model(model_type, **sizes | settings))
    for name, parameter in model.named_parameters():
        parameter.data.normal_(1 if parameter.ndim == 1 and name.endswith("weight") else 0, 0.2)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    edit_json(folder / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast", **named)
    edit_json(folder / "sentence_bert_config.json", max_seq_length=128, do_lower_case=False)
    add_module(folder, "Transformer")
    mode = "pooling_mode_lasttoken" if model_type == "qwen3" else "pooling_mode_mean_tokens"
    add_module(folder, "Pooling", word_embedding_dimension=model.config.hidden_size, **{mode: True})
    return folder


def vectors(replies):
    assert [reply["error"] for reply in replies if "error" in reply] == []
    return np.array([np.frombuffer(base64.b64decode(reply["embedding"], validate=True), "<f4") for reply in replies])


def embed(model, texts, config=None, **params):
    return vectors(engine.ask(model, engine.requests(texts, truncate=True, **params), 64, **config or {}))


def reference(model, texts, **options):
    from sentence_transformers import SentenceTransformer  # It takes seconds, and most workers never need it.

    return SentenceTransformer(str(model), device="cpu").encode(texts, **options)


def cosines(ours, theirs):
    return (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
