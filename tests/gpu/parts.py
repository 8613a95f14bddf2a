"""The parts of the check. Each runs in processes of its own, for a limited time, and leaves figures for the report."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from gpu.pack import PACK, ROOT, unpack

PARTS = ["metrics", "parity", "worker", "text", "images"]  # The most important first.
WORK = ROOT / "build/gpu-check"
CORES = min(len(os.sched_getaffinity(0)), 16)
SECONDS_FOR_A_PART = 8 * 60 * 16 // CORES


class Check:
    def __init__(self, device: str, torch_folder: str, pytest_arguments: list[str]) -> None:
        self.device, self.torch_folder, self.pytest_arguments = device, torch_folder, pytest_arguments
        self.env = os.environ | {"PROMPTHERD_TEST_DEVICE": device, "PROMPTHERD_TEST_BUILD": str(WORK / "cmake")}
        self.prefix = Path(sys.prefix)
        self.figures = WORK / "figures"  # Of the part that runs.
        WORK.mkdir(parents=True, exist_ok=True)
        if PACK.exists():
            unpack(unpacked := WORK / "unpacked")
            self.prefix = unpacked / "libraries"
            self.env["PYTHONPATH"] += f":{unpacked / 'python'}"
            self.env["PROMPTHERD_TEST_BIN"] = str(unpacked / "programs/bin")

    def run(self, name: str) -> dict[str, Any]:
        print(f"=== {name}", flush=True)
        self.figures.unlink(missing_ok=True)
        start, record = time.monotonic(), {"passed": True}
        self._deadline = start + SECONDS_FOR_A_PART
        try:
            getattr(self, name)()
        except subprocess.CalledProcessError as error:
            record = {"passed": False, "error": f"it ended with status {error.returncode}, and has said why above"}
        except subprocess.TimeoutExpired:
            record = {"passed": False, "error": f"it was stopped after {SECONDS_FOR_A_PART} s"}
        except OSError as error:
            record = {"passed": False, "error": str(error)}
        if self.figures.exists():
            record["figures"] = read_junit(self.figures) if name == "parity" else json.loads(self.figures.read_text())
        return record | {"seconds": time.monotonic() - start}

    def call(self, *command: object) -> None:
        arguments = list(map(str, command))
        with subprocess.Popen(arguments, cwd=ROOT, env=self.env, start_new_session=True) as process:
            try:
                status = process.wait(self._deadline - time.monotonic())
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # An engine that is left would keep the GPU's memory.
        if status != 0:
            raise subprocess.CalledProcessError(status, arguments)

    def build(self) -> None:
        folder, stamp = WORK / "cmake", WORK / "torch"
        # CMake would go on using the libtorch that it found before.
        if not stamp.exists() or stamp.read_text() != self.torch_folder:
            shutil.rmtree(folder, ignore_errors=True)
        stamp.write_text(self.torch_folder)
        if shutil.which("ninja"):
            self.env.setdefault("CMAKE_GENERATOR", "Ninja")
        self.env.setdefault("CMAKE_BUILD_PARALLEL_LEVEL", str(CORES))
        given = self.env.get("PROMPTHERD_TEST_ENGINE")
        settings = [f"-DPROMPTHERD_{name}=OFF" for name in ["SERVER", "WORKER", "TESTS"]]
        settings += [f"-DPROMPTHERD_ENGINE={'OFF' if given else 'ON'}", f"-DLibtorch_ROOT={self.torch_folder}"]
        settings += [f"-DPROMPTHERD_PREBUILT_CRATES={WORK / 'unpacked/crates'}"] * PACK.exists()
        self.call("cmake", "--log-level=WARNING", "-B", folder, f"-DCMAKE_PREFIX_PATH={self.prefix}", *settings)
        self.call("cmake", "--build", folder)
        self.env["PROMPTHERD_TEST_ENGINE"] = str(Path(given or folder / "bin/promptherd-engine").resolve())
        self.call(self.env["PROMPTHERD_TEST_ENGINE"], "--version")

    def metrics(self) -> None:
        self.call(sys.executable, "-m", "gpu.metrics", WORK / "cmake/tests/read-gpu", self.figures)

    def parity(self) -> None:
        options = [f"--numprocesses={CORES}", "--dist=worksteal", "--tb=short", f"--junit-xml={self.figures}"]
        offline = ["-m", "not downloads"] * PACK.exists()
        self.call(sys.executable, "-m", "pytest", "tests/parity", *options, *offline, *self.pytest_arguments)

    def worker(self) -> None:
        if "PROMPTHERD_TEST_BIN" not in self.env:
            self.call(ROOT / "run", "build", "promptherd", "promptherd-worker")
        self.call(sys.executable, "-m", "gpu.worker", self.figures)

    def text(self) -> None:
        self.bench("gpu_text")

    def images(self) -> None:
        self.bench("gpu_images")

    def bench(self, name: str) -> None:
        self.call(sys.executable, "-m", "bench", name, "--device", self.device, "--rounds=1", "--report", self.figures)


def read_junit(file: Path) -> dict[str, Any]:
    cases = ElementTree.parse(file).findall(".//testcase")
    faults = {
        f"{case.get('classname')}::{case.get('name')}": fault.get("message")
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    }
    return {"tests": len(cases), "failed": faults}
