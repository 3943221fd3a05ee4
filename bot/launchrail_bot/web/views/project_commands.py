"""The commands that a project's missions run, and where each of them is set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fastapi import HTTPException
from sqlalchemy import select

from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.errors import Declined
from launchrail_bot.forge import ForgeError
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.config import RepoConfig
from launchrail_bot.missions.config_values import means_none
from launchrail_bot.missions.facts import Project
from launchrail_bot.store import missions, projects, tables
from launchrail_bot.store.database import Transaction
from launchrail_bot.web.access import Viewer
from launchrail_bot.web.views import advice
from launchrail_bot.web.views.projects import as_overrides
from launchrail_protocol.api import MAX_TEXT

KEYS = ("verify", "setup", "format")
RECENT_MISSIONS = 5


@dataclass(frozen=True)
class Setting:
    lines: list[str] | None  # None: it is detected
    typed: str  # by the operator, in place of what the repository says


async def read(viewer: Viewer, project: Project) -> tuple[dict[str, Setting], str]:
    """With the reason, if the repository cannot be read. A project whose folder is gone still needs its page."""
    overrides = await viewer.bot.db.read(projects.overrides, project.id)
    own, problem = RepoConfig.model_validate(overrides), ""
    try:
        config = (await DefaultBranch.read(viewer.bot, project)).config
    except (Declined, ForgeError) as error:
        config, problem = own, advice.plain(str(error), viewer, None)
    typed = {key: " && ".join(_lines(own, key) or ["none"]) for key in KEYS if key in overrides}
    return {key: Setting(_lines(config, key), typed.get(key, "")) for key in KEYS}, problem


def last_detected(tx: Transaction, project_id: int) -> list[str]:
    """The verify commands of the newest mission that ran detected ones. Only a runner can detect them."""
    table = tables.missions.c
    ours = select(table.id).where(table.project_id == project_id, table.head.is_not(None))
    for number in tx.execute(ours.order_by(table.id.desc()).limit(RECENT_MISSIONS)).scalars().all():
        mission = missions.get(tx, number)
        if mission.config.verify is None and (reports := Change.of(mission).reports):
            return [step.command for step in reports[0].steps]
    return []


def _lines(config: RepoConfig, key: str) -> list[str] | None:
    value = getattr(config, key)
    if value is None:
        return None
    lines = []
    for shell in [step.run for step in value] if key == "verify" else [value]:
        lines += [f"{name}: {run}" for name, run in shell.items()] if isinstance(shell, dict) else [shell]
    return list(filter(None, lines))


async def write(viewer: Viewer, project: Project, typed: Mapping[str, str]) -> None:
    """An empty one goes back to the repository's own, and `none` runs nothing."""
    if project.forge != "local":
        raise HTTPException(409, f"{project.name} is on GitHub. Set its commands in .github/agent.yml.")
    given = {key: text for key in KEYS if (text := typed.get(key, "").strip())}
    if any(len(text) > MAX_TEXT for text in given.values()):
        raise HTTPException(
            422, f"A command is over {MAX_TEXT:,} characters. Put it in a script, and name that."
        )
    overrides = as_overrides({key: "" if means_none(text) else text for key, text in given.items()})
    await viewer.bot.db.write(_write, viewer, project, overrides)


def _write(tx: Transaction, viewer: Viewer, project: Project, overrides: dict[str, Any]) -> None:
    projects.change(tx, project.id, overrides=overrides)
    missions.record(tx, None, f"Set the commands of project {project.name}", viewer.login)
