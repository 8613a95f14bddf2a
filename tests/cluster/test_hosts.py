"""Several hosts, made by giving each Slurm job a name of its own."""

import json

from cluster.schedulers import Slurm

RENAME = """exec unshare -ru sh -ec 'hostname node$CUDA_VISIBLE_DEVICES; exec bash "$0"' "$0" """


def test_a_host_that_fails_every_prompt_is_named_and_costs_none_an_attempt(herd):
    setup = json.dumps([f'[ -n "$NAMED" ] || NAMED=yes {RENAME}'])
    Slurm(herd).configure(f"max_jobs = 4\nsetup = {setup}")
    herd.write("sick-node0", "")
    campaign = herd.serve().submit([f"nap 0.02 {n}" for n in range(1000)], chunk_size=5, max_attempts=1)

    assert {(result["state"], result["attempts"]) for result in herd.finish(campaign)} == {("done", 1)}
    assert [host["host"] for host in herd.get(campaign)["excluded_hosts"]] == ["node0"]
    assert "Host node0 is at fault" in herd.cli("status").stdout
