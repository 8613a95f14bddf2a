"""What a campaign on the built-in engine settles at submission, with tiny random models."""

import json
import os
import shutil
from datetime import datetime, timedelta, timezone

import pytest
from safetensors.torch import load_file, save_file

from harness import wait_until
from parity.checkpoints import edit_json, make_checkpoint
from system.study import Study, column

CHAT = "{% for message in messages %}{{ message.content }}{% endfor %}:"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = make_checkpoint(tmp_path_factory.mktemp("model"), max_position_embeddings=2048)
    edit_json(folder / "tokenizer_config.json", chat_template=CHAT)
    return folder


@pytest.fixture
def study(herd, checkpoint):
    herd.configure("[pools.local]\nmax_jobs = 1\ncpus = 1")
    study = Study(herd, "One", "Two")
    study.model, study.engine = shutil.copytree(checkpoint, herd.folder / "model"), ["--model", "./model"]
    return study


def lengths(results):
    return [result["meta"]["completion_tokens"] for result in results]


def test_replaced_weights_are_refused_until_they_are_updated(study):
    study.herd.serve()
    before = study.run("--set", "max_tokens=8")
    assert {"promptherd", "libtorch"} <= study.manifest()["software"].keys()
    weights = study.model / "model.safetensors"
    weights.touch()
    study.herd.write("model/README.md", "Notes")
    assert study.run("--set", "max_tokens=8") == before

    stamp, content = weights.stat(), weights.read_bytes()
    weights.write_bytes(content[:-300_000] + content[-150_000:] + content[-300_000:-150_000])
    os.utime(weights, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    message = study.refusal("--set", "max_tokens=8")
    assert all(word in message for word in ["model.safetensors", "--update", "--keep-results"])
    assert study.update("--set", "max_tokens=8") == (0, 2, 0, 0)
    assert column(study.results(), "text") != column(before, "text")


def test_repeats_of_a_greedy_model_are_refused_unless_they_are_meant(study):
    study.herd.serve()
    options = ["--repeat", 4, "--set", "max_tokens=8"]
    assert "temperature" in study.refusal(*options)
    assert "temperature" in study.refusal(*options, "--dry-run")
    assert len(set(column(study.run(*options, "--set", "temperature=0"), "text"))) == 2
    sampled = [study.run(*options, "--set", "temperature=0.8", "--seed", seed, out=f"out{seed}") for seed in (0, 1)]
    assert len(set(column(sampled[0] + sampled[1], "text"))) == 16


def test_a_prompt_that_could_mean_two_things_is_refused_at_submission(study):
    edit_json(study.model / "tokenizer_config.json", chat_template="<|start_header_id|>" + CHAT)
    study.herd.serve()
    study.write("<b>One</b>", "<|start_header_id|>Two")
    said = study.refusal()
    assert all(part in said for part in ("line 2", "<|start_header_id|>", "raw=true"))
    study.write({"messages": [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "One,"}]})
    said = study.refusal()
    assert "continue_final_message" in said
    assert "--drop-last-answer" in said
    assert column(study.run("--set", "continue_final_message=true", "--set", "max_tokens=2"), "state") == ["done"]
    assert "further turn" not in study.said


def test_a_chat_runs_to_its_end_token_and_a_higher_limit_redoes_only_what_was_cut(study):
    study.herd.serve()
    edit_json(study.model / "generation_config.json", eos_token_id=[5, 6, 7])
    options = ["--repeat", 6, "--set", "temperature=5", "--set", "top_k=0"]
    cut = column(study.run(*options, "--set", "max_tokens=256"), "flags").count(["cut"])
    assert 0 < cut < 12

    assert study.update(*options) == (12 - cut, cut, 0, 0)
    assert column(study.results(), "flags") == [[]] * 12
    assert sum(length > 256 for length in lengths(study.results())) == cut


def test_a_chat_stays_within_its_model_and_plain_continuation_keeps_256(study):
    edit_json(study.model / "generation_config.json", max_new_tokens=300)
    study.write("One", {"prompt": "One", "params": {"raw": True}})
    results = study.run("--set", "temperature=5")
    assert (lengths(results), column(results, "flags")) == ([300, 256], [["cut"]] * 2)
    assert "2 cut" in study.said

    edit_json(study.model / "generation_config.json", max_new_tokens=100_000)
    edit_json(study.model / "config.json", max_position_embeddings=400)
    meta = study.run("--set", "temperature=5", out="other")[0]["meta"]
    assert meta["prompt_tokens"] + meta["completion_tokens"] == 400
    assert study.manifest("other")["params"]["max_tokens"] == 32_768


