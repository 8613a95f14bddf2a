"""A failure costs the worker no more work on its disk than a success does."""

import contextlib
import ctypes
import json
import os
import struct

import pytest

IN_CREATE, IN_DELETE = 0x100, 0x200


@contextlib.contextmanager
def creations_in(folder):
    """Gives a list that, after the block, has the name of each file or folder that was made there."""
    libc, names = ctypes.CDLL(None), []
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watch:
        # The kernel merges equal events that follow each other, so the removals are watched too.
        assert libc.inotify_add_watch(watch.fileno(), bytes(folder), IN_CREATE | IN_DELETE) >= 0
        yield names
        events = watch.read() or b""
    while events:
        _, mask, _, size = struct.unpack_from("iIII", events)
        if mask & IN_CREATE:
            names.append(events[16 : 16 + size].rstrip(b"\0").decode())
        events = events[16 + size :]


@pytest.mark.parametrize("order", ["refuse", "fail"])
def test_a_failure_makes_no_trial_file_and_no_folder_of_its_own(herd, order):
    herd.configure(f"[pools.local]\nscratch = {json.dumps(str(herd.folder / 'scratch'))}")
    herd.serve().finish(herd.submit(["load the engine"]))
    (scratch,) = herd.folder.glob("scratch/*")
    with creations_in(scratch) as names:
        results = herd.finish(herd.submit([order, "a"] * 500, max_attempts=1))

    assert [result["state"] for result in results] == ["failed", "done"] * 500
    assert ".trial" in names
    assert len(names) < 50
