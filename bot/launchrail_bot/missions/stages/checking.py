"""Verify, then proof and review, on the head commit. What fails goes back to the author or holds."""

from typing import get_args

from launchrail_bot.missions import findings
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.dossier import Dossier, Outcome, Proof, outcome_of, verify_report
from launchrail_bot.missions.model import CheckStep, Evidence, LiveJob, Mission, Reason, Stage
from launchrail_bot.missions.reviewers import choose_reviewer, wrote_with
from launchrail_bot.missions.stages import budget, jobs
from launchrail_bot.missions.wording import notes
from launchrail_protocol.agents import Signal
from launchrail_protocol.jobs import AgentChoice, OpenFinding, ReviewJob, VerifyJob
from launchrail_protocol.results import Failure, FailureKind, JobResult, ReviewReport, VerifyReport
from launchrail_protocol.wire import Platform

GAVE_UP = (Signal.TEST_FAILED, Signal.TYPE_ERROR)
DUE = (Outcome.ABSENT, Outcome.CANCELLED)
ON_THE_BASE = {"baseline": "Verify on the base", "proof": "Without the change, the tests of"}


def advance(decision: Decision) -> bool:
    """Starts the checks that are due. False once nothing stands between the commit and its delivery."""
    mission = decision.mission
    if mission.approval("red_checks", mission.work.head):
        return False
    if mission.work.head is None or mission.kind == "subtask":
        return _holds_for_giving_up(decision)
    if mission.only:
        return _inspect(decision)
    return _verify(decision) or _prove_and_review(decision)


def _inspect(decision: Decision) -> bool:
    """On a person's pull request the check is the whole answer, so a red one is no reason to hold."""
    mission = decision.mission
    dossier = Dossier.of(mission)
    if "verify" in mission.only:
        _run_verify(decision, "verify", dossier.platforms)
        _run_verify(decision, "baseline", dossier.platforms_that(Outcome.FAILED))
        mission.stage = Stage.VERIFYING
    if "review" in mission.only and dossier.review in DUE:
        _start_review(decision)
    return bool(mission.jobs or mission.hold)


def _verify(decision: Decision) -> bool:
    mission = decision.mission
    dossier = Dossier.of(mission)
    _run_verify(decision, "verify", dossier.platforms)
    _run_verify(decision, "baseline", dossier.platforms_that(Outcome.FAILED))
    if dossier.verify is Outcome.RUNNING or (dossier.verify is Outcome.FAILED and _live(mission, "baseline")):
        mission.stage = Stage.VERIFYING
    elif dossier.verify is Outcome.CRASHED:
        _hold_for_crash(
            decision, dossier.find("verify", dossier.platforms_that(Outcome.CRASHED)[0]), "verify"
        )
    elif dossier.base_is_to_blame:
        decision.hold(Reason.BASE_BROKEN, notes.failure_summary(dossier), step="verify")
    elif dossier.verify is Outcome.FAILED:
        if _may_fix(mission) and mission.rounds.verify < mission.config.fix_rounds:
            mission.rounds.verify += 1
            _fix(decision, "fixing the failed verify", "verify")
        else:
            decision.hold(Reason.VERIFY_FAILED, notes.failure_summary(dossier), step="verify")
    elif "verify" in dossier.unmet:
        decision.hold(Reason.CHECK_REQUIRED, f"Verify was {dossier.verify}.", step="verify")
    else:
        return dossier.verify is Outcome.SKIPPED and _holds_for_giving_up(decision)
    return True


