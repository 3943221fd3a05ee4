"""The bot's part of the operator's config.yml."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from launchrail_bot.github.settings import Address, GitHubSettings
from launchrail_bot.missions.config import Authority
from launchrail_protocol.agents import Skill
from launchrail_protocol.durations import DAY, Duration


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


class ServerSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8377, ge=0, le=65535)
    public_url: Address | None = None
    api_token: str | None = Field(default=None, repr=False)

    @property
    def url(self) -> str:
        """Where people and runners reach the bot."""
        return self.public_url or self.local_url

    @property
    def local_url(self) -> str:
        """Where a program on this machine reaches the bot."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"


class PolicyCap(Section):
    """The most that a repository may grant itself."""

    open_pr: Authority = "auto"
    merge: Authority = "auto"
    deploy: Authority = "auto"
    plan: Authority = "auto"


class PriceSettings(Section):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached: float | None = Field(default=None, ge=0)


class ProfileSettings(Section):
    identity: str
    skills: list[Skill] = []


class RetentionSettings(Section):
    logs: Duration = 30 * DAY
    deliveries: Duration = 7 * DAY


class LimitSettings(Section):
    commands_per_hour: int = Field(default=120, gt=0)  # for each person
    lease: Duration = 60.0
    ci_start: Duration = 30.0  # how long a repository's CI may take to show that it has started


class BotSettings(Section):
    server: ServerSettings = ServerSettings()
    database_url: str | None = Field(default=None, repr=False)
    github: GitHubSettings = GitHubSettings()
    policy: PolicyCap = PolicyCap()
    prices: dict[str, PriceSettings] = {}  # by model, or by agent
    profiles: dict[str, ProfileSettings] = {}
    retention: RetentionSettings = RetentionSettings()
    limits: LimitSettings = LimitSettings()

    @field_validator("profiles")
    @classmethod
    def _any_case(cls, profiles: dict[str, Any]) -> dict[str, Any]:
        return {name.lower(): profile for name, profile in profiles.items()}

    def database(self, home: Path) -> str:
        return self.database_url or f"sqlite:///{(home / 'launchrail.db').as_posix()}"
