"""One suite for Slurm, Grid Engine, HTCondor and PBS."""

import json
import os
import secrets
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PUPPET, read_lines, wait_until

RUN = ("run", "prompts.txt", "--command", PUPPET, "--max-attempts", "1", "--out", "out")
GATED = ["a", "b", "wait gate", "d", "e"]


def stall(herd):
    campaign = herd.serve().submit(GATED, chunk_size=5, max_attempts=1)
    wait_until(lambda: "wait gate" in herd.calls(), "the first job")
    herd.wait_for(campaign, lambda state: state["counts"]["done"] == 2)
    return campaign


def assert_done_once(results, prompts=GATED):
    assert [(result["text"], result["attempts"]) for result in results] == [(prompt.upper(), 1) for prompt in prompts]


def jobs_of(herd):
    return json.loads(herd.cli("jobs", "--json").stdout)


def pool_reason(herd):
    return herd.items("/pools")[0]["reason"] or ""


def test_a_campaign_runs_and_its_job_keeps_script_log_and_accounting(herd, scheduler):
    for program in (scheduler.submitter, scheduler.lister):
        scheduler.wrap(program, 'echo "Welcome [to] <our> cluster, 7"; exec $real "$@"')
    scheduler.configure('max_jobs = 1\nsetup = ["echo set up"]')
    prompts = [f'file Sony α1, "{n}"' for n in range(40)]
    herd.write("prompts.txt", "\n".join(prompts))
    herd.cli(*RUN, "--name", "it's $α #1")

    results = read_lines(herd.folder / "out/results.jsonl")
    assert_done_once(results, prompts)
    assert [(herd.folder / "out" / result["files"][0]).read_text() for result in results] == prompts
    assert len(scheduler.queue()) == 1
    herd.serve()
    assert [(job["state"], job["loads"], job["prompts"]) for job in jobs_of(herd)] == [("done", 1, 40)]
    assert wait_until(lambda: herd.get("/jobs/j1")["accounting"])["exit_code"] == 0
    assert "Wall time" in herd.cli("jobs", "j1").stdout
    assert herd.cli("logs", "j1").stdout.startswith("set up\n")
    assert "--ticket" in herd.cli("logs", "j1", "--script").stdout


def test_a_job_that_is_removed_in_mid_run_is_replaced(herd, scheduler):
    scheduler.configure()
    campaign = stall(herd)
    scheduler.remove(herd.items("/jobs")[0]["scheduler_id"])
    wait_until(lambda: herd.calls().count("wait gate") == 2)
    herd.open_gate()

    assert_done_once(herd.finish(campaign))
    assert herd.calls().count("a") == 1


def test_a_job_that_reaches_its_wall_time_is_replaced(herd, scheduler):
    scheduler.configure(f'walltime = "{scheduler.short_walltime}"')
    campaign = stall(herd)
    wait_until(lambda: herd.calls().count("wait gate") >= 2, seconds=180)
    herd.open_gate()

    assert_done_once(herd.finish(campaign))
    assert herd.calls().count("a") == 1


@pytest.mark.parametrize("outage", ["hung", "stopped"])
def test_workers_carry_on_while_the_controller_is_away(herd, scheduler, outage):
    scheduler.configure(server="scheduler_timeout = '3s'")
    campaign = stall(herd)
    pid = scheduler.controller_pid()
    os.kill(pid, signal.SIGSTOP) if outage == "hung" else scheduler.stop_controller()
    try:
        wait_until(lambda: scheduler.lister in pool_reason(herd), "the pool's reason")
        herd.open_gate()
        assert_done_once(herd.finish(campaign))
        assert [job["state"] for job in herd.items("/jobs")] == ["running"]
    finally:
        os.kill(pid, signal.SIGCONT) if outage == "hung" else scheduler.start_controller()

    wait_until(lambda: not pool_reason(herd))
    assert herd.calls() == ["<load>", *GATED]


def test_a_job_whose_submit_reply_is_lost_is_found_by_name_and_not_doubled(herd, scheduler):
    passes_checks = 'case "$1" in --test-only | -w | -dry-run | -h) exec $real "$@" ;; esac'
    scheduler.wrap(
        scheduler.submitter, f'{passes_checks}\n$real "$@" >/dev/null\necho "{scheduler.lost_reply}" >&2\nexit 1'
    )
    scheduler.configure()
    campaign = stall(herd)
    herd.open_gate()

    assert_done_once(herd.finish(campaign))
    wait_until(lambda: herd.items("/jobs")[0]["scheduler_id"])
    [job] = herd.items("/jobs")
    assert job["scheduler_id"] in scheduler.queue()
    assert len(scheduler.queue()) == 2


