"""The status comment and the check runs are desired state: rendered when sent, and only if changed."""

import hashlib
from dataclasses import replace

from launchrail_bot.bot import Bot
from launchrail_bot.github import branch_rules
from launchrail_bot.github.checks import show_run
from launchrail_bot.markdown import line
from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.effects import ShowCheck
from launchrail_bot.missions.events import RulesRead
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import NEUTRAL
from launchrail_bot.missions.stages.quarantine import may_show_checks
from launchrail_bot.outbox import delays
from launchrail_bot.store import posts
from launchrail_bot.store.posts import STATUS, Post
from launchrail_bot.wording.artifacts import with_artifacts
from launchrail_bot.wording.check_runs import checks_on, withdrawn
from launchrail_bot.wording.status import status_comment


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _marker(mission: Mission, key: str, post: Post) -> str:
    """It starts with the mission's id, by which a pressed button finds its mission."""
    return f"{mission.id}:{_digest(f'{mission.created_at} {key}')[:10]}:{post.generation}"


async def show_status(bot: Bot, mission: Mission) -> None:
    notes = [line(note, 1000) for note in await bot.db.read(delays.notes, mission.id)]
    for thread in reversed(mission.status_threads):
        on_pull = mission.pull and mission.conversation.on_pull and thread == mission.pull.number
        key = f"{STATUS} on {thread}" if on_pull else STATUS
        await _send_status(bot, mission, thread, key, status_comment(mission, notes, pinned=True))


async def _send_status(bot: Bot, mission: Mission, thread: int, key: str, body: str) -> None:
    forge = bot.forge(mission.project)
    digest = _digest(f"{thread} {body}")  # it moves to the pull request when the issue goes
    post = await bot.db.read(posts.find, mission.id, key)
    if post and post.digest == digest:
        return
    if post and post.forge_id and await forge.edit_comment(post.forge_id, body, _marker(mission, key, post)):
        await bot.db.write(posts.put, mission.id, key, replace(post, digest=digest))
        return
    again = post is not None and post.forge_id is None
    if post is None or not again:
        post = Post(generation=post.generation + 1 if post else 1)
        await bot.db.write(posts.put, mission.id, key, post)
    comment = await forge.comment(thread, body, _marker(mission, key, post), again=again)
    await bot.db.write(posts.put, mission.id, key, replace(post, forge_id=comment, digest=digest))


async def show_check(bot: Bot, mission: Mission, wanted: ShowCheck) -> RulesRead | None:
    """GitHub lets a neutral check pass its rules. So those are read before one is sent."""
    if not may_show_checks(mission, wanted.commit):
        return None
    read = None
    verdicts = checks.shown(Change.of(mission, wanted.commit))
    if any(
        each.name == wanted.name and each.outcome in NEUTRAL and not each.holds_draft for each in verdicts
    ):
        rules = await branch_rules.for_merging(bot.forge(mission.project).session, mission.branch.base_name)
        if rules.required_of_us != mission.checks.required:
            mission.checks.required = rules.required_of_us
            read = RulesRead(rules.required_of_us)
    await _send_check(bot, mission, wanted)
    return read


async def _send_check(bot: Bot, mission: Mission, wanted: ShowCheck) -> None:
    key = f"{wanted.name}@{wanted.commit}"
    post = await bot.db.read(posts.find, mission.id, key)
    # A pressed button comes only as a webhook.
    runs = checks_on(mission, wanted.commit, buttons=bot.settings.github.intake == "webhook")
    check = next((each for each in runs if each.name == wanted.name), None)
    # On the head, a conclusion whose evidence is gone must go too.
    may_stay = wanted.commit != mission.work.head and not wanted.stale
    if check is None and (post is None or (post.concluded and may_stay)):
        return
    check = check or withdrawn(wanted.name, wanted.commit)
    check = with_artifacts(mission, check, bot.settings.server.public_url and bot.mission_url(mission.id))
    digest = _digest(check.model_dump_json())
    if post and post.digest == digest:
        return
    # A completed run cannot go back in progress, and its annotations cannot be taken back.
    again = post is not None and not post.concluded and post.digest is None
    if post is None or post.concluded:
        post = Post(generation=post.generation + 1 if post else 1)
    if not again:
        await bot.db.write(posts.put, mission.id, key, replace(post, digest=None))
    session, marker = bot.forge(mission.project).session, _marker(mission, key, post)
    run = await show_run(session, check, marker, post.forge_id, _details_url(bot, mission), again=again)
    shown = replace(post, forge_id=run, digest=digest, concluded=check.conclusion is not None)
    await bot.db.write(posts.put, mission.id, key, shown)


def _details_url(bot: Bot, mission: Mission) -> str:
    """Never left out: GitHub would link to the App's home page, which may be this machine's own address."""
    if bot.settings.server.public_url:
        return bot.mission_url(mission.id)
    if mission.thread:
        return f"{mission.project.url}/issues/{mission.thread}"
    return mission.pull.url if mission.pull else mission.project.url
