"""Each export format, read by the library that it is for."""

import csv
import io
import json
import os
import re
import shlex
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
import requests
from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st
from PIL import Image

from harness import Herd, read_lines

ECHO = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("echo_engine.py"))])
# What docs/exports.md gives to undo the guard against formulas.
GUARD = re.compile(r"^'(?=[\x00- ']*[-=+@＝＋－＠])")


def png(red):
    file = io.BytesIO()
    Image.new("RGB", (4, 4), (red, 0, 0)).save(file, "png")
    return file.getvalue()


def prompt(text, files=None, meta=None, **params):
    return {
        "prompt": text,
        "meta": meta,
        "params": params | {"files": {name: content.hex() for name, content in (files or {}).items()}},
    }


def download(herd, campaign, format, **query):
    response = herd.request("GET", f"{campaign}/export", params={"format": format, **query})
    assert response.ok, response.text
    return response.content


def csv_rows(content):
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def json_lines(content):
    return [json.loads(line) for line in content.splitlines()]


def unzip(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def untar(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    herd = Herd(tmp_path_factory.mktemp("exports"))
    yield herd.serve()
    herd.close()


@pytest.fixture(scope="module")
def cats(shared):
    """Three images, with the kinds of keys that trouble readers, and a failure."""
    prompts = [
        prompt("a cat", {"test.png": png(0)}, {"kind": "pet", "scale": 1, "odd": 1, "file_name": "x.jpg"}) | {"id": 7},
        prompt("007", {"test.png": png(1)}, {"scale": -7.5, "odd": "one", "tags": ["a", "b"]}) | {"id": "b"},
        prompt("no cat", error="out of cats"),
        prompt('a "猫",\r\nasleep', {"test.png": png(3)}, {"kind": "wild", "index": "mine", "meta": True}),
    ]
    campaign = shared.submit(prompts, command=ECHO, name="cats", seed=10)
    shared.finish(campaign)
    return campaign


@pytest.fixture
def load_dataset(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return lambda kind, **options: datasets.load_dataset(kind, cache_dir=str(tmp_path / "cache"), **options)


def export(herd, campaign, out, *options):
    herd.cli("export", campaign.removeprefix("/campaigns/"), "--out", out, *options)
    return str(out)


def test_pandas_reads_jsonl_and_csv(shared, cats, tmp_path):
    import pandas as pd

    lines = pd.read_json(export(shared, cats, tmp_path / "cats.jsonl"), lines=True)
    table = pd.read_csv(export(shared, cats, tmp_path / "cats.csv"))
    for frame in (lines, table):
        assert list(frame["prompt"]) == ["a cat", "007", "no cat", 'a "猫",\r\nasleep']
        assert list(frame["seed"]) == [10, 11, 12, 13]
        assert list(frame["state"]) == ["done", "done", "failed", "done"]
        assert frame["error"][2] == "out of cats"
    theirs = [name for name in table.columns[9:] if name not in ("params", "made_by")]
    assert theirs == ["kind", "scale", "odd", "file_name", "tags", "index_", "meta_", "meta"]
    assert list(table["scale"][:2]) == [1, -7.5]
    assert (table["files"][0], table["tags"][1], table["index_"][3]) == ("00000000_test.png", '["a","b"]', "mine")


@pytest.mark.parametrize("out", ["cats", "cats.zip"])
def test_datasets_reads_the_image_folder(shared, cats, tmp_path, load_dataset, out):
    path = export(shared, cats, tmp_path / out, "--format", "imagefolder")
    splits = load_dataset("imagefolder", **{"data_files" if out.endswith(".zip") else "data_dir": path})
    assert list(splits) == ["train"]
    rows = list(splits["train"])
    assert [(row["index"], row["image"].getpixel((0, 0))[0]) for row in rows] == [(0, 0), (1, 1), (3, 3)]
    assert [row["prompt"] for row in rows] == ["a cat", "007", 'a "猫",\r\nasleep']
    assert [(row["id"], row["kind"], row["scale"], row["odd"]) for row in rows] == [
        ("7", "pet", 1, "1"),
        ("b", None, -7.5, "one"),
        (None, "wild", None, None),
    ]
    assert rows[0]["file_name_"] == "x.jpg"


def test_webdataset_and_datasets_read_the_tar(shared, cats, tmp_path, load_dataset):
    import webdataset

    tar = export(shared, cats, tmp_path / "cats.tar")
    samples = list(webdataset.WebDataset(tar, shardshuffle=False).decode("pil").to_tuple("png", "txt", "json"))
    assert [(image.getpixel((0, 0))[0], text, result["seed"]) for image, text, result in samples] == [
        (0, "a cat", 10),
        (1, "007", 11),
        (3, 'a "猫",\r\nasleep', 13),
    ]
    plain = shared.submit([prompt(f"cat {n}", {"a.png": png(n)}) for n in range(7)], command=ECHO)
    shared.finish(plain)
    rows = load_dataset("webdataset", data_files=export(shared, plain, tmp_path / "plain.tar"), split="train")
    assert [(row["txt"], row["png"].getpixel((0, 0))[0]) for row in rows] == [(f"cat {n}", n) for n in range(7)]


def test_files_of_one_sample_get_fields_of_their_own(shared):
    files = {"a.png": b"1", "b.PNG": b"2", "notes.txt": b"3", "log.v1.json": b"4", "bare": b"5", "empty.é": b""}
    campaign = shared.submit([prompt("many", files)], command=ECHO)
    shared.finish(campaign)
    members = untar(download(shared, campaign, "webdataset"))
    fields = json.loads(members["00000000.json"])["fields"]
    assert fields == ["png", "1.png", "1.txt", "1.json", "bin", "1.bin"]
    assert [members[f"00000000.{field}"] for field in fields] == list(files.values())


def test_keys_that_come_after_the_survey_are_kept(shared):
    prompts = [prompt("x" * 2**21, {"a.png": png(0)}, {"n": 1}), prompt("y", {"a.png": png(1)}, {"n": "two", "new": 3})]
    campaign = shared.submit(prompts, command=ECHO)
    shared.finish(campaign)
    lines = json_lines(unzip(download(shared, campaign, "imagefolder"))["train/metadata.jsonl"])
    assert [(line["n"], json.loads(line["meta"])) for line in lines] == [(1, {}), (None, {"n": "two", "new": 3})]


def test_no_cell_is_a_formula(shared):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r\n=1", "  =1", "＝1", "'=1"]
    prompts = [prompt(text, meta={"=key": text, "n": -1}) | {"id": text} for text in texts]
    campaign = shared.submit([*prompts, prompt("a=b", error="=bad"), prompt("'tis")], command=ECHO)
    shared.finish(campaign)
    rows = csv_rows(download(shared, campaign, "csv"))
    for row, text in zip(rows, texts, strict=False):
        assert [row[column] for column in ("prompt", "text", "id", "'=key", "n")] == [*["'" + text] * 4, "-1"]
    assert [(row["prompt"], row["error"]) for row in rows[-2:]] == [("a=b", "'=bad"), ("'tis", "")]


TEXTS = st.text(st.characters(codec="utf-8") | st.sampled_from("\"',;=-\r\n\t\0\ufeff\u2028\\ "), min_size=1)
NAMES = st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_characters="/\\\x7f"), max_size=20)


@seed(1)
@settings(
    max_examples=3,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(TEXTS.filter(str.strip), TEXTS, NAMES), min_size=60, max_size=60))
