"""`check_pull_requests`: whether a pull request is due for checks, and which mission runs them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from pathspec import GitIgnoreSpec

from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.engine import send
from launchrail_bot.errors import Declined
from launchrail_bot.github.models import PullRequest
from launchrail_bot.intake.context import Context, load_context
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.intake.route import keep_images, new_mission
from launchrail_bot.missions import events
from launchrail_bot.missions.checks import CHECKS
from launchrail_bot.missions.commands import Command, Verb
from launchrail_bot.missions.config import PullChecks
from launchrail_bot.missions.effects import Say
from launchrail_bot.missions.facts import Person, Project
from launchrail_bot.missions.model import Checks
from launchrail_bot.notices import PullUpdated
from launchrail_bot.store import automations, missions, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.store.queues import INBOX, Item
from launchrail_bot.store.tables import missions as table
from launchrail_bot.store.tables import requests
from launchrail_bot.wording import replies


async def handle(bot: Bot, item: Item, project: Project, notice: PullUpdated) -> None:
    try:
        due = await _due(bot, project, notice)
    except Declined as declined:
        await bot.db.write(_say_why_not, project, notice.number, str(declined))
        due = None
    await bot.db.write(_start, bot, item, due)


def _say_why_not(tx: Transaction, project: Project, pull: int, cause: str) -> None:
    """Once, as a comment on every push would be noise. A broken agent.yml counts as it last could be read."""
    missions.record(tx, None, f"Did not check {project.name}#{pull}: {cause[:400]}", "launchrail")
    expected = automations.get(tx, project.id).checks_pulls_since is not None
    if expected and tx.insert_new(requests, project_id=project.id, key=f"unchecked:{pull}", at=tx.now):
        send(tx, project, Say(thread=pull, body=replies.not_checked(cause)))


async def _due(bot: Bot, project: Project, notice: PullUpdated) -> tuple[Invocation, Context] | None:
    on_branch = await bot.db.read(
        missions.where, missions.live_in(project.id), table.c.branch == notice.branch
    )
    if any(each.branch.own for each in on_branch):
        return None
    default, forge = await DefaultBranch.read(bot, project), bot.forge(project)
    wanted = default.config.check_pull_requests
    request = await forge.pull_request(notice.number) if wanted.checks else None
    if not (request and request.state == "open" and not request.draft and _is_wanted(wanted, request)):
        return None
    if wanted.paths and not _touches(wanted.paths, await forge.reviews.changed_paths(notice.number)):
        return None
    author, now = Person(login=request.user.login, bot=request.user.is_bot), await bot.db.now()
    invocation = Invocation(project, Command(verb=Verb.VERIFY), author, now, "pull_request", request.thread())
    context = await load_context(bot, invocation, default)
    tip = await forge.branch(notice.branch)  # a pull request's own head lags behind a push
    if context.pull is None or context.pull.fork or tip is None:
        return None
    return invocation, replace(context, pull=context.pull.model_copy(update={"head": tip.commit}))


def _is_wanted(wanted: PullChecks, request: PullRequest) -> bool:
    login = request.user.login
    authors = [entry.replace("@", "", 1) for entry in wanted.authors]
    labels = [label.name for label in request.labels]
    return _passes(authors, [login, login.removesuffix("[bot]")]) and _passes(wanted.labels, labels)


def _passes(entries: Collection[str], names: Iterable[str]) -> bool:
    has = {name.casefold() for name in names}
    listed = [entry.strip().casefold() for entry in entries]
    to_take = {entry for entry in listed if not entry.startswith("!")}
    to_leave = {entry[1:].strip() for entry in listed if entry.startswith("!")}
    return has.isdisjoint(to_leave) and not (to_take and has.isdisjoint(to_take))


def _touches(patterns: list[str], paths: list[str] | None) -> bool:
    everything = ["*"] if all(pattern.startswith("!") for pattern in patterns) else []
    return paths is None or any(map(GitIgnoreSpec.from_lines([*everything, *patterns]).match_file, paths))


def _start(tx: Transaction, bot: Bot, item: Item, due: tuple[Invocation, Context] | None) -> None:
    if not INBOX.finish(tx, item) or due is None:
        return
    invocation, context = due
    assert context.pull and context.snapshot
    projects.lock(tx, invocation.project.id)
    names = [str(name) for name in context.snapshot.config.check_pull_requests.checks]
    last = missions.in_charge(tx, invocation.project.id, context.pull.number)
    # A stopped agent's unfinished work stays with its own mission, where `retry` finds it.
    if last and (not (last.ended and last.has_work_due) or last.work.head == context.pull.head):
        bot.engine.apply(tx, last.id, events.PullUpdated(context.pull, context.snapshot, names))
        return
    on_thread = [
        it for it in missions.on_thread(tx, invocation.project.id, context.pull.number) if not it.question
    ]
    mission = new_mission(tx, invocation, context, on_thread)
    mission.checks = Checks(only=names, unwanted=[check.name for check in CHECKS if check.name not in names])
    mission.conversation.quiet = True
    keep_images(tx, invocation, context)
    bot.engine.open(tx, mission)
