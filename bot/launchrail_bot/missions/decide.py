"""The entry to the rules: `decide(mission, event, world)`.

An event only records what happened. `advance` then looks at the mission as a whole and starts
whatever is due, so the order in which events arrive matters as little as possible.
"""

from typing import assert_never

from launchrail_bot.missions import checks, events, merge_line
from launchrail_bot.missions.agent_stats import note_first_try
from launchrail_bot.missions.checks.base import PREFIX
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision, World
from launchrail_bot.missions.effects import Effect, RefreshPull, SendEvent, ShowCheck, ShowStatus
from launchrail_bot.missions.handlers import handle_command
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import MERGE_STEP
from launchrail_bot.missions.stages import (
    admission,
    agent_choice,
    answering,
    automation,
    base_check,
    branch,
    budget,
    checking,
    children,
    coding,
    delivery,
    deploying,
    early_base,
    ending,
    group_checks,
    jobs,
    merging,
    planning,
    pull_checks,
    quarantine,
    racing,
    restoring,
    review_threads,
    run_lifecycle,
    train,
    waking,
)
from launchrail_bot.missions.states import AUTHORS_STEPS, Merging, Stage
from launchrail_protocol.jobs import CodeJob


def decide(mission: Mission, event: events.Event, world: World) -> Decision:
    decision = Decision(mission.working_copy(), world)
    _record(decision, event)
    if not isinstance(event, events.PROGRESS):
        note_first_try(decision.mission)
        _advance(decision)
        early_base.advance(decision)
    train.tidy(decision)
    automation.keep_issue(decision, before=mission)
    run_lifecycle.prune(decision.mission)
    _choose_where_to_speak(decision.mission)
    review_threads.show_changes(decision, before=mission)
    _show_changes(decision, before=mission)
    return decision


def _record(decision: Decision, event: events.Event) -> None:
    match event:
        case events.Opened():
            admission.opened(decision)
            group_checks.opened(decision)
            branch.bring_in_base_if_asked(decision, decision.mission.request.text, decision.mission.pull)
        case events.BlockerEnded():
            admission.blocker_ended(decision, event)
        case events.CommandGiven():
            handle_command(decision, event)
            review_threads.refresh(decision)
        case events.JobStarted():
            jobs.started(decision, event)
        case events.JobWaits():
            jobs.waits(decision, event)
        case events.ControlTaken():
            jobs.control_taken(decision, event)
        case events.JobFinished():
            _job_finished(decision, event)
        case events.LateResult():
            _job_finished_late(decision, event)
        case events.BranchChanged():
            branch.changed(decision, event)
        case events.PullUpdated():
            pull_checks.updated(decision, event)
        case events.ThreadsChanged():
            review_threads.refresh(decision)
        case events.ThreadsRead():
            review_threads.read(decision, event)
        case events.GroupDestroyed():
            group_checks.destroyed(decision)
        case events.Refreshed() if decision.mission.group:
            group_checks.refreshed(decision, event)
        case events.Refreshed():
            branch.refreshed(decision, quarantine.as_if_pushed(decision, event))
        case events.CiReported():
            branch.ci_reported(decision, event)
        case events.PullApproved():
            train.try_again(decision)
        case events.ThreadClosed():
            branch.thread_closed(decision)
        case events.ThreadGone():
            branch.thread_gone(decision, event)
        case events.RepositoryGone():
            branch.repository_gone(decision)
        case events.Restored():
            restoring.restored(decision, event)
        case events.BudgetSpent():
            budget.withdraw_queued_turns(decision)
        case events.PullOpened():
            delivery.pull_opened(decision, event)
        case events.IssueOpened():
            automation.issue_opened(decision, event)
        case events.DraftExposed():
            quarantine.draft_exposed(decision, event)
        case events.Published():
            delivery.published(decision, event)
        case events.Refused():
            delivery.refused(decision, event)
        case events.MergeTried():
            merging.tried(decision, event)
        case events.LineChanged():
            train.line_changed(decision, event)
        case events.BranchesDeleted():
            ending.branches_deleted(decision, event)
        case events.DeployWaits():
            deploying.waits(decision, event)
        case events.DeployBlocked():
            deploying.blocked(decision, event)
        case events.DeployStarted():
            deploying.started(decision, event)
        case events.DeployFinished():
            deploying.finished(decision, event)
        case events.RulesRead():
            decision.mission.checks.required = event.required
        case events.ChildChanged():
            children.reported(decision, event.child)
        case events.TimerFired():
            waking.woke(decision)
        case _:
            assert_never(event)


