"""The test's side of the puppet agents: what they do next, and what they were asked."""

import json
import os
import socketserver
import sys
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

PYTHON = getattr(sys, "_base_executable", sys.executable)
SCRIPT = Path(__file__).with_name("puppet_agent.py")
PATIENCE = float(os.environ.get("LAUNCHRAIL_TEST_PATIENCE", 120))


@dataclass
class Turn:
    """Writes files (None deletes), runs Python that may set `found`, waits if `pause`, then replies."""

    writes: dict = field(default_factory=dict)
    reply: str = "Title: Make the change\n\nI made the change.\n[COMPLETE]"
    run: str = ""
    pause: bool = False
    exit: int = 0


def verdict(*findings, **more):
    """Each finding is (severity, path, line, message)."""
    listed = [dict(zip(("severity", "path", "line", "message"), each, strict=True)) for each in findings]
    return Turn(reply=json.dumps({"findings": listed}), **more)


def plan(*subtasks, **more):
    """Each subtask is (id, instruction, after)."""
    listed = [
        {"id": name, "instruction": text, "paths": [], "after": after} for name, text, after in subtasks
    ]
    return Turn(reply=json.dumps({"subtasks": listed}), **more)


@dataclass
class Call:
    agent: str
    role: str
    mission: int
    prompt: str
    cwd: str
    env: dict
    found: object = None
    _go: threading.Event = field(default_factory=threading.Event)

    def finish(self):
        """Lets a paused turn end."""
        self._go.set()


class Puppets:
    """Turns come from the role's queue, else from `script(call)`. A review approves by default."""

    def __init__(self):
        self.script = lambda call: None
        self.calls = []
        self.unscripted = []
        self._queues = defaultdict(deque)
        self._changed = threading.Condition()
        puppets = self

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                with suppress(OSError, ValueError):  # the agent was killed
                    puppets._serve(self.rfile, self.wfile)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def settings(self, name, python=PYTHON, script=SCRIPT, **more):
        """One entry of `runner.agents`. From a sandbox it reaches us through `forwards`."""
        command = [python, "-I", "-S", str(script), name, str(self.port)]
        return {"driver": "command", "command": command, **more}

    @property
    def forwards(self):
        return {self.port: f"127.0.0.1:{self.port}"}

    def will_code(self, *turns):
        self._queues["code"].extend(turns)

    def will_review(self, *turns):
        self._queues["review"].extend(turns)

    def will_plan(self, *turns):
        self._queues["plan"].extend(turns)

    def asked_to(self, role):
        return [call for call in self.calls if call.role == role]

    def wait_for(self, role, number=1):
        """The number-th call in this role, once its files are written and its code has run."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.asked_to(role)) >= number, PATIENCE)
        assert arrived, f"no agent was asked to {role} a {number}. time"
        return self.asked_to(role)[number - 1]

    def close(self):
        for call in self.calls:
            call.finish()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, reader, writer):
        call = Call(**json.loads(reader.readline()))
        with self._changed:
            queue = self._queues[call.role]
            turn = queue.popleft() if queue else self.script(call)
        if turn is None and call.role != "review":
            self.unscripted.append(call)
            turn = Turn(reply="The test has no turn left for me.", exit=1)
        turn = turn or verdict()
        writer.write(json.dumps(vars(turn)).encode() + b"\n")
        call.found = json.loads(reader.readline() or "null")
        with self._changed:
            self.calls.append(call)
            self._changed.notify_all()
        if turn.pause:
            call._go.wait()
        writer.write(b"\n")
