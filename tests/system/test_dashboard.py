"""The server's side of the dashboard. tests/browser has the pages."""

import hmac
import io
import json
import os
import pty
import re
import struct
import sys
import zlib

import pytest
import requests
from PIL import Image

from harness import PUPPET, is_alive


def open_request(herd, method, path, **options):
    return herd.session.request(method, herd.record["url"] + path, timeout=60, **options)


def sign_in(herd, code):
    return open_request(herd, "POST", "/api/v1/sessions", json={"code": code})


def new_session(herd, *options):
    code = json.loads(herd.cli("dashboard", "--json", *options).stdout)["code"]
    return sign_in(herd, code).json()["session"]


def status_with(herd, session, method, path):
    # JupyterHub's own header comes along.
    return herd.request(method, path, token="of-the-hub", headers={"X-Promptherd-Session": session}).status_code


def events(response):
    for line in response.iter_lines(chunk_size=None):
        if line.startswith(b"event: "):
            name = line.removeprefix(b"event: ").decode()
        elif line:
            yield name, json.loads(line.removeprefix(b"data: "))


def test_the_page_needs_no_token_and_may_load_nothing_from_elsewhere(served):
    page = open_request(served, "GET", "/")
    policy = dict(rule.split(" ", 1) for rule in page.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == "'none'"
    assert set(" ".join(policy.values()).split()) == {"'none'", "'self'", "'script'", "blob:"}
    assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert len(assets) >= 3
    for asset in assets:
        assert asset.startswith("./assets/")
        zipped, plain = (
            open_request(served, "GET", asset[1:], headers={"Accept-Encoding": way}) for way in ("gzip", "identity")
        )
        assert (zipped.headers["Content-Encoding"], plain.headers.get("Content-Encoding")) == ("gzip", None)
        assert zipped.content == plain.content
    assert open_request(served, "GET", "/assets/..%2Fserver.json").status_code == 404


def test_a_code_signs_in_once_and_the_session_lasts_until_the_tokens_are_replaced(herd):
    herd.configure("[server]\npublic_url = 'https://hub.example/user/x/proxy/8080'")
    herd.serve()
    printed = herd.cli("dashboard").stdout
    port = herd.record["url"].rpartition(":")[2]
    code = re.search(rf"http://127.0.0.1:{port}/#code=(\S+)", printed)[1]
    assert f"https://hub.example/user/x/proxy/8080/#code={code}" in printed
    assert re.search(rf"ssh -N -L {port}:127.0.0.1:{port} \S*{os.uname().nodename}\n", printed)

    owner = sign_in(herd, f" {code.upper()}\n").json()["session"]
    assert [sign_in(herd, wrong).status_code for wrong in (code, "", "0000-0000-0000-0000", owner)] == [401] * 4
    reader = new_session(herd, "--read-only")
    colleague = sign_in(herd, herd.cli("token", "--read-only").stdout).json()["session"]
    herd.kill_server()
    herd.serve("--listen", f"127.0.0.1:{port}")

    def rights(session):
        calls = [("GET", "/campaigns"), ("GET", "/server/log"), ("POST", "/sessions/codes")]
        return [status_with(herd, session, *call) for call in calls]

    assert rights(owner) == [200, 200, 201]
    assert rights(reader) == rights(colleague) == [200, 403, 403]
    for forged in (reader.replace("reader", "owner"), owner.partition(".")[0], owner.partition(".")[0] + ".", "."):
        assert rights(forged) == [401] * 3

    unused = herd.post("/sessions/codes")["code"]
    herd.cli("token", "--rotate")
    assert rights(owner) == rights(reader) == [401] * 3
    assert sign_in(herd, unused).status_code == 401


def test_only_the_server_at_the_sessions_own_port_can_prove_that_it_knows_it(served):
    name, _, secret = new_session(served).partition(".")

    def is_proven():
        reply = open_request(served, "POST", "/api/v1/sessions/proofs", json={"id": name, "challenge": "x"})
        return reply.json()["proof"] == hmac.new(secret.encode(), b"x", "sha256").hexdigest()

    assert is_proven()
    port = served.record["url"].rpartition(":")[2]
    served.kill_server()
    served.serve("--listen", f"127.0.0.2:{port}")
    assert not is_proven()


def test_the_dashboard_command_leaves_a_server_for_its_link(herd):
    code = json.loads(herd.cli("dashboard", "--json").stdout)["code"]
    assert herd.post("/server/release") == {"ending": False}
    assert is_alive(herd.record["pid"])
    assert sign_in(herd, code).status_code == 201


def test_serve_and_run_print_a_link_on_a_terminal_and_nowhere_else(herd):
    run = ("run", herd.write("prompts.txt", "nap 0.5\n"), "--command", PUPPET, "--out")
    for command in (("serve",), (*run, "seen")):
        ours, theirs = pty.openpty()
        process = herd.start(*command, stderr=theirs)
        os.close(theirs)
        shown = b""
        while not (found := re.search(rb"#code=(\S+)\s.*ssh -N -L", shown, re.DOTALL)):
            shown += os.read(ours, 4096)
        assert sign_in(herd, found[1].decode()).status_code == 201
        if command[0] == "run":
            assert process.wait() == 0
        os.close(ours)
    herd.kill_server()
    herd.serve()
    unseen = herd.cli(*run, "unseen")
    assert "code=" not in unseen.stdout + unseen.stderr + (herd.folder / "serve.log").read_text()


def test_events_tell_of_each_change_until_the_token_is_replaced(served):
    campaign = served.submit(["wait gate"], name="line\nevent: gone")
    stream = events(served.request("GET", "/events", stream=True))

    def next_event(kind, **fields):
        return next(data for name, data in stream if name == kind and fields.items() <= data.items())

    assert next_event("campaign")["name"] == "line\nevent: gone"
    next_event("pool", name="local")
    next_event("tick")
    served.open_gate()
    assert next_event("campaign", state="done")["counts"] == served.get(campaign)["counts"]
    served.request("DELETE", campaign)
    assert next_event("gone") == {"kind": "campaign", "id": "c1"}
    served.configure("[pools.local]\nmax_job = 1")
    assert "max_job" in next_event("problem")["detail"]

    served.post("/server/tokens", rotate=True)
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        list(stream)


def test_a_download_link_works_once_and_opens_no_more_than_the_read_only_token(served):
    campaign = served.submit(["file"])
    served.finish(campaign)

    def offer(path, **options):
        return served.request("POST", "/downloads", json={"path": path, "name": 'a"\r\nX: é.txt'}, **options)

    code = offer(f"{campaign}/files/00000000_out.txt", token=served.post("/server/tokens")["read_only_token"]).json()
    first, second = (open_request(served, "GET", "/api/v1/downloads/" + code["code"]) for _ in range(2))
    assert (first.content, second.status_code) == (b"file", 404)
    assert first.headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%22%0D%0AX%3A%20%C3%A9.txt"
    refused = {
        "/jobs/j1/log": 400,
        "/campaigns/../jobs/j1/log?/export": 404,
        "/campaigns/c9/export": 404,
        f"{campaign}/export?format=doc": 400,
    }
    assert {path: offer(path).status_code for path in refused} == refused


def test_the_list_of_prompts_is_searched_and_paged_in_either_order(served):
    count = 4500  # More than two of the search's windows.
    prompts = [f"Item {index}" + " 100%_sure\\" * (index % 1000 == 7) for index in range(count)]
    prompts[2000] = "refuse"
    prompts[4001] = "env"
    campaign = served.submit(prompts, params={"capacity": 64})
    served.finish(campaign)
    served.post(f"{campaign}/prompts", prompts=["the last one"])
    served.finish(campaign)

    def found(**query):
        return [result["index"] for result in served.items(f"{campaign}/prompts", **query)]

    assert found(limit=1000) == list(range(count + 1))
    newest = found(order="newest", limit=999)
    assert newest[0] == count
    assert sorted(newest) == [index for index in range(count + 1) if index != 2000]
    assert found(state="failed") == [2000]
    assert found(text="0%_SURE\\", limit=2) == [7, 1007, 2007, 3007, 4007]
    assert found(text="0%_sure", order="newest", limit=2) == [index for index in newest if index % 1000 == 7]
    assert found(text="promptherd_config") == found(text="promptherd_config", order="newest") == [4001]
    assert found(text="Item_1") == found(text="I%1") == found(cursor=2**63 - 1) == []
    assert served.request("GET", f"{campaign}/prompts?order=newest&state=failed").status_code == 400


def test_the_map_and_the_throughput_add_up_to_the_campaign(served):
    campaign = served.submit(
        ["fail" if index == 604 else "a" for index in range(605)], chunk_size=1, params={"capacity": 64}
    )
    served.finish(campaign)
    cells = served.get(f"{campaign}/map")
    assert (cells["chunks"], cells["chunks_per_cell"]) == (605, 2)
    assert cells["first_prompt"] == list(range(0, 605, 2))
    assert (cells["done"], cells["failed"]) == ([2] * 302 + [0], [0] * 302 + [1])
    series = served.get(f"{campaign}/throughput")
    assert (sum(series["done"]), sum(series["failed"])) == (604, 3)

    served.post(f"{campaign}/prompts", prompts=["b"])
    served.finish(campaign)
    assert sum(served.get(f"{campaign}/map")["done"]) == sum(served.get(f"{campaign}/throughput")["done"]) == 605


COPIER = """
import json, shutil, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    shutil.copy(request["prompt"], request["dir"])
    print(json.dumps({"id": request["id"], "files": [request["prompt"]]}), flush=True)
"""


def test_thumbnails_are_small_and_true_and_a_bad_image_is_refused_by_name(served):
    picture = Image.new("RGB", (1000, 500), (200, 30, 30))
    picture.paste((30, 30, 200), (500, 0, 1000, 500))
    good = ["a.png", "b.jpg", "c.webp", "palette.png"]
    for name in good:
        (picture.quantize() if name == "palette.png" else picture).save(served.folder / name)
    png, jpeg, webp = ((served.folder / name).read_bytes() for name in good[:3])
    header = b"IHDR" + struct.pack(">II", 900_000, 900_000) + png[24:29]
    bad = {
        "huge.png": (png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], "900000 x 900000 pixels"),
        "cut.png": (png[:200], "damaged PNG"),
        "cut.jpg": (jpeg[:300], "damaged JPEG"),
        "cut.webp": (webp[:100], "damaged"),
        "page.png": (b"<svg onload='alert(1)'/>", "no PNG, JPEG or WebP"),
    }
    for name, (content, _) in bad.items():
        (served.folder / name).write_bytes(content)
    campaign = served.submit([*good, *bad], command=f"{sys.executable} {served.write('copier.py', COPIER)}")

    for result in served.finish(campaign):
        path = f"{campaign}/thumbnails/{result['files'][0]}"
        reply = served.request("GET", path)
        if result["prompt"] in bad:
            assert reply.status_code == 400
            assert re.search(f"{result['prompt']}.*{bad[result['prompt']][1]}", reply.json()["detail"])
            continue
        thumbnail = Image.open(io.BytesIO(reply.content))
        assert thumbnail.size == (384, 192)
        colours = thumbnail.getpixel((50, 96)) + thumbnail.getpixel((330, 96))
        assert colours == pytest.approx((200, 30, 30, 30, 30, 200), abs=6)
        assert served.request("GET", path, headers={"If-None-Match": reply.headers["ETag"]}).status_code == 304
