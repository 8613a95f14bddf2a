"""Updates, engine versions, pilots, budgets, reports, comparisons and config files."""

import json
import math
import sys
from pathlib import Path

import pandas as pd
import pytest

import promptherd
from harness import PUPPET, read_lines
from stand_ins.gpus import StandInGpus

ENGINE = """
import json, sys
print('{"ready": true}', flush=True)
for request in map(json.loads, sys.stdin):
    text, most = request["prompt"].upper(), request["params"].get("max_tokens", 99)
    meta = {"finish_reason": "length" if len(text) > most else "stop", "completion_tokens": len(text[:most])}
    print(json.dumps({"id": request["id"], "text": text[:most], "meta": meta}), flush=True)
"""
COMMAND = [sys.executable, "engine.py"]


def texts(campaign):
    return [result.text for result in campaign.wait(60).results()]


def changes(campaign):
    return [campaign.updated[key] for key in ("kept", "changed", "new", "gone")]


def test_flags_are_on_results_and_counted_wherever_progress_shows(herd, client, capsys):
    herd.write("engine.py", ENGINE)
    campaign = client.submit(["a", {"prompt": "long", "max_tokens": 2}], command=COMMAND).wait()
    (cut,) = campaign.results(flag="cut")
    assert (cut.index, cut.params, cut.flags, campaign.flags["cut"]) == (1, {"max_tokens": 2}, ["cut"], 1)
    assert list(campaign.report()["versions"]) == [cut.made_by]
    assert campaign.to_pandas().loc[1, ["params", "flags", "made_by"]].tolist() == [cut.params, ["cut"], cut.made_by]
    for shown in (capsys.readouterr().err, campaign._repr_html_()):
        assert "2/2 done (1 cut)" in shown
        assert "1 result has the flag cut" in shown


def test_an_update_keeps_the_settings_and_computes_only_what_changed(herd, client, capsys):
    frame = pd.DataFrame({"id": [1, 2, 3], "word": ["a", "b", "c"]})
    options = {"template": "say {word}", "seed": 7, "name": "n", "steps": 2, "max_gpu_hours": 5}
    first = client.submit(frame, command=PUPPET, notify={"command": "true"}, **options).wait()
    second = first.update(pd.DataFrame({"id": [4, 2, 1], "word": ["d", "B", "a"]}))

    assert (texts(second), changes(second), first.updated) == (["SAY D", "SAY B", "SAY A"], [1, 1, 1, 1], None)
    assert sorted(call for call in herd.calls() if call != "<load>") == ["say B", "say a", "say b", "say c", "say d"]
    for key in ("seed", "name", "params", "max_gpu_hours", "inputs", "engine_version"):
        assert second.status()[key] == first.status()[key]
    assert second.status()["notify"]["hooks"] == ["command"]
    assert "c2 updates c1: 1 kept, 1 changed, 1 new, 1 gone." in capsys.readouterr().err
    assert "c2 updates c1" in second._repr_html_()

    third = first.update(frame, column="word", steps=None, guidance=1)
    assert (texts(third), third.status()["params"]) == (["A", "B", "C"], {"guidance": 1})
    assert changes(client.submit(frame, command=PUPPET, update=first, **options)) == [3, 0, 0, 0]
    chosen = first.update(frame, choices="x,y", paused=True).update(frame, choices="x,z", paused=True)
    assert chosen.status()["params"] == {"steps": 2, "choices": ["x", "z"]}
    with pytest.raises(promptherd.Refused, match="Pass all of its prompts again"):
        first.update(steps=3)


def test_an_update_without_prompts_reads_the_file_again(herd, client):
    herd.write("engine.py", ENGINE)
    path = herd.write("prompts.dat", "prompt!n\na!1\nlong!2\nc!3\n")
    first = client.submit("prompts.dat", input_format="csv", delimiter="!", limit=2, command=COMMAND, max_tokens=2)
    assert (texts(first), first.report()["input"]["path"]) == (["A", "LO"], str(path))
    second = first.update(limit=None, max_tokens=9)
    assert (texts(second), changes(second)) == (["A", "LONG", "C"], [1, 1, 1, 0])
    assert changes(second.update(["a", "long"])) == [2, 0, 0, 1]


