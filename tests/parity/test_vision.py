"""Pictures in prompts, on tiny random models of both families."""

import functools
import json
import shutil
import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from parity import engine
from parity.checkpoints import edit_json
from parity.pictures import drawing, files_of_every_kind, noise
from parity.texts import QUESTIONS
from parity.vision_models import COLOURS, FAMILIES, Reference, make_vision_model, request
from stand_ins import cuda

each_family = pytest.mark.parametrize("family", FAMILIES)
LIMITS = {"max_tokens": 6, "logprobs": 0}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return functools.cache(lambda family: make_vision_model(tmp_path_factory.mktemp(family), family))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    sizes = {"wide.png": (90, 31), "tall.jpg": (50, 80), "square.webp": (200, 200), "other.png": (90, 31)}
    for seed, (name, size) in enumerate(sizes.items()):
        Image.blend(drawing(*size, seed), noise(*size, seed), 0.3).save(folder / name)
    return [folder / name for name in sizes]


@pytest.fixture(scope="module")
def requests(files):
    wide, tall, square, other = files
    return [
        request([wide, "Describe it."], **LIMITS),
        request([other, "Describe it."], **LIMITS),
        request([wide, "Is it red?"], **LIMITS),
        request([square], **LIMITS),
        request(["No picture here."], **LIMITS),
        request(["Compare", tall, "with", square, wide, "and again", tall], **LIMITS),
        request([wide, "Describe it."], ["A field."], ["And this?", tall], **LIMITS),
        *(request([QUESTIONS[25], wide, second, "Which?"], **LIMITS) for second in [wide, other, wide]),
        request([square, tall] * 9, **LIMITS),
    ]


@pytest.fixture(scope="module")
def expected(models, requests):
    return functools.cache(lambda family: [*map(Reference(models(family)).answer, requests)])


def assert_equal(replies, answers):
    assert engine.completions(replies) == [completion for _, completion, _ in answers]
    for reply, (prompt, _, logprobs) in zip(replies, answers, strict=True):
        assert reply["meta"]["prompt_ids"] == prompt
        assert [entry["logprob"] for entry in reply["logprobs"]] == pytest.approx(logprobs, abs=1e-4)


@each_family
@pytest.mark.parametrize(
    ("batch_size", "config"),
    [(1, {}), (16, {}), (3, {"paths": "plain"}), (16, engine.rehearsed())],
    ids=["alone", "batched", "plain", "rehearsed"],
)
def test_answers_equal_transformers(models, requests, expected, family, batch_size, config):
    answers = expected(family)
    assert answers[0][0] == answers[1][0]
    assert answers[0][1] != answers[1][1], "the picture must matter, or a wrongly shared prefix would not show"
    assert_equal(engine.ask(models(family), requests, batch_size, **config), answers)


@each_family
def test_attachments_come_before_a_plain_prompt(models, requests, expected, family):
    shown = {"prompt": "Describe it.", "attachments": requests[0]["attachments"], "params": LIMITS}
    replies = engine.ask(models(family), [shown, {"prompt": "No picture here.", "params": LIMITS}])
    assert_equal(replies, [expected(family)[0], expected(family)[4]])


@each_family
def test_a_gpu_in_16_bits_waits_once_a_step_and_stays_close(models, requests, expected, family, tmp_path):
    def waits(asked):
        replies = engine.ask(models(family), [asked], dtype="bf16", **engine.rehearsed(trace=tmp_path / "trace"))
        return replies[0], [name for kind, name in cuda.read_trace(tmp_path / "trace") if kind == "wait"]

    reply, with_picture = waits(requests[0])
    assert reply["logprobs"][0]["logprob"] == pytest.approx(expected(family)[0][2][0], abs=0.3)
    assert with_picture == waits(requests[4])[1]


def digests_of(inputs):
    """Of the bytes that transformers' tiles were made from, as --tokenize shows them."""
    tiles = inputs["pixel_values"].flatten(0, -4).permute(0, 2, 3, 1)
    tiles = ((tiles * torch.tensor(COLOURS["image_std"]) + torch.tensor(COLOURS["image_mean"])) * 255).round()
    return [f"{zlib.crc32(tile):08x}{zlib.adler32(tile):08x}" for tile in np.ascontiguousarray(tiles.byte())]


