"""What `submit` takes, and how it comes back."""

import datetime
import decimal
import io
import os
import threading
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import promptherd
from harness import PUPPET


@pytest.fixture
def stored(herd):
    """Submits to a pool that starts no job, and gives the prompts as the server keeps them."""
    herd.configure("[pools.local]\nscheduler = 'local'\nsetup = ['exec sleep 60']\n")
    client = promptherd.connect()
    return lambda prompts, **options: list(client.submit(prompts, command="true", **options).results())


def test_every_shape_gives_the_same_prompts(herd, stored):
    texts = ["a {cat}", " a dog ", "a {cat}"]
    rows = [{"prompt": text} for text in texts]
    dataset = datasets.Dataset.from_list(rows)
    path = herd.write("prompts.txt", "\n".join(texts))
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[path.read_text()], daemon=True).start()
    shapes = [texts, tuple(texts), iter(texts), np.array(texts), rows, [texts[0], *rows[1:]], {"prompt": texts}]
    shapes += [pd.DataFrame(rows), pd.Series(texts, name="any"), dataset, dataset[:], dataset.with_format("pandas")]
    shapes += [dataset.to_iterable_dataset(), path, "prompts.txt", "pipe", io.StringIO(path.read_text())]
    for shape in shapes:
        assert [(result.prompt, result.meta) for result in stored(shape)] == [(text, {}) for text in texts], shape
    assert [(result.prompt, result.seed) for result in stored({"prompt": "one", "seed": 5})] == [("one", 5)]


def test_any_text_comes_back_as_it_was(stored):
    @settings(max_examples=15, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.text(min_size=1).filter(str.strip), min_size=1, max_size=20))
    def check(texts):
        results = stored(pd.DataFrame({"prompt": texts, "note": texts}, dtype=object))
        assert [(result.prompt, result.meta["note"]) for result in results] == [(text, text) for text in texts]

    check()


def test_the_values_of_a_dataframe_keep_their_meaning(stored):
    frame = pd.DataFrame(
        {
            "prompt": ["a", "b"],
            "id": np.array([2**60 + 1, 3]),
            "seed": [7, None],
            "count": [4, np.nan],
            "score": np.array([0.1, np.inf], dtype="float32"),
            "nullable": pd.array([0.5, None], dtype="Float32"),
            "flag": pd.array([True, None]),
            "when": pd.to_datetime(["2024-05-06 07:08:09+02:00", None]),
            "took": pd.to_timedelta([1.5, None], unit="s"),
            "kind": pd.Categorical(["x", None]),
            "nested": [{"v": np.array([1.0, np.nan]), "day": np.datetime64("2024-05-06T00:00", "ns")}, (np.int8(1),)],
            "other": [decimal.Decimal("1.10"), datetime.date(2024, 5, 6)],
            5: [np.bool_(False), Path("a/b")],
        }
    )
    first, second = stored(frame, seed=100)

    assert (first.id, first.seed, second.id, second.seed) == (2**60 + 1, 7, 3, 101)
    assert first.meta == {
        **{"count": 4, "score": 0.1, "nullable": 0.5, "flag": True, "when": "2024-05-06T07:08:09+02:00", "took": 1.5},
        **{"kind": "x", "nested": {"v": [1, None], "day": "2024-05-06T00:00:00"}, "other": "1.10", "5": False},
    }
    assert type(first.meta["count"]) is int
    missing = dict.fromkeys(["count", "nullable", "flag", "when", "took", "kind"])
    assert second.meta == missing | {"score": "inf", "nested": [1], "other": "2024-05-06", "5": "a/b"}


def test_an_index_that_says_something_comes_back(stored):
    frame = pd.DataFrame({"prompt": ["a", "b", "c"], "id": ["x", "y", "z"], "set": [1, 1, 2]})
    assert [result.meta for result in stored(frame[["prompt"]][1:])] == [{"source_index": 1}, {"source_index": 2}]
    for indexed in (frame.set_index("id"), frame.set_index("id", drop=False), frame.set_index(["set", "id"])):
        assert [(each.id, each.meta) for each in stored(indexed)][1:] == [("y", {"set": 1}), ("z", {"set": 2})]


