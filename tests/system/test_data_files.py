"""Shards, folders, zstd and data sets on the Hub give the prompts of one plain file, and values come back unchanged."""

import csv
import gzip
import hashlib
import io
import json
import os
import random
import shutil
import tomllib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from harness import PUPPET, Herd, read_lines
from stand_ins.hub import serve_hub
from system.prompt_files import as_zstd, preview, refusal, stored, upload


def jsonl(*prompts, **columns):
    return "".join(json.dumps({"prompt": prompt, **columns}) + "\n" for prompt in prompts)


QUESTIONS = {
    "README.md": "# Questions",
    "data/train-00000-of-00002.jsonl": jsonl("a", "b"),
    "data/train-00001-of-00002.jsonl": jsonl("c"),
    "data/test-00000-of-00001.jsonl": jsonl("t"),
    "more/en/part 10.csv.zst": as_zstd(b"prompt\nten\n"),
    "more/en/part 9.csv": "prompt\nnine\n",
    "more/.hidden.csv": "prompt\nhidden\n",
}


@pytest.fixture(scope="module")
def hub():
    with serve_hub({"datasets/org/questions": QUESTIONS}) as hub:
        yield hub


def use_hub(herd, hub):
    herd.env = {name: value for name, value in herd.env.items() if not name.startswith("HF_")}
    address = f"http://127.0.0.1:{hub.server_port}"
    herd.env |= {"HF_ENDPOINT": address, "HF_HOME": str(herd.folder / "hf"), "no_proxy": "127.0.0.1"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, hub):
    herd = Herd(tmp_path_factory.mktemp("data"))
    use_hub(herd, hub)
    yield herd.serve()
    herd.close()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def dry_run(server, *arguments):
    return json.loads(server.cli("submit", *arguments, "--dry-run", "--json").stdout)


def texts(reply):
    return [prompt["prompt"] for prompt in reply["prompts"]]


def joined(server, files):
    return server.post("/uploads/join", uploads=[upload(server, *file) for file in files.items()], name="all")["id"]


def problem(server, route="/previews", **body):
    response = server.request("POST", route, json=body)
    assert response.status_code == 400, response.text
    return response.json()


def test_zstd_is_read_across_frames_and_pieces(server):
    numbers = random.Random(1)
    lines = [numbers.randbytes(40).hex() for _ in range(6000)]
    text = "".join(line + "\n" for line in lines).encode()
    skipped_frame = b"\x50\x2a\x4d\x18\x02\0\0\0.."
    packed = skipped_frame + as_zstd(text[:65536]) + as_zstd(b"") + as_zstd(text[65536:])
    results = stored(server, upload=upload(server, "a.txt.zst", packed), paused=True)
    assert [result["prompt"] for result in results] == lines


def test_bad_zstd_is_refused(server):
    packed = as_zstd(random.Random(1).randbytes(5000).hex().encode())
    assert "zstd data is cut short" in refusal(server, "a.txt.zst", packed[:-5])
    assert "zstd data is damaged" in refusal(server, "a.txt.zst", packed[:-1] + bytes([packed[-1] ^ 1]))
    assert "zstd data is damaged" in refusal(server, "a.txt.zst", packed + b"more text")
    assert "zstd -dc --long=31" in refusal(server, "a.txt.zst", as_zstd(b"a\n" * 100, "--long=31"))
    assert "decompression bomb" in refusal(server, "a.txt.zst", as_zstd((b"a" * 999 + b"\n") * 70_000))


def test_files_are_read_in_the_order_given_each_in_its_own_dialect(server, tmp_path):
    files = {"z.csv": "prompt,n\nz,1\n", "empty.csv": "", "b/z.csv": "n;prompt\n2;b\n".encode("utf-16")}
    write_files(tmp_path, files)
    reply = dry_run(server, *(tmp_path / name for name in files))
    assert [(row["prompt"], row["meta"]) for row in reply["prompts"]] == [("z", {"n": "1"}), ("b", {"n": "2"})]
    assert "empty.csv: this shard has no rows" in reply["notices"][0]
    assert "is named twice" in server.refusal("submit", tmp_path / "z.csv", tmp_path / "b/../z.csv", "--dry-run")
    assert "put quotes around" in server.refusal("submit", tmp_path / "z.csv", "--name", "my", "run", "--dry-run")


