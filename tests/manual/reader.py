"""Does what a page says, block by block, as its reader would."""

import json
import os
import re
import subprocess
import sys

from harness import BIN, ROOT
from manual.examples import lay_out


def shape_of(output):
    """Of each line, the keys of its JSON or else its first word."""
    return [list(json.loads(line)) if line[0] == "{" else line.split()[0] for line in output.splitlines() if line]


class Reader:
    def __init__(self, herd, hub):
        self.herd = herd
        self.kernel = None
        lay_out(herd.folder, hub)
        herd.home = herd.folder / ".local/state/promptherd"
        herd.env = {name: value for name, value in herd.env.items() if not name.startswith(("XDG_", "HF_"))}
        herd.env |= {
            "HOME": str(herd.folder),
            "PATH": f"{BIN}:{herd.env['PATH']}",
            "PYTHONPATH": f"{ROOT}/python/src:{ROOT}/tests",
            "HF_HUB_CACHE": str(hub),
            "HF_HUB_OFFLINE": "1",
            "OMP_NUM_THREADS": "1",
        }

    def follow(self, block):
        marked = {"file": self.save, "prompts": self.read_prompts, "same as": self.compare, "not run": lambda _: None}
        plain = {"sh": self.sh, "console": self.console, "python": self.cell, "toml": self.settings}
        action = plain.get(block.language) if block.mark in (None, "on") else marked.get(block.mark)
        assert action, f"{block.place} was not run. Mark it as docs/contributing.md says."
        try:
            action(block)
        except AssertionError as error:
            raise AssertionError(f"{block.place}:\n{block.text}\n{error}") from None

    def close(self):
        if self.kernel:
            self.kernel.communicate(timeout=60)

    def bash(self, script):
        return self.herd.shell("bash", "-euo", "pipefail", "-c", script)

    def python(self, code):
        """Runs it in one interpreter for the whole page, like a notebook's."""
        if not self.kernel:
            loop = "import json, sys\nfor _ in sys.stdin: exec(json.loads(_)); print('\\nran', flush=True)"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            place = {"cwd": self.herd.folder, "env": self.herd.env} | self.herd.become
            self.kernel = subprocess.Popen([sys.executable, "-c", loop], **pipes, **place)
        print(json.dumps(code), file=self.kernel.stdin, flush=True)
        printed = ""
        while (line := self.kernel.stdout.readline()) != "ran\n":
            assert line, printed
            printed += line
        return printed.strip()

    def sh(self, block):
        self.bash(block.text)

    def cell(self, block):
        self.python(block.text)

    def console(self, block):
        steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text, re.M)
        assert steps
        for command, shown in steps:
            printed = self.bash(command)
            assert shape_of(printed) == shape_of(shown), printed

    def settings(self, block):
        """In a home of its own. A pool's container is shown without the pool."""
        home = self.herd.folder / f"home-{os.path.basename(block.place)}"
        home.mkdir()
        pool = "[pools.gpu]\nscheduler = 'slurm'\n" if block.text.startswith("[pools.gpu.container]") else ""
        (home / "promptherd.toml").write_text(pool + re.sub(r"(?<=127\.0\.0\.1:)\d+", "0", block.text))
        self.herd.cli("list", "--home", home)

    def save(self, block):
        self.herd.write(block.value, block.text)

    def read_prompts(self, block):
        self.herd.write(block.value, json.dumps(json.loads(block.text)) if block.language == "json" else block.text)
        self.herd.cli("run", block.value, "--dry-run")

    def compare(self, block):
        assert block.text in (ROOT / block.value).read_text()
