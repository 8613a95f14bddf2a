"""Answers go back to the rows that they were asked for, or to none."""

import datetime
import random

import pandas as pd
import pytest

import promptherd
from harness import PUPPET

WORDS = pd.DataFrame({"prompt": list("abcdef"), "n": pd.array([1, None, 3, 4, 5, 6], "Int8"), "kind": list("xyxyxy")})
WORDS["kind"] = WORDS["kind"].astype("category")
DAYS = pd.date_range("2024-03-29", periods=6, tz="Europe/Berlin", name="day")
INDEXES = [
    pd.RangeIndex(6),
    pd.Index([5, 3, 1, 0, 2, 9]),
    pd.Index([5, 3, 1, 0, 2, 2**60 + 1], name="id"),
    pd.Index(list("uvwxyz"), name="key"),
    pd.Index([0.5, 1, 2, 3, 4, 0.1]),
    pd.Index([datetime.date(2024, 1, day) for day in range(1, 7)]),
    pd.MultiIndex.from_product([["p", "q"], [2, 1, 0]], names=["set", None]),
    pd.period_range("2024-01", periods=6, freq="M"),
    pd.to_timedelta(range(6), unit="min"),
    DAYS,
]


@pytest.fixture
def answered(client):
    """Gives a campaign as another process would get it."""
    return lambda prompts, **options: client.campaign(client.submit(prompts, command=PUPPET, **options).wait(60).id)


def test_results_have_the_index_that_was_submitted(answered):
    for index in INDEXES:
        frame = WORDS.set_axis(index)
        campaign = answered(frame)
        pd.testing.assert_index_equal(campaign.to_pandas().index, index)
        assert frame.assign(a=campaign.to_pandas().text)["a"].tolist() == list("ABCDEF")
        joined = campaign.join(frame[::-1])
        pd.testing.assert_frame_equal(joined[list(frame)], frame[::-1], check_freq=False)
        assert joined["text"].tolist() == list("FEDCBA")
    assert answered(WORDS.set_index("prompt")).to_pandas().text.to_dict() == {c: c.upper() for c in "abcdef"}
    assert answered(WORDS["prompt"][3:]).to_pandas().text.to_dict() == {3: "D", 4: "E", 5: "F"}


def test_no_answer_lands_on_a_wrong_row(answered):
    chance = random.Random(1)
    ways = [{"repeat": 2}, {"sweep": {"steps": {"from": 1, "to": 3}}}, {"limit": 2}, {"sample": 3}]
    for index in [*INDEXES[:3], pd.Index([0, 0, 1, 1, 2, 3])] * 5:
        frame = WORDS.set_axis(index)
        options = {key: value for way in chance.sample(ways, chance.randint(0, 2)) for key, value in way.items()}
        campaign = answered(frame, **options)
        if chance.random() < 0.3:
            campaign.append(["more"]).wait(60)
        results = campaign.to_pandas()
        for answers in (results.text, campaign.to_pandas(state="done").text):
            if answers.index.is_unique or answers.index.equals(frame.index):
                assigned = frame.assign(text=answers).dropna(subset="text")
                assert assigned["text"].tolist() == [word.upper() for word in assigned["prompt"]], (index, options)
        for other in (frame, frame.sample(4, random_state=1), frame[::-1].set_axis(index)):
            try:
                joined = campaign.join(other).dropna(subset="text")
            except promptherd.Refused:
                assert other is not frame or "more" in set(results.prompt) or not index.is_unique, (index, options)
            else:
                assert joined["text"].tolist() == [word.upper() for word in joined["prompt"]], (index, options)
                assert other is not frame or len(joined) == (results.prompt != "more").sum()


def test_a_join_has_a_row_for_each_run_and_gaps_for_rows_that_had_none(answered):
    joined = answered(WORDS[WORDS.kind == "y"], repeat=2, limit=3).join(WORDS)
    assert joined.index.tolist() == [0, 1, 1, 2, 3, 4, 5]
    assert joined["repeat"].tolist() == [pd.NA, 0, 1, pd.NA, 0, pd.NA, pd.NA]
    assert joined.dtypes[list(WORDS)].equals(WORDS.dtypes)
    assert list(WORDS) == ["prompt", "n", "kind"]


def test_a_join_keeps_the_users_columns_and_takes_a_prefix(answered):
    frame = pd.DataFrame({"text": ["a", "b"], "steps": [1, None], "seed": [8, 9]}, index=[7, 7])
    campaign = answered(frame)
    joined = campaign.join(frame)
    assert (joined["text"].tolist(), joined["engine_text"].tolist()) == (["a", "b"], ["A", "B"])
    assert "engine_seed" not in joined
    assert campaign.join(joined, prefix="second_")["second_text"].tolist() == ["A", "B"]


def test_a_join_finds_the_rows_of_a_series_a_list_a_file_and_a_template(answered):
    frame = pd.DataFrame({"english": ["a", "b"], "n": [1, 2], "id": ["x", "y"]}, index=[4, 2])
    frame.to_csv("words.csv", index=False)
    for campaign in (answered(frame.english), answered(list(frame.english)), answered("words.csv", column="english")):
        assert campaign.join(frame)["text"].to_dict() == {4: "A", 2: "B"}
    for source in (frame, "words.csv"):
        assert answered(source, template="{{{english}{n}").join(frame)["prompt"].tolist() == ["{a1", "{b2"]


def test_a_join_refuses_rows_that_are_not_those_that_were_asked(answered):
    def chat(system):
        return [{"role": "system", "content": system}, {"role": "user", "content": "Hi"}]

    alike = [{"prompt": "a", "system": ["x", "y"]}, {"prompt": "a", "id": [1, 2]}, {"messages": [chat("x"), chat("y")]}]
    for frame in [WORDS, *map(pd.DataFrame, alike)]:
        campaign = answered(frame)
        assert campaign.join(frame)["state"].eq("done").all()
        with pytest.raises(promptherd.Refused, match="the row with the label 0 has another"):
            campaign.join(frame[::-1].reset_index(drop=True))
    for campaign, frame, message in [
        (answered(WORDS), WORDS.drop(columns="prompt"), "no column has"),
        (answered(WORDS), WORDS.set_axis(DAYS), "none of its labels"),
        (answered(WORDS), WORDS["prompt"], "takes a DataFrame"),
        (answered(WORDS, template="{kind}"), WORDS.assign(kind="x"), "label 1 has another 'kind'"),
        (answered(WORDS, repeat=2), WORDS.loc[[0, 0]], "more rows with the label 0"),
        (answered(list("abcdef"), sample=2), WORDS, "does not record"),
    ]:
        with pytest.raises(promptherd.Refused, match=message):
            campaign.join(frame)


def test_a_reader_gets_the_index_too(client, answered):
    answered(WORDS[4:], sweep={"steps": [1, 2]})
    reader = promptherd.connect(url=client.url, token=client.token(read_only=True))
    assert reader.campaign().to_pandas().index.tolist() == [4, 4, 5, 5]


def test_messages_leave_the_record_of_the_index_out(client):
    with pytest.raises(promptherd.Refused, match=r"^the DataFrame, line 2"):
        client.submit(pd.DataFrame({"prompt": ["a", None]}, index=[3, 3]), command=PUPPET)
