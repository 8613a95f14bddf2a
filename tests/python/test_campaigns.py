"""Waiting for a campaign, steering it, and getting its results."""

import re
import signal
import subprocess
import sys
import threading
import types
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import promptherd
from harness import PUPPET, read_lines, wait_until
from promptherd.progress import showing_download
from stand_ins.gpus import StandInGpus


def test_results_become_a_dataframe_with_the_prompts_other_columns(client, capsys):
    prompts = [{"prompt": "file a", "id": 2**60 + 1, "topic": "x", "state": "Ohio"}, {"prompt": "refuse"}]
    campaign = client.submit(prompts, command=PUPPET, seed=5).wait()
    frame = campaign.to_pandas()

    own = ["index", "id", "prompt", "seed", "state", "text", "files", "error", "attempts"]
    assert list(frame.columns[:9]) == own
    assert frame.loc[0, own[1:7]].tolist() == [2**60 + 1, "file a", 5, "done", "FILE A", ["00000000_out.txt"]]
    assert frame.loc[0, ["topic", "meta_state", "meta_seed"]].tolist() == ["x", "Ohio", 5]
    assert campaign.to_pandas(state="failed")["error"].to_dict() == {1: "told to refuse"}
    assert list(campaign.to_pandas(state="pending").columns) == [*own, "params", "flags", "made_by"]
    assert campaign.result(0).read() == b"file a"
    with pytest.raises(promptherd.NotFound, match="has no image"):
        campaign.result(0).image()
    assert re.search(r"100%\|.*\| 1/2 done, 1 failed\nPrompt 1 failed: told to refuse", capsys.readouterr().err)


def test_results_arrive_once_each_and_out_of_order_before_the_end(herd, client, monkeypatch):
    monkeypatch.setattr("promptherd.link.LARGEST_PAGE", 7)
    monkeypatch.setattr("promptherd.results.LARGEST_PAGE", 7)
    herd.configure("[pools.local]\nscheduler = 'local'\nmax_jobs = 2\n")
    campaign = client.submit(["wait gate", "refuse", *map(str, range(40))], command=PUPPET, chunk_size=1)
    order = []
    for result in campaign.as_completed(60):
        order.append(result.index)
        if len(order) == 30:
            campaign.append(["more"])
            herd.open_gate()
    assert sorted(order) == [result.index for result in campaign.results()] == list(range(43))
    assert order.index(0) >= 30
    assert [result.index for result in campaign] == list(range(43))
    assert [result.prompt for result in campaign.results(text="3", limit=8)] == [
        "3",
        "13",
        "23",
        "30",
        "31",
        "32",
        "33",
        "34",
    ]


def test_an_interrupt_ends_the_wait_and_not_the_campaign(herd, client):
    campaign = client.submit(["wait gate"], command=PUPPET)
    code = "import promptherd; promptherd.connect().campaign().wait(90)"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as process:
        assert any(b"0/1 done" in piece for piece in iter(process.stderr.read1, b""))
        process.send_signal(signal.SIGINT)
        assert re.search(b"Campaign c1 goes on.*KeyboardInterrupt", process.stderr.read(), re.S)
    herd.open_gate()
    assert campaign.wait(60).state == "done"


def test_a_blocked_campaign_ends_the_wait_with_the_reason(herd, client):
    herd.open_gate("broken")
    campaign = client.submit(["a"], command=PUPPET)
    with pytest.raises(promptherd.Blocked, match="the weights are on fire"):
        campaign.wait(progress=False)
    with pytest.raises(TimeoutError, match="blocked: the engine failed to start"):
        campaign.wait(0.1, through_blocks=True)
    (herd.folder / "broken").unlink()
    assert campaign.resume().wait(60).state == "done"


@pytest.mark.parametrize("has_tqdm", [True, False])
def test_the_wait_shows_why_nothing_moves(client, capsys, monkeypatch, has_tqdm):
    if not has_tqdm:
        monkeypatch.setitem(sys.modules, "tqdm", None)
    campaign = client.submit(["wait gate"], command=PUPPET).pause()
    with pytest.raises(promptherd.WaitTimeout):
        campaign.wait(0.6)
    shown = capsys.readouterr().err
    assert "paused: `promptherd resume c1`" in shown
    assert "0/1 done" in shown
    assert ("%|" in shown) == has_tqdm


