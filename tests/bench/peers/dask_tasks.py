"""One Dask task for each prompt."""

import dask
from distributed import Client

from bench.peers.job import Job, Measured, Settings, serve
from bench.processes import Stopwatch

# What Dask advises for very many very short tasks.
TUNING = {
    "distributed.scheduler.worker-saturation": "inf",
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.profile.enabled": False,
}


def measure(job: Job, _: Settings) -> Measured:
    cluster = {"n_workers": job["workers"], "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with dask.config.set(TUNING), Client(**cluster, local_directory=".") as client:
        client.gather(client.map(str, job["warm_up"], pure=False))
        stopwatch = Stopwatch()
        outputs = client.gather(client.map(str, job["prompts"], pure=False))
        return stopwatch.read(), outputs


if __name__ == "__main__":
    serve(measure)
