"""The manual's pages, and their blocks of code. docs/contributing.md describes the marks."""

import re
from dataclasses import dataclass

from harness import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
COOKBOOK = "docs/cookbook.md"
FENCE = re.compile(r"(?:^ *<!-- ([a-z ]+): (.+) -->\n)?^( *)```(\w*)\n((?s:.*?))^\3```$", re.M)


@dataclass
class Block:
    place: str
    language: str
    text: str
    mark: str | None
    value: str | None

    @property
    def schedulers(self):
        return self.value.split() if self.mark == "on" else []


def blocks_of(page):
    text = (ROOT / page).read_text()
    found = list(FENCE.finditer(text))
    assert 2 * len(found) == len(re.findall(r"^[ >]*(?:```|~~~)", text, re.M)), f"{page} has a fence of another form"
    return [
        Block(f"{page}:{text.count(chr(10), 0, match.start(4)) + 1}", match[4], match[5], match[1], match[2])
        for match in found
    ]


def prose_of(path):
    return FENCE.sub("", path.read_text())
