"""A file of results is the same requests again, or with a column or a template the material for new ones."""

import json

import pytest

from harness import read_lines
from system.study import Study, column

ENDINGS = ["jsonl", "csv", "parquet"]


def rerun(study, *options, file="out/results.jsonl", out="again"):
    study.herd.cli("run", file, *study.engine, *options, "--out", out)
    return read_lines(study.folder / out / "results.jsonl")


def asked(results):
    """(prompt, seed, params), as the engine had them."""
    return [tuple(json.loads(result["text"])[1:]) for result in results]


def test_a_swept_line_is_redone_with_its_own_value_and_seed(served):
    study = Study(served, {"id": "q", "prompt": "a", "gold": 4, "note": None})
    before = study.run("--sweep", "guidance=1,9", "--set", "steps=3", "--seed", 40)
    after = rerun(study, "--set", "steps=3")
    assert asked(after) == asked(before) == [("a", 40, {"guidance": value, "steps": 3}) for value in (1, 9)]
    assert (column(after, "id"), after[0]["meta"]["note"]) == (column(before, "id"), None)
    assert [(result["meta"]["gold"], result["meta"]["guidance"]) for result in after] == [(4, 1), (4, 9)]


def test_flags_that_are_given_win_and_the_record_says_what_ran(served):
    study = Study(served, "a")
    study.run("--sweep", "guidance=1,9", "--seed", 40)
    after = rerun(study, "--set", "guidance=5", "--seed", 7)
    assert asked(after) == [("a", seed, {"guidance": 5}) for seed in column(after, "seed")]
    assert (after[0]["seed"], after[1]["seed"] in (7, 40)) == (7, False)
    assert [result["meta"].get("guidance", 5) for result in after] == [5, 5]
    assert [result["meta"]["source"]["guidance"] for result in after] == [1, 9]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_cut_answer_that_is_rerun_has_the_new_figures(served, ending):
    study = Study(served, {"prompt": "long 9", "gold": "x"})
    [before] = study.run("--set", "max_tokens=4", "--seed", 3)
    served.cli("export", "c1", "--out", f"cut.{ending}")
    [after] = rerun(study, "--set", "max_tokens=20", file=f"cut.{ending}")
    source = after["meta"].pop("source")
    assert after["meta"] == {"gold": "x", "finish_reason": "stop", "completion_tokens": 9}
    assert (after["seed"], after["flags"]) == (3, [])
    assert (source["finish_reason"], int(source["completion_tokens"]), source["text"]) == ("length", 4, before["text"])


@pytest.mark.parametrize("how", [("--column", "text"), ("--template", "{text}")])
def test_a_judge_inherits_neither_seed_nor_params(served, how):
    study = Study(served, {"question": "a", "gold": 4}, {"question": "b", "gold": 5})
    before = study.run("--template", "Q: {question}", "--sweep", "guidance=9", "--seed", 40)
    assert asked(rerun(study, *how, out="plain")) == [(result["text"], n, {}) for n, result in enumerate(before)]
    judged = rerun(study, *how, "--seed", 100)
    assert column(judged, "seed") == [100, 101]
    assert (judged[1]["meta"]["gold"], judged[1]["meta"]["source"]["prompt"]) == (5, "Q: b")


def test_a_failed_line_is_asked_again_and_is_never_judged(served):
    study = Study(served, "a", "refuse")
    study.refusal()
    study.take_seen()
    served.refusal("run", "out/results.jsonl", *study.engine, "--template", "judge {text}", "--out", "judged")
    assert "told to refuse" in study.results("judged")[1]["error"]
    assert len(study.take_seen()) == 1
    study.edit_engine('order == "refuse"', "False")
    assert column(rerun(study), "state") == ["done", "done"]


def test_a_conversation_is_asked_again_without_its_answers(served):
    chat = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "a"}]
    study = Study(served, {"messages": chat})
    assert asked(study.run()) == asked(rerun(study)) == [("a", 0, {"messages": chat})]
    study.write({"turns": ["a", "b"]})
    before = study.run("--turns", "turns", out="turns")
    assert column(rerun(study, file="turns/results.jsonl", out="turns again"), "messages") == column(before, "messages")


def test_a_users_own_column_called_source_stays(served):
    study = Study(served, {"prompt": "a", "source": "wiki"})
    study.run()
    rerun(study, "--column", "text")
    [third] = rerun(study, "--column", "text", file="again/results.jsonl", out="third")
    assert third["meta"]["source"] == "wiki"
    assert third["meta"]["earlier_source"]["earlier_source"]["prompt"] == "a"


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_export_keeps_turns_and_files_apart_from_columns_of_those_names(served, ending):
    served.write("notes.txt", "attached")
    study = Study(served, {"turns": ["a", "b"], "attachments": "notes.txt"})
    both = study.run("--turns", "turns", "--attach", "attachments")
    neither = study.run("--template", "{turns[0]}", out="plain")
    for campaign, [before] in [("c1", both), ("c2", neither)]:
        served.cli("export", campaign, "--out", f"{campaign}.{ending}")
        [after] = rerun(study, file=f"{campaign}.{ending}", out=campaign)
        for key in ("text", "messages", "attachments"):
            assert after.get(key) == before.get(key)
        assert after["meta"]["attachments"] == "notes.txt"
