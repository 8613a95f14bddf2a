"""Lists of the API's objects, and their DataFrames."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from . import extras

if TYPE_CHECKING:
    import pandas


class Table(list[dict[str, Any]]):
    """A list of dicts, as the HTTP API gives them."""

    def to_pandas(self) -> pandas.DataFrame:
        """Nested keys become columns such as `energy.joules`, and times become timestamps in UTC."""
        frame = frame_of(map(_flatten, self))
        import pandas

        for name in frame.columns:
            if name == "time" or name.endswith("_at"):
                frame[name] = pandas.to_datetime(frame[name].map(pandas.Timestamp), utc=True)
        return frame


def frame_of(rows: Iterable[Mapping[str, Any]], first_columns: Iterable[str] = ()) -> pandas.DataFrame:
    extras.require("pandas")
    import pandas

    columns: dict[str, list[Any]] = {name: [] for name in first_columns}
    for count, row in enumerate(rows):
        for name in row:
            if name not in columns:
                columns[name] = [None] * count
        for name, column in columns.items():
            column.append(row.get(name))
    return pandas.DataFrame({name: pandas.Series(cells, dtype=_dtype_of(cells)) for name, cells in columns.items()})


def _dtype_of(cells: list[Any]) -> Any:
    """Left to itself, pandas makes floats of whole numbers among which one is missing, and rounds large ids."""
    types = set(map(type, cells))
    if types == {int, type(None)}:
        return "Int64" if all(abs(cell or 0) < 2**63 for cell in cells) else object
    if {int, float} <= types and any(type(cell) is int and abs(cell) > 2**53 for cell in cells):
        return object
    return None if cells else object


def _flatten(row: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for name, value in row.items():
        flat.update(_flatten(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value})
    return flat