def test_an_answer_that_repeats_itself_is_stopped(study):
    silence_attention(study.model)
    results = study.run()
    assert column(results, "flags") == [["loop"]] * 2
    assert all(256 < length < 600 for length in lengths(results))
    assert "2 loop" in study.said


def silence_attention(model):
    """Each token then follows from the one before, so a greedy answer soon goes round."""
    weights = load_file(model / "model.safetensors")
    weights = {name: tensor * ("o_proj" not in name) for name, tensor in weights.items()}
    save_file(weights, model / "model.safetensors")


def test_the_date_is_that_of_the_submission(study):
    template = "{% if messages[0].content == 'when' %}{{ raise_exception(strftime_now('%Y-%m-%d')) }}{% endif %}" + CHAT
    edit_json(study.model / "tokenizer_config.json", chat_template=template)
    # The node's day is never the server's.
    study.herd.env["TZ"] = "WEST+12"
    study.herd.configure("[pools.local]\nsetup = ['export TZ=EAST-14']")
    study.write("when")
    days = [datetime.now(timezone(timedelta(hours=-12))).date().isoformat()]
    study.refusal()
    days.append(datetime.now(timezone(timedelta(hours=-12))).date().isoformat())

    assert (date := study.manifest()["params"]["date"]) in days
    assert date in study.results()[0]["error"]


def test_the_first_engine_fixes_the_dtype_for_all_others(study):
    herd = study.herd
    herd.configure("[pools.local]\nmax_jobs = 1\nsetup = ['exec sleep 600']")
    campaign = herd.serve().submit(list("abcd"), model="./model", chunk_size=1)
    [ticket] = wait_until(lambda: list(herd.home.glob("jobs/*/ticket.json")))
    token = json.loads(ticket.read_text())["token"]

    def call(route, **body):
        response = herd.request("POST", f"/worker/{route}", token=token, json=body)
        assert response.ok, response.text
        return response.json()

    def answer(worker, lease, dtype):
        report = {"lease": lease["id"], "campaign": 1, "index": lease["prompts"][0]["index"], "outcome": "done"}
        state = {"engine": {"dtype": dtype}, "engine_key": lease["engine"]["key"], "engine_ready": True, "loads": 1}
        call("sync", worker=worker, reports=[report], **state)

    workers = [call("register", protocol=2, session=name, host=name)["worker"] for name in ["a100", "v100"]]
    leases = [call("sync", worker=worker, want=1)["leases"][0] for worker in workers]
    for worker, lease, dtype in zip(workers, leases, ["bf16", "fp16"], strict=True):
        answer(worker, lease, dtype)

    assert (herd.get(campaign)["dtype"], herd.get(campaign)["counts"]["done"]) == ("bf16", 1)
    assert call("sync", worker=workers[1], want=1)["leases"][0]["engine"]["config"]["dtype"] == "bf16"


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--model", "./model", "--set", "max_tokenz=8"], "max_tokens"),
        (["--model", "./model", "--pool", "nope"], "nope"),
        (["--model", "./nope"], "nope"),
        (["--model", "no/such"], "no/such"),
    ],
)
def test_a_dry_run_checks_all_that_needs_no_weights(study, options, named):
    study.herd.env["HF_HUB_OFFLINE"] = "1"
    study.engine = options
    assert named in study.refusal("--dry-run")
    assert not (study.folder / "out").exists()


@pytest.mark.parametrize("program", ["sbatch", "qsub", "condor_submit"])
def test_a_login_node_is_spared_a_large_model(study, program):
    herd = study.herd
    (herd.folder / "bin").mkdir()
    herd.write(f"bin/{program}", "#!/bin/sh\nexit 1\n").chmod(0o755)
    herd.env["PATH"] = f"{herd.folder / 'bin'}{os.pathsep}{herd.env['PATH']}"
    herd.configure("")
    herd.serve().cli(*study.command("--dry-run"))
    with (study.model / "more.safetensors").open("wb") as sparse:
        sparse.truncate(2_100_000_000)

    message = study.refusal()
    assert "promptherd init" in message
    assert "--pool local" in message
    assert herd.items("/jobs") == []
    herd.cli(*study.command("--dry-run", "--pool", "local"))
    if program == "sbatch":
        assert "no cluster pool exists" in herd.cli("doctor", check=False).stdout
