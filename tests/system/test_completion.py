"""Presses Tab in the real shells."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import BIN

# Ctrl-T prints the line as it stands, and empties it.
SET_UP = {
    "bash": """bind -x '"\\C-t": printf "<%s>\\n" "line:$READLINE_LINE"; READLINE_LINE='""",
    "zsh": """show() { printf "<%s>\\n" "line:$BUFFER"; BUFFER=; }; zle -N show; bindkey -e; bindkey '^T' show""",
}
LOAD = {
    "bash": 'eval "$(promptherd completion bash)"',
    "zsh": 'autoload -Uz compinit; compinit -uD; eval "$(promptherd completion zsh)"',
    "zsh from fpath": "promptherd completion zsh >_promptherd; fpath+=($PWD); autoload -Uz compinit; compinit -uD",
}


class Shell:
    def __init__(self, way, herd):
        name = way.split()[0]
        self.terminal, far = pty.openpty()
        env = herd.env | {"PATH": f"{BIN}:{herd.env['PATH']}", "PROMPTHERD_HOME": str(herd.home), "TERM": "xterm"}
        env |= {"HOME": str(herd.folder), "INPUTRC": os.devnull, "COLUMNS": "200"}
        command = ["setsid", "--ctty", name, "--norc" if name == "bash" else "--no-rcs", "-i"]
        self.process = subprocess.Popen(command, stdin=far, stdout=far, stderr=far, env=env, cwd=herd.folder)
        os.close(far)
        self.send(f"{LOAD[way]}; {SET_UP[name]}; PS1=ready$((1+1))\n", "ready2")

    def send(self, keys, until):
        os.write(self.terminal, keys.encode())
        self.screen = ""
        while not (found := re.search(until, self.screen)):
            assert select.select([self.terminal], [], [], 60)[0], self.screen
            self.screen += os.read(self.terminal, 65536).decode(errors="replace")
        return found

    def type(self, keys):
        """What follows the program's name afterwards."""
        return self.send(f"promptherd {keys}\x14", "<line:promptherd (.*?)>")[1].rstrip()


@pytest.fixture(params=LOAD)
def shell(request, herd):
    shell = Shell(request.param, herd)
    yield shell
    shell.process.kill()
    shell.process.wait()
    os.close(shell.terminal)


def test_commands_options_values_and_files_are_completed_without_starting_a_server(shell, herd):
    herd.write("my prompts.txt", "")
    herd.write("answers.txt", "")
    (herd.folder / "answered").mkdir()
    expected = {
        "dash\t": "dashboard",
        "--json --home list sub\t": "--json --home list submit",
        "help exp\t": "help export",
        "run --chunk\t": "run --chunk-size",
        "run --set a=b --model x:y my\t": r"run --set a=b --model x:y my\ prompts.txt",
        "run my\\ p\t": r"run my\ prompts.txt",
        "run a --out answ\t": "run a --out answered/",
        "run a --out=answ\t": "run a --out=answered/",
        "run a --seed my\t": "run a --seed my",
        "run a --name n --nam\t": "run a --name n --nam",
        "run a --set a=b --set\t\t": "run a --set a=b --set",
        "export c1 --format web\t": "export c1 --format webdataset",
        "list --state=bl\t": "list --state=blocked",
        "init --site ce\t": "init --site cern",
        "serve --on\t": "serve --on",
        "completion z\t": "completion zsh",
        "nonsense --he\t": "nonsense --he",
        "status c\t": "status c",
    }
    assert {keys: shell.type(keys) for keys in expected} == expected
    assert not herd.home.exists()


def test_campaigns_jobs_and_pools_come_from_a_running_server(shell, herd):
    herd.serve().finish(herd.submit(["a"], name="$(touch made) `touch made`: cats"))
    assert shell.type("status \t") == "status c1"
    assert shell.type("logs j\t") == "logs j1"
    assert shell.type("resume c1 --pool l\t") == "resume c1 --pool local"
    assert shell.type("--home ~/home pause \t") == "--home ~/home pause c1"
    assert shell.type("--home ~/other pause \t") == "--home ~/other pause"
    assert not (herd.folder / "made").exists()


def test_every_command_and_option_of_the_help_is_offered(herd):
    def offered(*words):
        lines = herd.cli("completion", "bash", "--answer", stdin="\n".join(words) + "\n").stdout.splitlines()
        return [line.split("\t")[0] for line in lines[1:]]

    commands = re.findall(r"^  ([a-z]+)  ", herd.cli("--help").stdout, re.M)
    assert offered("") == commands
    for command in commands:
        assert offered(command, "-") == re.findall(r"^  (?:-., )?(--[a-z-]+)", herd.cli(command, "-h").stdout, re.M)
    assert "Choose bash or zsh" in herd.refusal("completion", "fish")
