"""The TOML file of `promptherd run --config`, as keywords."""

from __future__ import annotations

import contextlib
import difflib
import json
import os
import sys
from collections.abc import Collection
from typing import Any

from .errors import Refused
from .link import Json

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_ALIASES = {"file": "prompts", "set": "params", "input": "inputs", "from": "from_campaign", "format": "out_format"}
_HOOK_KEYS = ("notify_command", "notify_url", "notify_timeout")
# Only `run` has a folder of results.
RUN_KEYS = ("out", "update", "keep_results", "out_format")
_PATH_KEYS = ("prompts", "recipe", "out", "template_file", "json_schema", "inputs", "cwd")
# A value of these is text, though it looks like a number.
_TEXT_PARAMS = ("system", "stop", "negative_prompt", "regex", "date", "lora", "vae")


def read_config(path: str | os.PathLike[str], keywords: Collection[str]) -> Json:
    """Its paths are relative to the file, and come back absolute."""
    try:
        with open(os.path.expanduser(path), "rb") as file:
            document = tomllib.loads(file.read().decode("utf-8-sig"))
        return _resolved(_options_in(document, keywords), os.path.dirname(os.path.abspath(os.path.expanduser(path))))
    except OSError as error:
        raise Refused(f"cannot read {error.filename}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise Refused(f"{path}: {error}") from None


def _options_in(document: Json, keywords: Collection[str]) -> Json:
    known = {*keywords, "prompts", *_HOOK_KEYS, *RUN_KEYS} - {"config", "notify"}
    options: Json = {}
    for key, value in document.items():
        name = _ALIASES.get(key, key.replace("-", "_"))
        if name not in known:
            guess = "".join(f"Did you mean '{close}'? " for close in difflib.get_close_matches(name, known, 1))
            raise ValueError(f"there is no option '{key}'. {guess}Parameters go under [params].")
        if name in ("params", "sweep"):
            value = options.get(name, {}) | (value if isinstance(value, dict) else _settings_in(name, value))
        elif name in options:
            raise ValueError(f"'{key}' is given twice, under different names. Keep one.")
        options[name] = value
    if isinstance(options.get("pool"), str):
        options["pool"] = [name.strip() for name in options["pool"].split(",")]
    for name, values in options.get("sweep", {}).items():
        if not isinstance(values, (list, dict)):
            options["sweep"][name] = [_value_of(name, text.strip()) for text in str(values).split(",")]
    return options


def _settings_in(option: str, settings: Any) -> Json:
    """A list of KEY=VALUE, as the flags have them."""
    found = {}
    for setting in settings if isinstance(settings, list) else [settings]:
        name, equals, text = str(setting).partition("=")
        if not name or not equals:
            raise ValueError(f"'{option}' takes a table, or a list of KEY=VALUE, not '{setting}'.")
        found[name] = text if option == "sweep" and not text.startswith(("[", "{")) else _value_of(name, text)
    return found


def _value_of(name: str, text: str) -> Any:
    with contextlib.suppress(ValueError):
        value = json.loads(text)
        if name not in _TEXT_PARAMS or (name == "stop" and isinstance(value, list)):
            return value
    return text


def _resolved(options: Json, folder: str) -> Json:
    def place(name: Any, may_be_of_hub: bool = False) -> Any:
        if isinstance(name, list):
            return [place(each) for each in name]
        if not isinstance(name, str) or name.startswith("hf://"):
            return name
        path = os.path.normpath(os.path.join(folder, os.path.expanduser(name)))
        return name if may_be_of_hub and not name.startswith((".", "~")) and not os.path.exists(path) else path

    for name in options.keys() & {*_PATH_KEYS, "model"}:
        options[name] = place(options[name], name == "model")
    for name in options.get("params", {}).keys() & {"lora", "vae"}:
        options["params"][name] = place(options["params"][name], True)
    if str(options.get("notify_url")).startswith("@"):
        with open(place(options["notify_url"][1:]), encoding="utf-8") as file:
            options["notify_url"] = file.read().strip()
    if hooks := {key.removeprefix("notify_"): options.pop(key) for key in _HOOK_KEYS if key in options}:
        options["notify"] = hooks
    if options.keys() & {"command", "script", "server", "engine_arg"}:
        options.setdefault("cwd", folder)
    return options
