"""Where the benchmarks work, and where they keep what is slow to make."""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import Herd

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("PROMPTHERD_CACHE") or _USER_CACHE / "promptherd") / "bench"


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    # /tmp is often in memory, where being durable costs nothing.
    with tempfile.TemporaryDirectory(prefix="promptherd-bench-", dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
        yield Path(folder)


@contextlib.contextmanager
def fresh_herd(settings: str = "") -> Iterator[Herd]:
    with scratch() as folder, contextlib.closing(Herd(folder)) as herd:
        herd.configure(settings)
        yield herd


def cached(name: str, sources: list[Path], make: Callable[[Path], object]) -> Path:
    """The folder that `make` filled. It is made again once one of `sources` has changed."""
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = CACHE / name / digest[:10]
    if not folder.exists():
        print(f"  making {folder}", flush=True)
        shutil.rmtree(folder.parent, ignore_errors=True)
        unfinished = folder.with_suffix(".part")
        unfinished.mkdir(parents=True)
        make(unfinished)
        unfinished.rename(folder)
    return folder
