"""Finds or makes the campaign of `Client.run`: the one whose results belong in a folder."""

from __future__ import annotations

import hashlib
import json
import math
import os
from pathlib import Path

from .campaign import Campaign, create_campaign
from .errors import Conflict, NotFound, PromptherdError
from .link import Json, Link

# A repeated call may change these, and goes on with the same campaign.
_STEERING_KEYS = ("path", "pilot", "max_gpu_hours", "keep_results", "update")


def start_run(link: Link, body: Json, out: str | os.PathLike[str]) -> Campaign:
    """The folder is that campaign's on return. In `body`, "update" may be True, for the folder's campaign."""
    folder = os.path.realpath(os.path.expanduser(out))
    request = {name: value for name, value in body.items() if name not in _STEERING_KEYS}
    key = hashlib.sha256(json.dumps([folder, request]).encode()).hexdigest()
    held = _campaign_in(link, folder)
    update, keep_results = body.pop("update", None), body.pop("keep_results", False)
    predecessor = (held and held["id"]) if update is True else update or None

    # An update's key has its predecessor too, since a folder may come back to arguments that it had before.
    sources = [predecessor, held and held["updated"] and held["updated"]["from"], None]
    for source in sources:
        earlier = next(link.items("/campaigns", 1, idempotency_key=f"{key}-{source}" if source else key), None)
        if earlier and (not held or held["id"] in (earlier["id"], source)):
            try:
                return _continue(link, earlier["id"], body, keep_results, out)
            except Conflict as error:
                if error.code not in ("engine_changed", "input_changed") or update is not True:
                    raise
                predecessor = earlier["id"]
                break
    if held and predecessor != held["id"]:
        raise Conflict(
            f"{out} holds another campaign ({held['id']}). Pass another `out`, or move that folder away. To bring it "
            "up to date, and compute only what has changed, pass `update=True`."
        )
    if predecessor:
        body |= {"update": predecessor, "keep_results": keep_results}
    campaign = create_campaign(link, body, f"{key}-{predecessor}" if predecessor else key)
    try:
        campaign.export(out)
    except PromptherdError:
        if not predecessor:
            campaign.delete(force=True)
        raise
    return campaign


def _campaign_in(link: Link, folder: str) -> Json | None:
    """None also for a folder that the export is going to refuse."""
    try:
        marker = json.loads(Path(folder, ".promptherd.json").read_bytes())
        # Such a folder is that of a `promptherd run`.
        if marker["idempotency_key"]:
            return None
        campaign: Json = link.get(f"/campaigns/c{int(marker['campaign'][1:])}")
        return campaign if campaign["created_at"] == marker["created_at"] else None
    except (OSError, ValueError, LookupError, TypeError, NotFound):
        return None


def _continue(link: Link, id: str, body: Json, keep_results: bool, out: str | os.PathLike[str]) -> Campaign:
    """Takes a campaign up again, with the pilot and the budget that `body` has now."""
    info = link.post(f"/campaigns/{id}/engine-check", {"keep_results": keep_results}, is_slow=True)
    campaign = Campaign(link, info)
    campaign.export(out)
    if campaign.counts["failed"] + campaign.counts["cancelled"] > 0:
        campaign.retry()
    has_limits = info["piloting"] or "pilot" in body or info["max_gpu_hours"] != body.get("max_gpu_hours")
    if campaign.state in ("paused", "blocked") or (has_limits and campaign.state == "active"):
        campaign.resume(max_gpu_hours=body.get("max_gpu_hours", math.inf), pilot=body.get("pilot"))
    return campaign
