"""GPU metrics and energy, against stand-ins for NVIDIA's libraries."""

import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from datetime import datetime

import pytest
import requests

from harness import ROOT, is_alive, wait_until
from stand_ins import submit_script
from stand_ins.gpus import DRIVER_NOT_LOADED, NOT_SUPPORTED, UNKNOWN_ERROR, StandInGpus

POOL = "[server]\nlease_timeout = '{}s'\n[pools.local]\nidle_timeout = '{}s'\nmax_jobs = 1\ngpus = {}\n"


def serve(herd, grant=None, gpus=1, idle_timeout=0.3, lease_timeout=4):
    if grant is not None:
        herd.env["CUDA_VISIBLE_DEVICES"] = grant
    herd.configure(POOL.format(lease_timeout, idle_timeout, gpus))
    herd.serve()


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def ended_job(herd, job="j1"):
    return wait_until(lambda: (found := herd.get(f"/jobs/{job}"))["ended_at"] and found, "the job's end")


def measured_job(herd, gpus=1):
    """The first job, once the server has a sample of each of its GPUs."""

    def sampled():
        jobs = herd.items("/jobs")
        return jobs and sum(gpu["sampled_at"] is not None for gpu in jobs[-1]["gpus"]) == gpus and jobs[-1]

    return wait_until(sampled, "the first samples")


def assert_adds_up(herd, *campaigns):
    chunks = [[chunk["energy"]["joules"] or 0 for chunk in herd.items(f"{path}/chunks")] for path in campaigns]
    assert [herd.get(path)["energy"]["joules"] for path in campaigns] == pytest.approx([sum(each) for each in chunks])
    jobs = [job["energy"] for job in herd.items("/jobs")]
    assert sum(map(sum, chunks)) + sum(job["idle_joules"] for job in jobs) == pytest.approx(
        sum(job["joules"] for job in jobs)
    )