def test_a_folder_of_shards_is_run_continued_and_recorded(server, tmp_path):
    shards = {"part-2.jsonl.zst": as_zstd(jsonl("a").encode()), "part-10.jsonl.gz": gzip.compress(jsonl("b").encode())}
    folder = write_files(tmp_path / "data", shards | {"README.txt": "no", "_SUCCESS": "", ".part-2.jsonl": "no"})
    out = tmp_path / "out"
    server.cli("run", folder, "--command", PUPPET, "--out", out)
    assert [result["prompt"] for result in read_lines(out / "results.jsonl")] == ["a", "b"]
    manifest = json.loads((out / "manifest.json").read_text())
    assert [part["name"] for part in manifest["input"]["parts"]] == list(shards)

    config = tmp_path / "again.toml"
    config.write_text(server.cli("report", manifest["campaign"], "--config").stdout)
    assert texts(dry_run(server, "--config", config)) == ["a", "b"]
    assert "Submitted" not in server.cli("run", folder, "--command", PUPPET, "--out", out).stderr
    write_files(folder, {"part-11.jsonl": jsonl("c")})
    assert "differs in the prompts" in server.refusal("run", folder, "--command", PUPPET, "--out", out)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": "x", "b.jsonl": "x"}, "several formats, such as a.csv and b.jsonl"),
        ({"train-00000-of-00001.parquet": "x", "test-00000-of-00001.parquet": "x"}, "the splits test, train"),
        ({"train.csv": "x", "dev.csv": "x"}, "the splits dev, train"),
        ({"a.png": "x", "a.txt": "x"}, "both pictures and files of prompts"),
        ({"year=2024/a.parquet": "x"}, "Name one of its folders: year=2024"),
        ({"dataset_dict.json": '{"splits": ["train", "test"]}'}, "a DatasetDict with the splits train, test"),
        ({"dataset_info.json": "{}", "state.json": '{"_data_files": [{"filename": "a.arrow"}]}'}, "lists 'a.arrow'"),
        ({"a.png": "x"}, "--template"),
        ({"a.txt": "", "b.txt": ""}, "is empty"),
    ],
)
def test_a_folder_in_doubt_is_refused(server, tmp_path, files, cause):
    assert cause in server.refusal("submit", write_files(tmp_path, files), "--dry-run")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": "prompt,n\na,1", "b.csv": "prompt\nb"}, "b.csv, line 2: it lacks the column 'n', which a.csv has"),
        ({"a.jsonl": jsonl("a"), "b.jsonl": "\n" + jsonl("b", "c", n=1)}, "b.jsonl, line 2: it has a column 'n'"),
        ({"a.csv": "prompt\na", "b.txt": "b"}, "b.txt, line 1: it lacks the column 'prompt'"),
        ({"a.jsonl": jsonl("a"), "b.jsonl": jsonl("b") + "{"}, "b.jsonl, line 2: it is not valid JSON"),
        ({"a.jsonl": jsonl("a"), "b.jsonl": jsonl("b", 5)}, "b.jsonl, line 2: 'prompt' must be text"),
        ({"a.txt": "a", "b.txt": b"b\n\xff"}, "b.txt, line 2: "),
    ],
)
def test_a_refusal_names_the_shard(server, files, message):
    refused = problem(server, "/campaigns", upload=joined(server, files), command=PUPPET)
    assert refused["detail"].startswith(message)
    assert f"line {refused['line']}:" in message


@pytest.mark.parametrize("route", ["/previews", "/campaigns"])
def test_a_repeated_id_names_both_shards(server, route):
    files = {"a.csv": "id,prompt\n1,a\n2,b", "b.csv": "id,prompt\n2,c", "c.csv": "id,prompt\n3,d"}
    detail = problem(server, route, upload=joined(server, files), command=PUPPET)["detail"]
    assert detail.startswith("b.csv, line 2: ")
    assert "a.csv, line 3" in detail


def test_a_key_that_only_some_rows_have_is_no_column(server):
    files = {"a.jsonl": jsonl("a", seed=1) + jsonl("b"), "b.jsonl": jsonl("c")}
    assert texts(server.post("/previews", upload=joined(server, files))) == ["a", "b", "c"]


def as_parquet(**columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved)
    return saved.getvalue()


def test_shards_of_parquet_must_agree_in_their_types(server):
    files = {"a.pq": as_parquet(prompt=["a"], n=[None]), "b.pq": as_parquet(n=[2], prompt=["b"])}
    assert texts(server.post("/previews", upload=joined(server, files))) == ["a", "b"]
    for name, content, message in [
        ("c.pq", as_parquet(prompt=["c"], n=["3"]), "c.pq, row 1: its column 'n' is of type"),
        ("c.pq", as_parquet(prompt=["c"]), "c.pq, row 1: it lacks the column 'n'"),
        ("c.jsonl", jsonl("c", n=3), "c.jsonl, line 1: only one of it and a.pq declares"),
    ]:
        assert problem(server, upload=joined(server, files | {name: content}))["detail"].startswith(message)


