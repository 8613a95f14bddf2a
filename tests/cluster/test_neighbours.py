"""What a second user of the host gets: nothing but what the owner has shared."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import promptherd
from harness import PUPPET, ROOT, wait_until

NEIGHBOUR = [sys.executable, ROOT / "tests/cluster/neighbour.py"]
AS_NEIGHBOUR = {"user": "nobody", "group": "nogroup", "extra_groups": [], "cwd": "/", "text": True}
SECRET = "hunter2"


def call(method, url, token=None, *, headers=None, **options):
    """The status, the body and the headers that the neighbour gets."""
    request = {"method": method, "url": url, "headers": headers or {"Authorization": f"Bearer {token}"}} | options
    done = subprocess.run([*NEIGHBOUR, "call"], input=json.dumps(request), capture_output=True, **AS_NEIGHBOUR)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def take_port(herd):
    """Has the neighbour listen at a URL. Returns a function that gives all that it has heard."""
    heard, started = herd.folder / "heard", []

    def take(url):
        with heard.open("w") as log:
            command = [*NEIGHBOUR, "listen", url.rpartition(":")[2], herd.folder]
            started.append(subprocess.Popen(command, stdout=log, stderr=subprocess.DEVNULL, **AS_NEIGHBOUR))
        wait_until(lambda: "listening" in heard.read_text())
        return heard.read_text

    yield take
    for process in started:
        process.kill()
        process.wait()


def test_a_worker_tells_a_neighbour_on_its_servers_port_nothing_and_obeys_nothing(herd, take_port):
    campaign = herd.serve().submit(["wait gate", "private"])
    wait_until(lambda: "wait gate" in herd.calls())
    url, token = herd.record["url"], json.loads((herd.home / "jobs/j1/ticket.json").read_text())["token"]
    herd.kill_server()
    heard = take_port(url)
    herd.open_gate()
    wait_until(lambda: heard().count("/api/v1/") >= 3)

    assert token not in heard()
    assert "WAIT GATE" not in heard()
    assert [result["text"] for result in herd.serve().finish(campaign)] == ["WAIT GATE", "PRIVATE"]
    assert not (herd.folder / "obeyed").exists()
    assert herd.calls().count("<load>") == 1


def test_clients_that_are_given_a_url_tell_a_neighbour_there_nothing(herd, take_port):
    url, token = herd.serve().record["url"], herd.record["token"]
    client = promptherd.connect(url=url, token=token)
    herd.kill_server()
    heard = take_port(url)

    with pytest.raises(promptherd.PromptherdError):
        client._link.send("GET", "/campaigns", outage=0)
    with pytest.raises(promptherd.Refused, match="not the server"):
        promptherd.connect(url=url, token=token)
    herd.env |= {"PROMPTHERD_URL": url, "PROMPTHERD_TOKEN": token}
    assert "not the server" in herd.refusal("list")
    herd.env.pop("PROMPTHERD_URL")
    assert heard().count("/api/v1/") >= 3
    assert token not in heard()
    assert hashlib.sha256(token.encode()).hexdigest() not in heard()


@pytest.fixture(params=["loopback", "tls", "forward"])
def way(request, herd):
    """A URL of the server."""
    herd.configure("[server]\nadvertise = ['127.0.0.1']\ntls_listen = '127.0.0.1:0'")
    record = herd.serve().record
    if request.param != "forward":
        return record["url"] if request.param == "loopback" else record["addresses"][0]
    # A second home whose record names the server under another host's name stands for that host.
    afar = herd.folder / "afar"
    herd.shell("mkdir", afar)
    herd.shell("cp", herd.home / "tls.pem", afar)
    (afar / "server.json").write_text(json.dumps(record | {"host": "node7"}))
    url = herd.start("forward", "--home", afar, "--listen", "127.0.0.1:0").stdout.readline().split()[0]
    assert herd.session.get(f"{url}/api/v1/server", headers={"Authorization": f"Bearer {record['token']}"}).ok
    return url


def test_a_full_token_or_session_opens_nothing_for_a_neighbour_and_a_read_only_one_still_does(herd, way):
    api, tokens = f"{way}/api/v1", herd.post("/server/tokens")
    full, shared = tokens["token"], tokens["read_only_token"]
    sessions = {
        token: {"X-Promptherd-Session": herd.post("/sessions", code=token)["session"]} for token in (full, shared)
    }

    for token, status in ((full, 403), (shared, 200)):
        key_id = hashlib.sha256(token.encode()).hexdigest()[:16]
        assert call("GET", f"{api}/campaigns", token)[0] == status
        assert call("GET", f"{api}/campaigns", headers=sessions[token])[0] == status
        assert call("GET", f"{api}/proofs?key_id={key_id}&challenge=a")[0] == status
    assert call("POST", f"{api}/campaigns", full, json={"command": "true", "prompts": ["a"]})[0] == 403
    assert call("POST", f"{api}/sessions", json={"code": full})[0] == 403
    for read_only, status in ((False, 403), (True, 201)):
        code = herd.post("/sessions/codes", read_only=read_only)["code"]
        assert call("POST", f"{api}/sessions", json={"code": code})[0] == status
    assert herd.items("/campaigns") == []


def test_a_proxy_that_the_owner_has_configured_may_run_as_another_user(herd):
    herd.configure("[server]\npublic_url = 'https://herd.example/'")
    record = herd.serve().record

    assert call("POST", f"{record['url']}/api/v1/server/wake", record["token"])[0] == 200


def test_ps_shows_no_value_of_an_option(herd):
    herd.write("prompts.csv", "word\ngate\n")
    options = ["--template", f"wait {{word}} {SECRET}", "--set", f"system={SECRET}"]
    options += [f"--notify-url=http://127.0.0.1:1/{SECRET}", "--notify-command", f"true {SECRET}"]
    process = herd.start("run", "prompts.csv", "--command", PUPPET, "--out", "out", *options)
    wait_until(lambda: f"wait gate {SECRET}" in herd.calls())

    shown = subprocess.run(["cat", f"/proc/{process.pid}/cmdline"], capture_output=True, **AS_NEIGHBOUR).stdout
    assert [Path(word).name for word in shown.split("\0") if word] == ["promptherd", "run"]


def test_a_colleague_gets_the_cause_without_the_engines_output_or_the_commands_arguments(herd):
    herd.serve()
    herd.write("noisy", f"#!/bin/sh\necho printed-{SECRET} >&2\n[ $1 = --broken ] || exec {PUPPET}\n").chmod(0o755)
    crashed = herd.submit(["crash", "a"], command=f"./noisy --key={SECRET}", max_attempts=1)
    herd.finish(crashed)
    broken = herd.submit(["a"], command=f"KEY={SECRET} ./noisy --broken")
    herd.wait_for(broken, lambda state: f"printed-{SECRET}" in (state["waiting"] or ""))
    line = {"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": {"prompt": "crash"}}
    url, owner = herd.record["url"], {"Authorization": f"Bearer {herd.record['token']}"}
    form = {"data": {"purpose": "batch"}, "files": {"file": json.dumps(line)}}
    batch = {"endpoint": line["url"], "completion_window": "24h"}
    batch["input_file_id"] = herd.session.post(f"{url}/v1/files", headers=owner, **form).json()["id"]
    batch["campaign"] = {"command": f"./noisy {SECRET}", "cwd": os.fspath(herd.folder), "max_attempts": 1}
    batch = herd.session.post(f"{url}/v1/batches", headers=owner, json=batch).json()["id"]
    errors = wait_until(lambda: herd.session.get(f"{url}/v1/batches/{batch}", headers=owner).json()["error_file_id"])
    token = herd.post("/server/tokens")["read_only_token"]

    secret = [f"/api/v1{route}" for route in ("/campaigns", crashed, broken, f"{broken}?wait=0.1", f"{broken}/chunks")]
    secret += [f"/api/v1{crashed}/{rest}" for rest in ("prompts", "prompts/0", "chunks", "export", "export?format=csv")]
    secret += [f"/api/v1{crashed}/export?format=webdataset&state=failed", f"/v1/files/{errors}/content"]
    for route in secret:
        assert SECRET in herd.session.get(url + route, headers=owner).text, route
    for route in [
        *secret,
        "/metrics",
        "/api/v1/jobs",
        "/api/v1/workers",
        "/api/v1/pools",
        f"/api/v1{crashed}/failures",
    ]:
        status, body, headers = call("GET", url + route, token)
        assert (status, SECRET in body + str(headers)) == (200, False), route
    download = {"path": f"{crashed}/export", "name": "a"}
    code = json.loads(call("POST", f"{url}/api/v1/downloads", token, json=download)[1])["code"]
    assert SECRET not in call("GET", f"{url}/api/v1/downloads/{code}")[1]
    assert (
        SECRET
        in herd.request("GET", "/downloads/" + herd.request("POST", "/downloads", json=download).json()["code"]).text
    )
    for given, sees in ((None, True), (token, False)):
        with herd.request("GET", "/events", token=given, stream=True) as events:
            assert (SECRET.encode() in next(events.iter_content(None))) == sees
    assert json.loads(call("GET", f"{url}/api/v1{crashed}", token)[1])["command"] == "./noisy ..."
    assert "exited with code 3" in json.loads(call("GET", f"{url}/api/v1{crashed}/prompts/0", token)[1])["error"]
