"""The way in: `connect()`, and a method for each command of the command line."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Union
from urllib.parse import quote

from .campaign import Campaign, CampaignState, create_campaign
from .comparison import Comparison, comparison_of
from .config_file import RUN_KEYS
from .errors import Blocked, NotFound, Refused, Unavailable
from .home import Home, Server
from .link import Link, choose_place
from .logs import read_logs
from .messages import take_notices, with_own_error
from .preview import Preview
from .program import Program
from .progress import showing_download
from .prompts import Prompts
from .running import start_run
from .settings import with_config
from .submission import submission_body
from .tables import Table

AnyPath = Union[str, os.PathLike[str]]


def connect(
    home: AnyPath | None = None, *, url: str | None = None, token: str | None = None, program: AnyPath | None = None
) -> Client:
    """Finds the server of `home`, or starts one that stays until `stop()`, whatever becomes of this process.

    With `url` and `token`, or $PROMPTHERD_URL and $PROMPTHERD_TOKEN, it uses that server and starts none.
    `program` is the path of `promptherd`, where neither the PATH nor $PROMPTHERD_PROGRAM has it.
    """
    client = Client(Link(choose_place(home, url, token), Program(program)))
    client.server()
    return client


def compare(a: Campaign, b: Campaign) -> Comparison:
    """Aligns two campaigns of one server, by id or else by prompt, and tells which settings and answers differ."""
    if not isinstance(a, Campaign) or not isinstance(b, Campaign):
        raise Refused("compare() takes two campaigns. For ids or names, call connect().compare().")
    return Client(a._link).compare(a, b)


class Client:
    """Get one from `connect()`. It outlasts the server's restarts, and any thread may call it."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def __repr__(self) -> str:
        place = self._link.place
        return f"<Client of {place.folder if isinstance(place, Home) else place.url}>"

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. The server and its campaigns go on."""
        self._link.close()

    # Campaigns

    def submit(
        self,
        prompts: Prompts | None = None,
        *,
        model: AnyPath | None = None,
        engine: str | None = None,
        engine_arg: str | Sequence[object] | None = None,
        gpus_per_engine: int | None = None,
        server: str | Sequence[AnyPath] | None = None,
        command: str | Sequence[AnyPath] | None = None,
        script: str | Sequence[AnyPath] | None = None,
        name: str | None = None,
        pool: str | Sequence[str] | None = None,
        seed: int | None = None,
        column: str | None = None,
        template: str | None = None,
        template_file: AnyPath | None = None,
        attach: str | Sequence[str] | None = None,
        turns: str | None = None,
        from_campaign: Campaign | str | None = None,
        recipe: Mapping[str, Any] | AnyPath | None = None,
        limit: int | None = None,
        json_schema: Mapping[str, Any] | type | AnyPath | None = None,
        choices: str | Sequence[str] | None = None,
        params: Mapping[str, Any] | None = None,
        pilot: int | None = None,
        max_gpu_hours: float | None = None,
        update: Campaign | str | None = None,
        config: AnyPath | None = None,
        key: str | None = None,
        **options: Any,
    ) -> Campaign:
        """Starts a campaign, and returns once its model is downloaded and checked.

        `prompts` is any iterable of strings, dicts or chats, a DataFrame, a Dataset, an Arrow table, an open
        file, the path of a file or a folder, a list of Paths, or an hf:// address.
        One of `model`, `server` (any inference server), `command` (your own engine) and `script` answers them.
        `engine`, such as "vllm", says what runs the model, and a `server` may have a `model` too.
        `json_schema` is a dict, the path of a JSON file, or a Pydantic class.

        `options` are the other fields of a submission, such as `chunk_size` and `sweep`, which docs/python.md lists.
        Any other keyword, like `steps=4`, is a parameter for the engine, as are the keys of `params`.

        With a `key` of your choice, the same call again returns the same campaign, so a cell can be run twice.
        """
        options |= {"model": model, "command": command, "script": script, "name": name, "pool": pool, "seed": seed}
        options |= {"column": column, "template": template, "recipe": recipe, "limit": limit, "params": params}
        options |= {"engine": engine, "engine_arg": engine_arg, "gpus_per_engine": gpus_per_engine, "server": server}
        options |= {"json_schema": json_schema, "choices": choices, "pilot": pilot, "max_gpu_hours": max_gpu_hours}
        options |= {"template_file": template_file, "attach": attach, "turns": turns, "from_campaign": from_campaign}
        options |= {"update": update, "config": config, "prompts": prompts}
        return create_campaign(self._link, submission_body(self._link, with_config(options, RUN_KEYS)), key)

    def run(
        self, prompts: Prompts | None = None, *, out: AnyPath | None = None, progress: bool = True, **options: Any
    ) -> Campaign:
        """Submits, waits, and exports to the folder `out`, also after an interrupt. `options` are those of `submit`.

        The same call again continues the campaign and retries what failed. With other arguments or a changed engine,
        `out` is refused, unless `update=True` brings it up to date.
        """
        options = with_config(options | {"prompts": prompts, "out": out})
        adds_parquet = options.pop("out_format", None) == "parquet"
        if (out := options.pop("out", None)) is None:
            raise Refused("no output folder was given. Pass `out`.")
        campaign = start_run(self._link, submission_body(self._link, options), out)
        try:
            campaign.wait(progress=progress)
        except (Blocked, KeyboardInterrupt):
            campaign.export(out)
            raise
        campaign.export(out)
        if adds_parquet:
            campaign.export(os.path.join(out, "results.parquet"))
        return campaign

    def preview(self, prompts: Prompts | None = None, *, check: bool = False, **options: Any) -> Preview:
        """How `submit` would read the prompts, with the same arguments. Nothing is stored, and no model is needed.

        `check` checks the model, the parameters and the pool too, as far as that needs no weights.
        """
        body = submission_body(self._link, with_config(options | {"prompts": prompts}, RUN_KEYS))
        reply = self._link.post("/previews", body | {"check": check}, is_slow=True)
        first = Table(map(with_own_error, reply["prompts"]))
        return Preview(reply["count"], reply["reading"], take_notices(reply), first)

    def compare(self, a: Campaign | str | int, b: Campaign | str | int) -> Comparison:
        """As `promptherd.compare`, also by id or name."""
        sides = [side if isinstance(side, Campaign) else self.campaign(side) for side in (a, b)]
        for side in sides:
            if side._link is not self._link and self.campaign(side.id)._info["created_at"] != side._info["created_at"]:
                raise Refused(f"campaign {side.id} is of another server. Merge the two sides' to_pandas() instead.")
        return comparison_of(self._link, sides[0].id, sides[1].id)

    def campaign(self, id_or_name: str | int | None = None) -> Campaign:
        """By its id, or the newest of that name. With neither, the newest of all."""
        word = None if id_or_name is None else str(id_or_name)
        if word and re.fullmatch("c?[0-9]{1,18}", word):
            with contextlib.suppress(NotFound):
                return Campaign(self._link, self._link.get(f"/campaigns/c{word.lstrip('c')}"))
        if word != "" and (found := self.campaigns(name=word, limit=1)):
            return found[0]
        raise NotFound("there are no campaigns yet." if word is None else f"there is no campaign '{word}'.")

    def campaigns(
        self, *, state: CampaignState | None = None, name: str | None = None, limit: int | None = None
    ) -> list[Campaign]:
        """Newest first."""
        return [Campaign(self._link, info) for info in self._link.items("/campaigns", limit, state=state, name=name)]

    def submissions(self) -> Table:
        """Those that wait for their model's download, or that failed while nobody waited. Oldest first."""
        return Table(map(with_own_error, self._link.items("/submissions")))

    def withdraw(self, id: str) -> None:
        """Removes one of `submissions()`, and stops its download. Raises NotFound if it has become a campaign."""
        self._link.send("DELETE", "/submissions/" + quote(id, safe=""))

    def pull(self, model: AnyPath, *, engine: str | None = None) -> dict[str, Any]:
        """Downloads and checks the files of a model that `engine` needs. Returns its `revision` and `folder`."""
        name = os.path.expanduser(model)
        body = {"model": name, "cwd": os.getcwd()} | ({} if engine is None else {"engine": engine})
        with showing_download(self._link, name):
            return dict(self._link.post("/pulls", body, is_slow=True))

    # The cluster

    def pools(self) -> Table:
        return Table(self._link.items("/pools"))

    def jobs(self, *, state: str | None = None, pool: str | None = None, limit: int | None = None) -> Table:
        """The schedulers' jobs, newest first, with their time, energy and accounting."""
        return Table(self._link.items("/jobs", limit, state=state, pool=pool))

    def job(self, id: str) -> dict[str, Any]:
        return dict(self._link.get(_job_route(id)))

    def workers(self, *, state: str | None = None, limit: int | None = None) -> Table:
        return Table(self._link.items("/workers", limit, state=state))

    def gpus(self, job: str) -> Table:
        """One row for each GPU of a job: its energy, counters, and each gauge's minimum, mean and maximum."""
        return Table(self.job(job)["gpus"])

    def metrics(self, job: str) -> Table:
        """A job's GPU readings: one row for each GPU and `time`, with a column for each gauge."""
        return Table(
            {"uuid": gpu["uuid"], "name": gpu["name"], "worker": gpu["worker"], "time": moment}
            | {gauge: values[place] for gauge, values in gpu["series"].items()}
            for gpu in self._link.get(_job_route(job) + "/metrics")["gpus"]
            for place, moment in enumerate(gpu["times"])
        )

    def logs(self, job: str | None = None) -> str:
        """What a job's workers and engines have printed; by default the newest job. "server" gives the server's."""
        source = self._log_source(job)
        return "".join(read_logs(self._link, lambda: ([source], False), with_headings=False))

    def follow_logs(self, job: str | None = None) -> Iterator[str]:
        """The same in pieces as they are written, until the job ends."""
        source = self._log_source(job)
        return read_logs(
            self._link, lambda: ([source], source == "server" or not self.job(source)["ended_at"]), with_headings=False
        )

    def script(self, job: str) -> str:
        """What was submitted to the scheduler."""
        return self._link.send("GET", _job_route(job) + "/script").text

    def init(self, **options: object) -> dict[str, Any]:
        """Finds the scheduler and writes a pool. The options are those of `promptherd init`, as in `dry_run=True`."""
        return dict(self._link.run_program("init", **options))

    def doctor(self, **options: object) -> dict[str, Any]:
        """Tries a pool with one job. Returns `ok` and the `checks`. The options are those of `promptherd doctor`."""
        return dict(self._link.run_program("doctor", **options))

    # The server

    @property
    def url(self) -> str:
        return self._link.server().url

    def server(self) -> dict[str, Any]:
        """Its `version`, `home`, `host` and `pid`, and how many jobs and campaigns it has in hand."""
        return dict(self._link.get("/server"))

    def token(self, *, read_only: bool = False, rotate: bool = False) -> str:
        """Whoever has the full token can run commands as you, so keep it out of a notebook's outputs."""
        tokens = self._link.post("/server/tokens", {"rotate": rotate})
        if isinstance(self._link.place, Server):
            self._link.place = dataclasses.replace(self._link.place, token=tokens["token"])
        return str(tokens["read_only_token" if read_only else "token"])

    def dashboard(self, *, read_only: bool = False) -> dict[str, Any]:
        """A `link` that signs one browser in within 15 minutes, and the `ssh` line that reaches it from a laptop."""
        self._link.server()
        return dict(self._link.run_program("dashboard", read_only=read_only))

    def backup(self, folder: AnyPath) -> dict[str, Any]:
        """Copies the home into a new or empty folder, while work goes on."""
        body = {"folder": os.path.abspath(os.path.expanduser(folder))}
        return dict(self._link.post("/server/backup", body, is_slow=True))

    def stop(self, *, keep_jobs: bool = False) -> int:
        """Stops the server, if one runs, and returns how many jobs that cancelled. Campaigns are kept."""
        place = self._link.place
        if isinstance(place, Home):
            place.give_up_expected_server()
            if not place.find():
                return 0
        server = self._link.server()
        cancelled = int(self._link.post("/server/stop", {"keep_jobs": keep_jobs})["cancelled_jobs"])
        deadline = time.monotonic() + 120
        while not self._link.is_gone(server):
            if time.monotonic() > deadline:
                raise Unavailable("the server was told to stop, but still runs after two minutes. See its log.")
            time.sleep(0.05)
        return cancelled

    def _log_source(self, job: str | None) -> str:
        if job is not None:
            return job if job == "server" else str(self.job(job)["id"])
        for newest in self.jobs(limit=1):
            return str(newest["id"])
        raise NotFound('there are no jobs yet. logs("server") gives the server\'s log.')


def _job_route(id: str) -> str:
    return "/jobs/" + quote(id, safe="")
