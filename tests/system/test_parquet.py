"""Parquet and Arrow files on their way in and out, written and read by pyarrow, pandas and `datasets`."""

import datetime as dt
import io
import json
import random
import shlex
import sys
from decimal import Decimal
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from harness import PUPPET, Herd
from system.prompt_files import preview, refusal, stored, upload
from system.test_exports import ECHO, download, export, png, prompt
from system.test_intake_bounds import MB, peak_memory, serve_bounded

MOMENT = dt.datetime(2024, 2, 29, 13, 5, 7, 123456)
PERSON = pa.struct({"name": pa.string(), "born": pa.date32(), "tags": pa.list_(pa.string())})
COLUMNS = {
    "flag": (pa.bool_(), [True, False]),
    "tiny": (pa.int8(), [-128, 127]),
    "long": (pa.int64(), [-(2**63), 2**63 - 1]),
    "unsigned": (pa.uint64(), [0, 2**64 - 1]),
    "half": (pa.float16(), [np.float16(0.1), np.float16(-65504)]),
    "single": (pa.float32(), [0.1, 3.4e38]),
    "double": (pa.float64(), [0.1 + 0.2, 1e300]),
    "whole": (pa.float64(), [2.0**60, 1.0]),
    "words": (pa.string(), ["", '猫 "\u2028\n\0']),
    "large": (pa.large_string(), ["007", "null"]),
    "view": (pa.string_view(), ["short", "longer than twelve bytes"]),
    "bytes": (pa.binary(), [b"", b"\0\xff"]),
    "digest": (pa.binary(2), [b"ab", b"\xff\0"]),
    "price": (pa.decimal128(10, 2), [Decimal("-0.05"), Decimal("12345678.90")]),
    "huge": (pa.decimal256(60, 0), [Decimal(10**59), Decimal(-1)]),
    "day": (pa.date32(), [dt.date(1, 1, 1), dt.date(9999, 12, 31)]),
    "clock": (pa.time64("us"), [dt.time(0), MOMENT.time()]),
    "naive": (pa.timestamp("us"), [MOMENT, dt.datetime(1901, 1, 1, 0, 0, 0, 1)]),
    "zoned": (pa.timestamp("ns", "Europe/Berlin"), [1_700_000_000_123_456_789, -1]),
    "beyond": (pa.timestamp("ms"), [2**62, 0]),
    "span": (pa.duration("us"), [dt.timedelta(days=-1), dt.timedelta(microseconds=1)]),
    "kind": (pa.dictionary(pa.int32(), pa.string()), ["b", "a"]),
    "choices": (pa.list_(pa.string()), [[], ["A", None]]),
    "grid": (pa.large_list(pa.list_(pa.int32())), [[[1], [], None], [[2, 3]]]),
    "person": (PERSON, [{"name": "Ada", "born": dt.date(1815, 12, 10), "tags": ["x"]}, {}]),
    "people": (pa.list_(PERSON), [[{"name": "a"}, None], []]),
    "counts": (pa.map_(pa.string(), pa.int64()), [[("a", 1), ("b", None)], []]),
    "nothing": (pa.null(), [None, None]),
}
TYPED = pa.table(
    {"prompt": ["a", "b", "c"], "id": pa.array([7, 8, 9], pa.int16())}
    | {name: pa.array([first, None, last], kind) for name, (kind, (first, last)) in COLUMNS.items()}
    | {"pair": pa.array([[1, 2], [3, 4], [5, None]], pa.list_(pa.float32(), 2))}
)


def as_parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(table), file, **options)
    return file.getvalue()


def as_arrow(table, new=pa.ipc.new_file, compression=None):
    file = io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, max_chunksize=2 if len(table) < 10 else None)
    return file.getvalue()


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    herd = serve_bounded(Herd(tmp_path_factory.mktemp("parquet")))
    yield herd
    herd.close()


@pytest.fixture
def open_dataset(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
    return lambda path: datasets.Dataset.from_parquet(str(path), cache_dir=str(tmp_path / "cache"))


def round_trip(herd, name, content):
    """The Parquet export of a file that was only submitted."""
    campaign = "/campaigns/" + herd.post("/campaigns", command=PUPPET, upload=upload(herd, name, content))["id"]
    return io.BytesIO(download(herd, campaign, "parquet"))


def assert_kept(table, exported):
    for name in table.column_names:
        assert exported[name].type == table[name].type, name
        assert exported[name].combine_chunks().equals(table[name].combine_chunks()), name


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "lz4", "zstd"])
def test_every_type_of_parquet_comes_out_as_it_went_in(idle, compression):
    version = "2.0" if compression in ("gzip", "zstd") else "1.0"
    content = as_parquet(TYPED, compression=compression, row_group_size=2, data_page_version=version)
    assert_kept(pq.read_table(io.BytesIO(content)), pq.read_table(round_trip(idle, "a.parquet", content)))


