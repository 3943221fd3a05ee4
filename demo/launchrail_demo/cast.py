"""The agents of a demo. They are always named, so that none is ever detected on the user's machine."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from launchrail_demo.stories import PYTHON, SCRIPTED_REVIEWER, Story
from launchrail_protocol.validation import InputError
from launchrail_runner.agents.catalog import find_agents
from launchrail_runner.agents.driver_table import CLIS
from launchrail_runner.agents.programs import locate
from launchrail_runner.agents.settings import AgentSettings


@dataclass(frozen=True)
class Cast:
    commands: dict[str, list[str]]  # by agent
    authors: Sequence[str]
    reviewer: str | None  # None leaves the choice to the bot
    scripted: bool

    @property
    def settings(self) -> dict[str, dict[str, object]]:
        """The value of `runner.agents`."""
        return {
            name: {"driver": "command" if self.scripted else name, "command": command}
            for name, command in self.commands.items()
        }


def scripted_cast(story: Story) -> Cast:
    script = str(Path(__file__).with_name("scripted_agent.py"))
    names = [*story.scripted_authors, SCRIPTED_REVIEWER]
    commands = {name: [PYTHON, "-I", "-S", script, name] for name in names}
    return Cast(commands, story.scripted_authors, SCRIPTED_REVIEWER, scripted=True)


def real_cast(story: Story, programs: Sequence[str]) -> Cast:
    """Each program is a known CLI's name or its path."""
    names = [part.strip() for listed in programs for part in listed.split(",") if part.strip()]
    commands = dict(map(_ready_agent, names))
    if len(commands) < len(story.scripted_authors):
        wanted = ",".join(list(CLIS)[: len(story.scripted_authors)])
        raise InputError(f"This demo needs more agents than --agent names. Try: --agent {wanted}")
    return Cast(commands, list(commands), None, scripted=False)


def _ready_agent(program: str) -> tuple[str, list[str]]:
    name = Path(program).stem.lower()
    cli = CLIS.get(name)
    if cli is None:
        raise InputError(f"--agent takes {', '.join(CLIS)} or the path of one of them, not {program!r}.")
    command = locate([program if os.path.dirname(program) else name], os.environ)
    if command is None:
        raise InputError(
            f"{program} was not found. Run `npm install -g {cli.package}`, "
            "or leave out --agent to use the scripted agent."
        )
    agent = find_agents({name: AgentSettings(command=command)}, os.environ)[name]
    if fix := agent.missing_credential:
        raise InputError(f"{name} has no key or login. {fix}")
    diagnosis = asyncio.run(agent.diagnose())
    if diagnosis.problem:
        raise InputError(f"{name}: {diagnosis.problem} {diagnosis.fix}")
    return name, command
