"""Puts answers beside a user's rows. Labels pair them up, and each pair is then checked against its request."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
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


class Join:
    def __init__(self, frame: pandas.DataFrame, results: Sequence[Result], origin: Origin) -> None:
        self._frame = frame
        self._results = results
        self._origin = origin
        self._labels = [cells_of(frame.index.get_level_values(n).to_series()) for n in range(frame.index.nlevels)]
        self._columns = {
            str(name): list(cells) for name, cells in zip(frame.index.names, self._labels) if name is not None
        } | {name: list(cells_of(frame.iloc[:, place])) for place, name in enumerate(column_names(frame))}
        self._pairs = list(self._pair_up())
        self._answered = [(row, results[place]) for row, place in self._pairs if place >= 0]
        if len(frame) > 0 and not self._answered:
            raise self._refusal("none of its labels is that of a submitted row")

    def check(self, reads_meta: bool, messages_of: Callable[[Result], Any]) -> None:
        """Refuses unless each row has all that made its result's request."""
        options = self._origin.options
        if "template" in options:
            for name in _placeholders(options["template"]):
                self._expect_in_any(name, self._check_of(name))
        else:
            name = options.get("column") or options.get("turns") or "prompt"
            self._expect_in_any(name, self._check_of_prompt(messages_of))
        for name in options.get("attach", ()):
            self._expect_in_any(name, _has_files_of, is_attached=True)
        settings = {"id", "params"}.union(*(result.params for _, result in self._answered))
        for name in self._columns.keys() - options.get("attach", ()):
            if reads_meta or fold(name) in settings:
                self._expect(name, self._check_of(name, may_be_absent=True))
        if any(result.attachments for _, result in self._answered) and "attachments" in self._columns:
            self._expect("attachments", _has_files_of, is_attached=True)

    def frame(self, answers: pandas.DataFrame, prefix: str) -> pandas.DataFrame:
        """`answers` has a row for each result."""
        import pandas

        options, index = self._origin.options, self._origin.index
        known = {"index", "id", *options.get("attach", ()), *(index.dtypes if index else ())}
        known |= set() if "template" in options else {"prompt"}
        joined = self._frame.take([row for row, _ in self._pairs])
        places = [place for _, place in self._pairs]
        for name in answers.columns:
            if name in known or (name not in _ANSWER_COLUMNS and self._has_already(name)):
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
            raise self._refusal(
                "it does not record which rows it has",
                "Merge with to_pandas() on a column such as id, or submit the DataFrame itself.",
            )
        waiting = {key: iter(rows.values()) for key, rows in runs.items()}
        labels = zip(*self._labels) if origin.index else ((row,) for row in range(len(self._frame)))
        for row, label in enumerate(labels):
            for place in next(waiting.get(_key_of(label), iter(())), [-1]):
                yield row, place

    def _check_of(self, name: str, may_be_absent: bool = False) -> Check:
        def check(cell: Any, result: Result) -> bool:
            if fold(name) in ("params", "meta") and isinstance(cell, dict):
                group = result.params if fold(name) == "params" else result.meta
                return all(group.get(key) == value for key, value in cell.items())
            held = self._origin.cell(result, name)
            if held is ABSENT:
                return may_be_absent or fold(name) == "seed"
            return bool(cell == held) or _as_text(cell) == _as_text(held)

        return check

    def _check_of_prompt(self, messages_of: Callable[[Result], Any]) -> Check:
        uses = Counter(result.prompt for result in self._results)

        def check(cell: Any, result: Result) -> bool:
            if not isinstance(cell, list):
                return _as_text(cell) == result.prompt
            texts = _questions_in(cell)
            if result.prompt not in texts or not _has_files_of(cell, result, in_part=True):
                return False
            # Conversations that end alike differ only in what a list of results does not show.
            return uses[result.prompt] <= self._origin.copies or _begins_alike(cell, messages_of(result))

        return check

    def _has_already(self, name: str) -> bool:
        name = name.removeprefix("meta_") if name not in self._columns else name
        return name in self._columns and self._first_mismatch(name, self._check_of(name, fold(name) == "seed")) is None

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
        return Refused(f"the DataFrame cannot be joined with campaign {self._origin.campaign}: {cause}. {mend}")


def _placeholders(template: str) -> list[str]:
    """The columns that it reads."""
    return [re.split(r"[.\[]", name)[0] for name in re.findall(r"\{\{|\}\}|\{([^{}]+)\}", template) if name]


def _key_of(label: Sequence[Any]) -> str:
    try:
        values = plain(label)
    except TypeError:
        return ""
    return json.dumps([int(value) if isinstance(value, float) and value % 1 == 0 else value for value in values])


def _as_text(value: Any) -> str:
    """The server keeps the cells of a CSV file as text, and pandas reads numbers from them."""
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)


def _has_files_of(cell: Any, result: Result, in_part: bool = False) -> bool:
    digests = {hashlib.sha256(content).hexdigest() for content in contents_in(cell)}
    return digests <= {file["sha256"] for file in result.attachments or ()} and bool(in_part or digests or not cell)


def _text_of(message: Any) -> str:
    content = message.get("content", message.get("value")) if isinstance(message, dict) else message
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if isinstance(part, dict) and part.get("text"))
    return _as_text(content)


def _questions_in(messages: list[Any]) -> list[str]:
    return [_text_of(each) for each in messages if not isinstance(each, dict) or each.get("role") != "assistant"]


def _begins_alike(cell: list[Any], stored: Any) -> bool:
    """A stored conversation may lack the cell's last answer, and has answers between a list of turns."""
    if not isinstance(stored, list):
        return False
    if all(isinstance(turn, str) for turn in cell):
        return _questions_in(stored)[-len(cell) :] == cell
    return [_text_of(message) for message in stored] == [_text_of(message) for message in cell[: len(stored)]]
