"""Progress on standard error: a tqdm bar where that is installed, and else plain lines that grow rarer."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from . import extras
from .errors import PromptherdError
from .link import Json, Link
from .messages import take_notices


def note(text: str) -> None:
    print(harmless(text), file=sys.stderr, flush=True)


def note_notices(campaign: Json) -> None:
    for notice in take_notices(campaign):
        note(f"Note: {notice}")


def harmless(text: str) -> str:
    """Shows the control characters of a name or a log, which would steer a terminal."""
    return "".join(c if c.isprintable() or c in "\n\t" else repr(c)[1:-1] for c in text)


class Progress:
    """Shows nothing until the first `show`."""

    def __init__(self, title: str) -> None:
        self._title = harmless(title)
        self._bar: Any = None
        self._shown = (0, 0, "", "")
        self._line = ""
        self._gap = 1.0
        self._next_line_at = 0.0

    def show(self, done: int, total: int, figures: str, reason: str = "") -> None:
        """`figures` are brief. `reason` says why nothing moves, and may span lines."""
        if self._shown == (done, total, figures, reason):
            return
        is_news = re.sub(r"\d", "", reason) != re.sub(r"\d", "", self._shown[3])
        self._shown = (done, total, figures, reason)
        if not extras.has("tqdm"):
            self._line = f"{self._title}: {figures}" + (f"; {reason}" if reason else "")
            if is_news or time.monotonic() >= self._next_line_at:
                self._flush()
            return
        if self._bar is None:
            self._bar = self._open_bar(done, total)
        self._bar.total, self._bar.n = total, done
        # A bar has room for a few words. The whole of a longer reason goes above it, once.
        is_long = len(reason) > 40 or "\n" in reason
        if is_news and is_long:
            self._bar.write(harmless(f"{self._title}: {reason}"), file=sys.stderr)
        self._bar.set_description_str(figures + (f"; {harmless(reason)}" if reason and not is_long else ""))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
        self._flush()

    def _flush(self) -> None:
        if self._line:
            note(self._line)
        self._line = ""
        self._gap = min(2 * self._gap, 300)
        self._next_line_at = time.monotonic() + self._gap

    def _open_bar(self, done: int, total: int) -> Any:
        # Without ipywidgets, tqdm.auto warns in a notebook.
        if extras.has("ipywidgets"):
            from tqdm.auto import tqdm
        else:
            from tqdm import tqdm  # type: ignore[assignment]

        return tqdm(total=total, initial=done, bar_format=self._title + " {percentage:3.0f}%|{bar:20}| {desc}")


@contextlib.contextmanager
def showing_download(link: Link, model: str | None) -> Iterator[None]:
    """Shows how the download of `model` goes, if there is one, while the caller waits for the server."""
    finished = threading.Event()

    def watch() -> None:
        # The call that waits meets the same trouble, and reports it.
        with contextlib.closing(Progress(str(model))) as progress, contextlib.suppress(PromptherdError):
            while not finished.wait(0.5):
                for pull in link.items("/pulls"):
                    done, total = pull["bytes_done"], pull["bytes_total"]
                    waiting = pull.get("waiting") or ""
                    if pull["model"] == model and (total > 0 or waiting):
                        figures = f"downloading, {done / 1e6:,.0f} of {total / 1e6:,.0f} MB" if total else "looking up"
                        progress.show(done, max(total, 1), figures, waiting)

    watcher = threading.Thread(target=watch, daemon=True)
    if model:
        watcher.start()
    try:
        yield
    finally:
        finished.set()
        if model:
            watcher.join(1)
