import os

import pytest

import promptherd
from harness import BIN, ROOT, Herd


@pytest.fixture
def herd(tmp_path, monkeypatch):
    """An empty home with no server. This process, and those that it starts, take it for the default."""
    for name in [name for name in os.environ if name.startswith("PROMPTHERD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python/src"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    herd = Herd(tmp_path)
    monkeypatch.setenv("PROMPTHERD_HOME", str(herd.home))
    monkeypatch.setenv("PROMPTHERD_PROGRAM", str(BIN / "promptherd"))
    monkeypatch.chdir(tmp_path)
    yield herd
    herd.close()


@pytest.fixture
def client(herd):
    with promptherd.connect() as client:
        yield client


@pytest.fixture(scope="session")
def image_model(tmp_path_factory):
    from parity.pipelines import make_pipeline

    return make_pipeline(tmp_path_factory.mktemp("sdxl-turbo"), "sdxl-turbo")


@pytest.fixture(scope="session")
def text_model(tmp_path_factory):
    from parity.checkpoints import chat_template, make_checkpoint

    folder = make_checkpoint(tmp_path_factory.mktemp("qwen"), "qwen2")
    (folder / "chat_template.jinja").write_text(chat_template("qwen2"))
    return folder
