"""The `runner.budget` and `runner.guardian` sections of the operator's configuration."""

import os

from pydantic import BaseModel, ConfigDict, Field

from launchrail_protocol.admin import MAX_SLOTS
from launchrail_protocol.wire import Weight

CORES_PER_CODING_JOB = 8


def default_coding_jobs() -> int:
    return max(1, (os.cpu_count() or 1) // CORES_PER_CODING_JOB)


class BudgetSettings(BaseModel):
    """How many jobs of each weight run at once on this machine. With 0 the runner takes none."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    coding: int = Field(default_factory=default_coding_jobs, ge=0, le=MAX_SLOTS)
    verify: int = Field(default=1, ge=0, le=MAX_SLOTS)
    light: int = Field(default=2, ge=0, le=MAX_SLOTS)

    def limits(self) -> dict[Weight, int]:
        return {"coding": self.coding, "verify": self.verify, "light": self.light}


class GuardianSettings(BaseModel):
    """Past any of these the runner takes no new job. 100 percent, or 0 GB, never pauses it."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    cpu_percent: float = Field(default=80, gt=0, le=100)
    memory_percent: float = Field(default=85, gt=0, le=100)
    min_free_disk_gb: float = Field(default=2, ge=0, allow_inf_nan=False)
