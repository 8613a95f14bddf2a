"""How the worker drives an inference server, which a stand-in plays."""

import os
import shlex
import signal
import socket
import sys
from pathlib import Path

import pytest

from harness import is_alive, wait_until
from stand_ins import INFERENCE_SERVER, server_log

SERVER = INFERENCE_SERVER + " --port {port}"


def submit(herd, prompts, flags="", **body):
    return herd.submit(prompts, server=f"{SERVER} {flags}", **body)


def outcomes(results):
    return [(result["state"], result["attempts"]) for result in results]


def test_a_server_answers_chats_and_raw_prompts_and_ends_with_its_worker(served):
    prompts = [
        "a",
        {"prompt": "b", "params": {"raw": True}},
        {"prompt": "c", "params": {"system": "s", "min_tokens": 2}},
    ]
    results = served.finish(submit(served, prompts, seed=7))
    assert [result["text"] for result in results] == ["A", "B", "C"]
    assert results[0]["meta"] == {"prompt_tokens": 1, "completion_tokens": 1, "finish_reason": "stop"}
    chat, raw, own = sorted(server_log(served, "body"), key=lambda line: line["body"]["seed"])
    streaming = {"stream": True, "stream_options": {"include_usage": True}, "model": "first"}
    assert chat["body"] == {"messages": [{"role": "user", "content": "a"}], "seed": 7, **streaming}
    assert (raw["path"], raw["body"]) == ("/v1/completions", {"prompt": "b", "seed": 8, "max_tokens": 256, **streaming})
    assert (own["body"]["messages"][0], own["body"]["min_tokens"]) == ({"role": "system", "content": "s"}, 2)

    (start,) = server_log(served, "started")
    command_lines = [path.read_bytes() for path in Path("/proc").glob("[0-9]*/cmdline") if path.exists()]
    assert len(start["key"]) >= 32
    assert not any(start["key"].encode() in line for line in command_lines)
    served.cli("stop")
    wait_until(lambda: not is_alive(start["pid"]), "the server's end")


def test_each_key_of_a_result_comes_through(served):
    tool = {"type": "function", "function": {"name": "look_up"}}
    asked = [
        ("a", {"json_schema": {"type": "object"}}),
        ("b", {"logprobs": 2}),
        ("b", {"logprobs": 0, "raw": True}),
        ("c", {"choices": ["a", "b"]}),
        ("d", {"choices": ["a", "not listed"]}),
        ("call", {"tools": [tool]}),
        ("think", {}),
        ("think aloud", {}),
    ]
    campaign = submit(served, [{"prompt": prompt, "params": params} for prompt, params in asked])
    schema, chat, raw, choices, unlikely, call, *thinkers = served.finish(campaign)
    assert schema["json"] == {"said": "a"}
    assert [other["token"] for other in chat["logprobs"][0]["top"]] == ["B", "b"]
    assert raw["logprobs"] == [{"token": "B", "logprob": pytest.approx(-0.5108, abs=1e-4), "top": []}]
    assert choices["choices"] == pytest.approx({"a": 0.75, "b": 0.25})
    assert not unlikely.keys() & {"choices", "logprobs"}
    function = {"name": "look_up", "arguments": '{"a": 1}'}
    assert call["tool_calls"] == [{"id": "call_1", "type": "function", "function": function}]
    assert [(each["reasoning"], each["text"]) for each in thinkers] == [("Hmm.", "Yes.")] * 2
    header = served.request("GET", f"{campaign}/export?format=csv").text.splitlines()[0]
    assert all(f'"{key}"' in header for key in ["json", "choices", "logprobs", "reasoning", "tool_calls"])

    (embedded,) = served.finish(submit(served, ["abc"], task="embed"))
    assert (embedded["embedding"], embedded["text"]) == ([3, 0.5], None)


def test_a_server_that_ignores_a_parameter_fails_that_prompt_by_its_name(served):
    asked = [{"prompt": "a", "params": params} for params in [{}, {"logprobs": 1}, {"choices": ["x", "y"]}]]
    plain, logprobs, choices = served.finish(submit(served, asked, "--plain"))
    assert plain["text"] == "A"
    assert "ignored 'logprobs'" in logprobs["error"]
    assert "ignored 'choices'" in choices["error"]


def test_a_bad_request_fails_alone_and_a_broken_answer_is_no_result(served):
    results = served.finish(submit(served, ["a", "status 400", "status 500", "break", "b"]))
    assert outcomes(results) == [("done", 1), ("failed", 1), ("failed", 3), ("failed", 3), ("done", 1)]
    assert results[1]["error"] == "the server answered 400: as you wish"
    assert "broke off" in results[3]["error"]
    assert len(server_log(served, "started")) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_a_full_server_slows_the_worker_and_charges_nobody(served, status):
    flags = f"--slots 3 --when-full {status} --token-seconds 0.01"
    results = served.finish(submit(served, ["tokens 3"] * 100, flags, max_attempts=1))
    assert outcomes(results) == [("done", 1)] * 100
    assert 0 < len(server_log(served, "turned_away")) < 100


def test_a_server_that_turns_everything_away_ends_at_the_prompt_timeout(served):
    (result,) = served.finish(submit(served, ["status 503"], prompt_timeout=0.5, max_attempts=1))
    assert "prompt_timeout" in result["error"]


