"""The author's turns: the first, and every fix, answer and follow-up after it."""

from launchrail_bot.markdown import plain
from launchrail_bot.missions import prompts
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import Announce, RefreshPull
from launchrail_bot.missions.events import JobFinished, LateResult
from launchrail_bot.missions.messages import Message, Topic
from launchrail_bot.missions.model import BaseMerge, LiveJob, Mission
from launchrail_bot.missions.runs import MERGE_STEP
from launchrail_bot.missions.stages import (
    admission,
    branch,
    budget,
    checking,
    jobs,
    merging,
    quarantine,
    train,
)
from launchrail_bot.missions.states import Reason, Stage
from launchrail_protocol.agents import Signal
from launchrail_protocol.jobs import CodeJob, Identity
from launchrail_protocol.results import MAX_LEFT_OUT, Checkpoint, CodeReport, Failure, FailureKind

SUBJECT_LENGTH = 72
ANSWER_LENGTH = 1500
DESCRIPTION_LENGTH = 16_000
ASKS = {Signal.QUESTION: Reason.QUESTION, Signal.NEED_HELP: Reason.NEED_HELP}


def advance(decision: Decision) -> bool:
    """Starts a turn if one is due. True while the mission is occupied with one."""
    mission = decision.mission
    if mission.code_job:
        decision.go_to(Stage.CODING)
        return True
    if mission.checks.only:
        return False  # whatever else is due, checks never push
    if mission.pending.takeover:
        return _hand_to_person(decision)
    branch.start_rebase(decision)
    if mission.hold:
        return True
    if not mission.has_work_due:
        return False
    needs_agent = mission.pending.turn or bool(mission.open_notes)
    # A check that is under way may have something to add to this turn, so it gets to finish.
    for job in mission.jobs:
        if job.runner is None or job.step == MERGE_STEP:
            decision.stop_job(job)
    if all(job.stopping for job in mission.jobs):
        start(decision, with_agent=needs_agent and not mission.pending.to_adopt)
    return True


def _hand_to_person(decision: Decision) -> bool:
    mission = decision.mission
    if mission.pending.checkpoint:
        start(decision, with_agent=False)
    elif not mission.jobs:
        mission.pending.takeover = False
        decision.hold(Reason.TAKEN)
    return True


def _starting_point(mission: Mission) -> tuple[str, str]:
    """The parent of the next turn's commit, and the commit whose files that turn starts with."""
    head = None if mission.pending.rebase else mission.work.head
    parent = mission.pending.to_adopt or head or mission.branch.base
    return parent, mission.pending.checkpoint.commit if mission.pending.checkpoint else parent


def start(decision: Decision, *, with_agent: bool) -> None:
    mission = decision.mission
    may_run_agent = with_agent or bool(mission.pending.to_merge)
    if may_run_agent and not budget.allows_turn(decision):
        return
    if with_agent:
        checking.tell_author_of_failures(decision)
        mission.place = None
    if not (mission.place and mission.place.updating):
        merging.lapse_approval(decision)
    checkpoint, requester = mission.pending.checkpoint, mission.requester
    parent, files = _starting_point(mission)
    approved = [
        each.commit for each in mission.approvals if each.grant == "protected_path" and not each.lapsed
    ]
    job = CodeJob(
        **jobs.common(decision),
        kind="code" if with_agent else "integrate",
        weight="coding" if may_run_agent else "light",
        tags=mission.options.on,
        agent=jobs.author_choice(mission),
        brief=jobs.full_brief(mission) if with_agent else jobs.brief(mission, mission.conversation.notes),
        session=mission.conversation.session,
        start=files,
        start_bundle=checkpoint.location if checkpoint and checkpoint.kind == "bundle" else None,
        built_on=checkpoint.built_on if checkpoint else None,
        parent=parent,
        merge=mission.pending.to_merge,
        branch=mission.branch.name,
        branch_head=mission.branch_head,
        replace=mission.pending.to_adopt is not None or mission.pending.rebase or mission.quarantined,
        subject=plain(mission.title, SUBJECT_LENGTH),
        co_authors=[Identity(name=requester.login, email=requester.email)] if requester.email else [],
        protected_paths=mission.config.protected_paths,
        approved_commit=approved[-1] if approved else None,
        pull_template=mission.snapshot.pull_template if _describes_pull(mission) else "",
    )
    live = jobs.launch(decision, job, prefer_runner=mission.conversation.runner)
    live.notes = [note.number for note in mission.open_notes] if with_agent else []
    decision.go_to(Stage.CODING)


def _describes_pull(mission: Mission) -> bool:
    return (
        mission.branch.own
        and mission.kind != "subtask"
        and (mission.upstream is not None or not mission.local)
    )


