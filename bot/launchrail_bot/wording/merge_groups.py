"""The check runs of a merge group. Each says whether it ran there, or was carried over."""

from launchrail_bot.layout import paragraphs
from launchrail_bot.markdown import code
from launchrail_bot.missions.checks.base import Verdict
from launchrail_bot.missions.facts import CheckRun
from launchrail_bot.missions.merge_group import CarriedCheck, MergeGroup
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.stages.group_checks import RERUN, approvals_of, check_of
from launchrail_bot.missions.states import Stage

UNKNOWN_MEMBERS = "GitHub does not say which pull requests this commit holds, so none of its code was run."


def holds_a_fork(pull: int) -> str:
    return f"This commit holds #{pull}, which comes from a fork. Launchrail never runs a fork's code."


def verified(mission: Mission, group: MergeGroup, verdict: Verdict, check: CheckRun) -> CheckRun:
    """It has no buttons, because the queue does not wait for a person."""
    changes: dict[str, object] = {"buttons": []}
    if verdict.awaits_approval and (approvals := approvals_of(group, verdict)):
        said = verdict.check.explain(verdict)
        notes = [
            f"{code(each.by)} approved the same on #{each.pull}, at {each.head[:7]}." for each in approvals
        ]
        summary = paragraphs("This check ran here, and did not succeed by itself.", *notes, said.summary)
        title = f"Approved by {approvals[-1].by} on #{approvals[-1].pull}: {said.title}"
        changes |= {"conclusion": "success", "title": title, "summary": summary}
    elif verdict.awaits_approval:
        note = (
            "This check is required, did not succeed by itself, and nobody has approved this result. "
            f"Bring #{group.pull} up to date and have it verified, then queue it again."
        )
        changes["summary"] = paragraphs(note, verdict.check.explain(verdict).summary)
    elif check.conclusion == "cancelled" and mission.stage is Stage.CLOSED and not verdict.required:
        changes["conclusion"] = "skipped"  # the queue did not wait, and this commit may be the base by now
    return check.model_copy(update=changes)


def carried_over(mission: Mission, group: MergeGroup, carried: CarriedCheck) -> CheckRun:
    place, conclusion = f"#{group.pull}, at {group.head[:7]}", carried.conclusion or "skipped"
    if check_of(carried.name) in RERUN:
        conclusion, title, summary = "skipped", "Not run", group.obstacle
    elif carried.conclusion:
        title = f"Carried over from #{group.pull}: {carried.title}"
        summary = f"This check did not run on the merge group. This is its conclusion on {place}."
    else:
        title, summary = "Nothing to carry over", f"This check has no conclusion on {place}."
    required = carried.name in mission.checks.required or check_of(carried.name) in mission.config.require
    if required and conclusion in ("neutral", "skipped"):  # GitHub would let it pass
        conclusion, summary = "action_required", f"{summary} It is required, and so must succeed."
    commit = mission.work.head or ""
    return CheckRun(name=carried.name, commit=commit, conclusion=conclusion, title=title, summary=summary)
