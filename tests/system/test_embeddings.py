"""--task embed on the built-in engine, from the submission to each export."""

import contextlib
import sqlite3

import numpy as np
import pyarrow.parquet
import pytest

import promptherd
from harness import read_lines
from parity.checkpoints import edit_json, make_checkpoint
from parity.embeddings import add_module, embed, make_embedder
from system.test_openai_batch import connect, create, download, poll, request

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["A cat sleeps on the sofa.", "The kitten is napping on the couch.", "Interest rates rose again."]


@pytest.fixture
def tiny(tmp_path):
    model = make_embedder(tmp_path / "tiny")
    add_module(model, "Normalize")
    edit_json(model / "config_sentence_transformers.json", prompts={"query": "Query: "}, default_prompt_name="query")
    return model


def test_a_model_from_the_hub_fills_every_export(served):
    served.write("texts.txt", "\n".join([*TEXTS, "cat " * 300]))
    run = ["run", "texts.txt", "--model", MODEL, "--out", "out"]
    assert "pass --task embed" in served.refusal(*run)
    served.cli(*run, "--task", "embed", "--format", "parquet", check=False)
    *results, long = read_lines(served.folder / "out/results.jsonl")
    assert "set truncate=true" in long["error"]
    assert long["attempts"] == 1
    assert [(result["flags"], result["text"]) for result in results] == [([], None)] * 3
    assert all(repr(number) == repr(float(str(np.float32(number)))) for number in results[0]["embedding"])
    vectors = np.array([result["embedding"] for result in results], "float32")
    assert vectors[0] @ vectors.T == pytest.approx([1, 0.65, 0], abs=0.15)

    served.cli("export", "c1", "--out", "all.npy")
    expected = np.vstack([vectors, np.full((1, 384), np.nan, "float32")])
    np.testing.assert_array_equal(np.load(served.folder / "all.npy"), expected, strict=True)
    column = pyarrow.parquet.read_table(served.folder / "out/results.parquet")["embedding"]
    assert column.to_pylist() == [*vectors.tolist(), None]
    campaign = promptherd.connect(home=served.home).campaign("c1")
    np.testing.assert_array_equal(campaign.embeddings(allow_missing=True), expected, strict=True)

    served.cli("stop")
    with contextlib.closing(sqlite3.connect(served.home / "promptherd.db")) as database:
        stored = database.execute("SELECT embedding, extras FROM results ORDER BY prompt_index").fetchall()
    assert stored == [(vector.tobytes(), None) for vector in vectors]


def test_parameters_are_settled_at_submission_and_a_cut_text_is_flagged(served, tiny):
    prompts = [TEXTS[0], {"prompt": "cat " * 300, "params": {"truncate": True, "dimensions": 8}}]
    campaign = served.submit(prompts, model=str(tiny), task="embed")
    whole, cut = served.finish(campaign)
    assert whole["embedding"] == pytest.approx(embed(tiny, TEXTS[:1], prompt_name="query")[0], abs=1e-5)
    assert (whole["flags"], cut["flags"], len(cut["embedding"])) == ([], ["input_cut"], 8)
    settled = served.get(f"{campaign}/report")["params"]
    assert settled == {"prompt_name": "query", "truncate": False, "normalize": True, "dtype": "fp32"}

    served.write("texts.txt", "a")
    writer = make_checkpoint(served.folder / "writer")
    for model, flags, mend in [
        (tiny, ["--set", "prompt_name=passage"], "'prompt_name'"),
        (tiny, ["--set", "dimensions=65"], "only 64 numbers"),
        (tiny, ["--set", "temperature=1"], "an embedding model has no parameter 'temperature'"),
        (tiny, ["--engine", "vllm", "--set", "truncate=true"], "vllm would ignore 'truncate'"),
        (writer, [], "writes text"),
    ]:
        assert mend in served.refusal("submit", "texts.txt", "--model", model, "--task", "embed", *flags)


def test_results_follow_an_update_and_a_restore_until_the_pooling_changes(served, tiny):
    def run(*flags):
        served.cli("run", "texts.txt", "--model", tiny, "--task", "embed", "--out", "out", *flags)
        return [result["embedding"] for result in read_lines(served.folder / "out/results.jsonl")]

    served.write("texts.txt", "\n".join(TEXTS[:2]))
    before = run()
    served.write("texts.txt", "\n".join(TEXTS))
    updated = run("--update")
    assert updated[:2] == before
    served.cli("delete", "c2", "--force")
    assert run() == updated
    edit_json(tiny / "1_Pooling/config.json", pooling_mode_mean_tokens=False, pooling_mode_cls_token=True)
    assert "1_Pooling/config.json" in served.refusal(
        "run", "texts.txt", "--model", tiny, "--task", "embed", "--out", "out"
    )
    assert run("--update")[0] != pytest.approx(before[0], abs=1e-3)


def test_a_batch_of_openai(served, tiny):
    lines = [request("two", "/v1/embeddings", model=str(tiny), input=TEXTS[:2], dimensions=16)]
    with connect(served) as client:
        batch = poll(client, create(client, lines, "/v1/embeddings"))
        body = download(client, batch.output_file_id)["two"]["response"]["body"]
    vectors = [each["embedding"] for each in body["data"]]
    np.testing.assert_allclose(vectors, embed(tiny, TEXTS[:2], dimensions=16), atol=1e-5)
    assert body["usage"]["prompt_tokens"] > 0


def test_transformers_follows_the_same_parameters(served, tiny):
    texts, params = [TEXTS[0], "cat " * 300], {"truncate": True, "dimensions": 8}
    results = served.finish(served.submit(texts, model=str(tiny), engine="transformers", task="embed", params=params))
    assert [result["flags"] for result in results] == [[], ["input_cut"]]
    np.testing.assert_allclose([each["embedding"] for each in results], embed(tiny, texts, dimensions=8), atol=1e-4)
