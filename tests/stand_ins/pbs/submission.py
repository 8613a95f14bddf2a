"""qsub: from its options and a script's #PBS lines to a job."""

import getopt
import re
import shlex

from scheduling import CONSUMABLE, HOST, QUEUES, clock, seconds_in

TIMES = ("walltime", "min_walltime", "max_walltime")
FORMS = {"ncpus": r"\d+", "ngpus": r"\d+", "mem": r"(?i)\d+[kmgt]?b", "gpu_type": r"\w+"}
FORMS |= dict.fromkeys(TIMES, r"(\d+:){0,2}\d+")
# Of the values that qsub takes, those that the stand-in does not act on are refused too.
OPTIONS = {"-N": r"[\w+.-]{1,236}", "-S": "/bin/bash", "-j": "oe", "-o": "/dev/null", "-r": "[yn]", "-m": "n|[abe]+"}


class Refusal(Exception):
    """A message and PBS's number for it."""


def parse(words, letters, operands=False):
    try:
        options, rest = getopt.getopt(words, letters)
    except getopt.GetoptError as error:
        raise Refusal(f"invalid option -- '{error.opt}'", 2) from None
    if rest and not operands:
        raise Refusal(f"directive error: {' '.join(words)}", 2)
    return options, rest


def directives(script, prefix):
    """They end at the first command."""
    for line in map(str.strip, script.splitlines()):
        if line.startswith(prefix):
            yield shlex.split(line.removeprefix(prefix))
        elif line and not line.startswith("#"):
            return


def read_options(call):
    """The command line outranks the script. Within the script, the first value of a resource holds."""
    letters = "A:fhj:l:m:M:N:o:P:q:r:S:V"
    given, _ = parse(call["arguments"], letters, operands=True)
    lines = directives(call["script"], call["environment"].get("PBS_DPREFIX", "#PBS"))
    written = [option for words in lines for option in parse(words, letters)[0]]
    options, resources = dict(written + given), {}
    for option, value in given + written:
        if not re.fullmatch(OPTIONS.get(option, ".*"), value):
            raise Refusal(f"illegal {option} value", 2)
        for item in value.split(",") if option == "-l" else ():
            resources.setdefault(*item.partition("=")[::2])
    return options, resources


def read_chunk(resources):
    chunk = {key: value for key, value in resources.items() if key not in (*TIMES, "select")}
    if "select" in resources:
        for key in chunk.keys() & set(CONSUMABLE):
            raise Refusal(f'"-lresource=" cannot be used with "select" or "place", resource is: {key}', 15100)
        for key, _, value in (item.partition("=") for item in resources["select"].removeprefix("1:").split(":")):
            if key in chunk or key in TIMES:
                raise Refusal(f'Resource invalid in "select" specification: {key}', 15099)
            chunk[key] = value
    for key, value in (chunk | resources).items():
        if key != "select" and key not in FORMS:
            raise Refusal(f"Unknown resource Resource_List.{key}", 15035)
        if not re.fullmatch(FORMS.get(key, ".+"), value):
            raise Refusal(f"Illegal attribute or resource value Resource_List.{key}", 15014)
    return {"ncpus": "1"} | chunk


def read_times(resources, queue):
    limit = seconds_in(queue.get("resources_max.walltime", "8760:00:00"))
    times = {key: seconds_in(resources[key]) for key in TIMES if key in resources}
    if "max_walltime" in times and "min_walltime" not in times:
        raise Refusal('Cannot have "max_walltime" without "min_walltime"', 15162)
    most = times.get("max_walltime", times.get("walltime", limit))
    least = times.get("min_walltime", most)
    if least > most:
        raise Refusal('"min_walltime" can not be greater than "max_walltime"', 15163)
    if most > limit:
        raise Refusal("Job violates queue and/or server resource limits", 15036)
    return least, most, {key: clock(seconds) for key, seconds in times.items()}


def make_job(call, user):
    options, resources = read_options(call)
    queue, _, server = options.get("-q", "gpu").partition("@")
    if server not in ("", HOST):
        raise Refusal(f"cannot connect to server {server} (errno=15008)", 15008)
    if queue not in QUEUES:
        raise Refusal("Unknown queue", 15018)
    if user == "root":
        raise Refusal("Bad UID for job execution", 15023)
    chunk = read_chunk(resources)
    least, most, times = read_times(resources, QUEUES[queue])
    environment = call["environment"]
    variables = {f"PBS_O_{key}": environment[key] for key in ("HOME", "LANG", "LOGNAME", "PATH") if key in environment}
    variables |= {"PBS_O_WORKDIR": call["folder"], "PBS_O_QUEUE": queue} | (environment if "-V" in options else {})
    names = {"-A": "Account_Name", "-P": "project", "-m": "Mail_Points", "-M": "Mail_Users"}
    shown = {
        "Job_Name": options.get("-N", call["arguments"][-1]),
        "Job_Owner": f"{user}@{HOST}",
        "job_state": "H" if "-h" in options else "Q",
        "queue": queue,
        "server": HOST,
        "Hold_Types": "u" if "-h" in options else "n",
        "Rerunable": options.get("-r") != "n",
        **{name: options[option] for option, name in names.items() if option in options},
        **{f"Resource_List.{key}": value for key, value in (chunk | resources | times).items()},
        "substate": 20 if "-h" in options else 10,
        "Variable_List": ",".join(
            key + "=" + re.sub(r"""([,'"\\])""", r"\\\1", text) for key, text in variables.items()
        ),
    }
    job = {"owner": user, "script": call["script"], "variables": variables, "chunk": chunk, "shown": shown}
    return job | {"least_time": least, "most_time": most}
