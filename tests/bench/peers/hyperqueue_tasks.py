"""One HyperQueue task for each prompt. Its tasks are programs, and the cheapest has no output to compare."""

import shutil

import hyperqueue
from hyperqueue.cluster import LocalCluster, WorkerConfig

from bench.peers.job import Job, Measured, Settings, serve
from bench.processes import Stopwatch

# The wheel's workers are threads of this process, which forks for every task, and more slowly the more tasks it holds.
JOB_SIZE, JOBS_AHEAD = 1000, 3


def run_tasks(client: hyperqueue.Client, prompts: list[str]) -> None:
    program, submitted = shutil.which("true"), []
    for first in range(0, len(prompts), JOB_SIZE):
        tasks = hyperqueue.Job()
        for prompt in prompts[first : first + JOB_SIZE]:
            tasks.program([program, prompt], stdout=None, stderr=None)
        submitted.append(client.submit(tasks))
        if len(submitted) > JOBS_AHEAD:
            client.wait_for_jobs(submitted[:1])  # Raises if a task failed.
            client.forget(submitted.pop(0))
    client.wait_for_jobs(submitted)


def measure(job: Job, _: Settings) -> Measured:
    with LocalCluster() as cluster:
        for _ in range(job["workers"]):
            cluster.start_worker(WorkerConfig(cores=1))
        client = cluster.client()
        run_tasks(client, job["warm_up"])
        stopwatch = Stopwatch()
        run_tasks(client, job["prompts"])
        return stopwatch.read(), None


if __name__ == "__main__":
    serve(measure)
