"""The order of a race's candidates: by each check's verdict, their rivals' tests, the checks' details, size and cost."""

from launchrail_bot.missions import checks, rival_tests
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.model import Child, Mission
from launchrail_bot.missions.states import Stage


def passed(race: Mission, candidate: Child) -> bool:
    verdicts = checks.verdicts(Change.of_candidate(race, candidate))
    return candidate.stage is Stage.FINISHED and all(verdict.acceptable for verdict in verdicts)


def key(
    race: Mission, candidate: Child
) -> tuple[bool, list[tuple[int, ...]], int, list[tuple[int, ...]], bool, int, float]:
    change = Change.of_candidate(race, candidate)
    ranks = [verdict.rank for verdict in checks.verdicts(change)]
    prices = [cost.usd for cost in candidate.spending.costs]
    return (
        not passed(race, candidate),
        [rank[:1] for rank in ranks],
        len(rival_tests.score(race, candidate).failed),
        ranks,
        candidate.work.head is None,
        change.summary.added_lines + change.summary.removed_lines,
        float("inf") if None in prices else sum(filter(None, prices)),
    )


def ranked(race: Mission) -> list[Child]:
    """Best first. A tie goes to the agent that was named first."""
    return sorted(race.family.children, key=lambda candidate: key(race, candidate))
