"""A campaign's figures in words, for the progress bar, the notebook's display and messages."""

from __future__ import annotations

from collections.abc import Callable

from .link import Json

_FLAG_MEANINGS = {
    "cut": "the answer reached max_tokens or the end of the context. update(max_tokens=...) computes only these again",
    "loop": "the answer kept repeating itself, and was stopped. A temperature or a repetition_penalty may help",
    "empty": "the answer is blank",
    "off_schema": "the answer is not the JSON that was asked for",
    "input_cut": "the model did not read all of the prompt",
}
_FORECAST_FIGURES: tuple[tuple[str, str, Callable[[float], str]], ...] = (
    ("gpu_hours", "Allocated GPU hours", lambda hours: f"{hours:.3g}"),
    ("computing_seconds", "Computing time", lambda seconds: _duration(seconds)),
    ("seconds", "Time, without queueing", lambda seconds: _duration(seconds)),
    ("joules", "Energy", lambda joules: f"{joules / 3600:,.1f} Wh"),
    ("bytes", "Disk", lambda size: f"{size / 1e6:,.1f} MB"),
    ("cut", "Cut answers", lambda share: f"{share:.0%}"),
    ("failed", "Failed prompts", lambda share: f"{share:.0%}"),
)


def tally(campaign: Json) -> str:
    counts = campaign["counts"]
    others = [f"{counts[state]:,} {state}" for state in ("failed", "cancelled") if counts[state]]
    flagged = ", ".join(f"{count:,} {flag}" for flag, count in campaign["flags"].items() if count)
    return ", ".join([f"{counts['done']:,}/{counts['total']:,} done" + (f" ({flagged})" if flagged else ""), *others])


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
    if campaign["pause_reason"] == "pilot":
        waiting = "its pilot has ended. forecast() tells what all would cost, and resume() runs the rest."
    elif campaign["pause_reason"] == "budget":
        waiting = waiting.partition("; ")[0] + ". resume(max_gpu_hours=...) sets a higher one."
    elif campaign["pause_reason"] == "engine_changed":
        waiting = waiting.partition(". Undo that")[0] + (
            ". Undo that, or call update() to compute them again. resume(keep_results=True) keeps both versions."
        )
    return f"{campaign['state']}: {waiting}" if campaign["state"] in ("blocked", "paused") else waiting


def flags(campaign: Json) -> list[str]:
    """A sentence for each flag that occurs."""
    return [
        f"{'1 result has' if count == 1 else f'{count:,} results have'} the flag {flag}: {_FLAG_MEANINGS[flag]}."
        for flag, count in campaign["flags"].items()
        if count and flag in _FLAG_MEANINGS
    ]


def changes(campaign: Json) -> str:
    """What it took over from the campaign that it updates, or nothing."""
    if not (updated := campaign["updated"]):
        return ""
    counts = ", ".join(f"{updated[key]:,} {key}" for key in ("kept", "changed", "new", "gone"))
    return f"{campaign['id']} updates {updated['from']}: {counts}."


def forecast(figures: Json) -> str:
    lines = [f"Forecast for all {figures['prompts']:,} prompts from a sample of {figures['sample']:,}, at 95 %:"]
    for key, title, word in _FORECAST_FIGURES:
        if figure := figures[key]:
            lines.append(f"  {title}: {word(figure['estimate'])} ({word(figure['low'])} to {word(figure['high'])})")
    if limit := figures["token_limit"]:
        lines.append(f"  A few answers may run on to {limit:,} tokens. A lower max_tokens narrows the intervals.")
    return "\n".join(lines)


def failure(campaign: Json, index: int, error: str | None) -> str:
    """One failed prompt, and what can be done about all that have failed."""
    refused = campaign["refused"]
    if refused == campaign["counts"]["failed"]:
        return f"Prompt {index} was refused: {error}\nIt cannot be retried. Fix it, and append() it under a new id."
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