def test_parquet_is_read_from_the_cache_of_the_hub(server, hub):
    hub.publish("datasets/org/typed", {f"data/{part}.parquet": as_parquet(prompt=[part]) for part in "ab"})
    assert texts(dry_run(server, "hf://datasets/org/typed/data")) == ["a", "b"]


def test_each_picture_of_a_folder_is_a_prompt(server, tmp_path):
    folder, out = tmp_path / "photos", tmp_path / "out"
    names = ["2.png", "10.JPG", "cats/2.png"]
    for shade, name in enumerate([*names, ".cache/3.png"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), 50 * shade).save(folder / name)
    options = ["--template", "Describe {name}.", "--command", PUPPET, "--out", out]
    server.cli("run", folder, *options)
    results = read_lines(out / "results.jsonl")
    assert [(row["id"], row["prompt"]) for row in results] == [
        ("2.png", "Describe 2."),
        ("10.JPG", "Describe 10."),
        ("cats/2.png", "Describe 2."),
    ]
    digests = [[hashlib.sha256((folder / name).read_bytes()).hexdigest()] for name in names]
    assert [[file["sha256"] for file in row["attachments"]] for row in results] == digests

    config = tmp_path / "again.toml"
    config.write_text(server.cli("report", out, "--config").stdout)
    assert dry_run(server, "--config", config)["count"] == 3
    chosen = dry_run(server, folder / names[2], folder / names[0], "--template", "Describe it.")
    assert [row["id"] for row in chosen["prompts"]] == [names[2], names[0]]
    Image.new("L", (4, 4), 255).save(folder / names[0])
    assert "differs in the prompts" in server.refusal("run", folder, *options)


def test_a_joined_upload_outlives_its_files(server):
    files = {"old.txt": "a", "older.txt": "b"}
    whole = joined(server, files)
    for file in files.items():
        os.remove(server.home / "uploads" / upload(server, *file))
    assert texts(server.post("/previews", upload=whole)) == ["a", "b"]
    assert "no upload" in problem(server, "/uploads/join", uploads=["0" * 32])["detail"]
    assert "not of one file" in problem(server, "/uploads/join", uploads=[whole])["detail"]
    assert problem(server, "/uploads/join", uploads=[])["field"] == "uploads"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("data/train-*", ["a", "b", "c"]),
        ("data/test-00000-of-00001.jsonl", ["t"]),
        ("**/t[e]st*.json?", ["t"]),
        ("more/en/", ["nine", "ten"]),
        ("more/**", ["nine", "ten"]),
    ],
)
def test_the_hub_gives_what_a_path_or_pattern_names(server, path, expected):
    assert texts(dry_run(server, f"hf://datasets/org/questions/{path}")) == expected


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("hf://org/questions/a.csv", "names no data set"),
        ("hf://datasets/org/../a.csv", "names no data set"),
        ("hf://datasets/org/other/a.csv", "does not have the data set 'org/other'"),
        ("hf://datasets/org/questions/*.jsonl", "for example, data/test-00000-of-00001.jsonl"),
        ("hf://datasets/org/questions/data", "the splits test, train"),
    ],
)
def test_a_bad_address_downloads_nothing(server, hub, url, cause):
    hub.downloads.clear()
    assert cause in server.refusal("submit", url, "--dry-run")
    assert hub.downloads == []


@pytest.mark.parametrize("revision", ["refs/convert/parquet", "refs%2Fconvert%2Fparquet"])
def test_a_revision_is_resolved_into_the_cache_of_the_hub(server, hub, revision):
    commit = hub.publish("datasets/org/questions", {"a.txt": "converted"}, "refs/convert/parquet")
    reply = server.post("/uploads/hub", url=f"hf://datasets/org/questions@{revision}/a.txt")
    assert (reply["url"], reply["revision"]) == (f"hf://datasets/org/questions@{commit}/a.txt", commit)
    assert (server.folder / f"hf/hub/datasets--org--questions/snapshots/{commit}/a.txt").read_text() == "converted"


def test_a_run_keeps_its_commit_when_the_data_set_moves_on(herd, hub):
    use_hub(herd, hub)
    first = hub.publish("datasets/org/moving", {"a.txt": "old"})
    out = herd.folder / "out"

    def run(revision, *options):
        herd.cli("run", f"hf://datasets/org/moving{revision}/*.txt", "--command", PUPPET, "--out", out, *options)
        url = json.loads((out / "manifest.json").read_text())["input"]["url"]
        return [result["prompt"] for result in read_lines(out / "results.jsonl")], url

    old = run("")
    assert old == (["old"], f"hf://datasets/org/moving@{first}/*.txt")
    second = hub.publish("datasets/org/moving", {"a.txt": "new"})
    assert run("") == old
    herd.cli("stop")
    shutil.rmtree(herd.home)
    assert run("") == old
    assert run("", "--update", "--seed", "5") == old
    assert tomllib.loads(herd.cli("report", "c2", "--config").stdout)["prompts"] == old[1]
    assert run(f"@{second}", "--update", "--seed", "5") == (["new"], f"hf://datasets/org/moving@{second}/*.txt")


