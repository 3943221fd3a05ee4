"""The one gate for merging and deploying: our verdicts, the repository's CI, and a person's approval.

The rules ask it when they decide. The outbox asks it again when it sends, with CI as it is at that moment.
"""

from dataclasses import dataclass

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.base import Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.facts import CiCheck, CiState
from launchrail_bot.missions.model import Approval, Mission


@dataclass(frozen=True)
class Gate:
    unmet: list[Verdict]  # nobody can override these
    failed_ci: list[str]  # a person overrides these by name
    doubts: list[str]  # an approval settles these
    running_ci: list[str]  # these are waited for

    @property
    def refuses(self) -> bool:
        return bool(self.unmet or self.failed_ci or self.doubts)


def gate(mission: Mission, approval: Approval | None = None, ci: list[CiCheck] | None = None) -> Gate:
    """For the head commit. Without `ci`, it goes by what the mission last heard."""
    verdicts = checks.verdicts(Change.of(mission))

    def named(state: CiState) -> list[str]:
        found = [each.name for each in (mission.ci.checks if ci is None else ci) if each.state == state]
        return [name for name in dict.fromkeys(found) if not (approval and approval.ignores(name))]

    return Gate(
        unmet=[verdict for verdict in verdicts if not verdict.acceptable],
        failed_ci=named("failed"),
        doubts=[doubt for each in unseen(mission, approval) for doubt in each.doubts]
        if approval
        else _doubts(mission, verdicts),
        running_ci=named("running"),
    )


def unseen(mission: Mission, approval: Approval) -> list[Verdict]:
    """Those that have got worse since the base was merged into what was approved."""
    seen = {each.name: each for each in approval.before_update}
    verdicts = [each for each in checks.verdicts(Change.of(mission)) if not each.approved_by] if seen else []
    return [each for each in verdicts if each.name in seen and each.goes_beyond(seen[each.name])]


def _doubts(mission: Mission, verdicts: list[Verdict]) -> list[str]:
    doubts = [doubt for verdict in verdicts for doubt in verdict.doubts]
    if mission.work.uncontained:
        doubts.append("a job ran without a security boundary")
    # An agent that answers a request for changes with none must not get its way by policy.
    heard = [note.taken_at or 0 for note in mission.peoples_notes]
    if mission.pull and not mission.branch.merge_commit and max(heard, default=0) > mission.branch.since:
        doubts.append("the agent changed nothing after the last message")
    return doubts
