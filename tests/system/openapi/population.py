"""A server with something of every kind in it."""

import contextlib
import json
import shlex
import sqlite3
import sys
from pathlib import Path

from PIL import Image

from harness import wait_until
from stand_ins.gpus import StandInGpus

ENGINE = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("engine.py"))])
HOOK = "true"
ATTACHED = "data:text/plain;base64,eA=="
REQUESTS = json.dumps({"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": {"prompt": "cat"}})


def engine_of(herd):
    return {"command": ENGINE, "cwd": str(herd.folder)}


def openai(herd, method, path, **options):
    headers = {"Authorization": f"Bearer {herd.record['token']}"}
    response = herd.session.request(method, f"{herd.record['url']}/v1{path}", headers=headers, **options)
    assert response.ok, response.text
    return response.json()


def add_batch(herd, requests, status):
    file = openai(herd, "POST", "/files", files={"file": ("a.jsonl", requests)}, data={"purpose": "batch"})["id"]
    body = {"input_file_id": file, "endpoint": "/v1/completions", "completion_window": "24h", "metadata": {"a": "b"}}
    batch = openai(herd, "POST", "/batches", json=body | {"campaign": engine_of(herd)})["id"]
    wait_until(lambda: openai(herd, "GET", f"/batches/{batch}")["status"] == status, f"a batch that is {status}")
    return file, batch


def add_failed_submission(herd):
    herd.serve().kill_server()
    with contextlib.closing(sqlite3.connect(herd.home / "promptherd.db")) as database, database:
        database.execute(
            """INSERT INTO submissions VALUES (1, NULL, '', 'a', 'org/a', NULL, '["the Hub is down."]', 1, '{}')"""
        )


def populate(herd):
    """Starts the server, and returns the ids of what it holds. Its one job stays, and works until the gate opens."""
    StandInGpus(herd)
    Image.new("RGB", (8, 8)).save(herd.folder / "cat.png")
    herd.env["HF_HUB_OFFLINE"] = "1"
    herd.configure("[pools.local]\nidle_timeout = '10m'\nmax_jobs = 1\ngpus = 1\n")
    add_failed_submission(herd)
    herd.serve()
    engine = engine_of(herd)

    cat = {"prompt": "cat", "id": 1, "meta": {"a": 1}, "attachments": [ATTACHED]}
    first = herd.submit([cat, "fail"], **engine, pilot=2, notify={"command": HOOK})
    attachment = herd.finish(first)[0]["attachments"][0]["sha256"]
    file, batch = add_batch(herd, REQUESTS, "completed")
    add_batch(herd, "{", "failed")
    busy = herd.submit(["wait"], **engine)
    herd.wait_for(busy, lambda campaign: campaign["counts"]["running"])
    herd.post(herd.submit(["wait"], **engine) + "/pause")
    cancelled = herd.post(herd.submit(["wait"], **engine) + "/cancel")["id"]
    _, running_batch = add_batch(herd, REQUESTS.replace("cat", "wait"), "in_progress")
    wait_until(lambda: [gpu for gpu in herd.get("/jobs/j1")["gpus"] if gpu["energy_joules"]], "the GPU's energy")
    wait_until(lambda: herd.get(first)["notify"]["deliveries"][0]["state"] == "delivered", "the hook")
    upload = herd.request("POST", "/uploads?name=a.csv", data=b"prompt,mood\ncat,calm\n").json()["id"]
    batches = {"file": file, "batch": batch, "running_batch": running_batch}
    cause = herd.items(f"{first}/failures")[0]["id"]
    return batches | {"cause": cause, "upload": upload, "cancelled": cancelled, "attachment": attachment}
