"""A Hub whose every model stalls halfway through its first file, until the file `gate` exists, and is then refused.

python slow_hub.py GATE prints its address, and serves until it is ended.
"""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

SIZE = 2000
FILES = [
    {"type": "file", "path": name, "size": SIZE, "oid": digit * 40}
    for name, digit in (("config.json", "1"), ("tokenizer.json", "2"), ("model.safetensors", "3"))
]


class Hub(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        gate = Path(sys.argv[1])
        if "/resolve/" not in self.path:
            listing = json.dumps(FILES if "/tree/" in self.path else {"sha": "a" * 40}).encode()
            self.begin(len(listing), listing)
        elif gate.exists():
            self.send_error(404)
        else:
            self.begin(SIZE, b" " * (SIZE // 2))
            while not gate.exists():
                time.sleep(0.05)

    def begin(self, size: int, content: bytes) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(size))
        self.end_headers()
        self.wfile.write(content)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
