"""Files as people save them give the prompts of the clean file, or a message that names the cause."""

import csv
import datetime
import gzip
import io
import json
import zipfile

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from harness import Herd
from system.prompt_files import as_csv, as_xlsx, as_zstd, preview, refusal, stored, upload

TEXTS = ["a café, “naïve”; {x}", ' say "hi" ', "two\nlines", "=1+1", "=1+1"]
HEADER = ["id", "prompt", "seed", "guidance", "note"]
ROWS = [[f"q{place}", text, 7 + place, 1.5, "007"] for place, text in enumerate(TEXTS)]
EXPECTED = [
    {"prompt": text, "id": name, "seed": number, "params": {"guidance": 1.5}, "meta": {"note": "007"}}
    for name, text, number, *_ in ROWS
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
CSV = as_csv([HEADER, *ROWS])
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)

TEXT_FILES = {
    "plain.csv": CSV,
    "no-ending": CSV,
    "crlf.csv": as_csv([HEADER, *ROWS], lineterminator="\r\n"),
    "cr.csv": as_csv([HEADER, *ROWS], lineterminator="\r", quoting=csv.QUOTE_ALL),
    "semicolons.csv": as_csv([HEADER, *ROWS], delimiter=";").replace("1.5", "1,5"),
    "bars.csv": as_csv([HEADER, *ROWS], delimiter="|"),
    "sep.csv": "sep=:\n" + as_csv([HEADER, *ROWS], delimiter=":"),
    "title.csv": '"Best" prompts, 2024\n\n' + CSV,
    "padded-title.csv": as_csv([["Prompts", "", "", "", ""], [""] * 5, HEADER, *ROWS]),
    "blank-rows.csv": as_csv([[], HEADER, ROWS[0], [], [""] * 5, *ROWS[1:], [" "]]),
    "capitals.csv": as_csv([["ID", " Prompt ", "SEED", "Guidance", "note"], *ROWS]),
    "empty-columns.csv": as_csv([[*row, "", ""] for row in [HEADER, *ROWS]]),
    "joined.csv": as_csv([HEADER, *ROWS[:2], HEADER, *ROWS[2:]]),
    "quoted.tsv": as_csv([HEADER, *ROWS], delimiter="\t"),
    "excel.txt": as_csv([HEADER, *ROWS], delimiter="\t", lineterminator="\r\n"),
    "plain.jsonl": JSONL,
    "crlf.jsonl": JSONL.replace("\n", "\r\n\r\n"),
    "lines.json": JSONL,
    "list.jsonl": json.dumps(RECORDS, indent=1),
    "list.json": json.dumps(RECORDS),
    "indented": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "counted.json": json.dumps({"version": 1, "tags": None, "data": RECORDS, "count": 5}, separators=",:"),
    "wrapped.json": json.dumps({"version": {"a": [1]}, "data": RECORDS}, indent=1),
}
SAVINGS = {
    "utf-8": str.encode,
    "no final newline": lambda text: text.rstrip("\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16le": lambda text: ("\ufeff" + text).encode("utf-16-le"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: as_zstd(text.encode()),
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Its jobs never start a worker, so that prompts stay as they were stored."""
    herd = Herd(tmp_path_factory.mktemp("intake"))
    herd.configure("[pools.local]\nmax_jobs = 1\nsetup = ['exec sleep 600']")
    yield herd.serve()
    herd.close()


def texts(reply):
    return [prompt["prompt"] for prompt in reply["prompts"]]


@pytest.mark.parametrize("name", TEXT_FILES)
def test_every_way_of_saving_gives_the_same_prompts(server, name):
    for way, save in SAVINGS.items():
        reply = preview(server, name + ".gz" * (way == "gzip"), save(TEXT_FILES[name]))
        assert (reply["count"], reply["prompts"]) == (5, EXPECTED), way


def test_text_is_kept_line_by_line(server):
    lines = ["a café, “naïve”; {x}", '"quoted"', " spaced\t", "same", "same"]
    for way, save in SAVINGS.items():
        assert texts(preview(server, "a.txt", save("\r\n\r\n".join(lines) + "\r\n"))) == lines, way


def test_the_reading_is_reported(server):
    reply = preview(server, "a.csv", ("Cats\n" + TEXT_FILES["semicolons.csv"]).encode("cp1252"), encoding="CP1252")
    uses = ["id", "prompt", "seed", "param", "meta"]
    assert reply["reading"] == {
        "format": "csv",
        "encoding": "cp1252",
        "delimiter": ";",
        "sheet": None,
        "header_line": 2,
        "prompt_column": "prompt",
        "columns": [{"name": name, "use": use} for name, use in zip(HEADER, uses, strict=True)],
    }
    title, setting = reply["notices"]
    assert "the column 'guidance' sets" in setting
    assert '1 row, from "Cats"' in title


def test_an_encoding_is_never_guessed(server):
    polish = "prompt\nOpisz małego kota\n".encode("cp1250")
    message = refusal(server, "a.csv", polish)
    assert all(part in message for part in ["a.csv, line 2", "'encoding'", '"CSV UTF-8"'])
    assert texts(preview(server, "a.csv", polish, encoding="cp1250")) == ["Opisz małego kota"]
    assert "there is no encoding 'polish'" in refusal(server, "a.csv", polish, encoding="polish")


@pytest.mark.parametrize(
    "cells",
    [
        ['"G" painted', 'a 5" nail', '"unclosed'],
        ['"opens', 'closes"'],
        ['"Whole"', "plain"],
        ['"Whole"', 'an "inner" one', '"a ""b"""'],
    ],
)
def test_quotes_in_tsv_are_literal(server, cells):
    assert texts(preview(server, "a.tsv", "Prompt\tNote\n" + "".join(f"{cell}\tx\n" for cell in cells))) == cells


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('prompt\na, b\n"c, ""d"""\n', {}, ["a, b", 'c, "d"']),
        ('id, prompt\n1, "a, b"\n', {}, ["a, b"]),
        ("text,question\na,b\n", {"column": "Question"}, ["b"]),
        ("id,prompt\n1,a\n1,b\n", {"keep": "id"}, ["a", "b"]),
        ("made by,me\nid,prompt\n1,a\n", {"header_line": 2}, ["a"]),
        ('id,prompt\n1,"a\n', {"quoting": "none"}, ['"a']),
        ("id:prompt\n1:a\n", {"delimiter": ":"}, ["a"]),
        ("prompt\nкошка\n".encode("cp1251"), {"encoding": "cp1251"}, ["кошка"]),
        ("prompt\n猫\n".encode("utf-16-le"), {"encoding": "utf-16le"}, ["猫"]),
        ("prompt\nשלום".encode("cp1255"), {"encoding": "cp1255"}, ["שלום"]),
        ("prompt\né\n".encode("utf-8-sig"), {"encoding": "cp1252"}, ["é"]),
        ('messages\n"[{""role"": ""user"", ""content"": ""a""}]"\n', {}, ["a"]),
    ],
)
def test_flags_and_rare_tables(server, content, options, expected):
    assert texts(preview(server, "a.csv", content, **options)) == expected


