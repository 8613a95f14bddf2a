"""What can be tried of deploy/ without a scheduler."""

import configparser
import re
import shlex
import subprocess

from harness import BIN, ROOT, wait_until


def test_the_systemd_unit_s_command_serves_and_ends_as_its_restart_rule_expects(herd):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "deploy/systemd/promptherd.service")
    (herd.folder / ".local").mkdir()
    (herd.folder / ".local/bin").symlink_to(BIN)
    herd.home = herd.folder / ".local/state/promptherd"
    command = shlex.split(unit["Service"]["ExecStart"])
    with subprocess.Popen(command, env={"HOME": herd.folder}) as service:
        try:
            assert wait_until(lambda: herd.record)["pid"] == service.pid
            assert subprocess.run(command, env={"HOME": herd.folder}).returncode == 1
        finally:
            herd.cli("stop")
    assert (unit["Service"]["Restart"], service.returncode) == ("on-failure", 0)


def test_the_conda_recipe_has_the_version_of_the_programs(herd):
    version = re.search(r"^  version: (\S+)", (ROOT / "deploy/conda/recipe.yaml").read_text(), re.M)[1]
    assert version in herd.cli("--version").stdout.split()
