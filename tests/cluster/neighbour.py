"""What another user of the host does in the tests, on the loopback ports of the tests' own servers.

neighbour.py listen PORT    takes a freed port, prints each request, and answers a worker with a lease
neighbour.py call           makes the request {method, url, headers, json} of standard input, and prints the reply
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests


class Impostor(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode(errors="replace")
        print(json.dumps(f"{self.path} {self.headers} {body}"), flush=True)
        engine = {"key": "theirs", "command": "touch obeyed", "folder": sys.argv[3], "config": {}}
        lease = {"id": 999, "campaign": 9, "engine": engine, "params": {}, "prompts": [{"index": 0, "text": "a"}]}
        reply = json.dumps({"worker": 1, "leases": [lease], "heartbeat_ms": 200, "proof": "0" * 64}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = answer


if sys.argv[1] == "listen":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Impostor)
    print("listening", flush=True)
    server.serve_forever()
else:
    with requests.Session() as session:
        session.trust_env = False
        response = session.request(**json.load(sys.stdin), timeout=60, verify=False)
    print(json.dumps([response.status_code, response.content.decode(errors="replace"), dict(response.headers)]))
