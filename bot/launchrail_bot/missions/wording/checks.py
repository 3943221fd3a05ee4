"""Check runs, rendered from the evidence. A conclusion comes from here and from nowhere else."""

from dataclasses import replace

from launchrail_bot.missions.dossier import NOT_FAILING, Dossier, Outcome, Proof, outcome_of, verify_report
from launchrail_bot.missions.facts import Annotation, Button, Check, Conclusion
from launchrail_bot.missions.markdown import block, code, line
from launchrail_bot.missions.model import Evidence, Mission
from launchrail_bot.missions.wording import phrases
from launchrail_bot.missions.wording.phrases import bullets, counted, paragraphs
from launchrail_protocol.results import FailureKind, JobResult, ReviewReport, StepReport
from launchrail_protocol.wire import Platform

VERIFY, REVIEW, PROOF = "agent/verify", "agent/review", "agent/proof"
MAX_ANNOTATIONS = 100
FIX = Button(action="fix", label="Fix", description="Have the agent fix this")
RETRY = Button(action="retry", label="Retry", description="Run this check again")
APPROVE = Button(action="approve", label="Approve", description="Go on with this check as it is")

CONCLUSIONS: dict[Outcome, Conclusion | None] = {
    Outcome.RUNNING: None,
    Outcome.ABSENT: "cancelled",
    Outcome.CANCELLED: "cancelled",
    Outcome.CRASHED: "failure",
    Outcome.FAILED: "failure",
    Outcome.FLAKY: "neutral",
    Outcome.PASSED: "success",
    Outcome.SKIPPED: "skipped",
}
VERIFY_TITLES = {
    Outcome.RUNNING: "Running",
    Outcome.ABSENT: "Cancelled",
    Outcome.CANCELLED: "Cancelled",
    Outcome.CRASHED: "Could not run",
    Outcome.FAILED: "Failed",
    Outcome.FLAKY: "Flaky: failed, then passed unchanged",
    Outcome.PASSED: "Passed",
    Outcome.SKIPPED: "Skipped: no verify command ran",
}


def checks_on(mission: Mission, commit: str) -> list[Check]:
    evidence = [each for each in mission.work.evidence if each.commit == commit and each.step != "baseline"]
    verified = [each for each in evidence if each.step == "verify"]
    dossier = replace(Dossier.of(mission), commit=commit)
    checks = []
    if verified:
        dossier = replace(dossier, config_commit=verified[-1].config_commit)
        platforms = list(
            dict.fromkeys(each.platform for each in verified if each.config_commit == dossier.config_commit)
        )
        if len(platforms) > 1:
            checks += [_verify(mission, dossier, [each], f"{VERIFY} ({each})") for each in platforms if each]
        checks.append(_verify(mission, dossier, platforms, VERIFY))
    if review := dossier.find("review"):
        checks.append(_review(mission, dossier, review))
    if any(each.step == "proof" for each in evidence) or (
        verified and not mission.only and dossier.verify in NOT_FAILING
    ):
        checks.append(_proof(mission, dossier))
    return checks


def withdrawn(name: str, commit: str) -> Check:
    """For a run that was started and has no evidence behind it any more."""
    return Check(
        name=name,
        commit=commit,
        conclusion="cancelled",
        title="Cancelled",
        summary="A newer run replaces it.",
    )


def _buttons(mission: Mission, outcome: Outcome) -> list[Button]:
    from_fork = mission.pull is not None and mission.pull.fork
    if outcome in (Outcome.RUNNING, Outcome.PASSED):
        return []
    fixable = outcome is Outcome.FAILED and not from_fork
    approvable = outcome in (Outcome.FAILED, Outcome.CRASHED) and mission.own_branch
    return [button for button, applies in ((FIX, fixable), (RETRY, True), (APPROVE, approvable)) if applies]


def _conclusion(outcome: Outcome, results: list[JobResult], *, required: bool = False) -> Conclusion | None:
    timed_out = any(each.failure and each.failure.kind is FailureKind.TIMEOUT for each in results)
    if outcome is Outcome.CRASHED and timed_out:
        return "timed_out"
    # GitHub counts skipped and neutral as passing.
    return "failure" if required and outcome in (Outcome.SKIPPED, Outcome.FLAKY) else CONCLUSIONS[outcome]


