"""Follows findings across review rounds. Each keeps one id, however its line or its wording shifts."""

from difflib import SequenceMatcher

from launchrail_bot.missions.checks.reproduction import FindingStatus
from launchrail_bot.missions.model import TrackedFinding, Work
from launchrail_bot.missions.runs import Reproduced
from launchrail_protocol.results import Finding

ALIKE = 0.6
COMPARED_WORDS = 200
NEARBY_LINES = 10


def track(
    known: list[TrackedFinding], reported: list[Finding], commit: str
) -> tuple[list[Finding], list[Finding]]:
    """Updates `known` with one review. Returns its findings with their ids, and those fixed since other commits."""
    for each in known:
        each.open = False
    named = []
    for finding in reported:
        earlier = _match(finding, [each for each in known if not each.open and _may_be(finding, each)])
        if earlier and earlier.dismissed_by:
            continue
        identifier = earlier.id if earlier else f"F{len(known) + 1}"
        thread = (earlier and earlier.thread) or f"{commit[:12]}-{identifier}"
        current = TrackedFinding(
            id=identifier, seen_in=commit, thread=thread, **finding.model_dump(exclude={"id", "test"})
        )
        if earlier:
            known[known.index(earlier)] = current
        else:
            known.append(current)
        named.append(finding.model_copy(update={"id": identifier}))
    fixed = [each for each in known if not (each.open or each.dismissed_by) and each.seen_in != commit]
    return named, [Finding(**each.model_dump(exclude={"suggestion"})) for each in fixed]


def settle(work: Work, statuses: list[FindingStatus]) -> None:
    """Takes in what running the reviewer's tests has shown."""
    for each in statuses:
        if each.state == "Reproduced" and each.finding.test not in [
            it.finding.test for it in work.reproduced
        ]:
            work.reproduced.append(Reproduced(finding=each.finding, failed=[it.name for it in each.failures]))
    for known in work.findings:
        same = [each for each in statuses if each.finding.id == known.id and not known.dismissed_by]
        if any(each.state != "fixed" for each in same):
            known.open, known.severity = True, "blocking" if any(each.blocks for each in same) else "advisory"
        elif same:
            known.open = False


def set_aside(work: Work, by: str, at: float) -> None:
    """A person has overruled the reproduced findings that still block. Later reviews go by that."""
    blocking = {each.id for each in work.findings if each.open and each.severity == "blocking"}
    _set_tests_aside(work, blocking, by, at)


def dismiss(work: Work, finding: TrackedFinding, by: str, at: float) -> None:
    finding.open, finding.dismissed_by = False, by
    _set_tests_aside(work, {finding.id}, by, at)


def _set_tests_aside(work: Work, ids: set[str], by: str, at: float) -> None:
    ruling = {"set_aside_by": by, "set_aside_at": at}
    work.reproduced = [
        each.model_copy(update=ruling) if each.finding.id in ids and not each.set_aside_by else each
        for each in work.reproduced
    ]


def _may_be(finding: Finding, known: TrackedFinding) -> bool:
    """A dismissal must not hide another fault. Reviewers word those alike, and give them ids that are taken."""
    if not known.dismissed_by:
        return True
    if known.path != finding.path or (known.severity, finding.severity) == ("advisory", "blocking"):
        return False
    nearby = abs((known.line or 0) - (finding.line or 0)) <= NEARBY_LINES
    alike = _likeness(known.message, finding.message) >= ALIKE
    return known.message == finding.message or (alike and (nearby or known.id == finding.id))


def _match(finding: Finding, unclaimed: list[TrackedFinding]) -> TrackedFinding | None:
    by_id = next((each for each in unclaimed if each.id == finding.id), None)
    if by_id:
        return by_id
    scored = [
        (_likeness(each.message, finding.message), each) for each in unclaimed if each.path == finding.path
    ]
    score, best = max(scored, key=lambda pair: pair[0], default=(0.0, None))
    return best if score >= ALIKE else None


def _likeness(first: str, second: str) -> float:
    words = [text.lower().split()[:COMPARED_WORDS] for text in (first, second)]
    return SequenceMatcher(None, words[0], words[1]).ratio()
