"""`promptherd init`, with stand-ins for the scheduler's commands."""

import json
import stat
import tomllib

import pytest

SINFO = "echo 'Quota: 80% used'\necho 'promptherd|gpu|up|1:00:00|gpu:a100:2|16|64000|g1'"


def install(herd, **programs):
    """Makes these shell scripts the only programs in PATH."""
    herd.env["PATH"] = str(herd.folder)
    for name, script in programs.items():
        herd.write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)


def pools(herd):
    return tomllib.loads((herd.home / "promptherd.toml").read_text())["pools"]


def test_the_scheduler_is_found_and_its_queue_becomes_a_pool_in_a_private_home(herd):
    # Slurm's wrappers for PBS bring a qsub.
    install(herd, sbatch="", qsub="", sinfo=f'[ -z "$SINFO_PARTITION" ] || exit 0\n{SINFO}')
    herd.env["SINFO_PARTITION"] = "cpu"
    output = herd.cli("init").stdout

    assert "2 x a100" in output
    assert output.endswith("promptherd doctor --pool gpu\n")
    assert {"scheduler": "slurm", "queue": "gpu", "walltime": "1h"}.items() <= pools(herd)["gpu"].items()
    assert stat.S_IMODE(herd.home.stat().st_mode) == 0o700
    assert [path.name for path in herd.home.iterdir()] == ["promptherd.toml"]


def test_a_dry_run_prints_only_the_pool_and_writes_nothing(herd):
    install(herd, sbatch="", sinfo=SINFO)

    assert tomllib.loads(herd.cli("init", "--dry-run", "--pool", "big").stdout)["pools"]["big"]["queue"] == "gpu"
    assert json.loads(herd.cli("init", "--dry-run", "--json").stdout)["queues"] == [
        {"name": "gpu", "nodes": 1, "gpus": {"a100": 2}, "time_limit": 3600, "open": True}
    ]
    assert not herd.home.exists()


def test_a_pool_is_appended_through_a_link_and_never_twice(herd):
    mine = '# Mine.\n[pools.old]\nscheduler = "slurm"'
    real = herd.write("dotfile.toml", mine)
    real.chmod(0o640)
    herd.home.mkdir()
    (herd.home / "promptherd.toml").symlink_to(real)
    output = herd.cli("init", "--site", "LRZ").stdout
    text = real.read_text()

    assert text.startswith(mine + "\n\n")
    assert list(pools(herd)) == ["old", "gpu"]
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert all(words in output for words in ("Replace", 'queue = "lrz-v100x2"', "image =", "default_pool"))
    assert "already has a pool 'gpu'" in herd.refusal("init", "--site", "cern")
    assert real.read_text() == text


def test_commands_that_race_all_add_their_pools(herd):
    racers = [herd.start("init", "--site", "cern", "--pool", f"p{n}") for n in range(6)]

    assert [racer.wait() for racer in racers] == [0] * 6
    assert sorted(pools(herd)) == [f"p{n}" for n in range(6)]


@pytest.mark.parametrize(
    ("programs", "arguments", "message"),
    [
        ({}, [], "no scheduler in PATH"),
        ({"sbatch": "", "condor_submit": ""}, [], "(slurm, htcondor). Choose one with --scheduler"),
        ({"sbatch": ""}, [], "sinfo is not in PATH"),
        ({"sbatch": "", "sinfo": "exec /bin/sleep 600"}, ["--timeout", "1s"], "sinfo did not answer within 1s"),
        ({"qsub": "", "qconf": "echo 'no qmaster' >&2; exit 1"}, [], "qconf exited with code 1:\nno qmaster"),
        ({"sbatch": "", "sinfo": "echo Welcome"}, [], "found no GPUs"),
        ({"sbatch": "", "sinfo": SINFO}, ["--queue", "gpus"], "Did you mean 'gpu'?"),
        ({}, ["--scheduler", "lsf"], "--scheduler cannot be 'lsf'"),
        ({"qsub": "", "pbsnodes": ""}, [], "no qsub with pbs_rstat (pbs)"),
        (
            {"qsub": "", "pbs_rstat": "", "qstat": "", "pbsnodes": ""},
            [],
            "no queue has a node with resources_available",
        ),
        ({}, ["--site", "cern", "--scheduler", "slurm"], "runs htcondor, not slurm"),
        ({}, ["--site", "lrz", "--queue", "a b"], "--queue holds a space"),
        ({}, ["--site", "lrz", "--pool", "a.b"], "cannot be called 'a.b'"),
        ({}, ["--site", "lrz", "--pool", "local"], "always exists"),
    ],
)
def test_what_is_in_the_way_is_named_and_nothing_is_written(herd, programs, arguments, message):
    install(herd, **programs)

    assert message in herd.refusal("init", *arguments)
    assert not herd.home.exists()