@example([("e\u0301 \U0001f408\0\ufffe", "'=\r", "e\u0301 猫")])
def test_any_text_comes_back_from_every_format(shared, cases):
    prompts = [prompt(text, {f"{name}x.png": text.encode()}, {"note": note}) for text, note, name in cases]
    campaign = shared.submit(prompts, command=ECHO)
    shared.finish(campaign)
    wanted = [(text, text, note) for text, note, _ in cases]
    files = {f"{index:08}_{name}x.png": text.encode() for index, (text, _, name) in enumerate(cases)}

    zipped = unzip(download(shared, campaign, "zip"))
    tarred = untar(download(shared, campaign, "webdataset"))
    for results in (
        json_lines(download(shared, campaign, "jsonl")),
        json_lines(zipped.pop("results.jsonl")),
        [json.loads(content) for name, content in tarred.items() if name.endswith(".json")],
    ):
        assert [(result["prompt"], result["text"], result["meta"]["note"]) for result in results] == wanted
    assert zipped == files
    for field in ("txt", "text", "png"):
        assert [tarred[f"{index:08}.{field}"] for index in range(len(cases))] == list(files.values())

    rows = csv_rows(download(shared, campaign, "csv"))
    assert [tuple(GUARD.sub("", row[key]) for key in ("prompt", "text", "note")) for row in rows] == wanted

    folder = unzip(download(shared, campaign, "imagefolder"))
    lines = json_lines(folder["train/metadata.jsonl"])
    assert [(line["prompt"], line["text"], line["note"]) for line in lines] == wanted
    assert {line["file_name"]: folder["train/" + line["file_name"]] for line in lines} == files


