"""Finds the mission that a command is for, or opens one. It runs with the project locked."""

from dataclasses import dataclass, field, replace

from launchrail_bot.engine import Engine
from launchrail_bot.errors import Declined
from launchrail_bot.inputs.comments import check_asked_in
from launchrail_bot.inputs.syntax import help_text
from launchrail_bot.intake import late_commands, questions
from launchrail_bot.intake.context import Context
from launchrail_bot.intake.invocation import Invocation
from launchrail_bot.missions import checks, events, prompts
from launchrail_bot.missions.commands import Command, Options, Verb
from launchrail_bot.missions.effects import Reply
from launchrail_bot.missions.model import (
    Branch,
    Checks,
    Child,
    Conversation,
    Family,
    Mission,
    Quarantine,
    Work,
)
from launchrail_bot.missions.states import Stage
from launchrail_bot.store import automations, missions, projects
from launchrail_bot.store.database import Transaction
from launchrail_bot.wording import replies
from launchrail_bot.wording.automations import still_live
from launchrail_bot.wording.status import status_comment

AS_WRITTEN = "Do what this thread asks for."


@dataclass(frozen=True)
class Routed:
    mission: int | None = None
    replies: list[Reply] = field(default_factory=list)
    opened: bool = False


def route(tx: Transaction, engine: Engine, invocation: Invocation, context: Context) -> Routed:
    projects.lock(tx, invocation.project.id)
    verb = invocation.command.verb
    on_thread = (
        missions.on_thread(tx, invocation.project.id, invocation.thread.number) if invocation.thread else []
    )
    if verb is Verb.HELP:
        return Routed(replies=[Reply(help_text())])
    if verb is Verb.ASK:
        keep_images(tx, invocation, context)
        return Routed(engine.open(tx, questions.new_question(invocation, context, on_thread)))
    answered = questions.answered(on_thread)
    on_thread = _within_reach(invocation.command, on_thread)
    live = [each for each in on_thread if not each.ended]
    if verb is Verb.STATUS and invocation.command.mission is None and len(live) > 1:
        return Routed(replies=[Reply("\n\n---\n\n".join(map(status_comment, live)))])
    if invocation.origin == "label" and any(map(_has_no_task, live)):
        order = invocation.command.model_copy(update={"text": AS_WRITTEN})
        invocation = replace(invocation, command=order, origin="comment")
    elif invocation.origin == "label" and any(each.origin == "label" or each.pull for each in live):
        return Routed()
    try:
        invocation = _read_as_check(tx, invocation, context)
        if verb is Verb.STOP and (len(live) <= 1 or invocation.command.mission is not None):
            late_commands.note_stop(tx, invocation)
        target = _target(tx, invocation, on_thread)
        _check_automation(tx, verb, target)
        late_commands.check(tx, invocation, target, on_thread)
        _check_pull(invocation, context, target, live)
        keep_images(tx, invocation, context)
        if target is None:
            mission = new_mission(tx, invocation, context, on_thread)
            mission.conversation.notes += [it for each in answered for it in prompts.earlier_exchange(each)]
            return Routed(engine.open(tx, mission), opened=True)
    except Declined as declined:
        return Routed(replies=[Reply(str(declined), refused=True)])
    images = [name for name in context.images if name not in target.request.images]
    discussion, first_task = context.discussion, _has_no_task(target) and bool(context.discussion.text)
    event = events.CommandGiven(
        command=invocation.command,
        by=context.approver or invocation.by,
        at=invocation.at,
        thread=invocation.thread.number if invocation.thread else None,
        commit=invocation.commit,
        offer=invocation.offer,
        snapshot=context.snapshot,
        pull=context.pull,
        ci=context.ci,
        base=context.base.commit if context.base else None,
        review_comments=invocation.review_comments,
        images=images,
        answers=prompts.unheard_answers(target, answered),
        # A follow-up brings the thread's new images, but not its text again.
        thread_text=(discussion.text, discussion.withheld) if first_task else None,
        outsider_text=discussion.outsider_text if first_task else bool(images) and discussion.outsider_images,
    )
    return Routed(target.id, engine.apply(tx, target.id, event))


