"""A campaign on the server."""

from __future__ import annotations

import contextlib
import os
import time
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import display, wording
from .errors import Conflict, NotFound, PromptherdError
from .link import Json, Link
from .logs import read_logs
from .progress import note, note_notices
from .prompts import Prompts
from .results import PromptState, Result, Results, results_frame
from .submission import prompts_body
from .tables import Table
from .waiting import ENDED, follow

if TYPE_CHECKING:
    import pandas

CampaignState = Literal["active", "blocked", "paused", "done", "failed", "cancelled"]
ExportFormat = Literal["jsonl", "csv", "zip", "webdataset", "imagefolder"]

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

    def wait(self, timeout: float | None = None, *, progress: bool = True, through_blocks: bool = False) -> Campaign:
        """Returns when every prompt is done, failed or cancelled. An interrupt ends the wait and not the campaign.

        Raises WaitTimeout after `timeout` seconds, and Blocked if the campaign needs a person, unless `through_blocks`.
        """
        for _ in self._follow(timeout, progress, through_blocks):
            pass
        for failed in self.results(state="failed", limit=1) if progress and self._info["counts"]["failed"] else ():
            note(wording.failure(self._info, failed.index, failed.error))
        if progress and (lost := wording.lost_results(self._info)):
            note(lost)
        return self

    # Results

    def results(
        self, *, state: PromptState | None = None, text: str | None = None, limit: int | None = None
    ) -> Iterator[Result]:
        """The prompts as they stand, in input order. `text` keeps those with that in the prompt or the answer."""
        return self._results.select(limit, state=state, text=text)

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

        `images` adds a column of Pillow images.
        """
        return results_frame(self.results(state=state), images)

    def export(
        self, out: str | os.PathLike[str], format: ExportFormat | None = None, *, state: PromptState | None = None
    ) -> Path:
        """Writes `results.jsonl` and the result files to the folder `out`, as `promptherd export` does. Returns `out`.

        A name that ends in .jsonl, .csv, .zip or .tar gives one file of that kind.
        """
        self.status()  # Otherwise the command would start a server that a person has stopped.
        self._link.run_program("export", self.id, out=os.path.expanduser(out), format=format, state=state)
        return Path(out).expanduser()

    # Steering

    def pause(self) -> Campaign:
        """Prompts in flight finish, and no others start."""
        return self._keep(self._link.post(f"{self._route}/pause"))

    def resume(self, pool: str | Sequence[str] | None = None) -> Campaign:
        """Ends a pause and lifts a block. `pool` moves the campaign."""
        return self._keep(self._link.post(f"{self._route}/resume", {"pool": pool} if pool else {}))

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
        """The attempts without a result, grouped by fault and cause, commonest first."""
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
