"""Takes an approved local commit to GitHub.

It arrives as the saved work of a new mission there. So a runner pushes it through the gateway, and it is
verified and reviewed under that repository's rules, by an agent that did not write it.
"""

from launchrail_bot.bot import Bot
from launchrail_bot.default_branch import DefaultBranch
from launchrail_bot.errors import Declined
from launchrail_bot.forge import ForgeRefused, contains
from launchrail_bot.local.source import BundledChange, LocalSource
from launchrail_bot.missions import agent_stats, events
from launchrail_bot.missions.commands import Options
from launchrail_bot.missions.model import Branch, Conversation, Mission, Pending, Spending, Work
from launchrail_bot.missions.states import Stage
from launchrail_bot.store import missions, projects
from launchrail_bot.store.database import Transaction
from launchrail_protocol.fleet import kept_work
from launchrail_protocol.results import Checkpoint


async def publish(bot: Bot, local: Mission, commit: str) -> events.Event | None:
    if not (local.upstream and _is_approved(local, commit)):
        return events.Published(None)
    again = f"then run `launchrail approve {local.id}` again."
    repository = await bot.github.repository(local.upstream.name)
    if repository is None:
        raise ForgeRefused(
            f"The App is no longer installed on {local.upstream.name}. Install it there, {again}"
        )
    project = await bot.db.write(projects.for_repository, repository)
    change = await LocalSource(local.project.key).bundled_change(local.branch.name, commit, local.branch.base)
    # Without its base, the pull request would also carry commits that the person has not chosen to push.
    base = await bot.forge(project).branch(local.branch.base_name)
    if not (base and await contains(bot.forge(project), base.commit, change.fork)):
        raise ForgeRefused(
            f"The change builds on commits of {local.branch.base_name} that {project.name} does not have. "
            f"Push {local.branch.base_name}, {again}"
        )
    try:
        snapshot = await (await DefaultBranch.read(bot, project)).snapshot(None)
    except Declined as declined:
        raise ForgeRefused(f"The configuration of {project.name} is in the way. {declined}") from None
    bundle = kept_work(f"local-{local.id}", commit, "bundle")
    successor = Mission(
        origin="api",
        project=project,
        requester=local.requester,
        request=local.request,
        options=Options(agent=local.options.agent, model=local.options.model, on=local.options.on),
        snapshot=snapshot,
        branch=Branch(base_name=local.branch.base_name, base=change.fork),
        pending=Pending(checkpoint=Checkpoint(kind="bundle", commit=commit, location=bundle)),
        work=Work(
            **local.work.model_dump(
                include={"title", "summary", "description", "signal", "authors", "uncontained", "first_try"}
            )
        ),
        spending=Spending(before_publishing=agent_stats.turns(local)),
        # The reviewer must know of every follow-up that shaped the change.
        conversation=Conversation(notes=local.conversation.notes),
        counter=local.counter,
    )
    await bot.db.write(_hand_over, bot, local, successor, change)
    return None


def _is_approved(local: Mission, commit: str) -> bool:
    at_rest = local.stage is Stage.DELIVERED and not (local.published_as or local.open_notes)
    return at_rest and local.work.head == commit and local.approval("open_pr", commit) is not None


def _hand_over(tx: Transaction, bot: Bot, local: Mission, successor: Mission, change: BundledChange) -> None:
    """One transaction, so that a repeat finds it done."""
    projects.lock(tx, local.project.id)
    checkpoint, opened = successor.pending.checkpoint, None
    assert checkpoint
    if _is_approved(missions.get(tx, local.id), checkpoint.commit):
        patch = kept_work(f"local-{local.id}", checkpoint.commit, "patch")
        projects.put_artifact(tx, successor.project.id, checkpoint.location, change.bundle)
        projects.put_artifact(tx, successor.project.id, patch, change.patch)
        opened = bot.engine.open(tx, successor)
        missions.record(tx, opened, f"Brought from local mission {local.id}, at {checkpoint.commit[:7]}")
    bot.engine.apply(tx, local.id, events.Published(opened))
