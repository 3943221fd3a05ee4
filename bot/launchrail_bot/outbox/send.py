"""Sends one effect. Each is checked against the mission as it is now, and is safe to repeat."""

import hashlib

from pydantic import TypeAdapter

from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.errors import Declined
from launchrail_bot.forge import ForgeRefused, Route
from launchrail_bot.github import merging
from launchrail_bot.github.errors import CreationsLimited
from launchrail_bot.github.forge import GitHubForge
from launchrail_bot.missions import effects, events, policy
from launchrail_bot.missions.model import Mission
from launchrail_bot.outbox import delays, findings, issues, merge_and_deploy, status
from launchrail_bot.outbox.force_push import removed_from_base
from launchrail_bot.outbox.merged_branches import delete_merged
from launchrail_bot.outbox.publish import publish
from launchrail_bot.store import missions, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import OUTBOX, Item
from launchrail_bot.wording.delays import name_of
from launchrail_bot.wording.pull import pull_body, pull_title, refreshed_body

EFFECT: TypeAdapter[effects.ForgeEffect] = TypeAdapter(effects.ForgeEffect)


async def handle(bot: Bot, item: Item) -> None:
    effect, outcome = EFFECT.validate_json(item.payload), None
    if isinstance(effect, effects.React | effects.Say | effects.AnswerReview):
        await _post(bot.forge(await bot.db.read(projects.get, item.project_id)), item, effect)
    else:
        assert item.mission_id is not None
        outcome = await _act(bot, await bot.db.read(missions.get, item.mission_id), item, effect)
    await bot.db.write(_finish, bot, item, outcome)


async def give_up(bot: Bot, item: Item, cause: str) -> None:
    effect = EFFECT.validate_json(item.payload)
    if item.mission_id is None or isinstance(effect, effects.AnswerReview):
        await bot.db.write(_drop, bot, item, cause)
    else:
        deployment = effect.number if isinstance(effect, effects.Deploy) else None
        await bot.db.write(_finish, bot, item, events.Refused(effect.kind, cause, deployment))


def _drop(tx: Transaction, bot: Bot, item: Item, cause: str) -> None:
    """No mission holds for this, so the audit trail tells of it."""
    project = projects.lock(tx, item.project_id)
    text = f"Could not send {name_of(item.payload)} to {project.name}: {cause}"
    missions.record(tx, item.mission_id, text, "launchrail")
    _finish(tx, bot, item, None)


def _finish(tx: Transaction, bot: Bot, item: Item, outcome: events.Event | None) -> None:
    if not OUTBOX.finish(tx, item):
        return
    if item.trouble:
        delays.announce(tx, item)
    if outcome and item.mission_id is not None:
        bot.engine.apply(tx, item.mission_id, outcome)


async def _stay_behind_checks(bot: Bot, item: Item) -> None:
    """A draft passes checks that keep failing, but never takes the room that they wait for."""
    for ahead in await bot.db.read(OUTBOX.delayed, item.mission_id):
        is_check = isinstance(EFFECT.validate_json(ahead.payload), effects.ShowCheck)
        if is_check and ahead.id < item.id and ahead.limited_until:
            raise CreationsLimited(ahead.limited_until - await bot.db.now())


def _marker(item: Item) -> str:
    """The digest keeps it apart from an item of an earlier database that had the same id."""
    return f"{item.id}-{hashlib.sha256(item.payload.encode()).hexdigest()[:8]}"


async def _post(
    forge: GitHubForge, item: Item, effect: effects.React | effects.Say | effects.AnswerReview
) -> None:
    marker, again = _marker(item), item.attempts > 0
    match effect:
        case effects.React():
            await forge.react(effect.thread, effect.comment, inline=effect.inline)
        case effects.Say():
            await forge.comment(effect.thread, effect.body, marker, again=again)
        case effects.AnswerReview():
            await forge.answer_review_comment(effect.pull, effect.comment, effect.body, marker, again=again)


