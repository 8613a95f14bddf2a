"""Stored conversations, turns, and templates that reach into nested values."""

import json

import pytest

from system.prompt_files import as_csv, preview, refusal, stored, upload

SHARE_GPT = [
    {"from": "system", "value": "Be brief."},
    {"from": "human", "value": "Hi"},
    {"from": "gpt", "value": "Hello"},
]
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
NESTED = {"turns": ["Plan a walk.", "Now shorter."], "meta": {"answer": 4, "tags": ["a", "b"]}, "a.b": "dotted"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chats.json", json.dumps([{"id": "x", "conversations": SHARE_GPT}])),
        ("chats.csv", as_csv([["id", "conversations"], ["x", json.dumps(SHARE_GPT)]])),
    ],
)
def test_the_last_question_of_a_stored_conversation_is_asked_again(served, name, content):
    column = {"column": "conversations"} if name.endswith(".csv") else {}
    assert "drop_last_answer" in " ".join(preview(served, name, content, **column)["notices"])
    [row] = stored(served, upload=upload(served, name, content), drop_last_answer=True, paused=True, **column)
    assert (row["id"], row["prompt"], row["messages"], row["meta"]) == ("x", "Hi", ASKED, {"last_answer": "Hello"})


def test_an_unknown_speaker_is_refused_with_its_line(served):
    content = json.dumps({"conversations": [{"from": "narrator", "value": "Once"}]})
    assert all(part in refusal(served, "chats.jsonl", content) for part in ("line 1", "narrator"))


@pytest.mark.parametrize(
    ("template", "filled"),
    [
        ("{meta.answer}", "4"),
        ("{turns[0]} {turns[-1]}", "Plan a walk. Now shorter."),
        ("{meta.tags[1]}", "b"),
        ("{a.b}", "dotted"),
        ("{meta.tags:json}", '["a","b"]'),
    ],
)
def test_a_template_reaches_into_values(served, template, filled):
    table = as_csv([NESTED, [value if isinstance(value, str) else json.dumps(value) for value in NESTED.values()]])
    for name, content in [("rows.jsonl", json.dumps(NESTED)), ("rows.csv", table)]:
        assert preview(served, name, content, template=template)["prompts"][0]["prompt"] == filled


@pytest.mark.parametrize(
    ("template", "named"),
    [("{turns}", "--turns turns"), ("{meta}", "{meta.answer}"), ("{turns[2]}", "missing"), ("{meta.anser}", "missing")],
)
def test_a_placeholder_that_is_no_single_value_is_refused(served, template, named):
    served.write("rows.jsonl", json.dumps(NESTED))
    assert named in served.refusal("submit", "rows.jsonl", "--template", template, "--command", "true")


@pytest.mark.parametrize("turns", [[], ["a", ""], ["a", 3], "a", None])
def test_turns_are_a_list_of_texts(served, turns):
    message = refusal(served, "rows.jsonl", '{"turns": ["a"]}\n' + json.dumps({"turns": turns}), turns="turns")
    assert ("line 2" in message, "'turns'" in message) == (True, True)


def test_empty_cells_under_a_template_are_counted(served):
    table = as_csv([["a", "b"], ["x", ""], ["y", "z"], ["w", " "]])
    [notice] = preview(served, "rows.csv", table, template="{a} {b}")["notices"]
    assert ("2 rows" in notice, "empty cell" in notice) == (True, True)
