import functools
import shutil
from pathlib import Path

import huggingface_hub
import pytest
import torch
import transformers

from parity.checkpoints import make_checkpoint
from parity.pipelines import make_pipeline

torch.set_num_threads(1)
transformers.logging.disable_progress_bar()


def pytest_configure(config):
    config.addinivalue_line("markers", "downloads: needs a model from the Hugging Face Hub or its cache")


def pytest_itemcollected(item):
    if "real_model" in item.fixturenames:
        item.add_marker("downloads")


@pytest.fixture(scope="session")
def real_model():
    needed = [
        "config.json",
        "generation_config.json",
        "model.safetensors",
        "special_tokens_map.json",
        "tokenizer*.json",
    ]
    return Path(huggingface_hub.snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=needed))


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
