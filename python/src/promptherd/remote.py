"""The way to a home's server on another host: its TLS listener, with the home's own certificate."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from .errors import Unavailable

_LONGEST_DIAL = 5


class Remote:
    def __init__(self, certificate_file: Path) -> None:
        # It trusts nothing until `choose` adds that one certificate, so no authority and no host name counts.
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname = False
        self._certificate_file = certificate_file
        self._chosen: dict[tuple[str, ...], str] = {}

    def choose(self, addresses: Sequence[str]) -> str:
        """The first at which the server answers: the hosts may share only one of its networks."""
        key = tuple(addresses)
        if key not in self._chosen:
            self._trust_certificate()
            if found := next(filter(self._answers, addresses), None):
                self._chosen = {key: found}
        return self._chosen.get(key, addresses[0])

    def _trust_certificate(self) -> None:
        try:
            self.tls.load_verify_locations(self._certificate_file)
            self.tls.load_cert_chain(self._certificate_file)  # The full token works only with the home's key.
        except OSError as error:
            raise Unavailable(f"cannot read the server's certificate, {self._certificate_file}: {error}.") from None

    def _answers(self, address: str) -> bool:
        parts = urlsplit(address)
        try:
            with socket.create_connection((parts.hostname, parts.port or 443), _LONGEST_DIAL) as plain:
                self.tls.wrap_socket(plain).close()
        except OSError:
            return False
        return True
