"""Money. The budget is checked before every turn, so a mission runs over by one turn at most."""

from collections.abc import Mapping

from launchrail_bot.missions.config import DEFAULT_DAILY_USD, DEFAULT_MISSION_USD
from launchrail_bot.missions.decision import Decision, Price, Spent
from launchrail_bot.missions.effects import Spend
from launchrail_bot.missions.model import Cost, Reason
from launchrail_protocol.agents import AgentIdentity, Usage
from launchrail_protocol.results import JobResult

DAY = 86_400


def charge(decision: Decision, step: str, result: JobResult) -> None:
    if result.agent is None:
        return
    usage = result.usage or Usage()
    usd = usage.usd if usage.usd is not None else _priced(result.agent, usage, decision.world.prices)
    cost = Cost(step=step, agent=result.agent, usage=usage, usd=usd)
    decision.mission.costs.append(cost)
    decision.emit(Spend(cost))


def allows_turn(decision: Decision) -> bool:
    """Holds the mission where it does not."""
    mission, world = decision.mission, decision.world
    limits = mission.config.budget
    spent = _counted(decision, world.spent_by_family, limits.mission_usd)
    if mission.extended_budget is not None and spent < mission.extended_budget:
        return True
    limit = mission.extended_budget or _mission_limit(decision)
    if spent >= limit:
        decision.hold(Reason.BUDGET, f"This mission has spent ${spent:.2f} of its ${limit:.2f}.")
        return False
    today = _counted(decision, world.spent_today, limits.daily_usd)
    daily = DEFAULT_DAILY_USD if limits.daily_usd is None else limits.daily_usd
    if today >= daily:
        detail = (
            f"This repository has spent ${today:.2f} of its ${daily:.2f} today. It goes on at midnight UTC."
        )
        decision.hold(Reason.BUDGET, detail, until=(world.now // DAY + 1) * DAY)
        return False
    return True


def extend(decision: Decision) -> None:
    """Grants one more mission budget, whatever the day's total."""
    spent = _counted(decision, decision.world.spent_by_family, decision.mission.config.budget.mission_usd)
    decision.mission.extended_budget = spent + (_mission_limit(decision) or DEFAULT_MISSION_USD)


def _mission_limit(decision: Decision) -> float:
    configured = decision.mission.config.budget.mission_usd
    return DEFAULT_MISSION_USD if configured is None else configured


def _counted(decision: Decision, stored: Spent, configured_limit: float | None) -> float:
    with_estimates = configured_limit is not None
    fresh = [effect.cost for effect in decision.effects if isinstance(effect, Spend)]
    just_now = sum(cost.usd or 0 for cost in fresh if with_estimates or not cost.usage.subscription)
    return stored.billed + (stored.estimated if with_estimates else 0) + just_now


def _priced(agent: AgentIdentity, usage: Usage, prices: Mapping[str, Price]) -> float | None:
    price = prices.get(agent.model or "") or prices.get(agent.name)
    if price is None or not (usage.input_tokens or usage.cached_tokens or usage.output_tokens):
        return None
    cached = price.input if price.cached is None else price.cached
    total = (
        usage.input_tokens * price.input + usage.cached_tokens * cached + usage.output_tokens * price.output
    )
    return total / 1_000_000
