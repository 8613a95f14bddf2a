"""The server does what /openapi.json says. OPENAPI_EXAMPLES and OPENAPI_SEED make Schemathesis search further."""

import contextlib
import hashlib
import json
import os
import re

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from harness import Herd
from stand_ins.hub import serve_hub
from system.openapi.client import WORKER_ROUTES, Client, make_harmless
from system.openapi.population import ATTACHED, REQUESTS, engine_of, populate
from system.test_data_files import use_hub

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", "12"))
SEED = int(os.environ.get("OPENAPI_SEED", "1"))
# They end the server or its tokens, write where they are told to, ask the Hub, or never end.
NEVER_GENERATED = {"stopServer", "releaseServer", "getTokens", "backUp", "pullModel", "uploadFromHub", "streamEvents"}


@pytest.fixture
def api(herd):
    known = populate(herd)
    with contextlib.closing(Client(herd, known)) as client:
        yield client


def test_the_document_is_valid_and_every_route_answers_a_good_request_as_it_says(api, tmp_path_factory):
    herd = api.herd
    api.schema.validate()
    assert api.document["info"]["version"] == herd.get("/server")["version"]

    campaigns = api.call("listCampaigns").json()["items"]
    assert {each["state"] for each in campaigns} >= {"active", "paused", "done", "failed", "cancelled"}
    assert api.call("getHooks").json()["deliveries"][0]["state"] == "delivered"
    assert api.call("getResult", path={"index": 1}).json()["history"][0]["fault"] == "prompt"
    assert api.call("getJob").json()["gpus"][0]["energy_joules"] > 0
    assert {each["status"] for each in api.call("listBatches").json()["data"]} == {"completed", "failed", "in_progress"}
    for name in ("jsonl", "csv", "parquet", "zip", "webdataset", "imagefolder"):
        api.call("exportResults", query={"format": name})
    api.call("getThumbnail", headers={"If-None-Match": api.call("getThumbnail").headers["etag"][0]}, status=304)
    api.call("getAsset", path={"name": re.search(r'assets/([^"]+)', api.call("getDashboard").text)[1]})
    code = api.call("offerDownload", body={"path": "/campaigns/c1/export", "name": "a.jsonl"}).json()["code"]
    api.call("download", path={"code": code})
    api.call("getDownloadOutcome", path={"code": code})
    with herd.request("GET", "/events", stream=True) as events:
        assert events.headers["Content-Type"] == "text/event-stream"
        api.answered.add("streamEvents")
    api.call("proveToken", query={"key_id": hashlib.sha256(herd.record["token"].encode()).hexdigest()[:16]})
    for name, operation in api.operations.items():
        if operation.method == "get" and name not in api.answered and not operation.path.startswith(WORKER_ROUTES):
            reply = api.call(name)
            assert name == "listPulls" or b'"items":[]' not in reply.content, name

    api.call("signIn", body={"code": api.call("makeSignInCode", body={}).json()["code"]})
    api.call("signIn", body={"code": "0"}, status=401)
    api.call("addStar")
    api.call("removeStar")
    api.call("proveSession", body={"id": "a", "challenge": "b"})
    upload = api.call("uploadPrompts", query={"name": "a.csv"}, body=b"id;prompt;mood\n1;cat;calm\n").json()["id"]
    assert api.call("previewPrompts", body={"upload": upload}).json()["reading"]["delimiter"] == ";"
    api.call("joinUploads", body={"uploads": [upload, upload], "name": "shards"})
    api.call("uploadFromCampaign", body={"starred": False})
    chained = engine_of(herd) | {"from": "c1", "column": "text", "paused": True}
    api.call("previewPrompts", body=chained | {"check": True})
    assert api.call("submitCampaign", body=chained).json()["from"] == "c1"
    prompts = [{"prompt": "cat", "attachments": [ATTACHED]}, {"prompt": "dog", "id": 7}]
    submission = {"body": engine_of(herd) | {"prompts": prompts}}
    submission["headers"] = {"Idempotency-Key": "once"}
    new = {"id": api.call("submitCampaign", **submission, status=201).json()["id"]}
    api.call("submitCampaign", **submission, status=200)
    api.call("submitCampaign", **submission | {"body": engine_of(herd) | {"prompts": ["cow"]}}, status=409)
    api.call("appendPrompts", path=new, body={"recipe": {"template": "a {red|blue} cat"}})
    api.call("checkEngine", path=new, body={"keep_results": False})
    api.call("replaceHooks", path=new, body={"notify": None})
    api.call("resumeCampaign", path={"id": api.known["cancelled"]}, status=409)
    api.call("withdrawSubmission", path={"id": "s1"})
    cancelled, digest = {"id": api.known["cancelled"]}, hashlib.sha256(b"x").hexdigest()
    result = {"index": 0, "prompt": "wait", "seed": 0, "files": [{"name": "00000000_x", "size": 1, "sha256": digest}]}
    assert api.call("restoreResults", path=cancelled, body={"results": [result]}).json()["missing_files"]
    api.call("restoreResultFile", path=cancelled | {"index": 0, "sha256": digest}, body=b"x")
    api.call("cancelBatch", status=409)
    batch_campaign = api.call("cancelBatch", path={"id": api.known["running_batch"]}).json()["campaign_id"]
    herd.finish(f"/campaigns/{batch_campaign}")  # So the worker below gets the prompt with the attachment.

    worker = api.call("registerWorker", body={"protocol": 2, "session": "test"}).json()["worker"]
    lease = api.call("syncWorker", body={"worker": worker, "want": 1}).json()["leases"][0]
    place = {"lease": lease["id"], "index": lease["prompts"][0]["index"], "sha256": digest}
    api.call("putResultFile", path=place, body=b"x")
    pieces = [(0, b"ab"), (2, b"\xff"), (2, b"\xff"), (9, b"gap"), (0, b"new run")]
    sizes = [api.call("putJobLog", query={"offset": offset}, body=piece).json()["size"] for offset, piece in pieces]
    assert sizes == [2, 3, 3, 3, 7]
    assert api.call("putResultFiles", body=json.dumps([place | {"size": 1}]).encode() + b"\nx").json()["stored"] == [
        True
    ]
    assert api.call("fetchAttachment", path={"lease": lease["id"]}).content == b"x"
    for action in ("pause", "resume", "cancel", "retry", "delete"):
        api.call(f"{action}Campaign", path=new)

    file = api.call("createFile", body={"file": REQUESTS.encode(), "purpose": "batch"}).json()["id"]
    batch = {"input_file_id": file, "endpoint": "/v1/completions", "completion_window": "24h"}
    api.call("createBatch", body=batch | {"campaign": engine_of(herd)})
    api.call("deleteFile", path={"id": file})
    api.call("pullModel", body={"model": str(herd.folder / "absent")}, status=400)
    api.call("pullModel", body={"model": Herd(tmp_path_factory.mktemp("pull")).pull_real_model()})
    api.call("backUp", body={"folder": str(herd.folder / "backup")})
    api.call("backUp", body={"folder": str(herd.folder / "backup")}, status=400)
    api.call("getTokens", body={"rotate": "yes"}, status=400)
    assert api.call("getTokens", body={"rotate": True}).json()["token"] == herd.record["token"]
    with serve_hub({"datasets/org/a": {"a.jsonl": '"cat"'}}) as hub:
        herd.kill_server()
        use_hub(herd, hub)
        herd.serve()
        api.call("uploadFromHub", body={"url": "hf://datasets/org/a/a.jsonl"})
    for name in ("tryStorage", "wakeServer", "releaseServer", "stopServer"):
        api.call(name)
    assert api.answered == api.operations.keys()


