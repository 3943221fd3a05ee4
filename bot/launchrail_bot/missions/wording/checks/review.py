"""The `agent/review` check."""

from launchrail_bot.missions.dossier import Dossier, outcome_of
from launchrail_bot.missions.facts import Annotation, Check
from launchrail_bot.missions.markdown import code, line
from launchrail_bot.missions.model import Evidence, Mission
from launchrail_bot.missions.wording import phrases
from launchrail_bot.missions.wording.checks import shared
from launchrail_bot.missions.wording.phrases import counted, paragraphs
from launchrail_protocol.results import ReviewReport

REVIEW = "agent/review"


def review_check(mission: Mission, dossier: Dossier, evidence: Evidence) -> Check:
    result, outcome = evidence.result, outcome_of(evidence)
    title, annotations = shared.TITLES[outcome], []
    if result is None:
        title = shared.progress(mission, [evidence])
        at_work = "An agent that did not write this change is reading the diff."
        summary = shared.AWAITS_RUNNER if title == shared.QUEUED else at_work
    elif result.failure or not isinstance(result.report, ReviewReport):
        summary = paragraphs("There is no valid verdict.", shared.failure(result))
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
            for each in found[: shared.MAX_ANNOTATIONS]
            if each.path
        ]
    return Check(
        name=REVIEW,
        commit=dossier.commit,
        conclusion=shared.conclusion(outcome, [result] if result else []),
        title=title,
        summary=summary,
        annotations=annotations,
        buttons=shared.buttons(mission, outcome),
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
