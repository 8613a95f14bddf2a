"""Requests past each stated limit, and clients that stall, against a server with little memory and few descriptors."""

import contextlib
import json
import os
import resource
import socket

import pytest

from harness import PUPPET, Herd, wait_until

DESCRIPTORS = 256
POST = "POST /api/v1/campaigns HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\n"


def confine():
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))
    resource.setrlimit(resource.RLIMIT_STACK, (2 << 20, 2 << 20))
    if "PROMPTHERD_SANITIZER" not in os.environ:  # Those reserve terabytes.
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))


@pytest.fixture(scope="module")
def confined(tmp_path_factory):
    herd = Herd(tmp_path_factory.mktemp("confined")).serve(preexec_fn=confine)
    yield herd
    assert herd.server.poll() is None
    herd.close()


def connect(herd, text=""):
    connection = socket.create_connection(("127.0.0.1", int(herd.record["url"].rpartition(":")[2])), timeout=60)
    connection.sendall(text.replace("TOKEN", herd.record["token"]).encode())
    return connection


def status_of(connection):
    return int(connection.makefile().readline().split()[1])


def is_closed(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("hello\r\n\r\n", 400),
        ("GET /healthz HTTP/1.1\r\nX: " + "x" * 100_000 + "\r\n\r\n", 431),
        ("GET /" + "x" * 100_000, 431),
        (POST + f"Content-Length: {(64 << 20) + 1}\r\n\r\n", 413),
        (POST + "Transfer-Encoding: chunked\r\n\r\nnot a size\r\n", 400),
        (POST.replace("campaigns", "uploads") + f"Content-Length: {(64 << 30) + 1}\r\n\r\n", 413),
        ("POST /api/v1/uploads HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n", 401),
        ("GET /healthz HTTP/1.1\r\nContent-Length: 100000\r\n\r\n", 413),
        ("GET /healthz HTTP/1.0\r\n\r\n", 200),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_request_is_judged_before_its_body_is_read(confined, text, status):
    with connect(confined, text) as connection:
        assert status_of(connection) == status


def test_a_body_of_unknown_length_is_cut_off_at_the_limit(confined):
    with connect(confined, POST + "Transfer-Encoding: chunked\r\n\r\n") as connection:
        for _ in range(65):
            connection.sendall(b"100000\r\n" + b" " * 0x100000 + b"\r\n")
        assert status_of(connection) == 413


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (lambda: "[" * 50_000_000, "nested"),
        (lambda: json.dumps({"command": PUPPET, "prompts": ["x" * 20_000_000]}), "long"),
    ],
    ids=["depth", "prompt"],
)
def test_json_past_a_limit_is_refused_and_stores_nothing(confined, body, message):
    before = confined.items("/campaigns")
    response = confined.request("POST", "/campaigns", data=body())

    assert response.status_code in (400, 413)
    assert message in response.json()["detail"]
    assert confined.items("/campaigns") == before


def test_stalled_strangers_keep_nobody_out_and_are_sent_away(confined):
    with contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(connect(confined, "GET /healthz HT")) for _ in range(2 * DESCRIPTORS)]

        assert confined.finish(confined.submit(["a"]))[0]["text"] == "A"
        assert all(map(is_closed, strangers))


def test_one_client_too_many_is_told_so(confined):
    request = "GET /api/v1/server HTTP/1.1\r\nAuthorization: Bearer TOKEN\r\n\r\n"
    with contextlib.ExitStack() as stack:
        statuses = [status_of(stack.enter_context(connect(confined, request))) for _ in range(DESCRIPTORS)]

    assert set(statuses[:150]) == {200}
    assert set(statuses[168:]) == {503}
    wait_until(lambda: status_of(connect(confined, request)) == 200)
