"""Campaigns that draw images, with tiny random pipelines."""

import json
import shutil

import diffusers
import pytest
from PIL import Image

from harness import read_lines
from parity import loras
from parity.checkpoints import edit_json
from parity.images import LIMIT, distance, draw_reference, load_reference, make_picture, request
from parity.pipelines import make_flux, make_pipeline, make_tiny_sdxl, make_vae


@pytest.fixture(scope="module")
def sdxl(tmp_path_factory):
    return make_tiny_sdxl(tmp_path_factory.mktemp("sdxl"))


@pytest.fixture(scope="module")
def sd15(tmp_path_factory):
    folder = make_pipeline(tmp_path_factory.mktemp("sd15"), "sd-1.5")
    edit_json(folder / "model_index.json", safety_checker=["stable_diffusion", "StableDiffusionSafetyChecker"])
    return folder


def test_a_run_with_a_lora_and_a_vae_leaves_diffusers_images_in_input_order(served, sdxl):
    vae = make_vae(scaling_factor=0.3)
    vae.save_pretrained(served.folder / "my vae")
    reference = load_reference(sdxl, vae=vae)
    lora = loras.make_lora(reference, layers="attn")
    path, factor = loras.save_kohya(served.folder, lora)
    loras.merge(reference, lora, 0.5 * factor)
    requests = [request(f"{count} cats", 40 + count) for count in range(12)]
    requests[3]["params"] |= {"width": 72, "height": 48, "sampler": "euler_a"}
    served.write(
        "cats.jsonl", "\n".join(json.dumps({key: each[key] for key in ["prompt", "params"]}) for each in requests)
    )
    settings = ["--set", f"lora=./{path.name}", "--set", "lora_scale=.5", "--set", "vae=my vae/", "--seed", 40]
    served.cli("run", "cats.jsonl", "--model", sdxl, "--set", "dtype=fp32", *settings, "--out", "out")

    files = sorted((served.folder / "out").glob("*.png"))
    assert [result["files"] for result in read_lines(served.folder / "out/results.jsonl")] == [[f.name] for f in files]
    for file, each in zip(files, requests, strict=True):
        assert distance(Image.open(file), draw_reference(reference, each)) <= LIMIT
        assert file.stat().st_nlink == 2
    assert "VAE: my vae, Lora: kohya.safetensors, Lora scale: 0.5" in Image.open(files[0]).info["parameters"]
    params = served.get("/campaigns/c1")["params"]
    assert (params["lora"], params["vae"]) == (str(path), str(served.folder / "my vae"))


def test_the_safety_checker_is_mentioned_once_and_cut_prompts_are_summed_up(served, sd15):
    served.write("prompts.txt", "\n".join(["a " * 80, "a cat", "a " * 95]))
    command = ["run", "prompts.txt", "--model", sd15, "--set", "steps=1", "--set", "negative_prompt=" + "a " * 76]
    command += ["--set", "long_prompts=cut"]
    first, again = (served.cli(*command, "--out", "out").stderr for _ in range(2))

    assert (first.count("safety checker"), again.count("safety checker")) == (1, 0)
    assert "2 prompts did not fit the model's text encoder: it dropped 25 tokens in all, and at most 20" in first
    assert "3 negative prompts did not fit" in first


def test_long_prompts_are_read_whole_and_an_update_draws_only_those_again(served, sdxl):
    served.write("prompts.txt", "\n".join(["a cat", "a cat " * 50 + "x y z"]))
    command = ["run", "prompts.txt", "--model", sdxl, "--set", "steps=2", "--out", "out"]

    def run(*options):
        served.cli(*command, *options)
        results = read_lines(served.folder / "out/results.jsonl")
        return [result["flags"] for result in results], Image.open(
            served.folder / "out" / results[1]["files"][0]
        ).copy()

    cut_flags, cut = run("--set", "long_prompts=cut")
    flags, whole = run("--update")
    assert (cut_flags, flags) == ([[], ["input_cut"]], [[], []])
    assert served.get("/campaigns/c2")["updated"]["kept"] == 1
    assert distance(cut, whole) > LIMIT


