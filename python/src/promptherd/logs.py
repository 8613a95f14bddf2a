"""The logs of jobs and of the server."""

from __future__ import annotations

import codecs
import time
from collections.abc import Callable, Iterator

from .link import Link


def read_logs(link: Link, look: Callable[[], tuple[list[str], bool]], with_headings: bool) -> Iterator[str]:
    """Yields what is new. `look` gives the jobs' ids or "server", and whether more may come."""
    offsets: dict[str, int] = {}
    decoders: dict[str, codecs.IncrementalDecoder] = {}
    last_source = None
    while True:
        sources, goes_on = look()
        for source in sources:
            route = "/server/log" if source == "server" else f"/jobs/{source}/log"
            decoder = decoders.setdefault(source, codecs.getincrementaldecoder("utf-8")("replace"))
            while piece := link.send("GET", route, query={"offset": offsets.setdefault(source, 0)}).content:
                offsets[source] += len(piece)
                if with_headings and source != last_source:
                    yield ("\n" if last_source else "") + f"==> {source} <==\n"
                last_source = source
                yield decoder.decode(piece)
        if not goes_on:
            return
        time.sleep(0.5)
