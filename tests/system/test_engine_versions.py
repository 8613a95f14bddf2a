"""A result belongs to one version of its engine, and a change of that never goes unnoticed."""

import os
import shutil

import pytest

from harness import wait_until
from stand_ins import SCRIPT, submit_script
from system.study import ENGINE, Study, column


def assert_names_the_ways_out(message, file):
    assert file in message
    assert "--update" in message
    assert "--keep-results" in message


def test_an_edited_engine_is_refused_until_it_is_updated(served):
    study = Study(served, "a", "b")
    before = study.run()
    study.edit_engine()

    assert_names_the_ways_out(study.refusal(), "engine.py")
    assert study.results() == before
    assert study.update() == (0, 2, 0, 0)
    assert study.versions() == ["second", "second"]
    assert column(study.results(), "seed") == column(before, "seed")


def test_a_lasting_server_loads_the_new_code_for_a_new_campaign(served):
    study = Study(served, "a")
    study.run(out="earlier")
    study.edit_engine()
    study.run()
    assert study.versions() == ["second"]


def test_touching_the_engine_or_undoing_an_edit_changes_nothing(served):
    study = Study(served, "a")
    before = study.run()
    os.utime(study.folder / "engine.py", (1, 1))
    assert study.run() == before
    study.edit_engine()
    study.refusal()
    study.edit_engine('"second"', '"first"')
    assert study.run() == before
    assert study.take_seen_prompts() == ["a"]


def test_kept_results_are_marked_with_their_version(served):
    study = Study(served, "a")
    study.run()
    study.edit_engine()
    study.run("--keep-results")
    study.write("a", "b")

    assert study.update("--keep-results") == (1, 0, 1, 0)
    assert study.versions() == ["first", "second"]
    versions = study.manifest()["versions"]
    assert [versions[digest]["results"] for digest in column(study.results(), "made_by")] == [1, 1]
    assert len(versions) == 2
    assert study.update() == (1, 1, 0, 0)
    assert study.versions() == ["second", "second"]


@pytest.mark.parametrize(
    ("flag", "versions"), [("--update", ["second"] * 3), ("--keep-results", ["first", "second", "second"])]
)
def test_a_change_in_mid_campaign_blocks_it(served, flag, versions):
    served.configure("[pools.local]\nmax_jobs = 1")
    study = Study(served, "a", "wait gate", "c")
    run = served.start(*study.command())
    wait_until(lambda: [each for each in served.items("/campaigns") if each["counts"]["done"] == 1])
    study.edit_engine()

    assert_names_the_ways_out(run.communicate(timeout=60)[1], "engine.py")
    assert run.returncode > 0
    assert served.get("/campaigns/c1")["state"] == "blocked"
    served.open_gate()
    assert_names_the_ways_out(study.refusal(), "engine.py")
    assert_names_the_ways_out(served.refusal("resume", "c1"), "engine.py")
    study.run(flag)
    assert study.versions() == versions


def test_a_mended_engine_goes_on_while_there_is_no_result(served):
    study = Study(served, "refuse", "refuse too")
    study.refusal()
    study.edit_engine('order == "refuse"', "False")
    assert column(study.run(), "state") == ["done", "done"]
    assert len(study.manifest()["versions"]) == 1


def test_a_module_that_the_engine_imports_is_a_part_of_it(served):
    study = Study(served, "a")
    served.write("rules.py", "LIMIT = 1\n")
    study.add_to_engine("sys.path.insert(0, '.')\n    import rules")
    study.run()
    served.write("rules.py", "LIMIT = 2\n")
    assert_names_the_ways_out(study.refusal(), "rules.py")


def test_an_engine_that_did_not_start_goes_on_once_it_is_mended(served):
    study = Study(served, "a")
    study.add_to_engine("sys.exit('a typo')")
    assert "a typo" in study.refusal()
    study.edit_engine("sys.exit('a typo')", "")
    assert column(study.run(), "state") == ["done"]


def test_an_engine_at_work_is_replaced_while_there_is_no_result(served):
    study = Study(served, "wait gate")
    run = served.start(*study.command())
    wait_until((study.folder / "seen.jsonl").exists)
    study.edit_engine()
    served.open_gate()
    assert run.wait(60) == 0
    assert study.versions() == ["second"]


@pytest.mark.parametrize(
    "command",
    ["sh lab/start.sh", "cd lab && {python} engine.py", "sh -c '{python} lab/engine.py'", "{python} ~/lab/engine.py"],
)
def test_the_engine_is_found_behind_a_shell(herd, command):
    herd.env["HOME"] = str(herd.folder)
    study, python = Study(herd, "a"), ENGINE.removesuffix(" engine.py")
    (herd.folder / "lab").mkdir()
    engine = (herd.folder / "engine.py").rename(herd.folder / "lab/engine.py")
    herd.write("lab/start.sh", f'# It\'s a wrapper.\ncd "$(dirname "$0")"\nexec {python} engine.py\n')
    study.engine = ["--command", command.format(python=python)]
    study.run()
    engine.write_text(engine.read_text() + "\n")
    assert_names_the_ways_out(study.refusal(), "lab/engine.py")


