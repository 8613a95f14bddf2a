"""OpenAI's Batch API, through the official client."""

import base64
import io
import json
import time

import httpx
import openai
import pytest
from openai.types import Completion, ImagesResponse
from openai.types.chat import ChatCompletion
from PIL import Image

from harness import PUPPET, Herd, read_lines, wait_until

CHAT, COMPLETIONS, IMAGES = "/v1/chat/completions", "/v1/completions", "/v1/images/generations"
ENDED = ("completed", "failed", "expired", "cancelled")


def connect(herd, token=None):
    """A client that holds every reply against the package's types."""
    return openai.OpenAI(
        base_url=herd.record["url"] + "/v1",
        api_key=token or herd.record["token"],
        http_client=httpx.Client(trust_env=False),
        _strict_response_validation=True,
    )


@pytest.fixture
def client(served):
    with connect(served) as client:
        yield client


@pytest.fixture(scope="module")
def real_model(tmp_path_factory):
    return Herd(tmp_path_factory.mktemp("pull")).pull_real_model()


def request(custom_id, url=CHAT, **body):
    return {"custom_id": custom_id, "method": "POST", "url": url, "body": body}


def chat(custom_id, text="hello", **body):
    return request(custom_id, **{"model": "any", "messages": [{"role": "user", "content": text}]} | body)


def jsonl(lines):
    return "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)


def create(client, lines, endpoint=CHAT, completion_window="24h", **options):
    file = client.files.create(file=("requests.jsonl", jsonl(lines).encode()), purpose="batch")
    return client.batches.create(
        input_file_id=file.id, endpoint=endpoint, completion_window=completion_window, **options
    )


def on_puppet(herd, **keys):
    return {"extra_body": {"campaign": {"command": PUPPET, "cwd": str(herd.folder), **keys}}}


def poll(client, batch, condition=lambda batch: batch.status in ENDED):
    return wait_until(lambda: condition(now := client.batches.retrieve(batch.id)) and now, batch.id)


def download(client, file_id):
    content = client.files.content(file_id).content
    file = client.files.retrieve(file_id)
    assert (file.bytes, file.purpose) == (len(content), "batch_output")
    return {line["custom_id"]: line for line in map(json.loads, content.splitlines())}


def counts(batch):
    return batch.request_counts.total, batch.request_counts.completed, batch.request_counts.failed


def test_the_real_model_answers_chats_and_completions_as_it_answers_a_campaign(served, client, real_model):
    texts = ["The capital of France is", "Count: one, two,"]
    greedy = {"max_tokens": 5, "temperature": 0}
    fp32 = {"dtype": "fp32"}  # In 16 bits, the batch may change a token.
    in_fp32 = {"extra_body": {"campaign": {"params": fp32}}}
    plain = served.finish(served.submit(texts, model=real_model, params=greedy | fp32))
    stop = plain[1]["text"][2:4]
    lines = [
        chat("a", texts[0], model=real_model, **greedy),
        chat("bad", model=real_model, frequency_penalty=9),
        chat("b", texts[1], model=real_model, stop=[stop], **greedy),
        chat("hot", model=real_model, temperature="hot"),
        chat("long", "many words " * 9000, model=real_model),
    ]
    batch = create(client, lines, metadata={"study": "é"}, **in_fp32)
    assert (batch.status, batch.expires_at - batch.created_at) == ("validating", 86400)
    batch = poll(client, batch)
    assert (batch.status, batch.model, batch.metadata, counts(batch)) == (
        "completed",
        real_model,
        {"study": "é"},
        (5, 2, 3),
    )
    assert batch.created_at <= batch.in_progress_at <= batch.finalizing_at <= batch.completed_at <= time.time()

    output = download(client, batch.output_file_id)
    assert [(line["response"]["status_code"], line["error"]) for line in output.values()] == [(200, None)] * 2
    a, b = (ChatCompletion.model_validate(output[key]["response"]["body"], strict=True) for key in "ab")
    assert (a.choices[0].message.content, a.choices[0].finish_reason) == (plain[0]["text"], "length")
    assert (b.choices[0].message.content, b.choices[0].finish_reason) == (plain[1]["text"].split(stop)[0], "stop")
    assert (a.usage.prompt_tokens, a.usage.completion_tokens) == (plain[0]["meta"]["prompt_tokens"], 5)
    assert batch.usage.total_tokens == a.usage.total_tokens + b.usage.total_tokens
    errors = download(client, batch.error_file_id)
    assert {key: line["response"]["status_code"] for key, line in errors.items()} == {
        "bad": 400,
        "hot": 400,
        "long": 400,
    }
    assert [line["response"]["body"]["error"]["param"] for line in errors.values()] == [
        "frequency_penalty",
        "temperature",
        None,
    ]

    lines = [request(key, COMPLETIONS, model=real_model, prompt=texts[1], seed=-3) for key in "xy"]
    batch = poll(client, create(client, lines, COMPLETIONS, **in_fp32))
    x, y = (
        Completion.model_validate(line["response"]["body"], strict=True)
        for line in download(client, batch.output_file_id).values()
    )
    params = {"raw": True, "temperature": 1, "max_tokens": 16} | fp32
    [sampled] = served.finish(served.submit(texts[1:], model=real_model, seed=2**32 - 3, params=params))
    assert x.choices[0].text == y.choices[0].text == sampled["text"]
    assert batch.error_file_id is None


