"""`--pilot`, `--max-gpu-hours`, and the hours that a campaign is charged."""

import json
import re
from datetime import datetime

import pytest

from harness import wait_until
from stand_ins.gpus import StandInGpus
from system.study import ENGINE, Study, column


def serve_with_a_gpu(herd, idle_timeout):
    StandInGpus(herd, watts=200)
    herd.configure(f"[pools.local]\nmax_jobs = 1\ngpus = 1\nidle_timeout = '{idle_timeout}'")
    return herd.serve()


def ended_jobs(herd):
    return wait_until(lambda: all(column(jobs := herd.items("/jobs"), "ended_at")) and jobs, "the jobs' ends")


def done_in(results):
    return {result["index"]: result["text"] for result in results if result["state"] == "done"}


def test_a_pilot_runs_a_random_sample_and_the_same_command_without_it_keeps_that(served):
    study = Study(served, *map(str, range(60)))
    sample = done_in(study.run("--pilot", 10))

    assert len(sample) == len(study.take_seen()) == 10
    assert max(sample) - min(sample) > 20
    assert served.get("/campaigns/c1")["state"] == "paused"
    assert done_in(study.run("--pilot", 10)) == sample
    assert study.take_seen() == []
    assert sample.items() < done_in(study.run("--pilot", 15)).items()
    assert len(study.take_seen()) == 5
    assert sample.items() < done_in(study.run()).items()
    assert len(study.take_seen()) == 45
    assert column(study.results(), "text") == column(study.run(out="fresh"), "text")


def test_a_pilot_as_large_as_its_campaign_runs_it_all(served):
    assert len(done_in(Study(served, "a", "b").run("--pilot", 5))) == 2


def test_a_pilot_forecasts_with_intervals(herd):
    study = Study(serve_with_a_gpu(herd, "60s"), *["nap 0.05", "nap 0.05", "long 999", "refuse"] * 50)
    study.run("--pilot", 40)

    for figure in ["Allocated GPU hours", "Time", "Energy", "Disk", "Cut answers", "Failed prompts"]:
        assert re.search(rf"{figure}.* \d.* \d.* to \d", study.said), study.said
    forecast = herd.get("/campaigns/c1/forecast")
    assert (forecast["sample"], forecast["prompts"]) == (40, 200)
    for key in ["gpu_hours", "computing_seconds", "seconds", "joules", "bytes", "cut", "failed"]:
        assert 0 < forecast[key]["low"] < forecast[key]["estimate"] < forecast[key]["high"], key
    for key in ["cut", "failed"]:
        assert forecast[key]["low"] < 0.25 < forecast[key]["high"]
    assert 3600 * forecast["gpu_hours"]["estimate"] > forecast["computing_seconds"]["estimate"]
    assert forecast["joules"]["estimate"] == pytest.approx(200 * forecast["computing_seconds"]["estimate"], rel=0.2)
    assert "Forecast for all 200 prompts" in herd.cli("status").stdout


def test_the_interval_allows_for_long_answers_that_the_sample_has_missed(served):
    def forecast(campaign, max_tokens):
        study = Study(served, *["long 100"] * 400)
        study.run("--pilot", 40, "--set", f"max_tokens={max_tokens}", out=campaign)
        figures = served.get(f"/campaigns/{campaign}/forecast")
        seconds = figures["computing_seconds"]
        return seconds["high"] / seconds["estimate"], figures["token_limit"], "A lower max_tokens" in study.said

    # If 2 % of the answers had 10,000 tokens, all would take three times as long. 40 often have none of them.
    width, limit, explains = forecast("c1", 10_000)
    assert (width > 3, limit, explains) == (True, 10_000, True)
    assert forecast("c2", 128)[1:] == (None, False)


def test_a_cap_pauses_within_the_prompts_in_flight_and_releases_the_job(herd):
    study = Study(serve_with_a_gpu(herd, "1h"), *["nap 0.25"] * 16)
    message = study.refusal("--max-gpu-hours", 2 / 3600)

    assert "--max-gpu-hours" in message
    assert len(ended_jobs(herd)) == 1
    campaign = herd.get("/campaigns/c1")
    assert (campaign["state"], campaign["pause_reason"]) == ("paused", "budget")
    assert 3600 * campaign["gpu_hours"]["allocated"] >= 2
    # The cap pays for eight prompts at most, and one may be in flight.
    assert len(done_in(study.results())) == campaign["counts"]["done"] == len(study.take_seen()) <= 9
    assert "--max-gpu-hours" in study.refusal("--max-gpu-hours", 2 / 3600)
    assert "--max-gpu-hours" in herd.refusal("resume", "c1")
    assert len(herd.items("/jobs")) == 1

    assert len(done_in(study.run("--max-gpu-hours", 1))) == 16
    assert len(study.take_seen()) == 16 - campaign["counts"]["done"]


def test_a_cap_holds_for_several_jobs_whose_engines_are_still_loading(herd):
    StandInGpus(herd, cards=2)
    herd.configure("[pools.local]\nidle_timeout = '1h'")
    study = Study(herd.serve(), *"abcdefgh")
    study.add_to_engine("time.sleep(600)")
    assert "budget" in study.refusal("--max-gpu-hours", 1 / 3600)
    ended_jobs(herd)
    assert herd.get("/campaigns/c1")["gpu_hours"]["allocated"] >= 1 / 3600


def test_a_pilot_of_an_update_samples_only_what_is_to_be_computed(served):
    study = Study(served, *map(str, range(20)))
    study.run()
    study.take_seen()
    study.write(*map(str, range(40)))
    study.run("--update", "--pilot", 5)

    assert (len(done_in(study.results())), len(study.take_seen())) == (25, 5)
    assert "Forecast for all 20 prompts, from a sample of 5" in study.said
    assert len(done_in(study.run("--update"))) == 40
    assert len(study.take_seen()) == 15


def test_allocated_time_has_loading_and_idling_and_a_shared_job_is_divided(herd):
    study = Study(serve_with_a_gpu(herd, "1s"))
    study.add_to_engine("time.sleep(1)")
    campaigns = [herd.submit([prompt], command=ENGINE) for prompt in ["nap 0.5", "nap 0.5"]]
    for campaign in campaigns:
        herd.finish(campaign)
    [job] = ended_jobs(herd)

    hours = [herd.get(campaign)["gpu_hours"] for campaign in campaigns]
    for each in hours:
        assert 0.45 / 3600 < each["computing"] <= each["allocated"]
    allocated, computing = (3600 * sum(column(hours, key)) for key in ["allocated", "computing"])
    assert allocated > computing + 1.5
    lifetime = datetime.fromisoformat(job["ended_at"]) - datetime.fromisoformat(job["started_at"])
    assert allocated <= lifetime.total_seconds() + 1
    assert re.search(r"GPU time .*allocated.*computing", herd.cli("status", "c1").stdout)
    manifest = json.loads(herd.cli("report", "c1", "--json").stdout)
    assert (manifest["gpu_hours"], manifest["gpus"]) == (hours[0], ["Stand-in 80GB"])
    assert manifest["software"]["driver"] == ["575.57.08"]