NON_FINITE = {"prompt": 'NaN \\" Infinity', "a": float("nan"), "b": [{"c": -float("inf")}, float("inf")], "d": "NaN"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", json.dumps(NON_FINITE) + "\n" + json.dumps(NON_FINITE)),
        ("a.json", json.dumps([NON_FINITE] * 2, indent=1)),
        ("wrapped.json", json.dumps({"low": -float("inf"), "data": [NON_FINITE] * 2, "mean": float("nan")})),
    ],
    ids=["lines", "list", "wrapped"],
)
def test_numbers_that_json_lacks_are_missing(server, name, content):
    rows = [(row["prompt"], row["meta"]) for row in preview(server, name, content)["prompts"]]
    assert rows == [(NON_FINITE["prompt"], {"a": None, "b": [{"c": None}, None], "d": "NaN"})] * 2


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
@pytest.mark.parametrize("word", ["None", "NaNa", "Inf", "1NaN", "NaN NaN"])
def test_other_words_are_no_numbers(server, name, word):
    assert "not valid JSON" in refusal(server, name, f'{{"prompt": "a", "b": {word}}}')


def test_long_integers_come_back_digit_for_digit(server):
    key = 123456789012345678901
    meta = {"key": -key, "deep": [{"low": -(2**63) - 1}, 2**64, 2**64 - 1, 1e22], "x": {"bytes": [49], "subtype": None}}
    listed = server.submit([{"prompt": "a", "meta": meta}])
    uploaded = server.post("/campaigns", command=PUPPET, upload=upload(server, "a.jsonl", jsonl("a", **meta)))
    read_only = server.post("/server/tokens")["read_only_token"]
    for campaign in (listed, f"/campaigns/{uploaded['id']}"):
        shown = [
            server.finish(campaign)[0],
            server.request("GET", f"{campaign}/prompts/0", token=read_only).json(),
            json.loads(server.cli("export", campaign.split("/")[-1]).stdout),
        ]
        assert [json.dumps({name: row["meta"][name] for name in meta}) for row in shown] == [json.dumps(meta)] * 3
        table = server.request("GET", f"{campaign}/export?format=csv").content.decode("utf-8-sig")
        assert str(-key) in next(csv.DictReader(io.StringIO(table))).values()
        (typed,) = pq.read_table(
            io.BytesIO(server.request("GET", f"{campaign}/export?format=parquet").content)
        ).to_pylist()
        assert str(-key) in typed.values()
        assert str(-(2**63) - 1) in str(typed["deep"])
    assert f"must be from {-(2**63)} to {2**64 - 1}" in refusal(server, "a.jsonl", jsonl("a", id=2**64))
    assert preview(server, "a.jsonl", jsonl("a", id=2**64 - 1))["prompts"][0]["id"] == 2**64 - 1
    assert texts(preview(server, "a.json", json.dumps({"hash": key, "data": [meta]}), template="{key}")) == [str(-key)]


SCARF = "english;german\nA red, soft, warm scarf;Ein Schal\n"


@pytest.mark.parametrize("rest", ["", "A hat;Ein Hut\n", "A blue, thin, cold scarf;Noch einer\n" * 30])
@pytest.mark.parametrize("title", ["", "Product texts\n", "Prompts\n", "Prompts;\n", "Texts, 2024\n"])
def test_a_table_without_a_known_column_names_its_true_columns(server, title, rest):
    table = upload(server, "a.csv", title + SCARF + rest)
    refused = problem(server, upload=table)
    assert refused["columns"] == ["english", "german"]
    assert "'english', 'german'" in refused["detail"]
    assert texts(server.post("/previews", upload=table, column="english"))[0] == "A red, soft, warm scarf"


def test_one_column_with_commas_stays_one_column(server):
    sentences = ["A red, soft scarf", "A blue, thin hat"]
    assert texts(preview(server, "a.csv", "\n".join(["Prompts", *sentences]))) == sentences
    assert problem(server, upload=upload(server, "a.csv", "\n".join(["english", *sentences])))["columns"] == ["english"]
    assert texts(preview(server, "a.csv", "Prompts\ncat,red\ndog,blue", header_line=1)) == ["cat,red", "dog,blue"]
    assert "header_line" in preview(server, "a.csv", "Text\n" + SCARF)["notices"][0]


def test_json_without_a_known_key_gives_its_keys(server):
    assert problem(server, upload=upload(server, "a.jsonl", '{"en": "a", "de": "b"}'))["columns"] == ["en", "de"]
