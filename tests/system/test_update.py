"""`run --update` computes only what has changed."""

import json
import shutil
import signal

from harness import read_lines, wait_until
from system.study import ENGINE, Study, column, tally_in
from system.test_formats import FORMAT, old  # noqa: F401


def test_a_changed_file_is_refused_without_the_flag_and_updated_with_it(served):
    study = Study(served, *({"id": name, "prompt": name} for name in "abcd"))
    before = {result["id"]: result for result in study.run()}
    study.take_seen()
    study.write(*({"id": name, "prompt": text} for name, text in ["ee", "cc", "bB", "aa", "ff"]))

    assert "--update" in study.refusal()
    assert study.update() == (2, 1, 2, 1)
    assert study.take_seen_prompts() == ["B", "e", "f"]
    after = {result["id"]: result for result in study.results()}
    assert list(after) == list("ecbaf")
    assert [after[name]["seed"] for name in "abc"] == [0, 1, 2]
    assert all(after[name]["text"] == before[name]["text"] for name in "ac")
    assert sorted(path.name for path in (study.folder / "out").iterdir()) == [
        ".promptherd.json",
        "manifest.json",
        "results.jsonl",
    ]
    assert "2 kept, 1 changed, 2 new, 1 gone" in served.cli("status", "c2").stdout
    assert study.run() == list(after.values())


def test_an_update_of_an_empty_folder_is_a_plain_run(served):
    assert column(Study(served, "a").run("--update"), "state") == ["done"]


def test_going_from_a_limit_to_the_whole_file_keeps_the_first_rows(served):
    study = Study(served, *map(str, range(25)))
    study.run("--limit", 10)
    assert study.update() == (10, 0, 15, 0)
    assert len(study.take_seen()) == 25
    assert column(study.results(), "text") == column(study.run(out="fresh"), "text")


def test_a_higher_limit_of_tokens_redoes_only_the_cut_answers(served):
    study = Study(served, "long 3", "long 9", "long 4", "long 30")
    study.run("--set", "max_tokens=4")
    study.take_seen()

    assert study.update("--set", "max_tokens=10") == (2, 2, 0, 0)
    assert study.take_seen_prompts() == ["long 30", "long 9"]
    assert column(study.results(), "flags") == [[], [], [], ["cut"]]
    assert study.update("--set", "max_tokens=3") == (1, 3, 0, 0)
    assert study.manifest()["flags"]["cut"] == 3


def test_another_parameter_or_seed_redoes_all(served):
    study = Study(served, "a", "b")
    study.run()
    assert study.update("--set", "temperature=1") == (0, 2, 0, 0)
    assert study.update("--set", "temperature=1", "--seed", 5) == (0, 2, 0, 0)
    assert column(study.results(), "seed") == [5, 6]


def test_a_column_that_no_engine_reads_costs_nothing(served):
    study = Study(served, {"prompt": "a", "answer": 1, "old": 1})
    study.run()
    study.write({"prompt": "a", "answer": 2})
    assert study.update() == (1, 0, 0, 0)
    assert len(study.take_seen()) == 1
    [result] = study.results()
    assert result["meta"] == {"answer": 2, "completion_tokens": 1, "finish_reason": "stop"}


def test_more_repeats_and_swept_values_keep_the_earlier_ones(served):
    study = Study(served, {"id": 1, "prompt": "a"}, {"id": 2, "prompt": "b"})
    study.run()
    assert study.update("--repeat", 3) == (2, 0, 4, 0)
    assert len({result["text"] for result in study.results()}) == 6
    study.update("--sweep", "guidance=1,5")
    assert study.update("--sweep", "guidance=9,1,5") == (4, 0, 2, 0)
    assert len({(result["prompt"], result["seed"]) for result in study.results()}) == 2


def test_a_failed_row_is_tried_again_and_a_mended_one_runs_alone(served):
    study = Study(served, "a", "refuse")
    study.refusal()
    study.take_seen()
    study.write("a", "b")
    assert study.update() == (1, 0, 1, 1)
    assert study.take_seen_prompts() == ["b"]


