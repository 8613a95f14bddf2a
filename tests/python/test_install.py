"""The package as a user gets it: through pip, into an empty environment."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from harness import BIN, ROOT


def call(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def from_wheel(clone):
    call(sys.executable, "-m", "build", "--no-isolation", clone / "python")
    (wheel,) = (clone / "python/dist").glob("*-py3-none-any.whl")
    assert "promptherd/py.typed" in zipfile.ZipFile(wheel).namelist()
    return f"{wheel}[all]"


def from_git(clone):
    for words in (["init"], ["add", "."], ["-c", "user.name=t", "-c", "user.email=t@localhost", "commit", "-m", "t"]):
        call("git", *words, cwd=clone)
    return f"promptherd[pandas] @ git+{clone.as_uri()}#subdirectory=python"


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_the_three_lines_of_the_manual_run_in_a_clean_environment(herd, image_model, source):
    clone = herd.folder / "clone"
    shutil.copytree(ROOT / "python", clone / "python", ignore=shutil.ignore_patterns("dist", "__pycache__"))
    environment = {name: os.environ[name] for name in os.environ.keys() - {"PYTHONPATH", "PROMPTHERD_PROGRAM"}}
    python = herd.folder / "venv/bin/python"
    call(sys.executable, "-m", "venv", "--without-pip", herd.folder / "venv")
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source(clone), env=environment)

    lines = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1].splitlines()
    assert len(lines) == 3
    code = [
        "import pandas; df = pandas.DataFrame({'prompt': ['a cat', 'two cats'], 'cats': [1, 2]})",
        *(line.replace("stabilityai/sdxl-turbo", str(image_model)) for line in lines[:2]),
        f"print({lines[2]}[['state', 'files', 'cats', 'steps']].values.tolist()); print(promptherd.__file__)",
    ]
    with pytest.raises(AssertionError, match="`promptherd` is not on the PATH"):
        call(python, "-B", "-c", "import promptherd; promptherd.connect()", env=environment | {"PATH": "/bin"})
    rows, file = call(python, "-B", "-c", "\n".join(code), env=environment | {"PATH": f"{BIN}:/bin"}).splitlines()
    assert rows == str([["done", [f"0000000{index}_image.png"], index + 1, 4] for index in range(2)])
    assert file.startswith(str(herd.folder / "venv"))
