"""chunk_job MODEL FILE is one job of the qsub loop. It draws the requests in FILE, and loads the model for each."""

import json
import sys
from pathlib import Path

from bench.peers.diffusers_images import draw, load

if __name__ == "__main__":
    for request in json.loads(Path(sys.argv[2]).read_text()):
        draw(load(sys.argv[1]), [request], Path.cwd())
