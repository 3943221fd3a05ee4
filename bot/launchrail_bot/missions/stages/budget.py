"""Money and agent time. No turn starts beyond a budget, but one that is running gets to finish."""

from collections.abc import Mapping

from launchrail_bot.missions.config import DEFAULT_MISSION_USD
from launchrail_bot.missions.decision import Decision, Price, Spent
from launchrail_bot.missions.effects import SendEventToQueued, Spend
from launchrail_bot.missions.events import BudgetSpent
from launchrail_bot.missions.model import Cost
from launchrail_bot.missions.states import Reason
from launchrail_protocol.agents import AgentIdentity, Usage
from launchrail_protocol.durations import DAY
from launchrail_protocol.results import JobResult


def charge(decision: Decision, step: str, result: JobResult, started_at: float | None) -> None:
    if result.agent is None:
        return
    mission, now, usage = decision.mission, decision.world.now, result.usage or Usage()
    usd = usage.usd if usage.usd is not None else _priced(result.agent, usage, decision.world.prices)
    # No agent works past its time limit, however late the result reaches us.
    seconds = min(now - (started_at or now), mission.options.timeout or mission.config.timeout)
    cost = Cost(step=step, agent=result.agent, usage=usage, usd=usd, seconds=seconds)
    mission.spending.costs.append(cost)
    decision.emit(Spend(cost))
    if _over_mission_budget(decision) or _over_daily_budget(decision):
        decision.emit(SendEventToQueued(BudgetSpent()))


def allows_turn(decision: Decision) -> bool:
    """Holds the mission where it does not."""
    if detail := _over_mission_budget(decision):
        decision.hold(Reason.BUDGET, detail)
        return False
    if decision.mission.spending.extended_usd is None and (detail := _over_daily_budget(decision)):
        decision.hold(Reason.BUDGET, detail, until=(decision.world.now // DAY + 1) * DAY)
        return False
    return True


def withdraw_queued_turns(decision: Decision) -> None:
    """Such a turn is due again at once, and the mission then holds for its budget."""
    mission = decision.mission
    bound_by_the_day = mission.spending.extended_usd is None
    if _over_mission_budget(decision) or (bound_by_the_day and _over_daily_budget(decision)):
        for job in mission.jobs:
            if job.runner is None and job.step in ("code", "review", "plan", "answer"):
                decision.stop_job(job)


def extend(decision: Decision) -> None:
    """Grants one more mission budget, whatever the day's total."""
    mission = decision.mission
    spent = _counted(decision, decision.world.spent_by_family, mission.config.budget.mission_usd)
    mission.spending.extended_usd = spent + (mission.config.budget.mission_limit or DEFAULT_MISSION_USD)
    mission.spending.extended_seconds = _uncounted_seconds(decision) + mission.config.budget.mission_time


def _over_mission_budget(decision: Decision) -> str | None:
    mission, world = decision.mission, decision.world
    limits = mission.config.budget
    spent = _counted(decision, world.spent_by_family, limits.mission_usd)
    limit = mission.spending.extended_usd or limits.mission_limit
    if spent >= limit:
        return f"This mission has spent ${spent:.2f} of its ${limit:.2f}."
    seconds = _uncounted_seconds(decision)
    allowed = max(
        limits.mission_time,
        mission.spending.extended_seconds,
        (world.parent or mission).spending.extended_seconds,
    )
    if seconds >= allowed:
        return (
            f"This mission has used {seconds / 60:.0f} of its {allowed / 60:.0f} minutes of agent time, "
            "which bounds steps that have an unknown cost or run on a subscription."
        )
    return None


def _over_daily_budget(decision: Decision) -> str | None:
    limits = decision.mission.config.budget
    today, daily = _counted(decision, decision.world.spent_today, limits.daily_usd), limits.daily_limit
    if today < daily:
        return None
    return f"This repository has spent ${today:.2f} of its ${daily:.2f} today. It goes on at midnight UTC."


def _uncounted_seconds(decision: Decision) -> float:
    """The time of the family's steps that its budget in dollars does not count."""
    mission, parent = decision.mission, decision.world.parent
    costs = mission.all_costs
    if parent:
        siblings = [child for child in parent.family.children if child.id != mission.id]
        costs += parent.spending.costs + [cost for child in siblings for cost in child.spending.costs]
    exempt = mission.config.budget.mission_usd is None
    return sum(cost.seconds for cost in costs if cost.usd is None or (exempt and cost.usage.subscription))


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
