"""Findings as a review on the pull request."""

from collections.abc import Sequence

from launchrail_bot.layout import counted, paragraphs
from launchrail_bot.markdown import block, code, quote
from launchrail_bot.missions.model import Mission, TrackedFinding


def review_body(mission: Mission, new: Sequence[TrackedFinding]) -> str:
    blocking = sum(each.severity == "blocking" for each in new)
    return paragraphs(
        f"An agent reviewed {(mission.work.head or '')[:7]}: {counted(len(new), 'new finding')}, {blocking} blocking.",
        "With write access, you can reply to one to ask about it. To dismiss one, a maintainer resolves its "
        "conversation. If the check does not follow by itself, `/agent status` updates it.",
    )


def finding_comment(mission: Mission, finding: TrackedFinding, *, on_its_lines: bool) -> str:
    """Off its lines, GitHub would commit a suggestion over the wrong ones."""
    test = next((it.finding.test for it in mission.work.reproduced if it.finding.id == finding.id), None)
    place = code(f"{finding.path}:{finding.line}" if finding.line else finding.path)
    return paragraphs(
        f"**{finding.id}, {finding.severity}**"
        + ("" if on_its_lines or not finding.path else f", in {place}"),
        quote(finding.message),
        _suggestion(finding.suggestion.text, on_its_lines) if finding.suggestion else "",
        f"Reproduced: {code(test.path)} fails on this change. The check shows that test." if test else "",
    )


def _suggestion(text: str, on_its_lines: bool) -> str:
    """One that had to be changed to be shown safely must not be committed."""
    offered = block(text, "suggestion")
    return offered if on_its_lines and f"\n{text}\n" in offered else block(text)
