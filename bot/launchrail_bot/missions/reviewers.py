"""The author never reviews."""

from collections.abc import Sequence
from dataclasses import dataclass

from launchrail_bot.missions.config import ReviewConfig
from launchrail_protocol.agents import AgentIdentity, AgentOffer


@dataclass(frozen=True)
class Reviewer:
    name: str
    model: str | None
    same_agent: bool


def choose_reviewer(
    agents: Sequence[AgentOffer], authors: Sequence[AgentIdentity], wanted: ReviewConfig
) -> Reviewer | None:
    """The configured agent, else another vendor's, else another agent, else another model of an author."""
    author_names = {author.name for author in authors}
    author_vendors = {author.vendor for author in authors}
    if wanted.agent and wanted.agent not in author_names:
        # Even if no runner offers it now: the job then waits, and says which agent is missing.
        return Reviewer(wanted.agent, wanted.model, same_agent=False)
    others = [agent for agent in agents if agent.name not in author_names]
    if others:
        chosen = min(others, key=lambda agent: agent.vendor in author_vendors)
        return Reviewer(chosen.name, None, same_agent=False)
    for agent in agents:
        asked = [wanted.model] if wanted.model and wanted.agent in (None, agent.name) else []
        for model in (*asked, *agent.review_models):
            if not any(wrote_with(author, agent.name, model) for author in authors):
                return Reviewer(agent.name, model, same_agent=True)
    return None


def wrote_with(author: AgentIdentity, name: str, model: str | None) -> bool:
    if author.name != name:
        return False
    if author.model is None or model is None:
        return author.model == model
    # An alias such as "opus" is one word of the full name that the CLI reports.
    ours, theirs = author.model.lower(), model.lower()
    return ours == theirs or theirs in ours.split("-") or ours in theirs.split("-")
