"""A verdict as a check run. Every conclusion comes from here."""

from dataclasses import replace

from launchrail_bot.layout import paragraphs
from launchrail_bot.markdown import code
from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.base import Explanation, Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.facts import Button, CheckRun, Conclusion
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import RED, UNFINISHED, Outcome
from launchrail_bot.wording import merge_groups
from launchrail_protocol.results import FailureKind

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
    Outcome.INCONCLUSIVE: "neutral",
    Outcome.PASSED: "success",
    Outcome.SKIPPED: "skipped",
}


def checks_on(mission: Mission, commit: str | None = None, *, buttons: bool = True) -> list[CheckRun]:
    """By default on the head commit. Without `buttons`, each says what to type instead."""
    verdicts, group = checks.shown(Change.of(mission, commit)), mission.group
    if group is None:
        return [_check_run(mission, verdict, buttons) for verdict in verdicts]
    rerun = [each for each in verdicts if each.check.runs_on_merges]
    return [
        *(merge_groups.verified(mission, group, each, _check_run(mission, each, True)) for each in rerun),
        *(merge_groups.carried_over(mission, group, each) for each in group.carried),
    ]


def withdrawn(name: str, commit: str) -> CheckRun:
    """For a check run that has no evidence behind it any more."""
    summary = (
        "Its result no longer counts, as the base or the commands have changed, or a newer run replaces it. "
        "`/agent verify` and `/agent review` run the checks."
    )
    return CheckRun(name=name, commit=commit, conclusion="cancelled", title="Cancelled", summary=summary)


def _check_run(mission: Mission, verdict: Verdict, buttons: bool) -> CheckRun:
    shown = (
        _shown(verdict, _progress(mission, verdict)) if verdict.outcome in UNFINISHED else finished(verdict)
    )
    offered = _buttons(mission, verdict)
    if buttons or not offered:
        return shown.model_copy(update={"buttons": offered})
    typed = {
        FIX.action: "`/agent TEXT` to tell the agent what to fix",
        RETRY.action: f"`/agent {verdict.check.command}` to run this check again (Re-run has no effect here)",
        APPROVE.action: "`/agent approve` to go on with this check as it is",
    }
    ways = "\n".join(f"- {typed[button.action]}" for button in offered)
    return shown.model_copy(update={"summary": paragraphs(shown.summary, "You can comment:", ways)})


def finished(verdict: Verdict) -> CheckRun:
    said = verdict.check.explain(verdict)
    if verdict.approved_by:
        note = f"{code(verdict.approved_by)} approved {verdict.change.commit[:7]}. By itself this check did not succeed."
        said = replace(
            said,
            title=f"Approved by {verdict.approved_by}: {said.title}",
            summary=paragraphs(note, said.summary),
        )
    elif verdict.awaits_approval:
        note = "This check is required, and did not succeed by itself. A person's approval of this commit makes it succeed."
        said = replace(said, summary=paragraphs(note, said.summary))
    return _shown(verdict, said)


def _shown(verdict: Verdict, said: Explanation) -> CheckRun:
    return CheckRun(
        name=verdict.name,
        commit=verdict.change.commit,
        conclusion=_conclusion(verdict),
        title=said.title,
        summary=said.summary,
        text=said.text,
        annotations=list(said.annotations[:MAX_ANNOTATIONS]),
    )


def _progress(mission: Mission, verdict: Verdict) -> Explanation:
    if verdict.outcome is not Outcome.RUNNING:
        return Explanation("Cancelled", "It was stopped before it had a result.", "")
    if checks.is_queued(mission, verdict):
        return Explanation("Queued", "It waits for a runner. The mission's status says why.", "")
    return Explanation("Running", verdict.check.at_work, "")


def _conclusion(verdict: Verdict) -> Conclusion | None:
    conclusion = CONCLUSIONS[verdict.outcome]
    if verdict.crash and verdict.crash.failure_kind is FailureKind.TIMEOUT:
        return "timed_out"
    return "action_required" if verdict.awaits_approval else "success" if verdict.approved_by else conclusion


def _buttons(mission: Mission, verdict: Verdict) -> list[Button]:
    settled = verdict.approved_by or (verdict.outcome is Outcome.INCONCLUSIVE and verdict.acceptable)
    if settled or verdict.outcome in (Outcome.RUNNING, Outcome.PASSED):
        return []
    fixable = verdict.outcome is Outcome.FAILED and not (mission.pull and mission.pull.fork)
    approvable = verdict.outcome in RED and mission.branch.own and not verdict.check.optional
    approvable |= verdict.awaits_approval
    return [button for button, applies in ((FIX, fixable), (RETRY, True), (APPROVE, approvable)) if applies]
