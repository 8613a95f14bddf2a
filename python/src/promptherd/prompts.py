"""Prompts in any shape become an upload, so that the server reads them as it does for every other client."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Union

from .errors import NotFound, Refused
from .link import Link
from .values import plain

Prompts = Union[str, os.PathLike[str], Iterable[Any]]
"""A path, an open file, a DataFrame, a Series, a Dataset, or any iterable of strings, dicts or chats."""


def upload(link: Link, prompts: Prompts, input_format: str | None) -> str:
    """Returns the upload's id."""

    def send(file: IO[bytes], name: str, format: str | None) -> str:
        query = {"name": name.encode(errors="replace").decode(), "format": format}
        return str(link.send("POST", "/uploads", query=query, content=file, is_slow=True).json()["id"])

    if isinstance(prompts, (str, os.PathLike)):
        with _open(prompts) as file:
            if os.path.isfile(file.name):
                return send(file, Path(prompts).name, input_format)
            return upload(link, file, input_format)
    # A copy can be sent again after the server's restart, and a generator or a pipe cannot.
    with tempfile.TemporaryFile() as copy:
        if hasattr(prompts, "read"):
            while piece := prompts.read(1 << 20):
                copy.write(piece.encode() if isinstance(piece, str) else piece)
            name = Path(str(getattr(prompts, "name", "the file"))).name
        else:
            name, rows = _rows_of(prompts)
            copy.writelines(_line_of(row, number, name) for number, row in enumerate(rows))
            input_format = "jsonl"
        if copy.tell() == 0:
            raise Refused(f"{name} is empty. Give it at least one prompt.")
        copy.flush()
        return send(copy, name, input_format)


def _open(path: str | os.PathLike[str]) -> IO[bytes]:
    try:
        return open(os.path.expanduser(path), "rb")
    except (IsADirectoryError, PermissionError) as error:
        raise Refused(f"cannot read '{path}': {error.strerror}. Name a prompt file.") from None
    except (OSError, ValueError):
        raise NotFound(
            f"there is no prompt file {os.fspath(path)[:200]!r}. Check the path, or put a single prompt in a list."
        ) from None


def _rows_of(prompts: Any) -> tuple[str, Iterable[Any]]:
    """What messages call the prompts, and their rows."""
    if pandas := sys.modules.get("pandas"):
        if isinstance(prompts, pandas.DataFrame):
            return "the DataFrame", _frame_rows(prompts)
        if isinstance(prompts, pandas.Series):
            return "the Series", _frame_rows(prompts.to_frame("prompt"))
    if datasets := sys.modules.get("datasets"):
        if isinstance(prompts, (datasets.DatasetDict, datasets.IterableDatasetDict)):
            raise Refused(f"the dataset has splits: {', '.join(map(str, prompts))}. Pass one, as in dataset['test'].")
        if isinstance(prompts, (datasets.Dataset, datasets.IterableDataset)):
            return "the Dataset", prompts.with_format(None)
    if isinstance(prompts, Mapping):
        return "the dict", _mapping_rows(prompts)
    if isinstance(prompts, (bytes, bytearray)) or not isinstance(prompts, Iterable):
        raise Refused(f"prompts cannot be {type(prompts).__name__}. Pass a list, a DataFrame, a Dataset or a path.")
    return "the list", prompts


def _mapping_rows(mapping: Mapping[Any, Any]) -> Iterable[Any]:
    """Equally long lists are columns, as a slice of a Dataset has them. Anything else is one prompt."""
    columns = [value for value in mapping.values() if isinstance(value, (list, tuple))]
    is_one_chat = any(isinstance(message, Mapping) for message in mapping.get("messages") or ())
    if len(columns) < len(mapping) or is_one_chat:
        return [mapping]
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"'{name}' has {len(column)}" for name, column in mapping.items())
        raise Refused(f"the lists in the dict differ in length: {lengths}. Give each one value for every prompt.")
    return (dict(zip(mapping, row)) for row in zip(*columns))


def _frame_rows(frame: Any) -> Iterator[dict[str, Any]]:
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns]
    columns = [frame.iloc[:, place] for place in range(len(names))]
    # An index that says more than the row's place comes back with the results.
    index = frame.index
    if index.names != [None] or not index.equals(sys.modules["pandas"].RangeIndex(len(frame))):
        for level, name in enumerate(index.names):
            values = index.get_level_values(level).to_series()
            if name is None:
                name = "source_index" + (f"_{level}" if index.nlevels > 1 else "")
            elif str(name) in names and values.tolist() == columns[names.index(str(name))].tolist():
                continue
            names.append(str(name))
            columns.append(values)
    for name in names:
        if names.count(name) > 1:
            raise Refused(f"the DataFrame has two columns or index levels called '{name}'. Rename one.")
    return (dict(zip(names, row)) for row in zip(*map(_cells_of, columns)))


def _cells_of(column: Any) -> Any:
    if column.dtype.kind != "f":
        return column
    # pandas turns a column of whole numbers into floats as soon as one is missing.
    if column.hasnans and (column.dropna().abs() < 2**53).all() and (column.dropna() % 1 == 0).all():
        return column.astype("Int64")
    return column.to_numpy() if column.dtype.itemsize < 8 else column


def _line_of(row: Any, number: int, name: str) -> bytes:
    try:
        value = plain(row)
    except TypeError as error:
        raise Refused(f"{name}, row {number}: {error}. Leave that out, or turn it into text.") from None
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = {"messages": value}
    if not isinstance(value, (str, dict)):
        found = "missing" if value is None else f"of type {type(row).__name__}"
        raise Refused(f"{name}, row {number}: the prompt is {found}. Give a string, a dict or a list of messages.")
    return json.dumps(value).encode() + b"\n"
