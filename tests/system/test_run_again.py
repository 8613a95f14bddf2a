"""A campaign's prompts and settings are submitted again, and the server says beforehand what an update would reuse."""

import io

import pytest
from PIL import Image

from harness import PUPPET
from system.prompt_files import upload


def again(herd, campaign, starred=False, **changes):
    """The body that runs it again, as the dashboard's form makes it."""
    copy = herd.post(f"{campaign}/upload", starred=starred)
    return herd.get(f"{campaign}/submission")["fields"] | {"upload": copy["id"]} | changes


def run(herd, body):
    return herd.finish("/campaigns/" + herd.post("/campaigns", **body)["id"])


def requests_of(results):
    keys = ("id", "prompt", "seed", "params", "meta", "messages", "attachments", "turns")
    return [{key: result.get(key) for key in keys} for result in results]


def refused(herd, route, **body):
    response = herd.request("POST", route, json=body)
    assert response.status_code == 400, response.text
    return response.json()


def png(shade):
    content = io.BytesIO()
    Image.new("L", (4, 4), shade).save(content, "PNG")
    return content.getvalue()


def test_the_same_settings_give_the_same_requests_and_reuse_every_result(served):
    prompts = [
        {"prompt": "a\nb", "id": 1790000000000000123, "meta": {"n": 10**30}, "params": {"steps": 3}},
        {"prompt": "early", "seed": 1, "attachments": ["data:text/plain;base64,eA=="]},
        {"messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]},
    ]
    campaign = served.submit(prompts, seed=7, repeat=2, params={"guidance": 2.5}, max_attempts=5, name="Trial")
    first = served.finish(campaign)
    body = again(served, campaign)
    assert body.keys() == {
        *("pool", "command", "cwd", "params", "name", "seed", "max_attempts", "gpus_per_engine"),
        "upload",
    }
    assert requests_of(run(served, body)) == requests_of(first)

    calls = served.calls()
    outlook = served.post("/previews", **body, update="c1", check=True)["update"]
    assert outlook == {"from": "c1", "kept": 6, "changed": 0, "new": 0, "gone": 0, "unfinished": 0, "same_engine": True}
    assert served.get(campaign)["successor"] is None
    assert run(served, body | {"update": "c1"}) == first
    assert served.calls() == calls
    assert served.get("/campaigns/c3/report")["input"]["again"]["options"] == {"repeat": 2}


def test_a_preview_tells_what_the_update_then_does_and_pauses_nothing(served):
    campaign = served.submit(["a", {"prompt": "b", "params": {"steps": 9}}, "wait gate"], chunk_size=1)
    served.wait_for(campaign, lambda state: state["counts"]["done"] == 2)
    body = again(served, campaign, update="c1")
    outlook = served.post("/previews", **body, check=True)["update"]
    assert (outlook["kept"], outlook["unfinished"], served.get(campaign)["state"]) == (3, 1, "active")
    other = served.post("/previews", **body | {"command": PUPPET + " other"}, check=True)["update"]
    assert (other["kept"], other["same_engine"]) == (0, False)

    served.open_gate()
    served.finish(campaign)
    body["params"] = {"steps": 4}
    outlook = served.post("/previews", **body, check=True)["update"]
    assert (outlook["kept"], outlook["changed"]) == (1, 2)
    assert served.post("/campaigns", **body)["updated"] | {"same_engine": True} == outlook


def test_a_new_seed_moves_all_seeds_alike_and_a_new_sweep_replaces_the_old(served):
    campaign = served.submit(["a", "b"], sweep={"guidance": [1, 2]}, seed=5)
    served.finish(campaign)
    assert served.post(f"{campaign}/upload")["own_params"] == ["guidance"]
    assert [result["seed"] for result in run(served, again(served, campaign, seed=100))] == [100, 100, 101, 101]
    body = again(served, campaign, sweep={"guidance": [2, 3, 4]}, update="c1")
    assert served.post("/previews", **body, check=True)["update"]["kept"] == 2
    assert [(each["prompt"], each["seed"], each["meta"]["guidance"]) for each in run(served, body)] == [
        (prompt, seed, value) for prompt, seed in (("a", 5), ("b", 6)) for value in (2, 3, 4)
    ]


def test_a_template_makes_the_prompts_anew_from_their_columns(served):
    table = upload(served, "pets.csv", "animal\ncat\ndog\n")
    run(served, {"command": PUPPET, "cwd": str(served.folder), "upload": table, "template": "A {animal}"})
    results = run(served, again(served, "/campaigns/c1", template="{prompt}, or two {animal}s"))
    assert [result["prompt"] for result in results] == ["A cat, or two cats", "A dog, or two dogs"]
    problem = refused(served, "/previews", **again(served, "/campaigns/c1", template="{pet}"))
    assert problem["detail"].startswith("the prompts of c1, index 0: ")
    assert problem["columns"] == ["animal", "prompt"]
    assert refused(served, "/previews", **again(served, "/campaigns/c1", column="animal"))["field"] == "column"


def test_only_the_starred_prompts_are_taken(served):
    campaign = served.submit(list("abcd"), paused=True)
    assert "no starred prompts" in refused(served, f"{campaign}/upload", starred=True)["detail"]
    for index in (3, 1):
        assert served.request("PUT", f"{campaign}/stars/{index}").ok
    results = run(served, again(served, campaign, starred=True))
    assert [(result["prompt"], result["seed"]) for result in results] == [("b", 1), ("d", 3)]


def test_a_chained_campaign_is_given_by_its_source_and_a_reader_sees_no_command(served):
    served.submit(["a"], paused=True)
    served.post("/campaigns", command=PUPPET, cwd=str(served.folder), template="Judge {text}", **{"from": "c1"})
    fields = served.get("/campaigns/c2/submission")["fields"]
    assert (fields["from"], fields["template"], "name" in fields) == ("c1", "Judge {text}", False)
    assert "still wait for their source" in refused(served, "/campaigns/c2/upload")["detail"]
    token = served.post("/server/tokens")["read_only_token"]
    assert served.request("GET", "/campaigns/c2/submission", token=token).status_code == 403


def joined(herd, cells, names):
    table = upload(herd, "set/list.csv", "prompt,picture\n" + "".join(f"Look,{cell}\n" for cell in cells))
    pictures = [upload(herd, name, png(shade)) for shade, name in enumerate(names)]
    return herd.post("/uploads/join", uploads=[table], attachments=pictures)["id"]


def test_cells_name_the_files_that_were_uploaded_with_their_table(served):
    cells = ["a.png", "./deep/a.png", "C:\\photos\\b.png", "c.png"]
    whole = joined(served, cells, ["set/deep/a.png", "set/a.png", "b.png", "other/c.png"])
    prompts = served.post("/previews", upload=whole, attach="picture")["prompts"]
    assert [each["attachments"][0]["name"] for each in prompts] == ["a.png", "a.png", "b.png", "c.png"]
    assert prompts[0]["attachments"][0]["sha256"] == served.request("POST", "/uploads", data=png(1)).json()["sha256"]
    problem = refused(served, "/previews", upload=whole)
    assert (problem["field"], problem["columns"]) == ("attach", ["prompt", "picture"])


@pytest.mark.parametrize(
    ("cells", "names", "words"),
    [
        (["cats/1.png"], ["dogs/1.png"], "is not among the files"),
        (["1.png"], ["cats/1.png", "dogs/1.png"], "could be cats/1.png or dogs/1.png"),
        (["cats/1.png", "dogs/1.png"], ["1.png"], "Upload the folder that holds both"),
    ],
)
def test_a_cell_is_refused_unless_it_names_one_uploaded_file(served, cells, names, words):
    assert words in refused(served, "/previews", upload=joined(served, cells, names), attach="picture")["detail"]


def test_a_seed_among_the_parameters_of_an_own_engine_is_refused(served):
    (served.folder / "prompts.txt").write_text("a\n")
    assert "Give it with --seed" in served.refusal("submit", "prompts.txt", "--command", PUPPET, "--set", "seed=42")
    problem = refused(served, "/campaigns", command=PUPPET, prompts=[{"prompt": "a", "params": {"seed": 42}}])
    assert 'Give "seed" beside' in problem["detail"]