def test_state_filters_every_format(shared, cats, tmp_path):
    assert [row["prompt"] for row in csv_rows(download(shared, cats, "csv", state="failed"))] == ["no cat"]
    assert csv_rows(download(shared, cats, "csv", state="pending")) == []
    assert list(untar(download(shared, cats, "webdataset", state="failed"))) == ["00000002.json", "00000002.txt"]
    zipped = unzip(download(shared, cats, "zip", state="failed"))
    assert [result["index"] for result in json_lines(zipped.pop("results.jsonl"))] == [2]
    assert zipped == {}
    refusal = shared.request("GET", f"{cats}/export?format=imagefolder&state=failed")
    assert (refusal.status_code, "has no images" in refusal.text) == (409, True)

    assert json.loads(shared.cli("export", "cats", "--state", "failed").stdout)["index"] == 2
    export(shared, cats, tmp_path / "failed", "--state", "failed")
    assert {path.name for path in (tmp_path / "failed").glob("[!.]*")} == {"results.jsonl", "manifest.json"}
    assert len(read_lines(tmp_path / "failed" / "results.jsonl")) == 1


def test_a_zip_of_a_running_campaign_holds_just_the_files_that_it_lists(shared):
    prompts = [prompt("large", zeros=30_000_000), prompt("late", {"a.png": png(1)}, wait="gate")]
    campaign = shared.submit(prompts, command=ECHO)
    shared.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    # The server can send no more than the socket holds until this is read.
    response = shared.request("GET", f"{campaign}/export?format=zip", stream=True)
    pieces = response.iter_content(1024)
    start = next(pieces)
    shared.open_gate()
    shared.finish(campaign)
    zipped = unzip(start + b"".join(pieces))
    assert [result["files"] for result in json_lines(zipped.pop("results.jsonl"))] == [["00000000_zeros.bin"], []]
    assert zipped == {"00000000_zeros.bin": bytes(30_000_000)}


def test_a_large_file_passes_through_little_memory(served):
    def peak_bytes():
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{served.server.pid}/status").read_text())[1]) * 1024

    campaign = served.submit([prompt("large", zeros=100_000_000)], command=ECHO)
    served.finish(campaign)
    before = peak_bytes()
    for format in ("zip", "webdataset"):
        served.request("GET", f"{campaign}/export?format={format}", stream=True).close()
        response = served.request("GET", f"{campaign}/export?format={format}", stream=True)
        assert sum(map(len, response.iter_content(2**20))) > 100_000_000
    assert peak_bytes() - before < 40_000_000


def test_a_damaged_file_never_gives_an_archive_that_looks_whole(shared):
    campaign = shared.submit([prompt("large", zeros=10**6), prompt("a", {"a.png": png(0)})], command=ECHO)
    shared.finish(campaign)
    stored = Path(shared.items(f"{campaign}/files")[1]["path"])
    stored.chmod(0o644)
    stored.write_bytes(bytes(stored.stat().st_size))
    os.utime(stored, (0, 0))
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        download(shared, campaign, "webdataset")
    assert "00000001_a.png was altered" in (shared.folder / "serve.log").read_text()
    assert [result["state"] for result in shared.results(campaign)] == ["done", "failed"]


def test_the_download_has_a_harmless_name(shared):
    campaign = shared.submit(["a"], command=ECHO, name='../é "x";\r\nSet-Cookie: a=b')
    response = shared.request("GET", f"{campaign}/export?format=csv&state=done")
    name = campaign.removeprefix("/campaigns/") + "-x-Set-Cookie-a-b-done.csv"
    assert response.headers["Content-Disposition"] == f'attachment; filename="{name}"'
    assert response.headers["Content-Type"] == "text/csv; charset=utf-8"


def test_the_command_places_each_format(shared, cats, tmp_path):
    assert shared.cli("export", "cats", "--format", "csv").stdout.startswith("\ufeffindex,id,prompt,")
    export(shared, cats, tmp_path, "--format", "zip")
    (archive,) = tmp_path.iterdir()
    assert unzip(archive.read_bytes())["00000003_test.png"] == png(3)
    assert "Did you mean 'webdataset'?" in shared.refusal("export", "cats", "--format", "webdatset")

    (tmp_path / "theirs" / "train").mkdir(parents=True)
    assert "did not put there" in shared.refusal(
        "export", "cats", "--format", "imagefolder", "--out", tmp_path / "theirs"
    )
    for _ in range(2):
        export(shared, cats, tmp_path / "ours", "--format", "imagefolder")
    assert sorted(path.name for path in (tmp_path / "ours").iterdir()) == [".promptherd.json", "train"]