def test_no_finished_row_is_lost_until_the_update_is_complete(served):
    study = Study(served, "file a", "file b")
    before = study.run()
    study.write("wait gate", "file b")
    run = served.start(*study.command("--update"))
    wait_until(lambda: "wait gate" in (study.folder / "seen.jsonl").read_text())
    run.send_signal(signal.SIGINT)
    run.wait(60)
    assert study.results() == before

    study.write("refuse", "file b")
    assert "earlier results stay in" in study.refusal("--update")
    [aside] = (study.folder / "out").glob("*/*/results.jsonl")
    assert read_lines(aside) == before
    assert (aside.parent / before[0]["files"][0]).read_text() == before[0]["text"]

    study.write("file b")
    assert study.update()[0] == 1
    assert sorted(path.name for path in (study.folder / "out").glob("[!.]*")) == [
        "00000000_out.txt",
        "manifest.json",
        "results.jsonl",
    ]
    assert (study.folder / "out/00000000_out.txt").read_text() == before[1]["text"]


def test_an_update_outlives_the_campaign_before_it(served):
    study = Study(served, "file a")
    [before] = study.run()
    study.write("b", "file a")
    study.update()
    served.cli("delete", "c1")
    served.cli("export", "c2", "--out", "exported")
    assert (study.folder / "exported/00000001_out.txt").read_text() == before["text"]


def test_an_updated_folder_goes_back_into_a_new_home_with_its_seeds(herd):
    study = Study(herd, "a", "b")
    study.run()
    study.write("c", "b", "a")
    study.update()
    before = study.results()
    herd.cli("stop")
    shutil.rmtree(herd.home)
    study.take_seen()

    assert study.run() == before
    study.write("a", "b", "c", "d")
    assert study.update() == (3, 0, 1, 0)
    assert study.take_seen_prompts() == ["d"]


def test_the_api_updates_a_campaign(served):
    study = Study(served)
    first = served.finish(served.submit(["a", "b"], command=ENGINE))
    second = served.submit(["b", "c"], command=ENGINE, update="c1")

    assert served.finish(second)[0]["text"] == first[1]["text"]
    tally = {"from": "c1", "kept": 1, "changed": 0, "new": 1, "gone": 1, "unfinished": 0}
    assert served.get(second)["updated"] == tally
    assert study.take_seen_prompts() == ["a", "b", "c"]
    assert served.results("/campaigns/c1") == first
    unknown = served.request("POST", "/campaigns", json={"prompts": ["a"], "command": ENGINE, "update": "c9"})
    assert (unknown.status_code, unknown.json()["field"]) == (400, "update")


def test_the_export_of_an_update_replaces_that_of_the_campaign_before_it(served):
    study = Study(served)
    served.finish(served.submit(["file a", "file b"], command=ENGINE))
    served.cli("export", "c1", "--out", "out")
    served.finish(served.submit(["file b"], command=ENGINE))
    assert "another campaign" in served.refusal("export", "c2", "--out", "out")
    [result] = served.finish(served.submit(["file b"], command=ENGINE, update="c1"))
    served.cli("export", "c3", "--out", "out")

    assert study.results() == [result]
    assert [path.read_text() for path in (study.folder / "out").rglob("*.txt")] == [result["text"]]


def test_a_folder_of_format_7_is_updated(old):  # noqa: F811
    rows = read_lines(FORMAT / "prompts.jsonl")
    old.write("prompts.jsonl", "".join(json.dumps(row) + "\n" for row in [rows[2], {"prompt": "new"}, rows[0]]))
    old.open_gate()
    engine = ["--command", "python3 engine.py", "--set", "tone=dry", "--seed", "7"]
    run = old.cli("run", "prompts.jsonl", *engine, "--name", "finished", "--out", "out", "--update")

    assert tally_in(run.stderr) == (2, 0, 1, 1)
    results = read_lines(old.folder / "out/results.jsonl")
    assert [(result["text"], result["seed"]) for result in results] == [("HI", 9), ("NEW", 8), ("FILE Α", 7)]
    assert [call for call in old.calls() if call in ("file α", "refuse", "hi", "new")] == ["new"]
    assert [path.name for path in (old.folder / "out").glob("*.txt")] == ["00000002_out.txt"]
    assert (old.folder / "out/00000002_out.txt").read_text() == "file α"
