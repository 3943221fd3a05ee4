"""Reads what the default branch and the operator say about a project."""

import asyncio
import re
from dataclasses import dataclass

from launchrail_bot.bot import Bot
from launchrail_bot.errors import Declined
from launchrail_bot.forge import Branch, Source
from launchrail_bot.inputs import agent_yml, profiles
from launchrail_bot.missions.config import Authority, ConfigSnapshot, Policy, RepoConfig
from launchrail_bot.missions.facts import Project
from launchrail_bot.settings import PolicyCap
from launchrail_bot.store import projects
from launchrail_bot.wording import replies
from launchrail_protocol.agents import Profile
from launchrail_protocol.validation import InputError

TEMPLATE = re.compile(r"(\.github/|docs/)?pull_request_template\.(md|txt)", re.IGNORECASE)
MAX_TEMPLATE = 20_000
STRICTNESS: tuple[Authority, ...] = ("auto", "ask", "never")


@dataclass(frozen=True)
class DefaultBranch:
    bot: Bot
    source: Source
    branch: Branch
    files: list[str]
    config: RepoConfig
    config_text: str

    @classmethod
    async def read(cls, bot: Bot, project: Project) -> "DefaultBranch":
        source = bot.source(project)
        branch = await source.default_branch()
        files = await source.files(branch.commit)
        path = agent_yml.path_among(files)
        data = await source.read_file(branch.commit, path)
        config = await read_config(data, path)
        if project.forge == "local":
            overrides = await bot.db.read(projects.overrides, project.id)
            config = RepoConfig.model_validate(config.model_dump() | overrides)
        config = config.model_copy(update={"policy": capped(config.policy, bot.settings.policy)})
        return cls(bot, source, branch, files, config, (data or b"").decode(errors="replace"))

    async def snapshot(self, profile: str | None) -> ConfigSnapshot:
        template = min(filter(TEMPLATE.fullmatch, self.files), default=None)
        text = await self.source.read_file(self.branch.commit, template) if template else None
        wanted = profile or self.config.profile
        return ConfigSnapshot(
            config=self.config,
            commit=self.branch.commit,
            default_branch=self.branch.name,
            profile=await self._profile(wanted) if wanted else None,
            review_profile=await self._profile(self.config.review.profile),
            pull_template=(text or b"").decode("utf-8-sig", errors="replace")[:MAX_TEMPLATE],
        )

    @property
    def profile_names(self) -> set[str]:
        return {*profiles.find(self.files), *self.bot.settings.profiles, *profiles.built_in()}

    def place_of(self, value: str) -> str:
        """Where agent.yml names something, for a reply that says what to correct."""
        pattern = re.compile(rf"^[^#]*:\s*['\"]?{re.escape(value)}\b", re.IGNORECASE)
        lines = [
            number for number, text in enumerate(self.config_text.splitlines(), 1) if pattern.search(text)
        ]
        return f" It is named in `{agent_yml.path_among(self.files)}`, line {lines[0]}." if lines else ""

    async def _profile(self, name: str) -> Profile:
        """The repository's own, else the operator's, else one that ships with Launchrail."""
        other = profiles.built_in().get(name.lower())
        if operators := self.bot.settings.profiles.get(name.lower()):
            other = Profile(name=name, identity=operators.identity, skills=operators.skills)
        if path := profiles.find(self.files).get(name.lower()):
            try:
                data = await self.source.read_file(self.branch.commit, path) or b""
                return await asyncio.to_thread(profiles.read_file, name, path, data, other)
            except InputError as error:
                raise Declined(replies.broken_file(str(error))) from None
        if other:
            return other
        raise Declined(replies.unknown_name("profile", name, list(self.profile_names)) + self.place_of(name))


async def read_config(data: bytes | None, path: str) -> RepoConfig:
    try:
        return await asyncio.to_thread(agent_yml.read_config, data, path)
    except InputError as error:
        raise Declined(replies.broken_file(str(error))) from None


def capped(policy: Policy, cap: PolicyCap) -> Policy:
    return Policy(
        **{name: max(granted, getattr(cap, name), key=STRICTNESS.index) for name, granted in policy}
    )
