"""Runs the blocks that need no scheduler. tests/cluster/test_manual.py runs the others."""

import contextlib
import http.server
import json
import threading

import pytest

from harness import Herd
from manual.pages import COOKBOOK, PAGES, Block, blocks_of
from manual.reader import Reader


@pytest.fixture
def reader(tmp_path, hub):
    with contextlib.closing(Herd(tmp_path)) as herd, contextlib.closing(Reader(herd, hub)) as reader:
        herd.configure("[server]\ndefault_pool = 'gpu'\n[pools.gpu]\nscheduler = 'local'\nmax_jobs = 1\ngpus = 0\n")
        yield reader


# What a page's prose says that the reader has, and what the page must have brought about.


@contextlib.contextmanager
def a_server(reader):
    reader.herd.serve()
    yield
    assert {campaign["state"] for campaign in reader.herd.items("/campaigns")} == {"done"}


@contextlib.contextmanager
def its_url_and_token(reader):
    with a_server(reader):
        reader.python("url, token = {url!r}, {token!r}".format(**reader.herd.record))
        yield


@contextlib.contextmanager
def a_data_frame_and_a_gpu(reader):
    from stand_ins.gpus import StandInGpus

    StandInGpus(reader.herd)
    reader.herd.configure("[pools.local]\ngpus = 1\ndevice = 'cpu'\n")
    with a_server(reader):
        reader.python("import pandas; df = pandas.DataFrame({'prompt': ['a cat']})")
        yield


@contextlib.contextmanager
def three_campaigns(reader):
    reader.herd.serve()
    for _ in range(2):
        reader.herd.submit(["a"])
    reader.herd.finish(reader.herd.submit(["a cat"], model="sdxl", params={"steps": 1}))
    yield
    assert (reader.herd.folder / "cats/train/metadata.jsonl").exists()


@contextlib.contextmanager
def a_chat_service(reader):
    heard = []

    class Service(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Service) as service:
        threading.Thread(target=service.handle_request, daemon=True).start()
        reader.herd.write("slack-url.txt", f"http://127.0.0.1:{service.server_port}/")
        reader.herd.serve()
        yield
        reader.herd.wait_for("/campaigns/c1", lambda _: heard and (reader.herd.folder / "answers.csv").exists())


@contextlib.contextmanager
def the_script_that_it_links_to(reader):
    reader.follow(next(block for block in blocks_of("docs/qsub-loop.md") if block.value == "run.py"))
    yield


@contextlib.contextmanager
def two_updates(reader):
    yield
    updates = [campaign["updated"] for campaign in json.loads(reader.herd.cli("list", "--json").stdout)]
    assert [update and (update["kept"], update["changed"], update["new"]) for update in updates] == [
        (0, 2, 0),  # A random model never ends an answer.
        (1, 0, 1),
        None,
    ]


SCENES = {
    "docs/api.md": a_server,
    "docs/exports.md": three_campaigns,
    "docs/hooks.md": a_chat_service,
    "docs/openai-batch.md": its_url_and_token,
    "docs/python.md": a_data_frame_and_a_gpu,
    "docs/scripts.md": the_script_that_it_links_to,
    "docs/updates.md": two_updates,
}


@pytest.mark.parametrize("page", [page for page in PAGES if page != COOKBOOK])  # That has its own tests.
def test_the_page_does_what_it_shows(reader, page):
    with SCENES.get(page, contextlib.nullcontext)(reader):
        for block in blocks_of(page):
            assert set(block.schedulers) <= {"slurm", "gridengine", "htcondor", "pbs"}, block.place
            if not block.schedulers and block.language != "text":
                reader.follow(block)


@pytest.mark.parametrize(
    ("language", "text", "mark"),
    [
        ("yaml", "a: 1\n", None),
        ("", "true\n", None),
        ("sh", "true\n", "skip"),
        ("sh", "promptherd list --no-such-option | cat\ntrue\n", None),
        ("python", "import promptherd\npromptherd.nothing\n", None),
        ("toml", "[server]\nlissen = 'x'\n", None),
        ("console", "$ echo one\ntwo\n", None),
    ],
)
def test_a_block_that_is_wrong_or_cannot_be_run_fails(reader, language, text, mark):
    with pytest.raises(AssertionError, match=r"page\.md:1"):
        reader.follow(Block("page.md:1", language, text, mark, None))
