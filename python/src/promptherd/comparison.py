"""How two campaigns differ."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from .display import answer_of, panel_html, remark_html, table_html
from .link import Link
from .results import Result, Results
from .tables import Table, frame_of

if TYPE_CHECKING:
    import pandas

Verdict = Literal["same", "different", "unfinished", "only_a", "only_b"]

_SIDE_KEYS = ("index", "seed", "state", "text", "files", "flags")
_OPTIONAL_KEYS = ("json", "choices", "tool_calls", "embedding")


@dataclass(frozen=True)
class Pair:
    """One prompt in both campaigns. A side is None if its campaign lacks the prompt."""

    verdict: Verdict
    a: Result | None
    b: Result | None


@dataclass(frozen=True)
class Comparison:
    """Get one from `compare`."""

    a: str
    b: str
    aligned_by: Literal["id", "prompt"]
    settings: Table  # Those that differ: a `name`, and its values `a` and `b`.
    counts: dict[str, int]  # Of each verdict.
    _link: Link = field(repr=False, compare=False)
    _shown: list[dict[str, Any]] = field(repr=False, compare=False)

    def pairs(self, verdict: Verdict | None = None) -> Iterator[Pair]:
        """As they stand now."""
        reply = self._link.send(
            "GET", f"/campaigns/{self.a}/comparisons/{self.b}/pairs", query={"verdict": verdict}, is_slow=True
        )
        return (self._pair_from(json.loads(line)) for line in reply.content.splitlines())

    def to_pandas(self, verdict: Verdict | None = None) -> pandas.DataFrame:
        """One row for each pair, with the two sides in columns such as `text_a` and `text_b`."""
        pairs = list(self.pairs(verdict))
        sides = [side for pair in pairs for side in (pair.a, pair.b) if side]
        keys = [*_SIDE_KEYS, *(key for key in _OPTIONAL_KEYS if any(getattr(side, key) is not None for side in sides))]

        def row_of(pair: Pair) -> dict[str, Any]:
            first = pair.a or pair.b
            row = {"verdict": pair.verdict, "id": first and first.id, "prompt": first and first.prompt}
            for key in [*keys, "prompt"] if self.aligned_by == "id" else keys:
                row |= {f"{key}_a": pair.a and getattr(pair.a, key), f"{key}_b": pair.b and getattr(pair.b, key)}
            return row

        return frame_of(map(row_of, pairs), ("verdict", "id", "prompt", *(f"{k}_{s}" for k in keys for s in "ab")))

    def _repr_html_(self) -> str:
        words = {"only_a": f"only in {self.a}", "only_b": f"only in {self.b}"}
        tally = ", ".join(f"{count:,} {words.get(name, name)}" for name, count in self.counts.items() if count)
        parts = [remark_html(f"{self.a} and {self.b}, aligned by {self.aligned_by}: {tally}.")]
        if self.settings:
            values = (
                ("", row["name"], *(json.dumps(row[s], ensure_ascii=False) for s in "ab")) for row in self.settings
            )
            parts.append(table_html(("", "Setting", self.a, self.b), values))
        pairs = [(pair.a, pair.b) for pair in map(self._pair_from, self._shown) if pair.a and pair.b]
        if pairs:
            rows = ((a.index, a.prompt, answer_of(a), answer_of(b)) for a, b in pairs)
            parts.append(table_html(("", "Prompt", self.a, self.b), rows))
        if len(pairs) < self.counts["different"]:
            parts.append(remark_html(f"The first {len(pairs)} that differ. to_pandas() has them all."))
        return panel_html(*parts)

    def _pair_from(self, item: dict[str, Any]) -> Pair:
        a, b = (
            item[side] and Results(self._link, f"/campaigns/{id}").result_from(item[side])
            for side, id in (("a", self.a), ("b", self.b))
        )
        return Pair(item["verdict"], a, b)


def comparison_of(link: Link, a: str, b: str) -> Comparison:
    reply = link.send("GET", f"/campaigns/{a}/comparisons/{b}", is_slow=True).json()
    return Comparison(a, b, reply["aligned_by"], Table(reply["settings"]), reply["counts"], link, reply["pairs"])