def finished(decision: Decision, job: LiveJob, event: JobFinished) -> None:
    mission, result = decision.mission, event.result
    report = result.report if isinstance(result.report, CodeReport) else None
    if report and mission.quarantined and not result.failure:
        report = quarantine.relative_to_head(mission, report)
    failure = result.failure
    if report is None and failure is None:
        failure = Failure(kind=FailureKind.CRASH, message="The runner sent no report.")
    asked_by_person = _asked_by_person(mission, job)
    if result.agent:
        _remember_author(mission, event, report)
    if report and report.signal:
        _remember_turn(decision, job, report, failed=failure is not None)
    if report and report.checkpoint and not failure and (update := _as_update(mission, report.checkpoint)):
        approvals = train.before_update(mission, clean=report.only_merged)
        _take_checkpoint(decision, report, complete=True)
        train.after_update(decision, update, approvals, clean=report.only_merged)
    elif report:
        _take_checkpoint(decision, report, complete=failure is None)
    if mission.branch.removed:
        decision.refresh(first=True)  # where the change begins may differ now
    if mission.stage is Stage.STOPPING or (job.stopping and failure and _stopped_safely(failure, report)):
        return
    if failure:
        _failed(decision, job, failure, report)
    elif report and _disputes_a_check(mission, report) and not asked_by_person:
        mission.pending.turn = False  # that check holds with this answer, and a person can overrule it
    elif report and report.signal in ASKS:
        # A message that the agent has not seen yet may well be the answer.
        if not (mission.open_notes or mission.pending.takeover):
            decision.hold(ASKS[report.signal], report.summary, step="code")
    elif report:
        _answer_people(decision, report, asked_by_person)


def _asked_by_person(mission: Mission, job: LiveJob) -> bool:
    return any(note.number in job.notes for note in mission.peoples_notes)


def _as_update(mission: Mission, checkpoint: Checkpoint) -> BaseMerge | None:
    """Where the job did nothing but merge the base in, for the mission's turn in the line."""
    due, head = mission.pending, mission.work.head
    if not (
        mission.place and mission.place.updating and head and due.new_base and checkpoint.kind == "result"
    ):
        return None
    if due.checkpoint or due.to_adopt or due.to_merge != [due.new_base]:
        return None
    return BaseMerge(commit=checkpoint.commit, ours=head, theirs=due.new_base)


def _disputes_a_check(mission: Mission, report: CodeReport) -> bool:
    """The author was shown a failure, and refuses to change anything for it."""
    unchanged = not (mission.pending.checkpoint or mission.pending.to_merge or report.checkpoint)
    return report.signal is Signal.NEED_HELP and unchanged and bool(checking.failures(mission))


def finished_late(decision: Decision, job: CodeJob, event: LateResult) -> None:
    """A lost runner is back. Its work is where to go on from, unless the mission has moved since."""
    mission, report, failure = decision.mission, event.result.report, event.result.failure
    if failure and failure.kind is FailureKind.SNAPSHOT:
        decision.record(f"A lost runner came back, and still holds work: {failure.message}")
    if not (isinstance(report, CodeReport) and report.checkpoint and report.checkpoint.kind != "result"):
        return
    given_up = mission.stage is Stage.STOPPED or mission.hold_reason is FailureKind.RUNNER_LOST
    still_wanted = job.kind == "code" and (mission.pending.turn or mission.open_notes)
    if given_up and still_wanted and (job.parent, job.start) == _starting_point(mission):
        _remember_author(mission, event, report)
        _take_checkpoint(decision, report, complete=False)


def _stopped_safely(failure: Failure, report: CodeReport | None) -> bool:
    """A stop can meet a job at any point, and bars its push. With its work saved, the next job goes on."""
    return failure.kind is FailureKind.STOPPED or (report is not None and report.checkpoint is not None)


def _remember_author(mission: Mission, event: JobFinished | LateResult, report: CodeReport | None) -> None:
    agent = event.result.agent
    if agent is None:
        return
    if agent not in mission.work.authors:
        mission.work.authors.append(agent)
    jobs.keep_agent(mission, agent.name)  # later turns must go to the agent whose session this is
    mission.conversation.runner = event.runner or mission.conversation.runner
    switched = jobs.author_choice(mission).name != agent.name  # by a person
    if report and report.session and not switched:
        mission.conversation.session = report.session