def assert_same_tiles(model, paths):
    asked = [request([path, "Hi"]) for path in paths]
    reference = Reference(model)
    for path, each, reply in zip(paths, asked, engine.tokenize(model, asked), strict=True):
        inputs = reference.inputs(each)
        assert reply.get("ids") == inputs["input_ids"][0].tolist(), (path.name, reply)
        assert reply["tiles"] == digests_of(inputs), path.name


def test_every_kind_of_file_has_pillows_pixels(models, tmp_path):
    assert_same_tiles(models("gemma3"), files_of_every_kind(tmp_path))


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("gemma3", {}),
        ("gemma3", {"resample": 3}),
        ("idefics3", {}),
        ("idefics3", {"size": {"longest_edge": 200}, "resample": 2}),
        ("idefics3", {"size": {"longest_edge": 44}}),
        ("idefics3", {"do_image_splitting": False}),
        ("idefics3", {"do_resize": False}),
    ],
)
def test_tiles_and_tokens_equal_the_processors(tmp_path, family, settings):
    sizes = [(1, 1), (44, 44), (45, 44), (132, 45), (88, 264), (300, 101), (97, 291), (700, 4), (4, 700), (150, 149)]
    for number, size in enumerate(sizes):
        noise(*size).save(tmp_path / f"{number}.png")
    assert_same_tiles(make_vision_model(tmp_path / "model", family, **settings), sorted(tmp_path.glob("*.png")))


def png_of(width, height, depth, colour_type, rows, interlaced=0):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlaced)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    chunks = [b"IHDR" + header, b"gAMA" + struct.pack(">I", 100_000), b"IDAT" + pixels, b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def test_16_bits_and_interlacing_give_the_picture_of_8_bits(models, tmp_path):
    """Pillow writes neither, and turns grey of 16 bits white."""
    grey = np.asarray(noise(20, 10, mode="L"))
    deep = (grey.astype(int) * 256 + 200).astype(">u2")
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]
    interlaced = [row for top, left, down, across in passes for row in grey[top::down, left::across]]
    (tmp_path / "grey.png").write_bytes(png_of(20, 10, 16, 0, deep))
    (tmp_path / "colour.png").write_bytes(png_of(20, 10, 16, 2, deep.repeat(3, 1)))
    (tmp_path / "interlaced.png").write_bytes(png_of(20, 10, 8, 0, interlaced, 1))
    Image.fromarray(grey).save(tmp_path / "plain.png")
    replies = engine.tokenize(models("gemma3"), [request([path]) for path in tmp_path.glob("*.png")])
    wanted = digests_of(Reference(models("gemma3")).inputs(request([tmp_path / "plain.png"])))
    assert [reply["tiles"] for reply in replies] == [wanted] * 4


