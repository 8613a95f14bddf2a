"""A stand-in for AFS: the program `fs`, and a library that makes a local file system behave as AFS's client does."""

import contextlib
import os
from pathlib import Path

from harness import BIN, ROOT

LIBRARY = ROOT / "build" / "tests" / "libstand_in_afs.so"


def put_on_afs(herd, acl):
    """`acl` has a line for each entry of the list that the home inherits."""
    assert LIBRARY.exists()
    herd.write(".acl", acl + "\n")
    herd.env["LD_PRELOAD"] = str(LIBRARY)
    herd.env["ASAN_OPTIONS"] = herd.env.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    herd.env["PATH"] = f"{Path(__file__).parent}:{herd.env['PATH']}"
    if os.geteuid() == 0:  # AFS makes no exception for root.
        rights = "-dac_override,-dac_read_search"
        herd.program = ["setpriv", f"--bounding-set={rights}", f"--inh-caps={rights}", BIN / "promptherd"]


@contextlib.contextmanager
def token_expired(herd):
    herd.home.chmod(0)
    try:
        yield
    finally:
        herd.home.chmod(0o700)
