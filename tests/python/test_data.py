"""Data as labs keep it: tables, data sets, folders, pictures, conversations and earlier campaigns."""

import datetime
import io
import json
import sys
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

import promptherd
from harness import PUPPET
from stand_ins.hub import serve_hub

ENGINE = """
from PIL import Image
from promptherd import engine

def answer(request):
    if request.prompt == "refuse":
        return engine.Refusal("no")
    if request.prompt.startswith("draw"):
        return Image.new("RGB", (int(request.prompt[4:]), 1))
    return " ".join(str(Image.open(path).width) for path in request.attachments) or f"{len(request.messages)} said"

engine.serve(answer)
"""
EMBEDDER = """
import json, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    text = request["prompt"]
    reply = {"error": "no", "retry": False} if text == "no" else {"embedding": [len(text), 0.5]}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
"""
COMMAND = [sys.executable, "-c", ENGINE]


def picture(width, path=None):
    image = Image.new("RGB", (width, 1))
    if path is None:
        return image
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return Path(path)


def texts(campaign):
    return [result.text for result in campaign.wait(60).results()]


def prompts_of(preview):
    return [prompt["prompt"] for prompt in preview.prompts]


def test_a_table_comes_back_with_its_values_and_types(client):
    table = pa.table(
        {
            "prompt": ["a", "b"],
            "day": [datetime.date(2024, 5, 6), None],
            "small": pa.array([1, None], pa.int8()),
            "nested": [{"tags": ["x"]}, {"tags": []}],
        }
    )
    pq.write_table(table, "table.parquet")
    for source in (table, table.to_reader(), table.to_batches()[0], "table.parquet", datasets.Dataset(table)):
        campaign = client.submit(source, command=PUPPET).wait(60)
        assert campaign.to_arrow().select(table.column_names).to_pylist() == table.to_pylist()
        assert campaign.to_arrow().schema.field("small").type == pa.int8()
    assert pq.read_table(campaign.export("out.parquet")) == campaign.to_arrow()
    assert campaign.to_arrow(state="failed").num_rows == 0
    assert campaign.join(table.to_pandas())["text"].tolist() == ["A", "B"]
    with pytest.raises(promptherd.Refused, match="the table is empty"):
        client.submit(table[:0], command=PUPPET)


def test_a_data_set_keeps_its_labels_and_pictures(client):
    features = {"prompt": datasets.Value("string"), "photo": datasets.Image()}
    features["label"] = datasets.ClassLabel(names=["no", "yes"])
    rows = {"prompt": ["a", "b", "c"], "photo": [picture(2), str(picture(3, "b.png")), picture(4)], "label": [0, 1, 1]}
    dataset = datasets.Dataset.from_dict(rows, datasets.Features(features)).select([1, 0])
    campaign = client.submit(dataset, command=COMMAND, attach="photo")
    assert texts(campaign) == ["3", "2"]
    assert texts(client.submit(dataset.to_iterable_dataset(), command=COMMAND, attach="photo")) == ["3", "2"]
    back = campaign.to_dataset()
    assert (back["label"], back.features["label"]) == ([1, 0], features["label"])
    assert [image.width for image in back["photo"]] == [3, 2]
    assert client.submit(["draw5"], command=COMMAND).wait(60).to_dataset()[0]["image"].width == 5


def test_several_files_and_folders_are_one_table(herd, client):
    Path("shards").mkdir()
    for name, content in {"part-10.csv": "c", "part-2.csv": "b", "README.txt": "x", ".hidden.csv": "x"}.items():
        herd.write(f"shards/{name}", f"prompt\n{content}\n")
    first = herd.write("first.csv", "prompt\na\n")
    splits = datasets.DatasetDict(test=datasets.Dataset.from_dict({"prompt": ["a", "b"]}))
    splits.save_to_disk("saved", num_shards={"test": 2})

    assert prompts_of(client.preview("shards")) == ["b", "c"]
    assert prompts_of(client.preview([first, Path("shards")])) == ["a", "b", "c"]
    assert prompts_of(client.preview(Path("shards").glob("part-2*"))) == ["b"]
    assert prompts_of(client.preview("saved/test")) == ["a", "b"]
    assert prompts_of(client.preview(["first.csv"])) == ["first.csv"]
    for prompts, message in [
        ("saved", "splits test"),
        ([first, first], "named twice"),
        ([Path("no")], "no prompt file"),
    ]:
        with pytest.raises(promptherd.Refused, match=message):
            client.preview(prompts)
    for name, message in [("a.jsonl", "several formats"), ("a.png", "both pictures")]:
        herd.write(f"shards/{name}", "")
        with pytest.raises(promptherd.Refused, match=message):
            client.preview("shards")


