"""The archives of ./run package, unpacked at a path with a space and used by an ordinary user."""

import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from PIL import Image

from cluster.installed import CHECKOUT, HIDDEN, blinkered_jobs, use_installed, write_blinkers
from cluster.schedulers import HTCondor, Slurm
from harness import ROOT, read_lines
from parity.pipelines import make_tiny_sdxl

FOLDER = ROOT / "work" / "un packed"


@pytest.fixture(scope="module")
def trees():
    """The small archive alone, and both in one folder."""
    packages = FOLDER / "packages"
    subprocess.run([CHECKOUT / "scripts/package", CHECKOUT / "build", packages], check=True)
    subprocess.run("sha256sum --check *.sha256", shell=True, cwd=packages, check=True)
    small, engine = sorted(packages.glob("*.tar.gz"))
    found = []
    for name, archives in {"small": [small], "both": [small, engine]}.items():
        (FOLDER / name).mkdir()
        for archive in archives:
            subprocess.run(["tar", "-xzf", archive, "-C", FOLDER / name], check=True)
        [tree] = (FOLDER / name).iterdir()
        found.append(tree)
    yield found
    shutil.rmtree(FOLDER)


def elf_files(tree):
    def is_elf(path):
        with path.open("rb") as file:
            return file.read(4) == b"\x7fELF"

    return [path for path in tree.rglob("*") if path.is_file() and is_elf(path)]


def glibc_floor(tree):
    listing = subprocess.check_output(["readelf", "--version-info", "--wide", *elf_files(tree)], text=True)
    # One that is no number, such as GLIBC_ABI_DT_RELR, fails here.
    return max(tuple(map(int, name.split("."))) for name in re.findall(r"Name: GLIBC_(\S+)", listing))


def draw(herd, *more):
    for file in make_tiny_sdxl(herd.folder / "sdxl").rglob("*"):
        shutil.chown(file, herd.user)
    herd.write("cats.txt", "a cat\na dog")
    herd.cli("run", "cats.txt", "--model", "sdxl", "--set", "steps=2", "--out", "cats", *more)
    files = [herd.folder / "cats" / result["files"][0] for result in read_lines(herd.folder / "cats/results.jsonl")]
    assert len({Image.open(file).tobytes() for file in files}) == 2


def test_the_small_archive_needs_no_glibc_after_2_17(trees):
    small, both = trees
    assert {"promptherd", "promptherd-worker", "libstdc++.so.6"} <= {path.name for path in elf_files(small)}
    assert glibc_floor(small) <= (2, 17)
    assert not list(small.glob("lib/*torch*"))
    assert glibc_floor(both) <= ((2, 28) if (both / "lib/libtorch_cuda.so").exists() else (2, 17))


