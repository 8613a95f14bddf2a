"""The licences of what a tree carries, from conda's, npm's and Cargo's own records."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass
class Notice:
    title: str
    licence: str
    source: str
    carried: str
    texts: list[Path]


def read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def licence_texts(environment: Path, package: dict[str, Any]) -> list[Path]:
    info = Path(package["extracted_package_dir"], "info")
    if not info.is_dir():
        print(f"Warning: {info} is gone, so the notices only name the licence of {package['name']}.", file=sys.stderr)
    installed = [environment / file for file in package["files"] if file.startswith("share/licenses/")]
    return [file for file in sorted(info.glob("licenses/**/*")) + installed if file.is_file()]


def conda_notices(environment: Path, libraries: list[Path], compiled_in: list[str]) -> list[Notice]:
    packages = {record["name"]: record for record in map(read_json, sorted(environment.glob("conda-meta/*.json")))}
    owners = {file: name for name, package in packages.items() for file in package["files"]}
    carried: dict[str, list[str]] = {name: [] for name in compiled_in}
    for library in libraries:
        file = os.path.relpath(library.resolve(), environment.resolve())
        carried.setdefault(owners[file], []).append(f"lib/{library.name}")

    notices = []
    for name, files in sorted(carried.items()):
        package = packages[name]
        # MKL keeps its licence in a package of its own.
        holders = [name, *(need.split()[0] for need in package["depends"] if need.split()[0].endswith("-license"))]
        about = Path(package["extracted_package_dir"], "info/about.json")
        notices.append(
            Notice(
                title=f"{name} {package['version']} (conda-forge build {package['build']})",
                licence=package["license"],
                source=read_json(about).get("home", "") if about.exists() else "",
                carried=", ".join(files) or "compiled in",
                texts=[text for holder in holders for text in licence_texts(environment, packages[holder])],
            )
        )
    return notices


def npm_notices(folder: Path) -> list[Notice]:
    notices = []
    for place, entry in read_json(folder / "package-lock.json")["packages"].items():
        if not place or entry.get("dev") or entry.get("devOptional"):
            continue
        package = read_json(folder / place / "package.json")
        notices.append(
            Notice(
                title=f"{package['name']} {package['version']} (npm)",
                licence=package["license"],
                source=package.get("homepage", ""),
                carried="compiled into the dashboard",
                texts=[
                    file for file in sorted((folder / place).iterdir()) if re.match("(?i)licen[cs]e|notice", file.name)
                ],
            )
        )
    return notices


def crate_notices(folder: Path) -> list[Notice]:
    """Of a folder that scripts/cargo has filled."""
    notices = []
    for crate in sorted(folder.iterdir()):
        licence, source = (crate / "about").read_text().strip().split("|")
        texts = [file for file in sorted(crate.iterdir()) if file.name != "about"]
        notices.append(Notice(f"{crate.name} (Rust crate)", licence, source, "compiled in", texts))
    return notices


def write_notices(file: Path, programs: list[str], notices: list[Notice]) -> None:
    parts = [f"The work of others that comes with {' and '.join(programs)}. Each keeps its own licence.\n"]
    for notice in notices:
        facts = {"Licence": notice.licence, "Source": notice.source, "Carried": notice.carried}
        parts.append("=" * 80 + f"\n{notice.title}\n" + "".join(f"{k}: {v}\n" for k, v in facts.items() if v))
        parts += dict.fromkeys(text.read_text("utf-8", errors="replace").strip() + "\n" for text in notice.texts)
    file.write_text("\n".join(parts), "utf-8")
    file.chmod(0o644)
