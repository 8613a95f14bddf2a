"""What the pages point at is there."""

import re

import pytest

from harness import ROOT, Herd
from manual.pages import PAGES, prose_of


def anchors_of(path):
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(path):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(path))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


@pytest.mark.parametrize("page", [*PAGES, "deploy/README.md", "tests/testbed/README.md"])
def test_every_link_and_path_leads_somewhere(page):
    path = ROOT / page
    for link in links_of(path):
        file, _, anchor = link.partition("#")
        target = path.parent / file if file else path
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link
    folders = "cmake|common|deploy|examples|scripts|server|tests|web|worker"
    for name in re.findall(rf"[` ]((?:{folders})/[\w./-]*)[` ]", path.read_text()):
        assert (ROOT / name).exists(), name


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= set(links_of(ROOT / "README.md"))


def test_every_command_is_in_the_table_of_commands(tmp_path):
    commands = re.findall(r"^  ([a-z]+)  ", Herd(tmp_path).cli("--help").stdout, re.M)
    table = "".join(re.findall(r"^\| `.*?` \|", (ROOT / "docs/command-line.md").read_text(), re.M))
    assert len(commands) > 20
    assert [command for command in commands if not re.search(rf"`{command}\b", table)] == []


def test_the_architecture_page_has_each_target_in_its_folder():
    declared = {
        (f"{file.parent.relative_to(ROOT)}/", target)
        for top in ("cli", "common", "server", "worker")
        for file in (ROOT / top).rglob("CMakeLists.txt")
        for target in re.findall(r"^ *(?:promptherd_crate|(?:promptherd|add)_library)\((\w+)", file.read_text(), re.M)
    }
    rows = re.findall(r"^\| `([\w/]+/)` \| (`.*?`) \|", (ROOT / "docs/architecture.md").read_text(), re.M)
    # One file declares all of common's.
    shown = {
        (re.sub(r"^common/.*", "common/", folder), target)
        for folder, targets in rows
        for target in re.findall(r"\w+", targets)
    }
    assert shown == declared
