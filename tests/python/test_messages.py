"""The server's errors and notices carry data, and name fields as keywords."""

import io
import pickle

import pytest

import promptherd
from harness import PUPPET
from promptherd.messages import in_keywords


@pytest.mark.parametrize(
    ("mention", "words"),
    [
        ({"field": "header_line"}, "`header_line`"),
        ({"field": "header_line", "value": "3", "verb": "pass"}, "pass `header_line=3`"),
        ({"field": "quoting", "value": "none", "verb": "Pass"}, 'Pass `quoting="none"`'),
        ({"field": "outputs", "value": "'{n}.png'"}, '`outputs="{n}.png"`'),
        ({"field": "notify.url"}, '`notify={"url": ...}`'),
    ],
)
def test_a_mention_is_worded_as_a_keyword(mention: dict[str, str], words: str) -> None:
    assert in_keywords(["--limit, ", mention, "."]) == f"--limit, {words}."


def test_an_error_has_its_code_field_and_line(client: promptherd.Client) -> None:
    with pytest.raises(promptherd.Refused, match=r"^`chunk_size` must") as caught:
        client.submit(["a"], command=PUPPET, chunk_size=0)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.status, error.code, error.field, error.line) == (400, "bad_request", "chunk_size", None)

    with pytest.raises(promptherd.Refused) as caught:
        client.preview(io.StringIO('{"prompt": "a"}\n{"prompt": \n'), input_format="jsonl")
    assert caught.value.line == 2

    with pytest.raises(promptherd.Refused) as caught:
        client.submit(None, command=PUPPET)
    assert (caught.value.status, caught.value.code, caught.value.field, caught.value.line) == (None,) * 4


def test_advice_and_notices_name_keywords(client: promptherd.Client, capsys: pytest.CaptureFixture[str]) -> None:
    table = 'id\tprompt\n1\t"a"\n1\t"b"\n'
    with pytest.raises(promptherd.Refused, match='pass `keep="id"`'):
        client.submit(io.StringIO(table), command=PUPPET)
    (notice,) = client.preview(io.StringIO(table), keep="id").notices
    assert '`quoting="csv"` removes them' in notice

    campaign = client.submit(io.StringIO(table), command=PUPPET, keep="id", paused=True)
    assert capsys.readouterr().err == f"Note: {notice}\n"
    assert (campaign.state, campaign.status()["params"]) == ("paused", {})
    assert campaign.status().keys().isdisjoint({"notices", "notice_parts"})