def test_an_update_keeps_a_models_folder_from_any_other(client, text_model, monkeypatch):
    monkeypatch.chdir(text_model.parent)
    first = client.submit(["a"], model=f"./{text_model.name}", max_tokens=2).wait()
    monkeypatch.chdir("/")
    assert changes(first.update(["a", "b"], paused=True)) == [1, 0, 1, 0]


def test_a_changed_engine_is_refused_until_a_person_chooses(herd, client):
    herd.write("engine.py", ENGINE)
    first = client.submit(["a"], command=COMMAND, key="k").wait()
    herd.write("engine.py", ENGINE.replace("upper()", "upper() * 2"))
    with pytest.raises(promptherd.Conflict, match=r"engine\.py.*keep_results"):
        client.submit(["a"], command=COMMAND, key="k")
    assert texts(first.update(["a", "b"])) == ["AA", "BB"]
    assert texts(first.update(["a", "b"], keep_results=True)) == ["A", "BB"]


def test_a_change_in_mid_campaign_ends_the_wait(herd, client):
    herd.write("engine.py", ENGINE)
    campaign = client.submit(list("abcd"), command=COMMAND, pilot=2).wait(60)
    herd.write("engine.py", ENGINE.replace("upper()", "upper() * 2"))
    with pytest.raises(promptherd.Conflict, match=r"engine\.py"):
        campaign.resume()
    assert sorted(map(len, texts(campaign.resume(keep_results=True)))) == [1, 1, 2, 2]

    herd.write("weights", "1")
    campaign = client.submit(["a", "wait gate", "b"], command=PUPPET, inputs="weights", chunk_size=1)
    next(campaign.as_completed(60))
    herd.write("weights", "22")
    with pytest.raises(promptherd.Blocked, match=r"weights.*resume\(keep_results=True\)"):
        campaign.wait(60, through_blocks=True)
    assert campaign.pause_reason == "engine_changed"


def test_a_pilot_ends_the_wait_with_a_forecast(client, capsys):
    campaign = client.submit(map(str, range(20)), command=PUPPET, pilot=3)
    assert len(list(campaign.as_completed(60))) == 3
    assert (campaign.wait(60).state, campaign.pause_reason) == ("paused", "pilot")
    assert "Forecast for all 20 prompts from a sample of 3" in capsys.readouterr().err
    assert campaign.resume(pilot=5).wait(60).forecast()["sample"] == 5
    assert (campaign.resume().wait(60).state, campaign.pause_reason) == ("done", None)


def test_a_spent_budget_ends_the_wait(herd):
    StandInGpus(herd, watts=200)
    client = promptherd.connect(herd.serve().home)
    prompts = ["a", *["nap 0.2"] * 300]
    campaign = client.submit(prompts, command=PUPPET, chunk_size=1, max_gpu_hours=0.5 / 3600)
    with pytest.raises(promptherd.Blocked, match=r"is spent\. resume\(max_gpu_hours"):
        campaign.wait(60)
    assert (campaign.pause_reason, campaign.gpu_hours["allocated"] >= 0.5 / 3600) == ("budget", True)
    assert "GPU hours allocated" in campaign._repr_html_()
    with pytest.raises(promptherd.Conflict, match="`max_gpu_hours`"):
        campaign.resume()
    assert campaign.resume(max_gpu_hours=2).status()["max_gpu_hours"] == 2
    assert campaign.resume(max_gpu_hours=math.inf).status()["max_gpu_hours"] is None


def test_run_goes_from_a_pilot_to_the_rest_and_updates_its_folder(herd, client):
    def run(prompts, **options):
        campaign = client.run(prompts, command=COMMAND, out="out", **options)
        return campaign.id, "".join(line["text"] or "-" for line in read_lines("out/results.jsonl"))

    herd.write("engine.py", ENGINE)
    assert run(list("abc"), pilot=1, update=True)[1].count("-") == 2
    assert run(list("abc")) == ("c1", "ABC")
    with pytest.raises(promptherd.Conflict, match="update=True"):
        run(list("cbd"))
    assert run(list("cbd"), update=True) == run(list("cbd")) == run(list("cbd"), update=True) == ("c2", "CBD")
    assert run(list("abc"), update=True) == ("c3", "ABC")

    herd.write("engine.py", ENGINE.replace("upper()", "upper() * 2"))
    with pytest.raises(promptherd.Conflict, match=r"engine\.py"):
        run(list("abc"))
    assert run(list("abc"), update=True) == run(list("abc")) == ("c4", "AABBCC")


