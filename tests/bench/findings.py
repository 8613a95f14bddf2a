"""What a benchmark found, beside the mark that it should reach."""

import operator
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

RELATIONS = {"at least": operator.ge, "over": operator.gt, "at most": operator.le, "under": operator.lt}


def show(value: float, unit: str = "") -> str:
    # A share of time is judged by its last tenths.
    digits = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.{4 if unit == '%' and value > 10 else 3}g}"
    return digits + unit if unit in ("", "×") else f"{digits} {unit}"


def percentile(values: Sequence[float], rank: int) -> float:
    """The least value that `rank` percent of them do not exceed."""
    return sorted(values)[-(-len(values) * rank // 100) - 1]


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    """Round by round. A contender that ran once meets every round of the other."""
    if len(above) == 1 or len(below) == 1:
        return [one / other for one in above for other in below]
    return [one / other for one, other in zip(above, below, strict=True)]


@dataclass(frozen=True)
class Mark:
    relation: str
    bound: float


@dataclass(frozen=True)
class Finding:
    what: str
    values: list[float]  # One for each round.
    unit: str
    mark: Mark | None = None
    figures: str = ""  # The absolute ones behind it.

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def met(self) -> bool | None:
        return self.mark and RELATIONS[self.mark.relation](self.median, self.mark.bound)

    def cells(self) -> list[str]:
        spread = f" ({show(min(self.values))} to {show(max(self.values))})" if len(self.values) > 1 else ""
        mark = f"{self.mark.relation} {show(self.mark.bound, self.unit)}" if self.mark else ""
        verdict = {True: "yes", False: "**no**", None: ""}[self.met]
        return [self.what, show(self.median, self.unit) + spread, mark, verdict, self.figures]


def markdown(findings: dict[str, list[Finding]]) -> str:
    lines = [["Benchmark", "What", "Median (spread)", "Mark", "Met", "Figures"]]
    for name, found in findings.items():
        lines += [[f"`{name}`" * (place == 0), *finding.cells()] for place, finding in enumerate(found)]
    header, *body = ("| " + " | ".join(cells) + " |" for cells in lines)
    return "\n".join([header, "|---" * len(lines[0]) + "|", *body])
