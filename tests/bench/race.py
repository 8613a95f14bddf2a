"""Runs contenders in turn, again and again, and compares them."""

import statistics
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.agreement import Check, Disagreement
from bench.findings import Finding, Mark, ratios, show

OURS = "promptherd"  # The names of our contenders start with it.


class Unavailable(Exception):
    """This machine cannot run the benchmark, which is then left out."""


@dataclass
class Trial:
    """One run of one contender."""

    figures: dict[str, float]
    outputs: Any = None


@dataclass
class Race:
    """One benchmark's options, and what has been measured of it."""

    folder: Path
    rounds: int | None = None
    scale: float = 1
    only_ours: bool = False
    device: str = "cpu"
    trials: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)
    _reference: Any = None

    def sized(self, full: int, least: int = 1) -> int:
        return max(least, round(full * self.scale))

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def note(self, subject: str, text: str) -> None:
        self.notes[subject] = text
        print(f"  {subject}: {text}", flush=True)

    def run(
        self,
        contenders: dict[str, Callable[[], Trial]],
        rounds: int,
        agree: Check | None = None,
        once: Callable[[], Collection[str]] = tuple,
    ) -> None:
        """All outputs must agree with the first. After one round, `once` names those that run no more."""
        self._reference = None
        for number in range(self.rounds or rounds):
            if number == 1:
                contenders = {name: run for name, run in contenders.items() if name not in once()}
            for name, outputs in self.run_round(contenders).items():
                if agree and outputs is not None:
                    self._compare(name, outputs, agree)

    def run_round(self, contenders: dict[str, Callable[[], Trial]]) -> dict[str, Any]:
        """Returns their outputs. Every other round runs backwards, so that a machine that drifts favours nobody."""
        names = [name for name in contenders if name.startswith(OURS) or not self.only_ours]
        number, outputs = len(self.trials.get(names[0], [])), {}
        for name in names[:: -1 if number % 2 else 1]:
            trial = contenders[name]()
            self.trials.setdefault(name, []).append(trial.figures)
            outputs[name] = trial.outputs
            figures = ", ".join(f"{key} {show(value)}" for key, value in trial.figures.items())
            print(f"  round {number + 1}, {name}: {figures}", flush=True)
        return outputs

    def _compare(self, name: str, outputs: Any, agree: Check) -> None:
        if self._reference is None:
            self._reference = outputs
            return
        try:
            self.note(f"outputs of {name}", agree(self._reference, outputs))
        except Disagreement as error:
            raise Disagreement(f"the outputs of {name} are not those of the first run: {error}") from None

    def values(self, name: str, figure: str = "seconds") -> list[float]:
        return [figures[figure] for figures in self.trials[name]]

    def median(self, name: str, figure: str = "seconds") -> float:
        return statistics.median(self.values(name, figure))

    def times(self, *names: str) -> str:
        return "; ".join(
            f"{name} {show(self.median(name), 's')} (CPU {show(self.median(name, 'cpu_seconds'), 's')})"
            for name in names
        )

    def speed_up(self, what: str, peer: str, mark: Mark | None, ours: str = OURS) -> Iterator[Finding]:
        """How many times as long the peer took. Nothing if it did not run."""
        if peer in self.trials:
            yield Finding(what, ratios(self.values(peer), self.values(ours)), "×", mark, self.times(ours, peer))
