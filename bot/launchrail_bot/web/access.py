"""Who is asking, and what they may see and do. GitHub decides for everyone but the operator."""

import asyncio
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from cachetools import TTLCache
from fastapi import HTTPException

from launchrail_bot.bot import Bot
from launchrail_bot.forge import ForgeRefused, ForgeUnavailable
from launchrail_bot.missions.facts import WRITERS, Permission, Person, Project
from launchrail_bot.store import projects

PERMISSION_SECONDS = 30
MAX_CACHED_PERMISSIONS = 50_000
CONCURRENT_QUESTIONS = 8

Answers = TTLCache[tuple[str, str, int | None], Permission | None]  # None: GitHub gave no answer

_permissions: WeakKeyDictionary[Bot, Answers] = WeakKeyDictionary()


@dataclass(frozen=True)
class Viewer:
    bot: Bot
    login: str
    operator: bool = False
    user_id: int | None = None  # a login can be given up, and taken by someone else
    unanswered: set[int] = field(default_factory=set, compare=False)  # projects left out of this request

    @classmethod
    def the_operator(cls, bot: Bot) -> "Viewer":
        return cls(bot, "operator", operator=True)

    @property
    def person(self) -> Person:
        return Person(login=self.login, operator=self.operator)

    @property
    def key(self) -> str:
        """For what is stored about them."""
        return "operator" if self.operator else f"github:{self.user_id or self.login}"

    async def can_read(self, project: Project) -> bool:
        return await self._permission(project) != "none"

    async def can_write(self, project: Project, *, afresh: bool = False) -> bool:
        return await self._permission(project, afresh) in WRITERS

    async def readable_projects(self) -> list[Project]:
        """One that GitHub does not answer for is left out, and is not asked about again for a while."""
        everything = await self.bot.db.read(projects.all_projects)
        turns = asyncio.Semaphore(CONCURRENT_QUESTIONS)

        async def ask(project: Project) -> bool:
            known, key = self._answers, self._key(project)
            if known.get(key, "none") is not None:
                try:
                    async with turns:
                        return await self.can_read(project)
                except ForgeUnavailable:
                    known[key] = None
            self.unanswered.add(project.id)
            return False

        answers = await asyncio.gather(*map(ask, everything))
        return [project for project, allowed in zip(everything, answers, strict=True) if allowed]

    async def must_have_write_access(self, project: Project) -> None:
        if not await self.can_write(project, afresh=True):
            raise HTTPException(403, f"That needs write access to {project.name}. Ask a maintainer to do it.")

    def must_be_operator(self, to: str) -> None:
        if not self.operator:
            raise HTTPException(403, f"Only the operator can {to}. Ask whoever runs this bot.")

    @property
    def _answers(self) -> Answers:
        if self.bot not in _permissions:
            _permissions[self.bot] = TTLCache(MAX_CACHED_PERMISSIONS, PERMISSION_SECONDS)
        return _permissions[self.bot]

    def _key(self, project: Project) -> tuple[str, str, int | None]:
        return project.key, self.login.casefold(), self.user_id

    async def _permission(self, project: Project, afresh: bool = False) -> Permission:
        if self.operator:
            return "admin"
        if project.forge == "local":
            return "none"
        known, key = self._answers, self._key(project)
        level = None if afresh else known.get(key)
        if level is None:
            try:
                level = await self.bot.forge(project).permission(self.login, self.user_id)
            except ForgeRefused:  # the App is no longer installed there
                level = "none"
            known[key] = level
        return level