@pytest.mark.parametrize(
    ("name", "content", "notice"),
    [
        ("a.csv", "prompt,n\na,4\nTotal,4\n", "line 3: this row became a prompt"),
        ("a.csv", "prompt,n\na\nb,4\n", "line 2: this row has 1 cell and the header 2"),
        ("a.csv", "instruction,input\na,b\nc,d\n", "'input' is only kept in meta"),
        ("a.csv", "Prompts\nprompt\na\nb\n", "line 2: this is the header"),
        ("a.tsv", 'prompt\n"a"\nb\n', "line 2: the quotes around cells were kept"),
        ("pipe", "Cats\nid,prompt\n", "the line 'id,prompt' became a prompt"),
    ],
)
def test_what_may_be_a_slip_gets_a_notice(server, name, content, notice):
    reply = preview(server, name, content)
    assert (reply["count"], len(reply["notices"])) == (2, 1)
    assert notice in reply["notices"][0]


def test_a_parameter_that_only_an_own_engine_may_know_gets_a_notice(server):
    doubt, _ = preview(server, "a.csv", "prompt,steps\na,4E+00\nb,0\n")["notices"]
    assert "line 3: for a built-in engine, the parameter 'steps' must be" in doubt


def test_spreadsheets(server):
    rows = [[*row[:1], row[1].replace("=", "+"), *row[2:]] for row in ROWS]
    expected = [prompt | {"prompt": prompt["prompt"].replace("=", "+")} for prompt in EXPECTED]
    kinds = [
        ["text", "day", "flag"],
        [42, datetime.date(2024, 2, 29), True],
        ["a", datetime.datetime(2001, 2, 3, 4, 5)],
    ]
    book = as_xlsx(Notes=[["Read me"]], Cats=[["Title"], [], HEADER, *rows[:2], [], *rows[2:]], Kinds=kinds)

    reply = preview(server, "a.xlsx", book)
    assert reply["prompts"] == preview(server, "standard input", book, sheet=2)["prompts"] == expected
    assert "only 'Cats' was read" in reply["notices"][0]
    assert [(each["prompt"], each["meta"]) for each in preview(server, "a.xlsx", book, sheet="kinds")["prompts"]] == [
        ("42", {"day": "2024-02-29", "flag": True}),
        ("a", {"day": "2001-02-03 04:05:00", "flag": ""}),
    ]
    assert "no sheet 'Dogs' for 'sheet', only 'Notes', 'Cats', 'Kinds'" in refusal(server, "a.xlsx", book, sheet="Dogs")
    assert "sheet 'A', row 2: a formula" in refusal(server, "a.xlsx", as_xlsx(A=[["prompt"], ["=1+1"]]))


