"""Which row of the input each prompt was made from. All that it needs is on the server."""

from __future__ import annotations

import contextlib
import datetime
import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .errors import NotFound
from .frames import IndexRecord
from .link import Json, Link
from .results import Result, Results

if TYPE_CHECKING:
    import pandas

ABSENT: Any = object()
_PROMPT_COLUMNS = ("prompt", "text", "question", "caption", "instruction")


def fold(name: str) -> str:
    """As the server compares the names of columns."""
    return name.strip().lower().translate(str.maketrans(" -\n\xa0", "____"))


class Origin:
    def __init__(self, link: Link, manifest: Json) -> None:
        source = manifest["input"] or {}
        self.campaign: str = manifest["campaign"]
        self.options: Json = source.get("options", {})
        self.index = IndexRecord.in_name(source.get("name", ""))
        self.copies = _count_copies(link, self.options)  # The prompts that each row became.
        self.takes_all = not self.options.keys() & {"limit", "sample"}
        self._has_appends = "appended" in source
        self._link = link
        self._kept = {fold(name) for name in self.options.get("keep", ())}

    def trace(self, results: Sequence[Result]) -> tuple[Origin, Sequence[Result]] | None:
        """The first stage of a chain, and its result for each of these. None if the server no longer tells."""
        if "from" not in self.options:
            return self, results
        route = f"/campaigns/{self.options['from']}"
        try:
            origin = Origin(self._link, self._link.get(f"{route}/report"))
            earlier = list(Results(self._link, route).select(None))
            if "sample" in self.options:
                return origin.trace([earlier[result.meta["source"]["index"]] for result in results])
            return origin.trace([earlier[result.index // self.copies] for result in results])
        except (NotFound, LookupError, TypeError):
            return None

    def cell(self, result: Result, column: str) -> Any:
        """What the result's row had in a column other than the prompt's, or ABSENT."""
        name = "" if fold(column) in self._kept else fold(column)
        if name == "id":
            given = result.meta.get("source_id", result.id) if self.copies > 1 else result.id
            return ABSENT if given is None else given
        if name == "seed":
            return result.seed if result.index % self.copies == 0 and not self._has_appends else ABSENT
        if name in result.params and name not in self.options.get("sweep", ()):
            return result.params[name]
        earlier = result.meta.get("source")
        return result.meta.get(column, earlier.get(column, ABSENT) if isinstance(earlier, dict) else ABSENT)

    def label(self, result: Result) -> tuple[Any, ...] | None:
        """Its row's label in a frame, with a value for each level, or else the row's place. None if it is unknown."""
        if self.index is None or not self.index.dtypes:
            is_shifted = self._has_appends and (self.copies > 1 or "limit" in self.options)
            return None if is_shifted or "sample" in self.options else (result.index // self.copies,)
        label = tuple(self.cell(result, column) for column in self.index.dtypes)
        if ABSENT in label and not self._has_appends and "template" not in self.options:
            names = [fold(self.options["column"])] if "column" in self.options else _PROMPT_COLUMNS
            cells = zip(self.index.dtypes, label)
            label = tuple(result.prompt if cell is ABSENT and fold(name) in names else cell for name, cell in cells)
        return None if ABSENT in label else label

    def with_index(self, frame: pandas.DataFrame, results: Sequence[Result], are_all: bool) -> pandas.DataFrame:
        """Gives the results' frame the labels of the submitted one, wherever pandas would align those rightly."""
        import pandas

        # These match no row of any frame.
        unaligned = [f"{self.campaign}#{result.index}" for result in results]
        if (traced := self.trace(results)) is None:
            return frame.set_axis(unaligned)
        first, sources = traced
        if first.index is None:
            return frame.set_axis(frame["index"].to_numpy())
        # pandas pairs repeated labels by their places, and gives a lone one to each row that has it.
        if first.index.has_repeats and not (are_all and self.takes_all and first.takes_all):
            return frame.set_axis(unaligned)
        known = [label for label in map(first.label, sources) if label is not None]
        if len(known) < len(sources):
            return frame.set_axis(unaligned)
        names = first.index.level_names or [None]
        dtypes = list(first.index.dtypes.values()) or ["int64"]
        levels = [_level([label[place] for label in known], dtype) for place, dtype in enumerate(dtypes)]
        # pandas cannot group or merge by a name that is both a level and a column.
        for place, name in enumerate(names):
            if name in frame and all(a == b[place] or b[place] is None for a, b in zip(frame[name].array, known)):
                frame = frame.drop(columns=name)
        if len(levels) == 1:
            return frame.set_axis(levels[0].rename(names[0]))
        return frame.set_axis(pandas.MultiIndex.from_arrays(levels, names=names))


def _count_copies(link: Link, options: Json) -> int:
    sweep, repeat = options.get("sweep", {}), int(options.get("repeat", 1))
    if all(isinstance(values, list) for values in sweep.values()):
        return repeat * math.prod(map(len, sweep.values()))
    return repeat * int(link.post("/previews", {"prompts": ["a"], "sweep": sweep})["count"])


def _level(values: list[Any], dtype: str) -> Any:
    """Undoes what `plain` did to the labels."""
    import pandas

    level: Any = pandas.Index(values, dtype=object, tupleize_cols=False)
    with contextlib.suppress(TypeError, ValueError):
        if dtype == "date":
            return level.map(lambda text: text and datetime.date.fromisoformat(text))
        if dtype.startswith("timedelta"):
            return pandas.to_timedelta(values, unit="s").astype(dtype)
        if dtype.startswith("datetime"):
            # pandas 1 takes times with unlike offsets only by way of UTC.
            return pandas.to_datetime([pandas.Timestamp(text) for text in values], utc="," in dtype).astype(dtype)
        return level.map(lambda value: tuple(value) if isinstance(value, list) else value).astype(dtype)
    return level.map(lambda value: json.dumps(value) if isinstance(value, (list, dict)) else value)
