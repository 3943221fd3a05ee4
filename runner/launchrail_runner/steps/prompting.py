"""Prompts. Their wording is in `prompts/`; a name that a template lacks is an error."""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from launchrail_protocol.jobs import AgentJob
from launchrail_runner.agents.agent import Agent
from launchrail_runner.checks.tree import decode_text
from launchrail_runner.workspace.mirror import Mirror, Tree

MAX_INSTRUCTIONS = 100_000


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(Path(__file__).parent / "prompts")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.md").render(values).strip() + "\n"


def system_prompt(role: str, job: AgentJob, agent: Agent, mirror: Mirror) -> str:
    """The CLI is kept from reading the repository's files at start, so the base's instructions go in here."""
    tree, instructions = mirror.tree(job.base), ""
    for name in agent.instruction_files:
        text = _instructions_in(tree, name)
        if "\n" not in text:  # one is often a link to the other, or imports it
            text = _instructions_in(tree, text.removeprefix("@").removeprefix("./")) or text
        if text not in instructions:
            instructions += f"{text}\n\n"
    return render(
        f"{role}_system", profile=job.agent.profile, instructions=instructions[:MAX_INSTRUCTIONS].strip()
    )


def _instructions_in(tree: Tree, path: str) -> str:
    widest_character = 4
    return decode_text(tree.start_of(path, MAX_INSTRUCTIONS * widest_character)).strip()