def test_a_job_that_would_be_rejected_is_refused_at_submission(herd, scheduler):
    herd.write("prompts.txt", "a\n")
    for pool, message in (('queue = "nope"', scheduler.unknown_queue), ("gpus = 5", scheduler.too_many_gpus)):
        scheduler.configure(pool)
        refusal = herd.refusal(*RUN)
        assert message in refusal
        assert "[pools.gpu]" in refusal

    assert json.loads(herd.cli("list", "--json").stdout) == jobs_of(herd) == []


def test_a_stuck_job_is_removed_and_blocks_its_pool_with_the_reason(herd, scheduler):
    pool, message = scheduler.stuck
    scheduler.configure(pool)
    herd.write("prompts.txt", "a\n")

    assert message in herd.refusal(*RUN)
    assert len(jobs_of(herd)) == 3
    assert [(result["state"], result["attempts"]) for result in read_lines(herd.folder / "out/results.jsonl")] == [
        ("pending", 0)
    ]


def test_a_failing_setup_line_is_the_pools_reason(herd, scheduler):
    scheduler.configure('setup = ["module_that_is_missing"]')
    campaign = herd.serve().submit(["a"])
    wait_until(lambda: "module_that_is_missing: command not found" in pool_reason(herd))

    scheduler.configure()
    assert_done_once(herd.finish(campaign), ["a"])


def test_a_queued_job_says_why_it_waits_and_goes_with_its_work(herd, scheduler):
    pool, message = scheduler.slow
    scheduler.configure(pool)
    campaign = herd.serve().submit(["a"])
    herd.wait_for(campaign, lambda state: message in (state["waiting"] or ""))
    assert message in pool_reason(herd)

    herd.post(f"{campaign}/cancel")
    wait_until(lambda: not herd.items("/jobs", state="live"))
    assert [job["state"] for job in herd.items("/jobs")] == ["cancelled"]


def test_a_restarted_server_takes_over_its_jobs(herd, scheduler):
    scheduler.configure()
    campaign = stall(herd)
    herd.kill_server()
    herd.open_gate()
    wait_until(lambda: "e" in herd.calls())
    herd.serve()

    assert_done_once(herd.finish(campaign))
    assert herd.calls() == ["<load>", *GATED]
    assert len(herd.items("/jobs")) == 1


def test_another_user_finds_no_token_and_no_prompt(herd, scheduler):
    scheduler.configure()
    herd.folder.chmod(0o755)
    words = secrets.token_hex(8)
    # The puppet notes its prompts in its folder.
    (herd.folder / "engine").mkdir(0o700)
    os.chown(herd.folder / "engine", herd.become["user"], -1)
    run = herd.start("run", "-", "--command", f"cd engine; {PUPPET}", "--out", "engine/out", stdin=subprocess.PIPE)
    run.stdin.write(f"file {words}\nwait ../gate {words}\n")
    run.stdin.close()
    wait_until(lambda: herd.record and [c for c in herd.items("/campaigns") if c["counts"]["done"]], "a result")
    job = herd.items("/jobs", state="running")[0]
    tokens = [json.loads(ticket.read_text())["token"] for ticket in herd.home.glob("jobs/*/ticket.json")]
    wanted = [words, *tokens, *herd.post("/server/tokens").values()]
    places = [herd.folder, scheduler.folder, "/dev/shm", *Path("/tmp").glob("promptherd*")]

    def look(user):
        options = {"user": user, "group": 65534, "extra_groups": [], "capture_output": True, "cwd": "/"}
        files = 'find "$@" -type f -size -50M -exec cat {} +'
        script = f"{scheduler.records}; cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ; {files}"
        return subprocess.run(["sh", "-c", script, "sh", *places], **options).stdout.decode(errors="replace")

    seen, seen_by_root = look("nobody"), look("root")
    assert job["name"] in seen
    assert "--ticket" in seen
    assert [secret for secret in wanted if secret in seen] == []
    assert [secret for secret in wanted if secret in seen_by_root] == wanted
    herd.open_gate()
    assert run.wait() == 0
