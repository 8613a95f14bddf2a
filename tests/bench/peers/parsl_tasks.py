"""One Parsl task for each prompt."""

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import LocalProvider

from bench.peers.job import Job, Measured, Settings, serve
from bench.processes import Stopwatch


@parsl.python_app
def echo(prompt: str) -> str:
    return prompt


def answers(prompts: list[str]) -> list[str]:
    futures = [echo(prompt) for prompt in prompts]
    return [future.result() for future in futures]


def measure(job: Job, _: Settings) -> Measured:
    executor = HighThroughputExecutor(
        address="127.0.0.1",
        max_workers_per_node=job["workers"],
        prefetch_capacity=64 * job["workers"],
        encrypted=False,
        provider=LocalProvider(init_blocks=1, max_blocks=1),
    )
    with parsl.load(parsl.Config(executors=[executor], strategy="none", initialize_logging=False, usage_tracking=0)):
        answers(job["warm_up"])
        stopwatch = Stopwatch()
        outputs = answers(job["prompts"])
        return stopwatch.read(), outputs


if __name__ == "__main__":
    serve(measure)
