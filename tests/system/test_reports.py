"""The manifest, `report`, `--config` and `compare`."""

import hashlib
import json
import shutil
import tomllib

from harness import read_lines
from system.study import ENGINE, Study, column


def digest_of(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_manifest_and_the_report_have_what_a_methods_section_needs(served):
    study = Study(served, "a", "long 9")
    study.run("--set", "max_tokens=4", "--seed", 3)
    manifest = study.manifest()

    assert manifest["input"]["sha256"] == digest_of(study.folder / "prompts.jsonl")
    [version] = manifest["versions"].values()
    assert column(version["inputs"], "sha256") == [digest_of(study.folder / "engine.py")]
    assert manifest["software"]["promptherd"] == [served.cli("--version").stdout.split()[1]]
    assert (manifest["params"], manifest["seed"], manifest["tokens"]["completion"]) == ({"max_tokens": 4}, 3, 5)
    assert json.loads(served.cli("report", "c1", "--json").stdout) == manifest
    paragraph = served.cli("report").stdout
    assert paragraph == manifest["methods"] + "\n"
    for fact in ["2 prompts", manifest["input"]["sha256"][:12], "max_tokens=4", "seed was 3", "1 was cut"]:
        assert fact in paragraph


def test_a_config_has_paths_relative_to_itself_and_flags_win(served):
    study = Study(served, "a", "b")
    lab = study.folder / "lab"
    lab.mkdir()
    for name in ["engine.py", "prompts.jsonl"]:
        shutil.move(study.folder / name, lab)
    served.write("lab/template.txt", "Q: {prompt}")
    served.write(
        "lab/study.toml",
        f"prompts = 'prompts.jsonl'\ncommand = {json.dumps(ENGINE)}\nout = 'out'\nseed = 3\n"
        "template_file = 'template.txt'\n[params]\ntop_k = 5\nstop = \"\\n\"\nsystem = 'a \\neq b'\n",
    )
    served.cli("run", "--config", "lab/study.toml")
    params = {"top_k": 5, "stop": "\n", "system": "a \\neq b"}
    assert json.loads(study.results("lab/out")[1]["text"])[1:] == ["Q: b", 4, params]

    served.cli("run", "--config", "lab/study.toml", "--seed", 7, "--set", "top_k=2", "--out", "here")
    assert json.loads(study.results("here")[1]["text"])[1:] == ["Q: b", 8, params | {"top_k": 2}]


def test_a_mistake_in_a_config_is_refused_by_name(served):
    served.write("study.toml", "prompts = 'prompts.txt'\nrepaet = 2\n")
    message = served.refusal("run", "--config", "study.toml", "--out", "out")
    assert all(word in message for word in ["study.toml", "repaet", "repeat"])


def test_a_report_writes_the_config_that_repeats_its_campaign(served):
    study = Study(served, *({"id": name, "prompt": name, "top_k": 500} for name in "abc"))
    options = ["--repeat", 2, "--sweep", "guidance=1,2.5", "--seed", 9, "--limit", 8, "--keep", "top_k"]
    options += ["--template", 'Say "{prompt}"\n\\boxed', "--set", "stop=\n", "--set", 'extra={"a": null}']
    before = study.run(*options, "--prompt-timeout", "5m")
    (study.folder / "paper").mkdir()
    served.cli("report", "c1", "--config", "--out", "paper/study.toml")

    assert tomllib.loads((study.folder / "paper/study.toml").read_text())["prompts"] == "../prompts.jsonl"
    served.cli("run", "--config", "paper/study.toml", "--out", "again")
    assert study.results("again") == before
    served.write("printed.toml", served.cli("report", "c1", "--config").stdout)
    served.cli("run", "--config", "printed.toml", "--out", "printed")
    assert study.results("printed") == before
    assert served.get("/campaigns/c1/comparisons/c2")["settings"] == []


def test_the_config_of_a_report_goes_on_in_the_folder_of_its_campaign(served):
    study = Study(served, "a", "b")
    study.run("--set", "top_k=2")
    served.cli("report", "--config", "--out", "study.toml")
    served.cli("run", "--config", "study.toml", "--out", "out")
    assert len(study.take_seen()) == 2


def test_compare_aligns_by_id_and_shows_what_differs(served):
    study = Study(served, *({"id": name, "prompt": name, "seed": 1} for name in "abc"))
    study.run()
    study.write(*({"id": name, "prompt": text, "seed": 1} for name, text in ["dd", "bB", "aa"]))
    study.run("--set", "max_tokens=50", out="other")

    comparison = json.loads(served.cli("compare", "c1", "c2", "--json").stdout)
    assert comparison["aligned_by"] == "id"
    assert comparison["counts"] == {"same": 1, "different": 1, "unfinished": 0, "only_a": 1, "only_b": 1}
    assert {"name": "params.max_tokens", "a": None, "b": 50} in comparison["settings"]
    shown = served.cli("compare", "c1", "c2").stdout
    assert "max_tokens" in shown
    assert "1 of 2 answers differs" in shown
    assert any(0 < line.find('"b"') < line.find("|") < line.find('"B"') for line in shown.splitlines())
    served.write("pairs.jsonl", served.cli("compare", "c1", "c2", "--all").stdout)
    assert column(read_lines(study.folder / "pairs.jsonl"), "verdict") == ["same", "different", "only_a", "only_b"]


def test_compare_aligns_by_prompt_without_ids_and_takes_folders(served):
    study = Study(served, "a", "b", "c")
    study.run()
    study.write("c", "b", "a")
    study.run(out="other")
    assert "Aligned by prompt: 2 of 3 answers differ." in served.cli("compare", "out", "other/").stdout
    assert served.cli("report", "out").stdout == served.cli("report", "c1").stdout
