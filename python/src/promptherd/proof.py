"""Checks each new plain connection before the token is sent: a port is anyone's once its server has ended."""

from __future__ import annotations

import hashlib
import hmac
import http.client
import json
import secrets
from collections.abc import Mapping
from typing import Any

import httpx

_PATIENCE = 30


class UnknownPeer(httpx.ConnectError):
    """What listens there could not prove that it has the token, so it was sent nothing."""


def checking_connections(url: str, token: str) -> dict[str, Any]:
    """The `extensions` of a request to the server at `url`. Over https, its certificate is the check."""

    def trace(event: str, info: Mapping[str, Any]) -> None:
        if event == "connection.connect_tcp.complete":
            try:
                _demand_proof(info["return_value"].get_extra_info("socket"), httpx.URL(url), token)
            except BaseException:
                info["return_value"].close()
                raise

    return {"trace": trace} if httpx.URL(url).scheme == "http" else {}


def _demand_proof(socket: Any, url: httpx.URL, token: str) -> None:
    key, challenge = hashlib.sha256(token.encode()).hexdigest(), secrets.token_hex(16)
    target = f"{url.raw_path.decode().rstrip('/')}/api/v1/proofs?key_id={key[:16]}&challenge={challenge}"
    try:
        socket.settimeout(_PATIENCE)
        socket.sendall(f"GET {target} HTTP/1.1\r\nHost: {url.netloc.decode()}\r\n\r\n".encode())
        with http.client.HTTPResponse(socket) as response:
            response.begin()
            proof = str(json.loads(response.read(4096))["proof"])
    except OSError as error:
        raise httpx.ConnectError(str(error)) from None
    except (http.client.HTTPException, ValueError, KeyError, TypeError):
        proof = ""
    if not hmac.compare_digest(
        proof.encode(), hmac.new(key.encode(), challenge.encode(), "sha256").hexdigest().encode()
    ):
        raise UnknownPeer("what listens there did not prove that it has the token")
