"""Embeddings beside those of sentence-transformers."""

import collections
import functools
import json
import shutil

import numpy as np
import pytest
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file

from parity import engine
from parity.checkpoints import edit_json
from parity.embeddings import TOKENIZERS, add_dense, add_module, cosines, embed, make_embedder, reference, vectors
from parity.texts import AWKWARD, QUESTIONS
from stand_ins import cuda

LONG = " ".join(QUESTIONS * 2)
TEXTS = [*QUESTIONS[:24], "", " spaces around ", "Größe, 東京 and 🐈", "a <pad> b [SEP] c", LONG]
PROMPTS = {"query": "Query: ", "passage": "Represent this Passage: "}


@pytest.fixture(scope="session")
def embedders(tmp_path_factory):
    """Gives the folder of a family's tiny model, which the test must leave as it is."""
    return functools.cache(lambda family: make_embedder(tmp_path_factory.mktemp("embedder"), family))


@pytest.fixture
def bert(embedders, tmp_path):
    return shutil.copytree(embedders("bert"), tmp_path / "bert")


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=1e-4, strict=True)


@pytest.mark.downloads
@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "intfloat/e5-small-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    ],
)
def test_real_models(name):
    model = snapshot_download(name, allow_patterns=["*.json", "model.safetensors"], ignore_patterns=["onnx/*"])
    texts = [*TEXTS, *(text[:200] for text in AWKWARD)]
    ours, theirs = embed(model, texts), reference(model, texts, batch_size=4)
    assert cosines(ours, theirs).min() >= 0.9999
    np.testing.assert_allclose(np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1), rtol=1e-4)


@pytest.mark.parametrize("family", TOKENIZERS)
def test_each_family_on_each_path(embedders, family):
    model = embedders(family)
    expected = reference(model, TEXTS)
    for config in [{}, {"threads": 2}, {"variables": {"PROMPTHERD_PATHS": "plain"}}, engine.rehearsed()]:
        assert_close(embed(model, TEXTS, config), expected)


@pytest.mark.parametrize("family", ["bert", "qwen3"])
def test_16_bits_stay_close_and_are_the_default_only_on_a_gpu(embedders, family):
    model = embedders(family)
    exact = embed(model, TEXTS, {"dtype": None, "device": "cpu"})
    assert_close(exact, embed(model, TEXTS))
    assert cosines(embed(model, TEXTS, {"dtype": "bf16"}), exact).min() > 0.99
    replies = engine.ask(model, engine.requests(TEXTS, truncate=True), dtype=None, **engine.rehearsed())
    assert replies[0]["meta"]["dtype"] == {"bert": "fp16", "qwen3": "bf16"}[family]
    assert cosines(vectors(replies), exact).min() > 0.99
    assert engine.warnings_of(model, dtype=None, **engine.rehearsed()) == []


def test_sizes_that_no_kernel_takes(tmp_path):
    model = make_embedder(tmp_path, hidden_size=36, num_attention_heads=3, intermediate_size=50, hidden_act="relu")
    assert_close(embed(model, TEXTS), reference(model, TEXTS))


@pytest.mark.parametrize("include_prompt", [True, False])
def test_every_pooling_mode_with_prompts(bert, include_prompt):
    modes = ["lasttoken", "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean"]
    old = ["pooling_mode_mean_tokens"]
    edit_json(bert / "1_Pooling/config.json", without=old, pooling_mode=modes, include_prompt=include_prompt)
    edit_json(bert / "config_sentence_transformers.json", prompts=PROMPTS, default_prompt_name="query")
    assert_close(embed(bert, TEXTS), reference(bert, TEXTS))
    assert_close(embed(bert, TEXTS, prompt_name="passage"), reference(bert, TEXTS, prompt_name="passage"))
    assert_close(embed(bert, TEXTS, prompt_name=""), reference(bert, TEXTS, prompt=""))


def test_dense_modules_and_normalization(bert):
    edit_json(bert / "1_Pooling/config.json", pooling_mode_cls_token=True)
    edit_json(bert / "sentence_bert_config.json", do_lower_case=True)
    add_dense(bert, 128, 40, "activation.Tanh")
    add_module(bert, "Normalize")
    add_dense(bert, 40, 40, "activation.GELU", use_residual=True)
    add_dense(bert, 40, 22, "linear.Identity", bias=False, use_residual=True)
    raw = reference(bert, QUESTIONS)
    assert_close(embed(bert, QUESTIONS), raw)
    assert_close(embed(bert, QUESTIONS, normalize=True), reference(bert, QUESTIONS, normalize_embeddings=True))
    add_module(bert, "Normalize")
    assert_close(embed(bert, QUESTIONS, normalize=False), raw)
    assert_close(embed(bert, QUESTIONS, dimensions=8), raw[:, :8] / np.linalg.norm(raw[:, :8], axis=1, keepdims=True))
    edit_json(bert / "config_sentence_transformers.json", truncate_dim=11)
    assert_close(embed(bert, QUESTIONS), reference(bert, QUESTIONS))


def test_a_model_that_the_library_has_saved(bert, tmp_path):
    from sentence_transformers import SentenceTransformer

    add_dense(bert, 64, 10, "activation.Tanh")
    add_module(bert, "Normalize")
    SentenceTransformer(str(bert), device="cpu").save(str(tmp_path / "saved"), create_model_card=False)
    assert_close(embed(tmp_path / "saved", TEXTS), reference(bert, TEXTS))


