"""Where a runner keeps things. Names are short, because Windows paths are."""

import sys
from dataclasses import dataclass
from pathlib import Path

from launchrail_protocol.wire import Platform

PLATFORM: Platform = "windows" if sys.platform == "win32" else "linux"


@dataclass(frozen=True)
class Folders:
    root: Path

    @property
    def credential(self) -> Path:
        return self.root / "credential.json"

    @property
    def bot(self) -> Path:
        """Names the bot by whose numbers the folders below are named."""
        return self.root / "bot"

    @property
    def jobs(self) -> Path:
        """A folder for each job until the bot has its result: the journal, and throw-away checkouts."""
        return self.root / "j"

    @property
    def missions(self) -> Path:
        return self.root / "m"

    def mission(self, mission: int) -> Path:
        """The worktree, and the agent's home with its session."""
        return self.missions / str(mission)

    def undelivered(self, mission: int) -> Path:
        """This file exists while the worktree may hold work that the bot does not have."""
        return self.mission(mission) / "undelivered"

    @property
    def projects(self) -> Path:
        return self.root / "p"

    def mirror(self, project: int) -> Path:
        return self.projects / str(project) / "mirror.git"

    def cache(self, project: int) -> Path:
        return self.projects / str(project) / "cache"

    def spare(self, project: int) -> Path:
        return self.projects / str(project) / "spare"

    @property
    def discarded_spare(self) -> Path:
        return self.root / "discarded"

    def spares(self) -> list[Path]:
        return list(self.projects.glob("*/spare"))