async def _act(bot: Bot, mission: Mission, item: Item, effect: effects.ForgeEffect) -> events.Event | None:
    pull = mission.pull
    match effect:
        case effects.Refresh():
            return await _refresh(bot, mission)
        case effects.ShowStatus():
            await status.show_status(bot, mission)
        case effects.ShowCheck():
            return await status.show_check(bot, mission, effect)
        case effects.ShowFindings() if pull:
            await findings.show(bot, mission, pull.number)
        case effects.ReadThreads():
            dismissed = await findings.dismissed(bot, mission, pull.number) if pull else {}
            return events.ThreadsRead(dismissed, mission.work.head)
        case effects.OpenPull():
            await _stay_behind_checks(bot, item)
            return await _open_pull(bot.forge(mission.project), mission, again=item.attempts > 0)
        case effects.OpenIssue():
            return await issues.open_issue(bot, mission, again=item.attempts > 0)
        case effects.CloseIssue():
            await issues.close_issue(bot, mission)
        case effects.RequestReview() if pull:
            await bot.forge(mission.project).request_review(pull.number, mission.requester.login)
        case effects.RefreshPull() if pull:
            forge = bot.forge(mission.project)
            body = refreshed_body(mission, (await forge.pull_request(pull.number)).body)
            await forge.edit_pull(pull.number, body, pull_title(mission) if effect.retitle else None)
        case effects.Publish():
            return await publish(bot, mission, effect.commit)
        case effects.Merge():
            return await merge_and_deploy.merge(bot, mission, effect.commit, item.failures)
        case effects.CallOffMerge() if pull and not policy.wants_merge(mission, mission.work.head):
            await merging.call_off(bot.forge(mission.project).session, pull.number)
        case effects.DeleteBranches():
            return await delete_merged(bot, mission)
        case effects.Deploy():
            return await merge_and_deploy.deploy(
                bot, mission, effect.number, _marker(item), again=item.attempts > 0
            )
    return None


async def _refresh(bot: Bot, mission: Mission) -> events.Refreshed:
    head, pull = mission.work.head, mission.pull.number if mission.pull else None
    source, base_name = bot.source(mission.project), mission.branch.base_name
    seen = await source.branch_state(mission.branch.name, base_name, pull, head)
    tip = head if seen.head == mission.branch_head else seen.head
    if head and tip and seen.base and seen.state == "open" and seen.base_branch in (None, base_name):
        return events.Refreshed(head, seen, removed=await removed_from_base(source, mission, tip, seen.base))
    if not (mission.sync.awaited and mission.can_start_afresh):
        return events.Refreshed(head, seen)
    try:
        default = await DefaultBranch.read(bot, mission.project)
        return events.Refreshed(head, seen, snapshot=await default.snapshot(mission.options.profile))
    except Declined as declined:
        return events.Refreshed(head, seen, bad_config=str(declined))


async def _open_pull(forge: GitHubForge, mission: Mission, *, again: bool) -> events.Event | None:
    branch, base, head = mission.branch.name, mission.branch.base_name, mission.work.head
    if head and policy.wants_pull(mission):
        unread = not (mission.branch.by_person or policy.may_run_any_ci(mission, head))
        try:
            # The default branch may have gained a workflow since the push.
            if unread and (exposed := await forge.ci_exposure(Route.of(mission, branch), [head])):
                return events.DraftExposed(head, exposed)
            pull = await forge.open_pull(branch, base, pull_title(mission), pull_body(mission))
        except ForgeRefused:
            seen = await forge.branch_state(branch, base, None)
            if seen.base and seen.base_branch == base:
                raise
            return events.Refreshed(head, seen)  # the base is gone
        return events.PullOpened(pull, head)
    # No longer wanted. But after an unclear failure it may exist, and then it must be known.
    found = await forge.find_pull(branch, base) if again and mission.pull is None else None
    return events.PullOpened(found, None) if found else None
