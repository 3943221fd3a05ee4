"""The life of a run: the job that it becomes, whether its result can stand, and when it is dropped."""

import hashlib
from typing import get_args

from pydantic_core import to_json

from launchrail_bot.missions import findings, merge_line, rival_tests
from launchrail_bot.missions.checks import reproduction
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.config import ConfigSnapshot
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.effects import StartJob
from launchrail_bot.missions.events import JobFinished
from launchrail_bot.missions.model import LiveJob, Mission
from launchrail_bot.missions.reviewers import choose_reviewer, wrote_with
from launchrail_bot.missions.runs import MERGE_STEP, Outcome, ReviewSpec, Run, Spec
from launchrail_bot.missions.stages import budget, jobs, review_threads
from launchrail_bot.missions.states import Reason
from launchrail_protocol.jobs import BOUNDARY, AgentChoice, OpenFinding, ReviewJob, RunJob, RunSpec
from launchrail_protocol.results import Failure, FailureKind, JobResult, ReviewReport, RunReport
from launchrail_protocol.wire import Platform


def start(decision: Decision, spec: Spec, head: str) -> None:
    """For the checks of `head`. Holds the mission where it cannot."""
    mission = decision.mission
    run: Run | None
    if isinstance(spec, RunSpec):
        run = queue(decision, spec, head)
        mission.jobs.append(LiveJob(id=run.job, step=MERGE_STEP if spec.merge_into else spec.step))
    else:
        run = _start_review(decision, spec)
    if run:
        others = [each for each in mission.checks.runs if (each.head, each.spec) != (run.head, run.spec)]
        mission.checks.runs = [*others, run]


def queue(decision: Decision, spec: RunSpec, head: str, *, quiet: bool = False) -> Run:
    mission = decision.mission
    snapshot = _snapshot(mission, spec)
    steps = [step for step in snapshot.config.recipe.verify or [] if step.is_for(spec.platform)]
    job = RunJob(
        **jobs.common(decision, snapshot),
        spec=spec,
        quiet=quiet,
        end_after=Change.of(mission, head).end_after(spec),
        weight="light" if steps and all(step.weight == "light" for step in steps) else "verify",
        tags=_tags(mission, spec),
    )
    key = key_of(mission, spec)
    decision.emit(StartJob(job, shared_as=key))
    return Run(job=job.id, head=head, spec=spec, key=key)


def _snapshot(mission: Mission, spec: RunSpec) -> ConfigSnapshot:
    return merge_line.snapshot(mission) if spec.merge_into else mission.snapshot


def _tags(mission: Mission, spec: RunSpec) -> list[str]:
    other_tags = [tag for tag in mission.options.on if tag not in get_args(Platform)]
    tags = [spec.runs_on, *other_tags] if spec.runs_on else mission.options.on
    return [*tags, BOUNDARY] if mission.from_fork else tags


def key_of(mission: Mission, spec: RunSpec) -> str | None:
    """By which other missions find the result. A fork's is never shared."""
    inputs = to_json([mission.project.id, spec, _snapshot(mission, spec).config.recipe, _tags(mission, spec)])
    return None if mission.from_fork else hashlib.sha256(inputs).hexdigest()


def _start_review(decision: Decision, spec: ReviewSpec) -> Run | None:
    mission, work = decision.mission, decision.mission.work
    reviewer = choose_reviewer(decision.world.agents, work.authors, mission.config.review)
    if reviewer is None:
        decision.hold(Reason.NO_REVIEWER, step=spec.step)
    if reviewer is None or not budget.allows_turn(decision) or review_threads.refresh(decision):
        return None
    known = [(each, OpenFinding(id=each.id, path=each.path, message=each.message)) for each in work.findings]
    last, asked_again = mission.branch.update, mission.checks.asked_at >= mission.branch.since
    same_change = last and (last.commit, last.theirs) == (spec.commit, spec.base)
    resolved = last if same_change and not asked_again else None
    job = ReviewJob(
        **jobs.common(decision),
        weight="light",
        agent=AgentChoice(name=reviewer.name, model=reviewer.model, profile=mission.snapshot.review_profile),
        # The reviewer hears what people asked for, never what the author claims.
        brief=jobs.brief(mission, mission.peoples_notes),
        commit=spec.commit,
        resolution_of=(resolved.ours, resolved.theirs) if resolved else None,
        last_reviewed=work.last_reviewed if mission.branch.by_person and not asked_again else None,
        focus=mission.checks.focus,
        open_findings=[told for each, told in known if each.open],
        dismissed_findings=[told for each, told in known if each.dismissed_by],
        may_run=not mission.from_fork,
    )
    jobs.launch(decision, job)
    return Run(
        job=job.id,
        head=spec.commit,
        spec=spec,
        same_agent=reviewer.same_agent,
        resolution_of=resolved.ours if resolved else None,
        focus=job.focus,
        dismissed={each.id: each.dismissed_by for each in work.findings if each.dismissed_by},
    )


