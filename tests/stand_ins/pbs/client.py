"""qsub, qstat, qselect, qdel and pbsnodes: `client.py FOLDER COMMAND ARGUMENT...` hands the call to the server."""

import json
import os
import socket
import sys

folder, command, *arguments = sys.argv[1:]
call = {"command": command, "arguments": arguments, "environment": dict(os.environ)}
if command == "qsub":
    try:
        with open(arguments[-1]) as script:
            call |= {"script": script.read(), "folder": os.getcwd()}
    except OSError as error:
        sys.exit(f"qsub: script file:: {error.strerror}")

with socket.socket(socket.AF_UNIX) as server:
    try:
        server.connect(f"{folder}/socket")
    except OSError:
        print(f"Connection refused\n{command}: cannot connect to server localhost (errno=15010)", file=sys.stderr)
        sys.exit(255)
    server.sendall(json.dumps(call).encode() + b"\n")
    reply = json.loads(server.makefile().read() or json.dumps(["", f"{command}: End of File\n", 183]))
sys.stdout.write(reply[0])
sys.stderr.write(reply[1])
sys.exit(reply[2])