def test_a_path_that_cannot_be_is_the_callers_mistake(served):
    folder = served.write("file", "").parent
    for name, cause in {"a\0b": "zero byte", "file/a": "Not a directory", "a" * 250: "too long"}.items():
        reply = served.request("POST", "/server/backup", json={"folder": f"{folder}/{name}"})
        assert (reply.status_code, cause in reply.json()["detail"]) == (400, True), reply.text
    reply = served.request("POST", "/campaigns", json=engine_of(served) | {"prompts": ["a"], "inputs": "file\0b"})
    assert (reply.status_code, reply.json()["detail"]) == (400, "'inputs' holds a zero byte. Remove it.")
    assert not list(folder.glob("a*"))


def search(api, operation, mode):
    """Half of the cases name things that exist."""
    real = api.real_path(operation)
    cases = operation.as_strategy(mode, **{"path_parameters": real} if real else {})
    if real and mode == GenerationMode.POSITIVE:
        cases |= operation.as_strategy(mode)
    has_body = operation.body is not None and len(operation.body) > 0

    @seed(SEED)
    @settings(
        max_examples=EXAMPLES * (3 if has_body else 1),
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases, st.sampled_from([True, False]))
    def run(case, mend):
        before = repr(case.body)
        make_harmless(case, api.herd)
        if mend:
            api.name_real_things(case)
        if repr(case.body) == before:
            api.send(case, must_refuse=mode == GenerationMode.NEGATIVE)
        else:  # Schemathesis's verdict on the body no longer holds.
            assert api.send(case).status_code >= 400 or api.may_accept(case), case.body

    run()


def test_schemathesis_finds_no_server_error_and_no_departure(api, subtests):
    api.herd.open_gate()
    api.session.guarded = True
    names = api.operations.keys() - NEVER_GENERATED
    # What reads goes first, and what deletes last.
    for name in sorted(
        names, key=lambda name: (["get", "post", "put", "delete"].index(api.operations[name].method), name)
    ):
        operation = api.operations[name]
        for mode in GenerationMode if api.can_be_malformed(operation) else [GenerationMode.POSITIVE]:
            with subtests.test(name, mode=mode.value):
                search(api, operation, mode)

    assert api.answered >= {"submitCampaign", "appendPrompts", "previewPrompts", "syncWorker", "createBatch"}
    assert "unexpectedly" not in (api.herd.folder / "serve.log").read_text()
