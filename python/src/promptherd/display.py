"""A campaign as HTML, for notebooks. It stands alone: all text is escaped, and there is no script, link or token."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

from . import extras, wording
from .link import Json
from .results import Result

_THUMBNAIL = 320
# Without Pillow an image goes into the notebook as it is, if it is no larger than this.
_LARGEST_IMAGE = 500_000
_COLOURS = {"done": "#2e9e5b", "failed": "#d64545", "cancelled": "#8a8f98", "running": "#3b82f6"}
# Greys with some transparency suit light and dark themes alike.
_FAINT = "rgba(128,128,128,.2)"
_QUIET = "opacity:.75;font-size:.9em"
_TEXT = "text-align:left;vertical-align:top;white-space:pre-wrap;overflow-wrap:anywhere"


def campaign_html(campaign: Json, results: Sequence[Result], failures: Sequence[Result]) -> str:
    counts = campaign["counts"]
    parts = [
        _tag(
            "div",
            "",
            _text("b", "", campaign["name"]),
            _text("span", _QUIET, f" {campaign['id']}, {campaign['state']}"),
        ),
        _bar(counts),
        _text("div", "", " · ".join([wording.figures(campaign), *_costs(campaign)])),
    ]
    parts += map(remark_html, filter(None, [wording.changes(campaign), *wording.flags(campaign)]))
    if reason := wording.reason(campaign):
        parts.append(_text("div", f"{_TEXT};margin-top:6px;padding:6px 10px;background:{_FAINT}", reason, 2000))
    if lost := wording.lost_results(campaign):
        parts.append(remark_html(lost))
    if any(result.image_files for result in results):
        columns = "display:grid;grid-template-columns:repeat(auto-fill,minmax(150px,1fr));gap:12px;margin-top:12px"
        parts.append(_tag("div", columns, *map(_card, results)))
    elif results:
        rows = ((result.index, result.prompt, _flagged(result) + answer_of(result)) for result in results)
        parts.append(table_html(("", "Prompt", "Answer"), rows))
    if len(results) < counts["done"]:
        parts.append(remark_html(f"The first {len(results)} of {counts['done']:,}. to_pandas() has them all."))
    if failures:
        rows = ((result.index, result.prompt, result.error or "") for result in failures)
        parts.append(table_html(("", "Failed prompt", "Error"), rows))
    if len(failures) < counts["failed"]:
        parts.append(remark_html(f"The first {len(failures)} of {counts['failed']:,}. failures() sums them up."))
    return panel_html(*parts)


def panel_html(*parts: str) -> str:
    # Jupyter would typeset what lies between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="max-width:1000px">{"".join(parts)}</div>'


def remark_html(text: str) -> str:
    return _text("div", f"{_QUIET};{_TEXT};margin-top:6px", text, 2000)


def table_html(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column is a narrow one, for the index."""
    cell = f"{_TEXT};padding:4px 8px;border-bottom:1px solid {_FAINT}"

    def row_of(name: str, values: Sequence[object]) -> str:
        rest = (_text(name, cell, value) for value in values[1:])
        return _tag("tr", "", _text(name, f"{cell};width:4em;opacity:.75", values[0]), *rest)

    style = "width:100%;margin:12px 0 0;table-layout:fixed;border-collapse:collapse;color:inherit;font-size:inherit"
    return _tag("table", style, row_of("th", headings), *(row_of("td", row) for row in rows))


def _tag(name: str, style: str, *html: str) -> str:
    return f'<{name} style="{style}">{"".join(html)}</{name}>'


def _text(name: str, style: str, value: object, most: int = 400) -> str:
    return _tag(name, style, _escaped(str(value), most))


def _escaped(text: str, most: int) -> str:
    return escape(text if len(text) <= most else text[:most] + "…")


def _bar(counts: Json) -> str:
    total = max(counts["total"], 1)
    parts = (
        _tag("div", f"width:{counts[state] / total:.2%};background:{colour}") for state, colour in _COLOURS.items()
    )
    return _tag(
        "div", f"display:flex;height:8px;margin:6px 0;border-radius:4px;overflow:hidden;background:{_FAINT}", *parts
    )


def _costs(campaign: Json) -> list[str]:
    energy, hours = campaign["energy"], campaign["gpu_hours"]
    units = {"joules": "J", "joules_per_image": "J per image", "joules_per_thousand_tokens": "J per 1,000 tokens"}
    costs = [f"{energy[key]:,.0f} {unit}" for key, unit in units.items() if energy[key] is not None]
    if hours["allocated"]:
        costs.insert(0, f"{hours['allocated']:.3g} GPU hours allocated, {hours['computing']:.3g} computing")
    return costs


def _flagged(result: Result) -> str:
    return f"[{', '.join(result.flags)}] " if result.flags else ""


def answer_of(result: Result) -> str:
    if not result.text and result.embedding is not None:
        return f"An embedding of {len(result.embedding):,} numbers"
    if not result.text and result.tool_calls:
        return "Calls " + ", ".join(call["function"]["name"] for call in result.tool_calls)
    return ", ".join(result.files) if result.text is None else result.text


def _card(result: Result) -> str:
    if source := _image_source(result):
        prompt = _escaped(result.prompt, 1000)
        picture = f'<img src="{source}" alt="{prompt}" title="{prompt}" style="width:100%;margin:0;border-radius:4px">'
    else:
        picture = _text("div", f"{_TEXT};padding:8px;background:{_FAINT}", answer_of(result))
    return _tag(
        "div", "", picture, _text("div", f"{_QUIET};{_TEXT}", f"{result.index}. {_flagged(result)}{result.prompt}", 90)
    )


def _image_source(result: Result) -> str | None:
    if not result.image_files:
        return None
    content, kind = result.read(result.image_files[0]), result.image_files[0].rpartition(".")[2].lower()
    if extras.has("PIL"):
        from PIL import Image

        small = io.BytesIO()
        try:
            with Image.open(io.BytesIO(content)) as image:
                image.thumbnail((_THUMBNAIL, _THUMBNAIL))
                image.convert("RGB").save(small, "jpeg", quality=85)
        except (OSError, ValueError, Image.DecompressionBombError):
            return None
        content, kind = small.getvalue(), "jpeg"
    if len(content) > _LARGEST_IMAGE:
        return None
    return f"data:image/{kind.replace('jpg', 'jpeg')};base64,{base64.b64encode(content).decode()}"
