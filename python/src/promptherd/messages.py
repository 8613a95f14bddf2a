"""The server's messages in Python's terms. A message is a list of texts and of mentions of fields."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any, Union

from .frames import INDEX_NOTE

Message = Iterable[Union[str, Mapping[str, str]]]


def in_keywords(message: Message) -> str:
    return "".join(INDEX_NOTE.sub("", part) if isinstance(part, str) else _mention(part) for part in message)


def take_notices(reply: dict[str, Any]) -> list[str]:
    """Takes them out of the reply. A campaign has them only in the reply that stores its prompts."""
    reply.pop("notices", None)
    return [in_keywords(message) for message in reply.pop("notice_parts", ())]


def with_own_error(item: dict[str, Any]) -> dict[str, Any]:
    """A previewed prompt or a stored submission, with its `error` in Python's terms."""
    if parts := item.pop("error_parts", None):
        item["error"] = in_keywords(parts)
    return item


def _mention(mention: Mapping[str, str]) -> str:
    """Such as: pass `quoting="none"`. The field `notify.url` is a key of the dict `notify`."""
    keyword, _, key = mention["field"].partition(".")
    keyword = "from_campaign" if keyword == "from" else keyword
    value = _literal(mention["value"]) if "value" in mention else None
    if key:
        value = f'{{"{key}": {value or "..."}}}'
    code = f"`{keyword}={value}`" if value else f"`{keyword}`"
    return f"{mention['verb']} {code}" if "verb" in mention else code


def _literal(value: str) -> str:
    # A value that a shell would expand comes in single quotes.
    if value in ("true", "false"):
        return value.title()
    return value if value.isdecimal() else json.dumps(value.strip("'"), ensure_ascii=False)
