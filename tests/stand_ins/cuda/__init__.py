"""A stand-in for CUDA, with which the engine takes a GPU's way on the CPU, through its real call sites.

The library is preloaded. It is the driver and NVRTC, and runs our kernels' own source, thread by thread. It has the one
operator that libtorch implements only for CUDA. It proves nothing about speed, the PTX, or the recording of a graph.
"""

import json
import os
from pathlib import Path

BUILD = Path(os.environ.get("PROMPTHERD_TEST_BUILD") or Path(__file__).parents[3] / "build")
LIBRARY = BUILD / "tests/libstand_in_cuda.so"


def variables(**settings):
    """The environment of a program that is to meet the stand-in. The settings are:

    capability  such as 70 for a V100; 90 by default
    broken      the name of a kernel that is to do nothing
    memory      the most bytes that tensors may have together
    shortage    the message of the error for more; by default libtorch's own class of error is thrown
    trace       a file for the events, which read_trace() gives back
    """
    own = json.dumps(settings, default=str)
    return {"LD_PRELOAD": str(LIBRARY), "PROMPTHERD_PATHS": "rehearsed", "STAND_IN_CUDA": own}


def read_trace(path):
    """Pairs: ("operator", name) for each that the engine calls itself, ("kernel", name) for each of ours,
    ("wait", name) where the host would wait for the GPU, and ("peak", bytes) whenever tensors take more than ever."""
    return [tuple(line.split(" ", 1)) for line in Path(path).read_text().splitlines()]
