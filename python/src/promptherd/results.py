"""What became of each prompt."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

from . import extras
from .errors import NotFound
from .link import LARGEST_PAGE, Json, Link
from .tables import frame_of
from .waiting import ENDED

if TYPE_CHECKING:
    import pandas
    from PIL import Image

PromptState = Literal["pending", "running", "done", "failed", "cancelled"]
Flag = Literal["cut", "loop", "empty", "off_schema", "input_cut"]

_KEYS = ("index", "id", "prompt", "seed", "state", "text", "files", "error", "attempts")
_REQUEST_KEYS = ("params", "flags", "made_by")
_OPTIONAL_KEYS = (
    "json",
    "choices",
    "logprobs",
    "reasoning",
    "tool_calls",
    "embedding",
    "messages",
    "turns",
    "attachments",
)
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".gif")


@dataclass(frozen=True)
class Result:
    """One line of `results.jsonl`. `meta` has the prompt's other columns, and what the engine added."""

    index: int  # Its place among the campaign's prompts, from 0.
    id: str | int | None
    prompt: str
    seed: int
    state: PromptState
    text: str | None
    files: list[str]
    error: str | None
    attempts: int
    meta: dict[str, Any]
    params: dict[str, Any]  # What this prompt set on top of the campaign's.
    flags: list[Flag]  # Why a result that is done is doubtful.
    made_by: str | None  # The short digest of the engine's version.
    _fetch: Callable[[str, str], bytes] = field(repr=False, compare=False)
    # Each of these is None where it does not apply.
    json: Any = None  # The parsed answer, under a `json_schema`.
    choices: dict[str, float] | None = None  # The probability of each.
    logprobs: list[dict[str, Any]] | None = field(default=None, repr=False)  # A `token`, its `logprob` and the `top`.
    reasoning: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    embedding: list[float] | None = field(default=None, repr=False)
    messages: list[dict[str, Any]] | None = field(default=None, repr=False)  # The whole conversation.
    turns: list[str] | None = None  # The user's messages that follow the prompt.
    attachments: list[dict[str, Any]] | None = None  # The `name`, `size` and `sha256` of the prompt's files.

    @property
    def image_files(self) -> list[str]:
        return [name for name in self.files if name.lower().endswith(_IMAGE_ENDINGS)]

    def read(self, name: str | None = None) -> bytes:
        """Downloads one of `files`, by default the first."""
        if name is None and not self.files:
            raise NotFound(f"prompt {self.index} has no file. Its state is {self.state}.")
        return self._fetch("files", name or self.files[0])

    def read_attachment(self, place: int = 0) -> bytes:
        """Downloads one of `attachments`."""
        if place >= len(self.attachments or ()):
            raise NotFound(f"prompt {self.index} has no attachment {place}.")
        return self._fetch("attachments", (self.attachments or [])[place]["sha256"])

    def image(self, name: str | None = None) -> Image.Image:
        """Downloads one of `files` as a Pillow image, by default the first image."""
        extras.require("PIL")
        from PIL import Image

        if name is None and not self.image_files:
            raise NotFound(f"prompt {self.index} has no image. Its state is {self.state}.")
        return Image.open(io.BytesIO(self.read(name or self.image_files[0])))


class Results:
    """Reads a campaign's results page by page, so that a restart of the server costs one page."""

    def __init__(self, link: Link, route: str) -> None:
        self._link = link
        self._route = route

    def select(self, limit: int | None, **filters: object) -> Iterator[Result]:
        return map(self.result_from, self._link.items(f"{self._route}/prompts", limit, **filters))

    def at(self, index: int) -> Result:
        return self.result_from(self._link.get(f"{self._route}/prompts/{index}"))

    def arrivals(self, standings: Iterable[Json]) -> Iterator[Result]:
        """Each result once, when it is settled. `standings` are the campaign's, until it ends."""
        seen = bytearray()
        given = 0
        for campaign in standings:
            counts = campaign["counts"]
            seen.extend(bytes(counts["total"] - len(seen)))
            # The counts say when to stop looking, so a million waiting prompts are not read at every turn.
            due = sum(counts[state] for state in ENDED)
            start = seen.find(0)
            while start >= 0 and given < due:
                gap_end = seen.find(1, start, start + LARGEST_PAGE)
                size = min(gap_end - start if gap_end >= 0 else LARGEST_PAGE, len(seen) - start)
                for result in self.select(size, cursor=start):
                    if result.state in ENDED:
                        seen[result.index] = 1
                        given += 1
                        yield result
                start = seen.find(0, start + size)

    def result_from(self, item: Json) -> Result:
        values: Json = {key: item[key] for key in _KEYS + _REQUEST_KEYS}
        values |= {key: item.get(key) for key in _OPTIONAL_KEYS}
        return Result(**values, meta=item["meta"], _fetch=self._fetch)

    def _fetch(self, kind: str, name: str) -> bytes:
        return self._link.send("GET", f"{self._route}/{kind}/{quote(name, safe='')}").content


def _further_columns(results: Sequence[Result]) -> dict[str, str]:
    """Their names, by key. An optional key gets one only if it occurs, and a column of the user's keeps its name."""
    taken = {name for result in results for name in result.meta} - {"params"}
    columns = {}
    for key in _REQUEST_KEYS + _OPTIONAL_KEYS:
        if key in _REQUEST_KEYS or any(getattr(result, key) is not None for result in results):
            columns[key] = key
            while columns[key] in taken:
                columns[key] = "engine_" + columns[key]
    return columns


def results_frame(results: Sequence[Result], with_images: bool) -> pandas.DataFrame:
    further = _further_columns(results)

    def row_of(result: Result) -> Json:
        row = {key: getattr(result, key) for key in _KEYS}
        if with_images:
            row["image"] = result.image() if result.image_files else None
        row |= {column: getattr(result, key) for key, column in further.items()}
        for key, value in result.meta.items():
            column = key
            while column in row or (column != key and column in result.meta):
                column = "meta_" + column
            row[column] = value
        return row

    return frame_of(map(row_of, results), (*_KEYS, *(["image"] if with_images else []), *further.values()))
