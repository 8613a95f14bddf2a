"""Keywords that come from a config file or an earlier campaign, and how those of the call override them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .config_file import read_config
from .data_files import CHOICE_LISTING, FOLDER_LISTING
from .errors import Refused
from .link import Json
from .submission import KEYWORDS

# A keyword of the call puts these of the base out of force.
_RIVALS = {
    "model": ("command", "script", "outputs"),
    "engine": ("server", "command", "script", "outputs"),
    "server": ("engine", "engine_arg", "command", "script", "outputs"),
    "command": ("model", "engine", "engine_arg", "server", "concurrency", "script", "outputs", "cwd"),
    "script": ("model", "engine", "engine_arg", "server", "concurrency", "command", "cwd"),
    "template": ("template_file", "column"),
    "template_file": ("template", "column"),
    "column": ("template", "template_file"),
    "prompts": ("recipe", "from_campaign"),
    "recipe": ("prompts", "from_campaign"),
    "from_campaign": ("prompts", "recipe"),
}
_FILE_OPTIONS = ("input_format", "sheet", "encoding", "delimiter", "quoting", "header_line")


def with_config(options: Mapping[str, Any], leave_out: tuple[str, ...] = ()) -> Json:
    """Takes the keys of the file that `config` names, except those in `leave_out`. "prompts" is a key too."""
    given = {key: value for key, value in options.items() if value is not None}
    if "config" not in given:
        return given
    found = read_config(given.pop("config"), KEYWORDS)
    if isinstance(found.get("prompts"), list):
        found["prompts"] = [Path(name) for name in found["prompts"]]
    if "cwd" in found and not given.keys() & {"command", "script", "cwd"}:
        # The server would look for these beside the file.
        if "model" in given and os.path.exists(given["model"]):
            given["model"] = os.path.abspath(given["model"])
        if inputs := given.get("inputs"):
            given["inputs"] = list(map(os.path.abspath, [inputs] if isinstance(inputs, (str, os.PathLike)) else inputs))
    merged = overridden({key: value for key, value in found.items() if key not in leave_out}, given)
    if "sweep" in given:
        merged["sweep"] = found.get("sweep", {}) | dict(given["sweep"])
    return merged


def overridden(base: Json, given: Mapping[str, Any]) -> Json:
    """None takes a setting or a parameter of the base away."""
    dropped = {rival for key, value in given.items() if value is not None for rival in _RIVALS.get(key, ())}
    if given.get("model") is not None and base.keys() & {"command", "script"}:
        dropped |= {"inputs", "cwd"}
    own = dict(given.get("params") or {})
    replaced = {key for key in given if key not in KEYWORDS or key in ("json_schema", "choices")}
    params = {key: value for key, value in base.get("params", {}).items() if key not in replaced} | own
    merged = {key: value for key, value in base.items() if key not in dropped and key not in own} | dict(given)
    return merged | {"params": {key: value for key, value in params.items() if value is not None}}


def settings_of(manifest: Json, given: Mapping[str, Any]) -> Json:
    """The keywords that repeat a campaign, as far as they suit the prompts in `given`."""
    source, settings = manifest["input"], dict(manifest["settings"])
    if source is None:
        raise Refused(
            f"campaign {manifest['campaign']} is from an earlier release, which did not record how its prompts were "
            "read. Give all of its settings to submit(), with `update` naming it."
        )
    if manifest["revision"]:
        settings["model"] = f"{manifest['model'].partition('@')[0]}@{manifest['revision']}"
    elif manifest["model"]:
        settings["model"] = manifest["model_folder"]
    if "inputs" in settings:
        settings["inputs"] = list(dict.fromkeys(filter(os.path.exists, settings["inputs"])))
    reading = {"from_campaign" if key == "from" else key: value for key, value in source["options"].items()}
    earlier = source.get("url") or (None if source.get("parts") else source["path"])
    if earlier and Path(earlier).name in (FOLDER_LISTING, CHOICE_LISTING):
        earlier = Path(earlier).parent if Path(earlier).name == FOLDER_LISTING else None
        reading = {key: value for key, value in reading.items() if key not in ("input_format", "attach")}
    if all(given.get(key) is None for key in ("prompts", "recipe", "from_campaign")):
        if "appended" in source or not (earlier or "from_campaign" in reading):
            raise Refused(f"campaign {manifest['campaign']} was not made from one file. Pass all of its prompts again.")
        return settings | reading | {"prompts": earlier}
    prompts = given.get("prompts")
    is_alike = isinstance(prompts, (str, os.PathLike)) and Path(prompts).suffix == Path(source["name"]).suffix
    return settings | {key: value for key, value in reading.items() if is_alike or key not in _FILE_OPTIONS}