def test_an_edit_in_a_copy_of_the_project_is_noticed(served):
    study = Study(served, "a")
    before = study.run()
    shutil.copytree(served.folder, served.folder / "copy", ignore=shutil.ignore_patterns("home", "copy"))
    served.folder = study.folder = served.folder / "copy"
    assert study.run() == before
    study.edit_engine()
    assert_names_the_ways_out(study.refusal(), "engine.py")
    assert study.update() == (0, 1, 0, 0)
    assert study.versions() == ["second"]


def test_a_script_that_is_edited_between_its_chunks_blocks_the_campaign(served):
    served.configure("[pools.local]\nmax_jobs = 1")
    # A script is read anew for each chunk. This one is edited as its second chunk starts.
    run = SCRIPT.replace("run.py", str(served.folder / "run.py"))
    served.write("chunk.sh", f'[ -e {served.folder}/runs.jsonl ] && echo "# edited" >> "$0"\n{run} "$@"\n')
    campaign = submit_script(served, ["a"], script="sh chunk.sh")
    served.finish(campaign)
    served.post(f"{campaign}/prompts", prompts=["b"])

    state = served.wait_for(campaign, lambda state: state["state"] != "active")
    assert (state["state"], state["counts"]["done"]) == ("blocked", 1)
    assert_names_the_ways_out(state["waiting"], "chunk.sh")
    response = served.request("POST", f"{campaign}/prompts", json={"prompts": ["c"]})
    assert (response.status_code, response.json()["code"]) == (409, "engine_changed")


WAYS_TO_LOG = {
    "appended": "open(sys.argv[1], 'a').write('loaded\\n')",
    "held open": "log = open(sys.argv[1], 'w'); print(time.time(), file=log, flush=True)",
    "rewritten": "Path(sys.argv[1]).write_text(str(time.time()))",
}


@pytest.mark.parametrize("exists", [False, True], ids=["new", "old"])
@pytest.mark.parametrize("place", ["command", "input"])
@pytest.mark.parametrize("way", WAYS_TO_LOG)
def test_a_log_that_the_engine_writes_changes_nothing(served, way, place, exists):
    study = Study(served, "a", "b")
    (study.folder / "data").mkdir()
    served.write("data/words.txt", "one")
    if exists:
        served.write("data/trace.txt", "of an earlier day\n")
    log = "sys.argv[1]" if place == "command" else "'data/trace.txt'"
    statement = WAYS_TO_LOG[way].replace("sys.argv[1]", log)
    study.add_to_engine(statement)
    study.edit_engine("        request = json", f"        {statement}\n        request = json")
    study.engine = (
        ["--command", f"{ENGINE} data/trace.txt"] if place == "command" else [*study.engine, "--input", "data"]
    )

    before = study.run()
    assert study.run() == before
    study.write("a", "b", "c")
    assert study.update() == (2, 0, 1, 0)
    assert study.update() == (3, 0, 0, 0)
    assert len(study.manifest()["versions"]) == 1
    if place == "input":
        served.write("data/words.txt", "two")
        assert_names_the_ways_out(study.refusal(), "words.txt")


def test_a_log_that_the_engine_begins_after_its_first_result_changes_nothing(served):
    served.configure("[pools.local]\nmax_jobs = 1")
    study = Study(served, "a", "wait gate", "nap 1.5", "d")
    (study.folder / "data").mkdir()
    served.write("data/words.txt", "one")
    study.edit_engine(
        "    time.sleep(float(",
        "    order == 'nap' and open('data/slow_log.txt', 'a').write(prompt)\n    time.sleep(float(",
    )
    run = served.start(*study.command("--input", "data"))
    wait_until(lambda: [each for each in served.items("/campaigns") if each["counts"]["done"] == 1])
    served.open_gate()
    assert run.wait(60) == 0, run.stderr.read()
    assert column(study.run("--input", "data"), "state") == ["done"] * 4


def test_output_that_the_shell_redirects_changes_nothing(served):
    study = Study(served, "a")
    study.add_to_engine("print(time.time(), file=sys.stderr, flush=True)")
    study.engine = ["--command", f"{ENGINE} 2>> errors.txt"]
    study.run()
    study.write("a", "b")
    assert study.update() == (1, 0, 1, 0)


def test_a_changed_engine_is_noticed_by_a_home_that_never_saw_the_folder(herd):
    study = Study(herd, "a")
    before = study.run()
    herd.cli("stop")
    herd.home = herd.folder / "other home"
    study.edit_engine()
    message = study.refusal()
    assert_names_the_ways_out(message, "engine.py")
    assert study.results() == before
    study.run("--update")
    assert study.versions() == ["second"]
