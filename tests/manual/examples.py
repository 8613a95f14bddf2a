"""The files and models that the manual takes for granted."""

import shutil

import openpyxl
from PIL import Image

from harness import ROOT

TEXT_MODELS = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilbert/distilgpt2",
    "Qwen/Qwen2.5-7B-Instruct",
    "meta-llama/Llama-3.3-70B-Instruct",
)
IMAGE_MODELS = ("stabilityai/stable-diffusion-xl-base-1.0", "stabilityai/sdxl-turbo")
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
CATS = 2
FILES = {
    "prompts.txt": "A cat\nTwo cats\n",
    "words.csv": "english\ncat\n",
    "photos.csv": "picture\ncat.png\n",
    "slack-url.txt": "",
    "my_model.py": """
from PIL import Image

def draw(prompt):
    return Image.new("L", (8, 8), len(prompt))

def load(device):
    return lambda prompt, seed: prompt.upper()
""",
}


def make_hub(folder):
    """A Hugging Face cache that has tiny random models under the names of real ones."""
    from parity.checkpoints import chat_template, make_checkpoint
    from parity.embeddings import make_embedder
    from parity.pipelines import make_tiny_sdxl
    from parity.vision_models import make_vision_model

    text = make_checkpoint(folder / "text", "qwen2")
    (text / "chat_template.jinja").write_text(chat_template("qwen2"))
    models = dict.fromkeys(TEXT_MODELS, text) | dict.fromkeys(IMAGE_MODELS, make_tiny_sdxl(folder / "image"))
    models[EMBEDDING_MODEL] = make_embedder(folder / "embedding")
    models[VISION_MODEL] = make_vision_model(folder / "vision", "idefics3")
    for name, model in models.items():
        repository = folder / f"models--{name.replace('/', '--')}"
        shutil.copytree(model, repository / "snapshots" / ("0" * 40))
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("0" * 40)
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755)  # The cluster tests' user is another.
    return folder


def lay_out(folder, hub):
    for name, text in FILES.items():
        (folder / name).write_text(text)
    Image.new("RGB", (8, 8)).save(folder / "cat.png")
    workbook = openpyxl.Workbook()
    for row in (["prompt"], ["A cat"]):
        workbook.active.append(row)
    workbook.save(folder / "table.xlsx")
    for name, kind in (("checkpoint", "text"), ("smollm2", "text"), ("sdxl", "image")):
        (folder / name).symlink_to(hub / kind)
    (folder / "deploy").symlink_to(ROOT / "deploy")
    recipe = shutil.copytree(ROOT / "examples", folder / "examples") / "cats.toml"
    recipe.write_text(recipe.read_text().replace("sample = 1000", f"sample = {CATS}"))
