"""What people do on a thread, turned into commands. Nothing gets past here without write access."""

from dataclasses import dataclass, field, replace

from sqlalchemy import func, select

from launchrail_bot import notices
from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.errors import Declined
from launchrail_bot.inputs.comments import Mistake, check_asked_in, may_hold_command, parse_comment
from launchrail_bot.inputs.mentions import with_command_for_mention
from launchrail_bot.intake import plain_comments
from launchrail_bot.intake.deliveries import count_as_command
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.missions import checks
from launchrail_bot.missions.auto_agent import AUTO
from launchrail_bot.missions.checks.base import PREFIX
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.commands import ONLY_THE_CHECKS, Command, Options, Verb
from launchrail_bot.missions.effects import React
from launchrail_bot.missions.facts import Project, ReviewComment
from launchrail_bot.missions.policy import takes_requested_changes
from launchrail_bot.store import cursors, missions, runners
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import requests
from launchrail_bot.wording import replies

HOUR = 3600
REFUSALS_PER_HOUR = 3  # an outsider cannot make the bot flood a thread

UserAction = notices.Commented | notices.Labelled | notices.Reviewed | notices.ButtonPressed


@dataclass(frozen=True)
class Parsed:
    invocations: list[Invocation] = field(default_factory=list)
    reaction: React | None = None
    default_branch: DefaultBranch | None = None  # where it had to be read already


async def parse(bot: Bot, project: Project, notice: UserAction) -> Parsed:
    """Raises Declined with the reply."""
    match notice:
        case notices.Commented():
            return await _comment(bot, project, notice)
        case notices.Labelled():
            return await _label(bot, project, notice)
        case notices.Reviewed():
            return await _review(bot, project, notice)
        case notices.ButtonPressed():
            return await _button(bot, project, notice)


async def thread_of(bot: Bot, project: Project, notice: UserAction) -> int | None:
    """Where a reply belongs."""
    if not isinstance(notice, notices.ButtonPressed):
        return notice.thread.number
    mission_id = await _checked_mission(bot, project, notice)
    mission = await bot.db.read(missions.find, mission_id) if mission_id else None
    return None if mission is None else mission.pull.number if mission.pull else mission.thread


async def _command_in(bot: Bot, body: str) -> Command | Mistake | None:
    return parse_comment(with_command_for_mention(body, await bot.github.slug()) if "@" in body else body)


async def _comment(bot: Bot, project: Project, notice: notices.Commented) -> Parsed:
    command, finding = await _command_in(bot, notice.body), await plain_comments.finding(bot, project, notice)
    implied = command is None
    if command is None:
        command = await plain_comments.meaning(bot, project, notice, finding)
        if command is None or not await _can_write(bot, project, notice):
            return Parsed()  # nobody is refused for talking
    if not await _admit(bot, project, notice, command) or await _comes_with_review(bot, project, notice):
        return Parsed()
    if notice.edited:
        raise Declined(replies.EDITED_COMMAND)
    if isinstance(command, Mistake):
        raise Declined(command.message)
    invocation = Invocation(
        project, command, notice.sender, notice.at, "comment", notice.thread, implied=implied
    )
    if notice.inline and command.verb in (Verb.WORK, Verb.ASK):
        text = command.text
        if finding:
            text += f"\n\nThat is a reply to this finding of a review:\n\n{finding}"
        comment = ReviewComment(
            id=notice.comment, path=notice.inline.path, line=notice.inline.line, text=text
        )
        invocation = replace(
            invocation, command=command.model_copy(update={"text": ""}), review_comments=[comment]
        )
    return Parsed(
        [invocation],
        React(thread=notice.thread.number, comment=notice.comment, inline=notice.inline is not None),
    )


async def _comes_with_review(bot: Bot, project: Project, notice: notices.Commented) -> bool:
    """Whether its review takes it to the agent, with the others as one round."""
    pull, number = notice.thread.number, notice.inline.review if notice.inline else None
    review = await bot.forge(project).review(pull, number) if number else None
    if review is None:
        return False
    if review.requests_changes and await _looked_after(bot, project, pull):
        return True
    order = await _command_in(bot, review.body)
    is_work = isinstance(order, Command) and order.verb is Verb.WORK and not check_asked_in(order.text)
    return is_work and bot.settings.github.intake == "webhook"  # polling may never read that review


async def _label(bot: Bot, project: Project, notice: notices.Labelled) -> Parsed:
    label = " ".join(notice.label.casefold().split())
    prefix, _, name = (part.strip() for part in label.partition(":"))
    try:
        default = await DefaultBranch.read(bot, project)
    except Declined:
        if prefix == "agent" and await _admit(bot, project, notice):
            raise
        return Parsed()
    rule = default.config.labels.get(label)
    if (
        not notice.thread.open
        or (rule is None and prefix != "agent")
        or not await _admit(bot, project, notice)
    ):
        return Parsed()
    if rule:
        options = Options(on=rule.runs_on, **rule.model_dump(exclude={"runs_on"}))
    else:
        agents = [agent.name for agent in await bot.db.read(runners.agents_for, project.name, 0)]
        if name and agents and name not in (AUTO, *agents, *default.profile_names):
            raise Declined(replies.unknown_name("agent or profile", name, [*agents, *default.profile_names]))
        is_profile = name in default.profile_names and name not in agents
        options = Options(profile=name) if is_profile else Options(agent=name or None)
    invocation = Invocation(
        project, Command(verb=Verb.WORK, options=options), notice.sender, notice.at, "label", notice.thread
    )
    return Parsed([invocation], React(thread=notice.thread.number), default)