@contextlib.contextmanager
def prometheus(herd):
    """A real one that scrapes the server. Gives a function from a metric's name to its labels and values."""
    target = {"targets": [herd.record["url"].removeprefix("http://")]}
    token = {"credentials": herd.post("/server/tokens")["read_only_token"]}
    scrape = {"job_name": "herd", "scrape_interval": "500ms", "authorization": token, "static_configs": [target]}
    config = herd.write("prometheus.yml", json.dumps({"scrape_configs": [scrape]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(name):
        with contextlib.suppress(requests.RequestException):
            found = herd.session.get(f"http://{address}/api/v1/query", params={"query": f"promptherd_{name}"}).json()
            return [each["metric"] | {"value": float(each["value"][1])} for each in found["data"]["result"]]

    command = ["prometheus", f"--config.file={config}", f"--web.listen-address={address}", "--log.level=warn"]
    with subprocess.Popen(command, cwd=herd.folder) as process:
        try:
            yield query
        finally:
            process.kill()


def test_energy_follows_the_power_curve_of_the_granted_card_alone(herd):
    gpus = StandInGpus(herd, cards=3, watts=900)
    gpus.set_power(2, 60)
    gpus.change_world(cuda_order=[gpus.devices[n]["uuid"] for n in (2, 0, 1)])
    serve(herd, grant="0")
    campaign = herd.submit(["wait a", "wait b"], chunk_size=1)
    measured_job(herd)
    wait_until(lambda: "wait a" in herd.calls())
    for watts, gate in ((300, "a"), (150, "b")):
        gpus.set_power(2, watts)
        gpus.change(2, temperature=watts // 4, pcie_replays=gpus.devices[2]["pcie_replays"] + 1)
        time.sleep(1.5)
        herd.open_gate(gate)
    gpus.set_power(2, 60)
    herd.finish(campaign)
    assert herd.get(campaign)["energy"]["joules"] > 600
    job = ended_job(herd)

    [worker], [gpu], energy = herd.items("/workers"), job["gpus"], job["energy"]
    start = seconds(worker["registered_at"])
    assert energy["gpu_seconds"] == pytest.approx(seconds(worker["seen_at"]) - start, abs=0.5)
    assert energy["joules"] == pytest.approx(gpus.joules(2, start, start + energy["gpu_seconds"]), rel=0.01)
    assert (energy["source"], gpu["energy_joules"]) == ("counter", energy["joules"])
    assert_adds_up(herd, campaign)
    assert herd.items(f"{campaign}/chunks")[1]["energy"] == pytest.approx({"joules": 225, "gpu_seconds": 1.5}, rel=0.25)
    assert sum(job["time"].values()) == pytest.approx(seconds(job["ended_at"]) - seconds(job["created_at"]), abs=0.01)
    assert job["time"]["computing_seconds"] == pytest.approx(herd.get(campaign)["energy"]["gpu_seconds"])
    assert 0 < job["time"]["loading_seconds"] < job["time"]["computing_seconds"]

    assert (gpu["uuid"], gpu["name"], gpu["driver"]) == (gpus.devices[2]["uuid"], "Stand-in 80GB", "575.57.08")
    assert {name: gauge["max"] for name, gauge in gpu["gauges"].items()} == {
        "power_watts": 300,
        "memory_used_bytes": 7 << 30,
        "sm_percent": 93,
        "memory_percent": 41,
        "sm_clock_mhz": 1980,
        "memory_clock_mhz": 2619,
        "temperature_celsius": 75,
        "pcie_rx_bytes_per_second": 2000 << 10,
        "pcie_tx_bytes_per_second": 500 << 10,
    }
    assert {name: count for name, count in gpu["counters"].items() if count != 0} == {"pcie_replays": 2}
    [series] = herd.get("/jobs/j1/metrics")["gpus"]
    power = series["series"]["power_watts"]
    assert (set(power), len(series["times"])) == ({60, 150, 300}, len(power))
    assert gpu["gauges"]["power_watts"] == pytest.approx(
        {"min": 60, "mean": sum(power) / len(power), "max": 300, "last": power[-1]}
    )

    shown = herd.cli("jobs", "j1").stdout
    assert all(text in shown for text in (gpu["uuid"], "300 W", "2 PCIe replays", "computing", "the GPU's counter"))
    assert "GPU time" in herd.cli("status").stdout


def test_a_missing_counter_a_reset_and_unsupported_calls_in_a_job_with_batches(herd):
    gpus = StandInGpus(herd, cards=4, swing=15, period=30)
    gpus.change(0, hidden=True)
    gpus.change(1, counting_since=None, sm_percent=None, ecc_corrected=None, xids=None, thermal_slowdown_ns=None)
    gpus.change(3, troubles={"nvmlDeviceGetPowerUsage": NOT_SUPPORTED, "nvmlDeviceGetMemoryInfo_v2": 13})
    gpus.change_world(cuda_order=[])
    serve(herd, grant="0,1,2", gpus=3)
    campaign = herd.submit([f"wait gate {n}" for n in range(45)], chunk_size=3, params={"capacity": 4})
    measured_job(herd, gpus=3)
    gpus.change(2, counting_since=time.time(), ecc_corrected=2)
    time.sleep(2)
    herd.open_gate()
    herd.finish(campaign)
    job = ended_job(herd)

    by_uuid = {gpu["uuid"]: gpu for gpu in job["gpus"]}
    old, reset, powerless = (by_uuid[device["uuid"]] for device in gpus.devices[1:])
    assert [gpu["energy_source"] for gpu in (old, reset, powerless)] == ["power", "mixed", "counter"]
    for number, gpu in ((1, old), (2, reset)):
        [worker] = (worker for worker in herd.items("/workers") if worker["id"] == gpu["worker"])
        lifetime = (seconds(worker["registered_at"]), seconds(worker["seen_at"]))
        assert gpu["energy_joules"] == pytest.approx(gpus.joules(number, *lifetime), rel=0.1)
    assert_adds_up(herd, campaign)
    assert set(old["gauges"]["sm_percent"].values()) == set(powerless["gauges"]["power_watts"].values()) == {None}
    unknown = [name for name, count in old["counters"].items() if count is None]
    assert unknown == ["ecc_corrected_errors", "xid_errors", "thermal_slowdown_seconds"]
    assert reset["counters"]["ecc_corrected_errors"] == 2
    assert powerless["gauges"]["memory_used_bytes"]["max"] == 7 << 30
    [series] = (gpu["series"] for gpu in herd.get("/jobs/j1/metrics")["gpus"] if gpu["uuid"] == old["uuid"])
    assert set(series["sm_percent"]) == {None}


@pytest.mark.parametrize("cuda", [True, False])
def test_a_uuid_prefix_and_a_mig_instance_are_found(herd, cuda):
    gpus = StandInGpus(herd, cards=3, watts=280)
    instances = gpus.divide(0, [4, 2])
    gpus.change_world(cuda_order=[*instances, gpus.devices[2]["uuid"]] if cuda else [])
    serve(herd, grant=f"{gpus.devices[2]['uuid'][:12]},{instances[1]}", gpus=2, idle_timeout=60)
    herd.submit(["wait gate"])
    found = {gpu["uuid"]: gpu for gpu in measured_job(herd, gpus=2)["gpus"]}

    assert set(found) == {gpus.devices[2]["uuid"], instances[1]}
    part = found[instances[1]]
    assert (part["share"], part["gauges"]["power_watts"]["last"]) == pytest.approx((2 / 7, 80))
    assert (part["gauges"]["memory_used_bytes"]["last"], part["gauges"]["sm_percent"]["last"]) == (2 << 30, None)
    if cuda:
        # The neighbour's fault, and then an application's.
        gpus.change(0, ecc_uncorrected=9)
        gpus.raise_xid(0, 94, instance=0)
        gpus.raise_xid(0, 31, instance=1)
        [part] = wait_until(lambda: [gpu for gpu in herd.get("/jobs/j1")["gpus"] if gpu["xids"]])
        assert (part["xids"], part["counters"]["xid_errors"], part["fault"]) == ([31], 1, None)


@pytest.mark.parametrize(
    ("trouble", "notice"),
    [
        ("missing", "libnvidia-ml.so.1"),
        ({"nvmlInit_v2": DRIVER_NOT_LOADED}, "driver is not loaded"),
        ({"*": UNKNOWN_ERROR, "nvmlInit_v2": 0}, "NVML does not know"),
        ("unlike cards", "unlike devices"),
    ],
)
def test_without_nvml_or_a_sure_name_the_work_is_done_and_nothing_is_made_up(herd, trouble, notice):
    gpus = StandInGpus(herd, cards=2)
    if trouble == "missing":
        # Stands in front of any that this machine has.
        herd.env["LD_LIBRARY_PATH"] = str(herd.write("libnvidia-ml.so.1", "").parent)
    elif trouble == "unlike cards":
        herd.env["CUDA_DEVICE_ORDER"] = "FASTEST_FIRST"
        gpus.change(1, name="A faster one")
        gpus.change_world(cuda_order=[])
    else:
        gpus.change_world(troubles=trouble)
    serve(herd, lease_timeout=2)
    campaign = herd.submit(["wait gate"])
    wait_until(lambda: any(job["metrics_notice"] for job in herd.items("/jobs")))
    herd.open_gate()

    assert herd.finish(campaign)[0]["state"] == "done"
    job, energy = herd.get("/jobs/j1"), herd.get(campaign)["energy"]
    assert notice in job["metrics_notice"]
    assert (job["gpus"], job["energy"]["joules"], job["energy"]["source"], energy["joules"]) == ([], None, None, None)
    assert energy["gpu_seconds"] > 0


def test_a_hung_call_delays_no_heartbeat_no_result_and_no_exit(herd):
    gpus = StandInGpus(herd)
    serve(herd, lease_timeout=2)
    campaign = herd.submit(["wait gate", "fail", "b"], max_attempts=2)
    measured_job(herd)
    gpus.change_world(troubles={"nvmlDeviceGetPcieReplayCounter": "hang"})
    time.sleep(3.5)
    herd.open_gate()

    assert [result["state"] for result in herd.finish(campaign)] == ["done", "failed", "done"]
    assert ended_job(herd)["state"] == "done"
    assert [worker["state"] for worker in herd.items("/workers")] == ["left"]
    assert_adds_up(herd, campaign)


def test_totals_survive_a_server_restart_and_a_killed_worker(herd):
    StandInGpus(herd, watts=100)
    serve(herd, lease_timeout=3)
    campaign = herd.submit(["a", "wait gate"], chunk_size=1)
    before = measured_job(herd)["energy"]["joules"]
    herd.kill_server()
    herd.serve()
    wait_until(lambda: herd.get("/jobs/j1")["energy"]["joules"] > before + 50)
    pid = herd.items("/workers")[0]["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_alive(pid))
    herd.open_gate()
    herd.finish(campaign)

    for job in (ended_job(herd, "j1"), ended_job(herd, "j2")):
        assert job["energy"]["joules"] == pytest.approx(100 * job["energy"]["gpu_seconds"], rel=0.01, abs=5)
    assert_adds_up(herd, campaign)


def test_results_have_a_price_and_engines_their_cpu_time_and_memory(herd):
    StandInGpus(herd)
    serve(herd, idle_timeout=1)
    engine = """
import json, sys, time
ballast = b"x" * 150_000_000
print('{"ready": true}')
for line in sys.stdin:
    start = time.process_time()
    while time.process_time() < start + 0.2: pass
    print(json.dumps({"id": json.loads(line)["id"], "text": "", "meta": {"completion_tokens": 250}}))
"""
    texts = herd.submit(["a", "b"], command=shlex.join([sys.executable, "-IS", "-u", "-c", engine]))
    images = submit_script(herd, ["a", "b", "c"], chunk_size=2)
    herd.finish(texts)
    herd.finish(images)
    job = ended_job(herd)

    assert_adds_up(herd, texts, images)
    energy = herd.get(texts)["energy"]
    assert (energy["joules_per_thousand_tokens"], energy["joules_per_image"]) == (
        pytest.approx(2 * energy["joules"]),
        None,
    )
    energy = herd.get(images)["energy"]
    assert (energy["joules_per_image"], energy["joules_per_thousand_tokens"]) == (
        pytest.approx(energy["joules"] / 3),
        None,
    )
    assert 0.4 < job["engine"]["cpu_seconds"] < 3
    assert 150e6 < job["engine"]["peak_memory_bytes"] < 400e6
    assert "per image" in herd.cli("status", images.rpartition("/")[2]).stdout


def test_a_job_on_the_cpu_has_its_times_and_no_energy(herd):
    StandInGpus(herd)
    serve(herd, gpus=0)
    campaign = herd.submit(["nap 0.3"])
    herd.finish(campaign)
    job = ended_job(herd)

    assert set(job["energy"].values()) == set(herd.get(campaign)["energy"].values()) == {None}
    assert (job["gpus"], job["metrics_notice"], job["time"]["computing_seconds"] >= 0.29) == ([], None, True)


@pytest.mark.parametrize("fault", ["Xid 79", "uncorrected ECC"])
def test_a_failing_gpu_is_the_hosts_fault_and_charges_no_prompt(herd, fault):
    gpus = StandInGpus(herd)
    serve(herd)
    # As under CUDA, the engine is the first to know.
    engine = "echo '{\"ready\": true}'; read -r line; touch asked; until [ -e gate ]; do sleep 0.01; done; "
    engine += """echo "$line" | sed 's/, *"prompt".*/, "error": "CUDA error", "retry": false}/'; sleep 60"""
    campaign = herd.submit(["a"], command=engine, max_attempts=1)
    measured_job(herd)
    wait_until((herd.folder / "asked").exists)
    gpus.raise_xid(0, 79) if fault == "Xid 79" else gpus.change(0, ecc_uncorrected=2)
    herd.open_gate()
    job = ended_job(herd)

    assert (job["state"], fault in job["reason"], fault in job["gpus"][0]["fault"]) == ("failed", True, True)
    prompt, state = herd.get(f"{campaign}/prompts/0"), herd.get(campaign)
    assert (prompt["state"], prompt["attempts"], [each["fault"] for each in prompt["history"]]) == (
        "pending",
        0,
        ["host"],
    )
    assert (state["state"], [fault in host["reason"] for host in state["excluded_hosts"]]) == ("active", [True])
    assert fault in state["waiting"]
    wait_until(lambda: len(herd.items("/jobs")) > 1, "a job that may land elsewhere", seconds=20)


def test_prometheus_reads_the_metrics_whatever_the_names_hold(herd):
    gpus = StandInGpus(herd, watts=250)
    name = 'a "quoted" \\ name} 1\nup 0'
    gpus.change(0, name=name, temperature=None)
    serve(herd)
    assert herd.session.get(herd.record["url"] + "/metrics").status_code == 401
    herd.submit(["a", "wait gate"], name='say "cheese" \\ 🐈')
    with prometheus(herd) as query:
        wait_until(lambda: query("campaign_energy_joules") and query("gpu_power_watts"), "a scrape")
        [gpu], [campaign] = query("gpu_info"), query("campaign_info")
        assert (gpu["name"], gpu["job_id"], gpu["uuid"]) == (name, "j1", gpus.devices[0]["uuid"])
        assert campaign["name"] == 'say "cheese" \\ 🐈'
        assert [each["value"] for each in query("campaign_prompts{state='done'}")] == [1]
        gauges = ("power_watts", "sm_utilization_ratio", "sm_clock_hertz", "temperature_celsius")
        assert [each["value"] for gauge in gauges for each in query(f"gpu_{gauge}")] == pytest.approx(
            [250, 0.93, 1.98e9]
        )
        assert query("gpu_energy_joules_total")[0]["value"] > 0
    assert "250 W" in herd.cli("status").stdout


def test_the_comparison_of_gpu_check_tells_agreement_from_difference(herd):
    uuid = StandInGpus(herd).devices[0]["uuid"]
    line = f"{uuid}, Stand-in 80GB, 575.57.08, 81920, 7168, 200.00, 93, [N/A], 990, 2619, 64"
    herd.write("nvidia-smi", f"#!/bin/sh\necho '{line}'\n").chmod(0o755)
    herd.env["PATH"] = f"{herd.folder}{os.pathsep}{herd.env['PATH']}"
    command = [sys.executable, ROOT / "tests/gpu/metrics.py", ROOT / "build/tests/read-gpu", "figures.json"]
    table = herd.shell(*command, check=False)

    verdicts = [row.split()[:2] for row in table.splitlines()[1:]]
    assert [figure for verdict, figure in verdicts if verdict != "ok"] == ["memory_percent", "sm_clock_mhz"]
    assert ["ok", "energy_per_second"] in verdicts
