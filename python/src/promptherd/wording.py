"""A campaign's figures in words, for the progress bar, the notebook's display and messages."""

from __future__ import annotations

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


def failure(campaign: Json, index: int, error: str | None) -> str:
    """One failed prompt, and what can be done about all that have failed."""
    refused = campaign["refused"]
    if refused == campaign["counts"]["failed"]:
        return f"Prompt {index} was refused: {error}\nNo retry runs it. Mend it, and append() it under a new id."
    advice = "failures() sums up the causes, and retry() tries again"
    if refused:
        advice += f", except for the {refused:,} that the server refused at submission"
    return f"Prompt {index} failed: {error}\n{advice}."


def lost_results(campaign: Json) -> str:
    """Which results have lost their files, or nothing."""
    count, files = campaign["lost_results"]["count"], campaign["lost_results"]["files"]
    if count == 0:
        return ""
    results = "1 result" if count == 1 else f"{count:,} results"
    return f"Files of {results} are missing or were altered, such as {files[0]}. retry() computes them again."


def settled(campaign: Json) -> int:
    counts = campaign["counts"]
    return int(counts["total"] - counts["pending"] - counts["running"])


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
