"""Workers that reach the server from another network namespace, through TLS."""

import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import is_alive, wait_until

# Both namespaces are made by the tests and lead nowhere else.
SERVER, NODE, OTHER_SERVER, NOWHERE = "192.0.2.1", "192.0.2.2", "192.0.2.3", "198.51.100.1"


@pytest.fixture
def node(herd):
    """Returns a function that runs a Slurm job's script in a network of its own, whose one link leads to the server's.

    Only root may enter a network, so the job itself merely holds its place in the queue.
    """
    holder = subprocess.Popen(["unshare", "--net", "sleep", "900"])
    wait_until(lambda: os.readlink(f"/proc/{holder.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
    enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
    link = f"ip link add to-node type veth peer name to-server netns {holder.pid}"
    subprocess.run(["sh", "-ec", f"{link}; ip addr add {SERVER}/24 dev to-node; ip link set to-node up"], check=True)
    inside = f"ip addr add {NODE}/24 dev to-server; ip link set to-server up; ip link set lo up"
    subprocess.run([*enter, "sh", "-ec", inside], check=True)
    workers = []

    def start_worker(job="j1"):
        folder = herd.home / "jobs" / job
        wait_until(lambda: (folder / "started").exists())
        become = ["setpriv", f"--reuid={herd.user}", f"--regid={herd.user}", "--clear-groups"]
        environment = herd.env | {"ON_NODE": "yes", "https_proxy": f"http://{NODE}:9", "http_proxy": f"http://{NODE}:9"}
        with (folder / "log").open("a") as log:
            workers.append(subprocess.Popen([*enter, *become, "bash", folder / "job.sh"], env=environment, stderr=log))
        return workers[-1]

    yield start_worker
    for process in (*workers, holder):
        process.terminate()
        process.wait()
    subprocess.run(["ip", "link", "delete", "to-node"], capture_output=True)


def configure(herd, server="", pool=""):
    waits = '[ -n "$ON_NODE" ] || { touch started; exec sleep 900; }'
    slurm = f"scheduler = 'slurm'\ndevice = 'cpu'\nmax_jobs = 1\nsetup = ['{waits}']"
    herd.configure(f"[server]\n{server}\n[pools.gpu]\n{slurm}\n{pool}")


def test_a_campaign_runs_through_the_one_address_that_works_and_outlives_a_restart(herd, node):
    configure(herd)
    campaign = herd.serve().submit(["file a", "wait gate", "file c"], chunk_size=3)
    worker = node()
    herd.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    ticket = herd.home / "jobs/j1/ticket.json"
    before = ticket.read_text()
    herd.kill_server()
    herd.open_gate()
    herd.serve()

    assert [result["state"] for result in herd.finish(campaign)] == ["done"] * 3
    assert herd.request("GET", f"{campaign}/files/00000002_out.txt").text == "file c"
    assert is_alive(worker.pid)
    assert ticket.read_text() == before
    assert [address.rpartition(":")[0] for address in json.loads(before)["addresses"]] == [
        f"https://{host}" for host in ("localhost", SERVER, "127.0.0.1")
    ]


def on_host(name, action):
    """Runs it in a thread whose children have another host name."""

    def renamed():
        os.unshare(os.CLONE_NEWUTS)
        socket.sethostname(name)
        return action()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(renamed).result()


def test_a_worker_keeps_its_model_when_the_server_moves_to_another_host(herd, node):
    configure(herd)
    campaign = herd.serve().submit(["file a", "wait gate", "file c"], chunk_size=3)
    node()
    herd.wait_for(campaign, lambda state: state["counts"]["done"] == 1)
    herd.kill_server()
    herd.open_gate()
    move = f"ip addr del {SERVER}/24 dev to-node; ip addr add {OTHER_SERVER}/24 dev to-node"
    subprocess.run(["sh", "-ec", move], check=True)

    assert "a server already runs" in on_host("login2", lambda: herd.refusal("serve"))
    os.utime(herd.home / "server.json", (0, 0))  # As when the old server has been silent for a while.
    on_host("login2", herd.serve)

    assert herd.record["host"] == "login2"
    assert [result["state"] for result in herd.finish(campaign)] == ["done"] * 3
    assert herd.calls() == ["<load>", "file a", "wait gate", "file c"]
    on_host("login2", lambda: herd.cli("stop"))


def test_a_server_with_another_certificate_is_refused(herd, node):
    configure(herd, server=f"advertise = ['{SERVER}']", pool="orphan_timeout = '1s'")
    herd.serve().submit(["a"])
    ticket = herd.home / "jobs/j1/ticket.json"
    wait_until(ticket.exists)
    ticket.write_text(json.dumps(json.loads(ticket.read_text()) | {"fingerprint": "0" * 64}))

    assert node().wait() == 1
    assert "its certificate is not our server's" in herd.cli("logs", "j1").stdout
    assert herd.items("/workers") == []


def test_an_unreachable_server_is_reported_with_the_addresses_that_were_tried(herd, node):
    configure(herd, server=f"advertise = ['{NOWHERE}', '{SERVER}:9']", pool="startup_timeout = '4s'")
    campaign = herd.serve().submit(["a"])
    node()

    waiting = herd.wait_for(campaign, lambda state: "job started, worker never called" in (state["waiting"] or ""))[
        "waiting"
    ]
    assert f"https://{NOWHERE}:" in waiting
    assert f"https://{SERVER}:9" in waiting
