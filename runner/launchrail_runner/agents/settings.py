"""One entry under `runner.agents` in the operator's configuration."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from launchrail_runner.agents.driver_table import DRIVERS
from launchrail_runner.containment.settings import HostPath


def _web_address(url: str) -> str:
    url = url.strip().rstrip("/")
    if not url.startswith(("http://", "https://")):
        raise ValueError("must be an address such as https://gateway.example.com")
    return url


WebAddress = Annotated[str, AfterValidator(_web_address)]
ServerName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, hide_input_in_errors=True)


class McpServer(_Strict):
    """A program that runs in the sandbox, or a server reached over HTTP."""

    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    url: WebAddress | None = None
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        return self


class AgentSettings(_Strict):
    driver: str | None = None  # default: the agent's name, where that is a driver
    command: Annotated[list[str], Field(min_length=1)] | None = None
    vendor: str | None = None
    model: str | None = None
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    review_models: list[str] | None = None
    base_url: WebAddress | None = None
    env: dict[str, str] = {}
    mcp_servers: dict[ServerName, McpServer] = {}
    api_key: SecretStr | None = None
    api_key_file: HostPath | None = None
    subscription_token: SecretStr | None = None
    login_folder: HostPath | None = None
    allowed_hosts: list[str] = []
    readable: list[HostPath] = []

    @field_validator("driver")
    @classmethod
    def _known_driver(cls, driver: str | None) -> str | None:
        if driver is not None and driver not in DRIVERS:
            raise ValueError(f"must be one of {', '.join(DRIVERS)}")
        return driver

    @field_validator("effort", mode="before")
    @classmethod
    def _any_case(cls, effort: object) -> object:
        return effort.strip().lower() if isinstance(effort, str) else effort

    @field_validator("command", mode="before")
    @classmethod
    def _lone_program(cls, command: object) -> object:
        return [command] if isinstance(command, str) else command

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        names = ("api_key", "api_key_file", "subscription_token", "login_folder")
        given = [name for name in names if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"keep only one of {' and '.join(given)}")
        return self