def hand_made_xlsx(strings, *rows):
    """As Excel saves it: with shared strings, which openpyxl does not write."""
    links = [("s", "worksheet", "sheet.xml"), ("t", "sharedStrings", "/xl/strings.xml")]
    parts = {
        "workbook.xml": ['<workbook xmlns:r="r"><sheets><sheet name="A" r:id="s"/></sheets></workbook>'],
        "_rels/workbook.xml.rels": [
            "<a>",
            *[f'<Relationship Id="{a}" Type="x/{b}" Target="{c}"/>' for a, b, c in links],
            "</a>",
        ],
        "strings.xml": [strings],
        "sheet.xml": ["<worksheet><sheetData>", *rows, "</sheetData></worksheet>"],
    }
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as book:
        for name, pieces in parts.items():
            book.writestr(f"xl/{name}", "".join(pieces))
    return saved.getvalue()


def test_shared_strings_with_rich_text_and_escapes(server):
    rich = "<r><t>a </t></r><r><t>b_x000D__x005F_x0041_ _xD83D__xDE00_ _x</t></r><rPh><t>aid</t></rPh>"
    strings = f"<sst><si>{rich}</si><si><t>prompt</t></si></sst>"
    rows = [f'<row><c t="s"><v>{index}</v></c></row>' for index in [1, 0, 2]]
    assert texts(preview(server, "a.xlsx", hand_made_xlsx(strings, *rows[:2]))) == ["a b\r_x0041_ 😀 _x"]
    assert "row 3: a cell's text is missing" in refusal(server, "a.xlsx", hand_made_xlsx(strings, *rows))


def test_bombs_are_refused(server):
    assert "decompression bomb" in refusal(server, "a.txt.gz", gzip.compress(b"a\n" * 5_000_000) * 1000)
    assert "decompression bomb" in refusal(server, "a.xlsx", hand_made_xlsx("<sst/>", *["<row/>" + " " * 10**6] * 70))
    assert "DTD" in refusal(server, "a.xlsx", hand_made_xlsx('<!DOCTYPE a [<!ENTITY b "c">]><a/>'))


def damaged(packed):
    return packed[:-8] + bytes(4) + packed[-4:]


