"""Puts answers beside a user's rows. Labels pair them up, and each pair is then checked against its request."""

from __future__ import annotations

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from .attachments import contents_in, plain_row
from .errors import Refused
from .frames import cells_of, column_names
from .origin import ABSENT, Origin, fold
from .results import Result
from .values import plain

if TYPE_CHECKING:
    import pandas

Check = Callable[[Any, Result], bool]
"""Whether a plain cell is the one that the result's request was made from."""

_ANSWER_COLUMNS = ("state", "text", "files", "error", "attempts", "flags", "made_by")
_OTHER_WAY = "Merge with to_pandas() on a column such as id."


class Join:
    def __init__(self, frame: pandas.DataFrame, results: Sequence[Result], origin: Origin) -> None:
        self._frame = frame
        self._last = origin
        if (traced := origin.trace(results)) is None:
            raise self._refusal("its source is gone, or has yet to finish", _OTHER_WAY)
        # The rows of a chain are those of its first stage.
        self._origin, self._results = traced
        self._labels = [cells_of(frame.index.get_level_values(n).to_series()) for n in range(frame.index.nlevels)]
        self._columns = {
            str(name): list(cells) for name, cells in zip(frame.index.names, self._labels) if name is not None
        } | {name: list(cells_of(frame.iloc[:, place])) for place, name in enumerate(column_names(frame))}
        self._pairs = list(self._pair_up())
        self._answered = [(row, self._results[place]) for row, place in self._pairs if place >= 0]
        if len(frame) > 0 and not self._answered:
            raise self._refusal("none of its labels is that of a submitted row")

    def check(self, reads_meta: bool) -> None:
        """Refuses unless each row has all that made its result's request."""
        options = self._origin.options
        if "template" in options:
            for name in _placeholders(options["template"]):
                self._expect_in_any(name, self._check_of(name))
        else:
            named = [name for name in ("prompt", "messages") if name in self._columns]
            self._expect_in_any(options.get("column") or options.get("turns") or [*named, "prompt"][0], _is_prompt_of)
        if "turns" in options:
            self._expect_in_any(options["turns"], _has_turns_of)
        attach = options.get("attach", ())
        for name in attach:
            self._expect_in_any(name, _has_all_files_of if len(attach) == 1 else _has_files_of, is_attached=True)
        settings = {"id", "params"}.union(*(result.params for _, result in self._answered))
        for name in self._columns.keys() - attach:
            if (reads_meta and self._last is self._origin) or fold(name) in settings:
                self._expect(name, self._check_of(name, may_be_absent=True))

    def frame(self, answers: pandas.DataFrame, prefix: str) -> pandas.DataFrame:
        """`answers` has a row for each result."""
        import pandas

        options, index = self._last.options, self._origin.index
        known = {"index", "id", *options.get("attach", ()), *(index.dtypes if index else ())}
        known |= set() if "template" in options else {"prompt"}
        joined = self._frame.take([row for row, _ in self._pairs])
        places = [place for _, place in self._pairs]
        for name in answers.columns:
            if name in known or (name not in _ANSWER_COLUMNS and self._has_already(name, answers[name])):
                continue
            column = prefix + name
            while column in self._columns or column in joined.columns:
                column = "engine_" + column
            cells = answers[name]
            if -1 in places and cells.dtype.kind in "iub":
                cells = cells.convert_dtypes()  # Or else a gap would turn them into floats.
            joined[column] = pandas.api.extensions.take(cells.array, places, allow_fill=True)
        return joined

    def _pair_up(self) -> Iterator[tuple[int, int]]:
        """The place of each row with that of each of its results, or with -1. Repeated labels pair up in order."""
        origin = self._origin
        runs: dict[str, dict[int, list[int]]] = defaultdict(dict)
        for place, result in enumerate(self._results):
            if (label := origin.label(result)) is not None:
                runs[_key_of(label)].setdefault(result.index // origin.copies, []).append(place)
        if self._results and not runs:
            raise self._refusal("it does not record which rows it has", _OTHER_WAY)
        waiting = {key: iter(rows.values()) for key, rows in runs.items()}
        may_lack_rows = origin.index and origin.index.has_repeats and not (origin.takes_all and self._last.takes_all)
        labels = zip(*self._labels) if origin.index else ((row,) for row in range(len(self._frame)))
        for row, label in enumerate(labels):
            rows = waiting.get(_key_of(label))
            places = [-1] if rows is None else next(rows, [-1] if may_lack_rows else [])
            if not places:
                raise self._refusal(f"it has more rows with the label {label[0]!r} than were submitted")
            yield from ((row, place) for place in places)

    def _check_of(self, name: str, may_be_absent: bool = False) -> Check:
        def check(cell: Any, result: Result) -> bool:
            if fold(name) in ("params", "meta") and isinstance(cell, dict):
                group = result.params if fold(name) == "params" else result.meta
                if all(group.get(key) == value for key, value in cell.items()):
                    return True
            held = self._origin.cell(result, name)
            if held is ABSENT:
                return fold(name) == "seed" or (may_be_absent and (fold(name) != "params" or not cell))
            return _is_same(cell, held)

        return check

    def _has_already(self, name: str, answers: pandas.Series[Any]) -> bool:
        own = self._columns.get(name, self._columns.get(name.removeprefix("meta_")))
        cells = list(cells_of(answers))
        return own is not None and all(_is_same(own[row], cells[at]) for row, at in self._pairs if at >= 0)

    def _first_mismatch(self, name: str, check: Check, is_attached: bool = False) -> tuple[int, Result] | None:
        cells = self._columns[name]
        for row, result in self._answered:
            try:
                if is_attached and isinstance(cells[row], str) and cells[row] == result.meta.get(name):
                    continue
                if check(plain_row({"cell": cells[row]}, ["cell"] if is_attached else [])["cell"], result):
                    continue
            except (TypeError, ValueError):
                pass
            return row, result
        return None

    def _expect(self, name: str, check: Check, is_attached: bool = False) -> None:
        if mismatch := self._first_mismatch(name, check, is_attached):
            row, result = mismatch
            raise self._refusal(
                f"the row with the label {self._frame.index[row : row + 1].tolist()[0]!r} has another '{name}' than "
                f"prompt {result.index}, {result.prompt[:60]!r}, was made from"
            )

    def _expect_in_any(self, name: str, check: Check, is_attached: bool = False) -> None:
        """A column may have another name here, as that of a submitted Series has."""
        own = [column for column in self._columns if fold(column) == fold(name)]
        if own:
            self._expect(own[0], check, is_attached)
        elif is_attached or all(self._first_mismatch(column, check) for column in self._columns):
            raise self._refusal(f"no column has what was submitted as '{name}' in each row")

    def _refusal(self, cause: str, mend: str = "Pass the frame as it was submitted, or some of its rows.") -> Refused:
        return Refused(f"the DataFrame cannot be joined with campaign {self._last.campaign}: {cause}. {mend}")


def _placeholders(template: str) -> list[str]:
    """The columns that it reads."""
    return [re.split(r"[.\[]", name)[0] for name in re.findall(r"\{\{|\}\}|\{([^{}]+)\}", template) if name]


def _key_of(label: Sequence[Any]) -> str:
    try:
        values = plain(label)
    except TypeError:
        return ""
    return json.dumps([int(value) if isinstance(value, float) and value % 1 == 0 else value for value in values])


def _is_same(cell: Any, other: Any) -> bool:
    try:
        return bool(plain(cell) == plain(other)) or _as_text(plain(cell)) == _as_text(plain(other))
    except TypeError:
        return False


def _as_text(value: Any) -> str:
    """The server keeps the cells of a CSV file as text, and pandas reads numbers from them."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _digests_in(cell: Any) -> list[str]:
    return [hashlib.sha256(content).hexdigest() for content in contents_in(cell)]


def _has_files_of(cell: Any, result: Result) -> bool:
    """In their order, among those of other columns."""
    held = (file["sha256"] for file in result.attachments or ())
    return all(digest in held for digest in _digests_in(cell))


def _has_all_files_of(cell: Any, result: Result) -> bool:
    return _digests_in(cell) == [file["sha256"] for file in result.attachments or ()]


def _has_turns_of(cell: Any, result: Result) -> bool:
    turns = [_text_of(turn) for turn in (json.loads(cell) if isinstance(cell, str) else cell)]
    return turns in (result.turns, [result.prompt, *(result.turns or ())])


def _is_prompt_of(cell: Any, result: Result) -> bool:
    if not isinstance(cell, list):
        return _as_text(cell) == result.prompt
    texts = [_text_of(message) for message in cell]
    if texts[:1] == [result.prompt] and _has_turns_of(cell, result) and _has_files_of(cell, result):
        return True
    # The result's conversation goes on after the question, and the cell's may have an earlier answer to it.
    held = [_text_of(message) for message in result.messages or ()]
    if cell and isinstance(cell[-1], dict) and "last_answer" in result.meta:
        texts.pop()
    return result.prompt in texts and held[: len(texts)] == texts and _has_files_of(cell, result)


def _text_of(message: Any) -> str:
    content = message.get("content", message.get("value")) if isinstance(message, dict) else message
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(part, dict) and part.get("text"))
    return _as_text(content)
