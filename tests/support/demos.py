"""Runs the demo as a user does, with a home and a temporary folder that must stay as they were."""

import os
import subprocess
import sys

import psutil

from launchrail_runner.containment.environment import SYSTEM

LAUNCHRAIL = [sys.executable, "-m", "launchrail"]
# No key or login of whoever runs the tests may reach an agent.
KEPT = {*SYSTEM, "PYTHONPATH", "PYTHONPYCACHEPREFIX"}


class User:
    def __init__(self, folder):
        self.folder = folder
        self.home, self.temp, self.state = folder / "home", folder / "t", folder / "state"
        self.home.mkdir()
        self.temp.mkdir()
        self.env = {
            **{name: value for name, value in os.environ.items() if name.upper() in KEPT},
            **dict.fromkeys(("HOME", "USERPROFILE"), str(self.home)),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.temp)),
            "LAUNCHRAIL_HOME": str(self.state),
        }

    def start(self, *command, env=None, **options):
        return subprocess.Popen(
            list(map(str, command)),
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            **{"cwd": self.folder, **options},
        )

    def run(self, *command, code=0, **options):
        """The output."""
        with self.start(*command, **options) as process:
            try:
                output = process.communicate()[0]
            finally:
                process.terminate()
        assert process.returncode == code, output
        return output

    def leftovers(self):
        """Files, and processes that still work in the temporary folder."""
        working = psutil.process_iter(["cwd", "cmdline"])
        return [
            *self.temp.iterdir(),
            *self.home.iterdir(),
            *self.folder.glob("state"),
            *(each.info for each in working if (each.info["cwd"] or "").startswith(str(self.temp))),
        ]


def shows_green_draft(output):
    return "Draft pull request #2" in output and "Checks on" in output
