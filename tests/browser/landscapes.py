"""An engine that draws landscapes with no model: the prompt's words choose the land and the light, the seed the rest.

The parameter `size` is the side in pixels, and `format` is png, jpeg or webp. For the tests, a prompt with
[after NAME] waits until the file NAME exists, and one with [needs NAME] fails while it does not.
"""

import json
import re
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

# The sky's top, the horizon, the sun, and the nearest land.
LIGHTS = {
    "dawn": [(86, 104, 176), (255, 196, 164), (255, 240, 214), (44, 38, 84)],
    "noon": [(52, 142, 222), (208, 236, 246), (255, 253, 236), (16, 74, 76)],
    "sunset": [(92, 42, 112), (255, 146, 72), (255, 228, 150), (48, 16, 48)],
    "night": [(6, 10, 38), (52, 80, 142), (232, 238, 255), (4, 8, 24)],
    "mist": [(140, 172, 172), (234, 238, 224), (255, 255, 246), (22, 56, 52)],
    "summer": [(226, 120, 74), (254, 222, 150), (255, 250, 226), (108, 40, 26)],
}
# How high its ridges are, and how much each finer detail counts.
LANDS = {
    "mountains": (0.2, 0.52),
    "hills": (0.1, 0.25),
    "dunes": (0.08, 0.05),
    "forest": (0.07, 0.3),
    "lake": (0.16, 0.5),
}


def blend(under, over, share):
    share = np.clip(share, 0, 1)[..., None]
    return under * (1 - share) + over * share


def ridge(random, x, roughness):
    line = np.zeros_like(x)
    for octave in range(7):
        points = random.uniform(-1, 1, 3 * 2**octave + 2)
        place = x * (len(points) - 2) + random.uniform()
        left, part = place.astype(int), place % 1
        if roughness < 0.4:
            part = part * part * (3 - 2 * part)
        line += roughness**octave * (points[left] * (1 - part) + points[left + 1] * part)
    return line


def draw(prompt, seed, size):
    random = np.random.default_rng(seed)
    land = next((name for name in LANDS if name in prompt.lower()), "hills")
    light = next((name for name in LIGHTS if name in prompt.lower()), "noon")
    top, horizon, sun, ground = np.array(LIGHTS[light]) + random.normal(0, 6, (4, 3))
    y, x = np.mgrid[0:size, 0:size] / size

    picture = blend(top, horizon, y / 0.6)
    if light == "night":
        picture = blend(picture, sun, (random.random(x.shape) > 0.998) * random.random(x.shape))
    distance = np.hypot(x - random.uniform(0.2, 0.8), y - random.uniform(0.16, 0.34))
    picture = blend(
        picture, sun, 0.55 * np.exp(-7 * distance) + np.clip((random.uniform(0.04, 0.08) - distance) * size, 0, 1)
    )

    height, roughness = LANDS[land]
    for depth in np.linspace(0, 1, 5):
        line = (
            0.46
            + depth * (0.2 if land == "lake" else 0.42)
            + height * (0.7 - 0.3 * depth) * ridge(random, x[0], roughness)
        )
        if land == "forest":
            trees = x[0] * (70 - 50 * depth)
            line -= (
                (0.03 + 0.08 * depth) * (1 - abs(2 * (trees % 1) - 1)) * random.uniform(0.4, 1, 71)[trees.astype(int)]
            )
        colour = blend(blend(horizon, top, np.array(0.45)), ground, np.array(0.2 + 0.8 * depth))
        picture = blend(picture, blend(colour, horizon, (y - line) * (1.3 - 1.2 * depth)), (y - line) * size)
    if land == "lake":
        shore = int(0.7 * size)
        ripples = random.integers(-1, 2, size - shore)
        picture[shore:] = 0.75 * picture[shore - 2 - np.arange(size - shore) * 2 + ripples] + 0.2 * top
    return Image.fromarray(picture.clip(0, 255).astype(np.uint8))


def answer(request):
    prompt, params = request["prompt"], request["params"]
    orders = dict(re.findall(r"\[(after|needs) (.+?)\]", prompt))
    while not Path(orders.get("after", ".")).exists():
        time.sleep(0.02)
    if not Path(orders.get("needs", ".")).exists():
        print(f"looked for {orders['needs']} in vain", file=sys.stderr, flush=True)
        return {"error": f"there is no file {orders['needs']}"}
    name = "landscape." + params.get("format", "png")
    draw(prompt, request["seed"], params.get("size", 96)).save(Path(request["dir"], name))
    return {"files": [name]}


print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    print(json.dumps({"id": request["id"], **answer(request)}), flush=True)
