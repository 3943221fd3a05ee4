"""What people do on a thread, turned into asks. Nothing gets past here without write access."""

from dataclasses import dataclass, field, replace

from sqlalchemy import func, select

from launchrail_bot import notices
from launchrail_bot.bot import Bot
from launchrail_bot.inputs.comments import Mistake, parse_comment
from launchrail_bot.intake.asks import Ask, Declined
from launchrail_bot.intake.rulebook import DefaultBranch
from launchrail_bot.missions.commands import ONLY_THE_CHECKS, Command, Options, Verb
from launchrail_bot.missions.effects import React
from launchrail_bot.missions.facts import Project, ReviewComment
from launchrail_bot.missions.wording import replies
from launchrail_bot.missions.wording.checks import REVIEW
from launchrail_bot.store import listening, missions, runners
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.tables import requests

HOUR = 3600
REFUSALS_PER_HOUR = 3  # an outsider cannot make the bot flood a thread

Act = notices.Commented | notices.Labelled | notices.Reviewed | notices.ButtonPressed


@dataclass(frozen=True)
class Heard:
    asks: list[Ask] = field(default_factory=list)
    reaction: React | None = None
    default_branch: DefaultBranch | None = None  # where it had to be read already


async def hear(bot: Bot, project: Project, act: Act) -> Heard:
    """Raises Declined with the reply."""
    match act:
        case notices.Commented():
            return await _comment(bot, project, act)
        case notices.Labelled():
            return await _label(bot, project, act)
        case notices.Reviewed():
            return await _review(bot, project, act)
        case notices.ButtonPressed():
            return await _button(bot, project, act)


async def thread_of(bot: Bot, project: Project, act: Act) -> int | None:
    """Where a reply belongs."""
    if not isinstance(act, notices.ButtonPressed):
        return act.thread.number
    mission_id = await _checked_mission(bot, project, act)
    mission = await bot.db.read(missions.find, mission_id) if mission_id else None
    return None if mission is None else mission.pull.number if mission.pull else mission.thread


async def _comment(bot: Bot, project: Project, act: notices.Commented) -> Heard:
    command = parse_comment(act.body)
    if command is None or not await _admit(bot, project, act, command):
        return Heard()
    review = act.inline.review if act.inline else None
    in_our_pull = review and await _looked_after(bot, project, act.thread.number)
    if review and in_our_pull and await bot.forge(project).review_requests_changes(act.thread.number, review):
        return Heard()  # it comes with its review, as part of one round
    if act.edited:
        raise Declined(replies.EDITED_COMMAND)
    if isinstance(command, Mistake):
        raise Declined(command.message)
    ask = Ask(project, command, act.sender, act.at, "comment", act.thread)
    if act.inline and command.verb is Verb.WORK:
        comment = ReviewComment(id=act.comment, path=act.inline.path, line=act.inline.line, text=command.text)
        ask = replace(ask, command=command.model_copy(update={"text": ""}), review_comments=[comment])
    return Heard([ask], React(thread=act.thread.number, comment=act.comment, inline=act.inline is not None))


async def _label(bot: Bot, project: Project, act: notices.Labelled) -> Heard:
    label = " ".join(act.label.casefold().split())
    prefix, _, name = (part.strip() for part in label.partition(":"))
    try:
        default = await DefaultBranch.read(bot, project)
    except Declined:
        if prefix == "agent" and await _admit(bot, project, act):
            raise
        return Heard()
    rule = default.config.labels.get(label)
    if not act.thread.open or (rule is None and prefix != "agent") or not await _admit(bot, project, act):
        return Heard()
    if rule:
        options = Options(on=rule.runs_on, **rule.model_dump(exclude={"runs_on"}))
    else:
        agents = [agent.name for agent in await bot.db.read(runners.agents_for, project.name, 0)]
        if name and agents and name not in (*agents, *default.profile_names):
            raise Declined(replies.unknown_name("agent or profile", name, [*agents, *default.profile_names]))
        is_profile = name in default.profile_names and name not in agents
        options = Options(profile=name) if is_profile else Options(agent=name or None)
    ask = Ask(project, Command(verb=Verb.WORK, options=options), act.sender, act.at, "label", act.thread)
    return Heard([ask], React(thread=act.thread.number), default)