def test_a_picture_that_cannot_be_used_fails_its_prompt_alone(models, files, requests, expected, tmp_path):
    causes = {}
    for file, name in zip(files, ["PNG", "JPEG", "WebP"], strict=False):
        whole = file.read_bytes()
        for size in [20, len(whole) * 3 // 4]:
            (tmp_path / f"{size}{file.suffix}").write_bytes(whole[:size])
            causes[f"{size}{file.suffix}"] = f"it is a damaged {name}"
    (tmp_path / "huge.png").write_bytes(png_of(60_000, 60_000, 8, 2, []))
    (tmp_path / "empty.png").touch()
    noise(9, 9).save(tmp_path / "old.gif")
    noise(9, 9).save(tmp_path / "film.webp", save_all=True, append_images=[noise(9, 9, 1)])
    causes |= {"huge.png": "60000 x 60000 pixels", "film.webp": "animation", "gone.png": "No such file"}
    causes |= dict.fromkeys(["old.gif", "empty.png"], "PNG, JPEG, WebP")

    bad = [request([files[0], tmp_path / name], **LIMITS) for name in causes]
    first, *failed, last = engine.ask(models("idefics3"), [requests[0], *bad, requests[1]])
    assert_equal([first, last], expected("idefics3")[:2])
    for reply, (name, cause) in zip(failed, causes.items(), strict=True):
        assert reply["error"].startswith(f"the picture {name} cannot be used")
        assert cause in reply["error"]
        assert reply["retry"] == (name == "gone.png")


def test_no_picture_is_dropped_in_silence(models, pristine_model, files):
    shown = request([files[0], "Hi"])
    causes = {
        "not the same files": shown | {"attachments": [str(file) for file in files]},
        "not among its 'attachments'": shown | {"attachments": []},
        "'raw' switches it off": request([files[0]], raw=True),
        "the model's context holds 2048": request([files[2]] * 30),
        "a part of a message must be": {"prompt": "", "params": {"messages": [{"role": "user", "content": [7]}]}},
    }
    for cause, reply in zip(causes, engine.ask(models("idefics3"), causes.values()), strict=True):
        assert cause in reply["error"]
    (reply,) = engine.ask(pristine_model, [{"prompt": "Hi", "attachments": shown["attachments"]}])
    assert "sees no pictures" in reply["error"]


def test_a_template_that_leaves_pictures_out_is_refused(models, files, tmp_path):
    model = shutil.copytree(models("gemma3"), tmp_path / "model")
    (model / "chat_template.jinja").write_text("{% for turn in messages %}{{ turn.content }}{% endfor %}")
    (reply,) = engine.tokenize(model, [request([files[0], "Hi"])])
    assert "chat template writes <start_of_image> 0 times for 1 picture" in reply["error"]


@each_family
def test_a_typed_mark_is_no_picture(models, files, family):
    typed = "<image> <start_of_image> <image_soft_token>"
    plain, shown = engine.tokenize(models(family), [request([typed]), request([typed, files[0], typed])])
    assert (plain["decoded"].count(typed), shown["decoded"].count(typed)) == (1, 2)
    assert shown["tiles"] == digests_of(Reference(models(family)).inputs(request([files[0]])))


@each_family
def test_the_published_layout_loads_too(models, requests, expected, family, tmp_path):
    model = shutil.copytree(models(family), tmp_path / "model")
    edit_json(model / "chat_template.json", chat_template=(model / "chat_template.jinja").read_text())
    (model / "chat_template.jinja").unlink()
    pictures = json.loads((model / "processor_config.json").read_text())["image_processor"]
    edit_json(model / "preprocessor_config.json", **pictures)
    edit_json(model / "processor_config.json", without=["image_processor"])
    tensors = {
        name.replace("vision_tower.vision_model.", "vision_tower.").replace(
            "vision_tower.", "vision_tower.vision_model."
        ): tensor.clone()
        for name, tensor in load_file(model / "model.safetensors").items()
    }
    save_file(tensors, model / "model.safetensors", {"format": "pt"})
    assert engine.check(model)["attachments"] == ["image/png", "image/jpeg", "image/webp"]
    assert_equal(engine.ask(model, requests[:1]), expected(family)[:1])

    del tensors[next(name for name in tensors if "post_layernorm.bias" in name)]
    save_file(tensors, model / "model.safetensors", {"format": "pt"})
    assert "post_layernorm.bias" in engine.check(model)["error"]


@pytest.mark.parametrize(
    ("family", "change", "named"),
    [
        ("gemma3", {"do_pan_and_scan": True}, "do_pan_and_scan"),
        ("gemma3", {"size": {"width": 44, "height": 45}}, "height"),
        ("gemma3", None, "preprocessor_config.json"),
        ("idefics3", {"resample": 0}, "resample"),
        ("idefics3", {"max_image_size": {"longest_edge": 22}}, "longest_edge"),
        ("idefics3", {"image_std": [1, 0, 1]}, "image_std"),
    ],
)
def test_a_processor_that_we_lack_leaves_text_alone(models, requests, expected, tmp_path, family, change, named):
    model = shutil.copytree(models(family), tmp_path / "model")
    pictures = json.loads((model / "processor_config.json").read_text())["image_processor"]
    edit_json(model / "processor_config.json", image_processor=change and pictures | change)
    facts = engine.check(model)
    assert "attachments" not in facts
    assert named in facts["attachments_error"]
    shown, plain = engine.ask(model, [requests[0], requests[4]])
    assert "sees no pictures" in shown["error"]
    assert_equal([plain], expected(family)[4:5])
