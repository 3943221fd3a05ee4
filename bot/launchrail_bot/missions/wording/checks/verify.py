"""The `agent/verify` check, and one for each platform where there are several."""

from launchrail_bot.missions.dossier import NOT_FAILING, Dossier, Outcome, outcome_of, verify_report
from launchrail_bot.missions.facts import Annotation, Check
from launchrail_bot.missions.markdown import block, code, line
from launchrail_bot.missions.model import Evidence, Mission
from launchrail_bot.missions.wording import phrases
from launchrail_bot.missions.wording.checks import shared
from launchrail_bot.missions.wording.phrases import counted, paragraphs
from launchrail_protocol.results import JobResult, StepReport
from launchrail_protocol.wire import Platform

VERIFY = "agent/verify"


def verify_checks(mission: Mission, dossier: Dossier) -> list[Check]:
    """Over every configured platform, so that one with no evidence keeps the whole from succeeding."""
    platforms = dossier.platforms
    several = [each for each in platforms if each and len(platforms) > 1]
    own = [_verify(mission, dossier, [each], f"{VERIFY} ({each})") for each in several]
    return [*own, _verify(mission, dossier, platforms, VERIFY)]


def _verify(mission: Mission, dossier: Dossier, platforms: list[Platform | None], name: str) -> Check:
    runs = [evidence for platform in platforms if (evidence := dossier.find("verify", platform))]
    outcome = dossier.verify_on(platforms)
    if outcome is Outcome.RUNNING:
        title = shared.progress(mission, runs)
        at_work = f"Launchrail is verifying a clean checkout of {dossier.commit[:7]}."
        summary = shared.AWAITS_RUNNER if title == shared.QUEUED else at_work
        return Check(name=name, commit=dossier.commit, conclusion=None, title=title, summary=summary)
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
        conclusion=shared.conclusion(outcome, [run.result for run in runs if run.result], required=required),
        title=_title(dossier, platforms, outcome),
        summary=paragraphs(*(_verify_run(dossier, run) for run in runs), shared.concerns(dossier))
        or "It did not run.",
        text=paragraphs(*(f"### {line(step.name)}\n\n{block(step.output)}" for step in steps if step.output)),
        annotations=_annotations([step for report in annotated for step in report.steps]),
        buttons=shared.buttons(mission, outcome),
    )


def _title(dossier: Dossier, platforms: list[Platform | None], outcome: Outcome) -> str:
    at_fault = [each for each in dossier.platforms_that(outcome) if each in platforms]
    if outcome is Outcome.PASSED and dossier.change.concerns:
        return "Passed, but the change alters its own tests"
    if outcome is Outcome.FAILED and all(dossier.base_fails_alike(each) for each in at_fault):
        return "Failed, and the base fails the same way"
    if outcome is Outcome.FAILED and len(platforms) > 1 and all(at_fault):
        return f"Failed on {' and '.join(map(str, at_fault))}"
    return shared.TITLES[outcome]


def _verify_run(dossier: Dossier, evidence: Evidence) -> str:
    assert evidence.result
    report = verify_report(evidence)
    if report is None or evidence.result.failure:
        return paragraphs(shared.failure(evidence.result), _conditions(evidence.result))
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
    if dossier.base_fails_alike(evidence.platform):
        return "The base fails the same way without this change."
    outcome = outcome_of(dossier.find("baseline", evidence.platform))
    if outcome is Outcome.FAILED:
        return "The base fails too, but not in the same way."
    return "The base does not fail without this change." if outcome in NOT_FAILING else ""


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
    ][: shared.MAX_ANNOTATIONS]
