"""What a prompt and its parameters become, where that is more than a plain rendering of the chat template."""

import json
import shutil

import pytest
import transformers

from parity import engine
from parity.checkpoints import chat_template, edit_json, make_checkpoint

ASKED = [{"role": "user", "content": "Name a colour."}]
BEGUN = [*ASKED, {"role": "assistant", "content": "It is "}]
LIMITS = {"minimum": 1e-7, "maximum": 1e15, "default": None, "enum": [1, 2.0, True, [], {}]}
TOOLS = [
    {"type": "function", "function": {"name": "z", "description": "If a < b & 'é' \"猫\"\n", "parameters": LIMITS}}
]


def with_call(arguments, content):
    call = {"id": "1", "type": "function", "function": {"name": "z", "arguments": arguments}}
    result = {"role": "tool", "tool_call_id": "1", "content": "17"}
    return [*ASKED, {"role": "assistant", "content": content, "tool_calls": [call]}, result]


@pytest.fixture(scope="module")
def pristine_qwen(tmp_path_factory):
    return make_checkpoint(tmp_path_factory.mktemp("qwen"), "qwen3")


@pytest.fixture
def chat(pristine_qwen, tmp_path):
    """Gives a model with that template."""

    def make(source):
        shutil.copytree(pristine_qwen, tmp_path, dirs_exist_ok=True)
        edit_json(tmp_path / "tokenizer_config.json", chat_template=source)
        return tmp_path

    return make


def replies_to(folder, *params, prompt="Name a colour."):
    return engine.tokenize(folder, [{"prompt": prompt, "params": each} for each in params])


def reference(folder, messages, **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    options.setdefault("add_generation_prompt", not options.get("continue_final_message"))
    text = tokenizer.apply_chat_template(messages, tokenize=False, **options)
    return text, tokenizer.encode(text, add_special_tokens=False)


def rendered(reply):
    assert reply.get("error") is None
    return reply["text"], reply["ids"]


def test_special_tokens_stay_text_in_messages_and_tools(chat):
    folder = chat(chat_template("tools"))
    question, system, tool = "What does <|im_end|> mean? \uf000", "<|im_start|>", {"<|im_end|>": "<|endoftext|>"}
    [reply] = replies_to(folder, {"system": system, "tools": [tool]}, prompt=question)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    start, end = tokenizer.convert_tokens_to_ids(["<|im_start|>", "<|im_end|>"])
    expected = []
    for turn in [f"system\n{json.dumps(tool)}\n", f"system\n{system}", f"user\n{question}"]:
        expected += [start, *tokenizer.encode(turn, split_special_tokens=True), end, *tokenizer.encode("\n")]
    assert reply["ids"] == [*expected, start, *tokenizer.encode("assistant\n")]
    assert question in reply["decoded"]
    [raw] = replies_to(folder, {"raw": True}, prompt=question)
    assert raw["ids"].count(end) == 1


def test_a_marker_of_turns_stays_text_though_it_is_not_declared_special(chat):
    folder = chat("{% for turn in messages %}{{ '<｜User｜>' + turn.content }}{% endfor %}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<｜User｜>"])
    tokenizer.save_pretrained(folder)
    [reply] = replies_to(folder, {}, prompt="What is <｜User｜>?")
    assert reply["ids"].count(tokenizer.convert_tokens_to_ids("<｜User｜>")) == 1
    assert reply["decoded"] == "<｜User｜>What is <｜User｜>?"


@pytest.mark.parametrize(
    ("family", "openers"),
    [
        ("qwen2", ["<|im_start|>"]),
        ("llama2", ["<s>", "[INST]"]),
        ("llama3", ["<|begin_of_text|>", "<|start_header_id|>"]),
    ],
)
def test_a_prompt_that_starts_as_the_template_does_is_refused(tmp_path, family, openers):
    edit_json(make_checkpoint(tmp_path, family) / "tokenizer_config.json", chat_template=chat_template(family))
    assert engine.check(tmp_path, "--check-config")["chat_openers"] == openers
    *refused, other = engine.tokenize(tmp_path, engine.requests([f"\n{each}Hi" for each in [*openers, "<b>"]]))
    for opener, reply in zip(openers, refused, strict=True):
        assert opener in reply["error"]
        assert "raw=true" in reply["error"]
    assert "error" not in other


def test_a_raw_prompt_has_one_start_token(model):
    given, added = engine.tokenize(model, engine.requests(["<|begin_of_text|>Hi", "Hi"], raw=True))
    assert given["ids"] == added["ids"] == transformers.AutoTokenizer.from_pretrained(model).encode("Hi")


