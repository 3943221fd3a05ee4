"""Reads from the forge everything that routing and the rules will need, before any lock is taken."""

import asyncio
import hashlib
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from launchrail_bot.approvers import with_team
from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.errors import Declined
from launchrail_bot.forge import Branch, Discussion, ForgeRefused
from launchrail_bot.github import branch_rules
from launchrail_bot.inputs.paths import named_paths
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.intake.upstream import upstream_of
from launchrail_bot.missions import checks
from launchrail_bot.missions.auto_agent import AUTO
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.config import ConfigSnapshot
from launchrail_bot.missions.facts import CiCheck, Person, Pull
from launchrail_bot.missions.model import Request, Upstream
from launchrail_bot.store import missions, runners
from launchrail_bot.wording import replies

TITLE_LENGTH = 200


@dataclass(frozen=True)
class Context:
    snapshot: ConfigSnapshot | None = None
    approver: Person | None = None  # who gave a command that approves, with their team
    base: Branch | None = None
    pull: Pull | None = None
    ci: list[CiCheck] | None = None
    pull_is_off_limits: bool = False
    discussion: Discussion = field(default_factory=lambda: Discussion(""))
    paths: list[str] = field(default_factory=list)
    upstream: Upstream | None = None
    agent_branch_exists: bool = False  # git then cannot create `agent/...`

    @property
    def images(self) -> dict[str, bytes]:
        """By artifact name. The same picture has the same name in every mission."""
        return {
            f"image-{hashlib.sha256(data).hexdigest()[:16]}{PurePosixPath(name).suffix}": data
            for name, data in self.discussion.images.items()
        }

    def request(self, text: str, title: str, thread_title: str = "") -> Request:
        return Request(
            text=text,
            title=title[:TITLE_LENGTH],
            thread_title=thread_title[:TITLE_LENGTH],
            context=self.discussion.text,
            withheld=self.discussion.withheld,
            images=list(self.images),
        )


async def load_context(bot: Bot, invocation: Invocation, default: DefaultBranch | None = None) -> Context:
    command, thread = invocation.command, invocation.thread
    if not command.row.reads_config:
        return Context()
    default = default or await DefaultBranch.read(bot, invocation.project)
    await _check_agents(bot, invocation, default)
    base = await default.source.branch(command.options.base) if command.options.base else default.branch
    if base is None:
        raise Declined(replies.unknown_branch(command.options.base or ""))
    pull = await _pull(bot, invocation, default)
    may_start = command.row.starts or (pull is not None and bool(checks.run_by(command.verb)))
    if thread and thread.edited and may_start:
        raise Declined(replies.EDITED_THREAD)
    discussion = Discussion("")
    if thread and may_start:
        discussion = await bot.forge(invocation.project).discussion(thread, invocation.at)
    text = command.text or (f"{thread.title}\n{thread.body}" if thread else "")
    named = await asyncio.to_thread(named_paths, text, default.files)
    return Context(
        snapshot=await default.snapshot(command.options.profile),
        approver=await _approver(bot, invocation, default),
        base=base,
        pull=pull,
        ci=await bot.forge(invocation.project).ci(pull.head) if pull and command.row.ships else None,
        pull_is_off_limits=pull is not None and await _is_off_limits(bot, invocation, default, pull),
        discussion=discussion,
        paths=list(dict.fromkeys([*command.options.paths, *named])),
        upstream=await upstream_of(bot, invocation.project)
        if may_start and command.mission is None
        else None,
        # On GitHub this would cost every mission a request, so there the refused push tells.
        agent_branch_exists=invocation.project.forge == "local"
        and await default.source.branch("agent") is not None,
    )


def _approves(invocation: Invocation) -> bool:
    return invocation.command.verb is Verb.APPROVE or invocation.command.row.ships


async def _approver(bot: Bot, invocation: Invocation, default: DefaultBranch) -> Person | None:
    if not _approves(invocation):
        return None
    try:
        return await with_team(bot, invocation.project, default.config, invocation.by)
    except ForgeRefused as refusal:
        raise Declined(replies.could_not_act(str(refusal))) from None


async def _check_agents(bot: Bot, invocation: Invocation, default: DefaultBranch) -> None:
    """Before any runner has reported its agents, a job simply waits and says which one it needs."""
    if _approves(invocation):
        return
    known = [agent.name for agent in await bot.db.read(runners.agents_for, invocation.project.name, 0)]
    racers = invocation.command.agents
    author = invocation.command.options.agent or (None if racers else default.config.agent)
    for name in filter(None, [*racers, None if author == AUTO else author, default.config.review.agent]):
        if known and name not in known:
            raise Declined(replies.unknown_name("agent", name, known) + default.place_of(name))


async def _pull(bot: Bot, invocation: Invocation, default: DefaultBranch) -> Pull | None:
    number = invocation.thread.number if invocation.thread and invocation.thread.is_pull else None
    if number is None and invocation.command.mission is not None:
        mission = await bot.db.read(missions.find, invocation.command.mission)
        if mission and mission.pull and mission.project.id == invocation.project.id:
            number = mission.pull.number
    if number is None:
        return None
    request = await bot.forge(invocation.project).pull_request(number)
    pull, home = request.pull(), request.head.repo
    # A comment names no commit, and a commit's own dates are whatever its author likes.
    if pull.fork and invocation.thread and home and home.pushed_at >= invocation.at:
        raise Declined(replies.FORK_WAS_PUSHED)
    # A pull request's own idea of its base lags for days, and a conflict is with the base as it is now.
    may_merge_base = invocation.command.verb is Verb.WORK and pull.may_need_base
    base = await default.source.branch(pull.base_branch) if may_merge_base else None
    return pull.model_copy(update={"base": base.commit}) if base else pull


async def _is_off_limits(bot: Bot, invocation: Invocation, default: DefaultBranch, pull: Pull) -> bool:
    if pull.fork or not invocation.command.row.pushes:
        return False
    if pull.branch == default.branch.name:
        return True
    branch = await default.source.branch(pull.branch)
    return branch is not None and await branch_rules.bar_pushes(bot.forge(invocation.project).session, branch)
