"""What the three checks have in common."""

from collections.abc import Iterable

from launchrail_bot.missions.dossier import Dossier, Outcome
from launchrail_bot.missions.facts import Button, Conclusion
from launchrail_bot.missions.markdown import block, code, line
from launchrail_bot.missions.model import Evidence, Mission
from launchrail_bot.missions.wording.phrases import bullets, paragraphs
from launchrail_protocol.results import FailureKind, JobResult

MAX_ANNOTATIONS = 100
QUEUED = "Queued"
AWAITS_RUNNER = "It waits for a runner. The mission's status says why."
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
TITLES = {
    Outcome.RUNNING: "Running",
    Outcome.ABSENT: "Cancelled",
    Outcome.CANCELLED: "Cancelled",
    Outcome.CRASHED: "Could not run",
    Outcome.FAILED: "Failed",
    Outcome.FLAKY: "Flaky: failed, then passed unchanged",
    Outcome.PASSED: "Passed",
    Outcome.SKIPPED: "Skipped: no verify command ran",
}


def progress(mission: Mission, runs: Iterable[Evidence | None]) -> str:
    """The title of an unfinished check. Every job is queued for a moment, so only a wait with a reason counts."""
    live = [job for run in runs if run and (job := mission.job(run.job or ""))]
    return QUEUED if live and all(job.waiting for job in live) else TITLES[Outcome.RUNNING]


def buttons(mission: Mission, outcome: Outcome) -> list[Button]:
    from_fork = mission.pull is not None and mission.pull.fork
    if outcome in (Outcome.RUNNING, Outcome.PASSED):
        return []
    fixable = outcome is Outcome.FAILED and not from_fork
    approvable = outcome in (Outcome.FAILED, Outcome.CRASHED) and mission.own_branch
    return [button for button, applies in ((FIX, fixable), (RETRY, True), (APPROVE, approvable)) if applies]


def conclusion(outcome: Outcome, results: list[JobResult], *, required: bool = False) -> Conclusion | None:
    timed_out = any(each.failure and each.failure.kind is FailureKind.TIMEOUT for each in results)
    if outcome is Outcome.CRASHED and timed_out:
        return "timed_out"
    # GitHub counts skipped and neutral as passing.
    return "failure" if required and outcome in (Outcome.SKIPPED, Outcome.FLAKY) else CONCLUSIONS[outcome]


def failure(result: JobResult) -> str:
    if result.failure is None:
        return ""
    return paragraphs(
        line(result.failure.message, 1000), block(result.failure.output) if result.failure.output else ""
    )


def concerns(dossier: Dossier) -> str:
    labels = {"configuration": "test configuration changed"}
    items = [
        f"{code(each.path)}: {labels.get(each.kind, each.kind)}: {line(each.detail)}"
        for each in dossier.change.concerns
    ]
    return paragraphs("**This change alters the tests that judge it:**", bullets(items, 50)) if items else ""