def test_a_batch_on_the_real_model_is_cancelled_and_keeps_what_is_done(client, real_model):
    lines = [chat(f"r{n}", f"{n} and", model=real_model, max_tokens=2 if n == 0 else 200) for n in range(500)]
    batch = poll(client, create(client, lines), lambda batch: batch.request_counts.completed > 0)
    assert batch.status == "in_progress"
    assert client.batches.cancel(batch.id).status == "cancelling"
    batch = poll(client, batch)
    output, errors = download(client, batch.output_file_id), download(client, batch.error_file_id)
    assert (batch.status, counts(batch)) == ("cancelled", (500, len(output), len(errors)))
    assert batch.cancelling_at <= batch.cancelled_at
    assert output.keys() | errors.keys() == {line["custom_id"] for line in lines}
    assert {(line["response"], line["error"]["code"]) for line in errors.values()} == {(None, "batch_cancelled")}
    assert client.batches.cancel(batch.id).status == "cancelled"


def test_run_takes_the_file_and_its_model(served, real_model):
    system = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]
    lines = [
        chat("a", model=real_model),
        request("b", COMPLETIONS, model=real_model, prompt="One,", max_tokens=2),
        request("c", IMAGES, model=real_model, prompt="a cat"),
        chat("d", model=real_model, messages=system, raw=True),
    ]
    served.write("requests.jsonl", jsonl(lines))
    served.refusal("run", "requests.jsonl", "--set", "max_tokens=3", "--out", "out")
    a, b, c, d = read_lines(served.folder / "out" / "results.jsonl")
    assert [(each["id"], each["meta"]["completion_tokens"]) for each in (a, b)] == [("a", 3), ("b", 2)]
    assert "a text model, which cannot serve /v1/images/generations" in c["error"]
    assert (c["prompt"], c["state"], c["attempts"]) == ("a cat", "failed", 0)
    assert "need a chat template" in d["error"]

    served.write("mixed.jsonl", jsonl([chat("a"), chat("b", model="other")]))
    assert "mixed.jsonl, line 2: 'model' is" in served.refusal("submit", "mixed.jsonl")
    served.cli("run", "mixed.jsonl", "--command", PUPPET, "--out", "mixed")
    served.write("plain.jsonl", '{"prompt": "a"}\n')
    assert "--model" in served.refusal("submit", "plain.jsonl")


