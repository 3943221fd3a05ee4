"""The GitHub repository behind a local project."""

import asyncio

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.local.source import github_remote
from launchrail_bot.missions.facts import Project

PATIENCE_SECONDS = 20


async def upstream_of(bot: Bot, project: Project) -> str | None:
    """Its `owner/name`, only where the App is installed. Local work never depends on GitHub's answer."""
    if project.forge != "local" or bot.app is None:
        return None
    name = await github_remote(project.key, bot.settings.github.web_url)
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            repository = await bot.app.repository(name) if name else None
    except (ForgeRefused, ForgeUnavailable, TimeoutError):
        return None
    return repository.name if repository else None
