"""Campaigns on the engine that does next to nothing."""

import shlex
import sys
from pathlib import Path
from typing import Any

from harness import Herd


def plain_engine(capacity: int = 1, seconds: float = 0) -> str:
    return shlex.join(map(str, [sys.executable, "-IS", Path(__file__).with_name("plain_engine.py"), capacity, seconds]))


def numbered_prompts(count: int) -> list[str]:
    return [f"A watercolour of cat number {number}" for number in range(count)]


def run_campaign(herd: Herd, prompts: list[str], **body: Any) -> str:
    """Returns the campaign's path as soon as the server says that all of it is done."""
    campaign = herd.submit(prompts, **body)
    done = -1
    while (state := herd.get(campaign, wait=60))["state"] != "done":
        if state["state"] != "active" or state["counts"]["done"] == done:
            raise RuntimeError(f"the campaign does not get on: {state}")
        done = state["counts"]["done"]
    return campaign