def test_no_command_offers_to_retry_a_refused_line(served):
    served.write("requests.jsonl", jsonl([chat("a", stream=True), chat("b"), chat("c", n=0)]))
    ended = served.refusal("run", "requests.jsonl", "--command", PUPPET, "--out", "out")
    for said in (ended, served.refusal("watch"), served.cli("status").stdout, served.cli("retry", "c1").stdout):
        assert "refused at submission cannot be retried: 2 prompts" in said
        assert "tries" not in said
    assert "retry" not in served.cli("resume", "c1").stdout

    served.post("/campaigns/c1/prompts", prompts=["refuse"])
    served.finish("/campaigns/c1")
    assert "`promptherd retry c1` tries the rest again" in served.cli("status").stdout
    assert "tries 1 prompt again" in served.cli("retry", "c1").stdout


def test_images_come_as_base64(served, client):
    from parity.pipelines import make_pipeline

    (served.folder / "model").mkdir()
    body = {"model": str(make_pipeline(served.folder / "model", "sd-1.5")), "prompt": "a cat", "steps": 2}
    lines = [
        request("png", IMAGES, size="64x48", response_format="b64_json", n=1, **body),
        request("jpeg", IMAGES, size="32x32", output_format="jpeg", **body),
        request("url", IMAGES, response_format="url", **body),
        request("size", IMAGES, size="large", **body),
    ]
    batch = poll(client, create(client, lines, IMAGES))
    found = {}
    for key, line in download(client, batch.output_file_id).items():
        [image] = ImagesResponse.model_validate(line["response"]["body"], strict=True).data
        found[key] = base64.b64decode(image.b64_json, validate=True)
    assert [(image.format, image.size) for image in map(Image.open, map(io.BytesIO, found.values()))] == [
        ("PNG", (64, 48)),
        ("JPEG", (32, 32)),
    ]
    assert found["png"] == served.request("GET", f"/campaigns/{batch.campaign_id}/files/00000000_image.png").content
    errors = download(client, batch.error_file_id).values()
    assert [line["response"]["body"]["error"]["param"] for line in errors] == ["response_format", "size"]


def test_an_option_is_honoured_or_fails_its_line(served, client):
    refused = {
        "n": 129,
        "tools": [{"type": "web_search"}],
        "response_format": {"type": "json_schema"},
        "stream": True,
        "reasoning_effort": "low",
        "seed": "seven",
        "colour": "red",
        "messages": None,
    }
    lines = [chat(key, **{key: value}) for key, value in refused.items()]
    lines += [
        chat("messages[0].role", messages=[{"role": "critic", "content": "a"}]),
        chat("messages[0].audio", messages=[{"role": "user", "content": "a", "audio": {"id": "b"}}]),
        chat("max_tokens", max_tokens=1, max_completion_tokens=2),
    ]
    picture = chat("picture", [{"type": "image_url", "image_url": {"url": "data:,"}}])
    idle = {"n": 1, "stream": False, "tools": [], "logprobs": None, "frequency_penalty": 0.0, "user": "me"}
    messages = [
        {"role": "developer", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "hi"}]},
    ]
    good = chat("good", messages=messages, max_completion_tokens=9, top_p=0.5, stop="x", seed=7, **idle)
    batch = poll(client, create(client, [*lines, picture, chat("broken", "fail"), good], **on_puppet(served)))

    errors = {key: line["response"] for key, line in download(client, batch.error_file_id).items()}
    assert (errors["broken"]["status_code"], errors.pop("broken")["body"]["error"]["message"]) == (500, "told to fail")
    assert "must be in base64" in errors.pop("picture")["body"]["error"]["message"]
    assert [(each["status_code"], each["body"]["error"]["param"]) for each in errors.values()] == [
        (400, line["custom_id"]) for line in lines
    ]
    assert set(served.calls()) == {"<load>", "fail", "hi"}
    assert served.results(f"/campaigns/{batch.campaign_id}")[-1]["meta"] == {
        "user": "me",
        "seed": 7,
        "params": {
            "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}],
            "max_tokens": 9,
            "top_p": 0.5,
            "stop": "x",
        },
    }
    answer = ChatCompletion.model_validate(download(client, batch.output_file_id)["good"]["response"]["body"])
    assert (answer.choices[0].message.content, answer.model, answer.usage) == ("HI", "any", None)