def _job_finished(decision: Decision, event: events.JobFinished) -> None:
    job = decision.mission.job(event.job)
    if job is None:
        early_base.finished(decision, event)
        return
    decision.mission.jobs.remove(job)
    jobs.account(decision, job.step, event.result, job.started_at)
    if decision.mission.question:
        answering.finished(decision, decision.mission.question, job, event.result)
    elif job.step in AUTHORS_STEPS:
        coding.finished(decision, job, event)
    elif job.step == "plan":
        planning.finished(decision, job, event.result)
    else:
        run_lifecycle.finished(decision, job, event)
        if job.step == MERGE_STEP and not job.stopping:
            train.run_finished(decision)


def _job_finished_late(decision: Decision, event: events.LateResult) -> None:
    job = event.job
    jobs.account(decision, job.kind, event.result)
    if isinstance(job, CodeJob):
        coding.finished_late(decision, job, event)


def _advance(decision: Decision) -> None:
    mission = decision.mission
    if mission.sync.again and mission.code_job is None:
        mission.sync.again = False
        decision.refresh()
    ending.finish_stopping(decision)
    if mission.winding_up or mission.stage is Stage.WAITING or mission.hold or mission.sync.awaited:
        return
    if delivery.holds_for_refusal(decision) or base_check.advance(decision):
        return
    agent_choice.advance(decision)
    if mission.question:
        answering.advance(decision, mission.question)
        return
    if mission.delegates:
        (racing if mission.kind == "race" else planning).advance(decision)
    if mission.delegates or coding.advance(decision):
        return
    if not checking.advance(decision):
        delivery.advance(decision)
    elif mission.pending.turn and mission.hold is None:
        coding.advance(decision)  # a check sent the work back


def _choose_where_to_speak(mission: Mission) -> None:
    conversation = mission.conversation
    conversation.quiet &= not (mission.hold or any(job.waiting for job in mission.jobs))
    at_work = mission.open_notes or any(job.step == "code" for job in mission.jobs)
    if mission.pull and mission.pull.number != mission.thread and (mission.hold or at_work):
        conversation.on_pull = True


def _show_changes(decision: Decision, before: Mission) -> None:
    """These go first, so that a parent has its child's costs, and a draft its checks, before anything needs them."""
    mission, shown = decision.mission, list[Effect]()
    if mission.parent is not None:
        if (report := children.report_of(mission)) != children.report_of(before):
            shown.append(SendEvent(mission.parent, events.ChildChanged(report)))
    elif not mission.local:
        under_way = [run.head for run in before.checks.runs if run.result is None]
        for commit in dict.fromkeys(filter(None, [*under_way, before.work.head, mission.work.head])):
            earlier, now = _check_runs(before, commit), _check_runs(mission, commit)
            changed = [name for name in earlier | now if earlier.get(name) != now.get(name)]
            if commit == mission.work.head != before.work.head:
                # A race's winner brings runs that were never shown, and what an earlier head shows may be stale.
                stale = checks.CHECKS if commit in before.branch.past_heads else ()
                changed = list(dict.fromkeys([*now, *(PREFIX + check.name for check in stale)]))
            shown += [ShowCheck(name=name, commit=commit) for name in changed]
        if mission.status_threads and (mission != before or mission.family.children):
            shown.append(ShowStatus())
        if mission.pull and mission.branch.own and _standing(mission) != _standing(before):
            decision.emit(RefreshPull())
    decision.effects[:0] = shown


def _standing(mission: Mission) -> object:
    """What the pull request's text says of the line. One that merges at once has nothing to say."""
    place, state = mission.place, mission.state
    waits_for = state.waits_for if isinstance(state, Merging) and state.step != "ready" else None
    if place is None or not (place.ahead or place.obstacle or merge_line.specs(mission)):
        return waits_for or (bool(mission.branch.conflicts_with) and not mission.ended)
    return place.ahead, place.obstacle, mission.stage, waits_for


def _check_runs(mission: Mission, commit: str) -> dict[str, object]:
    """By name, what each one's look depends on."""
    return {
        verdict.name: (
            verdict,
            verdict.awaits_approval,
            verdict.approved_by,
            checks.is_queued(mission, verdict),
            [(run.job, run.outcome) for run in verdict.runs],
        )
        for verdict in checks.shown(Change.of(mission, commit))
    }
