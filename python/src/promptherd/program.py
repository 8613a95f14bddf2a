"""Finds and runs the `promptherd` program, for what the server cannot do on a client's behalf."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import ProgramNotFound, PromptherdError

# What starts the line with which the program reports a failure.
ERROR_PREFIX = "promptherd: "


class Program:
    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        chosen = path or os.environ.get("PROMPTHERD_PROGRAM")
        self._chosen = os.path.expanduser(chosen) if chosen else None
        self._of_server: str | None = None

    def remember(self, server_pid: int) -> None:
        """A kernel's PATH often lacks the program, and a running server shows where it is."""
        link = f"/proc/{server_pid}/exe"
        if os.path.islink(link) and os.access(link, os.X_OK):
            self._of_server = os.readlink(link).removesuffix(" (deleted)")

    def find(self) -> str:
        in_clone = Path(__file__).parent / "../../../build/bin/promptherd"
        places = [self._chosen] if self._chosen else [self._of_server, "promptherd", str(in_clone)]
        for place in places:
            if place and (found := shutil.which(place)):
                return os.path.abspath(found)
        problem = f"there is no program at '{self._chosen}'" if self._chosen else "`promptherd` is not on the PATH"
        raise ProgramNotFound(
            f"{problem}. The program is not part of the Python package: `./run build`, in a clone of the repository, "
            "makes build/bin/promptherd. Put that folder on the PATH, set $PROMPTHERD_PROGRAM to the file, or call "
            "connect(program='/path/to/build/bin/promptherd')."
        )

    def run(self, words: list[str], options: Mapping[str, object], variables: Mapping[str, str]) -> Any:
        """Returns the command's JSON answer, and passes on its notes as they come. None and False omit an option."""
        command = [self.find(), *words, "--json"]
        for name, value in options.items():
            if value is not None and value is not False:
                command.append("--" + name.replace("_", "-") + ("" if value is True else f"={value}"))
        failure = ""
        with tempfile.TemporaryFile() as answer:
            with subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=answer,
                stderr=subprocess.PIPE,
                env={**os.environ, **variables},
                encoding="utf-8",
                errors="replace",
                start_new_session=True,  # So that an interrupt reaches it once: a second one cuts its clean-up short.
            ) as process:
                try:
                    for line in process.stderr or ():
                        if failure or line.startswith(ERROR_PREFIX):
                            failure += line
                        else:
                            sys.stderr.write(line)
                except KeyboardInterrupt:
                    process.send_signal(signal.SIGINT)
                    process.communicate()
                    raise
            answer.seek(0)
            # `doctor` fails and still answers.
            if text := answer.read():
                return json.loads(text)
        raise PromptherdError(
            failure.removeprefix(ERROR_PREFIX).strip() or f"`promptherd {words[0]}` exited with {process.returncode}."
        )
