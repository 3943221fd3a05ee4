"""The order of a race's candidates: verify, proof, findings, then size and cost."""

from launchrail_bot.missions.dossier import Dossier, Outcome, Proof
from launchrail_bot.missions.model import Child, Mission, Stage

RULE = "verify, then proof, then leaving the tests intact, then review findings, then size, then cost"
VERIFY_ORDER = (Outcome.PASSED, Outcome.FLAKY, Outcome.SKIPPED)


def passed(race: Mission, candidate: Child) -> bool:
    return candidate.stage is Stage.FINISHED and Dossier.of(race, candidate).green


def ranked(race: Mission) -> list[Child]:
    """Best first. A tie goes to the agent that was named first."""

    def key(candidate: Child) -> tuple[float, ...]:
        dossier = Dossier.of(race, candidate)
        severities = [each.severity for each in candidate.work.findings if each.open]
        prices = [cost.usd for cost in candidate.costs]
        return (
            not passed(race, candidate),
            VERIFY_ORDER.index(dossier.verify) if dossier.verify in VERIFY_ORDER else len(VERIFY_ORDER),
            dossier.proof is not Proof.PROVEN,
            bool(dossier.change.concerns),
            severities.count("blocking"),
            severities.count("advisory"),
            candidate.work.head is None,
            dossier.change.added_lines + dossier.change.removed_lines,
            float("inf") if None in prices else sum(filter(None, prices)),
        )

    return sorted(race.children, key=key)
