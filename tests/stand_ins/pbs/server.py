"""A stand-in for OpenPBS's server and scheduler: `server.py FOLDER`, as root. tests/testbed/README.md describes it."""

import contextlib
import json
import pwd
import signal
import socket
import struct
import sys
from pathlib import Path

from scheduling import HOST, NODES, QUEUES, Cluster
from submission import Refusal, make_job, parse

UNKNOWN_JOB, FINISHED_JOB = 15001, 15139


def record(heading, attributes):
    """qstat breaks lines anywhere, and goes on after a tab."""
    lines = [heading]
    for key, value in attributes.items():
        text = f"    {key} = {value}"
        lines += [text[:79], *(f"\t{text[start : start + 71]}" for start in range(79, len(text), 71))]
    return "\n".join(lines) + "\n\n"


class Call:
    """One run of a command. It refuses the options that it does not act on."""

    def __init__(self, cluster, user, call):
        self.cluster, self.user, self.call = cluster, user, call
        self.output, self.error, self.code = "", "", 0

    def reply(self):
        try:
            getattr(self, self.call["command"])(self.call["arguments"])
        except Refusal as refusal:
            self.fail(*refusal.args)
        return [self.output, self.error, self.code % 256]

    def fail(self, message, code):
        self.error += f"{self.call['command']}: {message}\n"
        self.code = code

    def find(self, name):
        job = self.cluster.jobs.get(name)
        if job and (job["shown"]["job_state"] != "F" or self.cluster.setting("history", True)):
            return job
        return self.fail(f"Unknown Job Id {name}", UNKNOWN_JOB)

    def qsub(self, _):
        name = f"{len(self.cluster.jobs) + 1}.{HOST}"
        self.cluster.jobs[name] = make_job(self.call, self.user)
        self.output = name + "\n"

    def qstat(self, arguments):
        options, names = parse(arguments, "BfQx", operands=True)
        options = dict(options)
        if "-Q" in options:
            for name, limits in QUEUES.items():
                attributes = {"queue_type": "Execution", **limits, "enabled": True, "started": True}
                self.output += record(f"Queue: {name}", attributes)
        elif "-B" in options:
            self.output = record(f"Server: {HOST}", {"server_state": "Active", "default_queue": "gpu"})
        elif "-x" in options and not self.cluster.setting("history", True):
            self.fail("PBS is not configured to maintain job history", 0)
        else:
            for name in names or self.cluster.in_state("QHRF" if "-x" in options else "QHR"):
                self.show_job(name, options)

    def show_job(self, name, options):
        if not (job := self.find(name)):
            return
        shown = dict(job["shown"])
        if self.user not in (job["owner"], "root"):
            del shown["Variable_List"]
        if shown["job_state"] == "F" and "-x" not in options:
            self.fail(f"{name} Job has finished, use -x or -H to obtain historical job information", FINISHED_JOB)
        elif "-f" in options:
            self.output += record(f"Job Id: {name}", shown)
        else:
            self.output += f"{name:17} {shown['Job_Name']:16.16} {job['owner']:16.16} {shown['job_state']}\n"

    def qselect(self, arguments):
        options = dict(parse(arguments, "N:q:s:u:")[0])
        for name, job in self.cluster.in_state(options.get("-s", "QHR")).items():
            has = {"-N": job["shown"]["Job_Name"], "-u": job["owner"], "-q": f"@{HOST}"}
            if all(options.get(option, value) == value for option, value in has.items()):
                self.output += name + "\n"

    def qdel(self, arguments):
        for name in parse(arguments, "", operands=True)[1]:
            if not (job := self.find(name)):
                continue
            if self.user not in (job["owner"], "root"):
                self.fail(f"Unauthorized Request  {name}", 15007)
            elif job["shown"]["job_state"] == "F":
                self.fail(f"Job has finished {name}", FINISHED_JOB)
            else:
                self.cluster.delete(name)

    def pbsnodes(self, arguments):
        parse(arguments, "avs:")
        for name, has in NODES.items():
            available = {f"resources_available.{key}": value for key, value in has.items() if key != "queue"}
            attributes = {
                "Mom": name,
                "state": "free",
                "resources_available.host": name,
                **available,
                "queue": has["queue"],
            }
            self.output += "".join(
                [name + "\n", *(f"     {key} = {value}\n" for key, value in attributes.items()), "\n"]
            )

    def pbs_rstat(self, _):
        """There are no reservations."""


def answer(cluster, client):
    _, uid, _ = struct.unpack("3i", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if line := client.makefile().readline():
        call = json.loads(line)
        reply = Call(cluster, pwd.getpwuid(uid).pw_name, call).reply()
        client.sendall(json.dumps(reply).encode())


def serve(folder):
    cluster = Cluster(folder)
    stopping = []
    signal.signal(signal.SIGTERM, lambda *_: stopping.append(True))
    (folder / "socket").unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        (folder / "socket").chmod(0o666)
        listener.listen(128)
        listener.settimeout(0.1)
        while not stopping:
            # Nobody called, or the caller has given up.
            with contextlib.suppress(TimeoutError, ConnectionError), listener.accept()[0] as client:
                answer(cluster, client)
            cluster.cycle()
    cluster.save()


serve(Path(sys.argv[1]))
