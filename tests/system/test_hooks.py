"""Commands and webhooks for when a campaign ends or blocks."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import BIN, PUPPET, is_alive, read_lines, wait_until

RECORD = "cat >> events.jsonl"
SECRET = "T0P-5ECRET"


@pytest.fixture
def webhook():
    """Answers with its `statuses` in turn, and then with 200. None stands for no answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = mock.statuses.pop(0) if mock.statuses else 200
            mock.calls.append({"path": self.path, "headers": dict(self.headers), "body": body})
            if status is None:
                closing.wait()
                return
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(f"no such hook: {self.path}".encode())

        def log_message(self, *_):
            pass

    closing = threading.Event()
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    mock.statuses, mock.calls, mock.url = [], [], f"http://127.0.0.1:{mock.server_port}/{SECRET}"
    threading.Thread(target=mock.serve_forever, args=(0.02,)).start()
    yield mock
    closing.set()
    mock.shutdown()
    mock.server_close()


def events(herd):
    return read_lines(herd.folder / "events.jsonl")


def settled(herd, campaign, count=1):
    """The deliveries, newest first, once there are that many and none is pending."""

    def is_settled(state):
        states = [delivery["state"] for delivery in state["notify"]["deliveries"]]
        return len(states) >= count and "pending" not in states

    return herd.wait_for(campaign, is_settled)["notify"]["deliveries"]


def test_both_hooks_get_the_campaign_as_data_and_no_token(herd, webhook):
    herd.env |= {"HF_TOKEN": "hf_hidden", "PROMPTHERD_TOKEN": "also_hidden"}
    herd.serve()
    name = "$(touch a); `touch b` '\"; touch c"
    campaign = herd.submit(["a", "refuse"], name=name, notify={"command": f"{RECORD}; env > env", "url": webhook.url})
    assert [delivery["state"] for delivery in settled(herd, campaign, 2)] == ["delivered"] * 2

    (event,), (call,) = events(herd), webhook.calls
    assert event == call["body"]
    assert (event["event"], event["campaign"]["state"], event["campaign"]["name"]) == ("ended", "failed", name)
    assert event["text"] == f"Campaign c1 ({name}) has ended: 1/2 done, 1 failed."
    assert (call["path"], call["headers"]["Promptherd-Event-Id"]) == (f"/{SECRET}", event["id"])
    assert list(herd.folder.glob("[abc]")) == []
    environment = (herd.folder / "env").read_text()
    for line in ("CAMPAIGN=c1", "STATE=failed", "EVENT=ended", f"EVENT_ID={event['id']}"):
        assert f"PROMPTHERD_{line}\n" in environment
    for token in ("hf_hidden", "also_hidden", herd.record["token"]):
        assert token not in environment + json.dumps(call)


def test_every_end_is_told_however_soon_it_is_undone(served):
    campaign = served.submit(["hang"], notify={"command": RECORD})
    for _ in range(3):
        served.post(f"{campaign}/cancel")
        served.post(f"{campaign}/retry")
    served.post(f"{campaign}/cancel")
    served.request("DELETE", campaign)
    wait_until(lambda: (served.folder / "events.jsonl").exists() and len(events(served)) == 4)
    assert {event["campaign"]["state"] for event in events(served)} == {"cancelled"}
    assert len({event["id"] for event in events(served)}) == 4


def test_a_block_is_told_once_and_then_the_end(served):
    served.write("broken", "")
    campaign = served.submit(["a"], notify={"command": RECORD})
    settled(served, campaign)
    (served.folder / "broken").unlink()
    served.post(f"{campaign}/resume")
    settled(served, campaign, 2)
    assert [(event["event"], event["campaign"]["state"]) for event in events(served)] == [
        ("blocked", "blocked"),
        ("ended", "done"),
    ]
    assert "the weights are on fire" in events(served)[0]["campaign"]["waiting"]


