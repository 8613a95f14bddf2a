"""What comes back for each prompt: its file, its caption, its `meta`, or its own error."""

import numpy as np
from safetensors.torch import load_file, save_file

from parity import engine
from parity.images import assert_match, draw, request
from parity.pipelines import vocabulary_and_merges


def caption_of(image):
    if image.format == "PNG":
        return image.info["parameters"]
    comment = image.getexif().get_ifd(0x8769)[0x9286]
    assert comment.startswith(b"UNICODE\0")
    return comment[8:].decode("utf-16-be")


def test_each_format_holds_the_image_and_its_parameters(pipelines):
    params = {"negative_prompt": "dogs", "sampler": "dpmpp_2m_karras", "guidance": 4, "width": 72}
    cases = [(prompt, name) for prompt in ["a cat", "é 猫 🙂,\ntwo lines"] for name in ["png", "jpeg", "webp"]]
    requests = [request(prompt, 5, format=name, **params) for prompt, name in cases]
    replies = draw(pipelines("sdxl"), requests, {"model_name": "org/cats:2", "revision": "abc123"})

    for (prompt, name), reply in zip(cases, replies, strict=True):
        image = reply["image"]
        assert (image.format, image.size, image.mode) == (name.upper(), (72, 64), "RGB")
        assert reply["files"] == ["image." + name.replace("jpeg", "jpg")]
        assert caption_of(image).startswith(
            f"{prompt}\nNegative prompt: dogs\nSteps: 3, Sampler: DPM++ 2M, Schedule type: Karras, CFG scale: 4, "
            'Seed: 5, Size: 72x64, Model: "org/cats:2", Model revision: abc123, '
        )
    # The lossy formats halve the resolution of colour, which a random image has much of.
    exact, *lossy = (np.asarray(reply["image"].convert("L"), dtype=int) for reply in replies[:3])
    assert max(np.abs(exact - other).mean() for other in lossy) < 4


def test_a_long_prompt_is_counted_and_still_fits_its_file(pipelines):
    prompts = ["a " * 75, "a " * 76, "a\0" + "a " * 50_000]
    requests = [request(prompt, format="jpeg") for prompt in prompts] + [request(negative_prompt="a " * 80)]
    replies = draw(pipelines("sd-1.5"), requests)
    assert [reply["meta"]["dropped_tokens"] for reply in replies] == [0, 1, 50_002 - 75, 0]
    assert replies[3]["meta"]["dropped_negative_tokens"] == 5
    assert "...\nSteps: 3, Sampler: PLMS" in caption_of(replies[2]["image"])


def test_a_bad_prompt_costs_no_other_in_its_batch(sdxl):
    weights = sdxl / "text_encoder/model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in load_file(weights).items()}
    tensors["embeddings.token_embedding.weight"][vocabulary_and_merges()[0]["~</w>"]] = float("nan")
    save_file(tensors, weights)
    bad = {
        "not finite": request("a cat ~"),
        "multiple of 8": request(width=60),
        "'steps'": request(steps=0),
        "Did you mean 'euler'?": request(sampler="euller"),
        "'format'": request(format="gif"),
        "cannot fit 1000 steps": request(sampler="ddim", steps=1000),
        "cannot open": request() | {"dir": str(sdxl / "absent")},
    }
    first, *refused, last = draw(sdxl, [request(), *bad.values(), request(seed=8)])

    for message, reply in zip(bad, refused, strict=True):
        assert message in reply["error"]
    assert_match([first, last], [reply["image"] for reply in draw(sdxl, [request(), request(seed=8)], batch_size=1)])


def test_the_batch_follows_the_campaigns_size(pipelines):
    def capacity(**params):
        return engine.run(env=engine.environment(pipelines("sdxl"), device="cpu", params=params))[1][0]["capacity"]

    assert [capacity(), capacity(width=1024, height=1024), capacity(batch_size=3)] == [16, 2, 6]