def _verify(mission: Mission, dossier: Dossier, platforms: list[Platform | None], name: str) -> Check:
    runs = [evidence for platform in platforms if (evidence := dossier.find("verify", platform))]
    outcome = next(each for each in Outcome if each in {outcome_of(run) for run in runs})
    if outcome is Outcome.RUNNING:
        summary = f"Launchrail is verifying a clean checkout of {dossier.commit[:7]}."
        return Check(name=name, commit=dossier.commit, conclusion=None, title="Running", summary=summary)
    title = VERIFY_TITLES[outcome]
    if outcome is Outcome.PASSED and dossier.change.concerns:
        title = "Passed, but the change alters its own tests"
    elif outcome is Outcome.FAILED and dossier.base_is_to_blame:
        title = "Failed, and the base fails the same way"
    reports = [report for run in runs if (report := verify_report(run))]
    steps = [step for report in reports for step in (report.setup, *report.steps) if step]
    # With several platforms each has its own check, and that one carries the annotations.
    annotated = [
        report for run in runs if (len(runs) == 1 or not run.platform) and (report := verify_report(run))
    ]
    # Only a step that no path called for may be skipped on one platform of a required verify.
    required = "verify" in mission.config.require and (name == VERIFY or outcome is Outcome.FLAKY)
    return Check(
        name=name,
        commit=dossier.commit,
        conclusion=_conclusion(outcome, [run.result for run in runs if run.result], required=required),
        title=title,
        summary=paragraphs(*(_verify_run(dossier, run) for run in runs), _concerns(dossier)),
        text=paragraphs(*(f"### {line(step.name)}\n\n{block(step.output)}" for step in steps if step.output)),
        annotations=_annotations([step for report in annotated for step in report.steps]),
        buttons=_buttons(mission, outcome),
    )


def _verify_run(dossier: Dossier, evidence: Evidence) -> str:
    assert evidence.result
    report = verify_report(evidence)
    if report is None or evidence.result.failure:
        return paragraphs(_failure(evidence.result), _conditions(evidence.result))
    where = f"a clean checkout of {evidence.commit[:7]} on {report.platform}"
    if report.steps:
        opening = f"Run on {where}. Commands: {line(report.source)}, from the default branch at {evidence.config_commit[:7]}."
    elif report.setup and report.setup.outcome == "failed":
        opening = f"Set-up failed on {where}."
    else:
        opening = "No verify command is configured or was detected. Add `verify:` to `.github/agent.yml`."
    rows = [
        (
            line(step.name),
            code(step.command),
            "skipped: its paths are untouched" if step.outcome == "skipped" else step.outcome,
            "–" if step.exit_code is None else str(step.exit_code),
            phrases.duration(step.seconds),
        )
        for step in (report.setup, *report.steps)
        if step
    ]
    table = phrases.table(("Step", "Command", "Result", "Exit code", "Duration"), rows) if rows else ""
    return paragraphs(opening, table, _baseline(dossier, evidence), _conditions(evidence.result))


def _baseline(dossier: Dossier, evidence: Evidence) -> str:
    if outcome_of(evidence) is not Outcome.FAILED:
        return ""
    if dossier.base_fails_alike("verify", evidence.platform):
        return "The base fails the same way without this change."
    outcome = outcome_of(dossier.find("baseline", evidence.platform))
    if outcome is Outcome.FAILED:
        return "The base fails too, but not in the same way."
    return "The base does not fail without this change." if outcome in NOT_FAILING else ""


def _failure(result: JobResult) -> str:
    if result.failure is None:
        return ""
    return paragraphs(
        line(result.failure.message, 1000), block(result.failure.output) if result.failure.output else ""
    )


def _conditions(result: JobResult) -> str:
    contained = result.containment
    if contained is None:
        return blocked_hosts(result.blocked_hosts)
    gaps = "".join(f" {line(gap, 300)}" for gap in contained.gaps)
    boundary = "" if contained.boundary else " Merging and deploying therefore need a person's approval."
    return paragraphs(
        f"Containment: {contained.level} ({line(contained.mechanism)}).{gaps}{boundary}",
        blocked_hosts(result.blocked_hosts),
    )


def blocked_hosts(hosts: list[str]) -> str:
    if not hosts:
        return ""
    setting = code(f"network: {{allow: [{', '.join(hosts[:10])}]}}", 800)
    return f"The network proxy blocked {counted(len(hosts), 'host')}. To allow, add {setting} to `.github/agent.yml`."


def _concerns(dossier: Dossier) -> str:
    labels = {"configuration": "test configuration changed"}
    items = [
        f"{code(each.path)}: {labels.get(each.kind, each.kind)}: {line(each.detail)}"
        for each in dossier.change.concerns
    ]
    return paragraphs("**This change alters the tests that judge it:**", bullets(items, 50)) if items else ""


def _annotations(steps: list[StepReport]) -> list[Annotation]:
    return [
        Annotation(
            path=problem.path,
            line=problem.line or 1,
            level="failure" if step.outcome == "failed" else "warning",
            title=problem.name,
            message=problem.message or problem.name,
        )
        for step in steps
        for problem in step.problems
        if problem.path
    ][:MAX_ANNOTATIONS]