async def _review(bot: Bot, project: Project, notice: notices.Reviewed) -> Parsed:
    command = await _command_in(bot, notice.body)
    implied = command is None
    if command is None:
        # Without a command, a review concerns us only on a pull request that an agent is looking after.
        ours = await _looked_after(bot, project, notice.thread.number) if notice.requests_changes else None
        if ours:
            command = Command(verb=Verb.WORK, text=notice.body, mission=ours)
        else:
            command = await plain_comments.hint(bot, notice.body)
        if command is None or not await _can_write(bot, project, notice):
            return Parsed()
    if not await _admit(bot, project, notice, command):
        return Parsed()
    if isinstance(command, Mistake):
        raise Declined(command.message)
    comments = []
    if command.verb is Verb.WORK:
        comments = await bot.forge(project).review_comments(notice.thread.number, notice.review)
    invocation = Invocation(project, command, notice.sender, notice.at, "comment", notice.thread)
    return Parsed([replace(invocation, review_comments=comments, implied=implied)])


async def _looked_after(bot: Bot, project: Project, pull: int) -> int | None:
    on_pull = await bot.db.read(missions.on_thread, project.id, pull)
    return next((each.id for each in reversed(on_pull) if takes_requested_changes(each)), None)


async def _button(bot: Bot, project: Project, notice: notices.ButtonPressed) -> Parsed:
    mission_id = await _checked_mission(bot, project, notice)
    if mission_id is None or not await _admit(bot, project, notice):
        return Parsed()
    if notice.action in ("fix", "approve"):
        verbs = [Verb(notice.action)]
    elif notice.check is None:
        mission = await bot.db.read(missions.get, mission_id)
        verbs = list(dict.fromkeys(verdict.check.command for verdict in checks.shown(Change.of(mission))))
    else:
        verbs = [
            check.command for check in checks.CHECKS if notice.check.partition(" ")[0] == PREFIX + check.name
        ]
    now = await bot.db.now()
    argument = ONLY_THE_CHECKS if notice.action == "approve" else None
    commands = [Command(verb=verb, mission=mission_id, argument=argument) for verb in verbs]
    return Parsed(
        [
            Invocation(project, command, notice.sender, now, "comment", commit=notice.commit)
            for command in commands
        ]
    )


async def _checked_mission(bot: Bot, project: Project, notice: notices.ButtonPressed) -> int | None:
    """A check's external id starts with its mission's."""
    number = (notice.external_id or "").partition(":")[0]
    named = await bot.db.read(missions.find, int(number)) if number.isdecimal() else None
    found = [named] if named else await bot.db.read(missions.at_commit, project.id, notice.commit)
    return next((each.id for each in reversed(found) if each.project.id == project.id), None)


async def _can_write(bot: Bot, project: Project, notice: UserAction) -> bool:
    return not notice.sender.bot and await bot.forge(project).can_write(notice.sender.login)


async def _admit(
    bot: Bot, project: Project, notice: UserAction, command: Command | Mistake | None = None
) -> bool:
    """False where it is to be ignored without a word."""
    if isinstance(notice, notices.Commented | notices.Reviewed) and not may_hold_command(notice.body):
        await bot.db.write(count_as_command, project.id, notice)
    given = await bot.db.read(_given_this_hour, project.id, notice)
    limit = bot.settings.limits.commands_per_hour
    stops = isinstance(command, Command) and command.verb is Verb.STOP
    if given > limit + REFUSALS_PER_HOUR and not stops:
        return False
    if not await _can_write(bot, project, notice):
        if given > REFUSALS_PER_HOUR:
            return False
        raise Declined(replies.needs_write_access(notice.sender.login))
    if given > limit and not stops:
        raise Declined(replies.too_many_commands(limit))
    if stops or bot.settings.github.intake != "poll" or isinstance(notice, notices.ButtonPressed):
        return True
    if await bot.db.read(cursors.is_before_restore, notice.at):
        raise Declined(replies.RESTORED_SINCE)
    return True


def _given_this_hour(tx: Transaction, project_id: int, notice: UserAction) -> int:
    """Up to and including this one."""
    this = select(requests.c.at).where(requests.c.project_id == project_id, requests.c.key == notice.key)
    at = tx.execute(this).scalar() or tx.now
    earlier = (requests.c.login == notice.sender.login, requests.c.at > at - HOUR, requests.c.at < at)
    return tx.execute(select(func.count()).where(*earlier)).scalar_one() + 1