def test_a_faulty_file_fails_with_its_lines_and_makes_no_campaign(served, client):
    lines = [
        chat("a"),
        "",
        "{oops",
        chat("a"),
        chat("b", model="other"),
        request("c", COMPLETIONS),
        chat("d") | {"method": "GET"},
        {"prompt": "e"},
    ]
    faulty, empty = create(client, lines), create(client, [])
    no_model = create(client, [chat("a", model=str(served.folder / "absent"))])
    assert [(error.line, error.code, error.param) for error in poll(client, faulty).errors.data] == [
        (3, "invalid_json_line", None),
        (4, "duplicate_custom_id", "custom_id"),
        (5, "mismatched_model", "model"),
        (6, "url_mismatch", "url"),
        (7, "invalid_request", "method"),
        (8, "invalid_request", "prompt"),
    ]
    assert poll(client, empty).errors.data[0].code == "empty_file"
    assert "absent" in poll(client, no_model).errors.data[0].message
    assert [(batch.id, batch.status) for batch in client.batches.list(limit=2)] == [
        (batch.id, "failed") for batch in (no_model, empty, faulty)
    ]
    assert served.items("/campaigns") == []
    with pytest.raises(openai.ConflictError) as refusal:
        client.batches.cancel(faulty.id)
    assert refusal.value.response.request.headers["x-stainless-retry-count"] == "0"


def test_a_batch_outlives_its_server_its_input_file_and_its_campaign(served, client):
    batch = create(client, [chat("a"), chat("b", "wait gate")], **on_puppet(served))
    client.files.delete(batch.input_file_id)
    served.kill_server()
    served.serve().open_gate()
    with connect(served) as again:
        batch = poll(again, batch)
        assert (batch.status, counts(batch), len(served.items("/campaigns"))) == ("completed", (2, 2, 0), 1)
        served.cli("delete", batch.campaign_id)
        assert list(download(again, batch.output_file_id)) == ["a", "b"]
    served.cli("backup", served.folder / "copy")
    for home in (served.home, served.folder / "copy"):
        assert [path.name for path in (home / "batch_files").iterdir()] == [batch.output_file_id]


def test_a_batch_ends_with_its_window_or_with_its_campaign(served, client):
    late = create(client, [chat("a", "hang")], completion_window="2s", **on_puppet(served))
    cancelled, deleted = (
        poll(client, create(client, [chat("a", "hang")], **on_puppet(served)), lambda batch: batch.campaign_id)
        for _ in range(2)
    )
    served.cli("cancel", cancelled.campaign_id)
    served.cli("delete", deleted.campaign_id, "--force")
    assert poll(client, cancelled).status == "cancelled"
    assert poll(client, deleted).errors.data[0].code == "campaign_deleted"
    late = poll(client, late)
    assert (late.status, late.expired_at >= late.expires_at, late.output_file_id) == ("expired", True, None)
    assert download(client, late.error_file_id)["a"]["error"]["code"] == "batch_expired"


def test_files_are_kept_listed_and_deleted(served, client):
    content = bytes(range(256)) * 3000 + b"\r\n--"
    files = [client.files.create(file=(f"é; {n}.jsonl", content), purpose="batch") for n in range(5)]
    assert client.files.content(files[0].id).content == content
    assert client.files.wait_for_processing(files[0].id) == files[0]
    assert (files[0].filename, files[0].bytes) == ("é; 0.jsonl", len(content))
    assert files[0].expires_at - files[0].created_at == 30 * 86400
    assert list(client.files.list(limit=2, order="asc")) == files
    assert list(client.files.list(purpose="batch_output")) == []
    assert [client.files.delete(file.id).id for file in client.files.list(limit=2)] == [file.id for file in files[::-1]]

    brief = client.files.create(file=b"a", purpose="batch", expires_after={"anchor": "created_at", "seconds": 1})
    wait_until(lambda: not any((served.home / "batch_files").iterdir()))
    with pytest.raises(openai.NotFoundError):
        client.files.content(brief.id)


