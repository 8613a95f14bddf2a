"""The models that the benchmarks run. Other processes make them, which keeps PyTorch out of this one."""

import subprocess
import sys
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars

from bench.peer import peers_python
from bench.places import cached
from harness import MODEL, ROOT

TESTS = ROOT / "tests"


def random_model(name: str) -> Path:
    def make(folder: Path) -> None:
        subprocess.run([sys.executable, "-m", "bench.random_models", name, folder], check=True)

    sources = ["bench/random_models.py", "parity/pipelines.py", "parity/checkpoints.py"]
    return cached(name, [TESTS / source for source in sources], make)


def real_text_model() -> Path:
    disable_progress_bars()
    files = ["config.json", "generation_config.json", "model.safetensors", "special_tokens_map.json", "tokenizer*.json"]
    return Path(snapshot_download(MODEL, allow_patterns=files))


def as_gguf(model: Path, dtype: str) -> Path:
    converter = TESTS / "bench/peers/convert_to_gguf.py"

    def make(folder: Path) -> None:
        subprocess.run([peers_python(), converter, model, dtype, folder / "model.gguf"], check=True)

    return cached(f"gguf-{dtype}", [converter, model / "config.json"], make) / "model.gguf"
