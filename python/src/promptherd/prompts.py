"""Prompts in any shape become an upload, so that the server reads them as it does for every other client."""

from __future__ import annotations

import itertools
import json
import os
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Union

from .arrow_tables import as_batches, has_paths, rows_in, write_batches
from .attachments import has_attachments, is_image, plain_row
from .errors import Refused
from .frames import frame_rows
from .link import Json, Link
from .uploads import fetch_from_hub, send_file, send_paths

Prompts = Union[str, os.PathLike[str], Iterable[Any]]
"""A path or address, an open file, a DataFrame, a Series, a Dataset, a table, or Paths, strings, dicts or chats."""


def upload(link: Link, prompts: Prompts, input_format: str | None, reading: Json) -> Json:
    """Returns the fields that name the upload. `reading` has the submission's other fields about the prompts."""
    attach = reading.get("attach", ())
    if isinstance(prompts, str) and prompts.startswith("hf://"):
        return fetch_from_hub(link, prompts, input_format)
    if isinstance(prompts, (str, os.PathLike)):
        return send_paths(link, [prompts], input_format, bool(attach))
    if isinstance(prompts, Iterator) and not hasattr(prompts, "read") and not hasattr(prompts, "schema"):
        first = list(itertools.islice(prompts, 1))
        prompts = itertools.chain(first, prompts)
        if first and isinstance(first[0], os.PathLike):
            prompts = list(prompts)
    if isinstance(prompts, (list, tuple)) and prompts and all(isinstance(each, os.PathLike) for each in prompts):
        return send_paths(link, prompts, input_format, bool(attach))
    fields = {}
    is_listed = isinstance(prompts, (list, tuple, Mapping)) and "attachments" not in [*attach, *reading.get("keep", ())]
    if is_listed and any(map(has_attachments, [prompts] if isinstance(prompts, Mapping) else prompts)):
        attach = fields["attach"] = [*attach, "attachments"]
    # A copy can be sent again after the server's restart, and a generator or a pipe cannot.
    with tempfile.TemporaryFile() as copy:
        note, table = "", as_batches(prompts)
        if table and not has_paths(table[1], attach):
            name, input_format = table[0], "arrow"
            write_batches(table[1], copy, name)
        elif hasattr(prompts, "read"):
            while piece := prompts.read(1 << 20):
                copy.write(piece.encode() if isinstance(piece, str) else piece)
            name = Path(str(getattr(prompts, "name", "the file"))).name
        else:
            name, note, rows = (table[0], "", rows_in(table[1])) if table else _rows_of(prompts, "sample" in reading)
            copy.writelines(_line_of(row, number, name, attach) for number, row in enumerate(rows))
            input_format = "jsonl"
        if copy.tell() == 0:
            raise Refused(f"{name} is empty. Give it at least one prompt.")
        copy.flush()
        return send_file(link, copy, name + note, input_format) | fields


def _rows_of(prompts: Any, is_sampled: bool) -> tuple[str, str, Iterable[Any]]:
    """What messages call the prompts, a note on their index, and their rows."""
    if (pandas := sys.modules.get("pandas")) and isinstance(prompts, (pandas.DataFrame, pandas.Series)):
        is_series = isinstance(prompts, pandas.Series)
        index, rows = frame_rows(prompts.to_frame("prompt") if is_series else prompts, is_sampled)
        return "the Series" if is_series else "the DataFrame", index.note(), rows
    if datasets := sys.modules.get("datasets"):
        if isinstance(prompts, (datasets.DatasetDict, datasets.IterableDatasetDict)):
            raise Refused(f"the dataset has splits: {', '.join(map(str, prompts))}. Pass one, as in dataset['test'].")
        if isinstance(prompts, datasets.IterableDataset):
            return "the Dataset", "", prompts.with_format(None)
    if isinstance(prompts, Mapping):
        return "the dict", "", _mapping_rows(prompts)
    if isinstance(prompts, (bytes, bytearray)) or not isinstance(prompts, Iterable):
        raise Refused(f"prompts cannot be {type(prompts).__name__}. Pass a list, a DataFrame, a Dataset or a path.")
    return "the list", "", prompts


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


def _line_of(row: Any, number: int, name: str, attach: Collection[str]) -> bytes:
    if is_image(row):
        raise Refused(f"{name}, row {number}: a picture needs a column. Pass dicts, and name their key in `attach`.")
    try:
        value = plain_row(row, attach)
    except TypeError as error:
        raise Refused(f"{name}, row {number}: {error}. Fix that, or leave it out.") from None
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = {"messages": value}
    if not isinstance(value, (str, dict)):
        found = "missing" if value is None else f"of type {type(row).__name__}"
        raise Refused(f"{name}, row {number}: the prompt is {found}. Give a string, a dict or a list of messages.")
    return json.dumps(value).encode() + b"\n"
