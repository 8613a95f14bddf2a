"""Which files a folder or a list of paths stands for. The rules are those of the command line."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from .errors import Refused
from .progress import note

# A listing of pictures lies nowhere. On record it has one of these names, in the folder of the pictures.
FOLDER_LISTING = ".all-pictures.jsonl"
CHOICE_LISTING = ".chosen-pictures.jsonl"

_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
_FORMAT = re.compile(r"\.(txt|csv|tsv|tab|json|jsonl|ndjson|xlsx|xlsm|pq|parquet|arrow|feather|ipc)(\.gz|\.zstd?)?$")
_NOT_DATA = re.compile(r"[._].*|(readme|licen[cs]e)(\.[^.]*)?|(dataset_infos?|state)\.json")
_SPLIT = re.compile(r"(.+)-\d+-of-|(train|test|validation|valid|val|dev)[-_.]")


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in _PICTURE_ENDINGS


def files_named(paths: Iterable[str | os.PathLike[str]], any_ending: bool, attaches: bool) -> list[Path]:
    """Absolute paths. `any_ending` is for a format that was given, and `attaches` for a table beside its pictures."""
    files: dict[Path, None] = {}
    for given in paths:
        path = Path(os.path.abspath(os.path.expanduser(given)))
        try:
            found = _saved_parts(path) or _shards_or_pictures(path, any_ending, attaches) if path.is_dir() else [path]
        except OSError as error:
            raise Refused(f"cannot read '{error.filename}': {error.strerror}. Check its permissions.") from None
        for file in found:
            if file in files:
                raise Refused(f"'{file}' is named twice. Name it once; `repeat` runs each prompt several times.")
            files[file] = None
    return list(files)


def _saved_parts(folder: Path) -> list[Path]:
    """Empty unless `datasets` saved a Dataset there."""
    if (folder / "dataset_dict.json").exists():
        splits = ", ".join(sorted(path.name for path in folder.iterdir() if path.is_dir()))
        raise Refused(f"'{folder}' is a DatasetDict with the splits {splits}. Name the folder of one.")
    if not (folder / "state.json").exists() or not (folder / "dataset_info.json").exists():
        return []
    try:
        listed = json.loads((folder / "state.json").read_bytes())["_data_files"]
        return [folder / Path(entry["filename"]).name for entry in listed]
    except (ValueError, LookupError, TypeError):
        raise Refused(f"{folder / 'state.json'} lists no files of data. Save the data set again.") from None


def _shards_or_pictures(folder: Path, any_ending: bool, attaches: bool) -> list[Path]:
    entries = _in_order(path for path in folder.iterdir() if not _NOT_DATA.fullmatch(path.name.lower()))
    files = [path for path in entries if not path.is_dir()]
    shards = [path for path in files if _FORMAT.search(path.name.lower())] or (files if any_ending else [])
    if not shards:
        return _pictures_below(folder)
    mend = "Pass the files to read as a list of Paths."
    if not attaches and any(map(is_picture, files)):
        raise Refused(f"'{folder}' holds both pictures and files of prompts, such as {shards[0].name}. {mend}")
    if len(formats := {found[1] for path in shards if (found := _FORMAT.search(path.name.lower()))}) > 1:
        raise Refused(f"'{folder}' holds files of several formats: {', '.join(sorted(formats))}. {mend}")
    if len(splits := {found[1] or found[2] for path in shards if (found := _SPLIT.match(path.name))}) > 1:
        raise Refused(f"'{folder}' holds the splits {', '.join(sorted(splits))}. {mend}")
    if not attaches and len(files) < len(entries):
        note(f"Note: the folders in {folder} were not read.")
    return shards


def _pictures_below(folder: Path) -> list[Path]:
    def give_up(error: OSError) -> None:
        raise error

    pictures: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=give_up):
        folders[:] = [name for name in folders if not name.startswith(".")]
        pictures += filter(is_picture, (Path(parent, name) for name in names if not name.startswith(".")))
    if not pictures:
        raise Refused(
            f"'{folder}' is a folder with no pictures, and no files with an ending such as .parquet, .jsonl or .csv. "
            "Name a file, or pass `input_format`."
        )
    return _in_order(pictures)


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """Sorts "part-2" before "part-10"."""
    return sorted(paths, key=lambda path: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(30), str(path)), path))
