"""Attached files reach engines on nodes that see none of our files, in containers, and on small disks."""

import hashlib
import json
import os

import pytest
from PIL import Image

from cluster.schedulers import HTCondor
from cluster.test_containers import serve
from cluster.test_images import out_of_sight
from cluster.test_storage import fill, mount, small_scratch  # noqa: F401
from harness import read_lines, wait_until

# It answers with the checksum of the first attachment, and its mode. JSON escapes one letter of the home's path.
ENGINE = r"""echo '{"ready": true}'
while read -r line; do
  id=${line#*'"id":"'} file=${line#*'"attachments":["'}
  file=$(printf %s "${file%%'"'*}" | sed 's/\\u03b1/α/')
  echo "{\"id\": \"${id%%'"'*}\", \"text\": \"$(sha256sum <"$file" | cut -c-64) $(stat -c %a "$file")\"}"
done"""


def start(herd, names, *options):
    herd.write("engine.sh", ENGINE)
    herd.write("rows.jsonl", "".join(json.dumps({"prompt": "What is this?", "file": name}) + "\n" for name in names))
    return herd.start("run", "rows.jsonl", "--attach", "file", "--command", "sh engine.sh", *options, "--out", "out")


def finish(herd, run):
    log = run.communicate(timeout=300)[1]
    assert (herd.folder / "out/results.jsonl").exists(), log
    return read_lines(herd.folder / "out/results.jsonl")


def answers_for(herd, names):
    return [hashlib.sha256((herd.folder / name).read_bytes()).hexdigest() + " 444" for name in names]


def assert_pictures_arrive(herd, count):
    names = [f"{number}.png" for number in range(count)]
    for number, name in enumerate(names):
        Image.new("RGB", (64, 64), (number, 0, 0)).save(herd.folder / name)
    assert [result["text"] for result in finish(herd, start(herd, names))] == answers_for(herd, names)


def test_200_pictures_reach_an_own_engine_on_htcondor_without_a_shared_file_system(herd):
    HTCondor(herd).configure(out_of_sight())
    herd.serve()
    assert_pictures_arrive(herd, 200)
    assert {job["pool"] for job in herd.items("/jobs")} == {"gpu"}


@pytest.mark.parametrize("runtime", ["apptainer", "podman", "docker"])
def test_pictures_reach_an_engine_in_a_container(herd, runtime):
    assert_pictures_arrive(serve(herd, runtime), 3)


def test_attachments_wait_for_a_full_scratch_folder_and_pass_through_a_small_one(herd, small_scratch):  # noqa: F811
    names = [f"{number}.bin" for number in range(12)]
    for name in names:
        (herd.folder / name).write_bytes(os.urandom(6_000_000))
    fill(small_scratch)
    run = start(herd.serve(), names, "--max-attempts", "1")
    wait_until(lambda: herd.items("/campaigns"))
    herd.wait_for("/campaigns/c1", lambda state: "scratch" in (state["waiting"] or ""))
    (small_scratch / "filler").unlink()
    assert [result["text"] for result in finish(herd, run)] == answers_for(herd, names)
