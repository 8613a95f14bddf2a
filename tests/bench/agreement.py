"""Whether two contenders did the same work. Each check says how close they came, or raises Disagreement."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

Check = Callable[[Any, Any], str]


class Disagreement(Exception):
    pass


def _require(holds: bool, closeness: str) -> str:
    if not holds:
        raise Disagreement(closeness)
    return closeness


def _pairs(ours: Sequence[Any], theirs: Sequence[Any]) -> list[tuple[Any, Any]]:
    _require(len(ours) == len(theirs) > 0, f"{len(ours)} outputs beside {len(theirs)}")
    return list(zip(ours, theirs, strict=True))


def equal(ours: Sequence[Any], theirs: Sequence[Any]) -> str:
    same = sum(one == other for one, other in _pairs(ours, theirs))
    return _require(same == len(ours), f"{same:,} of {len(ours):,} outputs equal")


def same_images(dtype: str) -> Check:
    """For lists of files. Rounding to 16 bits moves single pixels far, so there the mean counts."""

    def check(ours: Sequence[Path], theirs: Sequence[Path]) -> str:
        furthest, mean = 0, 0.0
        for files in _pairs(ours, theirs):
            one, other = (np.asarray(Image.open(file).convert("RGB"), dtype=int) for file in files)
            _require(one.shape == other.shape, f"an image of {one.shape} beside one of {other.shape}")
            _require(one.std(axis=(0, 1)).min() > 5, f"{files[0]} is flat, and would match too much")
            apart = np.abs(one - other)
            furthest, mean = max(furthest, apart.max()), max(mean, apart.mean())
        closeness = f"pixels at most {furthest}/255 apart, and {mean:.2f} in the mean of the furthest image"
        return _require(furthest <= 2 if dtype == "fp32" else mean <= 8, closeness)

    return check


def same_embeddings(ours: Path, theirs: Path) -> str:
    """For npy files of vectors of length 1."""
    least = min(float(one @ other) for one, other in _pairs(np.load(ours), np.load(theirs)))
    return _require(least >= 0.9999, f"the least cosine is {least:.6f}")


def same_completions(dtype: str) -> Check:
    """For lists of tokens. In 16 bits a near tie often sends a completion another way, so there its start counts."""

    def check(ours: Sequence[list[int]], theirs: Sequence[list[int]]) -> str:
        pairs = _pairs(ours, theirs)
        whole = sum(one == other != [] for one, other in pairs) / len(pairs)
        start = sum(one[:1] == other[:1] != [] for one, other in pairs) / len(pairs)
        lengths = [sum(map(len, each)) for each in (ours, theirs)]
        closeness = (
            f"{whole:.1%} of completions equal, {start:.1%} at first; {lengths[0]:,} tokens beside {lengths[1]:,}"
        )
        alike = whole >= 0.9 if dtype == "fp32" else start >= 0.7
        return _require(alike and min(lengths) >= 0.9 * max(lengths), closeness)

    return check
