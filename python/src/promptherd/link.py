"""The one module that talks to the server, whichever process that is at the moment."""

from __future__ import annotations

import contextlib
import ipaddress
import json
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any
from urllib.parse import quote

import httpx

from .errors import PromptherdError, Refused, Unavailable, error_type
from .home import Home, Server
from .messages import in_keywords
from .program import Program
from .proof import UnknownPeer, checking_connections

Json = dict[str, Any]

LARGEST_PAGE = 1000
# Seconds that a service manager, or a person, gets to bring back a server of theirs that died.
_COMEBACK_TIME = 10
# Ends the loop when the request itself is what kills the server.
_MAX_STARTS = 5
# The seconds of silence that a request bears, and that a server may be out of reach.
_PATIENCE = 120
_OUTAGE = 30


class Link:
    """The server at `url`, else the home's, which is started if need be. Any thread may call.

    Each request is repeated until it gets through without the server going away, so it must be safe to repeat.
    """

    def __init__(self, place: Home | Server, program: Program) -> None:
        self.place = place
        self.program = program
        self._lock = threading.Lock()
        self._latest: Server | None = None
        self._has_answered = False
        # A proxy would read the token in plain HTTP, and cannot reach this host's loopback anyway.
        self._http = httpx.Client(
            trust_env=isinstance(place, Server)
            and httpx.URL(place.url).scheme == "https"
            and not is_loopback(place.url),
            verify=place.remote.tls if isinstance(place, Home) else True,
        )
        self.close = weakref.finalize(self, self._http.close)

    def get(self, route: str, **query: object) -> Any:
        return self.send("GET", route, query=query).json()

    def post(self, route: str, body: Json | None = None, *, key: str | None = None, is_slow: bool = False) -> Any:
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": quote(key)} if key else {})
        content = json.dumps(body or {}, allow_nan=False).encode()
        return self.send("POST", route, content=content, headers=headers, is_slow=is_slow).json()

    def items(self, route: str, limit: int | None = None, **query: object) -> Iterator[Json]:
        """The items of a paged list."""
        while limit is None or limit > 0:
            page = self.get(route, **query, limit=min(limit or LARGEST_PAGE, LARGEST_PAGE))
            yield from page["items"][:limit]
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]
            limit = None if limit is None else limit - len(page["items"])

    def send(
        self,
        method: str,
        route: str,
        *,
        query: Mapping[str, object] | None = None,
        content: bytes | IO[bytes] = b"",
        headers: Mapping[str, str] | None = None,
        is_slow: bool = False,
        outage: float = _OUTAGE,
    ) -> httpx.Response:
        """A file as `content` is streamed, from its start."""

        def attempt(server: Server) -> httpx.Response:
            if not isinstance(content, bytes):
                content.seek(0)
            response = self._http.request(
                method,
                f"{server.url}/api/v1{route}",
                params={name: str(value) for name, value in (query or {}).items() if value is not None},
                content=content,
                headers={"Authorization": f"Bearer {server.token}", **(headers or {})},
                timeout=httpx.Timeout(None if is_slow else _PATIENCE, connect=10),
                extensions=checking_connections(server.url, server.token),
            )
            if not response.is_success:
                raise _error_of(response)
            return response

        return self._repeat(attempt, outage)

    def run_program(self, *words: str, **options: object) -> Any:
        """Runs a command of the command line against the same server."""
        if isinstance(self.place, Home):
            return self.program.run([*words], {**options, "home": self.place.folder}, {})
        variables = {"PROMPTHERD_URL": self.place.url, "PROMPTHERD_TOKEN": self.place.token}
        return self.program.run([*words], options, variables)

    def server(self, outage: float = _OUTAGE) -> Server:
        """Looks before every request, since the home may have another server by now."""
        if isinstance(self.place, Server):
            return self.place
        with self._lock:
            found = self._find_or_start(self.place, outage)
            if found != self._latest and not found.is_remote:
                self.program.remember(found.pid)
            self._latest = found
            return found

    def is_gone(self, server: Server) -> bool:
        return not self.place.is_held_by(server) if isinstance(self.place, Home) else self._probe(server) in (None, 502)

    def _probe(self, server: Server) -> int | None:
        """The status of the simplest request, if it is answered."""
        if isinstance(self.place, Home) and self.place.find() != server:
            return None
        try:
            headers = {"Authorization": f"Bearer {server.token}"}
            checks = checking_connections(server.url, server.token)
            return self._http.get(
                f"{server.url}/api/v1/server", headers=headers, timeout=10, extensions=checks
            ).status_code
        except httpx.TransportError:
            return None

    def _find_or_start(self, home: Home, outage: float) -> Server:
        last = self._latest
        is_anothers = last is not None and not last.on_demand and not home.was_started_here(last)
        deadline = time.monotonic() + (_COMEBACK_TIME if is_anothers else 0)
        while not (found := home.find()):
            if last is not None and home.was_stopped():
                raise Unavailable("the server was stopped. Finished work is kept; promptherd.connect() starts another.")
            if (job := home.expected_from()) is not None:
                if time.monotonic() >= deadline + outage:
                    raise Unavailable(
                        f"{job} has not started the server yet. Try again once it runs, or cancel it with "
                        "`promptherd stop`."
                    )
            elif time.monotonic() >= deadline and not home.is_changing_hands():
                return home.start(self.program.find())
            elif time.monotonic() >= deadline + _PATIENCE:
                raise Unavailable(f"the server of {home.folder} neither answers nor ends. See its log.")
            time.sleep(0.05)
        return found

    def _repeat(self, attempt: Callable[[Server], httpx.Response], outage: float) -> httpx.Response:
        first_failures: dict[int, float] = {}
        pause = 0.02
        while True:
            server = self.server(outage)
            try:
                result = attempt(server)
            except httpx.TransportError as error:
                if isinstance(error, UnknownPeer) and isinstance(self.place, Server) and not self._has_answered:
                    raise Refused(
                        f"the token is wrong, or {server.url} is not the server that it belongs to. Copy both from "
                        "that server's server.json. A full token works only for the user who owns the server.",
                        401,
                    ) from None
                problem = str(error) or type(error).__name__
            except Unavailable as error:
                # A sound server says "unavailable" too, when it is the Hub or the disk that fails.
                if self._probe(server) == 200:
                    raise
                problem = str(error)
            else:
                self._has_answered = True
                return result
            if isinstance(self.place, Server) and not self._has_answered:
                raise Unavailable(f"cannot reach the server at {server.url} ({problem}). Check the URL, or start it.")
            first_failure = first_failures.setdefault(server.pid, time.monotonic())
            if len(first_failures) > _MAX_STARTS or time.monotonic() - first_failure >= outage:
                raise Unavailable(f"the server does not answer ({problem}). See its log, and try again.")
            time.sleep(pause)
            pause = min(2 * pause, 1)


