"""A mission under `agent: auto` gets its agent, just before that is first needed."""

from launchrail_bot.missions import events
from launchrail_bot.missions.auto_agent import AUTO, pick
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.model import AutoChoice, Mission
from launchrail_bot.missions.stages import jobs
from launchrail_bot.missions.states import AUTHORS_STEPS


def may_choose(mission: Mission, event: events.Event) -> bool:
    """Whether the rules need the agents' scores for this event."""
    fresh = event.snapshot if isinstance(event, events.CommandGiven | events.Refreshed) else None
    typed = event.command.options.agent if isinstance(event, events.CommandGiven) else None
    configured = [mission.config.agent, fresh.config.agent if fresh else None]
    return any((typed or mission.options.agent or each) == AUTO for each in configured)


def advance(decision: Decision) -> None:
    mission, scores = decision.mission, decision.world.scores
    due = mission.kind == "plan" if mission.delegates else mission.has_work_due
    left_open = any(job.agent is None and job.step in ("plan", *AUTHORS_STEPS) for job in mission.jobs)
    if (mission.options.agent or mission.config.agent) != AUTO or not due or left_open:
        return
    if jobs.author_choice(mission).model:
        decision.record("Auto leaves the agent to the runner, because a model is named and may suit only one")
    elif not scores:
        decision.record("Auto leaves the agent to the runner, because no runner offers one yet")
    else:
        agent, why = pick(scores, mission.id)
        mission.options = mission.options.model_copy(update={"agent": agent})
        mission.auto_choice = AutoChoice(agent=agent, why=why)
        decision.record(mission.why_this_agent)