def test_nothing_looks_for_files_where_it_was_built(trees):
    files = elf_files(trees[1])
    # Assertions name the headers that they stand in.
    search = ["grep", "-lP", rf"\Q{sys.prefix}\E(?!/include/)", *files]
    found = subprocess.run(search, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"})
    assert (found.returncode, found.stdout) == (1, "")
    listing = subprocess.check_output(["readelf", "--dynamic", *files], text=True)
    folders = {folder for path in re.findall(r"Library r\w*path: \[(.*)\]", listing) for folder in path.split(":")}
    assert {folder.split("/")[0] for folder in folders} == {"$ORIGIN"}


def test_the_engine_brings_the_kernels_for_other_processors(trees):
    carried = {path.name.split(".")[0] for path in (trees[1] / "lib").iterdir()}
    assert {f"libmkl_{kind}{cpu}" for kind in ("", "vml_") for cpu in ("def", "mc3", "avx2", "avx512")} <= carried


def test_all_that_is_carried_has_its_notice(trees):
    shared = trees[1] / "share/promptherd"
    assert (shared / "LICENSE").read_text().startswith("MIT License")
    notices = "".join((shared / f"NOTICES-{part}.txt").read_text() for part in ("server", "engine"))
    listed = {name for line in re.findall("^Carried: (lib/.*)", notices, re.M) for name in line.split(", ")}
    assert listed == {f"lib/{path.name}" for path in (trees[1] / "lib").iterdir()}
    for words in ("Intel Simplified Software License", "Daniel Stenberg", "SIL OPEN FONT LICENSE", "Niels Lohmann"):
        assert words in notices
    assert re.search(r"^parquet [\d.]+ \(Rust crate\)\nLicence: Apache-2.0$", notices, re.M)


def test_text_images_and_the_dashboard_through_slurm(herd, trees):
    use_installed(herd, trees[1])
    Slurm(herd).configure("max_jobs = 1\n" + blinkered_jobs(herd.program[0]))
    herd.serve()
    herd.write("prompts.txt", "The capital of France is")
    settings = ("--set", "max_tokens=24", "--set", "temperature=0", "--set", "raw=true")
    herd.cli("run", "prompts.txt", "--model", os.environ["TEST_MODEL"], *settings, "--out", "answers")
    assert len(read_lines(herd.folder / "answers/results.jsonl")[0]["text"].split()) > 5
    draw(herd, "--set", "format=webp")
    assert all(job["pool"] == "gpu" and job["scheduler_id"].isdigit() for job in herd.items("/jobs"))

    page = herd.session.get(herd.record["url"], timeout=60).text
    script = re.search(r'src="\.(/assets/[^"]+\.js)"', page)[1]
    assert len(herd.session.get(herd.record["url"] + script, timeout=60).content) > 100_000


def test_the_programs_travel_from_the_archive_to_a_node_that_does_not_see_it(herd, trees):
    use_installed(herd, trees[1])
    blinkers = write_blinkers(herd, "node", [*HIDDEN, ROOT / "work"])
    HTCondor(herd).configure("shared_filesystem = false\nmax_jobs = 1\n" + blinkered_jobs(blinkers))
    draw(herd)


def test_the_small_archive_alone_runs_a_command_and_says_what_a_model_needs(herd, trees):
    use_installed(herd, trees[0])
    assert "libtorch: none" in herd.cli("--version").stdout
    (herd.folder / "windows.txt").write_bytes("кот".encode("cp1251"))
    script = ("--script", 'cp "$INPUT_PROMPT_FILE" 0', "--outputs", "{n}")
    herd.cli("run", "windows.txt", "--encoding", "cp1251", *script, "--out", "out")
    assert [(one["prompt"], one["state"]) for one in read_lines(herd.folder / "out/results.jsonl")] == [("кот", "done")]
    refusal = herd.refusal("run", "windows.txt", "--model", os.environ["TEST_MODEL"], "--out", "other")
    assert "promptherd-engine is missing" in refusal


def test_downloads_trust_the_systems_certificates_and_no_others(herd, trees):
    certificate, key = herd.folder / "hub.pem", herd.folder / "hub.key"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    asked = []

    class Hub(SimpleHTTPRequestHandler):
        def send_head(self):
            asked.append(self.path)
            self.send_error(404)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        hub.socket = context.wrap_socket(hub.socket, server_side=True)
        threading.Thread(target=hub.serve_forever, args=(0.05,), daemon=True).start()
        herd.env = {name: herd.env[name] for name in ("PATH", "HOME")}
        herd.env |= {"HF_ENDPOINT": f"https://127.0.0.1:{hub.server_port}", "HF_HOME": str(herd.folder / "hf")}
        use_installed(herd, trees[0])
        assert "certificate" in herd.refusal("pull", "some/model")
        assert asked == []
        use_installed(herd, trees[0], "mount --bind hub.pem /etc/ssl/certs/ca-certificates.crt")
        herd.refusal("pull", "some/model")
        assert "some/model" in asked[0]
        hub.shutdown()
