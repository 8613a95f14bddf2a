"""Runs one job as pbs_mom does, and outlives the server: `mom.py FOLDER ID`. It leaves ID.end in the spool."""

import contextlib
import json
import os
import pwd
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

KILL_DELAY = 5
KILLED_AT_WALLTIME = -29


def signal_session(session, number):
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry.name)) == session:
                os.kill(int(entry.name), number)


def start(job, script):
    """The script is not the top process: a login shell reads its name from a pipe."""
    user = pwd.getpwnam(job["owner"])
    script.write_text(job["script"])
    script.chmod(0o700)
    os.chown(script, user.pw_uid, user.pw_gid)
    own = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "PATH": "/bin:/usr/bin"}
    shell = subprocess.Popen(
        ["-bash"],
        executable="/bin/bash",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=user.pw_dir,
        env=own | job["environment"],
        user=user.pw_uid,
        group=user.pw_gid,
        extra_groups=[],
        umask=0o077,
        start_new_session=True,
    )
    with shell.stdin:
        shell.stdin.write(f"{script}\n".encode())
    return shell


def main(folder, name):
    spool, script = folder / "spool", folder / "scripts" / f"{name}.SC"
    job = json.loads((spool / f"{name}.run").read_text())
    began = time.monotonic()
    shell = start(job, script)
    warned_at, overran = None, False
    while shell.poll() is None:
        now = time.monotonic()
        if warned_at is None and ((overran := now - began > job["walltime"]) or (spool / f"{name}.delete").exists()):
            warned_at = now
            signal_session(shell.pid, signal.SIGTERM)
        if warned_at is not None and now - warned_at > KILL_DELAY:
            signal_session(shell.pid, signal.SIGKILL)
        time.sleep(0.1)
    # Nothing outlives the top process.
    signal_session(shell.pid, signal.SIGKILL)
    script.unlink()

    code = shell.returncode if shell.returncode >= 0 else 256 - shell.returncode
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    end = {"walltime": time.monotonic() - began, "cput": usage.ru_utime + usage.ru_stime, "mem": usage.ru_maxrss}
    (spool / f"{name}.next").write_text(json.dumps(end | {"code": KILLED_AT_WALLTIME if overran else code}))
    (spool / f"{name}.next").replace(spool / f"{name}.end")


main(Path(sys.argv[1]), sys.argv[2])
