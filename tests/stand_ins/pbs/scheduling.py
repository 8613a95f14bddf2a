"""The site's queues and nodes, its jobs, and the scheduling cycle."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

HOST = "localhost"
QUEUES = {
    "gpu": {"resources_max.walltime": "48:00:00"},
    "repair": {},
}
# A job fails to start on the node `faulty`, each time.
NODES = {
    HOST: {"queue": "gpu", "ncpus": "16", "mem": "67108864kb", "ngpus": "4", "gpu_type": "pretend"},
    "faulty": {"queue": "repair", "ncpus": "16", "mem": "67108864kb"},
}
CONSUMABLE = ("ncpus", "mem", "ngpus")


def clock(seconds):
    return f"{int(seconds) // 3600:02}:{int(seconds) // 60 % 60:02}:{int(seconds) % 60:02}"


def seconds_in(text):
    return sum(int(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def amount(text):
    number, prefix = re.fullmatch(r"(\d+)([kmgt]?)b?", text.lower()).groups()
    return int(number) * 1024 ** ("", "k", "m", "g", "t").index(prefix)


class Cluster:
    """A job is a dictionary: `shown` is what qstat prints, and `chunk` what it needs of a node."""

    def __init__(self, folder):
        self.folder, self.spool = folder, folder / "spool"
        self.state = self.spool / "jobs.json"
        self.jobs = json.loads(self.state.read_text()) if self.state.exists() else {}
        self.moms = []

    def setting(self, key, default):
        """From site.json, which a test may write: `history`, and `gap`, the seconds until a downtime."""
        path = self.folder / "site.json"
        return json.loads(path.read_text()).get(key, default) if path.exists() else default

    def save(self):
        self.state.write_text(json.dumps(self.jobs))

    def in_state(self, states):
        return {name: job for name, job in self.jobs.items() if job["shown"]["job_state"] in states}

    def delete(self, name):
        shown = self.jobs[name]["shown"]
        if shown["job_state"] == "R":
            (self.spool / f"{name}.delete").touch()
        else:
            shown |= {"job_state": "F", "substate": 91}

    def cycle(self):
        self.moms = [mom for mom in self.moms if mom.poll() is None]
        for name, job in self.in_state("R").items():
            if (self.spool / f"{name}.end").exists():
                self.finish(name, job["shown"])
        for name, job in self.in_state("Q").items():
            node = next(node for node, has in NODES.items() if has["queue"] == job["shown"]["queue"])
            if reason := self.obstacle(job, NODES[node]):
                job["shown"]["comment"] = reason
            elif node == "faulty":
                comment = "job held, too many failed attempts to run"
                job["shown"] |= {"job_state": "H", "Hold_Types": "s", "comment": comment, "Exit_status": -3}
            else:
                self.run(name, job)

    def obstacle(self, job, node):
        for key, wanted in job["chunk"].items():
            lack = f"Insufficient amount of resource: {key}"
            if key not in CONSUMABLE:
                if wanted != node.get(key):
                    return f"Can Never Run: {lack} ({wanted} != {node.get(key, '')})"
                continue
            total = node.get(key, "0")
            if amount(wanted) > amount(total):
                return f"Can Never Run: {lack} (R: {wanted} A: {total} T: {total})"
            taken = sum(amount(other["chunk"].get(key, "0")) for other in self.in_state("R").values())
            if amount(wanted) + taken > amount(total):
                return f"Not Running: {lack} "
        if job["least_time"] > self.setting("gap", job["least_time"]):
            return "Not Running: Job would cross dedicated time boundary"
        return None

    def run(self, name, job):
        taken = {gpu for other in self.in_state("R").values() for gpu in other["gpus"]}
        free = [gpu for gpu in range(int(NODES[HOST]["ngpus"])) if gpu not in taken]
        job["gpus"] = free[: int(job["chunk"].get("ngpus", 0))]
        walltime = min(job["most_time"], self.setting("gap", job["most_time"]))
        vnode = ":".join([HOST, *(f"{key}={value}" for key, value in job["chunk"].items() if key in CONSUMABLE)])
        job["shown"] |= {
            "job_state": "R",
            "substate": 42,
            "exec_host": f"{HOST}/0",
            "exec_vnode": f"({vnode})",
            "Resource_List.walltime": clock(walltime),
            "comment": f"Job run at {time.strftime('%a %b %d at %H:%M')} on ({vnode})",
        }
        cpus = job["chunk"]["ncpus"]
        environment = job["variables"] | {"PBS_JOBID": name, "NCPUS": cpus, "OMP_NUM_THREADS": cpus}
        environment["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, job["gpus"]))  # As the cgroups hook does.
        (self.spool / f"{name}.run").write_text(json.dumps(job | {"environment": environment, "walltime": walltime}))
        mom = [sys.executable, "-IS", Path(__file__).with_name("mom.py"), self.folder, name]
        self.moms.append(subprocess.Popen(mom, start_new_session=True))

    def finish(self, name, shown):
        end = json.loads((self.spool / f"{name}.end").read_text())
        deleted = (self.spool / f"{name}.delete").exists()
        substate, word = (91, "terminated") if deleted else (93, "failed") if end["code"] else (92, "finished")
        shown |= {
            "job_state": "F",
            "substate": substate,
            "comment": f"{shown['comment']} and {word}",
            "Exit_status": end["code"],
            "resources_used.cput": clock(end["cput"]),
            "resources_used.mem": f"{end['mem']}kb",
            "resources_used.walltime": clock(end["walltime"]),
        }
