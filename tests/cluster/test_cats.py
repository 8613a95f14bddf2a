"""The example's thousand cats on a real Slurm, whose jobs keep being cancelled."""

import random
import shutil

from PIL import Image

from harness import ROOT, read_lines, wait_until
from parity.images import LIMIT, distance
from parity.pipelines import make_tiny_sdxl

POOL = '[pools.gpu]\nscheduler = "slurm"\nqueue = "gpu"\ngpus = 1\ncpus = 1\ndevice = "cpu"\nmax_jobs = 3\n'
SETTINGS = ["--model", "sdxl", "--set", "dtype=fp32", "--set", "steps=2", "--seed", "1"]
CANCELLATIONS = 8


def start_example(herd, *arguments):
    return herd.start("run", "--recipe", "cats.toml", *SETTINGS, *arguments)


def images_of(run, folder):
    _, error = run.communicate(timeout=900)
    assert run.returncode == 0, error
    files = sorted(folder.glob("*.png"))
    assert [result["files"] for result in read_lines(folder / "results.jsonl")] == [[file.name] for file in files]
    return files


def test_a_thousand_cats_come_out_the_same_while_jobs_are_cancelled(herd):
    shutil.copy(ROOT / "examples/cats.toml", herd.folder)
    herd.configure(POOL)
    for file in make_tiny_sdxl(herd.folder / "sdxl").rglob("*"):
        shutil.chown(file, herd.user)
    herd.serve()
    seed = random.randrange(2**32)
    print("seed", seed)
    draw = random.Random(seed)

    run = start_example(herd, "--pool", "gpu", "--chunk-size", "5", "--max-attempts", "1", "--out", "cluster")
    wait_until(lambda: herd.items("/campaigns"))
    cancelled = set()

    def victims():
        running = herd.items("/jobs", state="running")
        return [job["scheduler_id"] for job in running if job["loads"] and job["scheduler_id"] not in cancelled]

    for done in sorted(draw.sample(range(10, 500), CANCELLATIONS)):
        herd.wait_for("/campaigns/c1", lambda campaign, done=done: campaign["counts"]["done"] >= done)
        victim = draw.choice(wait_until(victims, "a job to cancel"))
        herd.shell("scancel", *draw.choice([[], ["--signal=KILL", "--full"]]), victim)
        cancelled.add(victim)
    disturbed = images_of(run, herd.folder / "cluster")

    jobs = herd.items("/jobs", pool="gpu")
    assert len(jobs) > CANCELLATIONS
    assert {job["loads"] for job in jobs if job["prompts"] > 0} == {1}
    assert max(job["loads"] for job in jobs) == 1

    calm = images_of(start_example(herd, "--pool", "local", "--out", "local"), herd.folder / "local")
    assert len(disturbed) == len(calm) == len({Image.open(file).tobytes() for file in disturbed}) == 1000
    apart = max(distance(Image.open(one), Image.open(other)) for one, other in zip(disturbed, calm, strict=True))
    print(len(jobs), "jobs; the images are at most", apart, "apart")
    assert apart <= LIMIT
