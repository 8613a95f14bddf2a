#!/usr/bin/env python3
"""Draws a thousand cats with Stable Diffusion XL. Options that are not listed here go to `promptherd run`:

    examples/cats.py --pool gpu --set steps=30

Run it again after any interruption, and it continues.
"""

import argparse
import itertools
import shutil
import subprocess
import sys
from pathlib import Path

CATS = [
    "a ginger tomcat",
    "a calico kitten",
    "an elderly grey tabby",
    "a black cat with one white paw",
    "a tortoiseshell cat",
    "a very round tuxedo cat",
    "a scruffy barn cat",
    "a snow-white cat with odd eyes",
    "a lanky cream-coloured cat",
    "a one-eared ship's cat",
]
SCENES = [
    "keeping a lighthouse",
    "wedged into a teapot",
    "inspecting a bakery at dawn",
    "riding the last tram home",
    "on top of a warm server rack",
    "lost in a field of sunflowers",
    "supervising a chess match",
    "under an umbrella at a fish market",
    "adrift in a space station",
    "guarding a pile of library books",
]
MEDIA = [
    "A watercolour",
    "A linocut",
    "An oil painting",
    "A charcoal sketch",
    "A stained-glass window",
    "A faded postcard",
    "A clay model",
    "A tapestry",
    "A paper collage",
    "A mosaic",
]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--model", default="stabilityai/stable-diffusion-xl-base-1.0", help="default: %(default)s")
    parser.add_argument("--out", default="cats", help="default: %(default)s")
    parser.add_argument("--print", action="store_true", help="print the prompts, and draw nothing")
    own, others = parser.parse_known_args()

    prompts = "".join(f"{medium} of {cat} {scene}\n" for cat, scene, medium in itertools.product(CATS, SCENES, MEDIA))
    if own.print:
        sys.stdout.write(prompts)
        return 0
    program = shutil.which("promptherd") or shutil.which(str(Path(__file__).parent.parent / "build/bin/promptherd"))
    if program is None:
        sys.exit("promptherd is not on the PATH. Build it with `./run build`.")
    with subprocess.Popen(
        [program, "run", "-", "--model", own.model, "--out", own.out, *others], stdin=subprocess.PIPE, text=True
    ) as run:
        try:
            run.communicate(prompts)
        except KeyboardInterrupt:
            run.wait()  # It got the same Ctrl-C, and is writing the results so far.
    return run.returncode


if __name__ == "__main__":
    sys.exit(main())
