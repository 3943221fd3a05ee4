"""The demo's one repository: real git, with its issue, comments, checks and pull request in memory.

The server's threads only append, or replace a whole item, so the screen reads it without a lock.
"""

import os
import subprocess
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

MAINTAINER = "maintainer"
BOT = "launchrail-demo[bot]"


@dataclass
class Comment:
    id: int
    author: str
    body: str


@dataclass(frozen=True)
class Check:
    name: str
    commit: str
    conclusion: str | None = None
    title: str = ""
    annotations: tuple[Json, ...] = ()


@dataclass(frozen=True)
class Pull:
    number: int
    title: str
    body: str
    branch: str
    draft: bool


class Repository:
    def __init__(self, folder: Path, files: Mapping[str, str]) -> None:
        self.folder = folder
        self.comments: list[Comment] = []  # on issue #1
        self.check_runs: dict[int, Check] = {}  # by id
        self.pull: Pull | None = None
        self.branches: dict[str, str] = {}  # each one's commit
        self._listing = threading.Lock()  # so that an older list of branches never replaces a newer one
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text.encode())
        self.git("init", "--template=", "--initial-branch=main")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")
        self.git("config", "receive.autoGc", "false")
        self.git("add", "--force", ".")
        self.git("-c", f"user.name={MAINTAINER}", "-c", "user.email=", "commit", "-m", "Open the shop")
        self.read_branches()

    def git(self, *arguments: str, stdin: bytes = b"", protocol: str = "") -> bytes:
        """Nothing of the user's own git set-up applies. Git understands /dev/null on Windows too."""
        env = {name: value for name, value in os.environ.items() if not name.upper().startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1", "GIT_PROTOCOL": protocol}
        command = ["git", "-C", str(self.folder), *arguments]
        # A session of its own keeps Ctrl-C from it, which would fail the request that it serves.
        done = subprocess.run(
            command, input=stdin, capture_output=True, env=env, check=True, start_new_session=True
        )
        return done.stdout

    def lines(self, *arguments: str) -> list[str]:
        return self.git(*arguments).decode(errors="replace").splitlines()

    def read_branches(self) -> None:
        with self._listing:
            listed = self.lines("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
            self.branches = dict(line.split(" ") for line in listed)

    def checks(self, commit: str) -> dict[str, Check]:
        """The newest of each name."""
        return {check.name: check for check in list(self.check_runs.values()) if check.commit == commit}
