"""Rate limits, outages and expired tokens, on a stand-in for the Hub."""

import json

import pytest

from harness import wait_until
from stand_ins import use_inference_servers
from stand_ins.hub import serve_hub
from system.test_data_files import use_hub
from system.test_engine_downloads import QUANTIZED
from system.test_openai_batch import chat, connect, create, poll

MODEL = "org/model"
ON_VLLM = ["--model", MODEL, "--engine", "vllm"]
PAUSED_BATCH = {"extra_body": {"campaign": {"engine": "vllm", "paused": True}}}


@pytest.fixture
def hub(herd):
    with serve_hub({MODEL: QUANTIZED}) as hub:
        use_hub(herd, hub)
        use_inference_servers(herd)
        herd.write("q.txt", "a\n")
        herd.serve()
        yield hub


def limit_for(seconds):
    return 429, {"RateLimit": f'"api";r=0;t={seconds}', "RateLimit-Policy": '"fixed window";"api";q=500;w=300'}


def test_a_submission_waits_out_the_rate_limit_and_says_so(herd, hub):
    hub.refuse = lambda _: limit_for(1)
    submit = herd.start("submit", "q.txt", *ON_VLLM)
    assert any("rate limit is reached, so the download resumes in" in line for line in submit.stderr)
    hub.refuse = lambda _: None

    assert submit.wait(60) == 0
    assert [campaign["model"] for campaign in herd.items("/campaigns")] == [MODEL]


def test_a_long_wait_is_listed_and_can_be_cancelled_but_holds_up_no_dry_run(herd, hub):
    hub.refuse = lambda _: limit_for(290)
    assert "Try again in 4m 50s" in herd.refusal("submit", "q.txt", *ON_VLLM, "--dry-run")

    submit = herd.start("submit", "q.txt", *ON_VLLM)
    wait_until(lambda: "resumes in 4m" in herd.cli("list").stderr)
    herd.cli("cancel", "s1")
    assert "withdrawn" in submit.communicate(timeout=60)[1]
    assert len(hub.refused) == 2


def test_an_expired_token_does_not_hide_a_public_model(herd, hub):
    (herd.folder / "hf").mkdir()
    herd.write("hf/token", "hf_expired")
    hub.refuse = lambda headers: (401, {}) if "Authorization" in headers else None

    assert json.loads(herd.cli("pull", MODEL, "--engine", "vllm", "--json").stdout)["revision"]
    message = herd.refusal("pull", "org/private", "--engine", "vllm")
    assert "hf auth login --force" in message
    assert "hf_expired" not in message + (herd.folder / "serve.log").read_text()


def test_a_batch_outlasts_an_outage(herd, hub):
    hub.refuse = lambda _: limit_for(86400)  # Too long to wait for, so the submission fails at once.
    with connect(herd) as client:
        lasting, brief, unwanted = (
            create(client, [chat("a", model=MODEL)], completion_window=window, **PAUSED_BATCH)
            for window in ("24h", "3s", "24h")
        )
        waiting = poll(client, lasting, lambda batch: batch.errors)
        assert (waiting.status, waiting.errors.data[0].code) == ("validating", "temporarily_unavailable")

        poll(client, unwanted, lambda batch: batch.errors)
        client.batches.cancel(unwanted.id)
        cancelled, expired = poll(client, unwanted), poll(client, brief)
        assert (cancelled.status, cancelled.errors, expired.status) == ("cancelled", None, "expired")
        assert "rate limit" in expired.errors.data[0].message

        hub.refuse = lambda _: None
        started = poll(client, lasting, lambda batch: batch.status != "validating")
        assert (started.status, started.errors) == ("in_progress", None)

        missing = poll(client, create(client, [chat("a", model="org/absent")], **PAUSED_BATCH))
        assert (missing.status, missing.errors.data[0].code) == ("failed", "invalid_request")
