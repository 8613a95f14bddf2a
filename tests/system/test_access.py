"""Who gets in."""

import json
import re

import pytest

from harness import ROOT, wait_until


def routes():
    """Every route of the table, with something in place of its {names}."""
    sources = "".join(path.read_text() for path in (ROOT / "server/api").glob("*_routes.cpp"))
    found = re.findall(r'table\.add\("(\w+)", "([^"]+)"', sources)
    assert len(found) == sources.count("table.add(") > 30
    return [(method, re.sub(r"\{\w+\}", "1", pattern)) for method, pattern in found]


def test_every_route_refuses_no_token_a_wrong_token_and_a_token_of_the_wrong_kind(served):
    campaign = served.submit(["wait gate"])
    wait_until(lambda: "wait gate" in served.calls())
    job = json.loads((served.home / "jobs/j1/ticket.json").read_text())["token"]
    tokens = served.post("/server/tokens")

    for method, path in routes():
        refused = {" ": 401, "0" * 64: 401}
        if path.startswith("/worker/"):
            refused |= dict.fromkeys(tokens.values(), 401)
        else:
            refused[job] = 401
            if method != "GET" or path.endswith(("/log", "/script", "/job")):
                refused[tokens["read_only_token"]] = 403
        assert {token: served.request(method, path, token=token).status_code for token in refused} == refused, path
        assert served.session.request(method, f"{served.record['url']}/api/v1{path}").status_code == 401, path

    assert served.request("GET", campaign, token=tokens["read_only_token"]).json()["state"] == "active"


def test_the_routes_that_need_no_token_are_these(served):
    sources = "".join(path.read_text() for path in (ROOT / "server/api").glob("*.cpp"))
    found = re.findall(r'table\.add_at\(\s*"(\w+)",\s*"([^"]+)",\s*(?:http::)?Access::(\w+)', sources)
    assert len(found) == sources.count("table.add_at(") - 1  # The other is the helper that adds OpenAI's routes.
    openai = re.findall(r'\badd\("(\w+)", "(/v1/[^"]+)"', sources)
    assert len(openai) > 5
    found += [(method, path, "a person") for method, path in openai]
    assert {path for _, path, access in found if access == "open"} == {
        "/",
        "/assets/{name}",
        "/api/v1/sessions",
        "/api/v1/sessions/proofs",
        "/api/v1/downloads/{code}",
    }
    for method, path, access in found:
        status = served.session.request(method, served.record["url"] + re.sub(r"\{\w+\}", "1", path)).status_code
        assert (status == 401) == (access != "open"), path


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
