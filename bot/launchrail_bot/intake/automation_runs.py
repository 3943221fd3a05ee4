"""One run of an automation: what it is about, and the mission that it becomes."""

import asyncio
from dataclasses import dataclass

from launchrail_bot.bot import Bot
from launchrail_bot.errors import Declined
from launchrail_bot.forge import Branch
from launchrail_bot.github.discussion import MAX_POST_CHARS, UNTRUSTED
from launchrail_bot.github.hidden_text import without_hidden_text
from launchrail_bot.github.models import PullRequest
from launchrail_bot.github.triggers import Triggers
from launchrail_bot.intake.context import TITLE_LENGTH, Context, load_context
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.missions import events, model
from launchrail_bot.missions.commands import Command, Options, Verb
from launchrail_bot.missions.config import Automation, ConfigSnapshot, LabelRule, RepoConfig
from launchrail_bot.missions.facts import BranchState, Person, Project, Trigger
from launchrail_bot.store import automations as store
from launchrail_bot.store.database import Transaction
from launchrail_protocol.text import without_invisible

MAX_HANDLED = 200
MAY_DO_NOTHING = (
    "This task is given again and again, by an automation. If there is nothing to do this time, "
    "change nothing, say so, and end with `[COMPLETE]`."
)
CI_FAILS = (
    "The repository's CI fails on the commit that you start from. Its output is in the background text."
)


@dataclass(frozen=True)
class Subject:
    """A branch whose CI an automation cares about. A run starts from it, and its draft goes into it."""

    key: str  # a run is made once for each
    branch: Branch
    update: PullRequest | None = None


@dataclass(frozen=True)
class Run:
    mission: model.Mission
    key: str | None  # of the failure that it is for
    obstacle: str | None  # in the configuration


async def subjects(bot: Bot, project: Project, automation: Automation) -> list[Subject]:
    if automation.when == "ci_failed":
        branch = await bot.source(project).default_branch()
        return [Subject(branch.commit, branch)]
    # Bots rebase often. The title, which names the version, tells whether it is another update.
    updates = await Triggers(bot.github, project).updates()
    return [Subject(f"#{it.number} {it.title}", Branch(it.head.ref, it.head.sha), it) for it in updates]


async def prepare(
    bot: Bot,
    project: Project,
    automation: Automation,
    failure: tuple[Subject, list[str]] | None = None,
    by: Person | None = None,
) -> Run:
    """`failure` comes with the excerpts of its logs. `by` is who started it by hand."""
    rule = automation.model_dump(include=set(LabelRule.model_fields) - {"runs_on"})
    command = Command(verb=Verb.WORK, text=automation.task, options=Options(on=automation.runs_on, **rule))
    requester = by or Person(login=f"automation {automation.name}", operator=True)  # nobody to mention
    try:
        context, obstacle = await load_context(bot, Invocation(project, command, requester, 0, "api")), None
    except Declined as declined:
        # Nobody waits for a reply, so the mission opens all the same, and holds.
        default = await bot.source(project).default_branch()
        bare = ConfigSnapshot(config=RepoConfig(), commit=default.commit, default_branch=default.name)
        context, obstacle = Context(snapshot=bare, base=default), str(declined)
    base = failure[0].branch if failure else context.base
    assert context.snapshot and base
    mission = model.Mission(
        origin="automation",
        trigger=Trigger(automation=automation.name, cause=_cause(failure[0] if failure else None, by)),
        project=project,
        requester=requester,
        request=model.Request(
            text=f"{automation.task}\n\n{MAY_DO_NOTHING}",
            title=automation.task.partition("\n")[0][:TITLE_LENGTH],
            context=await asyncio.to_thread(_background, *failure) if failure else "",
        ),
        quarantine=model.Quarantine(outsider_text=failure is not None),
        options=command.options.model_copy(update={"paths": context.paths}),
        snapshot=context.snapshot,
        upstream=context.upstream,
        branch=model.Branch(base_name=base.name, base=base.commit),
        sync=model.Sync(awaited=obstacle is not None),
    )
    if failure:  # with a message to deal with, the agent also gets to repair a set-up that fails
        mission.conversation.notes = [
            model.Note(number=0, author="Launchrail", text=CI_FAILS, source="launchrail")
        ]
    return Run(mission, failure[0].key if failure else None, obstacle)


def start(tx: Transaction, bot: Bot, run: Run) -> int:
    """With the project locked."""
    assert run.mission.trigger
    state = store.get(tx, run.mission.project.id)
    if run.key and (entry := state.entries.get(run.mission.trigger.automation)):
        entry.handled = [*entry.handled, run.key][-MAX_HANDLED:]
        store.put(tx, run.mission.project.id, state)
    mission_id = bot.engine.open(tx, run.mission)
    if run.obstacle:
        unmoved = BranchState(head=None, base=run.mission.branch.base)
        bot.engine.apply(tx, mission_id, events.Refreshed(None, unmoved, bad_config=run.obstacle))
    return mission_id


def _cause(subject: Subject | None, by: Person | None) -> str:
    if subject:
        return f"because CI failed on {f'#{subject.update.number}' if subject.update else subject.branch.commit[:7]}"
    return "which a person ran by hand" if by else "on its schedule"


def _background(subject: Subject, logs: list[str]) -> str:
    """Release notes and the output of other people's code are outsiders' text."""
    parts = [_quoted("CI's output", log) for log in logs]
    if update := subject.update:
        text = f"{update.title}\n\n{without_hidden_text(update.body[:MAX_POST_CHARS])}"
        heading = f"Pull request #{update.number} by {update.user.login}, which your files hold"
        parts.insert(0, _quoted(heading, text))
    return "\n\n".join(parts)


def _quoted(heading: str, text: str) -> str:
    lines = (f"> {line}".rstrip() for line in without_invisible(text).splitlines())
    return "\n".join([f"## {heading} ({UNTRUSTED})", *lines])
