"""Keyword arguments as the body of a submission. The server checks the values."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .errors import Refused
from .link import Json, Link
from .prompts import Prompts, upload
from .values import plain

# The keywords that are not parameters for the engine. A test holds them against the server's OpenAPI document.
CAMPAIGN_KEYWORDS = (
    *("model", "command", "script", "outputs", "inputs", "cwd", "params", "name", "pool", "seed", "notify"),
    *("engine", "engine_arg", "server", "concurrency", "gpus_per_engine", "task", "json_schema", "choices"),
    *("chunk_size", "max_attempts", "prompt_timeout", "load_timeout", "paused"),
    *("pilot", "max_gpu_hours", "update", "keep_results"),
)
READING_KEYWORDS = (
    *("input_format", "column", "keep", "sheet", "encoding", "delimiter", "quoting", "header_line"),
    *("template", "template_file", "recipe", "sample", "repeat", "sweep", "limit"),
    *("from_campaign", "attach", "turns", "drop_last_answer"),
)
KEYWORDS = (*CAMPAIGN_KEYWORDS, *READING_KEYWORDS, "config")


def submission_body(link: Link, options: Mapping[str, Any]) -> Json:
    """Uploads the "prompts". Options that are None are left out, and those that are not the server's are parameters."""
    given = _plain_options({key: value for key, value in options.items() if key != "prompts"})
    body = {key: given.pop(key) for key in CAMPAIGN_KEYWORDS if key in given}
    reading = {key: given.pop(key) for key in READING_KEYWORDS if key in given}
    params = body.pop("params", {})
    for name in params.keys() & given.keys():
        raise Refused(f"'{name}' is given both by itself and in `params`. Keep one.")
    if params or given:
        body["params"] = dict(sorted((params | given).items()))
    for key in ("command", "script"):
        if isinstance(body.get(key), list):
            body[key] = shlex.join(map(str, body[key]))
    if isinstance(body.get("server"), list):
        body["server"] = " ".join(_server_word(str(word)) for word in body["server"])
    for key in ("inputs", "engine_arg"):
        if isinstance(body.get(key), str):
            body[key] = [body[key]]
    if isinstance(body.get("engine_arg"), list):
        body["engine_arg"] = [word if isinstance(word, str) else json.dumps(word) for word in body["engine_arg"]]
    if isinstance(body.get("choices"), str):
        body["choices"] = [choice.strip() for choice in body["choices"].split(",")]
    if isinstance(body.get("json_schema"), str):
        body["json_schema"] = _read_schema(body["json_schema"])
    # No shell has seen these.
    if str(body.get("model")).startswith("~"):
        body["model"] = os.path.expanduser(body["model"])
    body["cwd"] = os.path.abspath(os.path.expanduser(body.get("cwd", ".")))
    return body | prompts_body(link, options.get("prompts"), reading)


def prompts_body(link: Link, prompts: Prompts | None, options: Mapping[str, Any]) -> Json:
    """The part of a submission that an append has too."""
    body = _plain_options(options)
    input_format = body.pop("input_format", None)
    for key in body.keys() - READING_KEYWORDS:
        raise Refused(f"`{key}` cannot go with an append, since the campaign keeps its settings. Remove it.")
    for key in ("keep", "attach"):
        if isinstance(body.get(key), str):
            body[key] = [body[key]]
    if "template_file" in body:
        if "template" in body:
            raise Refused("`template` and `template_file` cannot be used together. Remove one.")
        body["template"] = _read_template(body.pop("template_file"))
    if "from_campaign" in body:
        body["from"] = body.pop("from_campaign")
    if "sheet" in body:
        body["sheet"] = str(body["sheet"])
    if prompts is None and isinstance(body.get("recipe"), str):
        prompts, input_format = body.pop("recipe"), "recipe"
    if prompts is not None:
        body |= upload(link, prompts, input_format, body)
    elif not body.keys() & {"recipe", "from"}:
        raise Refused("there are no prompts. Pass a list, a DataFrame, a Dataset, a path, `recipe` or `from_campaign`.")
    return body


def _server_word(word: str) -> str:
    """The server quotes the path that it puts in the place of {model}, so that must stay outside our quotes."""
    return "{model}".join(part and shlex.quote(part) for part in word.split("{model}")) or "''"


def _read_template(path: str) -> str:
    """What an editor on Windows adds is no part of it."""
    try:
        text = Path(os.path.expanduser(path)).read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
    except OSError as error:
        raise Refused(f"cannot read the `template_file` {path}: {error.strerror}. Check the path.") from None
    except ValueError:
        raise Refused(f"the `template_file` {path} is not UTF-8. Save it as UTF-8.") from None
    if not text:
        raise Refused(f"the `template_file` {path} is empty. Write the template there.")
    return text


def _read_schema(path: str) -> Json:
    if path.lstrip().startswith("{"):
        raise Refused("`json_schema` takes a dict or a path, and this is JSON text. Pass it through json.loads().")
    try:
        schema = json.loads(Path(os.path.expanduser(path)).read_bytes())
    except OSError as error:
        raise Refused(f"cannot read the `json_schema` {path}: {error.strerror}. Check the path.") from None
    except ValueError as error:
        raise Refused(f"the `json_schema` {path} is not JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise Refused(f"the `json_schema` {path} must hold a JSON object.")
    return schema


def _plain_options(options: Mapping[str, Any]) -> Json:
    given = {key: value for key, value in options.items() if value is not None}
    for key in given.keys() & {"update", "from_campaign"}:
        label = getattr(given[key], "id", given[key])
        given[key] = f"c{label}" if type(label) is int else label
    try:
        return dict(plain(given))
    except TypeError as error:
        raise Refused(f"{error}. Give text, a number, a list or a dict.") from None
