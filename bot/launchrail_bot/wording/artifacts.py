"""The files that a check's runs have kept, as a part of its check run."""

from launchrail_bot.layout import bullets, counted, paragraphs
from launchrail_bot.markdown import code
from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.facts import CheckRun
from launchrail_bot.missions.model import Mission
from launchrail_protocol import fleet


def with_artifacts(mission: Mission, check: CheckRun, page: str | None) -> CheckRun:
    """`page` is the mission's address, where people elsewhere can open that."""
    verdicts = [each for each in checks.shown(Change.of(mission, check.commit)) if each.name == check.name]
    runs = [run for each in verdicts for run in each.runs if run.spec in each.change.head_specs]
    steps = [step for run in runs if run.report for step in run.report.steps]
    kept = [artifact for step in steps for artifact in step.artifacts]
    left_out = sum(step.artifacts_left_out for step in steps)
    if not (kept or left_out):
        return check
    listed = [
        f"[{code(each.path)}]({page}/artifacts/{each.checksum})" if page else code(each.path) for each in kept
    ]
    where = f"[The mission's page]({page}#artifacts)" if page else code(f"launchrail open {mission.id}")
    limit = f"a run keeps {fleet.MAX_ARTIFACTS} files and {fleet.MAX_ARTIFACT_BYTES // 2**20} MB"
    summary = paragraphs(
        check.summary,
        f"**Artifacts.** {where} shows them beside the base's.",
        bullets(listed),
        f"Left out: {counted(left_out, 'file')}, as {limit}." if left_out else "",
    )
    return check.model_copy(update={"summary": summary})