@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
def test_every_type_of_arrow_comes_out_as_it_went_in(idle, new, compression):
    assert_kept(TYPED, pq.read_table(round_trip(idle, "no ending", as_arrow(TYPED, new, compression))))


def test_an_export_is_a_file_that_we_read_again(idle):
    exported = pq.read_table(first := round_trip(idle, "a.parquet", as_parquet(TYPED)))
    given = upload(idle, "again.parquet", first.getvalue())
    rows = stored(idle, upload=given, template="{prompt}{index}")
    assert [row["prompt"] for row in rows] == ["a0", "b1", "c2"]
    assert [row["meta"]["kind"] for row in rows] == exported["kind"].to_pylist()


def test_values_are_plain_json_elsewhere(idle):
    first, empty, last = (row["meta"] for row in stored(idle, upload=upload(idle, "a.parquet", as_parquet(TYPED))))
    assert {name for name, value in empty.items() if value is not None} == {"pair"}
    expected = {
        "single": 0.1,
        "price": "-0.05",
        "naive": "2024-02-29T13:05:07.123456",
        "zoned": "2023-11-14T22:13:20.123456789Z",
        "span": -86_400_000_000,
        "kind": "b",
        "person": {"name": "Ada", "born": "1815-12-10", "tags": ["x"]},
        "counts": [{"key": "a", "value": 1}, {"key": "b", "value": None}],
    }
    assert {name: first[name] for name in expected} == expected
    assert (last["unsigned"], last["bytes"]) == (2**64 - 1, "data:application/octet-stream;base64,AP8=")


def test_nan_is_missing_and_a_notice_says_so(idle):
    content = as_parquet({"prompt": ["a", "b"], "scores": [[1.0], [float("inf"), float("nan")]]})
    assert "row 2: NaN and infinity, as in 'scores'" in " ".join(preview(idle, "a.parquet", content)["notices"])
    assert pq.read_table(round_trip(idle, "a.parquet", content))["scores"].to_pylist() == [[1.0], [None, None]]


def test_a_frame_keeps_its_dtypes_and_the_rank_of_its_categories(idle):
    draw = random.Random(0)
    many = [f"word {number}" for number in range(300)]
    frame = pd.DataFrame(
        {
            "prompt": ["a", "b", "c"] * 700,
            "level": pd.Categorical(["high", None, "low"] * 700, ["low", "unused", "high"], ordered=True),
            "many": pd.Categorical(draw.choices(many, k=2100), many),
            "none": pd.Categorical([None] * 2100, ["x"]),
            "count": pd.array([1, None, 3] * 700, "Int32"),
            "sure": pd.array([True, None, False] * 700, "boolean"),
            "score": [0.5, None, 2] * 700,
            "when": pd.to_datetime(["2024-03-31 01:30", None, "1999-12-31 00:00"] * 700).tz_localize("Europe/Berlin"),
            "max_tokens": np.array([1, 2, 3] * 700, "uint8"),
        }
    )
    exported = pd.read_parquet(round_trip(idle, "a.parquet", frame.to_parquet()))
    pd.testing.assert_frame_equal(exported[frame.columns], frame)


def test_a_saved_dataset_keeps_its_features(idle, tmp_path, open_dataset):
    features = {
        "prompt": datasets.Value("string"),
        "label": datasets.ClassLabel(names=["bad", "good"]),
        "answers": {"text": datasets.List(datasets.Value("string")), "start": datasets.List(datasets.Value("int32"))},
        "image": datasets.Image(),
    }
    rows = [
        {"prompt": str(n), "label": n % 2, "answers": {"text": ["x"] * n, "start": [n] * n}, "image": {"bytes": png(n)}}
        for n in range(4)
    ]
    given = datasets.Dataset.from_list(rows, features=datasets.Features(features))
    given.save_to_disk(tmp_path / "saved", num_shards=2)
    given.to_parquet(tmp_path / "given.parquet")
    for source in ("saved", "given.parquet"):
        campaign = json.loads(idle.cli("submit", tmp_path / source, "--command", PUPPET, "--json").stdout)["id"]
        exported = open_dataset(export(idle, campaign, tmp_path / f"{campaign}.parquet")).select_columns(list(features))
        assert exported.features == given.features
        assert exported.data.to_pylist() == given.data.to_pylist()


