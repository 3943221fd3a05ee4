"""A `command` agent that asks the test what to do. Standard library only, so that it starts quickly."""

import json
import os
import socket
import sys

name, port = sys.argv[1:]
call = {
    "agent": name,
    "role": os.environ["LAUNCHRAIL_ROLE"],
    "mission": int(os.environ["LAUNCHRAIL_MISSION"]),
    "prompt": sys.stdin.buffer.read().decode(),
    "cwd": os.getcwd(),
    "env": dict(os.environ),
}
line = socket.create_connection(("127.0.0.1", int(port))).makefile("rw", encoding="utf-8")
print(json.dumps(call), file=line, flush=True)
orders = json.loads(line.readline())
for path, text in orders["writes"].items():
    if text is None:
        os.remove(path)
    else:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        with open(path, "wb") as file:
            file.write(text.encode())
scope = {"os": os, "sys": sys, "found": None}
exec(orders["run"], scope)
sys.stdout.flush()
print(json.dumps(scope["found"]), file=line, flush=True)
line.readline()  # the test lets the turn end
sys.stdout.buffer.write(orders["reply"].encode())
sys.exit(orders["exit"])
