"""Commands that set the author to work: plain text, `retry` and a check's Fix button."""

from launchrail_bot.missions import prompts
from launchrail_bot.missions.checks import CHECKS
from launchrail_bot.missions.commands import Options, Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import SendControl
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.handlers import resuming
from launchrail_bot.missions.handlers.registry import handles
from launchrail_bot.missions.model import Mission, Note
from launchrail_bot.missions.stages import admission, checking, children
from launchrail_bot.missions.states import AUTHORS_STEPS, UNAPPROVED, Reason, Stage
from launchrail_protocol.fleet import Control

# After these, nothing was wrong with the author's work.
NOT_THE_AUTHORS = (Reason.FORGE_REFUSED, Reason.TAKEN, Reason.BUDGET)


@handles(Verb.WORK)
def work(decision: Decision, event: CommandGiven) -> bool:
    mission, conversation = decision.mission, decision.mission.conversation
    text = prompts.from_person(event.command.text, event.review_comments)
    if not text:
        return retry(decision, event)
    if not resuming.can_resume(mission):
        return False
    gist = prompts.gist(event.command.text, event.review_comments)
    if event.answers:
        text, gist = f"{text}\n\n{event.answers}", gist or text
    note = Note(number=decision.next_number(), author=event.by.login, text=text, source="person", gist=gist)
    if mission.pull and event.command.text.strip():
        conversation.reply_due = event.thread or mission.pull.number
    conversation.notes.append(note)
    conversation.review_comments += event.review_comments
    mission.request = mission.request.model_copy(update={"images": [*mission.request.images, *event.images]})
    mission.quarantine.outsider_text |= event.outsider_text
    _go_beyond_checks(mission, event)
    if mission.stage is Stage.WAITING:
        return _while_waiting(decision, event)
    if mission.delegates and mission.family.begun:
        # An answer goes to whoever asked; anything else to all who are still at work.
        asking = [child for child in mission.family.children if child.hold and mission.kind == "plan"]
        unfinished = [child for child in mission.family.children if child.stage is not Stage.FINISHED]
        note.handled = children.forward(decision, event, asking or unfinished)
        if not note.handled and mission.kind == "race" and not mission.jobs:
            conversation.notes.remove(note)
            return False
    job = mission.code_job
    if job and job.step == "code" and not job.stopping:
        control = Control(number=note.number, action="steer", author=note.author, text=text)
        decision.emit(SendControl(job.id, control))
    resuming.resume(decision, event)
    return True


def _go_beyond_checks(mission: Mission, event: CommandGiven) -> None:
    """On a person's pull request, the work is for whoever asks for it, not for whoever led to the checks."""
    if mission.checks.only and not mission.branch.own:
        mission.requester = event.by
    if event.thread_text:
        context, withheld = event.thread_text
        mission.request = mission.request.model_copy(update={"context": context, "withheld": withheld})
    mission.checks.only = []


def _while_waiting(decision: Decision, event: CommandGiven) -> bool:
    resuming.take_options(decision, event)
    if event.command.options.ignore_overlap:
        admission.stop_waiting(decision)
    return True


@handles(Verb.RETRY)
def retry(decision: Decision, event: CommandGiven) -> bool:
    mission = decision.mission
    reason = mission.hold_reason
    if mission.stage is Stage.WAITING and event.command.options != Options():
        return _while_waiting(decision, event)
    changes_base = resuming.changes_base(mission, event) and resuming.can_resume(mission)
    stuck = [each for each in mission.family.children if each.stuck]
    forwarded = mission.delegates and children.forward(decision, event, stuck)
    if not (reason or forwarded or changes_base or mission.stage in (Stage.STOPPED, Stage.CLOSED)):
        return False
    if reason in (*UNAPPROVED, Reason.APPROVE_PLAN) and not changes_base:
        return False
    if reason is Reason.NO_WINNER and not forwarded:
        return False
    _prepare_retry(decision)
    may_be_mended = reason is Reason.BASE_BROKEN and _take_newer_base(mission, event)
    resuming.resume(decision, event)
    if may_be_mended:
        mission.rounds.fix_base = True
    elif not mission.checks.only and reason not in NOT_THE_AUTHORS:
        checking.ask_for_fix(mission)
    return True


def _take_newer_base(mission: Mission, event: CommandGiven) -> bool:
    is_its_base = (event.command.options.base or mission.snapshot.default_branch) == mission.branch.base_name
    may_merge = mission.branch.own and mission.parent is None and not mission.checks.only
    newer = event.base if event.base not in (mission.branch.base, *mission.pending.to_merge) else None
    if not (newer and is_its_base and may_merge):
        return False
    mission.pending.merge_base_in(newer)
    return True


def _prepare_retry(decision: Decision) -> None:
    """Tells the author what to do differently, or has a check run again."""
    mission, hold = decision.mission, decision.mission.hold
    advice = prompts.ON_RETRY.get(hold.reason) if hold else None
    if hold and hold.reason is Reason.CHECK_REQUIRED:
        check = next(each for each in CHECKS if each.name == hold.step)
        if check.if_required:
            decision.tell_agent(f"{hold.detail} {check.if_required}")
        else:
            checking.run_again(decision, [check.name])
    elif hold and advice and (hold.step in AUTHORS_STEPS or isinstance(hold.reason, Reason)):
        decision.tell_agent(advice.format(detail=hold.detail))
    elif mission.pending.checkpoint and mission.pending.turn:
        decision.tell_agent(prompts.CARRY_ON)


@handles(Verb.FIX)
def fix(decision: Decision, event: CommandGiven) -> bool:
    mission = decision.mission
    if not resuming.can_resume(mission) or mission.code_job or event.commit not in (None, mission.work.head):
        return False
    if not checking.ask_for_fix(mission):
        return False
    _go_beyond_checks(mission, event)
    resuming.resume(decision, event)
    return True