def _prove_and_review(decision: Decision) -> bool:
    mission = decision.mission
    dossier = Dossier.of(mission)
    _run_verify(decision, "proof", dossier.proof_platforms)
    failing = [
        each for each in dossier.proof_platforms if outcome_of(dossier.find("proof", each)) is Outcome.FAILED
    ]
    _run_verify(decision, "baseline", failing)
    if dossier.review in DUE:
        _start_review(decision)
    if mission.hold:
        return True
    if dossier.review is Outcome.RUNNING or dossier.proof is Proof.PENDING:
        mission.stage = Stage.REVIEWING
    elif dossier.review is Outcome.CRASHED:
        _hold_for_crash(decision, dossier.find("review"), "review")
    elif dossier.review is Outcome.FAILED:
        if _may_fix(mission) and mission.rounds.review + 1 < mission.config.review.rounds:
            mission.rounds.review += 1
            _fix(decision, "fixing the review's findings", "review")
        else:
            decision.hold(Reason.REVIEW_BLOCKED, notes.blocking_summary(mission), step="review")
    elif (crash := dossier.crash_of_proof) and (dossier.unmet or _lost_its_runner(crash)):
        _hold_for_crash(decision, crash, "proof")
    elif dossier.unmet:
        why = f" {dossier.why_inconclusive}" if dossier.proof is Proof.INCONCLUSIVE else ""
        decision.hold(Reason.CHECK_REQUIRED, f"Proof: {dossier.proof}.{why}", step="proof")
    else:
        return False
    return True


def _lost_its_runner(evidence: Evidence) -> bool:
    failure = evidence.result.failure if evidence.result else None
    return failure is not None and failure.kind is FailureKind.RUNNER_LOST


def _holds_for_giving_up(decision: Decision) -> bool:
    """The agent says that tests fail, and there is no evidence to say otherwise."""
    mission = decision.mission
    if mission.work.signal not in GAVE_UP or mission.head_by_person:
        return False
    decision.hold(Reason.AGENT_GAVE_UP, mission.last_reply, step="verify" if mission.work.head else "code")
    return True


def _may_fix(mission: Mission) -> bool:
    """Not a person's commit unasked, and not a failure that the author saw and left as it is."""
    return not mission.head_by_person and any(not each.handed_over for each in _failures(mission))


def _fix(decision: Decision, purpose: str, step: CheckStep) -> None:
    if decision.spend_round(purpose, step=step):
        decision.mission.round_due = True
        decision.record(f"Round {decision.mission.rounds.total}: {purpose}")


def _failures(mission: Mission) -> list[Evidence]:
    dossier = Dossier.of(mission)
    found = [*(dossier.find("verify", platform) for platform in dossier.platforms), dossier.find("review")]
    return [each for each in found if each and outcome_of(each) is Outcome.FAILED]


def hand_over_failures(decision: Decision) -> None:
    """Whatever starts a turn, the author learns what is wrong with the commit that it builds on."""
    for evidence in _failures(decision.mission):
        if not evidence.handed_over:
            evidence.handed_over = True
            report = verify_report(evidence)
            decision.tell_agent(
                notes.verify_failed(report) if report else notes.review_blocked(decision.mission)
            )


def ask_for_fix(decision: Decision) -> bool:
    """A person wants the author to look at the failures again. False if there are none."""
    failures = _failures(decision.mission)
    for evidence in failures:
        evidence.handed_over = False
    decision.mission.round_due |= bool(failures)
    return bool(failures)


def forget(mission: Mission, *steps: CheckStep, only: Outcome | None = None) -> None:
    """Drops finished evidence on the head commit, so that those checks run again."""

    def stale(evidence: Evidence) -> bool:
        on_head = evidence.commit == mission.work.head or evidence.step == "baseline"
        outcome = outcome_of(evidence)
        return (
            on_head and evidence.step in steps and outcome is not Outcome.RUNNING and only in (None, outcome)
        )

    mission.work.evidence = [each for each in mission.work.evidence if not stale(each)]


def forget_crashes(mission: Mission) -> None:
    forget(mission, "verify", "baseline", "proof", "review", only=Outcome.CRASHED)


def _hold_for_crash(decision: Decision, evidence: Evidence | None, step: CheckStep) -> None:
    assert evidence and evidence.result and evidence.result.failure
    if _lost_its_runner(evidence):
        if decision.spend_round(f"running {step} again after its runner was lost"):
            forget_crashes(decision.mission)
            advance(decision)
    else:
        jobs.hold_for(decision, evidence.result.failure, step)


def _live(mission: Mission, step: CheckStep) -> bool:
    return any(job.step == step and not job.stopping for job in mission.jobs)


