"""A stand-in for the Hugging Face Hub, on loopback. A data set's name starts with "datasets/"."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

ROUTE = re.compile(r"(?:/api/models|/api)?/(.+?)/(revision|tree|resolve)/([^/]+)/?(.*)")


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if refusal := self.server.refuse(self.headers):
            self.server.refused.append(self.path)
            self.send_response(refusal[0])
            for name, value in (refusal[1] | {"Content-Length": "0"}).items():
                self.send_header(name, value)
            self.end_headers()
            return
        content = self.server.answer(urlsplit(self.path).path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(as_bytes(content or ""))))
        self.end_headers()
        self.wfile.write(as_bytes(content or ""))

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, repositories):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.heads = {}, {}
        self.requests, self.downloads, self.refused = [], [], []
        self.refuse = lambda _: None  # From a request's headers to the status and headers of a refusal.
        for name, files in repositories.items():
            self.publish(name, files)

    def publish(self, name, files, branch="main"):
        """Makes these files a branch of the repository, and returns the commit."""
        commit = self.heads[name, branch] = hashlib.sha1(repr(files).encode()).hexdigest()
        self.commits[name, commit] = files
        return commit

    def answer(self, path):
        self.requests.append(path)
        name, action, revision, file = map(unquote, ROUTE.fullmatch(path).groups())
        # Only a look-up may name a branch, so that all files are of one commit.
        commit = self.heads.get((name, revision), revision) if action == "revision" else revision
        if (files := self.commits.get((name, commit))) is None:
            return None
        if action == "revision":
            return json.dumps({"sha": commit})
        if action == "tree":
            return json.dumps([self.entry(*item) for item in files.items()])
        self.downloads.append(file)
        return files.get(file)

    @staticmethod
    def entry(path, content):
        return {
            "type": "file",
            "path": path,
            "size": len(as_bytes(content)),
            "lfs": {"oid": hashlib.sha256(as_bytes(content)).hexdigest()},
        }


@contextlib.contextmanager
def serve_hub(repositories):
    with Hub(repositories) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        hub.shutdown()