@pytest.mark.parametrize("guilty", ["crash", "dying"])
def test_a_crash_is_laid_to_its_prompt_with_few_reloads(served, guilty):
    prompts = ["tokens 3"] * 200
    prompts[70] = guilty
    results = served.finish(submit(served, prompts, "--token-seconds 0.02", concurrency=64, max_attempts=1))
    assert outcomes(results) == [("failed" if prompt == guilty else "done", 1) for prompt in prompts]
    assert "exited with code 3" in results[70]["error"]
    assert len(server_log(served, "started")) <= 4


def test_a_killed_server_costs_no_prompt_anything_and_few_run_alone(served):
    campaign = submit(served, ["slow"] * 100, concurrency=100, max_attempts=1)
    wait_until(lambda: len(server_log(served, "body")) == 100)
    os.kill(server_log(served, "started")[0]["pid"], signal.SIGKILL)
    assert outcomes(served.finish(campaign)) == [("done", 1)] * 100
    assert max(line["in_flight"] for line in server_log(served, "body")[100:]) == 10


def test_slow_is_not_hung_and_a_hung_answer_is_aborted_alone(served):
    slow, hung = served.finish(submit(served, ["slow", "hang"], prompt_timeout=1, max_attempts=1))
    assert slow["text"] == "x" * 20
    assert "prompt_timeout" in hung["error"]
    assert (len(server_log(served, "started")), len(server_log(served, "aborted"))) == (1, 1)


def test_an_answer_that_loops_or_never_ends_is_cut_off_and_flagged(served):
    loop, count, plain = served.finish(submit(served, ["loop", "count", "tokens 200"]))
    assert (loop["flags"], loop["meta"]["finish_reason"]) == (["loop"], "loop")
    assert 256 < loop["meta"]["completion_tokens"] < 2000
    assert (count["flags"], count["meta"]["finish_reason"]) == (["cut"], "length")
    assert 32_768 <= len(count["text"].split()) == count["meta"]["completion_tokens"] < 34_000
    assert not plain.get("flags")
    assert not any("stop_loops" in line["body"] for line in server_log(served, "body"))
    wait_until(lambda: len(server_log(served, "aborted")) == 2, "the aborts")
    (bounded,) = served.finish(submit(served, ["tokens 2000"], params={"max_tokens": 3000}))
    assert bounded["text"] == "x" * 2000


def test_cancelling_aborts_requests_and_the_server_is_kept_for_the_next_campaign(served):
    campaign = submit(served, ["hang"] * 5)
    wait_until(lambda: len(server_log(served, "body")) == 5)
    served.post(f"{campaign}/cancel")
    wait_until(lambda: len(server_log(served, "aborted")) == 5, "the aborts")
    assert served.finish(submit(served, ["a"], params={"temperature": 0}))[0]["text"] == "A"
    assert len(server_log(served, "started")) == 1


def test_the_concurrency_grows_to_fill_the_server_unless_it_is_given(served):
    def most_in_flight(**body):
        (served.folder / "server.jsonl").unlink(missing_ok=True)
        served.finish(submit(served, ["tokens 20"] * 600, "--token-seconds 0.02", **body))
        return max(line["in_flight"] for line in server_log(served, "body"))

    assert most_in_flight() > 150
    assert most_in_flight(concurrency=100) == 100


@pytest.mark.parametrize(
    ("server", "cause"),
    [
        ("no-such-server --port {port}", "no-such-server: not found"),
        (SERVER + " --fail 'too little memory for the cache'", "ValueError: too little memory for the cache"),
        ("PROMPTHERD_SERVER_KEY=other " + SERVER, "refuses our key"),
    ],
)
def test_a_server_that_cannot_start_blocks_the_campaign_with_the_cause(served, server, cause):
    campaign = served.submit(["a"], server=server)
    assert cause in served.wait_for(campaign, lambda state: state["state"] == "blocked")["waiting"]
    assert outcomes(served.results(campaign)) == [("pending", 0)]


def test_nothing_is_sent_to_a_listener_that_the_command_did_not_start(served):
    tell_port = (
        f"{shlex.quote(sys.executable)} -c 'import sys; print(sys.argv[1])' {{port}} >next; mv next port; sleep 600"
    )
    campaign = served.submit(["secret"], server=tell_port)
    wait_until((served.folder / "port").exists)
    with socket.create_server(("127.0.0.1", int((served.folder / "port").read_text()))) as stranger:
        served.wait_for(campaign, lambda state: "did not start" in (state["waiting"] or ""))
        stranger.setblocking(False)
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_no_address_in_a_prompt_reaches_a_place_where_a_server_would_fetch_it(served):
    url = "http://127.0.0.1:9/cat.png"
    picture = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]
    for prompt in [
        {"messages": picture},
        {"prompt": "a", "params": {"messages": picture}},
        {"prompt": "a", "params": {"extra_body": {"messages": picture}}},
        {"prompt": "a", "params": {"json_schema": {"items": {"$ref": url}}}},
        {"prompt": "a", "params": {"response_format": {"json_schema": {"schema": {"$ref": url}}}}},
    ]:
        assert served.request("POST", "/campaigns", json={"server": SERVER, "prompts": [prompt]}).status_code == 400
    served.finish(submit(served, [{"messages": [{"role": "user", "content": "a", "audio": {"url": url}}]}]))
    assert server_log(served, "body")[0]["body"]["messages"] == [{"role": "user", "content": "a"}]
