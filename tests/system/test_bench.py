"""The benchmarks' own checks and arithmetic."""

import numpy as np
import pytest
from PIL import Image

from bench.agreement import Disagreement, equal, same_completions, same_images
from bench.findings import Finding, Mark, markdown, percentile, ratios
from bench.peers.job import fastest
from bench.race import Race, Trial
from bench.rows.busy import busy_percent


def contender(log, name, *seconds, outputs=("a",)):
    times = iter(seconds)

    def run():
        log.append(name)
        return Trial({"seconds": next(times), "cpu_seconds": 1}, outputs)

    return {name: run}


def test_contenders_take_turns_and_are_compared_round_by_round(tmp_path):
    race, log = Race(tmp_path), []
    field = contender(log, "promptherd", 2, 4, 1) | contender(log, "quick", 6, 8, 9) | contender(log, "slow", 20)
    race.run(field, rounds=3, agree=equal, once=lambda: ["slow"])
    assert log == ["promptherd", "quick", "slow", "quick", "promptherd", "promptherd", "quick"]
    (quick,) = race.speed_up("Quick", "quick", Mark("at least", 4))
    (slow,) = race.speed_up("Slow", "slow", Mark("at least", 4))
    assert (quick.values, slow.values) == ([3, 2, 9], [10, 5, 20])
    assert markdown({"row": [quick, slow]}).splitlines()[2:] == [
        "| `row` | Quick | 3× (2 to 9) | at least 4× | **no** | promptherd 2 s (CPU 1 s); quick 8 s (CPU 1 s) |",
        "|  | Slow | 10× (5 to 20) | at least 4× | yes | promptherd 2 s (CPU 1 s); slow 20 s (CPU 1 s) |",
    ]


def test_a_peer_that_does_other_work_fails_the_race_unless_it_is_left_out(tmp_path):
    field = contender([], "promptherd", 1, 1) | contender([], "peer", 1, outputs=["b"])
    with pytest.raises(Disagreement, match=r"outputs of peer .* 0 of 1"):
        Race(tmp_path).run(field, rounds=1, agree=equal)
    alone = Race(tmp_path, only_ours=True)
    alone.run(field, rounds=1, agree=equal)
    assert list(alone.speed_up("Peer", "peer", Mark("over", 1))) == []


@pytest.mark.parametrize(
    ("relation", "met"), [("at least", "011"), ("over", "001"), ("at most", "110"), ("under", "100")]
)
def test_a_mark_is_met_on_its_own_side(relation, met):
    assert [Finding("", [value], "", Mark(relation, 2)).met for value in (1, 2, 3)] == [each == "1" for each in met]


def test_arithmetic():
    assert [percentile(range(200, 0, -1), rank) for rank in (50, 99, 100)] == [100, 198, 200]
    assert percentile([1, 9], 99) == 9
    assert busy_percent([(10, 12), (12, 14), (11, 13)], engines=2) == 75
    with pytest.raises(ValueError, match="zip"):
        ratios([1, 2, 3], [1, 2])


def test_a_peer_gets_its_fastest_settings():
    best = fastest({"size": [4, 8, 16, 32], "fused": [False, True]}, lambda s: abs(s["size"] - 16) + 5 - s["fused"])
    assert best == {"size": 16, "fused": True}


@pytest.mark.parametrize(("ours", "theirs"), [([], []), (["a"], ["a", "b"]), (["a", "b"], ["b", "a"])])
def test_missing_or_misplaced_outputs_disagree(ours, theirs):
    with pytest.raises(Disagreement):
        equal(ours, theirs)


def test_images_agree_within_the_rounding_of_their_dtype(tmp_path):
    noise = np.random.default_rng(0).integers(20, 230, (2, 16, 16, 3))
    pixels = {"one": noise[0], "near": noise[0] + 2, "far": noise[0] + 3, "other": noise[1], "flat": noise[0] * 0}
    for name, values in (pixels | {"small": noise[0, :8]}).items():
        Image.fromarray(values.astype(np.uint8)).save(tmp_path / name, "PNG")

    def compare(dtype, one, other):
        return same_images(dtype)([tmp_path / one], [tmp_path / other])

    assert "at most 2/255" in compare("fp32", "one", "near")
    assert "at most 3/255" in compare("bf16", "one", "far")
    for case in ["fp32 one far", "bf16 one other", "bf16 one small", "bf16 flat flat"]:
        with pytest.raises(Disagreement):
            compare(*case.split())


def test_completions_agree_within_the_rounding_of_their_dtype():
    ours = [[number, 7, 7] for number in range(10)]
    astray = [[number, 7, 8] for number in range(10)]
    assert same_completions("fp32")(ours, ours[:9] + astray[9:]).startswith("90.0% of completions equal")
    assert same_completions("bf16")(ours, astray).startswith("0.0% of completions equal")
    cut_short = [tokens[:1] for tokens in ours]
    for dtype, theirs in [("fp32", ours[:8] + astray[8:]), ("bf16", ours[::-1]), ("bf16", cut_short)]:
        with pytest.raises(Disagreement):
            same_completions(dtype)(ours, theirs)
