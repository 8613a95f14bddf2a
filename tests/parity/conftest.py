import functools
import shutil
import warnings
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers

from harness import MODEL, SPARE_MODEL
from parity.checkpoints import edit_json, make_checkpoint
from parity.pipelines import make_pipeline

torch.set_num_threads(1)
transformers.logging.disable_progress_bar()


def pytest_configure(config):
    config.addinivalue_line("markers", "downloads: needs a model from the Hugging Face Hub or its cache")


def pytest_itemcollected(item):
    if "real_model" in item.fixturenames:
        item.add_marker("downloads")


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    """SmolLM2. Where a mirror of the Hub lacks it, distilgpt2 with a chat template of ours, and a warning."""
    needed = [
        "config.json",
        "generation_config.json",
        "model.safetensors",
        "special_tokens_map.json",
        "tokenizer*.json",
    ]
    try:
        return Path(huggingface_hub.snapshot_download(MODEL, allow_patterns=needed))
    except OSError as error:
        warnings.warn(f"testing with {SPARE_MODEL}, since {MODEL} cannot be had: {error}", stacklevel=1)
    folder = tmp_path_factory.mktemp("real") / "spare"
    shutil.copytree(huggingface_hub.snapshot_download(SPARE_MODEL, allow_patterns=needed), folder)
    template = "{% for message in messages %}{{ message.content }}{% endfor %}"
    edit_json(folder / "tokenizer_config.json", chat_template=template, pad_token="<|endoftext|>")
    return folder


@pytest.fixture(scope="session")
def pristine_model(tmp_path_factory):
    return make_checkpoint(tmp_path_factory.mktemp("model"))


@pytest.fixture
def model(pristine_model, tmp_path):
    """A tiny Llama that the test may change."""
    return shutil.copytree(pristine_model, tmp_path / "model")


@pytest.fixture(scope="session")
def pipelines(tmp_path_factory):
    """Gives the folder of a family's tiny pipeline, which the test must leave as it is."""
    return functools.cache(lambda family: make_pipeline(tmp_path_factory.mktemp(family), family))


@pytest.fixture
def sdxl(pipelines, tmp_path):
    """A tiny SDXL that the test may change."""
    return shutil.copytree(pipelines("sdxl"), tmp_path / "sdxl")


@pytest.fixture
def sd15(pipelines, tmp_path):
    return shutil.copytree(pipelines("sd-1.5"), tmp_path / "sd15")