def test_a_bare_encoder_is_averaged_with_a_notice_and_a_classifier_is_refused(tmp_path):
    model = make_embedder(tmp_path, kind=transformers.AutoModelForMaskedLM)
    (model / "modules.json").unlink()
    expected = reference(model, TEXTS)
    tensors = load_file(model / "model.safetensors")
    old = {name.replace("Norm.weight", "Norm.gamma"): tensor.clone() for name, tensor in tensors.items()}
    save_file(old, model / "model.safetensors")
    assert_close(embed(model, TEXTS), expected)
    assert "the mean of its tokens' states" in engine.check(model)["notices"][0]
    edit_json(model / "config.json", architectures=["BertForSequenceClassification"])
    assert "gives scores and no embeddings" in engine.check(model)["error"]


def test_a_text_fails_alone(bert):
    edit_json(bert / "config_sentence_transformers.json", prompts=PROMPTS)
    wrong = [{}, {"prompt_name": "qeury"}, {"dimensions": 65}, {"max_tokens": 1}]
    asked = [{"prompt": LONG, "params": params} for params in [*wrong, {"truncate": True}]]
    *failed, cut, short = engine.ask(bert, [*asked, {"prompt": "a"}])
    mends = ["set truncate=true", "'query'", "only 64 numbers", "no parameter 'max_tokens'"]
    for reply, mend in zip(failed, mends, strict=True):
        assert mend in reply["error"]
        assert reply["retry"] is False
    whole = len(transformers.AutoTokenizer.from_pretrained(bert).encode(LONG))
    assert f"has {whole} tokens, and the model takes 128" in failed[0]["error"]
    assert (cut["meta"]["prompt_tokens"], cut["meta"]["dropped_tokens"]) == (128, whole - 128)
    assert "dropped_tokens" not in short["meta"]


def test_robertas_length_limit_leaves_out_the_positions_before_its_first(embedders, tmp_path):
    model = shutil.copytree(embedders("xlm-roberta"), tmp_path / "model")
    (model / "sentence_bert_config.json").unlink()
    (reply,) = engine.ask(model, engine.requests([LONG], truncate=True))
    assert reply["meta"]["prompt_tokens"] == 512


@pytest.mark.parametrize(
    ("file", "changes", "named"),
    [
        ("config.json", {"model_type": "mpnet"}, "mpnet"),
        ("config.json", {"position_embedding_type": "alibi"}, "position_embedding_type"),
        ("config.json", {"auto_map": {"AutoModel": "own.Model"}}, "own.Model"),
        ("config.json", {"intermediate_size": 32}, "intermediate.dense"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "median"),
        ("1_Pooling/config.json", {"pooling_mode_median_tokens": True}, "pooling_mode_median_tokens"),
        ("2_Dense/config.json", {"activation_function": "torch.nn.modules.activation.Mish"}, "Mish"),
        ("2_Dense/config.json", {"out_features": 9}, "in 2_Dense"),
        ("sentence_bert_config.json", {"modality_config": {"message": {"method": "forward"}}}, "'message'"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "SparseEncoder"),
        ("config_sentence_transformers.json", {"default_prompt_name": "query"}, "default_prompt_name"),
    ],
)
def test_what_we_lack_is_refused_by_name(bert, file, changes, named):
    add_dense(bert, 64, 8, "activation.Tanh")
    edit_json(bert / file, **changes)
    assert named in engine.check(bert)["error"]


def test_unknown_modules_and_those_outside_the_folder_are_refused(bert):
    modules = json.loads((bert / "modules.json").read_text())
    for change, named in [({"type": "sentence_transformers.models.LSTM"}, "LSTM"), ({"path": "../1_x"}, "../1_x")]:
        (bert / "modules.json").write_text(json.dumps([modules[0], modules[1] | change]))
        assert named in engine.check(bert)["error"]


def test_an_embedding_that_is_not_finite_fails(bert):
    tensors = {name: tensor.clone() for name, tensor in load_file(bert / "model.safetensors").items()}
    tensors["embeddings.position_embeddings.weight"][8] = float("nan")
    save_file(tensors, bert / "model.safetensors")
    long, short = engine.ask(bert, engine.requests(["a " * 20, "a"]))
    assert "not finite" in long["error"]
    assert np.isfinite(vectors([short])).all()


@pytest.mark.parametrize("family", ["bert", "qwen3"])
def test_a_shortage_of_memory_halves_the_batch(embedders, family, tmp_path):
    model, texts = embedders(family), [LONG] * 3 + QUESTIONS

    def peak(texts):
        result = embed(model, texts, engine.rehearsed(trace=tmp_path / "trace"))
        return max(int(value) for kind, value in cuda.read_trace(tmp_path / "trace") if kind == "peak"), result

    (alone, _), (together, expected) = peak(texts[:1]), peak(texts)
    assert alone < together
    assert_close(embed(model, texts, engine.rehearsed(memory=alone)), expected)


def test_on_a_gpu_a_batch_attends_once_in_each_layer_and_waits_once(embedders, tmp_path):
    def events(texts):
        embed(embedders("bert"), texts, {"dtype": "fp16", **engine.rehearsed(trace=tmp_path / "trace")})
        trace = cuda.read_trace(tmp_path / "trace")
        return collections.Counter("wait" if kind == "wait" else name for kind, name in trace)

    work = events(QUESTIONS[:20]) - events([])
    assert 1 <= work["wait"] <= 2
    assert work["aten::_efficient_attention_forward"] == 2 * work["wait"]
