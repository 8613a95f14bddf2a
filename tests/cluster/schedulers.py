"""What the common suite needs to know of each scheduler."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import ROOT, is_alive, wait_until


class Scheduler:
    def __init__(self, herd):
        self.herd = herd
        self.folder = Path(os.environ["TESTBED_DIR"], self.name)
        self.path = os.environ["PATH"]

    def configure(self, pool="", server=""):
        """A pool with one pretend GPU for each job. `pool` may repeat a key to change it."""
        lines = ["gpus = 1", 'device = "cpu"', "max_jobs = 2", *self.pool, *pool.splitlines()]
        keys = {line.split(" = ")[0]: line for line in lines}
        settings = f"[server]\nlease_timeout = '12s'\n{server}\n[pools.gpu]\nscheduler = '{self.name}'\n"
        self.herd.configure(settings + "\n".join(keys.values()) + "\n")

    def wrap(self, program, script):
        """Puts a shell script in place of one of the commands. $real is the true one."""
        wrapper = self.herd.folder / "wrappers" / program
        wrapper.parent.mkdir(exist_ok=True)
        wrapper.write_text(f"#!/bin/sh\nreal={shutil.which(program, path=self.path)}\n{script}\n")
        wrapper.chmod(0o755)
        self.herd.env["PATH"] = f"{wrapper.parent}:{self.path}"

    def ask(self, *arguments):
        """Runs the true command that lists jobs."""
        return self.herd.shell(shutil.which(self.lister, path=self.path), *arguments)

    def controller_pid(self):
        return int((self.folder / self.pid_file).read_text().split()[0])

    def stop_controller(self):
        pid = self.controller_pid()
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not is_alive(pid))

    def start_controller(self):
        subprocess.run([ROOT / "tests/testbed" / self.name, "up"], check=True)


class Slurm(Scheduler):
    name = "slurm"
    pool = ('queue = "gpu"',)
    pid_file = "slurmctld.pid"
    submitter, lister = "sbatch", "squeue"
    records = (
        "scontrol show job; sacct -a -l; for job in $(squeue -h -o %i); do scontrol write batch_script $job -; done"
    )
    short_walltime = "1m"
    unknown_queue = "Invalid partition name"
    too_many_gpus = "Requested node configuration is not available"
    lost_reply = "sbatch: error: Socket timed out on send/recv operation"
    stuck = ('walltime = "30d"', "PartitionTimeLimit")
    slow = ('directives = ["--begin=now+1hour"]', "BeginTime")

    def queue(self):
        return self.ask("--noheader", "--format=%i").split()

    def remove(self, job):
        self.herd.shell("scancel", job)

    def submit_bystander(self, gpus):
        return self.herd.shell(
            "sbatch", "--parsable", f"--gres=gpu:{gpus}", "--output=/dev/null", "--wrap=sleep 900"
        ).strip()


class GridEngine(Scheduler):
    name = "gridengine"
    pool = ('queue = "gpu.q"',)
    pid_file = "qmaster.pid"
    submitter, lister = "qsub", "qstat"
    records = "qstat -j '*'"
    short_walltime = "6s"
    unknown_queue = 'unknown queue "nope"'
    too_many_gpus = "offers only hc:NVIDIA_GPUS=4"
    lost_reply = "error: failed receiving gdi request response for mid=1 (got syncron message receive timeout error)."
    stuck = ('directives = ["-i /no/such/input"]', "can't open /no/such/input")
    slow = ('memory = "900G"', "offers only hl:mem_free")

    def queue(self):
        return [line.split()[0] for line in self.ask().splitlines()[2:]]

    def remove(self, job):
        self.herd.shell("qdel", job)

    def submit_bystander(self, gpus):
        options = ("-terse", "-b", "y", "-wd", "/", "-j", "y", "-o", "/dev/null", "-l", f"NVIDIA_GPUS={gpus}")
        return self.herd.shell("qsub", *options, "sleep", "900").strip()


class HTCondor(Scheduler):
    name = "htcondor"
    pool = ()
    pid_file = "master.pid"
    submitter, lister = "condor_submit", "condor_q"
    records = "condor_q -allusers -long; condor_status -long"
    short_walltime = "4s"
    unknown_queue = "unknown host nope"
    too_many_gpus = "no machine has 5 GPUs"
    lost_reply = "SECMAN:2007:Failed to end classad message."
    stuck = ("""directives = ['periodic_hold = True', 'periodic_hold_reason = "over its memory"']""", "over its memory")
    slow = ('memory = "900G"', "no slot has TARGET.Memory >= RequestMemory")

    def queue(self):
        return [f"{cluster}.0" for cluster in self.ask("-af", "ClusterId").split()]

    def remove(self, job):
        self.herd.shell("condor_rm", job)

    def submit_bystander(self, gpus):
        self.herd.write("bystander.sub", f"executable = /bin/sleep\narguments = 900\nrequest_gpus = {gpus}\nqueue\n")
        return self.herd.shell("condor_submit", "-terse", "bystander.sub").split()[0]

    def controller_pid(self):
        master = super().controller_pid()
        children = Path(f"/proc/{master}/task/{master}/children").read_text().split()
        return next((int(pid) for pid in children if "schedd" in Path(f"/proc/{pid}/comm").read_text()), None)

    def stop_controller(self):
        pid = self.controller_pid()
        subprocess.run(["condor_off", "-fast", "-schedd"], check=True, capture_output=True)
        wait_until(lambda: not is_alive(pid))

    def start_controller(self):
        subprocess.run(["condor_on", "-schedd"], check=True, capture_output=True)
        wait_until(lambda: subprocess.run(["condor_q"], capture_output=True).returncode == 0)


class Pbs(Scheduler):
    """A stand-in. Its commands hide Grid Engine's, so only this test's programs have them in their PATH."""

    name = "pbs"
    pool = ('queue = "gpu"',)
    pid_file = "server.pid"
    submitter, lister = "qsub", "qstat"
    records = "$TESTBED_PBS_BIN/qstat -x -f"
    short_walltime = "6s"
    unknown_queue = "Unknown queue"
    too_many_gpus = "no node has 5 GPUs"
    lost_reply = "qsub: End of File"
    stuck = ('queue = "repair"\ngpus = 0', "too many failed attempts to run")
    slow = ('memory = "900G"', "Insufficient amount of resource: mem (R: 921600mb A: 67108864kb T: 67108864kb)")

    def __init__(self, herd):
        super().__init__(herd)
        self.path = herd.env["PATH"] = f"{os.environ['TESTBED_PBS_BIN']}:{self.path}"

    def change_site(self, **settings):
        (self.folder / "site.next").write_text(json.dumps(settings))
        (self.folder / "site.next").replace(self.folder / "site.json")

    def queue(self):
        return [line.split()[0] for line in self.ask().splitlines()]

    def remove(self, job):
        self.herd.shell("qdel", job)

    def submit_bystander(self, gpus):
        self.herd.write("bystander.sh", "sleep 900\n")
        return self.herd.shell("qsub", "-l", f"select=1:ngpus={gpus}", "bystander.sh").strip()


SCHEDULERS = {kind.name: kind for kind in (Slurm, GridEngine, HTCondor, Pbs)}
