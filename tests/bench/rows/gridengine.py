"""200 images of the tiny SDXL on a real Grid Engine, beside a loop that submits a job for every five."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.agreement import same_images
from bench.engine import Message
from bench.findings import Finding, Mark
from bench.images import exported_images, image_dtype, image_requests, run_command
from bench.models import random_model
from bench.processes import Stopwatch
from bench.race import OURS, Race, Trial, Unavailable
from harness import BIN, ROOT, wait_until

JOBS_AT_ONCE, CHUNK_SIZE = 2, 5
LOOP = "a qsub loop"
POOL = f"[pools.gpu]\nscheduler = 'gridengine'\nqueue = 'gpu.q'\ndevice = 'cpu'\ncpus = 1\nmax_jobs = {JOBS_AT_ONCE}\n"


@dataclass
class Cluster:
    race: Race
    env: dict[str, str]

    def call(self, *command: object, folder: Path | str = "/", become: str = "TESTBED_RUN") -> str:
        """Runs it in the testbed's network, as its ordinary user."""
        words = [*self.env[become].split(), *map(str, command)]
        done = subprocess.run(words, cwd=folder, env=self.env, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"{command[0]} failed: {done.stderr}")
        return done.stdout

    def prepare_run(self) -> Path:
        """The user's new folder, once the last run's jobs are gone."""
        wait_until(lambda: not self.call("qstat"), "an empty queue")
        folder = self.race.new_folder()
        shutil.chown(folder, self.env["TESTBED_USER"])
        return folder


@contextlib.contextmanager
def running_cluster(race: Race, model: Path) -> Iterator[Cluster]:
    # The user may not be able to read the checkout, so it gets copies.
    for name, source in {"bin": BIN, "bench": ROOT / "tests/bench", "model": model}.items():
        shutil.copytree(source, race.folder / name)
    subprocess.run(["chmod", "-R", "a+rX", race.folder], check=True)
    env = os.environ | {"TESTBED_DIR": str(race.folder / "testbed")}

    def testbed(verb: str) -> str:
        return subprocess.check_output([ROOT / "tests/testbed/gridengine", verb], env=env, text=True)

    testbed("install")
    try:
        testbed("up")
        cluster = Cluster(race, env | dict(word.split("=", 1) for word in shlex.split(testbed("env")) if "=" in word))
        limit = ["-mattr", "exechost", "complex_values", f"NVIDIA_GPUS={JOBS_AT_ONCE}", "localhost"]
        cluster.call("qconf", *limit, become="TESTBED_ENTER")
        yield cluster
    finally:
        testbed("down")


def draw_with_promptherd(cluster: Cluster, requests: list[Message]) -> Trial:
    folder, stage = cluster.prepare_run(), cluster.race.folder
    (folder / "pool.toml").write_text(POOL)
    cluster.call("install", "-D", "pool.toml", "home/promptherd.toml", folder=folder)
    promptherd = partial(cluster.call, stage / "bin/promptherd", "--home", folder / "home", folder=folder)
    command, stopwatch = run_command(folder, stage / "model", requests), Stopwatch()
    try:
        promptherd(*command)
        return Trial(stopwatch.read(), exported_images(folder))
    finally:
        promptherd("stop")


def draw_with_qsub_loop(cluster: Cluster, requests: list[Message]) -> Trial:
    folder, stage = cluster.prepare_run(), cluster.race.folder
    options = ["-b", "y", "-j", "y", "-cwd", "-q", "gpu.q", "-l", "NVIDIA_GPUS=1"]
    program = ["-v", f"PYTHONPATH={stage},OMP_NUM_THREADS=1", sys.executable, "-m", "bench.peers.chunk_job"]
    stopwatch = Stopwatch()
    for first in range(0, len(requests), CHUNK_SIZE):
        (folder / f"{first}.json").write_text(json.dumps(requests[first : first + CHUNK_SIZE]))
        cluster.call("qsub", *options, *program, stage / "model", f"{first}.json", folder=folder)
    files = [folder / f"{request['seed']}.png" for request in requests]
    while not all(map(Path.exists, files)):
        time.sleep(0.5)
        queue = cluster.call("qstat")
        if " Eqw " in queue or not (queue or all(map(Path.exists, files))):
            raise RuntimeError("a job drew nothing:\n" + "".join(map(Path.read_text, folder.glob("*.o*")))[-3000:])
    figures = stopwatch.read()
    wait_until(lambda: not cluster.call("qstat"), "the last job")
    return Trial(figures, files)


def run(race: Race) -> Iterator[Finding]:
    if os.geteuid() != 0:
        raise Unavailable("it installs and starts Grid Engine, which needs root on a disposable machine.")
    os.umask(0o022)
    model, requests = random_model("tiny-sdxl"), image_requests(race.sized(200))
    dtype = image_dtype(race, model)
    with running_cluster(race, model) as cluster:
        contenders = {OURS: draw_with_promptherd, LOOP: draw_with_qsub_loop}
        contenders = {name: partial(draw, cluster, requests) for name, draw in contenders.items()}
        # The loop takes minutes, over which its forty jobs even out, so it is repeated only on request.
        race.run(contenders, rounds=2, agree=same_images(dtype), once=lambda: [] if race.rounds else [LOOP])
    yield from race.speed_up("Beside a job for every 5 prompts", LOOP, Mark("at least", 8))