def choose_place(home: str | os.PathLike[str] | None, url: str | None, token: str | None) -> Home | Server:
    """As the command line chooses: a home that is named, else a URL, else the default home."""
    if home and url:
        raise Refused("`home` and `url` cannot be used together. Remove one.")
    if not home and not url:
        url = os.environ.get("PROMPTHERD_URL")
    if not url:
        if token:
            raise Refused("`token` goes with `url`. A home's server needs neither.")
        return Home(home)
    token = token or os.environ.get("PROMPTHERD_TOKEN")
    if not token:
        raise Refused(f"the server at {url} needs its token. Pass `token` or set $PROMPTHERD_TOKEN.")
    # httpx would quote a token that it cannot send.
    if not (token.strip().isascii() and token.strip().isprintable()):
        raise Refused("the token has characters that no token has. `promptherd token` prints it.")
    with contextlib.suppress(httpx.InvalidURL):
        if httpx.URL(url).scheme in ("http", "https") and httpx.URL(url).host:
            return Server(url.rstrip("/"), token.strip())
    raise Refused(f"'{url}' is not a server's URL. Give one such as http://127.0.0.1:8765.")


def is_loopback(url: str) -> bool:
    host = httpx.URL(url).host.rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified


def _error_of(response: httpx.Response) -> PromptherdError:
    status = response.status_code
    try:
        problem = response.json()
        message, data = in_keywords(problem["parts"]), {key: problem[key] for key in ("code", "field", "line")}
    except (ValueError, KeyError, TypeError):
        message, data = f"{response.url.host} answered {status} {response.reason_phrase}, and is not promptherd.", {}
    return error_type(status)(message, status, **data)
