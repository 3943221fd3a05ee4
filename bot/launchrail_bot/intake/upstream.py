"""The GitHub repository behind a local project."""

import asyncio
import re
from pathlib import Path
from urllib.parse import urlsplit

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeError
from launchrail_bot.local.git import Git
from launchrail_bot.missions.facts import Project
from launchrail_bot.missions.model import Upstream

PATIENCE_SECONDS = 20
REMOTE = re.compile(
    r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[^:/]+)(?::\d+(?=/[^/]+/[^/]))?[:/]/?(?P<name>[\w-]+/[\w.-]+?)(?:\.git)?/?"
)


async def github_remote(path: Path | str, web_url: str) -> str | None:
    """`owner/name` of the remote on that GitHub; of `origin` where there are several."""
    git = Git(Path(path).absolute())
    host = urlsplit(web_url).hostname
    for remote in sorted((await git.run("remote")).text.split(), key=lambda name: name != "origin"):
        match = REMOTE.fullmatch((await git.attempt("remote", "get-url", "--", remote)).text)
        if match and match["host"].lower() in (host, f"ssh.{host}", f"www.{host}"):
            return match["name"]
    return None


async def upstream_of(bot: Bot, project: Project) -> Upstream | None:
    """Only where the App is installed. Local work never depends on GitHub's answer."""
    if project.forge != "local" or bot.app is None:
        return None
    name = await github_remote(project.key, bot.settings.github.web_url)
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            repository = await bot.app.repository(name) if name else None
    except (ForgeError, TimeoutError):
        return None
    return Upstream(name=repository.name) if repository else None
