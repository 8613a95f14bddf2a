"""Which seed each run of a prompt gets."""

import json

from system.study import Study, column


def samples(results):
    return {(result["prompt"], result["seed"]) for result in results}


def test_repeats_under_two_seeds_share_no_sample(served):
    study = Study(served, *"abcde")
    first, second = (study.run("--repeat", 4, "--set", "temperature=0.8", "--seed", n, out=f"out{n}") for n in (0, 1))
    assert len(samples(first + second)) == 40
    assert column(first, "seed")[::4] == [0, 4, 8, 12, 16]
    assert column(second, "seed")[::4] == [1, 5, 9, 13, 17]


def test_a_prompt_that_the_file_repeats_gets_a_mixed_seed(served):
    study = Study(served, "a", "a", "b", "a", "c")
    first, second = (study.run("--seed", n, out=f"out{n}") for n in (10, 11))
    assert len(samples(first + second)) == 10
    assert column(first, "seed")[::2] == [10, 12, 14]


def test_a_seed_that_a_row_gives_stands_for_its_first_copy(served):
    study = Study(served, {"prompt": "a", "seed": 7}, {"prompt": "a", "seed": 8})
    seeds = column(study.run("--repeat", 3), "seed")
    assert seeds[::3] == [7, 8]
    assert len(set(seeds)) == 6


def test_a_sweep_shares_the_seed_that_its_prompt_has_without_it(served):
    study = Study(served, "a", "b", "a")
    plain = column(study.run("--repeat", 2, "--seed", 5, out="plain"), "seed")
    swept = study.run("--repeat", 2, "--seed", 5, "--sweep", "guidance=1,5,9")
    for value in (1, 5, 9):
        assert [result["seed"] for result in swept if result["params"]["guidance"] == value] == plain
    assert [json.loads(result["text"])[2] for result in swept] == column(swept, "seed")


def test_a_dry_run_says_that_a_limit_counts_runs(served):
    study = Study(served, *"abcdefgh")
    shown = served.cli(*study.command("--limit", 6, "--repeat", 4, "--dry-run"))
    assert "all runs of 1 prompt and 2 of the 4 runs of the next" in shown.stderr
    assert "--limit 24" in shown.stderr