def test_a_form_is_read_wherever_its_pieces_end(served):
    def post(body, content_type='multipart/form-data; boundary="b;"'):
        headers = {"Authorization": f"Bearer {served.record['token']}", "Content-Type": content_type}
        return served.session.post(served.record["url"] + "/v1/files", data=body, headers=headers)

    def form(content):
        head = b"--b;\r\nContent-Disposition: form-data; name=%s\r\n\r\n"
        return head % b'file; filename="a\\"b"' + content + b"\r\n" + head % b'"purpose"' + b"batch\r\n--b;--\r\n"

    # The server reads 256 KiB at a time, and these sizes put each byte of the form's tail at that edge.
    for size in range(2**18 - 150, 2**18 - 55):
        file = post(form(b"\r" * size)).json()
        assert (file["bytes"], file["filename"]) == (size, 'a"b')
    for response in (post(form(b"a")[:-6]), post(b"{}", "application/json"), post(b"--b;\r\n" + b"x" * 20000)):
        assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")


def test_a_paused_batch_waits_and_a_script_makes_its_images(served, client):
    campaign = {"script": "printf picture > 0.png", "outputs": "{n}.png", "cwd": str(served.folder), "paused": True}
    batch = create(client, [request("a", IMAGES, prompt="a cat")], IMAGES, extra_body={"campaign": campaign})
    path = "/campaigns/" + poll(client, batch, lambda batch: batch.status == "in_progress").campaign_id
    assert served.get(path)["state"] == "paused"

    served.post(path + "/resume")
    line = download(client, poll(client, batch).output_file_id)["a"]
    assert base64.b64decode(line["response"]["body"]["data"][0]["b64_json"]) == b"picture"


def test_errors_have_openais_shape(served, client):
    file = client.files.create(file=b"", purpose="batch")
    valid = {"input_file_id": file.id, "endpoint": CHAT, "completion_window": "24h"}
    for param, change in {
        "endpoint": {"endpoint": "/v1/moderations"},
        "completion_window": {"completion_window": "soon"},
        "metadata.a": {"metadata": {"a": "x" * 513}},
        "output_expires_after.seconds": {"output_expires_after": {"anchor": "created_at", "seconds": 0}},
        "campaign": {"extra_body": {"campaign": {"repeat": 2}}},
        "campaign.params": {"extra_body": {"campaign": {"params": 1}}},
        "campaign.script": {"extra_body": {"campaign": {"script": "true", "outputs": "{n}.png"}}},
    }.items():
        with pytest.raises(openai.BadRequestError) as refusal:
            client.batches.create(**valid | change)
        assert (refusal.value.param, refusal.value.type) == (param, "invalid_request_error")
    with pytest.raises(openai.BadRequestError, match="purpose"):
        client.files.create(file=b"a", purpose="fine-tune")
    for call in (lambda: client.batches.retrieve("batch_0"), lambda: client.files.delete("../x"), client.models.list):
        with pytest.raises(openai.NotFoundError) as refusal:
            call()
        assert refusal.value.body.keys() == {"message", "type", "param", "code"}
    with connect(served, "wrong") as stranger, pytest.raises(openai.AuthenticationError) as refusal:
        stranger.batches.list()
    assert refusal.value.code == "invalid_api_key"
    with connect(served, served.cli("token", "--read-only").stdout.strip()) as reader:
        assert list(reader.files.list()) == [file]
        with pytest.raises(openai.PermissionDeniedError):
            reader.batches.create(**valid)
