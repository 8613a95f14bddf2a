"""./run on machines where it cannot set up, with stand-ins for their commands. tests/cluster has real full disks."""

import os
import shutil
import socket
import subprocess

import pytest

from harness import ROOT


class Machine:
    """A checkout's scripts, an empty cache, and a PATH with no installer on it."""

    def __init__(self, folder):
        self.folder, self.bin, self.cache = folder, folder / "bin", folder / "cache"
        shutil.copytree(ROOT / "scripts", folder / "scripts")
        for name in ("run", "environment.yml"):
            shutil.copy(ROOT / name, folder)
        self.bin.mkdir()
        needed = "awk bash cat chmod curl cut df dirname flock getconf grep head mkdir mktemp mv realpath rm sha256sum"
        for name in [*needed.split(), "sort", "tail", "touch", "uname"]:
            (self.bin / name).symlink_to(shutil.which(name))
        self.env = {"PATH": str(self.bin), "HOME": str(folder), "PROMPTHERD_CACHE": str(self.cache)}
        self.env["PROMPTHERD_MICROMAMBA_URL"] = (folder / "releases").as_uri()

    def stand_in(self, name, script):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def run(self, *arguments):
        return subprocess.run([self.folder / "run", "--cpu", *arguments], env=self.env, capture_output=True, text=True)

    def refusal(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 1, result.stderr
        return result.stderr.splitlines()[-1]


MAKES_IT = 'mkdir -p "$5/bin"'  # After `env create --quiet --prefix`.


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.parametrize("command", ["build", "install", "package"])
@pytest.mark.parametrize(
    ("program", "script", "message"),
    [
        ("uname", "echo Darwin arm64", "x86-64 Linux, and this is Darwin arm64"),
        ("getconf", "exit 1", "needs the GNU C library"),
        ("getconf", "echo glibc 2.17", "this system has glibc 2.17. Run './run package' on a newer one"),
    ],
)
def test_an_unsupported_platform_is_named_before_anything_is_written(machine, command, program, script, message):
    machine.stand_in(program, script)
    before = sorted(os.listdir(machine.folder))
    assert message in machine.refusal(command)
    assert sorted(os.listdir(machine.folder)) == before


def test_without_a_network_it_says_so_and_goes_on_once_there_is_one(machine):
    releases = machine.env["PROMPTHERD_MICROMAMBA_URL"]
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        machine.env["PROMPTHERD_MICROMAMBA_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "could not fetch micromamba. Check the network" in machine.refusal("exec", "uname")

    machine.env["PROMPTHERD_MICROMAMBA_URL"] = releases
    program = machine.folder / "releases/micromamba-linux-64"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{MAKES_IT}\n")
    program.with_suffix(".sha256").write_text("0" * 64)
    assert "does not match its published checksum" in machine.refusal("exec", "uname")
    program.with_suffix(".sha256").write_bytes(subprocess.check_output(["sha256sum", program]))
    assert machine.run("exec", "uname").stdout == "Linux\n"


@pytest.mark.parametrize(
    ("complaint", "message"),
    [
        ("Download error (6) Could not resolve hostname", "Check the network and https_proxy"),
        ("write failed: No space left on device", "not enough space, or quota"),
        ("OSError: [Errno 122] Disk quota exceeded", "set PROMPTHERD_CACHE to another folder"),
    ],
)
def test_a_half_made_environment_is_never_used(machine, complaint, message):
    machine.stand_in("micromamba", f"{MAKES_IT}; touch \"$5/half\"; echo '{complaint}' >&2; exit 1")
    result = machine.run("exec", "uname")
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr
    assert message in result.stderr

    machine.stand_in("micromamba", MAKES_IT)
    assert machine.run("exec", "uname").stdout == "Linux\n"
    assert list(machine.cache.glob("*/half")) == []


def test_a_bad_prefix_is_refused_before_the_build(machine):
    (machine.folder / "file").touch()
    (machine.folder / "taken/share/promptherd").mkdir(parents=True)
    assert "Not a directory. Mend that or choose another prefix" in machine.refusal("install", machine.folder / "file")
    assert "a folder that this command did not make" in machine.refusal("install", machine.folder / "taken")
    assert "the prefix is empty" in machine.refusal("install", "")
    assert "no option '--prefix=x'" in machine.refusal("install", "--prefix=x")
    assert "Put quotes around" in machine.refusal("install", "my", "folder")
    assert not machine.cache.exists()
