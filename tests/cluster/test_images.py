"""A tiny SDXL on each scheduler, and on a node that sees none of the server's files."""

import json
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image

from cluster.schedulers import SCHEDULERS, HTCondor
from harness import BIN, ROOT, read_lines
from parity.images import LIMIT, distance
from parity.pipelines import make_tiny_sdxl

PROMPTS = ["a cat", "Sony α1, a 'dog'", "a bird"]


@pytest.fixture(scope="module")
def model():
    folder = make_tiny_sdxl(ROOT / "work" / "tiny sdxl")
    for file in folder.rglob("*"):
        file.chmod(0o755)
    return folder


def draw(herd, model, pool):
    herd.write("prompts.txt", "\n".join(PROMPTS))
    settings = ["--set", "steps=2", "--set", "dtype=fp32"]
    herd.cli("run", "prompts.txt", "--model", model, *settings, "--pool", pool, "--out", pool)
    return [
        Image.open(herd.folder / pool / result["files"][0])
        for result in read_lines(herd.folder / pool / "results.jsonl")
    ]


def assert_draws_as_the_local_pool_does(herd, model):
    on_cluster, here = draw(herd, model, "gpu"), draw(herd, model, "local")
    assert len({image.tobytes() for image in on_cluster}) == len(PROMPTS)
    assert max(distance(one, other) for one, other in zip(on_cluster, here, strict=True)) <= LIMIT


def out_of_sight():
    """A pool whose jobs restart in a mount namespace without the homes, the model, the build and its environment."""
    hidden = [BIN, ROOT / "work", ROOT / "tests", Path(sys.prefix)]
    inside = "; ".join(f"mount -t tmpfs none {shlex.quote(str(path))}" for path in hidden)
    again = f'[ -n "$HIDDEN" ] || HIDDEN=yes exec unshare -rm sh -ec {shlex.quote(inside + '; exec bash "$0"')} "$0"'
    checks = [f"[ ! -e {BIN}/promptherd-worker ]", f"[ ! -e {sys.prefix}/lib ]"]
    return f"shared_filesystem = false\nmax_jobs = 1\nsetup = {json.dumps([again, *checks])}"


@pytest.mark.parametrize("name", SCHEDULERS)
def test_images_come_back_from_each_scheduler(herd, model, name):
    SCHEDULERS[name](herd).configure("max_jobs = 1")
    assert_draws_as_the_local_pool_does(herd, model)


def test_engine_and_model_travel_to_a_node_that_sees_none_of_our_files(herd, model):
    scheduler = HTCondor(herd)
    scheduler.configure(out_of_sight())
    assert_draws_as_the_local_pool_does(herd, model)

    assert scheduler.queue() == []
    assert sorted(path.name for path in (herd.home / "jobs/j1").iterdir()) == ["job.sh", "job.sub", "log"]


def test_a_command_travels_with_its_inputs_and_a_later_one_gets_a_job_of_its_own(herd):
    HTCondor(herd).configure(out_of_sight())
    herd.write(
        "engine.sh",
        """echo '{"ready": true}'
        while read -r line; do
          id=${line#*'"id":"'}
          echo "{\\"id\\": \\"${id%%'"'*}\\", \\"text\\": \\"$(cat "$1/word")\\"}"
        done""",
    )
    herd.serve()
    for word in ("one", "two"):
        (herd.folder / word).mkdir()
        herd.write(f"{word}/word", word)
        [result] = herd.finish(herd.submit(["a"], command=f"sh engine.sh {word}", inputs=[word]))
        assert result["text"] == word

    assert [job["prompts"] for job in herd.items("/jobs")] == [1, 1]
