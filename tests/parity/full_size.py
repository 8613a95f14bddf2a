"""Compares the engine with diffusers at a published model's real size, with random weights.

    ./run exec env PYTHONPATH=tests python -m parity.full_size CONFIGS [--prompts FOLDER] [--tokens-only]

CONFIGS is a Stable Diffusion repository without its weights. For SDXL this needs 16 GB of memory, and 7 GB in $TMPDIR.
"""

import argparse
import contextlib
import json
import multiprocessing
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import diffusers
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file

from parity import engine
from parity.images import LIMIT, distance, draw_reference, load_reference, request
from parity.pipelines import randomize
from parity.texts import AWKWARD, QUESTIONS, read_prompts

REQUEST = request("A cat on a roof at dusk!", width=128, height=128, negative_prompt="blurred")
MEMORY_LIMIT = 1.3


def compare_tokens(model, texts):
    tokenizers = [transformers.CLIPTokenizer.from_pretrained(folder) for folder in sorted(model.glob("tokenizer*"))]
    for text, reply in zip(texts, engine.tokenize(model, [{"prompt": text} for text in texts]), strict=True):
        assert reply["ids"] == [each(text, padding="max_length", truncation=True).input_ids for each in tokenizers]
        assert reply["dropped_tokens"] == max(0, *(len(each(text).input_ids) - 77 for each in tokenizers))
    print(f"{len(tokenizers)} tokenizers give transformers' ids for {len(texts)} texts")


def make_network(folder, library, name):
    if library == "transformers":
        return getattr(transformers, name)(transformers.CLIPTextConfig.from_pretrained(folder))
    with torch.device("meta"):
        network = getattr(diffusers, name).from_config(json.loads((folder / "config.json").read_text()))
    return network.to_empty(device="cpu")


def write_weights_and_reference(model):
    """Writes the fp16 variant, which is what a download brings."""
    torch.manual_seed(0)
    index = json.loads((model / "model_index.json").read_text())
    parts = {name: None for name in ["safety_checker", "feature_extractor"] if name in index}
    for name in sorted(index.keys() & {"text_encoder", "text_encoder_2", "unet", "vae"}):
        network = randomize(make_network(model / name, *index[name]), gain=0.8).half()
        stem = "model" if name.startswith("text") else "diffusion_pytorch_model"
        save_file(network.state_dict(), model / name / f"{stem}.fp16.safetensors")
        parts[name] = network.float()
    draw_reference(load_reference(model, **parts), REQUEST).save(model / "reference.png")


def draw_and_watch_memory(model, dtype):
    """Returns the image, and the most anonymous memory that the engine was seen to hold."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([engine.PROGRAM], env=engine.environment(model, dtype=dtype), **options) as process:
        process.stdin.write(json.dumps(REQUEST | {"id": "1", "dir": str(model)}) + "\n")
        process.stdin.close()
        peak = 0
        while process.poll() is None:
            with contextlib.suppress(TypeError):  # The line is gone once the process ends.
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max(peak, 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1]))
            time.sleep(0.005)
        assert process.returncode == 0
        reply = json.loads(process.stdout.readlines()[-1])
    assert "files" in reply, reply
    return Image.open(model / reply["files"][0]).copy(), peak


def compare_images(model):
    # In a process of its own, since the reference and the engine may not fit in memory together.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(write_weights_and_reference, model).result()
    stored = sum(file.stat().st_size for file in model.glob("*/*.safetensors"))
    for dtype, weights in [("fp32", 2 * stored), ("bf16", stored)]:
        image, peak = draw_and_watch_memory(model, dtype)
        apart = distance(image, Image.open(model / "reference.png"))
        print(f"{dtype}: {apart}/255 from diffusers in fp32; {peak / 1e9:.2f} GB for {weights / 1e9:.2f} GB of weights")
        assert peak < MEMORY_LIMIT * weights
        assert dtype != "fp32" or apart <= LIMIT


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", type=Path)
    parser.add_argument("--prompts", type=Path, help="a folder of JSONL, CSV, TSV or text files to tokenize")
    parser.add_argument("--tokens-only", action="store_true")
    arguments = parser.parse_args()
    compare_tokens(arguments.configs, read_prompts(arguments.prompts) if arguments.prompts else QUESTIONS + AWKWARD)
    if not arguments.tokens_only:
        with tempfile.TemporaryDirectory() as scratch:
            skipped = shutil.ignore_patterns("*.safetensors*", "*.bin")
            compare_images(shutil.copytree(arguments.configs, Path(scratch, "model"), ignore=skipped))


if __name__ == "__main__":
    main()