def test_a_refused_line_is_not_offered_for_a_retry(client, capsys):
    line = {"custom_id": "a", "method": "POST", "url": "/v1/completions", "body": {"prompt": "a", "echo": True}}
    client.submit([line], command=PUPPET).wait()
    said = capsys.readouterr().err
    assert "Prompt 0 was refused: 'echo'" in said
    assert "retry()" not in said

    failing = line | {"custom_id": "b", "body": {"prompt": "refuse"}}
    client.submit([line, failing], command=PUPPET).wait()
    assert "retry() tries again, except for the 1 that the server refused" in capsys.readouterr().err


def test_lost_results_are_told_of_and_computed_again(herd, client, capsys):
    code = "from promptherd import engine; from PIL import Image; engine.serve(lambda _: Image.new('RGB', (8, 8)))"
    campaign = client.submit(["a"], command=[sys.executable, "-c", code]).wait()
    (file,) = herd.items("/campaigns/c1/files")
    Path(file["path"]).unlink()
    wait_until(lambda: campaign.status()["lost_results"]["count"] == 1)
    told = f"Files of 1 result are missing or were altered, such as {file['name']}."
    assert told in campaign.wait()._repr_html_()
    assert told in capsys.readouterr().err
    assert campaign.retry().wait().result(0).image().size == (8, 8)


def test_the_download_of_a_pinned_revision_shows_its_progress(capsys):
    looks = threading.Semaphore(0)

    def items(_route):
        yield {"model": "org/model@v2", "bytes_done": 1_000_000, "bytes_total": 4_000_000}
        looks.release()

    with showing_download(types.SimpleNamespace(items=items), "org/model@v2"):
        assert looks.acquire(timeout=30)
    assert "1 of 4 MB" in capsys.readouterr().err


def test_a_campaign_is_steered_and_tells_what_happened(herd, client):
    campaign = client.submit(["fail-once", "wait gate"], command=PUPPET, name="steered", max_attempts=1)
    wait_until(lambda: campaign.counts["failed"] == 1)
    assert (campaign.pause().state, campaign.resume(pool="local").state) == ("paused", "active")
    with pytest.raises(promptherd.Conflict, match="force=True"):
        campaign.delete()
    assert repr(campaign.cancel()) == "<Campaign c1 'steered': cancelled, 0/2 done, 1 failed, 1 cancelled>"
    herd.open_gate()
    assert campaign.retry().wait(60).state == "done"
    with pytest.raises(promptherd.Refused, match="`steps` cannot go with an append"):
        campaign.append(["a"], steps=1)

    assert campaign.failures()[0]["cause"] == "told to fail"
    assert [attempt["outcome"] for attempt in campaign.history(0)] == ["failed", "done"]
    assert campaign.chunks(state="done").to_pandas()["counts.done"].sum() == 2
    assert {client.campaign(word).id for word in (None, "c1", 1, "steered")} == {"c1"}
    assert [len(client.campaigns(state=state)) for state in ("done", "active")] == [1, 0]
    assert client.backup("copy")["campaigns"] == 1
    campaign.delete()
    for lookup in (lambda: campaign.state, lambda: client.campaign("c1"), lambda: client.campaign("")):
        with pytest.raises(promptherd.NotFound):
            lookup()


def test_jobs_workers_and_logs(herd, client):
    campaign = client.submit(["wait gate"], command=f"echo héllo >&2; {PUPPET}")
    pieces = campaign.follow_logs()
    assert any("héllo" in piece for piece in pieces)
    herd.open_gate()
    list(pieces)
    assert campaign.state == "done"

    assert campaign.logs().startswith("==> j1 <==\n")
    assert "héllo" in client.logs()
    assert "promptherd-worker" in client.script("j1")
    jobs = client.jobs(pool="local").to_pandas()
    assert (jobs["id"].tolist(), jobs["prompts"].tolist()) == ([job["id"] for job in campaign.jobs()], [1])
    assert 0 <= (jobs["started_at"] - jobs["created_at"])[0].total_seconds() < 90
    assert client.workers().to_pandas()["job"].tolist() == ["j1"]
    assert [pool["name"] for pool in client.pools()] == ["local"]
    with pytest.raises(promptherd.NotFound):
        client.logs("j9")


