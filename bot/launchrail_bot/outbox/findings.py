"""A review's findings are desired state too. The conversations on the pull request say what is posted already."""

from launchrail_bot.approvers import with_team
from launchrail_bot.bot import Bot
from launchrail_bot.github.reviews import InlineComment, ReviewThread
from launchrail_bot.missions.facts import Person
from launchrail_bot.missions.model import Mission, TrackedFinding
from launchrail_bot.missions.policy import may_approve
from launchrail_bot.missions.stages.review_threads import to_show
from launchrail_bot.store import missions
from launchrail_bot.wording.review import finding_comment, review_body

MAX_COMMENTS = 30  # in one review; the check has them all


async def show(bot: Bot, mission: Mission, pull: int) -> None:
    findings, forge, head = to_show(mission), bot.forge(mission.project), mission.work.head
    threads = await forge.reviews.threads(pull) if findings else {}
    new = []
    for finding in findings:
        thread = threads.get(finding.thread)
        if thread is None or _was_taken_for_fixed(finding, thread):
            new += [finding] if finding.open else []
        elif thread.resolved == finding.open and not thread.resolved_by:
            await forge.reviews.set_resolved(thread, not finding.open)
    # The lines of another commit could be other lines.
    if new and head and (await forge.pull(pull)).head == head:
        hunks = await forge.reviews.hunks(pull)
        new = sorted(new, key=lambda each: each.severity != "blocking")[:MAX_COMMENTS]
        if any(hunks.values()):
            comments = [_comment(mission, finding, hunks) for finding in new]
            await forge.reviews.post(pull, head, review_body(mission, new), comments)


async def dismissed(bot: Bot, mission: Mission, pull: int) -> dict[str, str]:
    """A pull request's own author can resolve a conversation too, so it takes someone who may approve."""
    forge, found = bot.forge(mission.project), dict[str, str]()
    last = await bot.db.read(missions.in_charge, mission.project.id, pull)
    # An earlier mission's check must not turn green over a later one's findings.
    threads = await forge.reviews.threads(pull) if last and last.id == mission.id else {}
    for finding in mission.work.findings:
        thread = threads.get(finding.thread)
        if not (finding.open and thread and thread.resolved_by) or _was_taken_for_fixed(finding, thread):
            continue
        if await forge.can_write(thread.resolved_by):
            person = await with_team(bot, mission.project, mission.config, Person(login=thread.resolved_by))
            found |= {finding.thread: person.login} if may_approve(mission.config, person) else {}
    # Committing a suggestion resolves its conversation, perhaps before GitHub marks that as outdated.
    tip = await forge.branch(mission.branch.name) if found and not mission.from_fork else None
    return {} if tip and tip.commit != mission.branch_head else found


def _was_taken_for_fixed(finding: TrackedFinding, thread: ReviewThread) -> bool:
    """People also resolve what they believe they have fixed, and GitHub does when a suggestion is committed."""
    return finding.severity == "blocking" and thread.outdated and bool(thread.resolved_by)


def _comment(mission: Mission, finding: TrackedFinding, hunks: dict[str, list[range]]) -> InlineComment:
    """GitHub refuses the whole review if one comment is outside the diff. Such a one goes as near as it can."""
    end = finding.line or 0
    start = finding.suggestion.start_line if finding.suggestion else end
    current = finding.seen_in == mission.work.head
    if current and any(start in hunk and end in hunk for hunk in hunks.get(finding.path, [])):
        body = finding_comment(mission, finding, on_its_lines=True)
        return InlineComment(finding.thread, finding.path, start, end, body)
    path = finding.path if hunks.get(finding.path) else next(filter(hunks.get, hunks))
    nearest = min((line for hunk in hunks[path] for line in hunk), key=lambda line: abs(line - end))
    body = finding_comment(mission, finding, on_its_lines=False)
    return InlineComment(finding.thread, path, nearest, nearest, body)
