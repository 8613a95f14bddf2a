"""Using an installed promptherd where neither the checkout nor its environment can be seen."""

import json
import os
import shlex
import sys
from functools import partial
from pathlib import Path

from harness import BIN, ROOT, Herd

CHECKOUT = Path(os.environ.get("TEST_CHECKOUT", ROOT))
HIDDEN = [CHECKOUT, BIN, Path(sys.prefix)]


def write_blinkers(herd, name, hidden, more=""):
    """A program that runs its arguments as the same user, in a mount namespace where those folders are empty."""
    mounts = "".join(f"[ ! -e {path} ] || mount -t tmpfs none {path}\n" for path in map(shlex.quote, map(str, hidden)))
    inside = f'{mounts}{more}\nexec unshare --map-user={herd.become["user"]} --map-group={herd.become["group"]} "$@"'
    program = herd.write(name, f'#!/bin/sh\nexec unshare -rm sh -ec {shlex.quote(inside)} sh "$@"\n')
    program.chmod(0o755)
    return program


def request_as_owner(herd, *arguments, **options):
    """From inside the server's user namespace, root looks like any other user, for whom the token opens nothing."""
    os.seteuid(herd.become["user"])
    try:
        return Herd.request(herd, *arguments, **options)
    finally:
        os.seteuid(0)


def use_installed(herd, prefix, more=""):
    herd.program = [write_blinkers(herd, "blinkers", HIDDEN, more), prefix / "bin/promptherd"]
    herd.env["PATH"] = ":".join(part for part in herd.env["PATH"].split(":") if not part.startswith(sys.prefix))
    herd.request = partial(request_as_owner, herd)


def blinkered_jobs(blinkers):
    """A pool's `setup`, by which its jobs start again behind those blinkers."""
    blinkers = shlex.quote(str(blinkers))
    is_hidden = f"[ ! -e {shlex.quote(sys.prefix)}/lib ]"
    return "setup = " + json.dumps([f'{is_hidden} || exec {blinkers} bash "$0"', is_hidden], ensure_ascii=False)
