"""Clients of a server on another host: here, those of a second home whose record names the server under another."""

import contextlib
import json
import shutil
import signal
import socket

import pytest
import requests

import promptherd.link
from harness import PUPPET, Herd, wait_until


@pytest.fixture
def afar(herd, tmp_path_factory):
    """Its first address leads nowhere, like one of a network that the hosts do not share."""
    afar = Herd(tmp_path_factory.mktemp("afar"))
    afar.configure("")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        afar.dead_end = f"https://127.0.0.1:{closed.getsockname()[1]}"
        herd.configure("[server]\nadvertise = ['127.0.0.1']\ntls_listen = '127.0.0.1:0'")
        herd.serve()
        show(herd, afar)
        yield afar
    (afar.home / "server.json").unlink(missing_ok=True)
    afar.close()


def show(herd, afar, **changes):
    shutil.copy(herd.home / "tls.pem", afar.home)
    record = herd.record | {"host": "node7", "addresses": [afar.dead_end, *herd.record["addresses"]]}
    (afar.home / "next.json").write_text(json.dumps(record | changes))
    (afar.home / "next.json").replace(afar.home / "server.json")


def forward(afar):
    process = afar.start("forward", "--listen", "127.0.0.1:0")
    return process, process.stdout.readline().split()[0]


def test_commands_and_notebooks_use_it_as_it_is(herd, afar):
    afar.write("prompts.txt", "file a\n")
    afar.cli("run", "prompts.txt", "--command", PUPPET, "--out", "out")
    assert (afar.folder / "out/00000000_out.txt").read_text() == "file a"
    assert "keep running: promptherd forward" in afar.cli("dashboard").stdout

    with promptherd.connect(afar.home) as client:
        assert client.url == herd.record["addresses"][0]
        assert client.campaign().result(0).read() == b"file a"
    assert not (afar.home / "promptherd.db").exists()


def test_the_record_follows_the_listener(herd):
    herd.serve()
    assert (herd.record["addresses"], herd.record["fingerprint"]) == ([], "")
    herd.cli("stop")
    herd.serve("--tls")
    herd.configure("[server]\nadvertise = ['herd.example']")
    wait_until(lambda: herd.record["addresses"][0].startswith("https://herd.example:"))
    assert herd.cli("token", "--rotate").stdout.strip() == herd.record["token"]
    assert len(herd.record["fingerprint"]) == 64


def test_a_server_with_another_certificate_gets_nothing(herd, afar, tmp_path_factory):
    with contextlib.closing(Herd(tmp_path_factory.mktemp("other"))) as other:
        other.configure("[server]\ntls_listen = '127.0.0.1:0'")
        other.serve()
        process, url = forward(afar)
        # With that server's own token, so that only the certificate can be in the way.
        show(herd, afar, addresses=other.record["addresses"], token=other.record["token"])

        with pytest.raises(requests.ConnectionError):
            herd.session.get(url + "/healthz")
        assert "certificate verify failed" in process.stderr.readline()
        assert "its certificate is not our server's" in afar.start("list").stderr.readline()
        link = promptherd.link.Link(promptherd.home.Home(afar.home), promptherd.program.Program(None))
        with pytest.raises(promptherd.Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            link.send("GET", "/server", outage=0)


def test_forward_passes_streams_both_ways_adds_no_token_and_follows_the_server(herd, afar):
    process, url = forward(afar)
    owner = {"Authorization": f"Bearer {herd.record['token']}"}
    assert herd.session.get(url + "/api/v1/server").status_code == 401
    prompts = [f"{number} {'x' * 1000}" for number in range(3000)]
    body = {"command": "sleep 600", "prompts": prompts}
    assert herd.session.post(url + "/api/v1/campaigns", json=body, headers=owner).status_code == 201
    lines = herd.session.get(url + "/api/v1/campaigns/c1/export", headers=owner).content.splitlines()
    assert [json.loads(line)["prompt"] for line in lines] == prompts
    with herd.session.get(url + "/api/v1/events", headers=owner, stream=True, timeout=30) as events:
        assert next(events.iter_content(None))

    herd.cli("stop")
    herd.configure("[server]\nadvertise = ['127.0.0.2']\ntls_listen = '127.0.0.2:0'")
    show(herd.serve(), afar)
    assert herd.session.get(url + "/api/v1/server", headers=owner).json()["pid"] == herd.server.pid
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def test_forward_refuses_what_it_cannot_or_need_not_do(herd, afar):
    assert "not a loopback address" in afar.refusal("forward", "--listen", "0.0.0.0:0")
    assert "not a loopback address" in afar.refusal("forward", "--listen", "127.0.0.1:70000")
    assert "Choose another port" in afar.refusal("forward")  # On one machine, the server has its own port.
    assert f"Call it at {herd.record['url']}" in herd.refusal("forward")
    herd.cli("stop")
    assert "has no server" in herd.refusal("forward")


def test_nothing_starts_a_server_while_a_job_is_to_bring_one(herd):
    herd.configure("")
    expected = herd.home / "server.expected"
    expected.write_text("job 7\n")
    listing = herd.start("list")
    assert "which job 7 will start" in listing.stderr.readline()
    link = promptherd.link.Link(promptherd.home.Home(herd.home), promptherd.program.Program(None))
    with pytest.raises(promptherd.Unavailable, match="job 7 has not started the server yet"):
        link.server(outage=0)
    assert not (herd.home / "promptherd.db").exists()

    herd.serve()
    assert listing.wait() == 0
    herd.kill_server()
    herd.cli("stop")
    assert not expected.exists()
