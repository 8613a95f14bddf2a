"""Files that come with a prompt: how they are read, stored and refused."""

import hashlib
import json
import os

import pytest
from PIL import Image

from harness import PUPPET, read_lines
from system.prompt_files import as_csv, refusal
from system.study import tally_in
from system.test_engine_inputs import data_url, telling


def draw(path, colour="red", size=(8, 8)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_table(herd, *pictures):
    (herd.folder / "data").mkdir(exist_ok=True)
    herd.write("data/rows.csv", as_csv([["prompt", "picture"], *(["look", picture] for picture in pictures)]))


def run(*options):
    return ["run", "data/rows.csv", "--attach", "picture", "--command", telling(), "--out", "out", *options]


def checksums(herd):
    return [result["json"]["checksums"] for result in read_lines(herd.folder / "out/results.jsonl")]


def copies_in(home):
    return {path.stat().st_ino for path in home.rglob("*") if len(path.name) == 64 and path.is_file()}


def test_paths_are_relative_to_the_file_and_equal_content_is_stored_once(served):
    red, _, blue = (
        draw(served.folder / "data/pics" / name, name[1:-4]) for name in ("1red.png", "2red.png", "3blue.jpg")
    )
    write_table(served, "pics/1red.png", "pics\\2red.png", '["pics/3blue.jpg", "pics/1red.png"]', "")
    assert "no file in 1 row" in served.cli(*run()).stderr
    assert checksums(served) == [[red], [red], [blue, red], []]
    served.cli("submit", "data/rows.csv", "--attach", "picture", "--command", PUPPET)
    assert len(copies_in(served.home)) == 2

    for campaign in ("/campaigns/c1", "/campaigns/c2"):
        served.finish(campaign)
        assert len(copies_in(served.home)) == 2
        assert served.request("DELETE", campaign).status_code == 204
    served.wait_for("/server", lambda _: not copies_in(served.home))


def test_a_changed_picture_is_a_changed_request(served):
    red = draw(served.folder / "data/a.png")
    draw(served.folder / "data/b.png", "green")
    write_table(served, "a.png", "b.png")
    served.cli(*run())
    blue = draw(served.folder / "data/b.png", "blue")
    message = served.refusal(*run())
    assert ("b.png has changed" in message, "--update" in message) == (True, True)
    said = served.cli(*run("--update"))
    assert tally_in(said.stdout + said.stderr)[0] == 1
    assert (checksums(served), len(served.calls())) == ([[red], [blue]], 3)


def test_a_line_of_results_is_asked_again_with_its_picture(served):
    red = draw(served.folder / "data/a.png")
    write_table(served, "a.png")
    served.cli(*run())
    (served.folder / "data/a.png").unlink()
    (served.folder / "out").rename(served.folder / "first")
    served.cli("run", "first/results.jsonl", "--command", telling(), "--out", "out")
    assert checksums(served) == [[red]]


def test_a_batch_brings_its_pictures_as_data_urls(served):
    red = draw(served.folder / "a.png")
    content = [
        {"type": "image_url", "image_url": {"url": data_url(served.folder / "a.png", "png")}},
        {"type": "text", "text": "a"},
    ]
    line = {"custom_id": "x", "method": "POST", "url": "/v1/chat/completions"}
    served.write("batch.jsonl", json.dumps(line | {"body": {"messages": [{"role": "user", "content": content}]}}))
    served.cli("run", "batch.jsonl", "--command", telling(), "--out", "out")
    assert checksums(served) == [[red]]


def cut_short(path):
    Image.effect_noise((64, 64), 100).save(path)
    os.truncate(path, path.stat().st_size // 2)


def inflate(path):
    draw(path)
    os.truncate(path, 21 << 20)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("gone.png", lambda path: None, "no file"),
        ("empty.png", lambda path: path.touch(), "is empty"),
        ("page.png", lambda path: path.write_text("<html>Not found</html>"), "no PNG, JPEG or WebP"),
        ("half.png", cut_short, "damaged PNG"),
        ("half.jpg", cut_short, "damaged JPEG"),
        ("half.webp", cut_short, "WebP"),
        ("wide.png", lambda path: draw(path, size=(8193, 1)), "8192 a side"),
        ("heavy.png", inflate, "20 MiB"),
        ("pipe.png", os.mkfifo, "no file"),
    ],
)
def test_a_bad_picture_is_refused_with_its_row_and_nothing_is_stored(served, name, make, cause):
    draw(served.folder / "data/good.png")
    make(served.folder / "data" / name)
    write_table(served, "good.png", name)
    message = served.refusal(*run())
    assert all(part in message for part in ("rows.csv", "line 3", name, cause)), message
    assert (served.items("/campaigns"), copies_in(served.home)) == ([], set())


def test_a_path_makes_the_server_read_nothing_that_the_sender_could_not(served):
    served.write("notes.txt", "private")
    table = as_csv([["prompt", "file"], ["a", served.folder / "notes.txt"]])
    assert "give the file's bytes" in refusal(served, "rows.csv", table, attach=["file"])
    assert "nothing is fetched" in refusal(
        served, prompts=[{"prompt": "a", "attachments": ["http://127.0.0.1:1/a.png"]}]
    )

    body = {"prompts": [{"prompt": "a", "attachments": ["notes.txt"]}], "path": str(served.folder / "rows.csv")}
    reader = served.post("/server/tokens")["read_only_token"]
    assert served.request("POST", "/previews", json=body, token=reader).status_code == 403

    (served.folder / "link.txt").symlink_to(served.home / "server.json")
    body["prompts"][0]["attachments"] = ["link.txt"]
    assert "may not be attached" in refusal(served, **body)