def test_run_writes_a_folder_continues_and_refuses_to_mix(herd, client):
    def run(prompts):
        return client.run(prompts, command=PUPPET, max_attempts=1, out="-my results")

    assert run(["file a", "fail-once"]).state == "failed"
    assert run(["file a", "fail-once"]).state == "done"
    with pytest.raises(promptherd.PromptherdError, match="another campaign"):
        run(["other"])

    assert [line["text"] for line in read_lines("-my results/results.jsonl")] == ["FILE A", "FAIL-ONCE"]
    assert (herd.folder / "-my results/00000000_out.txt").read_text() == "file a"
    assert (herd.calls().count("file a"), len(client.campaigns())) == (1, 1)


def test_exports_go_by_the_ending_or_the_format(client):
    campaign = client.submit(["file a", "refuse"], command=PUPPET).wait()
    assert pd.read_csv(campaign.export("failed.csv", state="failed"))["prompt"].tolist() == ["refuse"]
    assert zipfile.ZipFile(campaign.export("all.bin", "zip")).read("00000000_out.txt") == b"file a"
    with pytest.raises(promptherd.PromptherdError, match="image"):
        campaign.export("images", "imagefolder")


def test_a_hook_runs_when_the_campaign_ends(herd, client):
    client.submit(["a"], command=PUPPET, notify={"command": "touch ended"})
    client.submit(["a"], command=PUPPET).notify("touch later")
    wait_until(lambda: (herd.folder / "ended").exists() and (herd.folder / "later").exists())
    assert client.campaign().notify().status()["notify"] is None


def test_the_dashboards_link_has_a_code_and_no_token(client):
    invitation = client.dashboard(read_only=True)
    assert invitation["link"].startswith(client.url + "/#code=")
    assert (invitation["read_only"], invitation["ssh"][:4]) == (True, "ssh ")
    assert client.token() not in str(invitation)


def test_energy_and_gpu_readings_become_dataframes(herd):
    StandInGpus(herd, watts=200)
    herd.configure("[pools.local]\nidle_timeout = '0.3s'\n")
    client = promptherd.connect(herd.serve().home)
    campaign = client.submit(["nap 1.5"], command=PUPPET).wait()
    wait_until(lambda: client.job("j1")["ended_at"])

    assert campaign.energy["joules"] == pytest.approx(200 * campaign.energy["gpu_seconds"], rel=0.1)
    assert f"{campaign.energy['joules']:,.0f} J" in campaign._repr_html_()
    job = client.jobs().to_pandas().iloc[0]
    assert job["energy.joules"] >= campaign.energy["joules"]
    assert job["time.computing_seconds"] >= 1.4
    assert client.gpus("j1").to_pandas()["gauges.power_watts.max"].tolist() == [200]
    power = client.metrics("j1").to_pandas().pivot(index="time", columns="uuid", values="power_watts")
    assert (power.shape[1], set(power.iloc[:, 0]), str(power.index.tz)) == (1, {200}, "UTC")


def test_init_and_doctor_are_the_programs(herd, client, capsys):
    herd.configure("[pools.local]\nidle_timeout = '1s'\n")
    assert "[pools.big]" in str(client.init(site="lrz", pool="big", dry_run=True))
    assert {check["name"]: check for check in client.doctor(pool="local")["checks"]}.keys() >= {"submission", "start"}
    assert capsys.readouterr().err.startswith("Testing pool local with one job, for up to 15m 00s.\n")
    with pytest.raises(promptherd.PromptherdError, match="Did you mean '--pool'"):
        client.doctor(pol="local")


def test_every_command_has_a_method(herd):
    commands = set(re.findall(r"^  ([a-z]+)  ", herd.cli("--help").stdout, re.M)) - {"completion", "forward"}
    renamed = {"list": "campaigns", "watch": "wait", "serve": "server"}
    methods = {*dir(promptherd.Client), *dir(promptherd.Campaign)}
    assert len(commands) >= 20
    assert {renamed.get(command, command) for command in commands} <= methods
    assert herd.cli("--version").stdout.splitlines()[0] == f"promptherd {promptherd.__version__}"