def _review(mission: Mission, dossier: Dossier, evidence: Evidence) -> Check:
    result, outcome = evidence.result, outcome_of(evidence)
    title, annotations = VERIFY_TITLES[outcome], []
    if result is None:
        summary = "An agent that did not write this change is reading the diff."
    elif result.failure or not isinstance(result.report, ReviewReport):
        summary = paragraphs("There is no valid verdict.", _failure(result))
    else:
        found = result.report.findings
        blocking = sum(each.severity == "blocking" for each in found)
        title = counted(blocking, "blocking finding") if blocking else "No blocking findings"
        rows: list[tuple[str, ...]] = [
            (each.id or "", each.severity, "open", code(each.path), line(each.message, 500)) for each in found
        ]
        rows += _fixed(mission, evidence, {each.id for each in found})
        table = phrases.table(("Id", "Severity", "State", "File", "Finding"), rows) if rows else ""
        summary = paragraphs(reviewed_by(evidence) + ", read-only, on the whole diff.", table)
        annotations = [
            Annotation(
                path=each.path,
                line=each.line or 1,
                level="failure" if each.severity == "blocking" else "notice",
                title=f"{each.id}: {each.severity}",
                message=each.message,
            )
            for each in found[:MAX_ANNOTATIONS]
            if each.path
        ]
    return Check(
        name=REVIEW,
        commit=dossier.commit,
        conclusion=_conclusion(outcome, [result] if result else []),
        title=title,
        summary=summary,
        annotations=annotations,
        buttons=_buttons(mission, outcome),
    )


def _fixed(
    mission: Mission, review: Evidence, still_open: set[str | None]
) -> list[tuple[str, str, str, str, str]]:
    earlier = mission.work.evidence[: mission.work.evidence.index(review)]
    reports = [each.result.report for each in earlier if each.result]
    gone = {
        finding.id: finding
        for report in reports
        if isinstance(report, ReviewReport)
        and report.commit in mission.past_heads
        and report.commit != review.commit
        for finding in report.findings
        if finding.id not in still_open
    }
    return [
        (each.id or "", each.severity, "fixed", code(each.path), line(each.message, 500))
        for each in gone.values()
    ]


def reviewed_by(evidence: Evidence) -> str:
    agent = line(str(evidence.result.agent)) if evidence.result else ""
    if evidence.same_agent:
        return f"Reviewed by {agent}, a different model in a fresh session of the author's CLI (no other agent is available)"
    return f"Reviewed by {agent}"


PROOF_SUMMARIES = {
    Proof.PENDING: "Launchrail lays only this change's test files over the base, and runs verify there.",
    Proof.PROVEN: "With only this change's test files laid over the base, verify fails. With the change it passes.",
    Proof.PASSES_WITHOUT: "The test files pass on the base too, so they do not show that the change does anything.",
    Proof.NO_TESTS: "This change adds or changes no test files.",
    Proof.INCONCLUSIVE: "Nothing could be shown: no verify command ran, or the base fails without these tests too.",
    Proof.CRASHED: "The run on the base did not finish.",
}


def _proof(mission: Mission, dossier: Dossier) -> Check:
    proof = dossier.proof
    runs = [evidence for platform in dossier.platforms if (evidence := dossier.find("proof", platform))]
    conclusion: Conclusion | None
    if proof is Proof.PENDING:
        live = any(
            each.result is None and each.step in ("proof", "baseline") for each in mission.work.evidence
        )
        conclusion = None if live and dossier.commit == mission.work.head else "cancelled"
    elif proof is Proof.PROVEN:
        conclusion = "success"
    else:
        conclusion = "failure" if proof is Proof.CRASHED or "proof" in mission.config.require else "neutral"
    reports = [report for run in runs if (report := verify_report(run))]
    failing = [code(problem.name) for report in reports for step in report.steps for problem in step.problems]
    return Check(
        name=PROOF,
        commit=dossier.commit,
        conclusion=conclusion,
        title="Cancelled"
        if conclusion == "cancelled"
        else "Running"
        if conclusion is None
        else proof.capitalize(),
        summary=paragraphs(
            PROOF_SUMMARIES[proof],
            paragraphs("Failing before the change:", bullets(failing))
            if failing and proof is Proof.PROVEN
            else "",
            *(_failure(run.result) for run in runs if run.result and proof is Proof.CRASHED),
            _concerns(dossier),
        ),
        buttons=[RETRY] if conclusion in ("failure", "cancelled") else [],
    )
