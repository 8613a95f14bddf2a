"""./run install: upgrades under a running server, and disks that are full or read-only."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

from cluster.installed import CHECKOUT, use_installed
from harness import wait_until

# Waits for the gate, and tells which install its worker is of.
SCRIPT = 'until [ -e "$GATE" ]; do sleep 0.1; done; echo "$PROMPTHERD_ENGINE" >0'


def submit(herd):
    body = {"script": SCRIPT, "outputs": "{n}", "cwd": str(herd.folder), "prompts": ["a"]}
    return "/campaigns/" + herd.post("/campaigns", **body)["id"]


def run(*arguments, checkout=CHECKOUT, **variables):
    command = [checkout / "run", *arguments]
    return subprocess.run(command, env=os.environ | variables, stderr=subprocess.PIPE, text=True)


def snapshot(folder):
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in folder.rglob("*")}


@contextlib.contextmanager
def disk(folder, options):
    """Yields a function that changes the options."""
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "none", folder], check=True)
    try:
        yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", folder], check=True)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_an_install_outlasts_a_bad_disk_and_an_upgrade_leaves_the_running_server_alone(herd):
    prefix = herd.folder / "my prefix"
    with disk(prefix, "ro") as remount:
        refused = run("install", prefix)
        assert refused.returncode == 1
        assert "Read-only file system. Mend that or choose another prefix" in refused.stderr
        remount("rw,size=60m")
        refused = run("install", prefix)
        assert refused.returncode == 1
        assert "not enough space" in refused.stderr.splitlines()[-1]
        assert shutil.disk_usage(prefix).used < 1e6
        remount("size=20g")
        assert run("install", prefix).returncode == 0
        assert sorted(os.listdir(prefix)) == ["bin", "libexec", "share"]
        assert (prefix / "share/promptherd/examples/cats.toml").exists()
        assert (prefix / "share/zsh/site-functions/_promptherd").read_text().startswith("#compdef")
        old = (prefix / "libexec/promptherd/current").resolve()
        (old / "share/promptherd/README.md").write_text("Of an older release.")

        # As in ~/.local, a home lies inside the prefix.
        use_installed(herd, prefix)
        idle_home = prefix / "state/promptherd"
        idle_home.mkdir(parents=True)
        shutil.chown(idle_home, herd.user)
        herd.cli("--home", idle_home, "list")
        herd.configure("[pools.local]\nidle_timeout = '100ms'")
        herd.env["GATE"] = str(herd.folder / "gate")
        herd.serve()
        during = submit(herd)
        herd.wait_for(during, lambda state: state["counts"]["running"])
        before, used = snapshot(idle_home), shutil.disk_usage(prefix).used

        upgrade = run("install", prefix)
        new = (prefix / "libexec/promptherd/current").resolve()
        assert upgrade.returncode == 0
        assert new != old
        assert old.name in upgrade.stderr
        assert shutil.disk_usage(prefix).used < 1.1 * used
        assert "installed already" in run("install", prefix).stderr
        assert snapshot(idle_home) == before

        def engine_of(campaign):
            assert [(result["state"], result["attempts"]) for result in herd.finish(campaign)] == [("done", 1)]
            wait_until(lambda: not herd.items("/jobs", state="live"))
            out = herd.folder / Path(campaign).name
            herd.cli("export", out.name, "--out", out)
            return Path((out / herd.results(campaign)[0]["files"][0]).read_text().strip()).parents[1]

        herd.open_gate()
        assert engine_of(during) == old
        assert engine_of(submit(herd)) == old
        herd.cli("stop")
        shutil.rmtree(old)
        assert engine_of(submit(herd.serve())) == new
        assert "libtorch: 2." in herd.cli("--version").stdout
        herd.close()


def test_a_full_disk_leaves_no_broken_archive(herd):
    packages = herd.folder / "packages"
    with disk(packages, "size=30m"):
        command = [CHECKOUT / "scripts/package", CHECKOUT / "build", packages]
        refused = subprocess.run(command, capture_output=True, text=True)
        assert refused.returncode == 1
        assert "not enough space" in refused.stderr.splitlines()[-1]
        assert os.listdir(packages) == []


def test_a_real_installer_without_a_network_or_a_cache_to_write(tmp_path):
    shutil.copytree(CHECKOUT / "scripts", tmp_path / "scripts")
    shutil.copy(CHECKOUT / "run", tmp_path)
    variables = {"PROMPTHERD_CACHE": str(tmp_path / "cache"), "MAMBA_NO_RC": "true", "MAMBA_REMOTE_MAX_RETRIES": "0"}
    with disk(tmp_path / "cache", "ro") as remount, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        channel = f"http://127.0.0.1:{deaf.getsockname()[1]}/channel"
        (tmp_path / "environment.yml").write_text(f"channels: ['{channel}', nodefaults]\ndependencies: [zlib]\n")

        def complaint():
            return run("--cpu", "build", checkout=tmp_path, **variables).stderr.splitlines()[-1]

        assert "Read-only file system. Set PROMPTHERD_CACHE" in complaint()
        remount("rw,size=1g")
        assert "Check the network" in complaint()
        remount("size=1m")
        (tmp_path / "cache/ballast").write_bytes(bytes(shutil.disk_usage(tmp_path / "cache").free))
        assert "not enough space" in complaint()
