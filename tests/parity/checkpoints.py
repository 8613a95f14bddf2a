"""Tiny random checkpoints, with tokenizers that are trained on the spot and laid out as each family publishes them."""

import functools
import json
from pathlib import Path

import torch
import transformers
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from parity.texts import AWKWARD, QUESTIONS

VOCABULARY = 1024
WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CORPUS = [*QUESTIONS, *AWKWARD[:20], "    indented\n\n", "1234567890 " * 9]


def byte_level(pre_tokenizer, **options):
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    tokenizer.train_from_iterator(CORPUS, trainers.BpeTrainer(vocab_size=700, initial_alphabet=alphabet))
    return tokenizer


def split_words(digits):
    words = pre_tokenizers.Split(Regex(WORDS.replace("DIGITS", digits)), "isolated")
    return pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])


def begin_with(tokenizer, token):
    special = [(token, tokenizer.token_to_id(token))]
    return processors.TemplateProcessing(single=f"{token} $A", pair=f"{token} $A {token} $B", special_tokens=special)


def byte_fallback():
    trainee = Tokenizer(models.BPE())
    trainee.pre_tokenizer = pre_tokenizers.Metaspace()
    reserved = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainee.train_from_iterator(CORPUS, trainers.BpeTrainer(vocab_size=700, special_tokens=reserved))
    trained = json.loads(trainee.to_str())["model"]
    merges = [tuple(merge) for merge in trained["merges"]]
    tokenizer = Tokenizer(models.BPE(trained["vocab"], merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.add_special_tokens(reserved[:3])
    tokenizer.post_processor = begin_with(tokenizer, "<s>")
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    return tokenizer, {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "add_bos_token": True}


def gpt2():
    tokenizer = byte_level(pre_tokenizers.ByteLevel(add_prefix_space=False))
    tokenizer.add_special_tokens(["<|endoftext|>"])
    return tokenizer, {}


def llama2(legacy=False, tokenizer_class="LlamaTokenizer"):
    tokenizer, config = byte_fallback()
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    return tokenizer, {**config, "tokenizer_class": tokenizer_class, "legacy": legacy}


def llama3():
    tokenizer = byte_level(split_words(r"\p{N}{1,3}"), ignore_merges=True)
    tokenizer.add_special_tokens(["<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"])
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), begin_with(tokenizer, "<|begin_of_text|>")])
    named = {"bos_token": "<|begin_of_text|>", "eos_token": "<|eot_id|>"}
    return tokenizer, {**named, "tokenizer_class": "PreTrainedTokenizerFast", "clean_up_tokenization_spaces": True}


def mistral():
    tokenizer, config = byte_fallback()
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.add_special_tokens(["[INST]", "[/INST]"])
    return tokenizer, {**config, "tokenizer_class": "LlamaTokenizer", "legacy": False}


def qwen():
    tokenizer = byte_level(split_words(r"\p{N}"))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken("<think>", normalized=False)])
    return tokenizer, {"tokenizer_class": "Qwen2Tokenizer", "eos_token": "<|im_end|>", "bos_token": None}


def unusual():
    """The stages and options that none of the families uses."""
    digits = pre_tokenizers.Digits(individual_digits=True)
    commas = pre_tokenizers.Split(",", "merged_with_previous")
    tokenizer = byte_level(pre_tokenizers.Sequence([digits, commas, pre_tokenizers.ByteLevel(add_prefix_space=True)]))
    tokenizer.normalizer = normalizers.Sequence([normalizers.NFKC(), normalizers.Replace(Regex(r"\t+"), " ")])
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True), AddedToken("<pad>", rstrip=True)])
    tokenizer.add_tokens([AddedToken("herd", single_word=True)])
    return tokenizer, {"tokenizer_class": "PreTrainedTokenizerFast"}


# A family's model_type and tokenizer.
FAMILIES = {
    "gpt2": ("gpt2", gpt2),
    "llama2": ("llama", llama2),
    "llama2-legacy": ("llama", functools.partial(llama2, legacy=True)),
    "llama2-generic": ("llama", functools.partial(llama2, tokenizer_class="PreTrainedTokenizerFast")),
    "llama3": ("llama", llama3),
    "mistral": ("mistral", mistral),
    "qwen2": ("qwen2", qwen),
    "qwen3": ("qwen3", qwen),
    "unusual": ("llama", unusual),
}


def edit_json(path, without=(), **changes):
    content = {**(json.loads(path.read_text()) if path.exists() else {}), **changes}
    path.write_text(json.dumps({key: value for key, value in content.items() if key not in without}))


def chat_template(name):
    return (Path(__file__).parent / "templates" / f"{name}.jinja").read_text()


def make_checkpoint(folder, family="llama3", dtype=torch.float32, shard_size="1GB", **settings):
    """Writes a model with no chat template and no end token into `folder`. `settings` go into config.json."""
    model_type, make_tokenizer = FAMILIES[family]
    model_type = settings.pop("model_type", model_type)
    sizes = {"hidden_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2, "max_position_embeddings": 512}
    if model_type != "gpt2":
        sizes |= {"intermediate_size": 96, "num_key_value_heads": 2}
    settings = {**sizes, "vocab_size": VOCABULARY, "bos_token_id": None, "eos_token_id": None, **settings}
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(model_type, **settings))
    # Fresh biases are 0, fresh norms 1 and fresh attention flat, which would hide mistakes in all three.
    for name, parameter in model.named_parameters():
        is_gain = parameter.ndim == 1 and name.endswith("weight")
        parameter.data.normal_(1 if is_gain else 0, 0.2)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    tokenizer, config = make_tokenizer()
    tokenizer.save(str(folder / "tokenizer.json"))
    edit_json(folder / "tokenizer_config.json", **config)
    return folder


def reference_completions(folder, prompts, max_tokens):
    """What transformers generates for each raw prompt alone, in fp32."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    completions = []
    for prompt in prompts:
        ids = torch.tensor([tokenizer.encode(prompt)])
        output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=max_tokens, do_sample=False)
        completions.append(output[0, ids.shape[1] :].tolist())
    return completions
