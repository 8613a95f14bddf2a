"""A small input cannot make the server spend much memory or disk space, or work for a client that has left."""

import contextlib
import http.client
import json
import re
import resource
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from harness import BIN, PUPPET, wait_until
from system.prompt_files import preview, refusal, upload

MB = 10**6


def serve_bounded(herd):
    """The server starts no worker, and cannot write a file of more than 100 MB, so a failing test fills no disk."""
    herd.configure("[pools.local]\nmax_jobs = 1\nsetup = ['exec sleep 600']")
    herd.serve()
    resource.prlimit(herd.server.pid, resource.RLIMIT_FSIZE, (100 * MB, 100 * MB))
    return herd


@pytest.fixture
def server(herd):
    return serve_bounded(herd)


def figure(herd, file, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{herd.server.pid}/{file}").read_text(), re.M)[1])


def bytes_written(herd):
    return figure(herd, "io", "wchar")


def peak_memory(herd):
    return figure(herd, "status", "VmHWM") * 1024


DEEP = "line 2 is nested more than 64 levels deep"
MANY = "it has more than 10000 keys or 1000000 values"
COSTLY_TOML = {
    "dotted key": ("k." * 300_000 + "k = 1", DEEP),
    "quoted dotted key": ("'#' . " * 300_000 + "k = 1", DEEP),
    "table header": ("[" + "k." * 300_000 + "k]", DEEP),
    "array of tables": ("[[" + "k." * 300_000 + "k]]", DEEP),
    "key in an inline table": ("a = {" + "k." * 300_000 + "k = 1}", DEEP),
    "arrays": ("a = " + "[" * 300_000, DEEP),
    "inline tables with dotted keys": ("a = " + ("{" + "k." * 59 + "k = ") * 60 + "1" + "}" * 60, DEEP),
    "keys": ("".join(f"k{number} = 1\n" for number in range(20_000)), MANY),
    "tables": ("[[k]]\n" * 20_000, MANY),
    "values": ("a = [" + "1," * 1_100_000 + "]", MANY),
}


@pytest.mark.parametrize("shape", COSTLY_TOML)
def test_costly_toml_is_refused_wherever_it_is_read(server, shape):
    text, message = COSTLY_TOML[shape]
    text = "# A comment.\n" + text
    assert message in refusal(server, "a.toml", text)

    server.configure(text)
    assert message in server.refusal("init", "--site", "cern")
    assert message in refusal(server, prompts=["a"])
    assert peak_memory(server) < 400 * MB
    server.configure("")


def test_punctuation_in_toml_text_and_numbers_is_no_nesting(server):
    marks = ".[=" * 100
    texts = [f'"\\"{marks}"', f"'{marks}\\'", f'"""\n{marks}\\"""{marks}""""', f"'{marks}'", f"'''{marks}''''"]
    recipe = f"""# It's {marks}
        template = "{{a}} {{b:json}}"
        [variables]
        a = [{", ".join(texts)}, '{marks}']  # "{marks}
        b = [{"[0.5], " * 1000}]"""
    assert preview(server, "a.toml", recipe)["count"] == 6000


LONG = "x" * MB
RANGE = {"from": 1, "to": 1_000_000}
TOO_LARGE = {
    "repeat": {"prompts": [LONG], "repeat": 1_000_000},
    "repeat of a file": {"file": LONG, "repeat": 1_000_000},
    "sweep": {"prompts": [LONG], "sweep": {"seed": RANGE}},
    "swept values": {"file": "a\n" * 100_000, "sweep": {"system": [LONG, LONG]}},
    "other columns": {"prompts": [{"prompt": "a", "meta": {"note": LONG}}], "repeat": 1_000_000},
    "template": {"file": "a\n" * 100_000, "template": LONG + "{prompt}"},
    "placeholders": {"file": ("x" * 10_000 + "\n") * 10, "template": "{prompt}" * 1000, "repeat": 1000},
    "recipe": {"recipe": {"template": "{a} {b}", "variables": {"a": [LONG], "b": RANGE}}},
    "sample of a recipe": {"recipe": {"template": LONG + "{a}", "variables": {"a": RANGE}}, "sample": 100_000},
}


@pytest.mark.parametrize("way", TOO_LARGE)
def test_too_large_a_product_is_refused_before_it_is_made(server, way):
    body = dict(TOO_LARGE[way])
    if "file" in body:
        body["upload"] = upload(server, "a.txt", body.pop("file"))
    campaign = server.submit(["a"])
    before = bytes_written(server)
    for route in ["/previews", "/campaigns", f"{campaign}/prompts"]:
        assert "would give more than 68.7 GB of prompts" in refusal(server, route=route, **body)
    assert bytes_written(server) - before < MB
    assert peak_memory(server) < 400 * MB


def test_only_what_a_limit_takes_counts_towards_the_size(server):
    recipe = {"template": "{a}" * 15 + "{b}", "variables": {"a": ["a", LONG], "b": RANGE}}
    assert server.post("/previews", recipe=recipe, limit=20_000)["count"] == 20_000
    assert server.post("/previews", prompts=["a", LONG], repeat=200_000, limit=200_000)["count"] == 200_000


def test_a_preview_writes_nothing(server):
    before = bytes_written(server)
    assert server.post("/previews", prompts=[{"prompt": "x" * 1000, "id": 1}], repeat=200_000)["count"] == 200_000
    assert bytes_written(server) - before < MB


def post_and_leave(herd, route, body):
    """To the server the connection is closed, yet the test can still read an answer."""
    client = http.client.HTTPConnection(urlsplit(herd.record["url"]).netloc)
    client.request("POST", "/api/v1" + route, json.dumps(body), {"Authorization": "Bearer " + herd.record["token"]})
    client.sock.shutdown(socket.SHUT_WR)
    with contextlib.closing(client):
        reply = client.getresponse()
        return reply.status, reply.read().decode()


@pytest.mark.parametrize("route", ["/previews", "/campaigns", "/campaigns/c1/prompts"])
def test_work_stops_when_the_client_leaves(server, route):
    server.submit(["a"])
    engine = {"command": PUPPET} if route == "/campaigns" else {}
    status, answer = post_and_leave(server, route, {"prompts": ["a"], "repeat": 500_000} | engine)

    assert (status, "the client closed its connection" in answer) == (503, True)
    assert [campaign["counts"]["total"] for campaign in server.items("/campaigns")] == [1]


def test_work_stops_when_the_client_leaves_while_its_model_is_checked(herd):
    gate = herd.folder / "gate"
    script = f"#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.05; done\necho '{json.dumps({'kind': 'text'})}'"
    herd.write("promptherd-engine", script).chmod(0o755)
    shutil.copy(BIN / "promptherd-worker", herd.folder)
    herd.program = [shutil.copy(BIN / "promptherd", herd.folder)]
    serve_bounded(herd).items("/campaigns")
    threads, before = figure(herd, "status", "Threads"), bytes_written(herd)

    with pytest.raises(http.client.RemoteDisconnected):
        post_and_leave(herd, "/campaigns", {"model": str(herd.folder), "prompts": [LONG], "repeat": 90})
    herd.open_gate()
    wait_until(lambda: figure(herd, "status", "Threads") <= threads, "the check of the model to end")
    assert bytes_written(herd) - before < 10 * MB
