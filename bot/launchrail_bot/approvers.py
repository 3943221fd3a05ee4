"""Asks GitHub about the teams under `approvers`, so that the rules need not."""

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused
from launchrail_bot.github import teams
from launchrail_bot.missions.config import RepoConfig
from launchrail_bot.missions.facts import Person, Project
from launchrail_bot.missions.policy import may_approve


async def with_team(bot: Bot, project: Project, config: RepoConfig, person: Person) -> Person:
    """With the approving team that they are in now. Raises ForgeRefused where that cannot be told."""
    person = person.model_copy(update={"team": None})
    if may_approve(config, person):
        return person
    unreadable = None
    for team in config.approver_teams:
        try:
            if await teams.has_member(bot.forge(project).session, team, person.login):
                return person.model_copy(update={"team": team})
        except ForgeRefused as refusal:
            unreadable = refusal  # they may yet be in another
    if unreadable:
        raise unreadable
    return person
