"""How a peer gets its job, which is a JSON file, and answers with a line of JSON."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

Job = dict[str, Any]
Settings = dict[str, Any]
Measured = tuple[dict[str, float], Any]  # Figures and outputs.


def fastest(choices: dict[str, list[Any]], seconds: Callable[[Settings], float]) -> Settings:
    """Takes one setting after another through its values, for as long as that gains time."""
    best = {name: values[0] for name, values in choices.items()}
    record = seconds(best)
    for name, values in choices.items():
        for value in values[1:]:
            if (taken := seconds(best | {name: value})) >= record:
                break
            best, record = best | {name: value}, taken
    return best


def serve(measure: Callable[[Job, Settings], Measured]) -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    # What the libraries and their children print goes to the log.
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        if "choices" in job:
            answer = {"settings": fastest(job["choices"], lambda settings: measure(job, settings)[0]["seconds"])}
        else:
            answer = dict(zip(["figures", "outputs"], measure(job, job.get("settings", {})), strict=True))
        print(json.dumps(answer, default=str), file=answers)
