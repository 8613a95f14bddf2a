"""Drives the real programs, for the system and cluster tests."""

import contextlib
import json
import os
import pwd
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import requests

ROOT = Path(__file__).resolve().parent.parent
BIN = Path(os.environ.get("PROMPTHERD_TEST_BIN", ROOT / "build" / "bin"))
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SPARE_MODEL = "distilbert/distilgpt2"
# Behaves as its prompts tell it to; see its docstring.
PUPPET = shlex.join([sys.executable, "-IS", str(ROOT / "tests" / "puppet_engine.py")])
ENDED = ("done", "failed", "cancelled")


def wait_until(condition, what="the condition", seconds=90):
    """Returns the first true value of condition(). The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def read_lines(path):
    # splitlines() would also split at U+2028 and its kin.
    return [json.loads(line) for line in Path(path).read_text().split("\n") if line]


class Herd:
    """A home in a folder of its own, with the command line and the HTTP API of its server."""

    def __init__(self, folder, user=None):
        """With `user`, the tests run as root and the programs as that ordinary user."""
        self.folder = Path(folder)
        self.user = user
        self.program = [BIN / "promptherd"]
        self.home = self.folder / "home"
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PROMPTHERD_")}
        self.env["CUDA_VISIBLE_DEVICES"] = ""
        self.become = {}
        if user:
            account = pwd.getpwnam(user)
            self.become = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            self.env |= {"HOME": account.pw_dir, "USER": user, "LOGNAME": user}
            shutil.chown(self.folder, user, user)
        self.server = None
        self.session = requests.Session()
        self.session.trust_env = False
        self._started = []

    def configure(self, toml):
        self.home.mkdir(parents=True, exist_ok=True)
        if self.user:
            shutil.chown(self.home, self.user, self.user)
        (self.home / "next.toml").write_text(toml)
        (self.home / "next.toml").replace(self.home / "promptherd.toml")

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    # The command line

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": self.folder} | options
        options |= self.become
        command = [*self.program, *map(str, arguments)]
        self._started.append(subprocess.Popen(command, env=self.env | {"PROMPTHERD_HOME": str(self.home)}, **options))
        return self._started[-1]

    def cli(self, *arguments, check=True, stdin=""):
        process = self.start(*arguments, stdin=subprocess.PIPE)
        output, error = process.communicate(stdin, timeout=600)
        assert not check or process.returncode == 0, error
        return subprocess.CompletedProcess(arguments, process.returncode, output, error)

    def refusal(self, *arguments):
        """The message of a command that must fail."""
        result = self.cli(*arguments, check=False)
        assert result.returncode > 0, result.stdout + result.stderr
        return result.stderr

    def shell(self, *command, check=True):
        """The output of another program, run as the same user."""
        options = {"capture_output": True, "text": True, "cwd": self.folder, "env": self.env, "timeout": 120}
        result = subprocess.run(command, **options, **self.become)
        assert not check or result.returncode == 0, result.stderr
        return result.stdout

    def pull_real_model(self):
        """The name of a real model that is now in the cache. A mirror of the Hub may lack the first choice."""
        if self.cli("pull", MODEL, check=False).returncode == 0:
            return MODEL
        self.cli("pull", SPARE_MODEL)
        return SPARE_MODEL

    # The server

    @property
    def record(self):
        try:
            return json.loads((self.home / "server.json").read_text())
        except FileNotFoundError:
            return None

    def serve(self, *arguments, **options):
        with (self.folder / "serve.log").open("a") as log:
            self.server = self.start(
                "serve", *(arguments or ("--listen", "127.0.0.1:0")), stdout=log, stderr=log, **options
            )
        wait_until(lambda: self.server.poll() is not None or (self.record or {}).get("pid") == self.server.pid)
        assert self.server.poll() is None, (self.folder / "serve.log").read_text()
        return self

    def kill_server(self):
        pid = self.record["pid"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not is_alive(pid) and len(list(Path(f"/proc/{pid}/task").glob("*"))) <= 1)

    def close(self):
        """Ends the home's jobs and its server, and what the test started."""
        for process in self._started:
            if process is not self.server:
                process.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            if any(self.home.glob("jobs/*/ticket.json")):
                self.cli("jobs", check=False)  # Starts a server if the test killed it.
            self.cli("stop", check=False)
        for process in self._started:
            process.kill()
            process.wait()
        self.session.close()

    # The API

    def request(self, method, path, *, token=None, headers=None, **options):
        record = self.record
        headers = {"Authorization": f"Bearer {token or record['token']}"} | (headers or {})
        return self.session.request(method, f"{record['url']}/api/v1{path}", headers=headers, timeout=600, **options)

    def get(self, path, **params):
        response = self.request("GET", path, params=params)
        assert response.ok, response.text
        return response.json()

    def post(self, path, **body):
        response = self.request("POST", path, json=body)
        assert response.ok, response.text
        return response.json()

    def items(self, path, **params):
        page = self.get(path, **params)
        items = page["items"]
        while page["next_cursor"]:
            page = self.get(path, **params, cursor=page["next_cursor"])
            items += page["items"]
        return items

    def _get_as_reader(self, path):
        headers = {"Authorization": "Bearer " + self.post("/server/tokens")["read_only_token"]}
        response = self.session.get(self.record["url"] + path, headers=headers, timeout=600)
        assert response.ok, response.text
        return response

    def metrics(self):
        return self._get_as_reader("/metrics").text

    def openapi(self):
        """The server sends it only if it describes just the routes of the table, with their query parameters."""
        return self._get_as_reader("/openapi.json").json()

    def submit(self, prompts, **body):
        """Returns the campaign's path. The engine is the puppet unless another is named."""
        engine = {} if body.keys() & {"model", "server"} else {"command": PUPPET}
        return (
            "/campaigns/" + self.post("/campaigns", **engine | {"cwd": str(self.folder)} | body, prompts=prompts)["id"]
        )

    def wait_for(self, campaign, condition):
        try:
            return wait_until(lambda: condition(state := self.get(campaign)) and state, campaign)
        except AssertionError as error:
            raise AssertionError(f"{self.get(campaign)}\n{self.items('/jobs')}") from error

    def finish(self, campaign):
        """Waits for the campaign's end, and returns its results."""
        self.wait_for(campaign, lambda state: state["state"] in ENDED)
        return self.results(campaign)

    def results(self, campaign):
        response = self.request("GET", f"{campaign}/export?format=jsonl")
        assert response.ok, response.text
        return [json.loads(line) for line in response.content.splitlines()]

    # The puppet engine

    def calls(self):
        """The prompts that the puppet was given, in order, with "<load>" for each of its starts."""
        path = self.folder / "calls.jsonl"
        return read_lines(path) if path.exists() else []

    def open_gate(self, name="gate"):
        (self.folder / name).touch()
