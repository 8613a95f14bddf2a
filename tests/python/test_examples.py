"""The example engines against the built-in one, and the example notebook, on tiny random models."""

import json
import os
import shutil
import subprocess
import sys

import nbclient
import nbformat
import numpy as np
import torch
import transformers
from PIL import Image

from harness import MODEL, ROOT, is_alive


def example(name, model):
    return [sys.executable, ROOT / "examples" / name, model]


def test_the_diffusers_example_draws_what_the_built_in_engine_draws(client, image_model):
    prompts = ["a cat", "two cats", {"prompt": "a cat", "width": 72, "negative_prompt": "a dog", "guidance": 3}]
    options = {"steps": 2, "guidance": 0, "seed": 3, "dtype": "fp32"}
    mistake = {"prompt": "a cat", "params": {"stepz": 1}}
    theirs = client.submit([*prompts, mistake], command=example("diffusers_engine.py", image_model), **options).wait()
    ours = client.submit(prompts, model=image_model, **options).wait()

    assert "no parameter 'stepz'" in theirs.result(3).error
    images = theirs.to_pandas(state="done", images=True)["image"]
    assert [image.size for image in images] == [(64, 64), (64, 64), (72, 64)]
    for image, result in zip(images, ours, strict=True):
        assert np.abs(np.asarray(image, int) - np.asarray(result.image(), int)).max() <= 2


def test_the_transformers_example_answers_as_the_built_in_engine_does_and_keeps_seeds(client, text_model):
    greedy = ["Hi", "What is the capital of France?", {"prompt": "Hi", "raw": True}, {"prompt": "Hi", "system": "No."}]
    sampled = [{"prompt": "Hi", "seed": seed, "temperature": 1.0, "top_p": 0.9} for seed in (1, 2, 1)]
    command = example("transformers_engine.py", text_model)
    theirs = client.submit(greedy + sampled, command=command, max_tokens=6).wait().to_pandas()
    ours = client.submit(greedy, model=text_model, max_tokens=6, dtype="fp32").wait().to_pandas()

    columns = ["state", "text", "prompt_tokens", "completion_tokens", "finish_reason"]
    assert theirs[columns][:4].to_dict() == ours[columns].to_dict()
    assert theirs["text"][4] == theirs["text"][6] != theirs["text"][5]


def test_the_transformers_example_stops_a_loop_and_prints_the_given_date(client, text_model, tmp_path):
    model = shutil.copytree(text_model, tmp_path / "dated")
    (model / "chat_template.jinja").write_text("{{ 'Hi ' * (strftime_now('%d') | int) }}")
    looping = {"logit_bias": {"50": 100}, "max_tokens": 300}
    asked = [{"date": "2025-01-01"}, {"date": "2025-01-21"}, looping | {"stop_loops": True}, looping]
    prompts = [{"prompt": "Hi", "params": {"max_tokens": 2} | params} for params in asked]
    first, later, stopped, cut = client.submit(prompts, command=example("transformers_engine.py", model)).wait()
    assert later.meta["prompt_tokens"] >= first.meta["prompt_tokens"] + 20
    assert (first.meta["completion_tokens"], stopped.meta["completion_tokens"]) == (2, 257)
    assert (stopped.meta["finish_reason"], cut.meta["finish_reason"]) == ("loop", "length")


def make_vision_model(text_model, folder):
    """A tiny random LLaVA, whose processor needs no torchvision."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(text_model)
    tokenizer.add_special_tokens({"pad_token": "<pad>", "additional_special_tokens": ["<image>"]})
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(image_size=16, patch_size=8, **sizes),
        text_config=transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.5, **sizes),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    torch.manual_seed(0)
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size=16, crop_size=16),
        tokenizer,
        chat_template="{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}",
        patch_size=8,
        num_additional_image_tokens=1,
        vision_feature_select_strategy="default",
    ).save_pretrained(folder)
    return folder


def test_the_transformers_example_shows_pictures_to_a_vision_model_and_to_no_other(text_model, tmp_path):
    for name in ["red", "blue"]:
        Image.new("RGB", (20, 20), name).save(tmp_path / f"{name}.png")
    asked = [("Hi", ["red"]), ("Hi", ["blue"]), ("Hi", []), ("Which of these is larger?", ["blue", "red"])]
    asked = [(prompt, [str(tmp_path / f"{name}.png") for name in names]) for prompt, names in asked]
    lines = "".join(
        json.dumps({"id": str(n), "prompt": prompt, "attachments": paths, "params": {"max_tokens": 4 + n}}) + "\n"
        for n, (prompt, paths) in enumerate(asked)
    )

    def ask(model):
        environment = os.environ | {"PYTHONPATH": str(ROOT / "python/src"), "TMPDIR": str(tmp_path)}
        output = subprocess.check_output(
            example("transformers_engine.py", model), input=lines, text=True, env=environment
        )
        return [reply for reply in map(json.loads, output.splitlines()) if "id" in reply]

    folder = make_vision_model(text_model, tmp_path / "llava")
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    processor = transformers.AutoProcessor.from_pretrained(folder)
    replies = ask(folder)
    for n, ((prompt, paths), reply) in enumerate(zip(asked, replies, strict=True)):
        inputs = processor(list(map(Image.open, paths)) or None, "<image>" * len(paths) + prompt, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=4 + n)[0, inputs.input_ids.shape[1] :]
        assert reply["text"] == processor.decode(tokens, skip_special_tokens=True)
    assert not replies[1]["text"].startswith(replies[0]["text"])
    assert ["takes no pictures" in reply.get("error", "") for reply in ask(text_model)] == [True, True, False, True]


def test_the_notebook_runs_and_its_server_outlives_the_kernel(herd, text_model, image_model, monkeypatch):
    for name in ("JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(herd.folder / name))
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    for cell in cells:
        cell.source = cell.source.replace(MODEL, str(text_model)).replace("stabilityai/sdxl-turbo", str(image_model))
    nbclient.NotebookClient(notebook, timeout=300).execute()

    saved = nbformat.writes(notebook)
    assert is_alive(herd.record["pid"])
    assert {campaign["state"] for campaign in herd.items("/campaigns")} == {"done"}
    assert "data:image/jpeg;base64," in saved
    assert herd.record["token"] not in saved
    assert "Warning" not in saved
    (herd.folder / "executed.ipynb").write_text(saved)