def test_json_gets_its_types_from_its_values(idle):
    rows = [
        {"prompt": "a", "n": 1, "x": 1, "tags": [], "odd": 1, "who": {"a": 1}, "key": 10**20 + 1, "text": "mine"},
        {"prompt": "b", "n": None, "x": 0.5, "tags": ["t"], "odd": "one", "who": {"b": [True]}, "empty": {}},
        {"prompt": "c", "x": 2**53 + 1, "odd": [1]},
    ]
    table = pq.read_table(round_trip(idle, "a.jsonl", "\n".join(map(json.dumps, rows))))
    assert table.select(["n", "x", "tags", "odd", "who", "key", "text_", "empty", "meta"]).to_pydict() == {
        "n": [1, None, None],
        "x": [1.0, 0.5, None],
        "tags": [[], ["t"], None],
        "odd": ["1", "one", "[1]"],
        "who": [{"a": 1, "b": None}, {"a": None, "b": [True]}, None],
        "key": ["100000000000000000001", None, None],
        "text_": ["mine", None, None],
        "empty": [None, "{}", None],
        "meta": ["{}", "{}", '{"x":9007199254740993}'],
    }


# Answers with the prompt as an embedding, and fails an empty one.
EMBEDDER = """
import json, sys
print(json.dumps({"ready": True, "capacity": 1000}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    numbers = json.loads(request["prompt"])
    reply = {"embedding": numbers} if numbers else {"error": "empty", "retry": False}
    print(json.dumps({"id": request["id"], **reply}), flush=True)
"""


@pytest.fixture
def embedder(served):
    return shlex.join([sys.executable, "-IS", str(served.write("embedder.py", EMBEDDER))])


def test_an_export_whose_only_failed_row_is_the_last_of_200_000_opens_in_datasets(served, embedder, open_dataset):
    count = 200_000
    lines = [{"prompt": "[1]", "n": n} for n in range(count - 1)] + [{"prompt": "[]", "n": "late", "new": 1}]
    given = upload(served, "a.jsonl", "\n".join(map(json.dumps, lines)))
    served.post(
        "/campaigns",
        command=f"until [ -e gate ]; do sleep 0.1; done; {embedder}",
        upload=given,
        seed=0,
        cwd=str(served.folder),
    )
    # Taking results back is quicker than computing them.
    for first in range(0, count, 1000):
        rows = [
            {"index": n, "prompt": "[1]", "seed": n, "text": "a"} for n in range(first, min(first + 1000, count - 1))
        ]
        served.post("/campaigns/c1/results", results=rows)
    served.open_gate()
    served.wait_for("/campaigns/c1", lambda state: state["state"] == "failed")
    table = open_dataset(export(served, "c1", served.folder / "a.parquet")).data
    assert table["state"].to_pylist() == ["done"] * (count - 1) + ["failed"]
    assert table["error"].to_pylist() == [None] * (count - 1) + ["empty"]
    assert table["n"].to_pylist() == [*range(count - 1), None]
    assert json.loads(table["meta"][-1].as_py()) == {"n": "late", "new": 1}


def test_pictures_are_images_and_the_schema_never_changes(served, tmp_path, open_dataset):
    prompts = [
        prompt("two", {"a.png": png(1), "b.txt": b"x", "c.png": png(2)}, wait=str(served.folder / "gate")),
        prompt("none", error="out of cats"),
        prompt("one", {"a.png": png(3)}) | {"meta": {"finish_reason": "mine"}},
    ]
    prompts[2]["params"]["meta"] = {"finish_reason": "stop", "other": 1}
    campaign = served.submit(prompts, command=ECHO)
    before = pq.read_schema(io.BytesIO(download(served, campaign, "parquet")))
    served.open_gate()
    served.finish(campaign)
    for state in ("failed", "cancelled"):
        assert pq.read_schema(io.BytesIO(download(served, campaign, "parquet", state=state))) == before
    two, none, one = open_dataset(export(served, campaign, tmp_path / "a.parquet"))
    assert isinstance(two["image"], Image.Image)
    assert [picture.getpixel((0, 0))[0] for picture in (two["image"], *two["more_images"], one["image"])] == [1, 2, 3]
    assert (none["image"], none["error"], none["state"]) == (None, "out of cats", "failed")
    assert (one["finish_reason"], one["engine_finish_reason"], one["meta"]) == ("mine", "stop", '{"other":1}')


