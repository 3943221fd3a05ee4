"""The line of pull requests that wait to merge into one base. The base only ever gets a tree that was verified."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from launchrail_bot.missions.checks import CHECKS
from launchrail_bot.missions.checks.base import Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.config import ConfigSnapshot
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import UNFINISHED, Spec
from launchrail_bot.missions.states import Merging
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.results import RunReport
from launchrail_protocol.wire import Wire

NEAREST = 10  # a mission knows of no more ahead of it, so that a merge changes as few in a long line as in a short one
PATIENCE_SECONDS = 1800  # then one that gets nowhere steps aside


class LineEntry(Wire):
    """What the others know of a mission in the line."""

    id: int
    since: float
    blocks: bool  # those behind wait for it; else they pass
    conflicted: bool = False
    resolving: bool  # it has a conflict, or its resolution has yet to be approved, here or on the forge
    chain: tuple[str, ...]  # merged in order, these give the base as it should be after this one's turn
    files: list[str]

    @property
    def order(self) -> tuple[float, int]:
        return self.since, self.id

    def waits_for(self, other: "LineEntry") -> bool:
        """To resolve a conflict before another on the same files has landed is to do it twice."""
        clashes = self.conflicted and other.resolving and not set(self.files).isdisjoint(other.files)
        return other.order < self.order and (other.blocks or clashes)


def blocks(mission: Mission) -> bool:
    obstacle = mission.place.obstacle if mission.place else "no place"
    return obstacle == "outdated" or (obstacle is None and isinstance(mission.state, Merging))


def entry(mission: Mission) -> LineEntry | None:
    place, head = mission.place, mission.work.head
    if place is None or head is None:
        return None
    updated = mission.branch.update is not None and mission.branch.update.commit == head
    will_fail = conflicts(mission) or objections(mission)
    chain = place.onto if will_fail or not place.onto else (*place.onto, head)
    return LineEntry(
        id=mission.id,
        since=place.since,
        blocks=blocks(mission),
        conflicted=place.obstacle == "conflict",
        resolving=place.obstacle == "conflict" or (place.obstacle == "refused" and updated),
        chain=() if place.strict else chain,
        files=mission.work.compared_files,
    )


def ahead_of(mission: Mission, line: Sequence[LineEntry]) -> list[LineEntry]:
    """The nearest of those that it waits for, in their order."""
    ours = entry(mission)
    assert ours
    return _nearest(ours, sorted(line, key=lambda each: each.order, reverse=True))[::-1]


def waiting_for(ours: LineEntry, line: Sequence[LineEntry]) -> list[LineEntry]:
    """Those that have it among the nearest ahead of them."""
    behind = sorted((each for each in line if each.order > ours.order), key=lambda each: each.order)
    return [
        each
        for index, each in enumerate(behind)
        if each.waits_for(ours) and len(_nearest(each, reversed(behind[:index]))) < NEAREST
    ]


def _nearest(ours: LineEntry, backwards: Iterable[LineEntry]) -> list[LineEntry]:
    return list(islice(filter(ours.waits_for, backwards), NEAREST))


def snapshot(mission: Mission) -> ConfigSnapshot:
    """With the commands that its merge is verified by."""
    place = mission.place
    return mission.snapshot.with_commands(place.config_commit, place.recipe) if place else mission.snapshot


def has_commands(mission: Mission, commands: tuple[str, Recipe], base: str | None) -> bool:
    """Whether they are still the default branch's. Each merge ahead moves that, and mostly changes none."""
    (commit, recipe), ours = commands, snapshot(mission)
    detected_anew = ours.commit != commit == base and any(each.other_commands for each in reports(mission))
    return ours.config.recipe == recipe and not detected_anew


def _is_head_itself(mission: Mission, onto: tuple[str, ...]) -> bool:
    """Then the head's own checks have verified the merge."""
    ours, wanted = mission.snapshot, snapshot(mission)
    same_source = ours.config.verify is not None or ours.commit == wanted.commit  # of detected commands
    same_commands = same_source and ours.config.recipe == wanted.config.recipe
    return same_commands and onto == (Change.of(mission).summary.merge_base,)


def _merged(mission: Mission) -> Change | None:
    """The head merged into the base as it is expected to be, where that needs runs of its own."""
    onto = mission.place.onto if mission.place else ()
    if not onto or _is_head_itself(mission, onto):
        return None
    return replace(Change.of(mission), base=onto[-1], onto=onto, snapshot=snapshot(mission))


def verdicts(mission: Mission) -> list[Verdict]:
    """A merge is judged as any other change is."""
    merged = _merged(mission)
    return [check.judge(merged) for check in CHECKS if check.runs_on_merges] if merged else []


def specs(mission: Mission) -> list[Spec]:
    merged = _merged(mission)
    return [spec for check in CHECKS if merged and check.runs_on_merges for spec in check.wants(merged)]


def is_verifying(mission: Mission) -> bool:
    change = Change.of(mission)
    return any(change.outcome(spec) in UNFINISHED for spec in specs(mission))


def reports(mission: Mission) -> list[RunReport]:
    merged = _merged(mission)
    return merged.reports if merged else []


def conflicts(mission: Mission) -> bool:
    return any(report.conflicts for report in reports(mission))


def trees(mission: Mission) -> set[str | None]:
    """What it has been merged into so far. A squash gives the same files another commit."""
    return {report.merged_into for report in reports(mission)}


def objections(mission: Mission) -> list[Verdict]:
    """The finished verdicts on the merge that are worse than what the gate has let pass on the head."""
    by_person = mission.approval("merge", mission.work.head) is not None

    def is_enough(verdict: Verdict) -> bool:
        own = verdict.check.judge(Change.of(mission))
        is_settled = by_person or set(verdict.doubts) <= set(own.doubts)
        return verdict.acceptable and is_settled and not verdict.goes_beyond(own.seen)

    return [each for each in verdicts(mission) if each.outcome not in UNFINISHED and not is_enough(each)]


def is_verified(mission: Mission, base: str, base_tree: str) -> bool:
    """Whether the tree that merging into this base gives has passed."""
    if _is_head_itself(mission, (base,)):
        return True
    has_run = trees(mission) == {base_tree} and not is_verifying(mission)
    return has_run and not (conflicts(mission) or objections(mission))
