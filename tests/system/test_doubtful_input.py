"""Input that would quietly give other results than its author meant, and results that are flagged."""

import json

import pytest

from harness import read_lines
from system.study import ENGINE, Study, column


def run_table(herd, table, *options, check=False):
    Study(herd)
    herd.write("table.csv", table)
    return herd.cli("run", "table.csv", "--command", ENGINE, "--out", "out", *options, check=check)


@pytest.mark.parametrize(
    ("row", "options"), [("21.5", ["--set", "temperature=0"]), ("21.5", []), ("0.7", ["--set", "temperature=0"])]
)
def test_a_column_that_only_looks_like_a_setting_is_refused(served, row, options):
    run = run_table(served, f"id,text,temperature,system\n1,Hi,{row},iOS\n", *options)
    assert run.returncode > 0
    assert "--keep temperature" in run.stderr
    assert served.items("/campaigns") == []


def test_kept_columns_stay_data(served):
    keep = ["--keep", "temperature", "--keep", "system"]
    run_table(served, "id,text,temperature,system\n1,Hi,21.5,iOS\n", "--set", "temperature=0", *keep, check=True)
    [result] = read_lines(served.folder / "out/results.jsonl")
    assert (result["meta"]["temperature"], result["meta"]["system"]) == ("21.5", "iOS")
    assert json.loads(result["text"])[3] == {"temperature": 0}


def test_columns_that_are_taken_as_parameters_are_named_and_come_back(served):
    table = "id,text,temperature,system\n1,Hi,0.7,Be brief.\n2,Ho,,\n"
    run = run_table(served, table, "--set", "temperature=0", check=True)
    [notice] = [line for line in run.stderr.splitlines() if "--keep" in line]
    assert "temperature" in notice
    assert "system" in notice
    assert read_lines(served.folder / "out/results.jsonl")[0]["params"] == {"temperature": 0.7, "system": "Be brief."}


@pytest.mark.parametrize(
    "options",
    [
        ("--template", r"{prompt}\n\n{prompt}"),
        ("--set", r"stop=\n"),
        ("--set", r"system=a\nb"),
        ("--sweep", r"stop=\n,."),
    ],
)
def test_a_backslash_and_an_n_are_refused_on_the_command_line(served, options):
    message = Study(served, "a").refusal(*options)
    assert "$'" in message
    assert "--template-file" in message


def test_other_backslashes_and_those_in_a_file_stay_as_typed(served):
    study = Study(served, "a")
    [result] = study.run("--template", "{prompt}\n\\boxed \\t", "--set", "system=\\boxed")
    assert json.loads(result["text"])[1::2] == ["a\n\\boxed \\t", {"system": "\\boxed"}]
    served.write("template.txt", "{prompt} \\neq\nb")
    assert column(study.run("--template-file", "template.txt", out="other"), "prompt") == ["a \\neq\nb"]


def test_cut_and_empty_answers_and_cut_input_are_flagged_and_counted(served):
    study = Study(served, "a", "long 9", "long 8", "blank", "trimmed")
    results = study.run("--set", "max_tokens=4")

    assert column(results, "flags") == [[], ["cut"], ["cut"], ["empty"], ["input_cut"]]
    counts = {"cut": 2, "loop": 0, "empty": 1, "off_schema": 0, "input_cut": 1}
    assert served.get("/campaigns/c1")["flags"] == study.manifest()["flags"] == counts
    for said in (study.said, served.cli("status", "c1").stdout):
        assert "2 cut, 1 empty, 1 input_cut" in said
