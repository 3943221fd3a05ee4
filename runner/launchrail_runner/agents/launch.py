"""What a driver is told about the agent that it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from launchrail_runner.agents.failures import Refusals
from launchrail_runner.agents.settings import McpServer


@dataclass(frozen=True)
class Launch:
    name: str
    command: Sequence[str]
    env: Mapping[str, str] = field(repr=False)  # the operator's, with the model's address and a key
    mcp_servers: Mapping[str, McpServer]
    login_folder: Path | None
    subscription: bool
    login_fix: str  # what to do when the vendor refuses the credential
    refusals: Refusals = field(default_factory=Refusals)


@dataclass(frozen=True)
class Invocation:
    """A program to start in the worktree. `env` goes on top of the environment that is there."""

    argv: list[str]
    env: dict[str, str] = field(repr=False)