def _run_verify(decision: Decision, step: CheckStep, platforms: list[Platform | None]) -> None:
    mission = decision.mission
    dossier = Dossier.of(mission)
    commit = (dossier.change.merge_base or mission.base) if step == "baseline" else dossier.commit
    for platform in platforms:
        if outcome_of(dossier.find(step, platform)) not in DUE:
            continue
        configured = mission.config.recipe.verify or []
        steps = [each for each in configured if (platform in each.runs_on if platform else not each.runs_on)]
        # A run on the base can be compared with the change's only if both are from one platform.
        compared = None if step == "verify" else verify_report(dossier.find("verify", platform))
        where = compared.platform if compared else platform
        other_tags = [tag for tag in mission.options.on if tag not in get_args(Platform)]
        job = VerifyJob(
            **jobs.common(decision),
            purpose="baseline" if step == "baseline" else "proof" if step == "proof" else "change",
            commit=commit,
            platform=platform,
            weight="light" if steps and all(each.weight == "light" for each in steps) else "verify",
            tags=[where, *other_tags] if where else mission.options.on,
        )
        jobs.launch(decision, step, job)
        evidence = Evidence(
            commit=commit,
            step=step,
            platform=platform,
            platforms=dossier.platforms,
            config_commit=job.config_commit,
            job=job.id,
        )
        mission.work.evidence.append(evidence)


def _start_review(decision: Decision) -> None:
    mission, work = decision.mission, decision.mission.work
    reviewer = choose_reviewer(decision.world.agents, work.authors, mission.config.review)
    if reviewer is None:
        decision.hold(Reason.NO_REVIEWER, step="review")
        return
    if not budget.allows_turn(decision):
        return
    still_open = [each for each in work.findings if each.open]
    job = ReviewJob(
        **jobs.common(decision),
        weight="light",
        agent=AgentChoice(name=reviewer.name, model=reviewer.model, profile=mission.rulebook.review_profile),
        # The reviewer hears what people asked for, never what the author claims.
        brief=jobs.brief(
            mission, history=[note for note in mission.notes if note.source == "person"], messages=[]
        ),
        commit=work.head or "",
        open_findings=[OpenFinding(id=each.id, path=each.path, message=each.message) for each in still_open],
    )
    jobs.launch(decision, "review", job)
    work.evidence.append(
        Evidence(
            commit=job.commit,
            step="review",
            config_commit=job.config_commit,
            job=job.id,
            same_agent=reviewer.same_agent,
        )
    )
    mission.stage = Stage.REVIEWING


def finished(decision: Decision, job: LiveJob, result: JobResult) -> None:
    mission = decision.mission
    evidence = next((each for each in mission.work.evidence if each.job == job.id), None)
    if evidence is None:
        return
    objection = _objection(mission, evidence, job, result)
    if objection:
        result = result.model_copy(update={"report": None, "failure": objection})
    if (
        isinstance(result.report, ReviewReport)
        and not result.failure
        and evidence.commit == mission.work.head
    ):
        named = findings.track(mission.work.findings, result.report.findings)
        result = result.model_copy(update={"report": result.report.model_copy(update={"findings": named})})
    evidence.result = result
    subject = ON_THE_BASE.get(evidence.step, f"{evidence.step.capitalize()} on")
    decision.record(f"{subject} {evidence.commit[:7]}: {outcome_of(evidence)}")


def _objection(mission: Mission, evidence: Evidence, job: LiveJob, result: JobResult) -> Failure | None:
    """Why a result cannot stand as evidence, whatever it says."""
    if result.failure:
        unasked = result.failure.kind is FailureKind.STOPPED and not job.stopping
        return Failure(kind=FailureKind.RUNNER_LOST, message="Its runner was shut down.") if unasked else None
    report, agent = result.report, result.agent
    fits = isinstance(report, ReviewReport if evidence.step == "review" else VerifyReport)
    if not (fits and isinstance(report, ReviewReport | VerifyReport) and report.commit == evidence.commit):
        return Failure(
            kind=FailureKind.CRASH, message="The runner's report is not about this check and commit."
        )
    if isinstance(report, VerifyReport) and evidence.platform not in (None, report.platform):
        return Failure(kind=FailureKind.CRASH, message="The runner's report is from another platform.")
    if isinstance(report, ReviewReport) and (
        agent is None or any(wrote_with(author, agent.name, agent.model) for author in mission.work.authors)
    ):
        return Failure(
            kind=FailureKind.BAD_REPLY, message="The review came from the model that wrote the change."
        )
    return None
