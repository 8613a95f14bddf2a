"""Follows a campaign until it ends."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator

from . import wording
from .errors import Blocked, Refused, WaitTimeout
from .link import Json, Link
from .progress import Progress, note

# Of a campaign, and of a prompt.
ENDED = ("done", "failed", "cancelled")
_TURN = 0.5
# A wait of hours is worth more patience with a server that is away than a brief call is.
_LONG_OUTAGE = 600


def follow(link: Link, id: str, timeout: float | None, progress: bool, through_blocks: bool) -> Iterator[Json]:
    """The campaign as it stands, about twice a second. The last has ended, or its pilot has."""
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    turn = 0.0
    woken = None
    try:
        with contextlib.closing(Progress(id)) as display:
            while True:
                asked = time.monotonic()
                outage = min(_LONG_OUTAGE, max(deadline - asked, 1))
                campaign = link.send("GET", f"/campaigns/{id}", query={"wait": turn}, outage=outage).json()
                if progress:
                    total = campaign["counts"]["total"]
                    display.show(wording.settled(campaign), total, wording.figures(campaign), wording.reason(campaign))
                yield campaign
                halt = campaign["pause_reason"] if campaign["counts"]["running"] == 0 else None
                if campaign["state"] in ENDED or halt == "pilot":
                    return
                # No probe lifts these, so `through_blocks` would wait for ever.
                if halt == "budget" or campaign["pause_reason"] == "engine_changed":
                    raise Blocked(f"campaign {id} is at {wording.tally(campaign)}, and {wording.reason(campaign)}")
                if campaign["state"] == "blocked" and not through_blocks:
                    raise Blocked(
                        f"campaign {id} is blocked at {wording.tally(campaign)}: {campaign['waiting']}\n"
                        "It is tried again now and then. Fix the cause and call resume(), or call cancel()."
                    )
                if time.monotonic() >= deadline:
                    why = f" ({wording.reason(campaign)})" if wording.reason(campaign) else ""
                    raise WaitTimeout(f"campaign {id} is at {wording.tally(campaign)} after {timeout} s{why}.")
                if woken != link.server():
                    woken = link.server()
                    _wake(link)
                # The server may answer early, and this must not spin if it keeps doing so.
                time.sleep(max(0, asked + turn / 2 - time.monotonic()))
                turn = round(max(0, min(_TURN, deadline - time.monotonic())), 3)
    except KeyboardInterrupt:
        note(f"Stopped waiting. Campaign {id} goes on: wait() follows it again, and cancel() ends it.")
        raise


def _wake(link: Link) -> None:
    """A server that a command started submits no jobs until it is told to. The read-only token may not tell it."""
    with contextlib.suppress(Refused):
        link.send("POST", "/server/wake", outage=_LONG_OUTAGE)
