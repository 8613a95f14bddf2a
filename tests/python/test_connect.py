"""Finding, starting and outlasting the server."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import promptherd
from harness import BIN, PUPPET, is_alive, wait_until
from promptherd.home import Home


def test_a_started_server_and_its_campaign_outlive_the_process_and_its_group(herd):
    code = f"import promptherd, time; promptherd.connect().submit(['wait gate'], command={PUPPET!r}); print(flush=True)"
    with subprocess.Popen([sys.executable, "-c", code + "; time.sleep(90)"], stdout=-1, process_group=0) as kernel:
        kernel.stdout.readline()
        os.killpg(kernel.pid, signal.SIGKILL)
    pid = herd.record["pid"]
    herd.open_gate()

    assert [result["text"] for result in herd.finish("/campaigns/c1")] == ["WAIT GATE"]
    assert promptherd.connect().server()["pid"] == pid
    assert herd.home.stat().st_mode & 0o777 == 0o700
    assert "listens on" in promptherd.connect().logs("server")


def test_clients_that_connect_at_once_share_one_server(herd):
    with ThreadPoolExecutor() as threads:
        pids = set(threads.map(lambda _: promptherd.connect().server()["pid"], range(4)))
    assert pids == {herd.record["pid"]}


def test_a_missing_program_is_explained_and_a_running_server_stands_in_for_it(herd, monkeypatch):
    with pytest.raises(promptherd.ProgramNotFound, match=r"no program at 'absent'.*run build.*connect\(program="):
        promptherd.connect(program="absent")
    herd.serve()
    monkeypatch.delenv("PROMPTHERD_PROGRAM")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    assert promptherd.connect()._link.program.find() == str((BIN / "promptherd").resolve())


def test_a_server_that_cannot_start_says_why(herd):
    herd.configure("[pools.gpu]\nscheduler = 'slrum'\n")
    with pytest.raises(promptherd.Unavailable, match="Did you mean 'slurm'"):
        promptherd.connect()


def test_a_server_on_another_host_is_left_alone(herd):
    herd.configure("")
    record = {"url": "http://127.0.0.1:1", "token": "t", "host": "login-2", "pid": 1}
    (herd.home / "server.json").write_text(json.dumps(record))
    with pytest.raises(promptherd.Unavailable, match="on login-2"):
        promptherd.connect()


def test_the_port_of_a_dead_server_never_gets_the_token(herd, client):
    dead = herd.record
    herd.kill_server()
    with socket.create_server(("127.0.0.1", httpx.URL(dead["url"]).port)) as stranger:
        assert client.server()["pid"] != dead["pid"]
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_dead_servers_record_is_not_taken_for_that_of_one_that_is_starting(herd):
    home = Home(herd.serve().home)
    assert home.find().pid == herd.server.pid
    herd.kill_server()
    assert home.find() is None
    with (herd.home / "server.lock").open("w") as lock:
        fcntl.fcntl(lock, 37, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))  # F_OFD_SETLK
        assert (home.find(), home.is_changing_hands()) == (None, True)


def test_a_wait_outlasts_the_death_of_its_server(herd, client):
    campaign = client.submit(["a", "wait gate"], command=PUPPET)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(campaign.wait, 60)
        wait_until(lambda: "wait gate" in herd.calls())
        herd.kill_server()
        herd.open_gate()
        assert waiting.result().state == "done"
    assert herd.calls() == ["<load>", "a", "wait gate"]


def test_a_server_of_someone_elses_is_given_time_to_come_back(herd):
    herd.serve()
    client = promptherd.connect()
    herd.kill_server()
    comeback = threading.Timer(0.5, herd.serve)
    comeback.start()
    pid = client.server()["pid"]
    comeback.join()
    assert pid == herd.server.pid


def test_a_stop_ends_the_wait_and_only_connect_starts_again(herd, client):
    campaign = client.submit(["wait gate"], command=PUPPET)
    pid = herd.record["pid"]
    wait_until(lambda: "wait gate" in herd.calls())
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(campaign.wait, 60)
        assert client.stop() == 1
        with pytest.raises(promptherd.Unavailable, match="was stopped"):
            waiting.result()
    wait_until(lambda: not is_alive(pid))
    assert (client.stop(), herd.record) == (0, None)
    assert "was stopped" in campaign._repr_html_()

    herd.open_gate()
    promptherd.connect()
    assert campaign.wait(60).state == "done"


def test_a_wait_wakes_a_server_that_a_command_started(herd, client):
    campaign = client.submit(["wait gate"], command=PUPPET)
    client.stop()
    herd.open_gate()
    herd.serve("--on-demand")
    assert campaign.wait(60).state == "done"


def test_a_lost_reply_makes_no_second_campaign_and_appends_once(client, monkeypatch):
    handle, lost = httpx.HTTPTransport.handle_request, []

    def lose_every_other_reply(transport, request):
        response = handle(transport, request)
        if request.method != "GET":
            lost.append(request.url.path)
            if len(lost) % 2:
                response.close()
                raise httpx.ReadError("lost")
        return response

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", lose_every_other_reply)
    campaign = client.submit(iter("ab"), command=PUPPET).append(iter("c"))
    assert (lost.count("/api/v1/campaigns"), lost.count("/api/v1/uploads")) == (2, 4)
    assert [each.counts["total"] for each in client.campaigns()] == [3]
    campaign.delete(force=True)
    assert client.campaigns() == []


@pytest.mark.parametrize("host", [None, "127.0.0.1", "localhost"])
def test_proxy_variables_never_capture_loopback(herd, monkeypatch, host):
    record = herd.serve().record
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setattr("promptherd.link._PATIENCE", 2)
        place = {"url": record["url"].replace("127.0.0.1", host), "token": record["token"]} if host else {}
        assert promptherd.connect(**place).server()["pid"] == record["pid"]


def test_a_url_and_a_token_reach_that_server_alone(herd, monkeypatch):
    record = herd.serve().record
    monkeypatch.setenv("PROMPTHERD_HOME", str(herd.folder / "unused"))
    monkeypatch.setenv("PROMPTHERD_URL", record["url"] + "/")
    with pytest.raises(promptherd.Refused, match="needs its token"):
        promptherd.connect()
    with pytest.raises(promptherd.Refused) as refusal:
        promptherd.connect(token="wrong")
    assert refusal.value.status == 401
    with pytest.raises(promptherd.Refused, match="not a server's URL"):
        promptherd.connect(url="localhost:8765", token="t")

    client = promptherd.connect(token=record["token"])
    assert record["token"] not in repr(client) + repr(client._link.place)
    assert client.token(rotate=True) == herd.record["token"] != record["token"]
    client.submit(["a"], command=PUPPET)
    colleague = promptherd.connect(token=client.token(read_only=True))
    assert (colleague.campaign().wait(60).export("out") / "results.jsonl").exists()
    with pytest.raises(promptherd.Refused):
        colleague.campaign().cancel()

    client.stop()
    with pytest.raises(promptherd.Unavailable, match="cannot reach"):
        promptherd.connect(token="t")
    assert not (herd.folder / "unused").exists()