async def _review(bot: Bot, project: Project, act: notices.Reviewed) -> Heard:
    command = parse_comment(act.body)
    if command is None:
        # Without a command, a review concerns us only on a pull request that an agent is looking after.
        ours = await _looked_after(bot, project, act.thread.number)
        if not (act.requests_changes and ours and await _can_write(bot, project, act)):
            return Heard()
        command = Command(verb=Verb.WORK, text=act.body, mission=ours)
    if not await _admit(bot, project, act, command):
        return Heard()
    if isinstance(command, Mistake):
        raise Declined(command.message)
    is_work = command.verb is Verb.WORK
    comments = await bot.forge(project).review_comments(act.thread.number, act.review) if is_work else []
    return Heard([Ask(project, command, act.sender, act.at, "comment", act.thread, review_comments=comments)])


async def _looked_after(bot: Bot, project: Project, pull: int) -> int | None:
    """The live mission that answers for this pull request: its own, or a person's that it wrote on last."""
    for mission in reversed(await bot.db.read(missions.on_thread, project.id, pull)):
        if not mission.ended and (mission.own_branch or mission.code_job or not mission.head_by_person):
            return mission.id
    return None


async def _button(bot: Bot, project: Project, act: notices.ButtonPressed) -> Heard:
    mission_id = await _checked_mission(bot, project, act)
    if mission_id is None or not await _admit(bot, project, act):
        return Heard()
    if act.action in ("fix", "approve"):
        verbs = [Verb(act.action)]
    elif act.check is None:
        mission = await bot.db.read(missions.get, mission_id)
        ran = {each.step for each in mission.work.evidence if each.commit == act.commit}
        verbs = [verb for verb in (Verb.VERIFY, Verb.REVIEW) if verb.value in ran]
    else:
        verbs = [Verb.REVIEW if act.check == REVIEW else Verb.VERIFY]
    now = await bot.db.read(lambda tx: tx.now)
    argument = ONLY_THE_CHECKS if act.action == "approve" else None
    commands = [Command(verb=verb, mission=mission_id, argument=argument) for verb in verbs]
    return Heard(
        [Ask(project, command, act.sender, now, "comment", commit=act.commit) for command in commands]
    )


async def _checked_mission(bot: Bot, project: Project, act: notices.ButtonPressed) -> int | None:
    """A check's external id starts with its mission's."""
    number = (act.external_id or "").partition(":")[0]
    named = await bot.db.read(missions.find, int(number)) if number.isdecimal() else None
    found = [named] if named else await bot.db.read(missions.at_commit, project.id, act.commit)
    return next((each.id for each in reversed(found) if each.project.id == project.id), None)


async def _can_write(bot: Bot, project: Project, act: Act) -> bool:
    return not act.sender.bot and await bot.forge(project).permission(act.sender.login) in ("write", "admin")


async def _admit(bot: Bot, project: Project, act: Act, command: Command | Mistake | None = None) -> bool:
    """False where the act is to be ignored without a word."""
    given, limit = await bot.db.read(_given_this_hour, project.id, act), bot.settings.limits.commands_per_hour
    stops = isinstance(command, Command) and command.verb is Verb.STOP
    if given > limit + REFUSALS_PER_HOUR and not stops:
        return False
    if not await _can_write(bot, project, act):
        if given > REFUSALS_PER_HOUR:
            return False
        raise Declined(replies.needs_write_access(act.sender.login))
    if given > limit and not stops:
        raise Declined(replies.too_many_commands(limit))
    if stops or bot.settings.github.intake != "poll" or isinstance(act, notices.ButtonPressed):
        return True
    if await bot.db.read(listening.is_before_restore, act.at):
        raise Declined(replies.RESTORED_SINCE)
    return True


def _given_this_hour(tx: Transaction, project_id: int, act: Act) -> int:
    """Up to and including this one."""
    this = select(requests.c.at).where(requests.c.project_id == project_id, requests.c.key == act.key)
    at = tx.execute(this).scalar() or tx.now
    earlier = (requests.c.login == act.sender.login, requests.c.at > at - HOUR, requests.c.at < at)
    return tx.execute(select(func.count()).where(*earlier)).scalar_one() + 1
