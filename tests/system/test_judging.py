"""What the dashboard needs to judge results: stars, filters, counts, sweeps and comparisons of several campaigns."""

import io
import json
import shlex
import sys
import zipfile

from harness import ROOT, wait_until

JUDGE = shlex.join([sys.executable, "-IS", str(ROOT / "tests/browser/judge.py")])


def judged(served, prompts, **body):
    campaign = served.submit(prompts, command=JUDGE, **body)
    served.finish(campaign)
    return campaign


def found(served, campaign, **query):
    return [result["index"] for result in served.items(f"{campaign}/prompts", **query)]


def test_stars_filter_lists_and_exports_and_follow_the_results_that_an_update_keeps(served):
    campaign = served.submit(["file a", "file b", "refuse", "file c"])
    served.finish(campaign)
    for method, index in [("PUT", 0), ("PUT", 3), ("PUT", 3), ("PUT", 2), ("PUT", 1), ("DELETE", 1), ("DELETE", 1)]:
        assert served.request(method, f"{campaign}/stars/{index}").status_code == 204
    assert [served.request("PUT", f"{campaign}/stars/{index}").status_code for index in (4, -1, "a")] == [404] * 3
    assert served.get(f"{campaign}/stars")["indices"] == found(served, campaign, starred="true") == [0, 2, 3]
    assert found(served, campaign, starred="true", order="newest") == [3, 0]

    def export(**query):
        return served.request("GET", f"{campaign}/export", params=query | {"starred": "true"})

    assert [json.loads(line)["index"] for line in export(state="done").text.splitlines()] == [0, 3]
    assert len(export(format="csv").text.splitlines()) == 4
    names = zipfile.ZipFile(io.BytesIO(export(format="zip").content)).namelist()
    assert names == ["results.jsonl", "00000000_out.txt", "00000003_out.txt"]
    assert "starred" in export(format="npy").json()["detail"]

    successor = served.submit(["file c", "file b", "file d"], update="c1")
    served.finish(successor)
    assert served.get(f"{successor}/stars")["indices"] == [0]


def test_a_search_covers_all_that_was_said_in_any_case_and_no_key_of_it(served):
    chat = {"messages": [{"role": "system", "content": "Be a yak."}, {"role": "user", "content": "Hi"}]}
    prompts = ["fail nooeht", "think ipako", chat, {"prompt": "a", "id": "gnu-1"}, "Über [x]*", "Uber x"]
    campaign = judged(served, prompts)
    expected = {"THEOON": [0], "okapi": [1], "yak": [2], "gnu": [3], "üBER [x]*": [4], "über x": [], "role": []}
    assert {text: found(served, campaign, text=text) for text in expected} == expected
    assert found(served, campaign, text="okapi", order="newest") == [1]


def test_counts_neighbours_and_the_tally_agree_with_the_list(served):
    count = 4200  # More than two of the search's windows.
    campaign = judged(served, [f"label {0.25 if index % 2050 == 7 else 0.95}" for index in range(count)])

    def total(**query):
        step = served.get(f"{campaign}/count", **query)
        return step["count"] + (total(**query | {"cursor": step["next_cursor"]}) if step["next_cursor"] else 0)

    assert (total(choice="yes"), total(below=76), total(below=75), total(text="0.25")) == (count - 3, 3, 0, 3)
    for order in ("input", "newest"):
        listed = found(served, campaign, choice="no", order=order)
        assert sorted(listed) == [7, 2057, 4107]
        for side, expected in {"next": [*listed[1:], None], "previous": [None, *listed[:-1]]}.items():
            paths = [f"{campaign}/prompts/{index}/neighbour" for index in listed]
            assert [served.get(path, choice="no", order=order, side=side)["index"] for path in paths] == expected
    assert served.get(f"{campaign}/prompts/8/neighbour", choice="no")["index"] == 2057

    steps = [served.get(f"{campaign}/choices")]
    while not steps[-1]["complete"]:
        steps.append(served.get(f"{campaign}/choices", cursor=steps[-1]["cursor"]))
    bins = [sum(column) for column in zip(*(step["by_confidence"] for step in steps), strict=True)]
    assert bins == [0] * 7 + [3, 0, count - 3]
    served.post(f"{campaign}/prompts", prompts=["label 0"])
    served.finish(campaign)
    news = served.get(f"{campaign}/choices", cursor=steps[-1]["cursor"])
    assert news["choices"] == [{"name": "no", "count": 1, "confidence_sum": 1}]


def test_a_sweep_is_known_from_its_option_or_from_its_prompts(served):
    def shape(prompts, **body):
        return served.get(served.submit(prompts, paused=True, **body) + "/sweep")

    swept = shape(["a", "b"], sweep={"steps": {"from": 1, "to": 3}, "seed": [1, 2]}, repeat=2)
    assert swept == {"parameters": ["steps", "seed"], "repeat": 2, "variations": 12}
    copied = [{"prompt": text, "params": {"steps": n}, "meta": {"steps": n}} for text in "ab" for n in (4, 4, 8, 8)]
    assert shape(copied) == {"parameters": ["steps"], "repeat": 2, "variations": 4}
    assert shape(["a", "a"])["parameters"] == shape(copied[:2])["parameters"] == []


def test_several_campaigns_are_aligned_and_a_reader_sees_no_command(served):
    judged(served, ["a!", "b", "b", "c!"], params={"tone": "x"})
    judged(served, ["b", "a!", "d!", "b"], params={"tone": "y"})
    third = served.submit(["a!", "c!"], paused=True)
    path = "/campaigns/c1/comparisons/c2,c3/rows"

    def rows(**query):
        items = served.items(path, limit=2, **query)
        return [(row["verdict"], *(result and result["index"] for result in row["results"])) for row in items]

    assert rows() == [
        ("unfinished", 0, 1, 0),
        ("different", 1, 0, None),
        ("different", 2, 3, None),
        ("only_a", 3, None, 1),
        ("only_b", None, 2, None),
    ]
    assert rows(verdict="unmatched") == rows()[3:]
    assert [row[1:] for row in rows(align="index")] == [(0, 0, 0), (1, 1, 1), (2, 2, None), (3, 3, None)]
    assert (served.get(path, first=2)["complete"], served.get(path, first=4)["complete"]) == (False, True)
    served.post(f"{third}/resume")
    served.finish(third)
    assert rows()[0] == ("different", 0, 1, 0)

    assert {"name": "params.tone", "values": ["x", "y", None]} in served.get(path)["settings"]
    shown = served.request("GET", path, token=served.post("/server/tokens")["read_only_token"]).json()["settings"]
    assert {"name": "command", "values": ["..."] * 3} in shown
    assert served.request("GET", "/campaigns/c1/comparisons/" + ",".join(["c2"] * 8) + "/rows").status_code == 400


def test_the_server_knows_whether_a_download_got_through(served):
    campaign = served.submit(["big 50000000"])
    served.finish(campaign)

    def follow(query, read):
        offer = {"path": f"{campaign}/export{query}", "name": "a"}
        code = served.request("POST", "/downloads", json=offer).json()["code"]
        assert served.get(f"/downloads/{code}/outcome")["state"] == "unknown"
        with served.request("GET", f"/downloads/{code}", stream=True) as reply:
            read(reply)
        wait_until(lambda: served.get(f"/downloads/{code}/outcome")["state"] != "sending")
        return served.get(f"/downloads/{code}/outcome")["state"]

    assert follow("", lambda reply: reply.content) == "sent"
    assert follow("?format=zip", lambda reply: reply.raw.read(10)) == "dropped"