def _remember_turn(decision: Decision, job: LiveJob, report: CodeReport, *, failed: bool) -> None:
    mission, work = decision.mission, decision.mission.work
    advice = [note.advice_of for note in mission.open_notes if note.advice_of and note.number in job.notes]
    work.answers |= dict.fromkeys(advice, report.summary[-ANSWER_LENGTH:])
    jobs.settle_notes(mission, job)
    # A turn is finished only once its work is safe, and one that ends in a question is not.
    unfinished = report.signal in ASKS or (failed and report.checkpoint is None)
    mission.pending.turn = unfinished or (mission.pending.turn and job.step != "code")
    work.signal, work.problems = report.signal, report.problems
    decision.note_reply(report.summary)
    if report.signal not in ASKS:
        _describe_change(mission, job, report)
    decision.record(f"The agent's turn ended with {report.signal}")


def _describe_change(mission: Mission, job: LiveJob, report: CodeReport) -> None:
    """The first finished turn's summary is of the whole change. A later one's is only of its own part."""
    work, said = mission.work, prompts.without_answers(report.summary)
    if (work.head is None and not mission.family.children) or not work.summary:
        work.title, work.summary = report.title, said or report.description
    elif _asked_by_person(mission, job) and said and report.checkpoint and not report.description:
        work.summary = f"{work.summary}\n\nThen: {said}"[:DESCRIPTION_LENGTH]
        work.description = work.description and f"{work.description}\n\nThen: {said}"[:DESCRIPTION_LENGTH]
    if report.description:
        work.description, mission.branch.shown_in_pull = report.description, None


def _take_checkpoint(decision: Decision, report: CodeReport, *, complete: bool) -> None:
    mission, checkpoint = decision.mission, report.checkpoint
    left_out = (mission.work.left_out | report.left_out).items()
    mission.work.left_out = dict([each for each in left_out if each[0] not in report.files][-MAX_LEFT_OUT:])
    for commit in report.merged:
        mission.pending.merge_base_in(commit)
    if checkpoint and checkpoint.kind != "result":
        mission.pending.checkpoint = checkpoint
    elif checkpoint or (complete and report.signal not in ASKS):
        if mission.pending.to_adopt and mission.pull:
            decision.emit(RefreshPull(retitle=True))  # at once, as this candidate's checks may be red
        mission.branch.base = mission.pending.new_base or mission.branch.base
        mission.branch.removed = None if mission.pending.rebase else mission.branch.removed
        mission.pending.pushed()
        if checkpoint:
            quarantine.pushed(decision, checkpoint)
            branch.move_head(decision, checkpoint.commit, by_person=False)
            mission.work.files = report.files
            admission.warn_of_overlap(decision)


def _failed(decision: Decision, job: LiveJob, failure: Failure, report: CodeReport | None) -> None:
    mission = decision.mission
    if failure.kind is FailureKind.BRANCH_MOVED and report:
        _branch_moved(decision, report)
    elif failure.kind is FailureKind.RUNNER_LOST and report:
        if decision.spend_round("going on after the runner was restarted") and job.step == "code":
            decision.tell_agent(prompts.CARRY_ON)
    elif failure.kind is FailureKind.INTERRUPTED and any(
        note.number not in job.notes for note in mission.open_notes
    ):
        decision.record("Interrupted; going on with the newer message")
    else:
        mission.pending.takeover = False
        jobs.hold_for(decision, failure, job.step)


def _branch_moved(decision: Decision, report: CodeReport) -> None:
    mission, remote_head = decision.mission, report.remote_head
    if report.remote_base:
        mission.branch.base = report.remote_base
        mission.pending.to_merge, mission.pending.new_base = [report.remote_base], None
    elif remote_head is None:
        decision.refresh(first=True)  # deleted: merged, or closed
    elif mission.branch_head is None:
        mission.branch.name += f"-{decision.next_number()}"  # the name belongs to some other work
    else:
        mission.pending.to_adopt = None
        branch.move_head(decision, remote_head, by_person=True)
    decision.spend_round("building on commits that were pushed meanwhile")


def _answer_people(decision: Decision, report: CodeReport, asked_by_person: bool) -> None:
    mission, conversation = decision.mission, decision.mission.conversation
    if mission.pull and (conversation.review_comments or conversation.reply_due):
        if mission.open_notes:
            return  # the next turn answers for both
        commit = report.checkpoint.commit if report.checkpoint else None
        for comment in conversation.review_comments:
            answer = prompts.answer_to(comment.id, mission.last_reply)
            decision.emit(Announce(Message(Topic.REPLIED, answer, commit), mission.pull.number, comment.id))
        reply = prompts.without_answers(mission.last_reply)
        if conversation.reply_due and (reply or not conversation.review_comments):
            topic = Topic.REPLIED if commit else Topic.ANSWERED
            decision.emit(Announce(Message(topic, reply, commit), conversation.reply_due))
        conversation.review_comments, conversation.reply_due = [], None
    elif asked_by_person and report.checkpoint is None and mission.work.head and mission.parent is None:
        decision.emit(Announce(Message(Topic.ANSWERED, report.summary), conversation.thread))
