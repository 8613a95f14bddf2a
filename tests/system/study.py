"""A researcher's folder: prompts.jsonl, a copy of study_engine.py as engine.py, and the results in out/."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

from harness import read_lines

ENGINE = shlex.join([sys.executable, "-IS", "engine.py"])


def tally_in(text):
    """(kept, changed, new, gone), as an update says them."""
    [counts] = re.findall(r"(\d+) kept, (\d+) changed, (\d+) new, (\d+) gone", text)
    return tuple(map(int, counts))


def column(results, key):
    return [result[key] for result in results]


class Study:
    def __init__(self, herd, *rows):
        self.herd, self.folder = herd, herd.folder
        self.engine = ["--command", ENGINE]
        shutil.copy(Path(__file__).with_name("study_engine.py"), self.folder / "engine.py")
        self.write(*rows)

    def write(self, *rows):
        """A row is a prompt, or an object with one."""
        lines = (json.dumps({"prompt": row} if isinstance(row, str) else row) + "\n" for row in rows)
        self.herd.write("prompts.jsonl", "".join(lines))

    def edit_engine(self, old='"first"', new='"second"'):
        source = (self.folder / "engine.py").read_text()
        assert old in source
        self.herd.write("engine.py", source.replace(old, new))

    def add_to_engine(self, statement):
        """It runs before the engine says that it is ready."""
        self.edit_engine("# Tests add lines here.", statement)

    def command(self, *options, out="out"):
        return ["run", "prompts.jsonl", *self.engine, "--out", out, *options]

    def run(self, *options, out="out"):
        """Returns the results. `said` then has what the command printed."""
        finished = self.herd.cli(*self.command(*options, out=out))
        self.said = finished.stdout + finished.stderr
        return self.results(out)

    def update(self, *options):
        """Returns the tally."""
        self.run("--update", *options)
        return tally_in(self.said)

    def refusal(self, *options, out="out"):
        return self.herd.refusal(*self.command(*options, out=out))

    def results(self, out="out"):
        return read_lines(self.folder / out / "results.jsonl")

    def versions(self):
        """Of the engine that gave each answer."""
        return [result["text"] and json.loads(result["text"])[0] for result in self.results()]

    def manifest(self, out="out"):
        return json.loads((self.folder / out / "manifest.json").read_text())

    def take_seen(self):
        """The answers that the engine has begun since the last call."""
        path = self.folder / "seen.jsonl"
        seen = read_lines(path) if path.exists() else []
        path.unlink(missing_ok=True)
        return seen

    def take_seen_prompts(self):
        return sorted(json.loads(answer)[1] for answer in self.take_seen())
