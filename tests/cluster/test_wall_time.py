"""Slurm rounds a limit up to a minute, so here only the worker's own rules act."""

from cluster.schedulers import Slurm


def test_a_worker_starts_nothing_that_would_outlast_its_wall_time(herd):
    Slurm(herd).configure("max_jobs = 1\nwalltime = '4s'")
    herd.serve()
    prompts = [f"nap 0.5 {n}" for n in range(9)]
    campaign = herd.submit(prompts, chunk_size=9, max_attempts=1)

    assert {result["state"] for result in herd.finish(campaign)} == {"done"}
    assert [call for call in herd.calls() if call != "<load>"] == prompts
    first = herd.items("/jobs")[-1]
    assert first["state"] == "done"
    assert "its wall time was near" in first["reason"]
    assert herd.items(f"{campaign}/failures") == []


def test_a_prompt_that_no_job_is_long_enough_for_fails_and_says_so(herd):
    Slurm(herd).configure("max_jobs = 1\nwalltime = '4s'")
    herd.serve()
    hung, other = herd.finish(herd.submit(["hang", "b"], max_attempts=1))

    assert (hung["state"], other["state"]) == ("failed", "done")
    assert "did not answer within a whole job (raise the pool's walltime of 4s)" in hung["error"]
