import pytest
import transformers

from parity import engine
from parity.checkpoints import chat_template, edit_json, make_checkpoint
from parity.texts import AWKWARD

PROMPTS = [*AWKWARD, "{{ 1 + 1 }} {% endfor %} is data"]


def assert_renders_as(tokenizer, chat, reply):
    assert reply.get("error") is None
    assert reply["text"] == tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    special = {number: token.content for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    if not any(spelling in message["content"] for message in chat for spelling in special.values()):
        assert reply["ids"] == tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        return
    # transformers reads a message's special tokens as tokens. We have only those that the template writes.
    harmless = [{**message, "content": "a"} for message in chat]
    ids = tokenizer.apply_chat_template(harmless, add_generation_prompt=True)["input_ids"]
    assert [each for each in reply["ids"] if each in special] == [each for each in ids if each in special]


def assert_matches_transformers(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    openers = tuple(engine.check(folder, "--check-config")["chat_openers"])
    asked = [
        {"prompt": prompt, "params": {"system": system}} for prompt in PROMPTS for system in [None, " Be brief.\n"]
    ]
    for request, reply in zip(asked, engine.tokenize(folder, asked), strict=True):
        chat = [{"role": "user", "content": request["prompt"]}]
        if system := request["params"]["system"]:
            chat.insert(0, {"role": "system", "content": system})
        if request["prompt"].startswith(openers):
            assert "raw=true" in reply["error"]
        else:
            assert_renders_as(tokenizer, chat, reply)

    system = {"role": "system", "content": "Be brief."}
    turns = [{"role": ["user", "assistant"][place % 2], "content": text} for place, text in enumerate(PROMPTS[-5:])]
    cases = [
        ({"messages": turns}, turns),
        ({"messages": turns, "system": system["content"]}, [system, *turns]),
        ({"messages": [system, *turns], "system": "Overruled."}, [system, *turns]),
    ]
    replies = engine.tokenize(folder, [{"prompt": "Not read.", "params": params} for params, _ in cases])
    for (_, chat), reply in zip(cases, replies, strict=True):
        assert_renders_as(tokenizer, chat, reply)


def test_real_template(real_model):
    assert_matches_transformers(real_model)


@pytest.mark.parametrize("family", ["llama2", "llama3", "mistral", "qwen2", "qwen3"])
def test_each_family_style(tmp_path, family):
    edit_json(make_checkpoint(tmp_path, family) / "tokenizer_config.json", chat_template=chat_template(family))
    assert_matches_transformers(tmp_path)


def test_every_construct(model):
    (model / "chat_template.jinja").write_text(chat_template("constructs"))
    assert_matches_transformers(model)


def test_template_file_with_windows_line_ends_wins_over_the_configuration(model):
    edit_json(model / "tokenizer_config.json", chat_template="overruled")
    (model / "chat_template.jinja").write_text(chat_template("llama2"), newline="\r\n")
    assert_matches_transformers(model)


def test_default_of_several_named_templates(model):
    named = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": chat_template("qwen2")}]
    edit_json(model / "tokenizer_config.json", chat_template=named)
    assert_matches_transformers(model)


def test_a_construct_that_we_lack_is_named_and_raw_prompts_still_run(model):
    (model / "chat_template.jinja").write_text("\n{{ messages | wordwrap(9) }}")
    assert "line 2: the filter 'wordwrap' is not implemented" in engine.check(model)["chat_template_error"]
    assert "raw=true" in engine.load_error(model)
    asked = [{"id": 1, "prompt": "a", "params": {"raw": True, "max_tokens": 3}}]
    _, (_, reply) = engine.run(lines=asked, env=engine.environment(model, params={"raw": True}))
    assert reply["meta"]["completion_tokens"] == 3


def test_an_empty_template_is_refused(model):
    (model / "chat_template.jinja").touch()
    assert "it writes nothing" in engine.load_error(model)


def test_a_prompt_that_the_template_rejects_fails_alone(model):
    (model / "chat_template.jinja").write_text("{{ raise_exception('No system!') if messages[1] else 'fine' }}")
    bad, good = engine.ask(model, [*engine.requests(["a"], system="b"), *engine.requests(["a"], max_tokens=1)])
    assert "No system!" in bad["error"]
    assert bad["retry"] is False
    assert good["meta"]["completion_tokens"] == 1
