"""A campaign takes its prompts from the results of another, which may still be running."""

import hashlib
import json

from harness import PUPPET, read_lines, wait_until
from system.prompt_files import refusal
from system.study import Study, column, tally_in
from system.test_engine_inputs import telling


def follow(herd, source, template="judge {text}", **body):
    body = {"command": PUPPET, "cwd": str(herd.folder), "from": source.split("/")[-1], "template": template} | body
    return "/campaigns/" + herd.post("/campaigns", **body)["id"]


def texts_once_done(herd, campaign):
    herd.wait_for(campaign, lambda state: state["state"] == "done")
    return column(herd.results(campaign), "text")


def test_three_stages_are_submitted_at_once_and_outlive_the_server(served):
    first = served.submit(
        [{"id": name, "prompt": text, "meta": {"gold": name}} for name, text in ["ax", "by"]] + ["wait gate"]
    )
    second = follow(served, first, "judge {text} against {prompt}")
    third = follow(served, second, "sum up {text}")
    wait_until(lambda: "wait gate" in served.calls())
    assert served.get(third)["from"] == "c2"
    assert len(served.items("/jobs")) == 1, "a stage with nothing to do holds no GPU"
    served.kill_server()
    served.open_gate()
    served.serve()

    results = served.finish(third)
    assert column(results, "text") == [f"SUM UP JUDGE {text} AGAINST {text}" for text in ("X", "Y", "WAIT GATE")]
    assert column(results, "id") == ["a", "b", None]
    assert (results[1]["meta"]["gold"], results[1]["meta"]["source"]["text"]) == ("b", "JUDGE Y AGAINST Y")
    assert len([call for call in served.calls() if call != "<load>"]) == 9


def test_a_failure_goes_down_the_chain_and_so_does_its_retry(served):
    first = served.submit(["wait gate", "fail-once"], max_attempts=1)
    third = follow(served, follow(served, first))
    served.open_gate()
    _, failed = served.finish(third)
    assert (failed["state"], failed["attempts"]) == ("failed", 0)
    assert "c1" in failed["error"]
    assert "told to fail" in failed["error"]

    served.post(f"{first}/retry")
    assert texts_once_done(served, third) == ["JUDGE JUDGE WAIT GATE", "JUDGE JUDGE FAIL-ONCE"]
    assert served.calls().count("judge WAIT GATE") == 1


def test_a_source_that_is_cancelled_or_deleted_leaves_nothing_waiting(served):
    cancelled, deleted = (served.submit(["a"], paused=True) for _ in range(2))
    followers = [follow(served, cancelled), follow(served, deleted)]
    served.post(f"{cancelled}/cancel")
    assert served.request("DELETE", deleted).status_code == 204
    errors = [served.finish(follower)[0]["error"] for follower in followers]
    assert ("cancelled" in errors[0], "c2 was deleted" in errors[1]) == (True, True)
    assert served.calls() == []


def test_repeats_and_a_limit_apply_to_results_that_come_later(served):
    first = served.submit(["wait gate", "b", "c"])
    second = follow(served, first, repeat=2, limit=4, seed=100)
    served.open_gate()
    results = served.finish(second)
    assert column(results, "text") == ["JUDGE WAIT GATE"] * 2 + ["JUDGE B"] * 2
    assert [result["meta"]["seed"] for result in results] == column(results, "seed")
    assert (results[0]["seed"], len(set(column(results, "seed")))) == (100, 4)


def test_files_pass_on_and_outlive_their_source(served):
    first = served.submit(["file one", "wait gate", "file two"])
    second = follow(served, first, command=telling(), paused=True)
    served.open_gate()
    served.finish(first)
    wait_until(lambda: served.results(second)[2].get("attachments"))
    assert served.request("DELETE", first).status_code == 204
    served.post(f"{second}/resume")
    digests = [[hashlib.sha256(text).hexdigest()] for text in (b"file one", b"file two")]
    assert [result["json"]["checksums"] for result in served.finish(second)] == [digests[0], [], digests[1]]


def test_a_result_that_lacks_what_the_template_needs_fails_alone(served):
    first = served.submit([{"prompt": "wait gate", "meta": {"a": {"b": 1}}}, {"prompt": "y", "meta": {"a": {}}}])
    second = follow(served, first, "{text} {a.b}")
    served.open_gate()
    done, failed = served.finish(second)
    assert (done["text"], failed["state"]) == ("WAIT GATE 1", "failed")
    assert "'a.b' is missing" in failed["error"]


def test_an_update_is_carried_down_the_chain(served):
    study = Study(served, "a", "b")
    study.run("--name", "answers")
    judge = ["run", "--from", "answers", "--template", "judge {text}", *study.engine, "--out", "judged"]
    served.cli(*judge)
    before = read_lines(served.folder / "judged/results.jsonl")
    study.take_seen()
    study.write("a", "c")
    study.update("--name", "answers")

    assert "--update" in served.refusal(*judge)
    said = served.cli(*judge, "--update")
    after = read_lines(served.folder / "judged/results.jsonl")
    assert after[0]["text"] == before[0]["text"]
    assert [json.loads(result["text"])[1] for result in after] == [
        "judge " + text for text in column(study.results(), "text")
    ]
    assert len(study.take_seen()) == 2, said
    assert "from the results of campaign c3 through" in served.cli("report", "judged").stdout


def test_a_follower_is_updated_with_nobody_at_the_keyboard(served):
    study = Study(served, "a", "b")
    study.run()
    second = follow(served, "c1")
    served.finish(second)
    study.write("a", "b", "c")
    study.update()
    successor = served.wait_for(second, lambda state: state["successor"])["successor"]
    assert len(texts_once_done(served, f"/campaigns/{successor}")) == 3
    assert len([call for call in served.calls() if call != "<load>"]) == 3
    assert tally_in(served.cli("status", successor).stdout) == (2, 0, 1, 0)


def test_what_cannot_work_is_refused_at_submission(served):
    served.submit(["a"], paused=True)
    assert "no campaign 'c9'" in refusal(served, **{"from": "c9"}, template="{text}")
    assert "what to make of each result" in refusal(served, **{"from": "c1"})
    assert "{txet}" in refusal(served, **{"from": "c1"}, template="{txet}")
    assert "either" in refusal(served, **{"from": "c1"}, template="{text}", prompts=["a"])
    assert len(served.items("/campaigns")) == 1
