"""A folder of results never loses one, whatever becomes of its campaign."""

import shutil
import signal

import pytest

from harness import PUPPET, read_lines, wait_until

RUN = ("run", "prompts.txt", "--command", PUPPET, "--out", "out")


def rows(herd):
    return read_lines(herd.folder / "out/results.jsonl")


def interrupt(process):
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130


def test_results_go_back_to_a_campaign_that_was_deleted_and_nothing_is_computed_again(served):
    served.write("prompts.csv", "prompt,note\n" + "".join(f"file {n},n{n}\n" for n in range(40)))
    command = ("run", "prompts.csv", *RUN[2:])
    served.cli(*command)
    expected, calls = rows(served), served.calls()
    served.cli("delete", "c1")

    assert "Restored 40 results from" in served.cli(*command).stderr
    assert rows(served) == served.results("/campaigns/c2") == expected
    assert served.request("GET", "/campaigns/c2/files/00000039_out.txt").text == "file 39"
    assert served.calls() == calls


def test_a_finished_row_is_never_replaced_by_an_unfinished_one(served):
    served.write("prompts.txt", "wait gate\n" + "".join(f"file {n}\n" for n in range(39)))
    served.open_gate()
    served.cli(*RUN)
    expected = rows(served)
    served.cli("delete", "c1")
    # Without their files, these cannot go back to the server.
    for file in (served.folder / "out").glob("*_out.txt"):
        file.unlink()
    served.write("broken", "")

    process = served.start(*RUN)
    wait_until(lambda: served.calls().count("<load>") > 1)
    interrupt(process)
    assert rows(served) == expected
    served.cli("export", "c2", "--state", "failed", "--out", "out")
    assert rows(served) == expected


@pytest.mark.parametrize("_", range(3))
def test_of_two_runs_that_start_together_into_one_folder_one_is_refused(served, _):
    served.write("prompts.txt", "".join(f"prompt {n}\n" for n in range(200)))
    runs = [served.start(*RUN, "--seed", seed) for seed in (1000, 2000)]
    errors = [run.communicate()[1] for run in runs]
    codes = [run.returncode for run in runs]

    assert sorted(codes) == [0, 1]
    assert "differs in the seed" in errors[codes.index(1)]
    assert rows(served)[0]["seed"] == (1000, 2000)[codes.index(0)]
    assert len(served.items("/campaigns")) == 1


def test_a_folder_that_is_deleted_in_mid_run_is_made_again(served):
    served.write("prompts.txt", "file a\nwait gate\n")
    process = served.start(*RUN)
    wait_until(lambda: "wait gate" in served.calls())
    shutil.rmtree(served.folder / "out")
    served.open_gate()

    assert process.wait() == 0
    assert (served.folder / "out/00000000_out.txt").read_text() == "file a"
    served.cli(*RUN)
    assert len(served.items("/campaigns")) == 1


def test_a_result_of_another_prompt_is_not_taken(served):
    campaign = served.submit(["a"], paused=True)
    result = {"index": 0, "prompt": "a", "seed": 9, "text": "mine"}  # An update may have moved its seed.

    for wrong in ({"prompt": "b"}, {"index": 1}):
        assert served.request("POST", f"{campaign}/results", json={"results": [result | wrong]}).status_code == 409
    assert served.post(f"{campaign}/results", results=[result, result])["restored"] == 1
    assert [(each["text"], each["seed"]) for each in served.finish(campaign)] == [("mine", 9)]
    assert served.calls() == []


@pytest.mark.parametrize("change", [{"prompt": 1}, {"seed": -1}, {"attempts": 2**40}])
def test_a_malformed_result_is_refused_and_the_server_goes_on(served, change):
    campaign = served.submit(["a"], paused=True)
    result = {"index": 0, "prompt": "a", "seed": 0, "text": "A" * 100, "meta": {"a": [1]}} | change
    assert served.request("POST", f"{campaign}/results", json={"results": [result]}).status_code == 400
    assert served.get(campaign)["counts"]["done"] == 0