def test_a_turbo_model_takes_one_step_and_a_column_with_a_new_name_stays_data(served, tmp_path):
    served.write("prompts.csv", "prompt,strength\na cat,mighty\n")
    served.cli("run", "prompts.csv", "--model", make_pipeline(tmp_path / "turbo", "sd-turbo"), "--out", "out")
    (result,) = read_lines(served.folder / "out/results.jsonl")
    assert (result["meta"]["steps"], result["meta"]["guidance"], result["params"]) == (1, 0, {})


def test_flux_draws_from_an_attached_picture_at_its_size(served):
    model = make_flux(served.folder / "flux", "schnell")
    path, picture = make_picture(served.folder, 96, 48)
    served.write("rows.csv", f"prompt,picture,seed\na cat,{path.name},7\n")
    options = ["--model", model, "--set", "dtype=fp32", "--set", "strength=0.5", "--out", "out"]
    assert "'strength' is for a prompt with a picture" in served.refusal("run", "rows.csv", *options)
    served.cli("run", "rows.csv", "--attach", "picture", *options)

    reference = load_reference(model, diffusers.FluxImg2ImgPipeline)
    expected = draw_reference(reference, request(steps=4, strength=0.5, width=96, height=48), image=picture)
    (result,) = read_lines(served.folder / "out/results.jsonl")
    assert distance(Image.open(served.folder / "out" / result["files"][0]), expected) <= LIMIT


def test_what_can_be_known_is_refused_at_submission(served, sdxl, sd15):
    def refusal(model=sdxl, prompts=("a",), **params):
        body = {"model": str(model), "prompts": prompts, "params": params, "cwd": str(served.folder)}
        response = served.request("POST", "/campaigns", json=body)
        assert response.status_code == 400
        return response.json()["detail"]

    path, _ = loras.save_kohya(served.folder, loras.make_lora(load_reference(sdxl), layers="attn"))
    assert "multiple of 8, not 100. Use 96 or 104" in refusal(width=100)
    assert "prompts[1]: the parameter 'height'" in refusal(prompts=["a", {"prompt": "b", "params": {"height": 63}}])
    assert "'steps'" in refusal(steps=0)
    assert "Did you mean 'dpmpp_2m'?" in refusal(sampler="dpm++_2m")
    assert "Did you mean 'jpeg'?" in refusal(format="jpg")
    assert "cannot fit 1000 steps" in refusal(sampler="ddim", steps=1000)
    assert "for another model" in refusal(sd15, lora=path.name)
    assert "does not exist" in refusal(lora="absent.safetensors")
    assert "a prompt cannot set 'lora'" in refusal(prompts=[{"prompt": "a", "params": {"lora": path.name}}])
    assert "single file" in refusal(vae=path.name)
    assert "from_single_file()" in refusal(path)
    assert (served.items("/campaigns"), served.items("/jobs")) == ([], [])


def test_a_model_a_lora_and_a_vae_are_found_by_their_hub_names(herd, sdxl):
    commit = "c0" * 20

    def snapshot(name):
        repository = herd.folder / "hub" / f"models--org--{name}"
        (repository / "refs").mkdir(parents=True)
        (repository / "refs/main").write_text(commit)
        (repository / "snapshots" / commit).mkdir(parents=True)
        return repository / "snapshots" / commit

    model = shutil.copytree(sdxl, snapshot("xl"), dirs_exist_ok=True)
    (model / "vae/diffusion_pytorch_model.safetensors").unlink()
    vae = shutil.copytree(sdxl / "vae", snapshot("vae"), dirs_exist_ok=True)
    lora, _ = loras.save_kohya(snapshot("styles"), loras.make_lora(load_reference(sdxl), layers="attn"))
    shutil.copy(lora, lora.with_name("other.safetensors"))
    herd.env |= {"HF_HUB_CACHE": str(herd.folder / "hub"), "HF_HUB_OFFLINE": "1"}
    herd.serve()
    herd.write("prompts.txt", "a cat")
    settings = ["--set", f"lora=org/styles/{lora.name}@{commit}", "--set", "vae=org/vae", "--set", "steps=1"]
    herd.cli("run", "prompts.txt", "--model", "org/xl", *settings, "--out", "out")

    assert herd.get("/campaigns/c1")["params"] == {"lora": str(lora), "vae": str(vae), "steps": 1}
    (file,) = (herd.folder / "out").glob("*.png")
    assert f"Model: org/xl, Model revision: {commit}" in Image.open(file).info["parameters"]
