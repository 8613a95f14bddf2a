"""How the server would read some prompts."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from .display import panel_html, remark_html, table_html
from .tables import Table


@dataclass(frozen=True)
class Preview:
    count: int
    reading: dict[str, Any]  # The format, the encoding, and the use of each column.
    notices: list[str]
    prompts: Table  # The first few.

    def _repr_html_(self) -> str:
        uses = ", ".join(f"{column['name']} ({column['use']})" for column in self.reading["columns"])
        summary = f"{self.count:,} prompt{'' if self.count == 1 else 's'}." + (f" Columns: {uses}." if uses else "")
        rows = []
        for index, prompt in enumerate(self.prompts):
            rest = {key: value for key, value in prompt.items() if key != "prompt" and value not in (None, {})}
            rows.append((index, prompt["prompt"], json.dumps(rest, ensure_ascii=False)))
        return panel_html(*map(remark_html, [summary, *self.notices]), table_html(("", "Prompt", "With"), rows))
