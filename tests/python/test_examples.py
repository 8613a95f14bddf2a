"""The example engines against the built-in one, and the example notebook, on tiny random models."""

import sys

import nbclient
import nbformat
import numpy as np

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
