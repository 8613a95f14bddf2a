"""A campaign's figures in words, for the progress bar, the notebook's display and messages."""

from .link import Json


def tally(campaign: Json) -> str:
    counts = campaign["counts"]
    others = [f"{counts[state]:,} {state}" for state in ("failed", "cancelled") if counts[state]]
    return ", ".join([f"{counts['done']:,}/{counts['total']:,} done", *others])


def figures(campaign: Json) -> str:
    """The tally, and the pace while there is one."""
    parts = [tally(campaign)]
    if campaign["state"] == "active" and campaign["rate"]:
        rate = campaign["rate"]
        parts.append(f"{rate:,.1f}/s" if rate >= 0.5 else f"{60 * rate:.1f}/min")
        if campaign["seconds_left"] is not None:
            parts.append(f"{_duration(campaign['seconds_left'])} left")
    return ", ".join(parts)


def reason(campaign: Json) -> str:
    """Why nothing runs, or nothing."""
    waiting = campaign["waiting"] or ""
    return f"{campaign['state']}: {waiting}" if campaign["state"] in ("blocked", "paused") else waiting


def settled(campaign: Json) -> int:
    counts = campaign["counts"]
    return int(counts["total"] - counts["pending"] - counts["running"])


def _duration(seconds: float) -> str:
    return (
        f"{seconds:.0f} s"
        if seconds < 90
        else f"{seconds / 60:.0f} min"
        if seconds < 5400
        else f"{seconds / 3600:.1f} h"
    )
