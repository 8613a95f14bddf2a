"""Pictures for the tests of vision models, drawn from a seed."""

import random

import numpy as np
from PIL import Image, ImageDraw

COLOURS = ["red", "green", "blue", "yellow", "black", "white", "orange", "purple"]


def drawing(width, height, seed=0):
    """A few shapes and a word on a plain ground."""
    chance = random.Random(seed)
    ground, *inks = chance.sample(COLOURS, 4)
    picture = Image.new("RGB", (width, height), ground)
    pen = ImageDraw.Draw(picture)
    for ink in inks[: 1 + seed % 3]:
        left, top = chance.uniform(0, width / 2), chance.uniform(0, height / 2)
        chance.choice([pen.ellipse, pen.rectangle])((left, top, left + width / 2, top + height / 2), ink)
    if seed % 2:
        word = chance.choice(["STOP", "Herd", "42", "Exit"])
        pen.text((width / 10, height / 10), word, inks[-1], font_size=max(min(width, height) / 3, 1))
    return picture


def noise(width, height, seed=0, mode="RGB"):
    """Every pixel differs from its neighbours, so that any slip in decoding or resizing shows."""
    bands = np.random.default_rng(seed).integers(0, 256, (Image.getmodebands(mode), height, width), np.uint8)
    return Image.merge(mode, [Image.fromarray(band) for band in bands])


def exif_with(orientation, endian=">"):
    exif = Image.Exif()
    exif.endian = endian
    exif[0x010F] = "A camera"
    exif[0x0112] = orientation
    return exif


def files_of_every_kind(folder, width=23, height=17):
    """Saves a picture in each way that changes how it is decoded, and returns the paths."""
    rgb = noise(width, height)
    rgba = noise(width, height, mode="RGBA")
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="8"/></x:xmpmeta>'
    kinds = {
        "rgb.png": (rgb, {}),
        "alpha.png": (rgba, {}),
        "grey.png": (rgb.convert("L"), {}),
        "grey-alpha.png": (rgba.convert("LA"), {}),
        "bits.png": (rgb.convert("1"), {}),
        "palette.png": (rgb.quantize(200), {}),
        "small-palette.png": (rgb.quantize(4), {"bits": 2, "transparency": 1}),
        "keyed.png": (rgb, {"transparency": rgb.getpixel((0, 0))}),
        "turned.png": (rgb, {"exif": exif_with(6)}),
        "rgb.jpg": (rgb, {}),
        "sharp.jpg": (rgb, {"subsampling": 0, "quality": 98}),
        "progressive.jpg": (rgb, {"progressive": True}),
        "grey.jpg": (rgb.convert("L"), {}),
        "inks.jpg": (noise(width, height, mode="CMYK"), {}),
        "xmp.jpg": (rgb, {"xmp": xmp}),
        "exif-before-xmp.jpg": (rgb, {"xmp": xmp, "exif": exif_with(1)}),
        **{f"turned-{way}.jpg": (rgb, {"exif": exif_with(way, "<>"[way % 2])}) for way in range(2, 10)},
        "lossy.webp": (rgb, {}),
        "alpha.webp": (rgba, {}),
        "lossless.webp": (rgba, {"lossless": True}),
        "turned.webp": (rgb, {"exif": exif_with(5)}),
        "xmp.webp": (rgb, {"xmp": xmp}),
        "misnamed.jpg": (rgb, {"format": "PNG"}),
    }
    for name, (picture, options) in kinds.items():
        picture.save(folder / name, **options)
    return [folder / name for name in kinds]