def test_bad_prompts_are_refused_with_their_place_and_nothing_is_stored(herd, client):
    herd.write("bad.jsonl", '{"prompt": "a"}\n{"prompt": \n')
    Path("empty").mkdir()
    cases = [
        ("a photo of a cat " * 30, "no prompt file 'a photo.*single prompt in a list"),
        ("empty", "a folder with no pictures"),
        ("bad.jsonl", "bad.jsonl.*line 2"),
        ([], "the list is empty"),
        (None, "there are no prompts"),
        (b"cat", "cannot be bytes"),
        (["a", None], "row 1: the prompt is missing"),
        (["a", 5], "row 1: the prompt is of type int"),
        ([{"prompt": "a", "picture": b""}], "row 0: in 'picture', a value of type bytes"),
        ({"prompt": ["a", "b"], "id": [1]}, "'prompt' has 2, 'id' has 1"),
        (pd.DataFrame({"prompt": ["a", None]}), "the DataFrame.*line 2"),
        (pd.DataFrame([["a", "b"]], columns=["prompt", "prompt"]), "two columns"),
        (pd.DataFrame({"prompt": ["a", "b"], "id": [1, 1]}), "the id"),
        (datasets.DatasetDict(train=datasets.Dataset.from_dict({"prompt": ["a"]})), "splits: train"),
    ]
    for prompts, message in cases:
        with pytest.raises(promptherd.Refused, match=message):
            client.submit(prompts, command=PUPPET)
    with pytest.raises(promptherd.Refused, match="'steps' is given both"):
        client.submit(["a"], command=PUPPET, steps=1, params={"steps": 2})
    with pytest.raises(promptherd.Refused, match="Did you mean 'local'"):
        client.submit(["a"], command=PUPPET, pool="locl")
    assert client.campaigns() == []


def test_options_are_the_servers_and_the_rest_are_parameters(client):
    options = {"name": "n", "seed": np.int64(3), "chunk_size": 2, "max_attempts": 1}
    timeout = datetime.timedelta(minutes=2)
    campaign = client.submit(
        ["a"], command=["echo", "a b"], **options, prompt_timeout=timeout, guidance=0, format="png", params={"name": 1}
    )
    status = campaign.status()
    assert {key: status[key] for key in options} == options
    assert (status["command"], status["prompt_timeout"], status["cwd"]) == ("echo 'a b'", 120, os.getcwd())
    assert status["params"] == {"guidance": 0, "format": "png", "name": 1}


def test_the_servers_ways_to_read_and_multiply_prompts_are_keywords(herd, stored):
    def prompts(*arguments, **options):
        return [result.prompt for result in stored(*arguments, **options)]

    frame = pd.DataFrame({"Question": ["a", "b"], "caption": ["c", "d"], "seed": [1, 2]})
    with pytest.raises(promptherd.Refused, match=r"Question.*caption"):
        stored(frame)
    assert prompts(frame, column="caption", repeat=2, limit=3) == ["c", "c", "d"]
    assert prompts(frame, template="{Question}{seed}", sweep={"steps": np.arange(1, 3)}) == ["a1", "a1", "b2", "b2"]
    assert stored(frame, column="Question", keep="seed")[1].meta == {"caption": "d", "seed": 2}

    with pd.ExcelWriter("table.xlsx") as book:
        frame[:1].to_excel(book, sheet_name="short", index=False)
        frame.to_excel(book, sheet_name="long", index=False)
    Path("table.dat").write_bytes("prompt!n\nкот!1".encode("cp1251"))
    assert prompts("table.xlsx", sheet=2, column="caption") == ["c", "d"]
    assert prompts("table.dat", input_format="csv", encoding="cp1251", delimiter="!") == ["кот"]

    recipe = herd.write("recipe.json", '{"template": "{a|b}{n}", "variables": {"n": [1, 2]}}')
    assert prompts(None, recipe=recipe) == ["a1", "a2", "b1", "b2"]
    assert len(prompts(None, recipe={"template": "{n}", "variables": {"n": range(99)}}, sample=3)) == 3


def test_a_chat_is_a_prompt(client):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    campaign = client.submit([chat], command=PUPPET).append({"messages": chat})
    campaign.append(pd.DataFrame({"messages": [np.array(chat)]})).append({"messages": [chat]})
    assert [(each.prompt, each.meta["params"]) for each in campaign] == [("Hi", {"messages": chat})] * 4
    (previewed,) = client.preview([chat]).prompts
    assert (previewed["messages"], previewed["params"]) == (chat, {})


def test_a_preview_tells_the_reading_and_stores_nothing(client):
    preview = client.preview(pd.DataFrame({"text": ["<b>"] * 7, "steps": 4, "topic": "x"}), model="absent", repeat=2)
    assert (preview.count, preview.prompts.to_pandas()["params.steps"].tolist()) == (14, [4] * 5)
    assert "14 prompts. Columns: text (prompt), steps (param), topic (meta)." in preview._repr_html_()
    assert "<b>" not in preview._repr_html_()
    assert client.campaigns() == []


def test_a_key_makes_a_cell_safe_to_run_again(client):
    first, again = (client.submit(["a"], command=PUPPET, key="première") for _ in range(2))
    assert first.id == again.id != client.submit(["a"], command=PUPPET).id
    with pytest.raises(promptherd.Conflict):
        client.submit(["b"], command=PUPPET, key="première")
