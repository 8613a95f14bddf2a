"""Only a table's owner writes it. docs/architecture.md names the owners, and this holds the sources to that."""

import re
import sqlite3

import pytest

from harness import ROOT

WRITE = re.compile(r"\b(?:(?:INSERT|REPLACE)(?: OR [A-Z]+)? INTO|(?<!DO )UPDATE(?: OR [A-Z]+)?|DELETE FROM)\s+(\S+)")
SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE FROM|PRAGMA)\s")


def sources(folder):
    """Each file's text, with neighbouring string literals joined."""
    for path in sorted((ROOT / folder).rglob("*.[ch]pp")):
        yield path.relative_to(ROOT), re.sub(r'"\s+"', "", path.read_text())


@pytest.fixture(scope="module")
def owners():
    section = (ROOT / "docs/architecture.md").read_text().partition("| Owner | Tables |")[2].partition("\n\n")[0]
    rows = [re.findall("`(.*?)`", line) for line in section.splitlines()]
    return {table: row[0] for row in rows for table in row[1:]}


def test_every_table_has_an_owner(served, owners):
    served.cli("backup", "copy")
    database = sqlite3.connect(served.folder / "copy/promptherd.db")
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")}
    database.close()
    assert tables == owners.keys()


def test_a_table_is_written_in_its_owners_folder_alone(owners):
    writes = [(path, re.match(r"[\w{}]*", name)[0]) for path, text in sources("server") for name in WRITE.findall(text)]
    assert len(writes) > len(owners)
    # The campaigns' owner empties its tables in a loop over their names.
    looped = owners | {"{}": "server/campaigns"}
    assert [(str(path), table) for path, table in writes if str(path.parent) != looped.get(table)] == []


@pytest.mark.parametrize("folder", ["server/api", "cli"])
def test_handlers_and_commands_hold_no_sql(folder):
    assert [str(path) for path, text in sources(folder) if SQL.search(text)] == []
