"""Who gets in."""

import json
import re

import pytest

from harness import wait_until

OPEN = {"/", "/assets/{name}", "/healthz", "/api/v1/sessions", "/api/v1/sessions/proofs", "/api/v1/downloads/{code}"}
OPEN.add("/api/v1/proofs")


def ways_in(method, path):
    """Who should get in, by the names that /openapi.json has for the tokens."""
    if path in OPEN:
        return set()
    if path.startswith("/api/v1/worker/"):
        return {"jobToken"}
    owners = ("/log", "/script", "/job", "/hooks", "/submission", "/attachments/{sha256}")
    reads = method == "get" and not path.endswith(owners)
    return {"token", "session"} | ({"readOnlyToken"} if reads or path == "/api/v1/downloads" else set())


def test_every_route_refuses_no_token_a_wrong_token_and_a_token_of_the_wrong_kind(served):
    campaign = served.submit(["wait gate"])
    wait_until(lambda: "wait gate" in served.calls())
    tokens = served.post("/server/tokens")
    job = json.loads((served.home / "jobs/j1/ticket.json").read_text())["token"]
    bearers = {
        "blank": " ",
        "wrong": "0" * 64,
        "job": job,
        "owner": tokens["token"],
        "reader": tokens["read_only_token"],
    }
    sessions = {kind: served.post("/sessions", code=bearers[kind])["session"] for kind in ("owner", "reader")}
    sessions["wrong"] = sessions["owner"][:-1] + "!"
    callers = {"nobody": {}} | {kind: {"Authorization": f"Bearer {token}"} for kind, token in bearers.items()}
    callers |= {f"{kind} session": {"X-Promptherd-Session": session} for kind, session in sessions.items()}
    paths = served.openapi()["paths"]
    routes = [(method, path) for path, item in paths.items() for method in item if method != "parameters"]
    assert len(routes) > 60
    assert OPEN | {"/metrics", "/openapi.json", "/v1/batches"} < paths.keys()

    for method, path in routes:
        ways = ways_in(method, path)
        assert {name for way in paths[path][method]["security"] for name in way} == ways, path
        # Whoever gets past the gate is refused for the query, so that no route does anything.
        expected = dict.fromkeys(callers, 401 if ways else 400)
        if "jobToken" in ways:
            expected["job"] = 400
        if "token" in ways:
            expected |= dict.fromkeys(["owner", "owner session"], 400)
            expected |= dict.fromkeys(["reader", "reader session"], 400 if "readOnlyToken" in ways else 403)
        url = served.record["url"] + re.sub(r"\{\w+\}", "1", path) + "?unknown=1"
        found = {kind: served.session.request(method, url, headers=callers[kind]).status_code for kind in callers}
        assert found == expected, (method, path)

    assert served.request("GET", campaign, token=tokens["read_only_token"]).json()["state"] == "active"


def test_rotating_ends_the_old_tokens_for_good_and_disturbs_no_job(served):
    campaign = served.submit(["wait gate"])
    wait_until(lambda: "wait gate" in served.calls())
    old = [served.record["token"], served.cli("token", "--read-only").stdout.strip()]
    assert [served.request("GET", campaign, token=token).status_code for token in old] == [200, 200]
    assert served.cli("token", "--rotate").stdout.strip() == served.record["token"]
    served.kill_server()
    served.serve()
    served.open_gate()

    assert [served.request("GET", campaign, token=token).status_code for token in old] == [401, 401]
    assert served.finish(campaign)[0]["state"] == "done"
    assert served.calls() == ["<load>", "wait gate"]


@pytest.mark.parametrize("header", ["Host", "Origin"])
def test_only_the_servers_own_names_get_an_answer(herd, header):
    herd.configure("[server]\npublic_url = 'https://Hub.example/user/x/'\nadvertise = ['login.example:9']")
    herd.serve()
    ours = ["localhost:1", "127.0.0.1:2", "[::1]:3", "hub.example", "login.example:4"]
    foreign = [
        "other.example",
        "localhost.other.example",
        "127.0.0.1.other.example",
        "hub.example.other.example",
        "null",
    ]

    def status(name):
        return herd.request(
            "GET", "/campaigns", headers={header: name if header == "Host" else f"http://{name}"}
        ).status_code

    assert {name: status(name) for name in ours + foreign} == dict.fromkeys(ours, 200) | dict.fromkeys(foreign, 403)
