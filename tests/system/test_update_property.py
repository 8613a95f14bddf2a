"""Random changes to a study, each followed by `run --update`. PROMPTHERD_TEST_SEEDS=N tries more seeds."""

import contextlib
import itertools
import os
import random
import subprocess
import time
from collections import Counter

import pytest

from harness import read_lines
from system.study import Study, column
from system.study_engine import answer_to

SEEDS = range(int(os.environ.get("PROMPTHERD_TEST_SEEDS", "2")))


class Experiment:
    """Rows and options that change at random."""

    def __init__(self, seed, has_ids):
        self.draw, self.has_ids, self.numbers = random.Random(f"{seed} {has_ids}"), has_ids, itertools.count()
        self.rows, self.repeat, self.sweep = [], 1, []
        for _ in range(8):
            self.insert()

    def some_prompt(self):
        if self.rows and self.draw.random() < 0.25:
            return self.draw.choice(self.rows)["prompt"]
        return f"{self.draw.choice(['file', 'text'])} {next(self.numbers)}"

    def insert(self):
        row = {"prompt": self.some_prompt(), "note": 0} | ({"id": f"r{next(self.numbers)}"} if self.has_ids else {})
        self.rows.insert(self.draw.randint(0, len(self.rows)), row)

    def change(self):
        draw = self.draw
        for kind in draw.choices(["edit", "param", "note", "insert", "delete", "reorder", "repeat", "sweep"], k=4):
            row = draw.choice(self.rows)
            match kind:
                case "edit":
                    row["prompt"] = self.some_prompt()
                case "param":
                    row["params"] = {"top_k": draw.randint(1, 3)}
                case "note":
                    row["note"] += 1
                case "insert":
                    self.insert()
                case "delete" if len(self.rows) > 2:
                    self.rows.remove(row)
                case "reorder":
                    draw.shuffle(self.rows)
                case "repeat":
                    self.repeat = draw.randint(1, 3)
                case "sweep":
                    self.sweep = draw.sample([1, 5, 9], draw.choice([0, 2, 3]))

    def options(self):
        return ["--repeat", self.repeat, *(["--sweep", f"guidance={self.sweep}"] if self.sweep else [])]

    def runs(self):
        """The row and the parameters of each result, in order."""
        return [
            (row, row.get("params", {}) | ({} if value is None else {"guidance": value}))
            for row in self.rows
            for value in self.sweep or [None]
            for _ in range(self.repeat)
        ]

    def identities(self):
        """What each result must be kept by."""
        return [(row.get("id"), answer_to(row["prompt"], None, params)) for row, params in self.runs()]


def assert_is_fresh(study, experiment):
    """Each row is what the engine gives for its request and seed, and the folder has nothing else."""
    results, out = study.results(), study.folder / "out"
    for result, (row, params) in zip(results, experiment.runs(), strict=True):
        assert result["text"] == answer_to(row["prompt"], result["seed"], params)
        assert (result["prompt"], result["meta"]["note"]) == (row["prompt"], row["note"])
        assert [(out / name).read_text() for name in result["files"]] == [result["text"]] * ("file" in row["prompt"])
    assert len(set(column(results, "text"))) == len(results), "two rows are the same sample"
    files = {name for result in results for name in result["files"]}
    assert {path.name for path in out.glob("[!.]*")} == files | {"results.jsonl", "manifest.json"}


def count_kept(before, after):
    """Each maps an identity to its answers. As many as both have must be the same ones."""
    kept = {identity: len(before[identity] & after[identity]) for identity in before.keys() & after.keys()}
    assert kept == {identity: min(len(before[identity]), len(after[identity])) for identity in kept}
    return sum(kept.values())


def answers_by_identity(study, experiment):
    answers = {}
    for identity, result in zip(experiment.identities(), study.results(), strict=True):
        answers.setdefault(identity, set()).add(result["text"])
    return answers


def answers_on_disk(out):
    """Those of every results.jsonl in or below the folder. Their files must be theirs."""
    results = [(path, result) for path in out.rglob("results.jsonl") for result in read_lines(path)]
    for path, result in results:
        assert all((path.parent / name).read_text() == result["text"] for name in result["files"])
    return {result["text"] for _, result in results}


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_an_update_gives_what_a_fresh_run_would_and_computes_only_what_changed(served, seed, has_ids):
    experiment = Experiment(seed, has_ids)
    study = Study(served, *experiment.rows)
    study.run(*experiment.options())
    for _ in range(12):
        before, earlier = answers_by_identity(study, experiment), study.results()
        study.take_seen()
        experiment.change()
        study.write(*experiment.rows)
        kept, changed, new, gone = study.update(*experiment.options())

        assert_is_fresh(study, experiment)
        after = answers_by_identity(study, experiment)
        assert kept == count_kept(before, after)
        assert (kept + changed + new, kept + changed + gone) == (len(study.results()), len(earlier))
        fresh = [answer for identity in after for answer in after[identity] - before.get(identity, set())]
        assert Counter(study.take_seen()) == Counter(fresh)


@pytest.mark.parametrize("has_ids", [False, True])
@pytest.mark.parametrize("seed", SEEDS)
def test_that_holds_with_a_kill_at_any_point(served, seed, has_ids):
    experiment = Experiment(seed, has_ids)
    study, draw, longest = Study(served, *experiment.rows), experiment.draw, 0.1
    study.run(*experiment.options())
    for _ in range(5):
        before, earlier = answers_by_identity(study, experiment), set(column(study.results(), "text"))
        study.take_seen()
        experiment.change()
        study.write(*experiment.rows)
        for _ in range(3):
            run = served.start(*study.command("--update", *experiment.options()))
            with contextlib.suppress(subprocess.TimeoutExpired):
                run.wait(longest * draw.random())
            victims = draw.choice([["command"], ["command"], ["command", "server"], ["server"]])
            if "command" in victims:
                run.kill()
            if "server" in victims:
                # One that a command has started may have ended by itself.
                with contextlib.suppress(TypeError, ProcessLookupError):
                    served.kill_server()
            run.wait(60)
            if not earlier <= answers_on_disk(study.folder / "out"):
                assert len(study.results()) == len(experiment.runs())
                assert set(column(study.results(), "state")) == {"done"}
        start = time.monotonic()
        study.run("--update", *experiment.options())
        longest = min(0.3, (longest + 1.5 * (time.monotonic() - start)) / 2)

        assert_is_fresh(study, experiment)
        after = answers_by_identity(study, experiment)
        count_kept(before, after)
        fresh = {answer for identity in after for answer in after[identity] - before.get(identity, set())}
        assert set(study.take_seen()) == fresh