def finished(decision: Decision, job: LiveJob, event: JobFinished) -> None:
    mission, result = decision.mission, event.result
    run = next((each for each in mission.checks.runs if each.job == job.id), None)
    if run is None:
        return
    if failure := _objection(mission, run.spec, job, result):
        result = result.model_copy(update={"report": None, "failure": failure})
    elif isinstance(result.report, ReviewReport) and run.head == mission.work.head:
        reported = result.report.findings
        if mission.from_fork:  # its reviewer only reads, and so has tried no test
            reported = [each.model_copy(update={"test": None}) for each in reported]
        named, fixed = findings.track(mission.work.findings, reported, run.head)
        result = result.model_copy(update={"report": result.report.model_copy(update={"findings": named})})
        mission.work.last_reviewed = (run.head, run.spec.base)
        run = mission.checks.update(run, fixed=fixed)
    run = mission.checks.update(run, result=result, ran_at=event.ran_at or decision.world.now)
    decision.record(f"{run.spec.title}: {_result(run)}")
    findings.settle(mission.work, reproduction.statuses(Change.of(mission)))


def _result(run: Run) -> str:
    """A trial of faults has no steps, and new tests are meant to fail on the base."""
    spec, report = run.spec, run.report
    if report and isinstance(spec, RunSpec):
        if any(each.outcome != "not tried" for each in report.faults):
            return "tried"
        if spec.tests_old_code and report.failed_steps:
            return "they fail without the change"
    return run.outcome


def _objection(mission: Mission, spec: Spec, job: LiveJob, result: JobResult) -> Failure | None:
    """Why a result cannot stand as evidence, whatever it says."""
    report, agent = result.report, result.agent
    if result.failure and result.failure.kind is FailureKind.STOPPED and not job.stopping:
        return Failure(kind=FailureKind.RUNNER_LOST, message="Its runner was shut down.")
    if result.failure:
        return result.failure
    of_a_check = report if isinstance(report, RunReport | ReviewReport) else None
    if not (of_a_check and of_a_check.kind == spec.kind and of_a_check.commit == spec.commit):
        return Failure(
            kind=FailureKind.CRASH, message="The runner's report is not about this check and commit."
        )
    if isinstance(report, RunReport) and isinstance(spec, RunSpec):
        if spec.runs_on not in (None, report.platform):
            return Failure(kind=FailureKind.CRASH, message="The runner's report is from another platform.")
    elif agent is None or any(wrote_with(author, agent.name, agent.model) for author in mission.work.authors):
        return Failure(
            kind=FailureKind.BAD_REPLY, message="The review came from the model that wrote the change."
        )
    return None


def forget_crashes(mission: Mission, commit: str | None = None) -> None:
    """On the head commit, unless another is named."""
    crashed = (commit or mission.work.head, Outcome.CRASHED)
    mission.checks.runs = [run for run in mission.checks.runs if (run.head, run.outcome) != crashed]


def prune(mission: Mission) -> None:
    """The previous head's runs stay for one round, as its check runs may not have been sent yet."""
    branch = mission.branch
    heads = (mission.work.head, mission.pending.to_adopt, branch.base, *branch.past_heads[-1:])
    rival_heads = [child.work.head for child in mission.family.children]
    mission.checks.runs = [
        run
        for run in mission.checks.runs
        if run.result is None
        or run.opening
        or run.head in (rival_heads if run.spec.step == rival_tests.STEP else heads)
    ]
