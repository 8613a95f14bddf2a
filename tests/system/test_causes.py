"""Failures by cause, the log around an attempt, and the search of campaigns."""

import shlex
import sys

import pytest

from harness import PUPPET

# Prints each prompt, and then fails with it as the error. It takes `capacity` prompts before it answers any.
SOURCE = """
import itertools, json, sys
capacity = int(sys.argv[1])
print(json.dumps({"ready": True, "capacity": capacity}), flush=True)
while requests := [json.loads(line) for line in itertools.islice(sys.stdin, capacity)]:
    for request in requests:
        print("working on", request["prompt"], file=sys.stderr, flush=True)
    for request in requests:
        reply = {"text": "ok"} if request["prompt"] == "fine" else {"error": request["prompt"], "retry": False}
        print(json.dumps({"id": request["id"], **reply}), flush=True)
"""


def complain(herd, prompts, capacity=1):
    herd.write("complain.py", SOURCE)
    campaign = herd.submit(prompts, command=shlex.join([sys.executable, "-IS", "complain.py", str(capacity)]))
    herd.finish(campaign)
    return campaign


def test_errors_that_differ_only_in_numbers_or_quoted_phrases_are_one_cause(served):
    groups = [
        ["it has 1 token too many", "it has 2,048 tokens too many", "it has 7 tokens too many\nand a second line"],
        ["cannot read 'a cat's hat' at 0x7f3a", "cannot read 'two dogs' at 0x11b0"],
        ["Error: 512 is over the model's limit", "Error: 640 is over the model's limit"],
        ["exited with code 1"],
        ["exited with code 139"],
        ["the server answered 400: no"],
        ["the server answered 500: no"],
        ["KeyError: 'label'"],
        ["KeyError: 'text'"],
    ]
    campaign = complain(served, [error for group in groups for error in group])

    causes = served.items(f"{campaign}/failures", limit=4)
    found = [served.items(f"{campaign}/failures/{cause['id']}", limit=2) for cause in causes]
    assert [[prompt["prompt"] for prompt in prompts] for prompts in found] == groups
    assert [(cause["cause"], cause["failed"], cause["varies"]) for cause in causes] == [
        (group[0], len(group), len(group) > 1) for group in groups
    ]
    assert served.items(f"{campaign}/failures/unknown") == []


def test_a_cause_is_overcome_once_its_prompts_have_results(served):
    campaign = served.submit(["fail-once 1", "fine", "fail-once 2", "refuse"])
    served.finish(campaign)

    causes = served.items(f"{campaign}/failures")
    assert [(cause["cause"], cause["prompts"], cause["present"]) for cause in causes] == [
        ("told to refuse", 1, 1),
        ("told to fail", 2, 0),
    ]
    assert "(overcome) told to fail" in served.cli("status", "c1").stdout


@pytest.mark.parametrize(("capacity", "shown"), [(1, ["b"]), (3, ["a", "b", "c"])])
def test_the_log_of_an_attempt_has_what_was_in_flight_with_it(served, capacity, shown):
    campaign = complain(served, ["a", "b", "c"], capacity)
    complain(served, ["of another campaign"])

    log = served.get(f"{campaign}/prompts/1/log")
    assert (log["job"], log["exact"]) == ("j1", True)
    assert [line for line in log["text"].split("\n") if "working" in line] == [f"[c1] working on {x}" for x in shown]
    assert served.request("GET", f"{campaign}/prompts/1/log?attempt=1").status_code == 404


def test_an_attempt_that_the_log_does_not_note_gets_its_end_without_other_campaigns(served):
    complain(served, ["of another campaign"])
    campaign = complain(served, ["fine"])

    log = served.get(f"{campaign}/prompts/0/log")
    assert not log["exact"]
    assert "[c2] working on fine" in log["text"]
    assert "[c1]" not in log["text"]
    (served.home / "jobs/j1/log").unlink()
    assert served.get(f"{campaign}/prompts/0/log")["text"] == ""


def test_a_search_of_campaigns_finds_no_more_than_its_token_may_see(served):
    served.submit(["a"], command=f"{PUPPET} --key hunter2", paused=True)
    served.finish(served.submit(["refuse"], name="Élan vital"))
    reader = served.post("/server/tokens")["read_only_token"]

    def found(token=None, **query):
        ids = [each["id"] for each in served.request("GET", "/campaigns", params=query, token=token).json()["items"]]
        assert served.request("GET", "/totals", params=query, token=token).json()["campaigns"] == len(ids)
        return ids

    assert found(text="HUNTER2") == ["c1"]
    assert found(reader, text="hunter2") == []
    assert found(reader, text=" vital éLAN") == found(troubled="true") == found(state="failed") == ["c2"]
    totals = served.get("/totals")
    assert (totals["campaigns"], totals["troubled"], totals["counts"]["pending"]) == (2, 1, 1)
