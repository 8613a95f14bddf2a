"""The blocks of the manual that need a scheduler, as a newcomer types them on a cluster that has only that one."""

import contextlib
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from PIL import Image

from cluster.schedulers import SCHEDULERS
from harness import BIN, ROOT, read_lines
from manual.examples import CATS, make_hub
from manual.pages import PAGES, blocks_of
from manual.reader import Reader

CASES = [
    pytest.param(page, name, marks=pytest.mark.xdist_group(name))
    for name in SCHEDULERS
    for page in PAGES
    if any(name in block.schedulers for block in blocks_of(page))
]
# The testbed's GPUs are pretend, so the pool that `init` writes gets one more line.
PROMPTHERD = f"""#!/bin/bash
[[ $1 == init ]] || exec {BIN}/promptherd "$@"
{BIN}/promptherd "$@" && sed -i '/^scheduler/a device = "cpu"' ~/.local/state/promptherd/promptherd.toml
"""


@pytest.fixture(scope="module")
def hub():
    return make_hub(Path(tempfile.mkdtemp(dir=ROOT / "work")))


def path_without_other_schedulers(name):
    """One folder of links, since two of the schedulers are in /usr/bin."""
    folder = Path(tempfile.mkdtemp(dir=ROOT / "work"))
    folder.chmod(0o755)
    (folder / "promptherd").write_text(PROMPTHERD)
    (folder / "promptherd").chmod(0o755)
    own = SCHEDULERS[name].submitter
    taken = {"promptherd"} | {other.submitter for other in SCHEDULERS.values() if other.submitter != own}
    sources = [Path(shutil.which("condor_submit")).parent, Path("/usr/bin")]
    if name == "pbs":
        sources.insert(0, Path(os.environ["TESTBED_PBS_BIN"]))
        taken.add("qconf")
    for source in sources:
        for program in source.iterdir():
            if program.name not in taken and not program.name.startswith("python"):
                (folder / program.name).symlink_to(program)
                taken.add(program.name)
    return f"{folder}:{os.path.dirname(shutil.which('python'))}"


@pytest.mark.parametrize(("page", "name"), CASES)
def test_the_page_does_what_it_shows(herd, hub, page, name):
    blocks = [block for block in blocks_of(page) if name in block.schedulers or block.mark == "file"]
    with contextlib.closing(Reader(herd, hub)) as reader:
        herd.env["PATH"] = path_without_other_schedulers(name)
        if not any("promptherd init" in block.text for block in blocks):
            reader.bash("promptherd init")
        for block in blocks:
            reader.follow(block)
        if page == "README.md":
            assert reader.python("print(list(cats.state))") == str(["done"] * CATS)
            assert [Image.open(file).size for file in herd.folder.glob("cats/*.png")] == [(64, 64)] * CATS

    results = [result for file in herd.folder.glob("*/results.jsonl") for result in read_lines(file)]
    assert {result["state"] for result in results} == {"done"}
    assert {job["scheduler"] for job in json.loads(herd.cli("jobs", "--json").stdout)} == {name}