def _has_no_task(mission: Mission) -> bool:
    """It has only ever checked someone's pull request, and people have talked since it read the thread."""
    return bool(mission.checks.only) and not mission.branch.own and mission.request.text == AS_WRITTEN


def keep_images(tx: Transaction, invocation: Invocation, context: Context) -> None:
    for name, data in context.images.items():
        projects.put_artifact(tx, invocation.project.id, name, data)


def _within_reach(command: Command, on_thread: list[Mission]) -> list[Mission]:
    """A question stands beside the thread's mission, and takes only commands that could mean no other."""
    alone = command.verb in (Verb.STOP, Verb.STATUS) and all(
        each.ended or each.question for each in on_thread
    )
    return [
        each
        for each in on_thread
        if not each.question or each.id == command.mission or (alone and not each.ended)
    ]


def _read_as_check(tx: Transaction, invocation: Invocation, context: Context) -> Invocation:
    """On a pull request, "review the error handling" is no order to change it."""
    command, pull, comments = invocation.command, context.pull, invocation.review_comments
    if command.verb is Verb.REVIEW:
        return replace(invocation, command=command.model_copy(update={"text": "", "focus": command.text}))
    if pull is None or command.verb is not Verb.WORK:
        return invocation
    verb = check_asked_in(command.text or (comments[0].text if len(comments) == 1 else ""))
    on_pull = missions.on_thread(tx, invocation.project.id, pull.number)
    ours = any(each.branch.own and each.branch.name == pull.branch for each in on_pull)
    if invocation.implied and (ours or any(each.asking for each in on_pull)):
        return invocation
    # To the author of a draft, "verify the input before saving" is a change, and so is a list of comments.
    if verb is None or (ours and (verb is Verb.VERIFY or len(comments) > 1)):
        return invocation
    if command.options != Options():
        raise Declined(replies.CHECKS_TAKE_NO_OPTIONS)
    focus = "\n\n".join(
        filter(None, [command.text, *(f"In {each.path}, line {each.line}: {each.text}" for each in comments)])
    )
    return replace(
        invocation, command=Command(verb=verb, focus=focus, mission=command.mission), review_comments=[]
    )


def _target(tx: Transaction, invocation: Invocation, on_thread: list[Mission]) -> Mission | None:
    """None where the command starts a new mission."""
    command = invocation.command
    if command.mission is not None:
        named = missions.find(tx, command.mission)
        reachable = named and named.project.id == invocation.project.id
        if (
            named
            and reachable
            and (invocation.thread is None or (named.parent or named.id) in [each.id for each in on_thread])
        ):
            return named
        raise Declined(replies.unknown_mission(command.mission, on_thread))
    if command.verb in (Verb.RACE, Verb.PLAN) or (command.verb is Verb.WORK and command.options.new):
        return None
    if invocation.origin == "label":
        return None
    live = [each for each in on_thread if not each.ended]
    if len(live) > 1:
        raise Declined(replies.ambiguous(command, live))
    if live:
        return live[0]
    on_pull = invocation.thread is not None and invocation.thread.is_pull
    if on_thread and (on_pull or command.verb is not Verb.WORK):
        return on_thread[-1]
    if command.verb is Verb.WORK or (on_pull and checks.run_by(command.verb)):
        return None
    raise Declined(replies.no_mission(command.verb))


def _check_automation(tx: Transaction, verb: Verb, target: Mission | None) -> None:
    """An automation has one live mission at most, also where a person picks an earlier one up again."""
    if not (target and target.trigger and target.ended):
        return
    revives = target.stage is not Stage.MERGED and verb not in (Verb.STATUS, Verb.STOP)
    if revives and (live := automations.live_mission(tx, target.project.id, target.trigger.automation)):
        raise Declined(still_live(live, target.trigger.automation))