def test_a_comparison_has_the_settings_the_counts_and_the_pairs(herd, client):
    herd.write("engine.py", ENGINE)
    a = client.submit(["a", "<b>long", "only"], command=COMMAND, max_tokens=4).wait()
    b = client.submit(["<b>long", "a"], command=COMMAND, max_tokens=9, name="other").wait()
    comparison = promptherd.compare(a, b)

    assert comparison == client.compare("c1", "other")
    assert comparison.counts == {"same": 1, "different": 1, "unfinished": 0, "only_a": 1, "only_b": 0}
    assert [(row["a"], row["b"]) for row in comparison.settings if "max_tokens" in row["name"]] == [(4, 9)]
    assert [(pair.a.text, pair.b.text) for pair in comparison.pairs("different")] == [("<B>L", "<B>LONG")]
    frame = comparison.to_pandas()
    assert frame["verdict"].tolist() == ["same", "different", "only_a"]
    assert (frame["index_b"].tolist(), frame["flags_a"][1]) == ([1, 0, pd.NA], ["cut"])
    assert "text_a" in comparison.to_pandas("only_b")
    assert "&lt;B&gt;LONG" in comparison._repr_html_()
    assert "1 same, 1 different, 1 only in c1" in comparison._repr_html_()
    with pytest.raises(promptherd.Refused, match="two campaigns"):
        promptherd.compare("c1", "c2")


def test_a_preview_checks_all_on_request(client, text_model):
    assert client.preview(["a"], model=text_model, max_tokens=8, check=True).count == 1
    for mistake, message in [({"max_tokenz": 8}, "max_tokens"), ({"pool": "nope"}, "nope")]:
        with pytest.raises(promptherd.Refused, match=message):
            client.preview(["a"], model=text_model, check=True, **mistake)


CONFIG = """
prompts = "prompts.csv"
command = "{command}"
template-file = "template.txt"
input = ["template.txt"]
out = "out"
seed = 3
chunk_size = 2
pool = "local"
notify-command = "true"
set = ["system=1", "extra={{\\"a\\": null}}"]
sweep = ["guidance=1,2"]

[params]
steps = 4
"""


def test_a_config_file_means_what_it_means_to_the_command_line(herd, client):
    Path("lab").mkdir()
    herd.write("lab/prompts.csv", "word\na\n")
    Path("lab/template.txt").write_bytes(b"\xef\xbb\xbf{word}\r\n\\n")
    herd.write("lab/run.toml", CONFIG.format(command=PUPPET))
    herd.cli("submit", "--config", "lab/run.toml")
    theirs, ours = client.campaign().wait(), client.run(config="lab/run.toml")
    herd.write("again.toml", herd.cli("report", "c1", "--config").stdout)
    for campaign in (ours, client.submit(config="again.toml").wait()):
        assert list(campaign.results()) == list(theirs.results())
        for key in ("settings", "input"):
            assert campaign.report()[key] == theirs.report()[key]
    assert [line["prompt"] for line in read_lines("lab/out/results.jsonl")] == ["a\n\\n"] * 2
    assert json.loads(Path("lab/out/manifest.json").read_text())["methods"]

    overridden = client.submit([{"word": "b"}], config="lab/run.toml", column="word", steps=5, seed=0).wait().result(0)
    assert (overridden.prompt, overridden.seed, overridden.meta["params"]["steps"]) == ("b", 0, 5)
    for text, message in [("sede = 1", "Did you mean 'seed'"), ("seed = ", "line 1|end of"), ("set = 1", "KEY=VALUE")]:
        with pytest.raises(promptherd.Refused, match=rf"bad\.toml: .*({message})"):
            client.submit(["a"], config=herd.write("bad.toml", text))
