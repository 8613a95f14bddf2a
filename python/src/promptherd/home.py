"""The folder that holds a server's state, and the server that owns it."""

from __future__ import annotations

import json
import os
import socket
import struct
import subprocess
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .errors import Unavailable
from .program import ERROR_PREFIX
from .remote import Remote

# A server may have a large database to recover or migrate before it listens.
_LONGEST_START = 120
# Locks may not reach other hosts, so a server there shows that it lives by renewing its record within this time.
_RECORD_LIFETIME = 90
_FLOCK = struct.Struct("hhqqi4x")


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)
    pid: int = 0
    on_demand: bool = False
    is_remote: bool = False


class Home:
    def __init__(self, chosen: str | os.PathLike[str] | None) -> None:
        state = os.environ.get("XDG_STATE_HOME") or "~/.local/state"
        self.folder = Path(chosen or os.environ.get("PROMPTHERD_HOME") or Path(state, "promptherd"))
        self.folder = self.folder.expanduser().absolute()
        self.remote = Remote(self.folder / "tls.pem")
        self._child: subprocess.Popen[bytes] | None = None
        self._left_behind: Any = None

    def was_stopped(self) -> bool:
        """Whether a person stopped the last server."""
        return (self.folder / "server.stopped").exists()

    def expected_from(self) -> str | None:
        """The batch job that is to bring the server, if there is one."""
        try:
            return None if self._is_copy() else (self.folder / "server.expected").read_text().strip()
        except OSError:
            return None

    def give_up_expected_server(self) -> None:
        (self.folder / "server.expected").unlink(missing_ok=True)

    def was_started_here(self, server: Server) -> bool:
        return self._child is not None and self._child.pid == server.pid

    def is_locked(self) -> bool:
        """Only asks. Taking the lock, however briefly, could turn away a server that is starting."""
        try:
            with (self.folder / "server.lock").open("rb") as file:
                import fcntl  # Windows lacks it, and can still reach a server by its URL.

                holder = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
        except OSError:
            return False
        return bool(_FLOCK.unpack(holder)[0] != fcntl.F_UNLCK)

    def is_changing_hands(self) -> bool:
        """Whether a server is starting or ending."""
        return self.is_locked() and self._read_record() is None

    def is_held_by(self, server: Server) -> bool:
        """Also while that server ends, when it has taken its record away and still holds the lock."""
        if server.is_remote:
            return self.find() == server or self.is_changing_hands()
        return self.is_locked() and (self._read_record() or {"pid": server.pid})["pid"] == server.pid

    def find(self) -> Server | None:
        """The live server. Never one on this host that has died: its port may be someone else's now."""
        record = self._read_record()
        if record and record["host"] != socket.gethostname() and record.get("addresses") and self._is_record_fresh():
            url = self.remote.choose(record["addresses"])
            return Server(url, record["token"], record["pid"], record["on_demand"], is_remote=True)
        if not self.is_locked():
            self._left_behind = record or self._left_behind
            return None
        if record is None or record["host"] != socket.gethostname():
            return None
        return Server(record["url"], record["token"], record["pid"], record["on_demand"])

    def start(self, program: str) -> Server:
        """Starts `promptherd serve`, detached, unless someone else is quicker. It judges whether it may run here."""
        log = self.folder / "server.log"
        deadline = time.monotonic() + _LONGEST_START
        child, offset = self._spawn(program, log)
        while time.monotonic() < deadline:
            has_ended = child.returncode is not None
            if server := self.find():
                return server
            if has_ended and not self.is_changing_hands() and not self.find():
                with log.open("rb") as file:
                    file.seek(offset)
                    said = "\n" + file.read().decode(errors="replace")
                _, has_error, error = said.rpartition("\n" + ERROR_PREFIX)
                raise Unavailable(error.strip() if has_error else f"the server ended as it started.{said[-2000:]}")
            time.sleep(0.01)
        raise Unavailable(f"the server of {self.folder} has not come up in {_LONGEST_START} s. See {log}.")

    def _is_record_fresh(self) -> bool:
        try:
            return time.time() - (self.folder / "server.json").stat().st_mtime < _RECORD_LIFETIME
        except OSError:
            return False

    def _is_copy(self) -> bool:
        """Whether the folder is a fresh copy of another home, whose server is then the one that the record names."""
        try:
            identity = (self.folder / "home.json").read_bytes()
            origin = Path(json.loads(identity)["path"])
            return not origin.samefile(self.folder) and (origin / "home.json").read_bytes() == identity
        except (OSError, ValueError, KeyError):
            return False

    def _read_record(self) -> Any:
        try:
            record = json.loads((self.folder / "server.json").read_bytes())
        except (OSError, ValueError):
            return None
        # A new server holds the lock for a moment before it removes its predecessor's record.
        return None if record == self._left_behind or self._is_copy() else record

    def _spawn(self, program: str, log: Path) -> tuple[subprocess.Popen[bytes], int]:
        """Also returns where the new server's part of the log begins."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as output:
                offset = output.tell()
                self._child = subprocess.Popen(
                    [program, "serve", "--home", self.folder],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd="/",
                    env=_server_environment(),
                    start_new_session=True,  # Jupyter interrupts and ends a kernel's whole process group.
                )
        except OSError as error:
            raise Unavailable(f"cannot start a server in {self.folder}: {error}. Pass another home.") from None
        threading.Thread(target=self._child.wait, daemon=True).start()
        return self._child, offset


def _server_environment() -> dict[str, str]:
    environment = dict(os.environ)
    # The server runs in /, so that it keeps no folder busy.
    for name in ("HF_HOME", "HF_HUB_CACHE", "HF_TOKEN_PATH", "TMPDIR"):
        if environment.get(name):
            environment[name] = os.path.abspath(os.path.expanduser(environment[name]))
    # Jobs inherit this, and a kernel's choice makes `import matplotlib` fail in any other Python.
    if "inline" in environment.get("MPLBACKEND", ""):
        del environment["MPLBACKEND"]
    return environment