def test_attached_pictures_come_back_for_the_owner_alone(idle, tmp_path, open_dataset):
    rows = {
        "prompt": ["a", "b"],
        "left": [None, {"bytes": png(1)}],
        "right": [[{"bytes": png(2)}], [{"bytes": png(3)}]],
    }
    features = {"prompt": datasets.Value("string"), "left": datasets.Image(), "right": datasets.List(datasets.Image())}
    given = datasets.Dataset.from_dict(rows, features=datasets.Features(features))
    given.to_parquet(tmp_path / "typed.parquet")
    (tmp_path / "a.png").write_bytes(png(4))
    (tmp_path / "paths.csv").write_text("prompt,left,right\na,,a.png\n")

    def submit(name):
        options = ["--attach", "left", "--attach", "right", "--command", PUPPET, "--json"]
        return json.loads(idle.cli("submit", tmp_path / name, *options).stdout)["id"]

    typed, paths = submit("typed.parquet"), submit("paths.csv")
    exported = open_dataset(export(idle, typed, tmp_path / "1.parquet")).select_columns(list(features))
    assert (exported.features, exported.data.to_pylist()) == (given.features, given.data.to_pylist())
    (row,) = open_dataset(export(idle, paths, tmp_path / "2.parquet"))
    assert (row["right"], [picture.getpixel((0, 0))[0] for picture in row["attached_images"]]) == ("a.png", [4])

    token = idle.post("/server/tokens")["read_only_token"]
    for campaign in (typed, paths):
        content = idle.request("GET", f"/campaigns/{campaign}/export?format=parquet", token=token).content
        assert "PNG" not in str(pq.read_table(io.BytesIO(content)).to_pylist())


def test_embeddings_come_as_an_array_and_as_a_column(served, embedder, tmp_path, open_dataset):
    campaign = served.submit(["[]", "[0.1, -2]", "[3, 4e-20]"], command=embedder, task="embed")
    served.finish(campaign)
    expected = np.array([[np.nan, np.nan], [0.1, -2], [3, 4e-20]], "float32")
    np.testing.assert_array_equal(np.load(export(served, campaign, tmp_path / "a.npy")), expected, strict=True)
    table = open_dataset(export(served, campaign, tmp_path / "a.parquet"))
    assert table.features["embedding"] == datasets.List(datasets.Value("float32"))
    assert list(table["embedding"]) == [None, *expected[1:].tolist()]
    assert "Leave out --state" in served.refusal("export", "c1", "--out", "b.npy", "--state", "done")

    served.finish(served.submit(["[1]", "[1, 2]"], command=embedder))
    assert "prompt 1 has 2 numbers, and earlier ones have 1" in served.refusal("export", "c2", "--out", "b.npy")
    served.finish(served.submit(["[]"], command=embedder))
    assert "c3 has no embeddings" in served.refusal("export", "c3", "--out", "b.npy")
    assert not (served.folder / "b.npy").exists()


def test_run_adds_a_parquet_file_and_keeps_only_its_own_up_to_date(herd):
    def run(text, *options):
        (herd.folder / "in.parquet").write_bytes(as_parquet({"prompt": [text], "day": [MOMENT.date()]}))
        herd.cli("run", "in.parquet", "--command", ECHO, "--out", "out", *options)
        return pq.read_table(herd.folder / "out/results.parquet").select(["text", "day"]).to_pylist()

    assert run("a", "--format", "parquet") == [{"text": "a", "day": MOMENT.date()}]
    assert "schema" not in json.loads((herd.folder / "out/manifest.json").read_text())["input"]
    assert run("b", "--update") == [{"text": "b", "day": MOMENT.date()}]
    pq.write_table(pa.table({"text": ["mine"], "day": [1]}), herd.folder / "out/results.parquet")
    assert run("c", "--update") == [{"text": "mine", "day": 1}]


