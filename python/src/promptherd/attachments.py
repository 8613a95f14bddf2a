"""The files and pictures of a row, as the data URLs that an upload carries."""

from __future__ import annotations

import base64
import io
import mimetypes
import os
import stat
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .values import plain

_LARGEST_FILE = 20 << 20
_PROMPT_KEYS = {"prompt", "messages", "attachments", "id", "seed", "params", "meta"}


def plain_row(row: Any, attach: Collection[str]) -> Any:
    """As `plain`, with the files of the columns `attach` and of a conversation read in."""
    if _is_chat(row):
        row = {"messages": row}
    if isinstance(row, str) and "attachments" in attach:
        row = {"prompt": row}
    if not isinstance(row, Mapping):
        return plain(row)
    row = dict(row)
    # The server looks for an attached column in the first row.
    if "attachments" in attach:
        row.setdefault("attachments", None)
    for name, cell in row.items():
        if not attach and type(cell) in (str, int, float):
            continue
        try:
            if _is_among(name, attach):
                row[name] = _plain_files(cell)
            elif _is_chat(cell):
                row[name] = [_with_pictures(message) for message in cell]
            elif any(is_image(item) or isinstance(item, bytes) for item in _items_of(cell)):
                raise TypeError(f"a value of type {type(cell).__name__} cannot be sent unless `attach` names it")
        except TypeError as error:
            raise TypeError(f"in '{name}', {error}") from None
    return plain(row)


def has_attachments(row: Any) -> bool:
    """Whether it is a prompt object with files. In a row with columns of a user's, "attachments" may be data."""
    if not isinstance(row, Mapping) or row.get("attachments") is None:
        return False
    return row.keys() <= _PROMPT_KEYS or any(map(_is_file_object, _items_of(row["attachments"])))


def is_image(value: Any) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def contents_in(value: Any) -> Iterator[bytes]:
    """Of each data URL in a part of a plain row."""
    if isinstance(value, str) and value.startswith("data:") and ";base64," in value[:200]:
        yield base64.b64decode(value.partition(",")[2])
    elif isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from contents_in(item)


def _is_file_object(value: Any) -> bool:
    return is_image(value) or isinstance(value, (bytes, os.PathLike))


def _is_list(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    is_array = numpy is not None and isinstance(value, numpy.ndarray) and value.ndim == 1 and value.dtype.kind in "OU"
    return is_array or isinstance(value, (list, tuple))


def _items_of(cell: Any) -> Any:
    return cell if _is_list(cell) else [cell]


def _is_chat(value: Any) -> bool:
    return _is_list(value) and len(value) > 0 and isinstance(value[0], Mapping) and "role" in value[0]


def _is_among(name: Any, attach: Collection[str]) -> bool:
    return any(str(name).lower() == column.lower() for column in attach)


def _plain_files(cell: Any) -> Any:
    return [_plain_file(item) for item in cell] if _is_list(cell) else _plain_file(cell)


def _plain_file(value: Any) -> Any:
    """What is no file is left to the server, which says what it takes."""
    name = None
    if isinstance(value, Mapping) and value.keys() <= {"bytes", "path"}:
        name = plain(value.get("path"))
        value = value.get("bytes") or name
    if is_image(value):
        name, value = "image.png", _encoded(value)
    elif isinstance(value, (str, os.PathLike)) and str(value) and not str(value).startswith("data:"):
        name, value = os.fspath(value), _read(value)
    if isinstance(value, (bytes, bytearray)):
        media_type = mimetypes.guess_type(name or "")[0] or "application/octet-stream"
        value = f"data:{media_type};base64,{base64.b64encode(value).decode()}"
    return value if name is None else {"bytes": value, "path": name}


def _read(path: str | os.PathLike[str]) -> bytes:
    try:
        facts = os.stat(os.path.expanduser(path))
        if not stat.S_ISREG(facts.st_mode):
            raise TypeError(f"'{path}' is not a regular file")
        if facts.st_size > _LARGEST_FILE:
            raise TypeError(f"'{path}' is larger than the 20 MiB that an attachment may have")
        with open(os.path.expanduser(path), "rb") as file:
            return file.read()
    except (OSError, ValueError) as error:
        raise TypeError(f"cannot read {os.fspath(path)[:200]!r}: {getattr(error, 'strerror', error)}") from None


def _encoded(image: Any) -> bytes:
    """As PNG, which loses nothing. It is turned upright, since its EXIF tags stay behind."""
    from PIL import ImageOps

    content = io.BytesIO()
    try:
        upright = ImageOps.exif_transpose(image)
        (upright.convert("RGB") if image.mode in ("CMYK", "YCbCr", "HSV") else upright).save(content, "png")
    except (OSError, ValueError) as error:
        raise TypeError(f"the image cannot be saved as PNG: {error}") from None
    return content.getvalue()


def _with_pictures(message: Any) -> Any:
    if not isinstance(message, Mapping) or not _is_list(message.get("content")):
        return message
    return {**message, "content": [_plain_part(part) for part in message["content"]]}


def _plain_part(part: Any) -> Any:
    """Takes OpenAI's parts, those of transformers, and a bare text, picture or path."""
    if isinstance(part, str):
        return {"type": "text", "text": part}
    picture = part
    if isinstance(part, Mapping):
        picture = part.get("image_url", part.get("url"))
        if isinstance(picture, Mapping):
            picture = picture.get("url")
        if picture is None:
            picture = part.get("image", part.get("path")) if part.get("type") == "image" else None
        elif isinstance(picture, str):
            return part
    if picture is None:
        return part
    file = _plain_file(picture)
    return {"type": "image_url", "image_url": {"url": file.get("bytes") if isinstance(file, dict) else file}}
