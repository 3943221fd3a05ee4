"""The GitHub App: who it is, where it is installed, and a forge for each project."""

import asyncio
import re
from collections import defaultdict
from functools import partial
from urllib.parse import quote, urlsplit

from cachetools import LRUCache

from launchrail_bot.forge import ForgeRefused
from launchrail_bot.github import models
from launchrail_bot.github.client import Client, parse_reply
from launchrail_bot.github.contents import ContentCache
from launchrail_bot.github.credentials import Credentials, Purpose, TokenScope
from launchrail_bot.github.errors import ignoring
from launchrail_bot.github.forge import GitHubForge
from launchrail_bot.github.rate_limiter import RateLimiter
from launchrail_bot.github.repository_list import RepositoryList
from launchrail_bot.github.session import Session
from launchrail_bot.github.settings import GitHubSettings
from launchrail_bot.missions.facts import Project
from launchrail_bot.notices import Repository
from launchrail_protocol.jobs import Identity

MAX_CACHED_FORGES = 1_000
FULL_NAME = re.compile(r"[\w-]+/(?!\.\.?$)[\w.-]+", re.ASCII)


class _Owner(models.Model):
    login: str = ""  # an enterprise has none


class _App(models.Model):
    slug: str
    owner: _Owner


class GitHubApp:
    def __init__(self, settings: GitHubSettings, private_key: str) -> None:
        if settings.app_id is None:
            raise ForgeRefused("github.app_id is not set. Run `launchrail up` and follow the set-up page.")
        self.settings = settings
        self.id = settings.app_id
        self.client = Client(settings.api_url)
        self.credentials = Credentials(self.client, self.id, private_key)
        self._limiters: defaultdict[int, RateLimiter] = defaultdict(
            lambda: RateLimiter(settings.write_interval)
        )
        self._forges: LRUCache[tuple[int, str, str], GitHubForge] = LRUCache(MAX_CACHED_FORGES)
        self._contents = ContentCache()
        self._app: _App | None = None
        self._identity: Identity | None = None
        self._identifying = asyncio.Lock()

    def session(self, installation: int, repository: int | None, name: str, purpose: Purpose) -> Session:
        scope = TokenScope(installation, repository, purpose)
        return Session(
            self.settings, self.client, self.credentials, self._limiters[installation], scope, name
        )

    def forge(self, project: Project) -> GitHubForge:
        if project.installation is None:
            raise ForgeRefused(f"The App is not installed on {project.name}. Install it there first.")
        key = (project.installation, project.key, project.name)
        if key not in self._forges:
            session = self.session(project.installation, int(project.key), project.name, "work")
            self._forges[key] = GitHubForge(session, self._contents, partial(self._identify, session))
        return self._forges[key]

    async def slug(self) -> str:
        return self.settings.slug or (await self._describe()).slug

    async def install_url(self) -> str:
        slug = await self.slug()
        apps = "github-apps" if self.settings.is_enterprise_server else "apps"
        if self.settings.has_data_residency and (owner := (await self._describe()).owner.login):
            apps += f"/{owner}"
        return f"{self.settings.web_url}/{apps}/{slug}/installations/new"

    async def allows(self, account: str) -> bool:
        allowed = self.settings.allowed_accounts or [(await self._describe()).owner.login]
        return account.lower() in {name.lower().removeprefix("@") for name in allowed if name}

    async def repository(self, full_name: str) -> Repository | None:
        """None where the App is not installed on it, or its account is not allowed."""
        if not FULL_NAME.fullmatch(full_name):
            return None
        with ignoring(404):
            reply = await self.credentials.as_app("GET", f"/repos/{full_name}/installation", full_name)
            installation = parse_reply(models.Installation, reply)
            if await self._is_usable(installation):
                repo = await self.session(installation.id, None, full_name, "watch").get(models.Repo, "")
                return repo.repository(installation.id)
        return None

    async def repositories(self) -> list[Repository]:
        """Those of allowed accounts that are neither archived nor suspended."""
        found = []
        for installation in await self.installations():
            found += await self.repository_list(installation.id).repositories()
        return found

    async def has_lost(self, project: Project) -> bool:
        """Whether the repository is deleted, archived, or no longer one of the App's."""
        if all(each.id != project.installation for each in await self.all_installations()):
            return all(each.key != project.key for each in await self.repositories())  # installed anew?
        assert project.installation is not None
        listed = await self.repository_list(project.installation).repositories()
        return all(each.key != project.key for each in listed)

    def repository_list(self, installation: int) -> RepositoryList:
        return RepositoryList(self.session(installation, None, "the App's repositories", "watch"))

    async def aclose(self) -> None:
        await self.client.aclose()

    async def _describe(self) -> _App:
        if self._app is None:
            self._app = parse_reply(_App, await self.credentials.as_app("GET", "/app"))
        return self._app

    async def _identify(self, session: Session) -> Identity:
        """The App's bot user, such as launchrail[bot]. GitHub tells its id only to an installation."""
        async with self._identifying:
            if self._identity is None:
                app = await self._describe()
                user = await session.get(models.User, f"/users/{quote(app.slug + '[bot]')}")
                host = urlsplit(self.settings.web_url).hostname
                self._identity = Identity(
                    name=user.login, email=f"{user.id}+{user.login}@users.noreply.{host}"
                )
            return self._identity

    async def _is_usable(self, installation: models.Installation) -> bool:
        account = installation.account
        return installation.suspended_at is None and account is not None and await self.allows(account.login)

    async def installations(self) -> list[models.Installation]:
        """Those of allowed accounts that are not suspended."""
        return [each for each in await self.all_installations() if await self._is_usable(each)]

    async def all_installations(self) -> list[models.Installation]:
        return [
            each async for each in self.credentials.each_as_app(models.Installation, "/app/installations")
        ]
