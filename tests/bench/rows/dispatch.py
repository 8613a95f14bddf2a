"""100,000 prompts that take no time, beside the task systems."""

from collections.abc import Iterator
from functools import partial

from bench.agreement import equal
from bench.campaigns import numbered_prompts, plain_engine, run_campaign
from bench.findings import Finding, Mark, show
from bench.peer import Peer
from bench.places import fresh_herd
from bench.processes import Stopwatch, cpu_seconds
from bench.race import OURS, Race, Trial

WORKERS = 2
WARM_UP = numbered_prompts(200)
SINGLY = f"{OURS} at chunk size 1"
PEERS = {"HyperQueue": "hyperqueue_tasks", "Dask": "dask_tasks", "Parsl": "parsl_tasks"}


def dispatch(prompts: list[str], **options: int) -> Trial:
    with fresh_herd(f"[pools.local]\nmax_jobs = {WORKERS}") as herd:
        engine = plain_engine(capacity=64)
        run_campaign(herd.serve(), WARM_UP, command=engine, chunk_size=1)
        stopwatch, server_cpu = Stopwatch(), cpu_seconds(herd.server.pid)
        campaign = run_campaign(herd, prompts, command=engine, **options)
        figures = stopwatch.read() | {"server_cpu_seconds": cpu_seconds(herd.server.pid) - server_cpu}
        outputs = [result["text"] for result in herd.results(campaign)]
    equal(outputs, prompts)
    return Trial(figures, outputs)


def task_system(race: Race, name: str, prompts: list[str]) -> Peer:
    return Peer(race, PEERS[name], {"prompts": prompts, "warm_up": WARM_UP, "workers": WORKERS}, installed=True)


def fastest_peer(race: Race, prompts: list[str]) -> tuple[str, str]:
    """Its name, and the rates of all."""
    rates = {}
    for name in PEERS:
        trial = task_system(race, name, prompts).run()
        if trial.outputs is not None:
            equal(trial.outputs, prompts)
        rates[name] = len(prompts) / trial.figures["seconds"]
        race.note(f"rate of {name}", f"{show(rates[name])} a second")
    listed = ", ".join(f"{name} {show(rate)}" for name, rate in rates.items())
    return max(rates, key=rates.get), f"in the trial of {len(prompts):,}: {listed}"


def run(race: Race) -> Iterator[Finding]:
    prompts = numbered_prompts(race.sized(100_000, least=5))
    contenders = {OURS: partial(dispatch, prompts), SINGLY: partial(dispatch, prompts, chunk_size=1)}
    peer, trial_rates = ("", "") if race.only_ours else fastest_peer(race, prompts[: len(prompts) // 5])
    if peer:
        contenders[peer] = task_system(race, peer, prompts).run
    race.run(contenders, rounds=2, agree=equal)
    yield from race.speed_up(f"Beside {peer}, the fastest peer", peer, Mark("at least", 5))
    yield from race.speed_up("The same at chunk size 1", peer, Mark("at least", 3), SINGLY)
    for name in contenders:
        rates = [len(prompts) / seconds for seconds in race.values(name)]
        yield Finding(f"Rate of {name}", rates, "a second", figures=trial_rates * (name == peer))
