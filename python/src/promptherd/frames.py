"""A DataFrame as rows, and the record of its index that goes with them."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .errors import Refused

_UNNAMED = re.compile(r"_*source_index(_\d+)?")
# In the name of an upload. Messages leave it out.
INDEX_NOTE = re.compile(r"(?:(?<=the DataFrame)|(?<=the Series)) \((repeating )?index (\{.*?\})\)")


@dataclass(frozen=True)
class IndexRecord:
    """Which columns hold a submitted frame's index. The server keeps it in the upload's name, for any process."""

    dtypes: dict[str, str]  # By column. It is empty if the labels are the rows' places.
    has_repeats: bool = False

    @staticmethod
    def in_name(name: str) -> IndexRecord | None:
        """None if the prompts were no frame."""
        if note := INDEX_NOTE.search(name):
            return IndexRecord(json.loads(note[2]), bool(note[1]))
        return IndexRecord({}) if name in ("the DataFrame", "the Series") else None

    @property
    def level_names(self) -> list[str | None]:
        return [None if _UNNAMED.fullmatch(column) else column for column in self.dtypes]

    def note(self) -> str:
        return f" ({'repeating ' * self.has_repeats}index {json.dumps(self.dtypes)})" if self.dtypes else ""


def frame_rows(frame: Any, is_sampled: bool) -> tuple[IndexRecord, Iterator[dict[str, Any]]]:
    """The index goes along if a result's place does not tell it."""
    names = column_names(frame)
    columns = [frame.iloc[:, place] for place in range(len(names))]
    index, dtypes = frame.index, {}
    if is_sampled or index.names != [None] or not index.equals(sys.modules["pandas"].RangeIndex(len(frame))):
        for level, given in enumerate(index.names):
            values = index.get_level_values(level)
            name = "source_index" + (f"_{level}" if index.nlevels > 1 else "") if given is None else str(given)
            while given is None and name in names:
                name = "_" + name
            if name not in names or values.tolist() != columns[names.index(name)].tolist():
                names.append(name)
                columns.append(values.to_series())
            dtypes[name] = "date" if values.inferred_type == "date" else str(values.dtype)
    for name in names:
        if names.count(name) > 1:
            raise Refused(f"the DataFrame has two columns or index levels called '{name}'. Rename one.")
    return IndexRecord(dtypes, not index.is_unique), (dict(zip(names, row)) for row in zip(*map(cells_of, columns)))


def column_names(frame: Any) -> list[str]:
    return [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]


def cells_of(column: Any) -> Any:
    if column.dtype.kind != "f":
        return column
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    if column.hasnans and (column.dropna().abs() < 2**53).all() and (column.dropna() % 1 == 0).all():
        return column.astype("Int64")
    return column.to_numpy() if column.dtype.itemsize < 8 else column
