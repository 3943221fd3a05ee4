"""`agent: auto`: the agent that has done best in this repository, and now and then another."""

from collections.abc import Sequence
from dataclasses import dataclass

AUTO = "auto"
RECORD_DAYS = 90  # models change, so older missions say little
FIRST_MISSIONS = 3
EXPLORE_EVERY = 7  # a prime, so that repositories which take turns all get theirs
CLOSE_ENOUGH = 0.1


@dataclass(frozen=True)
class AgentScore:
    """An agent that could take the mission, with its record in the repository."""

    agent: str
    missions: int = 0
    decided: int = 0  # those that went well or badly
    went_well: int = 0
    usd: float | None = None  # of the decided ones, unless the cost of one is unknown

    @property
    def rate(self) -> float:
        return self.went_well / self.decided if self.decided else 0

    @property
    def price(self) -> float | None:
        """For each mission that went well."""
        return self.usd / self.went_well if self.usd is not None and self.went_well else None

    def __str__(self) -> str:
        price = "" if self.price is None else f", at ${self.price:.2f} each"
        return f"{self.went_well} of {self.decided} went well{price}"


def pick(scores: Sequence[AgentScore], mission: int) -> tuple[str, str]:
    """The agent, and why. The mission's number stands in for chance, which keeps the rules pure."""
    if len(scores) == 1:
        return scores[0].agent, "it is the only agent that can take this mission"
    if new := [each for each in scores if each.missions < FIRST_MISSIONS]:
        chosen = new[mission % len(new)]
        why = (
            f"each agent gets {FIRST_MISSIONS} missions here to begin with, and it has had {chosen.missions}"
        )
        return chosen.agent, why
    best = _best(scores)
    others = [each for each in scores if each is not best]
    if mission % EXPLORE_EVERY == 0:
        chosen = others[mission // EXPLORE_EVERY % len(others)]
        why = f"one mission in {EXPLORE_EVERY} tries another agent than the best, which is {best.agent} ({best})"
        return chosen.agent, why
    rival = _best(others)
    merit = "does about as well for less" if best.rate < rival.rate else "has the best record"
    return best.agent, f"it {merit} here ({best}; {rival.agent}: {rival})"


def _best(scores: Sequence[AgentScore]) -> AgentScore:
    """The cheapest of those that do about as well as the best. An unknown cost neither wins nor loses."""
    top = max(scores, key=lambda each: each.rate)
    if top.price is None:
        return top
    close = [each for each in scores if top.rate - each.rate < CLOSE_ENOUGH and each.price is not None]
    return min(close, key=lambda each: (each.price, -each.rate))