def test_an_ending_that_names_a_format_never_becomes_a_folder(served):
    served.finish(served.submit(["a"]))
    served.write("in.txt", "a")
    assert "writes no .xlsx files" in served.refusal("export", "c1", "--out", "a.XLSX")
    assert "writes no .json files" in served.refusal("export", "c1", "--out", "a.json", "--format", "jsonl")
    assert "--out a/ --format parquet" in served.refusal("run", "in.txt", "--command", ECHO, "--out", "a.parquet")
    assert not list(served.folder.glob("a*"))
    served.cli("export", "c1", "--out", "a.json/")
    served.cli("export", "c1", "--out", "llama-3.1")
    assert {path.parent.name for path in served.folder.glob("*/results.jsonl")} == {"a.json", "llama-3.1"}


def test_a_line_of_jsonl_is_one_line_for_splitlines_too(idle):
    text = "a\u2028b\u2029c\x85d\\\u2028"
    line = json.dumps({"prompt": text, "key": 123456789012345678901})
    campaign = "/campaigns/" + idle.post("/campaigns", command=PUPPET, upload=upload(idle, "a.jsonl", line))["id"]
    (row,) = map(json.loads, download(idle, campaign, "jsonl").decode().splitlines())
    assert (row["prompt"], row["meta"]) == (text, {"key": 123456789012345678901})


def with_a_changed_letter():
    table = {"prompt": [f"cat {number}" for number in range(30)]}
    content = as_parquet(table, compression="none", row_group_size=10, write_page_checksum=True)
    return content.replace(b"cat 25", b"bat 25")


def repeated(value, count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, "int8"), [value])


def with_a_row_of_gigabytes():
    row = pa.ListArray.from_arrays([0, 200], repeated("a" * 8 * MB, 200))
    return as_parquet({"prompt": ["a"], "x": row}, store_schema=False, compression="zstd")


UNION = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
BAD_FILES = {
    "cut short": (lambda: as_parquet(TYPED)[:-100], "a.parquet: this Parquet file is damaged, or was cut short"),
    "cut stream": (lambda: as_arrow(TYPED, pa.ipc.new_stream)[:-100], "row 3: this Arrow file is damaged from"),
    "checksum": (with_a_changed_letter, "a.parquet, row 21: this Parquet file is damaged"),
    "text": (lambda: b"a cat\n", "it is no Parquet file"),
    "no rows": (lambda: as_parquet(TYPED.slice(0, 0)), "holds no prompts"),
    "no prompt": (lambda: as_parquet({"prompt": ["a", None]}), "a.parquet, row 2: 'prompt' is null"),
    "twins": (lambda: as_parquet(pa.table([["a"], ["b"]], ["prompt"] * 2)), "two columns are called 'prompt'"),
    "union": (lambda: as_arrow(pa.table({"prompt": ["a"], "u": UNION})), "the column 'u' has the type union"),
    "wide": (lambda: as_parquet({str(n): [1] for n in range(1001)}), "more than 1000 columns"),
    "long text": (lambda: as_parquet({"prompt": ["a", "b" * 40 * MB]}), "row 2: this row is larger than 34 MB"),
    "long list": (
        lambda: as_parquet({"prompt": ["a"], "x": [["b" * MB] * 40]}),
        "row 1: this row is larger than 34 MB",
    ),
    "many rows": (lambda: as_parquet({"prompt": repeated("a", 10**7)}), "a.parquet: it unpacks to more than 1000"),
    "long rows": (lambda: as_parquet({"prompt": repeated("a" * MB, 70)}, compression="zstd"), "decompression bomb"),
    "memory": (with_a_row_of_gigabytes, "row 1: it is damaged, or reading it takes more than 1"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause_and_nothing_is_stored(idle, name):
    make, cause = BAD_FILES[name]
    before = idle.items("/campaigns")
    assert cause in refusal(idle, "a.parquet", make())
    assert [each["id"] for each in idle.items("/campaigns")] == [each["id"] for each in before]
    assert peak_memory(idle) < 300 * MB


@pytest.mark.parametrize("content", [as_parquet(TYPED), as_arrow(TYPED)], ids=["parquet", "arrow"])
def test_a_file_with_bytes_changed_at_random_is_read_or_refused(idle, content):
    draw, statuses = random.Random(0), set()
    for _ in range(40):
        damaged = bytearray(content)
        damaged[draw.randrange(len(damaged))] = draw.randrange(256)
        given = upload(idle, "a.parquet", bytes(damaged))
        statuses.add(idle.request("POST", "/previews", json={"upload": given}).status_code)
    assert statuses == {200, 400}
    children = [path.read_text().split() for path in Path(f"/proc/{idle.server.pid}/task").glob("*/children")]
    assert sum(map(len, children)) <= 1  # The job that sleeps.