def _check_pull(
    invocation: Invocation, context: Context, target: Mission | None, live: list[Mission]
) -> None:
    pull, verb = context.pull, invocation.command.verb
    if pull is None:
        return
    if verb in (Verb.RACE, Verb.PLAN):
        raise Declined(replies.NOT_ON_A_PULL)
    if pull.fork and not invocation.command.row.on_forks:
        raise Declined(replies.NOT_ON_FORKS)
    # GitHub closes a pull request whose base is deleted, and the work then needs a new one.
    moves = (
        pull.state == "closed"
        and target
        and invocation.command.options.base not in (None, target.branch.base_name)
    )
    if pull.state != "open" and not (moves or (pull.state == "merged" and verb is Verb.DEPLOY)):
        raise Declined(replies.PULL_IS_CLOSED)
    if target is None and invocation.command.options.base not in (None, pull.base_branch):
        raise Declined(replies.base_is_the_pulls(pull.number))
    if target is None and live:
        # Each would take the other's commits for a person's, and might have their author review them.
        raise Declined(replies.branch_is_taken(live[0]))
    pushes_nothing_there = target and (target.branch.own or (target.checks.only and verb is Verb.RETRY))
    if context.pull_is_off_limits and invocation.command.row.pushes and not pushes_nothing_there:
        raise Declined(replies.branch_is_off_limits(pull.branch))


def new_mission(
    tx: Transaction, invocation: Invocation, context: Context, on_thread: list[Mission]
) -> Mission:
    assert context.snapshot and context.base
    command, thread, pull = invocation.command, invocation.thread, context.pull
    if command.verb is Verb.PLAN and context.snapshot.config.policy.plan == "never":
        raise Declined(replies.NO_PLANS)
    if context.agent_branch_exists:
        raise Declined(replies.AGENT_BRANCH_EXISTS)
    text = prompts.from_person(command.text, invocation.review_comments)
    title = command.text.strip().partition("\n")[0] or (thread.title if thread else "")
    mission = Mission(
        kind="race" if command.verb is Verb.RACE else "plan" if command.verb is Verb.PLAN else "change",
        origin=invocation.origin,
        name=invocation.name,
        project=invocation.project,
        requester=invocation.by,
        request=context.request(text or AS_WRITTEN, title, thread.title if thread else ""),
        quarantine=Quarantine(outsider_text=context.discussion.outsider_text),
        options=command.options.model_copy(update={"paths": context.paths}),
        snapshot=context.snapshot,
        thread=thread.number if thread else None,
        upstream=context.upstream,
        branch=Branch(base_name=context.base.name, base=context.base.commit),
        checks=Checks(only=checks.asked_by(command), focus=command.focus, asked_at=tx.now if pull else 0),
        conversation=Conversation(review_comments=invocation.review_comments),
        family=Family(children=[Child(name=agent) for agent in command.agents]),
    )
    if pull:
        mission.pull, mission.work = pull, Work(head=pull.head)
        mission.branch = Branch(
            name=pull.branch, own=False, by_person=True, base_name=pull.base_branch, base=pull.base
        )
        # Agents that wrote on this branch in earlier missions stay barred from reviewing it.
        mission.work.authors = list(dict.fromkeys(each for other in on_thread for each in other.work.authors))
        mission.conversation.reply_due = (
            pull.number if command.verb is Verb.WORK and (command.text or not text) else None
        )
        if earlier := on_thread and on_thread[-1].work:
            mission.work.findings, mission.work.reproduced = earlier.findings, earlier.reproduced
            mission.work.threads = earlier.threads
    elif on_thread and on_thread[-1].stage is Stage.ANSWERED:
        mission.conversation.notes = prompts.earlier_exchange(on_thread[-1])
    return mission
