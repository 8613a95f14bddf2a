"""A campaign on the server."""

from __future__ import annotations

import contextlib
import io
import math
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import display, extras, wording
from .config_file import RUN_KEYS
from .errors import Conflict, NotFound, PromptherdError, Refused
from .joining import Join
from .link import Json, Link
from .logs import read_logs
from .origin import Origin
from .progress import note, note_notices, showing_download
from .prompts import Prompts
from .results import Flag, PromptState, Result, Results, results_frame
from .settings import overridden, settings_of, with_config
from .submission import prompts_body, submission_body
from .tables import Table
from .values import plain
from .waiting import ENDED, follow

if TYPE_CHECKING:
    import datasets
    import numpy
    import numpy.typing
    import pandas
    import pyarrow

CampaignState = Literal["active", "blocked", "paused", "done", "failed", "cancelled"]
ExportFormat = Literal["jsonl", "csv", "zip", "webdataset", "imagefolder", "parquet", "npy"]

# For this many seconds, what the server last said counts as the present.
_FRESH = 0.25


class Campaign:
    """Get one from `Client.submit` or `Client.campaign`. Its properties are live, and its actions return it."""

    def __init__(self, link: Link, info: Json) -> None:
        self.id: str = info["id"]
        self.name: str = info["name"]
        self._link = link
        self._route = f"/campaigns/{self.id}"
        self._results = Results(link, self._route)
        self._keep(info)

    def __repr__(self) -> str:
        with contextlib.suppress(PromptherdError):
            self.status()
        return f"<Campaign {self.id} {self.name!r}: {self._info['state']}, {wording.tally(self._info)}>"

    def _repr_html_(self) -> str:
        try:
            done, failed = self.results(state="done", limit=12), self.results(state="failed", limit=3)
            return display.campaign_html(self.status(), list(done), list(failed))
        except PromptherdError as error:
            return display.panel_html(display.remark_html(f"Campaign {self.id}: {error}"))

    # How it stands

    def status(self) -> dict[str, Any]:
        """All that the HTTP API says about it."""
        if time.monotonic() - self._kept_at > _FRESH:
            self._keep(self._link.get(self._route))
        return self._info

    @property
    def state(self) -> CampaignState:
        state: CampaignState = self.status()["state"]
        return state

    @property
    def counts(self) -> dict[str, int]:
        """Its prompts: `total`, `pending`, `running`, `done`, `failed` and `cancelled`."""
        return dict(self.status()["counts"])

    @property
    def waiting(self) -> str | None:
        """Why nothing is running."""
        return self.status()["waiting"] or None

    @property
    def energy(self) -> dict[str, float | None]:
        """`joules`, `gpu_seconds`, `joules_per_image` and `joules_per_thousand_tokens`. What is unknown is None."""
        return dict(self.status()["energy"])

    @property
    def flags(self) -> dict[str, int]:
        """How many results are doubtful: `cut`, `loop`, `empty`, `off_schema` and `input_cut`."""
        return dict(self.status()["flags"])

    @property
    def gpu_hours(self) -> dict[str, float]:
        """`allocated` and `computing`."""
        return dict(self.status()["gpu_hours"])

    @property
    def updated(self) -> dict[str, Any] | None:
        """The campaign that it updates, as `from`, and how many prompts are `kept`, `changed`, `new` and `gone`."""
        updated = self.status()["updated"]
        return updated and dict(updated)

    @property
    def pause_reason(self) -> Literal["pilot", "budget", "engine_changed", "update"] | None:
        """Why it has paused by itself."""
        return self.status()["pause_reason"] or None

    def report(self) -> dict[str, Any]:
        """All that a methods section needs, as manifest.json has it. `methods` is a paragraph to paste."""
        return dict(self._link.send("GET", f"{self._route}/report", is_slow=True).json())

    def forecast(self) -> dict[str, Any]:
        """What the whole campaign will cost, judging by its pilot. Each figure has an `estimate`, `low` and `high`."""
        return dict(self._link.get(f"{self._route}/forecast"))

    def wait(self, timeout: float | None = None, *, progress: bool = True, through_blocks: bool = False) -> Campaign:
        """Returns when every prompt is done, failed or cancelled, or when a pilot has ended.

        Raises WaitTimeout after `timeout` seconds, and Blocked if the campaign needs a person. With `through_blocks`,
        only a spent budget or a changed engine raises that. An interrupt ends the wait and not the campaign.
        """
        for _ in self._follow(timeout, progress, through_blocks):
            pass
        for failed in self.results(state="failed", limit=1) if progress and self._info["counts"]["failed"] else ():
            note(wording.failure(self._info, failed.index, failed.error))
        if progress and (lost := wording.lost_results(self._info)):
            note(lost)
        for sentence in wording.flags(self._info) if progress else ():
            note(sentence)
        if progress and self._info["pause_reason"] == "pilot":
            note(wording.forecast(self.forecast()))
        return self

    # Results

    def results(
        self,
        *,
        state: PromptState | None = None,
        text: str | None = None,
        flag: Flag | None = None,
        limit: int | None = None,
    ) -> Iterator[Result]:
        """The prompts as they stand, in input order. `text` keeps those with that in the prompt or the answer."""
        return self._results.select(limit, state=state, text=text, flag=flag)

    def as_completed(
        self, timeout: float | None = None, *, progress: bool = False, through_blocks: bool = False
    ) -> Iterator[Result]:
        """Each prompt once, as soon as it is done, failed or cancelled, until the campaign ends. Raises as `wait`."""
        return self._results.arrivals(self._follow(timeout, progress, through_blocks))

    def __iter__(self) -> Iterator[Result]:
        return self.as_completed()

    def result(self, index: int) -> Result:
        return self._results.at(index)

    def to_pandas(self, *, state: PromptState | None = None, images: bool = False) -> pandas.DataFrame:
        """One row for each prompt. The keys of `meta` are columns, as are the optional keys that occur.

        The index is that of a submitted DataFrame or Series, and else the prompts'. `images` adds Pillow images.
        """
        results = list(self.results(state=state))
        return Origin(self._link, self.report()).with_index(results_frame(results, images), results, state is None)

    def join(self, frame: pandas.DataFrame, *, prefix: str = "", images: bool = False) -> pandas.DataFrame:
        """A copy of `frame` with the answers in new columns, whose names start with `prefix`.

        A row appears once for each of its prompts, and with missing values if it has none. Raises Refused if a row is
        not the one that was submitted under its label.
        """
        extras.require("pandas")
        import pandas

        if not isinstance(frame, pandas.DataFrame):
            raise Refused(f"join() takes a DataFrame, not a {type(frame).__name__}.")
        results = list(self.results())
        join = Join(frame, results, Origin(self._link, self.report()))
        join.check(self.status()["reads_meta"])
        return join.frame(results_frame(results, images), prefix)

    def to_arrow(self, *, state: PromptState | None = None) -> pyarrow.Table:
        """The Parquet export as a table, with the input's own columns and the pictures' bytes."""
        extras.require("pyarrow")
        import pyarrow.parquet

        query = {"format": "parquet", "state": state}
        content = self._link.send("GET", f"{self._route}/export", query=query, is_slow=True).content
        return pyarrow.parquet.read_table(pyarrow.BufferReader(content))

    def to_dataset(self, *, state: PromptState | None = None) -> datasets.Dataset:
        """The same as a `datasets.Dataset`, whose pictures are Pillow images."""
        extras.require("datasets")
        import datasets

        return datasets.Dataset(self.to_arrow(state=state))

    def embeddings(self, *, allow_missing: bool = False) -> numpy.typing.NDArray[numpy.float32]:
        """A matrix with a row for each prompt. A prompt without an embedding raises Conflict, or is a row of NaN."""
        extras.require("numpy")
        import numpy

        content = self._link.send("GET", f"{self._route}/export", query={"format": "npy"}, is_slow=True).content
        matrix: numpy.typing.NDArray[numpy.float32] = numpy.load(io.BytesIO(content))
        missing = numpy.flatnonzero(numpy.isnan(matrix[:, 0]))
        if len(missing) and not allow_missing:
            result = self.result(int(missing[0]))
            mend = "Pass allow_missing=True for a row of NaN in its place."
            raise Conflict(f"prompt {result.index} has no embedding, and its state is {result.state}. {mend}")
        return matrix

    def export(
        self, out: str | os.PathLike[str], format: ExportFormat | None = None, *, state: PromptState | None = None
    ) -> Path:
        """Writes `results.jsonl` and the result files to the folder `out`, as `promptherd export` does. Returns `out`.

        A name that ends in .jsonl, .csv, .parquet, .npy, .zip or .tar gives one file of that kind.
        """
        self.status()  # Otherwise the command would start a server that a person has stopped.
        self._link.run_program("export", self.id, out=os.path.expanduser(out), format=format, state=state)
        return Path(out).expanduser()

    # Steering

    def pause(self) -> Campaign:
        """Prompts in flight finish, and no others start."""
        return self._keep(self._link.post(f"{self._route}/pause"))

    def resume(
        self,
        pool: str | Sequence[str] | None = None,
        *,
        keep_results: bool = False,
        max_gpu_hours: float | None = None,
        pilot: int | None = None,
    ) -> Campaign:
        """Ends a pause and lifts a block. `pool` moves the campaign, and `pilot` pauses it again after such a sample.

        `keep_results` goes on with an engine that has changed. `max_gpu_hours` sets a new budget; infinity lifts it.
        """
        options = {"pool": pool or None, "keep_results": keep_results, "max_gpu_hours": max_gpu_hours, "pilot": pilot}
        body = plain({key: value for key, value in options.items() if value is not None})
        if max_gpu_hours == math.inf:
            body["max_gpu_hours"] = None
        return self._keep(self._link.post(f"{self._route}/resume", body, is_slow=True))

    def update(self, prompts: Prompts | None = None, *, key: str | None = None, **options: Any) -> Campaign:
        """Returns a successor, which takes over each result that still holds and computes only the others.

        It has this campaign's settings, except for the `options` of `Client.submit` given here. None removes one.
        Without `prompts`, it reads this campaign's file again.
        """
        given = options if prompts is None else options | {"prompts": prompts}
        given = {name: None for name in given if name != "config"} | with_config(given, RUN_KEYS)
        settings = settings_of(self.report(), given) | {"max_gpu_hours": self.status()["max_gpu_hours"]}
        body = submission_body(self._link, overridden(settings, given) | {"update": self.id})
        successor = create_campaign(self._link, body, key)
        if self._info["notify"] and "notify" not in given:
            hooks = self._link.get(f"{self._route}/hooks")
            notify = {name: hooks[name] for name in ("command", "url", "timeout", "max_attempts")}
            successor._keep(self._link.post(f"{successor._route}/hooks", {"notify": notify, "cwd": hooks["cwd"]}))
        self._kept_at = -_FRESH
        return successor

    def cancel(self) -> Campaign:
        """Gives up the unfinished prompts. Results stay."""
        return self._keep(self._link.post(f"{self._route}/cancel", is_slow=True))

    def retry(self) -> Campaign:
        """Runs failed and cancelled prompts again, with the same seeds."""
        return self._keep(self._link.post(f"{self._route}/retry", is_slow=True))

    def append(self, prompts: Prompts | None = None, *, key: str | None = None, **reading: Any) -> Campaign:
        """Adds prompts. `key`, and `column`, `template` and the other ways to read them, are as in `Client.submit`."""
        body = prompts_body(self._link, prompts, reading)
        info = self._link.post(f"{self._route}/prompts", body, key=key or uuid.uuid4().hex, is_slow=True)
        note_notices(info)
        return self._keep(info)

    def notify(self, command: str | None = None, url: str | None = None, **options: Any) -> Campaign:
        """Replaces what is run and called when it ends or blocks. With neither, nothing is."""
        hooks = {key: value for key, value in {"command": command, "url": url, **options}.items() if value is not None}
        return self._keep(self._link.post(f"{self._route}/hooks", {"notify": hooks or None, "cwd": os.getcwd()}))

    def delete(self, *, force: bool = False) -> None:
        """Removes it and its results from the server. An unfinished one needs `force`."""
        state = self._link.get(self._route)["state"]
        if state not in ENDED and not force:
            raise Conflict(f"campaign {self.id} is {state}. Cancel it first, or pass force=True.")
        with contextlib.suppress(NotFound):  # A repeat after a lost reply finds it gone.
            self._link.send("DELETE", self._route, is_slow=True)
        self._kept_at = -_FRESH

    # What happened

    def failures(self) -> Table:
        """The failed attempts and refused lines, grouped by fault and cause. The present causes come first."""
        return Table(self._link.items(f"{self._route}/failures"))

    def history(self, index: int) -> Table:
        """The attempts at one prompt."""
        return Table(self._link.get(f"{self._route}/prompts/{index}")["history"])

    def chunks(self, *, state: PromptState | None = None) -> Table:
        return Table(self._link.items(f"{self._route}/chunks", state=state))

    def jobs(self) -> Table:
        """The jobs that were handed some of its prompts, newest first."""
        return Table(self._link.items("/jobs", campaign=self.id))

    def logs(self) -> str:
        """What the workers and engines of its jobs have printed."""
        return "".join(read_logs(self._link, lambda: (self._job_ids(), False), with_headings=True))

    def follow_logs(self) -> Iterator[str]:
        """The same in pieces as they are written, until the campaign ends."""

        def look() -> tuple[list[str], bool]:
            goes_on = self.state not in ENDED
            return self._job_ids(), goes_on

        return read_logs(self._link, look, with_headings=True)

    def _job_ids(self) -> list[str]:
        return [job["id"] for job in reversed(self.jobs())]

    def _follow(self, timeout: float | None, progress: bool, through_blocks: bool) -> Iterator[Json]:
        for info in follow(self._link, self.id, timeout, progress, through_blocks):
            self._keep(info)
            yield info

    def _keep(self, info: Json) -> Campaign:
        self._info, self._kept_at = info, time.monotonic()
        return self


def create_campaign(link: Link, body: Json, key: str | None) -> Campaign:
    try:
        with showing_download(link, body.get("model")):
            info = link.post("/campaigns", body, key=key or uuid.uuid4().hex, is_slow=True)
    except KeyboardInterrupt:
        note("Interrupted. campaigns() and submissions() show whether the prompts were submitted.")
        raise
    note_notices(info)
    if changes := wording.changes(info):
        note(changes)
    if key and info["counts"]["done"] > 0:
        # The key may have found an earlier campaign, whose results the engine would no longer give.
        check = {"keep_results": body.get("keep_results", False)}
        info = link.post(f"/campaigns/{info['id']}/engine-check", check, is_slow=True)
    return Campaign(link, info)
