"""The `runner:` block of the operator's config.yml."""

import socket
from fnmatch import fnmatchcase
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from launchrail_protocol.durations import Duration
from launchrail_runner.agents.settings import AgentSettings
from launchrail_runner.containment.settings import ContainmentSettings, HostPath
from launchrail_runner.load.settings import BudgetSettings, GuardianSettings


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class RepositorySettings(Section):
    setup_secrets: dict[str, str] = Field(default={}, repr=False)  # variables that only set-up gets
    copy_files: dict[str, HostPath] = {}  # a path in the checkout, and the file to put there


class SigningSettings(Section):
    """A machine user, whose SSH key GitHub knows as a signing key."""

    key_file: HostPath
    name: str
    email: str


class RunnerSettings(Section):
    name: str = Field(default_factory=socket.gethostname)
    tags: list[str] = []
    budget: BudgetSettings = BudgetSettings()
    budget_folder: HostPath | None = None  # runners that share it share one budget; by default, the machine
    guardian: GuardianSettings = GuardianSettings()
    containment: ContainmentSettings = ContainmentSettings()
    agents: dict[str, AgentSettings] | None = None
    silence: Duration = 15 * 60.0
    signing: SigningSettings | None = None
    repositories: dict[str, RepositorySettings] = {}  # by name, or by a pattern such as acme/*

    @field_validator("agents")
    @classmethod
    def _any_case(cls, agents: dict[str, AgentSettings] | None) -> dict[str, AgentSettings] | None:
        return agents and {name.lower(): agent for name, agent in agents.items()}

    @model_validator(mode="after")
    def _hide_the_signing_key(self) -> Self:
        if self.signing and self.signing.key_file not in self.containment.hidden_paths:
            self.containment.hidden_paths.append(self.signing.key_file)
        return self

    def for_repository(self, name: str) -> RepositorySettings:
        merged = RepositorySettings()
        for pattern, settings in self.repositories.items():
            if fnmatchcase(name.lower(), pattern.lower()):
                merged.setup_secrets |= settings.setup_secrets
                merged.copy_files |= settings.copy_files
        return merged


class RunnerConfig(Section):
    runner: RunnerSettings = Field(default_factory=RunnerSettings)
