"""Finds the libraries that programs need, and copies them."""

import json
import mmap
import os
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatch
from pathlib import Path

RULES = json.loads((Path(__file__).parents[2] / "server/fleet/libraries.json").read_text())

# conda writes its prefix into OpenSSL, libcurl, Kerberos and libxml2, as the place of their settings and plug-ins.
# On another machine any user might make that folder. Only root can make this one.
NOWHERE = b"/nonexistent"


def needed_by(file: Path) -> list[str]:
    listing = subprocess.check_output(["readelf", "--dynamic", file], text=True, env=os.environ | {"LC_ALL": "C"})
    return re.findall(r"\(NEEDED\).*\[(.+)\]", listing)


def opened_by(library: Path) -> list[str]:
    patterns = [one for opener, some in RULES["opened_by"].items() if fnmatch(library.name, opener) for one in some]
    return [file.name for pattern in patterns for file in library.parent.glob(pattern)]


def find_libraries(programs: list[Path], folder: Path) -> list[Path]:
    """Each is in `folder`, under the name by which it is asked for. ldd would list a file with two names only once."""
    found: set[Path] = set()
    waiting = list(programs)
    while waiting:
        user = waiting.pop()
        for name in needed_by(user) + opened_by(user):
            library = folder / name
            if library in found or any(fnmatch(name, pattern) for pattern in RULES["of_the_node"]):
                continue
            if not library.exists():
                sys.exit(f"{user.name} needs {name}, which is not in {folder}. Remove build/, and build again.")
            found.add(library)
            waiting.append(library)
    return sorted(found)


def forget_prefix(file: Path, prefix: bytes) -> None:
    """Each C string that names the prefix gets shorter, and is padded to its old length."""
    with file.open("r+b") as opened, mmap.mmap(opened.fileno(), 0) as content:
        while (start := content.find(prefix)) >= 0:
            end = content.find(b"\0", start)
            content[start:end] = content[start:end].replace(prefix, NOWHERE[: len(prefix)]).ljust(end - start, b"\0")


def copy_libraries(libraries: list[Path], environment: Path, folder: Path) -> None:
    """They are plain files, but for a second name of one."""
    folder.mkdir(parents=True, exist_ok=True)
    copies: dict[Path, str] = {}
    for library in libraries:
        copy = folder / library.name
        copy.unlink(missing_ok=True)
        first = copies.setdefault(library.resolve(), library.name)
        if first != library.name:
            copy.symlink_to(first)
        else:
            shutil.copyfile(library, copy)
            copy.chmod(0o755)
            forget_prefix(copy, bytes(environment))
