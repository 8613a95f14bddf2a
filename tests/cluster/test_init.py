"""`promptherd init` on the real schedulers."""

import json
import tomllib

import pytest

from cluster.schedulers import SCHEDULERS


@pytest.mark.parametrize(
    ("scheduler", "queue", "settings"),
    [
        ("slurm", {"name": "gpu", "time_limit": 48 * 3600}, {"queue": "gpu", "cpus": 4, "memory": "16G"}),
        ("gridengine", {"name": "gpu.q", "time_limit": None}, {"queue": "gpu.q", "gpu_resource": "NVIDIA_GPUS"}),
        ("htcondor", {"name": "localhost", "gpus": {"": 4}}, {"shared_filesystem": True, "cpus": 4, "memory": "16G"}),
        ("pbs", {"name": "gpu", "gpus": {"pretend": 4}, "time_limit": 48 * 3600}, {"cpus": 4, "memory": "16G"}),
    ],
)
def test_the_gpu_queue_is_found_and_written(herd, scheduler, queue, settings):
    SCHEDULERS[scheduler](herd)
    (found,) = json.loads(herd.cli("init", "--scheduler", scheduler, "--json").stdout)["queues"]

    assert queue.items() <= found.items()
    assert settings.items() <= tomllib.loads((herd.home / "promptherd.toml").read_text())["pools"]["gpu"].items()


def test_it_does_not_guess_among_the_three(herd):
    assert "(slurm, gridengine, htcondor)" in herd.refusal("init")
