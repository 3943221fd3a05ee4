"""What all jobs share: how they start, report progress and are paid for."""

from collections.abc import Sequence
from typing import TypedDict

from launchrail_bot.missions import events
from launchrail_bot.missions.auto_agent import AUTO
from launchrail_bot.missions.config import ConfigSnapshot
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import StartJob
from launchrail_bot.missions.model import LiveJob, Mission, Note
from launchrail_bot.missions.stages import budget
from launchrail_bot.missions.states import Reason
from launchrail_protocol.jobs import AgentChoice, AgentJob, Brief, Message, ProjectRef
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.results import UNREACHABLE, CodeReport, Failure, FailureKind, JobResult

HISTORY_NOTES = 40
OLD_NOTE_LENGTH = 1000
BLOCKED_HOSTS = 10


class Common(TypedDict):
    id: str
    mission: int
    project: ProjectRef
    base_branch: str
    default_branch: str
    base: str
    config_commit: str
    recipe: Recipe
    timeout: float
    fork: bool


def common(decision: Decision, snapshot: ConfigSnapshot | None = None) -> Common:
    """With the mission's own commands, unless those of another snapshot are wanted."""
    mission, project = decision.mission, decision.mission.project
    snapshot = snapshot or mission.snapshot
    return Common(
        id=f"{mission.id}-{decision.next_number()}",
        mission=mission.id,
        project=ProjectRef(id=project.id, name=project.name, public=project.public, url=project.url),
        base_branch=mission.branch.base_name,
        default_branch=mission.snapshot.default_branch,
        base=mission.branch.base,
        config_commit=snapshot.commit,
        recipe=snapshot.config.recipe,
        timeout=mission.options.timeout or mission.config.timeout,
        fork=mission.from_fork,
    )


def author_choice(mission: Mission) -> AgentChoice:
    config, options = mission.config, mission.options
    name = options.agent or config.agent
    # A model that the repository names belongs to the agent that it names.
    model = options.model or (config.model if config.agent in (None, name) else None)
    return AgentChoice(name=None if name == AUTO else name, model=model, profile=mission.snapshot.profile)


def keep_agent(mission: Mission, name: str) -> None:
    """Where the choice was left to the runner, the agent that it chose stays the mission's."""
    choice = author_choice(mission)
    if choice.name is None:
        mission.options = mission.options.model_copy(update={"agent": name, "model": choice.model})


def brief(mission: Mission, history: Sequence[Note], messages: Sequence[Note] = ()) -> Brief:
    def told(notes: Sequence[Note]) -> list[Message]:
        return [Message(author=note.author, text=note.text) for note in notes]

    request = mission.request
    return Brief(
        task=request.text,
        context=request.context,
        images=request.images,
        history=told(history[-HISTORY_NOTES:]),
        messages=told(messages),
    )


def full_brief(mission: Mission) -> Brief:
    handled = [note for note in mission.conversation.notes if note.handled]
    return brief(mission, handled, mission.open_notes)


def launch(decision: Decision, job: AgentJob, prefer_runner: int | None = None) -> LiveJob:
    live = LiveJob(id=job.id, step=job.kind, agent=job.agent.name)
    decision.mission.jobs.append(live)
    decision.emit(StartJob(job, prefer_runner))
    return live


def started(decision: Decision, event: events.JobStarted) -> None:
    job = decision.mission.job(event.job)
    if job is None:
        return
    job.runner, job.waiting, job.started_at = event.runner, None, decision.world.now
    for note in decision.mission.conversation.notes:
        if note.number in job.notes and note.taken_at is None:
            note.taken_at = decision.world.now
    decision.record(f"Started {job.step} on {event.runner}")


def waits(decision: Decision, event: events.JobWaits) -> None:
    job = decision.mission.job(event.job)
    if job is not None:
        job.runner, job.waiting = None, event.why


def control_taken(decision: Decision, event: events.ControlTaken) -> None:
    job = decision.mission.job(event.job)
    if job is None:
        return
    if job.interrupt == event.number:
        job.interrupt = None
        decision.record("The agent acknowledged the interrupt")
    for note in decision.mission.open_notes:
        if note.number == event.number and note.number not in job.notes:
            job.notes.append(note.number)
            note.taken_at = decision.world.now
            decision.record(f"The agent took in the message from {note.author}")


def settle_notes(mission: Mission, job: LiveJob) -> None:
    for note in mission.conversation.notes:
        if note.handled and note.source == "launchrail":
            note.text = note.text[:OLD_NOTE_LENGTH]  # or each round would keep its failures' whole output
        note.handled |= note.number in job.notes


def account(decision: Decision, step: str, result: JobResult, started_at: float | None = None) -> None:
    """What counts from every result, even one that came too late."""
    mission = decision.mission
    budget.charge(decision, step, result, started_at)
    if result.containment and not result.containment.boundary and step != "plan":
        mission.work.uncontained = True
    lasting = [each for each in mission.work.blocked_hosts if not each.endswith(UNREACHABLE)]
    mission.work.blocked_hosts = sorted({*lasting, *result.blocked_hosts})[:BLOCKED_HOSTS]
    report = result.report if isinstance(result.report, CodeReport) else CodeReport()
    for checkpoint in (report.side_work, report.checkpoint):
        if checkpoint and checkpoint.kind != "result" and checkpoint not in mission.kept:
            mission.kept.append(checkpoint)
            decision.record(f"Work kept as {checkpoint.kind} {checkpoint.location}")


def hold_for(decision: Decision, failure: Failure, step: str) -> None:
    refusal = decision.mission.sync.refusal
    if refusal and failure.kind in (FailureKind.SETUP, FailureKind.PUSH_REFUSED):
        decision.hold(Reason.FORGE_REFUSED, refusal)  # the job saw only git's side of it
        return
    decision.hold(failure.kind, failure.message, step=step, output=failure.output, until=failure.retry_at)
