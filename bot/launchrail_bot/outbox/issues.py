"""The issue on which an automation's mission reaches people. See `missions/stages/automation.py`."""

from launchrail_bot.bot import Bot
from launchrail_bot.github import issues
from launchrail_bot.missions.events import IssueOpened
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.stages.automation import SETTLED, wants_issue
from launchrail_bot.wording.automations import issue_body, issue_title


async def open_issue(bot: Bot, mission: Mission, *, again: bool) -> IssueOpened | None:
    """One that is no longer wanted may exist after an unclear failure, and then it must be known."""
    forge, marker = bot.forge(mission.project), f"issue-{mission.id}-{int(mission.created_at)}"
    number = None
    if again and mission.thread is None:
        number = await issues.find(forge.session, (await forge.committer()).name, marker, mission.created_at)
    if number is None and wants_issue(mission):
        number = await issues.create(forge.session, issue_title(mission), issue_body(mission), marker)
    return IssueOpened(number) if number else None


async def close_issue(bot: Bot, mission: Mission) -> None:
    if mission.thread and mission.stage in SETTLED:
        await issues.close(bot.forge(mission.project).session, mission.thread)
