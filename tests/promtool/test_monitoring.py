"""deploy/monitoring on a real Prometheus, with a stand-in GPU. Grafana itself is not run."""

import contextlib
import json
import shutil
import socket
import subprocess

import requests

from harness import ROOT, Herd, wait_until
from stand_ins.gpus import StandInGpus


def test_prometheus_scrapes_the_server_and_every_panel_and_alert_has_data(tmp_path):
    folder = shutil.copytree(ROOT / "deploy/monitoring", tmp_path / "monitoring")
    with contextlib.ExitStack() as stack:
        herd = stack.enter_context(contextlib.closing(Herd(tmp_path)))
        StandInGpus(herd).change(0, sm_percent=2)
        herd.serve().submit(["wait gate", "refuse"])
        (folder / "promptherd-token").write_text(herd.cli("token", "--read-only").stdout)
        settings = (folder / "prometheus.yml").read_text().replace("15s", "250ms")
        (folder / "prometheus.yml").write_text(settings.replace("127.0.0.1:8765", herd.record["url"][7:]))
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        prometheus = stack.enter_context(
            subprocess.Popen(["prometheus", f"--web.listen-address={address}"], cwd=folder)
        )
        stack.callback(prometheus.terminate)

        def query(expression):
            assert prometheus.poll() is None
            with contextlib.suppress(requests.ConnectionError):
                reply = herd.session.get(f"http://{address}/api/v1/query", params={"query": expression})
                return reply.ok and reply.json()["data"]["result"]
            return None

        def await_alert(name):
            """Pending counts: the rule's condition holds, and only its `for` has not passed."""
            wait_until(lambda: query(f'ALERTS{{alertname="{name}"}}'), name, 30)

        for panel in json.loads((folder / "grafana.json").read_text())["panels"]:
            expression = panel["targets"][0]["expr"].replace("$__rate_interval", "1m")
            wait_until(lambda expression=expression: query(expression), panel["title"], 30)
        await_alert("PromptherdGpuIdle")
        await_alert("PromptherdStalled")
        assert not query('ALERTS{alertname=~"PromptherdDown|PromptherdPromptsFail"}')
        herd.open_gate()
        await_alert("PromptherdPromptsFail")
        herd.cli("stop")
        await_alert("PromptherdDown")
