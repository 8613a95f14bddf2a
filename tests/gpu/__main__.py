"""Builds the engine against the PyTorch that python3 imports, and checks it and the worker on a GPU.

It needs CMake and GCC 11 or later, but no nvcc and no root. The other libraries come from the project's environment,
as in `./run --cuda exec scripts/gpu-check`. For a machine without that, first make a folder that holds them:

  ./run exec scripts/gpu-check --pack DIR     on a machine with a network
  DIR/scripts/gpu-check                       on the one with the GPU, PyTorch, transformers 5 and sentence-transformers

The speed parts keep 24 GB of random weights in $PROMPTHERD_CACHE (~/.cache/promptherd), and need a GPU with 24 GB.
PYTHON and CXX choose the tools. With --speed-only, PROMPTHERD_TEST_ENGINE may name an engine, and none is built.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from gpu import pack
from gpu.parts import PARTS, WORK, Check


def parse_options() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check",
        description=__doc__,
        epilog="Other arguments go to pytest.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--pack", type=Path, metavar="DIR", help="gather the check and all that it needs, and stop")
    what.add_argument("--part", action="append", dest="parts", choices=PARTS, help="run this one; repeat it")
    what.add_argument("--build-only", action="store_const", dest="parts", const=[], help="needs no GPU")
    what.add_argument("--speed-only", action="store_const", dest="parts", const=["text", "images"])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cuda", help="cpu rehearses with tiny models")
    parser.add_argument("--report", type=Path, default=WORK / "report.json", metavar="FILE", help="%(default)s")
    options, others = parser.parse_known_args()
    if options.parts is None:
        options.parts = [name for name in PARTS if name != "metrics" or options.device == "cuda"]
    if "parity" in options.parts:
        os.environ.pop("PROMPTHERD_TEST_ENGINE", None)  # The tests need more of a build than the engine.
    if others and (options.pack or "parity" not in options.parts):
        parser.error(f"'{others[0]}' is no option of this command, and no tests are run that could take it.")
    return options, others


def describe_machine(needs_gpu: bool) -> dict[str, object]:
    try:
        import torch
    except ImportError:
        sys.exit(f"gpu-check: {sys.executable} cannot import torch. Install PyTorch, or set PYTHON to one that has it.")
    if needs_gpu and not torch.cuda.is_available():
        sys.exit("gpu-check: this PyTorch sees no GPU. Run it in a job that has one, or pass --device cpu.")
    return {
        "gpu": torch.cuda.get_device_name() if needs_gpu else None,
        "cores": len(os.sched_getaffinity(0)),
        "torch": torch.__version__,
        "torch_folder": torch.__path__[0],
    }


def main() -> int:
    options, pytest_arguments = parse_options()
    if options.pack:
        pack.gather(options.pack.resolve())
        return 0
    machine = describe_machine(options.device == "cuda" and bool(options.parts))
    check = Check(options.device, str(machine["torch_folder"]), pytest_arguments)
    report_file, records = options.report.resolve(), {}
    report_file.parent.mkdir(parents=True, exist_ok=True)
    # A job with a GPU may have queued for hours, so one failure does not cost it the other parts.
    for name in ["build", *options.parts]:
        records[name] = check.run(name)
        report_file.write_text(json.dumps({"machine": machine, "device": options.device, "parts": records}, indent=1))
        if not records["build"]["passed"]:
            break
    print()
    for name, record in records.items():
        print(f"{name:8}{record['seconds']:5.0f} s  {'passed' if record['passed'] else 'FAILED: ' + record['error']}")
    print(f"The report is in {report_file}.")
    return int(not all(record["passed"] for record in records.values()))


if __name__ == "__main__":
    sys.exit(main())
