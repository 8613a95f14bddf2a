"""What a campaign records of its requests and its engine, and errors as data."""

import json
import os

import pytest

from harness import PUPPET


def test_equal_requests_have_one_digest_and_any_difference_gives_another(served):
    plain = {"prompt": "a", "seed": 1, "params": {"x": 1, "y": 2}}
    chat = {"messages": [{"role": "user", "content": "a"}], "seed": 1, "params": plain["params"]}
    others = [plain | {"prompt": "b"}, plain | {"seed": 2}, plain | {"params": {"x": 1}}, chat]
    first = served.submit([plain, plain | {"id": "k", "meta": {"m": 1}}, *others], paused=True)
    second = served.submit([{"prompt": "a", "params": {"x": 1}}], seed=1, params={"y": 2}, paused=True)

    digests = [served.get(f"{first}/prompts/{index}")["request_digest"] for index in range(6)]
    assert digests[0] == digests[1] == served.get(f"{second}/prompts/0")["request_digest"]
    assert len(set(digests)) == 5


def test_an_engine_version_follows_the_files_that_a_command_reads(served):
    def version(**more):
        return served.get(served.submit(["a"], inputs=["weights"], paused=True, **more))["engine_version"]

    served.write("weights", "1")
    first = version()
    assert version(name="other", seed=5, params={"x": 1}) == first
    served.write("weights", "2")
    assert version() != first


def test_a_folder_among_the_inputs_counts_by_its_contents(served):
    def version():
        return served.get(served.submit(["a"], inputs=["data"], paused=True))["engine_version"]

    data = served.folder / "data"
    (data / "deep/__pycache__").mkdir(parents=True)
    (data / "deep/weights").write_text("1")
    first = version()

    (data / ".hidden").write_text("a")
    (data / "deep/__pycache__/a.pyc").write_text("a")
    for name, target in {"loop": data, "home": served.home, "dangling": data / "none"}.items():
        (data / name).symlink_to(target)
    os.mkfifo(data / "pipe")
    assert version() == first

    (data / "deep/weights").write_text("2")
    second = version()
    (data / "deep/weights").rename(data / "deep/other")
    assert len({first, second, version()}) == 3


def test_a_folder_of_the_hub_cache_is_not_read(served):
    blobs = served.folder / "cache/models--org--a/blobs"
    blobs.mkdir(parents=True)
    with (blobs / ("a" * 64)).open("wb") as sparse:
        sparse.truncate(2**40)
    first = served.get(served.submit(["a"], inputs=["cache"], paused=True))["engine_version"]
    (blobs / ("a" * 64)).rename(blobs / ("b" * 64))
    assert served.get(served.submit(["a"], inputs=["cache"], paused=True))["engine_version"] != first


def test_a_conversation_is_stored_beside_the_parameters_and_reaches_an_engine_among_them(served):
    messages = [{"role": "user", "content": "hi"}]
    campaign = served.submit([{"messages": messages, "params": {"x": 1}}])

    assert served.finish(campaign)[0]["meta"]["params"] == {"x": 1, "messages": messages}
    stored = served.get(f"{campaign}/prompts/0")
    assert (stored["messages"], stored["params"]) == (messages, {"x": 1})


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"chunk_size": 0}, "chunk_size"),
        ({"pool": "none"}, "pool"),
        ({"cwd": "."}, "cwd"),
        ({"inputs": ["/no"]}, "inputs"),
    ],
)
def test_an_error_names_its_field(served, body, field):
    response = served.request("POST", "/campaigns", json={"command": PUPPET, "prompts": ["a"]} | body)
    assert 400 <= response.status_code < 500
    assert response.json()["field"] == field


@pytest.mark.parametrize(("text", "fault"), [("", "is empty"), (" \n", "is empty"), ("a\0", "holds a zero byte")])
@pytest.mark.parametrize("key", ["name", "command", "notify.command"])
def test_blank_text_and_a_zero_byte_are_refused(served, key, text, fault):
    body = {"notify": {"command": text}} if "." in key else {key: text}
    problem = served.request("POST", "/campaigns", json={"command": PUPPET, "prompts": ["a"]} | body).json()
    assert problem["detail"].startswith(f"'{key}' {fault}.")


def test_an_error_in_a_file_has_its_line_and_each_client_has_its_own_words_for_the_mend(served):
    (served.folder / "p.txt").write_bytes("kot\nOpisz małego kota\n".encode("cp1250"))
    upload = served.request("POST", "/uploads?name=p.txt", data=(served.folder / "p.txt").read_bytes()).json()
    problem = served.request("POST", "/previews", json={"upload": upload["id"]}).json()

    assert problem["line"] == 2
    assert {"field": "encoding", "value": "cp1252"} in problem["parts"]
    assert "--" not in problem["detail"]
    assert "--encoding cp1252" in served.refusal("submit", "p.txt", "--dry-run")


def test_a_users_text_is_never_taken_for_the_mention_of_a_field(served):
    problem = served.request("POST", "/campaigns", json={"command": PUPPET, "prompts": ["a"], "seed": "<<@x>>"}).json()
    assert problem["parts"] == [{"field": "seed"}, ' must be a whole number from 0 to 4294967295, not "<<@x>>".']

    served.write("p.csv", "<<@a>>,b\n1,2\n")
    message = served.refusal("submit", "p.csv", "--dry-run")
    assert "'<<@a>>', 'b'" in message
    assert "Name one with --column" in message
    assert "<<@y>>" in served.refusal("submit", "<<@y>>", "--dry-run")

    served.write("<<@n>>.txt", "prompt\na\n")
    notice = served.cli("submit", "<<@n>>.txt", "--dry-run").stderr
    assert "<<@n>>.txt" in notice
    assert "pass --input-format csv" in notice


def test_the_error_of_a_previewed_prompt_has_its_parts(served):
    line = {"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": {"prompt": "a", "echo": True}}
    upload = served.request("POST", "/uploads?name=p.jsonl", data=json.dumps(line)).json()
    (prompt,) = served.post("/previews", upload=upload["id"])["prompts"]
    assert prompt["error_parts"] == [prompt["error"]]

    served.write("p.jsonl", json.dumps(line))
    assert prompt["error"] in served.cli("submit", "p.jsonl", "--dry-run").stdout
