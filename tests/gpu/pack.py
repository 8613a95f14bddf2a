"""Takes the check to a machine that has no network, and none of the project's environment."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACK = ROOT / "pack"  # Only a folder that --pack made has it.
ARCHIVE = "dependencies.tar.xz"
CRATE = "worker/engine/crate"
MOST_BYTES = 45_000_000

# The libraries of the engine and of its tests, by their names in conda-forge.
LIBRARIES = [
    "fmt",
    "gtest",
    "libjpeg-turbo",
    "libpng",
    "libwebp-base",
    "libzlib",
    "nlohmann_json",
    "zlib",
]
# What the tests import beside PyTorch, transformers and sentence-transformers, and what that needs in turn.
PURE_WHEELS = [
    *["diffusers", "importlib_metadata", "zipp"],
    *["pytest", "pytest-xdist", "execnet", "iniconfig", "pluggy", "pygments"],
    *["requests", "certifi", "charset-normalizer", "idna", "urllib3"],
]
# Later versions of jsonschema need a module that is compiled for one version of Python.
OLDER_WHEELS = ["jsonschema==4.17.3", "pyrsistent==0.20.0", "attrs==25.3.0"]


def copy_sources(folder: Path) -> None:
    listing = subprocess.check_output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT)
    for name in os.fsdecode(listing).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)


def add_libraries(archive: tarfile.TarFile, environment: Path) -> None:
    for package in LIBRARIES:
        (record,) = environment.glob(f"conda-meta/{package}-[0-9]*.json")
        for name in json.loads(record.read_text())["files"]:
            if name.startswith(("include/", "lib/", "share/cmake/")) and not name.endswith(".a"):
                archive.add(environment / name, f"libraries/{name}")


def add_programs(archive: tarfile.TarFile) -> None:
    """The server and the worker with their own libraries, as the small archive has them."""
    subprocess.run([ROOT / "run", "build", "promptherd", "promptherd-worker"], check=True)
    with tempfile.TemporaryDirectory() as tree:
        settings = ["-DPROMPTHERD_BUNDLE=ON", "-DCMAKE_INSTALL_COMPONENT=server", f"-DCMAKE_INSTALL_PREFIX={tree}"]
        install = ["cmake", *settings, "-P", ROOT / "build/cmake_install.cmake"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        archive.add(tree, "programs")


def add_crate(archive: tarfile.TarFile) -> None:
    """The engine's Rust library, less the three quarters that its C interface never reaches."""
    words = {
        word for header in (ROOT / CRATE).glob("*.hpp") for word in re.findall(r"\w+_\w+(?=\()", header.read_text())
    }
    with tempfile.TemporaryDirectory() as folder:
        for command in [
            [ROOT / "scripts/cargo", CRATE, "library", f"{folder}/whole"],
            ["ld", "-r", "--gc-sections", *(f"-u{word}" for word in words), "whole/liblanguage.a", "-o", "language.o"],
            ["strip", "--strip-unneeded", "--remove-section=.llvm*", "language.o"],
            ["ar", "rcs", "liblanguage.a", "language.o"],
        ]:
            subprocess.run(command, cwd=folder, check=True)
        archive.add(f"{folder}/liblanguage.a", "crates/language/liblanguage.a")
        archive.add(f"{folder}/whole/licences", "crates/language/licences")


def add_wheels(archive: tarfile.TarFile) -> None:
    """Unpacked, since together they compress better."""
    pinned = [f"{name}=={importlib.metadata.version(name)}" for name in PURE_WHEELS] + OLDER_WHEELS
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--platform=any"]
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, "-m", "pip", "download", *options, "--dest", folder, *pinned], check=True)
        for wheel in list(Path(folder).glob("*.whl")):
            with zipfile.ZipFile(wheel) as files:
                files.extractall(f"{folder}/python")
        archive.add(f"{folder}/python", "python")


def gather(folder: Path) -> None:
    if not (environment := os.environ.get("PROMPTHERD_ENVIRONMENT")):
        sys.exit("gpu-check: --pack takes the libraries from the project's environment. Put `./run exec` before it.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        sys.exit(f"gpu-check: {folder} exists, and is no empty folder. Remove it, or name another.")
    copy_sources(folder)
    (pack := folder / PACK.name).mkdir()
    with tarfile.open(pack / ARCHIVE, "w:xz") as archive:
        add_wheels(archive)
        add_crate(archive)
        add_libraries(archive, Path(environment))
        add_programs(archive)
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    if size > MOST_BYTES:
        sys.exit(f"gpu-check: {folder} has {size / 1e6:.1f} MB, and should have at most {MOST_BYTES / 1e6:.0f}.")
    print(f"Packed {size / 1e6:.1f} MB. Copy {folder} to the machine with the GPU, and run scripts/gpu-check in it.")


def unpack(folder: Path) -> None:
    """Makes crates/, libraries/, programs/ and python/ in `folder`."""
    if folder.exists():
        return
    unfinished = folder.with_suffix(".part")
    shutil.rmtree(unfinished, ignore_errors=True)
    with tarfile.open(PACK / ARCHIVE) as archive:
        archive.extractall(unfinished, filter="data")
    # GoogleTest needs a newer one than the machine may have.
    (unfinished / "libraries/lib/libstdc++.so.6").symlink_to("../../programs/lib/libstdc++.so.6")
    unfinished.rename(folder)
