"""Sends files, folders and addresses on the Hub. Each function returns the fields that name the upload."""

from __future__ import annotations

import hashlib
import io
import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from .data_files import CHOICE_LISTING, FOLDER_LISTING, files_named, is_picture
from .errors import NotFound, Refused
from .link import Json, Link
from .progress import showing_download

_MOST_SHARDS = 10_000


def send_file(link: Link, file: IO[bytes], name: str, format: str | None) -> Json:
    query = {"name": _as_text(name), "format": format}
    return {"upload": link.send("POST", "/uploads", query=query, content=file, is_slow=True).json()["id"]}


def fetch_from_hub(link: Link, url: str, format: str | None) -> Json:
    with showing_download(link, url):
        return {"upload": link.post("/uploads/hub", {"url": url, "format": format}, is_slow=True)["id"]}


def send_paths(link: Link, paths: Sequence[str | os.PathLike[str]], format: str | None, attaches: bool) -> Json:
    folder = len(paths) == 1 and os.path.isdir(os.path.expanduser(paths[0])) and Path(paths[0]).expanduser()
    for path in paths:
        if not os.path.exists(os.path.expanduser(path)):
            mend = "Check the path, or put a single prompt in a list."
            raise NotFound(f"there is no prompt file {os.fspath(path)[:200]!r}. {mend}")
    files = files_named(paths, format is not None, attaches)
    if format is None and all(map(is_picture, files)):
        return _send_pictures(link, files, Path(os.path.abspath(folder)) if folder else None)
    if len(files) > _MOST_SHARDS:
        raise Refused(f"these are {len(files):,} files, and one submission takes {_MOST_SHARDS:,}. Append the rest.")
    is_one_folder = len({file.parent for file in files}) == 1
    ids = [_send_path(link, file, file.name if is_one_folder else str(file), format)["upload"] for file in files]
    if len(ids) > 1:
        name = os.path.basename(os.path.abspath(folder)) if folder else f"{files[0].name} and {len(files) - 1} more"
        ids = [link.post("/uploads/join", {"uploads": ids, "name": _as_text(name)}, is_slow=True)["id"]]
    # The paths of attachments are relative to this one's folder.
    has_path = is_one_folder and files[0].is_file() and _as_text(files[0]) == str(files[0])
    return {"upload": ids[0]} | ({"path": str(files[0])} if has_path else {})


def _send_path(link: Link, path: Path, name: str, format: str | None) -> Json:
    with _open(path) as file:
        if path.is_file():
            return send_file(link, file, name, format)
        # A copy can be sent again after the server's restart, and a pipe cannot.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.flush()
            return send_file(link, copy, name, format)


def _send_pictures(link: Link, pictures: list[Path], named_folder: Path | None) -> Json:
    folder = named_folder or Path(os.path.commonpath([picture.parent for picture in pictures]))
    listing, digest = io.BytesIO(), hashlib.sha256()
    for picture in pictures:
        name = str(picture.relative_to(folder))
        listing.write(json.dumps({"id": name, "file": name, "name": picture.stem}).encode() + b"\n")
        if not picture.is_file():
            raise NotFound(f"there is no picture '{picture}'. Check the path.")
        with _open(picture) as file:
            while piece := file.read(1 << 20):
                digest.update(piece)
    # With the digest in its name, this is another upload once a picture has changed.
    fields = send_file(link, listing, f"the listing of {folder.name} ({digest.hexdigest()[:12]})", "jsonl")
    return fields | {"path": str(folder / (FOLDER_LISTING if named_folder else CHOICE_LISTING)), "attach": ["file"]}


def _open(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise Refused(f"cannot read '{path}': {error.strerror}. Name a prompt file.") from None


def _as_text(name: str | Path) -> str:
    return str(name).encode(errors="replace").decode()