BAD_FILES = [
    ("a.csv", 'id,prompt\n1,a\n2,"b\n3,c\n', "a.csv, line 3: a quote opens here and is never closed"),
    ("a.csv", 'id,prompt\n1,"a\n2,"b"\n', "line 2: a quote opens here and is not closed"),
    ("a.csv", 'id,prompt\n1,"a" b\n', "line 2: text follows the quote"),
    ("a.csv", "id,prompt\n1,a\n2,b, c\n", "line 3: this row has 3 cells and the header 2"),
    ("a.csv", 'id,prompt\nx,"a\nb"\ny,c\nx,d\n', 'line 5: an earlier prompt has the id "x" too (a.csv, line 2)'),
    ("a.csv", "id,prompt\n1,\n", "line 2: the cell for 'prompt' is empty"),
    ("a.csv", "Text,caption,x\na,b,c\n", "line 1: the prompts could be in any of the columns 'Text', 'caption'"),
    ("a.csv", "prompt,prompt\na,b\n", "two columns are called 'prompt'"),
    ("a.csv", "query;label\na;b\n", "none of the columns 'query', 'label' has a usual name"),
    ("a.csv", "query,kind\na,image\nb,text\nc,image\n", "line 3: this looks like the header"),
    ("a.csv", "prompt,seed\na,1.000\n", "line 2: 'seed' is '1.000', where the mark may be"),
    ("a.csv", "prompt,seed\na,1.23E+09\n", "a spreadsheet has rounded"),
    ("a.csv", "prompt,seed\na,-1\n", "line 2: 'seed' must be a whole number"),
    ("a.csv", "prompt\n", "holds no prompts"),
    ("a.csv", "prompt" + ",x" * 1000 + "\n", "more than 1000 cells"),
    ("a.txt", "a\nкошка\n".encode("cp1251"), "line 2: it is not text in utf-8"),
    ("a.csv", b"Title\r\xe9\rid,prompt\r1,a", "line 2: it is not text in utf-8"),
    ("a.txt", b"a\r\n" * 100_000 + b"\xed\xa0\x80", "line 100001: it is not text in utf-8"),
    ("a.txt", b"\xf4\x90\x80\x80", "line 1: it is not text in utf-8"),
    ("a.txt", "a\n猫".encode()[:-1], "line 2: it is not text in utf-8"),
    ("a.txt", "a\n".encode("utf-16-le"), "If it is UTF-16, set 'encoding' to utf-16le"),
    ("a.txt", b"\x7fELF\2\1\1\0", "binary file"),
    ("a.txt", "\ufeffa\nb\n".encode("utf-16-le") + b"\x00\xd8", "line 3: it is not text in utf-16le"),
    ("a.parquet", b"PAR1\x15\x04", "Parquet"),
    ("a.xlsx", "prompt\na\n", "it is no xlsx file"),
    ("a.txt.gz", gzip.compress(b"a\n" * 99)[:-9], "cut short"),
    ("a.txt.gz", damaged(gzip.compress(b"a\n")), "damaged"),
    ("a.json", '[\n"a",\n{"prompt": }]', "line 3: it is not valid JSON"),
    ("a.json", '["a",\n"b"', "cut short"),
    ("a.json", '["a",\r\n{"prompt": "b', "line 2: it is not valid JSON"),
    ("a.json", '["a",\r' + "[" * 100_000, "line 2: it is nested more than 64 levels deep"),
    ("a.json", '[{"prompt": "a", "n": [' + "0," * 1_000_000 + "0]}]", "1000000 values"),
    ("a.json", '["a", "' + "x" * 2**25, "longer than 34 MB, or is never closed"),
    ("a.json", '{"prompt": ["a"], "id": [1]}', "several lists"),
    ("a.json", '{"prompt": {"0": "a"}}', 'orient="records"'),
    ("a.jsonl", '{"prompt": "a", "text": "b"}\n{"text": "c"}', "line 2: there is no key 'prompt'"),
    ("a.jsonl", '{"text": "a", "question": "b"}', "any of the columns 'text', 'question'"),
    ("a.jsonl", '{"messages": [{"role": "user"}]}', "'messages' must be a list such as"),
    ("a.jsonl", '{"messages": [{"role": "system", "content": "a"}]}', "the role 'user'"),
    ("a.jsonl", json.dumps({"prompt": "a", **{str(key): 0 for key in range(10_001)}}), "more than 10000 keys"),
]


def test_bad_files_are_refused_with_place_and_cause_and_store_nothing(server):
    for name, content, message in BAD_FILES:
        assert message in refusal(server, name, content)
        assert message in refusal(server, name, content, route="/previews")
    assert server.items("/campaigns") == []


WRITERS = {
    "a.csv": lambda rows: as_csv(rows, lineterminator="\r\n"),
    "utf-16.csv": lambda rows: as_csv(rows, delimiter=";", lineterminator="\r\n").encode("utf-16"),
    "a.tsv": lambda rows: as_csv(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "a.json": lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]], ensure_ascii=False),
    "a.jsonl": lambda rows: "\n".join(json.dumps(dict(zip(rows[0], row, strict=True))) for row in rows[1:]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_any_unicode_comes_back_in_the_export(server, name):
    # A zero byte marks a binary file, unless JSON escapes it. A table's prompt cannot be blank.
    is_json = "json" in name
    letters = st.characters(codec="utf-8", min_codepoint=0 if is_json else 1) | st.sampled_from('",;\t\r\n {}\\\ufeff')
    prompts = st.text(letters).filter(lambda text: is_json or text.strip())

    @seed(6)
    @settings(max_examples=15, deadline=None, database=None)
    @given(st.lists(st.tuples(prompts, st.text(letters)), min_size=5, max_size=20))
    def check(rows):
        results = stored(server, upload=upload(server, name, WRITERS[name]([("prompt", "note"), *rows])))
        assert [(result["prompt"], result["meta"]["note"]) for result in results] == rows

    check()


def test_rows_survive_wherever_a_buffer_ends(server):
    rows = [(f'{number} 😀"猫",\r\n' + "x" * (number % 211), "é") for number in range(3000)]
    for name, write in WRITERS.items():
        results = stored(server, upload=upload(server, name, write([("prompt", "note"), *rows])))
        assert [(result["prompt"], result["meta"]["note"]) for result in results] == rows, name