def test_an_update_reads_the_same_commit_of_the_hub(herd, monkeypatch):
    with serve_hub({"datasets/org/words": {"a-1.csv": "prompt\na\n", "a-2.csv": "prompt\nb\n"}}) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(herd.folder / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        campaign = promptherd.connect().submit("hf://datasets/org/words/*.csv", command=PUPPET, limit=1)
        assert texts(campaign) == ["A"]
        hub.publish("datasets/org/words", {"a-1.csv": "prompt\nc\n"})
        assert texts(campaign.update(limit=None)) == ["A", "B"]


def test_pictures_are_paths_bytes_or_images(herd, client):
    path = picture(2, "photos/a.png")
    cells = [str(path), path, path.read_bytes(), picture(3), [picture(4).convert("CMYK"), path], {"path": path}, None]
    frame = pd.DataFrame({"photo": pd.Series(cells, dtype=object)})
    campaign = client.submit(frame, command=COMMAND, attach="photo", template="Describe it.")
    assert texts(campaign) == ["2", "2", "2", "3", "4 2", "2", "1 said"]
    assert (campaign.result(0).attachments[0]["name"], campaign.result(0).read_attachment()) == ("a.png", cells[2])
    assert campaign.join(frame)["text"].tolist() == texts(campaign)
    with pytest.raises(promptherd.Refused, match="another 'photo'"):
        campaign.join(frame[::-1].reset_index(drop=True))

    herd.write("photos/list.csv", "prompt,photo\nWhat?,a.png\n")
    assert texts(client.submit("photos/list.csv", command=COMMAND, attach="photo")) == ["2"]
    assert texts(client.submit(pa.table({"prompt": ["a"], "p": [str(path)]}), command=COMMAND, attach="p")) == ["2"]


def test_prompt_objects_and_messages_take_pictures(client):
    path = picture(2, "a.png")
    parts = [
        *(picture(3), path, {"type": "image", "image": picture(4)}, {"type": "image", "path": "a.png"}),
        *({"type": "image_url", "image_url": {"url": picture(5)}}, "What are these?"),
    ]
    prompts = ["a", {"prompt": "b", "attachments": ["a.png", picture(6)]}, [{"role": "user", "content": parts}]]
    assert texts(client.submit(prompts, command=COMMAND)) == ["1 said", "2 6", "3 2 4 2 5"]
    (mail,) = client.preview([{"prompt": "a", "sender": "b", "attachments": ["c.pdf"]}]).prompts
    assert mail["meta"]["attachments"] == ["c.pdf"]


def test_a_folder_of_pictures_is_updated_when_one_changes(client):
    picture(2, "photos/10.png"), picture(3, "photos/9.jpg"), picture(4, "photos/more/a.png")
    options = {"command": COMMAND, "template": "Describe {name}.", "out": "out"}
    campaign = client.run("photos", **options)
    assert [(result.id, result.text) for result in campaign] == [("9.jpg", "3"), ("10.png", "2"), ("more/a.png", "4")]
    picture(5, "photos/10.png")
    with pytest.raises(promptherd.Conflict, match="update=True"):
        client.run("photos", **options)
    successor = campaign.update()
    assert (texts(successor), successor.updated["kept"]) == (["3", "5", "4"], 2)
    assert prompts_of(client.preview([Path("photos/9.jpg")], template="{file}")) == ["9.jpg"]


def test_a_picture_that_a_file_names_is_updated_when_it_changes(client):
    picture(2, "photos/a.png"), picture(3, "photos/b.png")
    Path("rows.csv").write_text("prompt,picture\nlook,photos/a.png\nlook,photos/b.png\n")
    options = {"command": COMMAND, "attach": "picture", "out": "out"}
    client.run("rows.csv", **options)
    picture(5, "photos/b.png")
    with pytest.raises(promptherd.Conflict, match=r"b\.png has changed"):
        client.run("rows.csv", **options)
    successor = client.run("rows.csv", **options, update=True)
    assert (texts(successor), successor.updated["kept"]) == (["2", "5"], 1)


def test_a_bad_attachment_is_refused_with_its_row(herd, client):
    with Path("huge.png").open("wb") as file:
        file.truncate(21 << 20)
    cases = [
        ("gone.png", "row 1: in 'photo', cannot read 'gone.png'"),
        ("huge.png", "row 1: .*20 MiB"),
        (herd.folder, "row 1: .*not a regular file"),
        (herd.write("fake.png", "text"), "line 2: .*fake.png cannot be used"),
    ]
    for cell, message in cases:
        with pytest.raises(promptherd.Refused, match=message):
            client.submit([{"photo": picture(1)}, {"photo": cell}], command=COMMAND, attach="photo", template="a")
    for row, message in [({"prompt": "a", "photo": picture(1)}, "unless `attach` names it"), (picture(1), "a column")]:
        with pytest.raises(promptherd.Refused, match=message):
            client.submit([row], command=COMMAND)
    assert client.campaigns() == []


def test_turns_and_stored_conversations(client):
    frame = pd.DataFrame({"asks": [["a", "b"], ["a", "c", "d"]]})
    campaign = client.submit(frame, command=COMMAND, turns="asks").wait(60)
    assert [message["content"] for message in campaign.result(0).messages] == ["a", "1 said", "b", "3 said"]
    assert campaign.join(frame)["text"].tolist() == ["3 said", "5 said"]
    with pytest.raises(promptherd.Refused, match="another 'asks'"):
        campaign.join(frame[::-1].reset_index(drop=True))

    frame = pd.DataFrame({"conversations": [[{"from": "human", "value": "a"}, {"from": "gpt", "value": "old"}]]})
    campaign = client.submit(frame, command=COMMAND, drop_last_answer=True).wait(60)
    assert campaign.join(frame).loc[0, ["text", "last_answer"]].tolist() == ["1 said", "old"]


def test_a_second_stage_takes_a_campaign_or_its_frame(herd, client):
    frame = pd.DataFrame({"prompt": ["wait gate", "b"], "topic": ["x", "y"]}, index=[1, 0])
    first = client.submit(frame, command=PUPPET)
    judge = client.submit(from_campaign=first, command=PUPPET, template="{topic}: {text}")
    herd.open_gate()
    assert texts(judge) == ["X: WAIT GATE", "Y: B"]
    assert judge.to_pandas().text.to_dict() == {1: "X: WAIT GATE", 0: "Y: B"}
    assert judge.join(frame)["text"].to_dict() == {1: "X: WAIT GATE", 0: "Y: B"}
    assert texts(judge.update(template="{text}!")) == ["WAIT GATE!", "B!"]
    with pytest.raises(promptherd.Refused, match="another 'prompt'"):
        judge.join(frame.reset_index(drop=True))

    answers = first.to_pandas()
    again = client.submit(answers, command=PUPPET, template="{text}?").wait(60)
    assert again.join(answers, prefix="next_")["next_text"].to_dict() == {1: "WAIT GATE?", 0: "B?"}


def test_embeddings_are_a_matrix_in_the_prompts_order(client):
    campaign = client.submit(["a", "bbb"], command=[sys.executable, "-c", EMBEDDER]).wait(60)
    assert (campaign.embeddings().dtype, campaign.embeddings().tolist()) == (np.float32, [[1, 0.5], [3, 0.5]])
    assert np.array_equal(np.load(campaign.export("all.npy")), campaign.embeddings())
    with pytest.raises(promptherd.Conflict, match=r"prompt 2 has no embedding.*failed"):
        campaign.append(["no", "cccc"]).wait(60).embeddings()
    assert np.array_equal(campaign.embeddings(allow_missing=True)[:, 0], [1, 3, np.nan, 4], equal_nan=True)
    with pytest.raises(promptherd.Conflict, match="has no embeddings"):
        client.submit(["a"], command=PUPPET).wait(60).embeddings(allow_missing=True)


def test_missing_values_and_long_numbers_survive(client):
    rows = [
        {"prompt": "a\u2028b", "key": 123456789012345678901, "mixed": 2**60 + 1, "score": float("nan")},
        {"prompt": "c", "key": None, "mixed": 0.5, "score": 1.5},
    ]
    for prompts in (rows, pd.DataFrame(rows, dtype=object), io.StringIO("\n".join(map(json.dumps, rows)))):
        frame = client.submit(prompts, command=PUPPET, paused=True).to_pandas()
        assert frame.loc[0, ["prompt", "key", "mixed"]].tolist() == ["a\u2028b", 123456789012345678901, 2**60 + 1]
        assert frame["score"].isna().tolist() == [True, False]