def test_an_event_outlives_the_server_that_was_sending_it(served, webhook):
    webhook.statuses = [None]
    campaign = served.submit(["a"], notify={"url": webhook.url, "max_attempts": 1})
    wait_until(lambda: webhook.calls)
    other = served.submit(["b"], notify={"command": RECORD})
    assert settled(served, other)[0]["state"] == "delivered"
    served.kill_server()
    served.serve()
    assert settled(served, campaign)[0]["state"] == "delivered"
    first, second = webhook.calls
    assert first["body"] == second["body"]
    assert len(events(served)) == 1


def test_failures_are_bounded_and_shown_without_the_secret(served, webhook):
    webhook.statuses = [503, None, 302]
    command = f"echo {SECRET}; echo $$ > pid; exec sleep 600"
    campaign = served.submit(["a"], notify={"command": command, "url": webhook.url, "timeout": 1, "max_attempts": 2})
    assert [
        (d["hook"], d["state"], d["attempts"], d["error"].split(" within")[0]) for d in settled(served, campaign, 2)
    ] == [
        ("url", "failed", 2, "the webhook did not answer"),
        ("command", "failed", 2, "the command was killed after 1s"),
    ]
    assert not is_alive(int((served.folder / "pid").read_text()))
    status = served.cli("status").stdout
    assert "The hook command failed 2 times on the event 'ended', and was given up" in status
    assert SECRET in status

    moved = served.submit(["a"], notify={"url": webhook.url, "command": "no-such-program"})
    assert [(d["state"], d["attempts"]) for d in settled(served, moved, 2)] == [("failed", 1)] * 2
    assert [call["path"] for call in webhook.calls] == [f"/{SECRET}"] * 3
    assert served.get(f"{moved}/hooks")["deliveries"][0]["output"] == f"no such hook: /{SECRET}"

    token = served.cli("token", "--read-only").stdout.strip()
    assert served.request("GET", f"{campaign}/hooks", token=token).status_code == 403
    served.env |= {"PROMPTHERD_URL": served.record["url"], "PROMPTHERD_TOKEN": token}
    seen = served.request("GET", "/campaigns", token=token).text + served.cli("status").stdout
    del served.env["PROMPTHERD_URL"]
    assert "The webhook failed 1 time on the event 'ended', and was given up: the webhook answered 302" in seen
    assert SECRET not in seen + (served.folder / "serve.log").read_text()


def test_a_server_that_run_started_stays_until_it_has_delivered(herd, webhook):
    webhook.statuses = [500]
    herd.write("prompts.txt", "a\n")
    herd.write("url.txt", webhook.url + "\n")
    export = f'{BIN}/promptherd export "$PROMPTHERD_CAMPAIGN" --out a.csv'
    options = ["--notify-url", "@url.txt", "--notify-command", export]
    herd.cli("run", "prompts.txt", "--command", PUPPET, "--out", "out", *options)
    wait_until(lambda: herd.record is None)
    assert len(webhook.calls) == 2
    assert '"a",0,"done","A"' in (herd.folder / "a.csv").read_text()
    assert SECRET not in (herd.folder / "out" / ".promptherd.json").read_text()


def test_running_again_replaces_the_hooks(served):
    served.write("prompts.txt", "refuse\n")
    run = ["run", "prompts.txt", "--command", PUPPET, "--out", "out", "--notify-command"]
    served.refusal(*run, "true")
    served.refusal(*run, RECORD)
    settled(served, "/campaigns/c1", 2)
    assert len(events(served)) == 1
    assert served.post("/campaigns/c1/hooks", notify=None)["notify"] is None


def test_a_bad_hook_is_refused_and_stores_nothing(served):
    for notify, message in [
        ("true", "must be an object"),
        ({}, "needs 'notify.command'"),
        ({"comand": "true"}, "Did you mean 'command'?"),
        ({"url": f"ftp://127.0.0.1/{SECRET}"}, "no web address"),
        ({"url": f"http://127.0.0.1/{SECRET}\r\nX: y"}, "no web address"),
        ({"command": "true", "max_attempts": 0}, "from 1 to 20"),
    ]:
        response = served.request("POST", "/campaigns", json={"command": PUPPET, "prompts": ["a"], "notify": notify})
        assert (response.status_code, message in response.text, SECRET in response.text) == (400, True, False), notify
    assert served.items("/campaigns") == []