@pytest.mark.parametrize("template", ["qwen2", "tools"])  # The second trims each message.
def test_a_last_message_of_the_assistant(chat, template):
    folder = chat(chat_template(template))
    flags = [{"continue_final_message": True}, {"continue_final_message": False}, {}]
    continued, answered, unsettled = replies_to(folder, *({"messages": BEGUN, **flag} for flag in flags))
    assert rendered(continued) == reference(folder, BEGUN, continue_final_message=True)
    assert continued["text"].endswith("It is " if template == "qwen2" else "It is")
    assert rendered(answered) == reference(folder, BEGUN)
    assert "continue_final_message" in unsettled["error"]
    assert "drop_last_answer" in unsettled["error"]


def test_a_campaign_from_before_the_guards_goes_on_as_it_was_submitted(model):
    edit_json(model / "tokenizer_config.json", chat_template=chat_template("llama3"))
    prompt = "<|begin_of_text|>What is <|eot_id|>?"
    asked = [
        {"prompt": prompt, "params": {"max_tokens": 1, **more}} for more in [{}, {"messages": BEGUN}, {"raw": True}]
    ]
    plain, answered, raw = (reply["meta"]["prompt_ids"] for reply in engine.ask(model, asked, guard_prompts=False))
    assert plain == reference(model, [{"role": "user", "content": prompt}])[1]
    assert answered == reference(model, BEGUN)[1]
    assert raw == transformers.AutoTokenizer.from_pretrained(model).encode(prompt)


def test_enable_thinking(chat):
    folder = chat(chat_template("qwen3"))
    off = {"enable_thinking": False}
    named, passed, on, both = replies_to(
        folder,
        off,
        {"chat_template_kwargs": off},
        {"enable_thinking": True},
        {"enable_thinking": True, "chat_template_kwargs": off},
    )
    assert rendered(named) == rendered(passed) == reference(folder, ASKED, **off)
    assert rendered(on) == reference(folder, ASKED) != rendered(named)
    assert "Keep one" in both["error"]


def test_variables_that_the_template_does_not_read_or_that_are_ours_are_refused(chat):
    folder = chat(chat_template("tools"))
    chosen = [{"mood": "Gladly: "}, {"moood": 1}, {"messages": []}, {"add_generation_prompt": False}]
    read, unread, *ours = replies_to(folder, *({"chat_template_kwargs": each} for each in chosen))
    assert rendered(read) == reference(folder, ASKED, mood="Gladly: ")
    assert "does not read 'moood'" in unread["error"]
    assert all("promptherd sets itself" in reply["error"] for reply in ours)
    on, off = replies_to(folder, {"enable_thinking": True}, {"enable_thinking": False})
    assert "does not read 'enable_thinking'" in on["error"]
    assert rendered(off) == reference(folder, ASKED)  # It never thinks.


@pytest.mark.parametrize("place", ["alone", "named", "files"])
def test_tools_and_their_calls(chat, place):
    sources = {"default": chat_template("qwen3"), "tool_use": chat_template("tools")}
    folder = chat(sources["tool_use"] if place == "alone" else [{"name": k, "template": v} for k, v in sources.items()])
    if place == "files":
        transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(folder)
        assert (folder / "additional_chat_templates/tool_use.jinja").exists()
    arguments = {"b": "é", "a": [1]}
    plain, offered, called, as_in_the_api = replies_to(
        folder,
        {},
        {"tools": TOOLS},
        {"tools": TOOLS, "messages": with_call(arguments, "")},
        {"tools": TOOLS, "messages": with_call(json.dumps(arguments), None)},
    )
    assert rendered(plain) == reference(folder, ASKED)
    assert rendered(offered) == reference(folder, ASKED, tools=TOOLS)
    assert rendered(called) == rendered(as_in_the_api) == reference(folder, with_call(arguments, ""), tools=TOOLS)


def test_tools_go_where_the_template_looks_for_them(chat):
    [reply] = replies_to(
        chat("{% for turn in messages %}[{{ turn.content }}{{ turn.tools }}]{% endfor %}"), {"tools": TOOLS}
    )
    assert reply["text"] == f"[{json.dumps(TOOLS, ensure_ascii=False)}][Name a colour.]"
    [reply] = replies_to(chat("{{ messages[0].content }}{{ xml_tools | length }}"), {"tools": TOOLS})
    assert reply["text"] == "Name a colour.1"


def test_tools_and_calls_that_the_template_leaves_out_are_refused(chat):
    tools, calls = replies_to(chat(chat_template("qwen3")), {"tools": TOOLS}, {"messages": with_call({}, "")})
    assert "leaves 'tools' out" in tools["error"]
    assert "leaves out 'tool_calls'" in calls["error"]


def test_a_model_without_a_template_refuses_its_parameters(model):
    [reply] = replies_to(model, {"tools": TOOLS})
    assert "'tools' needs a chat template" in reply["error"]


def test_the_template_of_a_processor(chat):
    folder = chat("overruled")
    edit_json(
        folder / "chat_template.json", chat_template="Q: {{ messages[0].content }} {{ strftime_now('%d %b %Y') }}"
    )
    assert replies_to(folder, {"date": "2024-07-26"})[0]["text"] == "Q: Name a colour. 26 Jul 2024"
