"""What a mission adds to the record of each agent that wrote for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.base import Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.model import Child, Cost, Mission
from launchrail_bot.missions.runs import Outcome
from launchrail_bot.missions.states import AUTHORS_STEPS, Stage


@dataclass(frozen=True)
class Attempt:
    """One agent's part in one mission. None stands for "not known", or "not yet"."""

    agent: str
    model: str | None
    default_model: bool  # nobody named the model, so it is the one that `agent: auto` would get
    first_try: bool | None
    merged: bool
    went_well: bool | None  # merged, or green at the first try and not given up since
    won: bool | None  # a race
    usd: float  # of its own turns, and so without the reviewer's
    unpriced: bool  # some of these have no known cost
    seconds: float


def note_first_try(mission: Mission) -> None:
    """Only the first commit counts. Its runs are dropped later, so the answer is kept."""
    work, branch = mission.work, mission.branch
    first = work.head and branch.own and not (branch.past_heads or branch.by_person)
    if not first or work.first_try is not None or mission.kind == "race":
        return
    verdicts = checks.verdicts(Change.of(mission))
    if any(map(_counts_against_author, verdicts)):
        work.first_try = False
    elif all(each.acceptable and not each.doubts for each in verdicts):
        work.first_try = True


def _counts_against_author(verdict: Verdict) -> bool:
    """A broken base, a flaky test and a missing verify command say nothing about the agent."""
    if verdict.outcome is Outcome.FAILED:
        return verdict.fixable
    in_doubt = bool(verdict.doubts) or verdict.awaits_approval
    return in_doubt and verdict.outcome in (Outcome.PASSED, Outcome.INCONCLUSIVE)


def attempts(mission: Mission) -> list[Attempt]:
    """A race or a plan answers for its children. A person's pull request is no agent's change."""
    if mission.parent is not None or not mission.branch.own:
        return []
    if mission.trigger and mission.stage is Stage.ANSWERED:  # an automation that found nothing to do
        return []
    found, race = [], mission.kind == "race"
    for child in mission.family.children:
        if race and child.name != mission.family.winner:
            found += _of_candidate(mission, child)
    if mission.published_as:  # the mission that took the work to GitHub took its record too
        return found
    merged, first_try = mission.stage is Stage.MERGED, mission.work.first_try
    went_well = True if merged else _went_well(mission.stage, first_try, held=mission.hold is not None)
    return found + _by_author(mission, turns(mission), first_try, went_well, merged=merged, won=race or None)


def turns(mission: Mission) -> list[Cost]:
    """The paid steps that led to the mission's own change, oldest first."""
    family = mission.family
    parts = [each for each in family.children if mission.kind == "plan" or each.name == family.winner]
    inherited = [cost for child in parts for cost in child.spending.costs]
    return [*mission.spending.before_publishing, *inherited, *mission.spending.costs]


def _of_candidate(race: Mission, child: Child) -> list[Attempt]:
    lost, first_try = race.family.winner is not None, child.work.first_try
    stage = race.stage if race.ended else child.stage
    went_well = _went_well(Stage.CLOSED if lost else stage, first_try, held=child.hold is not None)
    won = False if lost else None
    return _by_author(race, child.spending.costs, first_try, went_well, merged=False, won=won)


def _went_well(stage: Stage, first_try: bool | None, *, held: bool) -> bool | None:
    """Of a change that is not merged."""
    if stage in (Stage.STOPPED, Stage.CLOSED) or (held and first_try is None):
        return False
    return first_try


def _by_author(
    mission: Mission,
    costs: Sequence[Cost],
    first_try: bool | None,
    went_well: bool | None,
    *,
    merged: bool,
    won: bool | None,
) -> list[Attempt]:
    """Where a person switched agents, the first try is the first one's and the outcome the last one's."""
    own = [(cost.agent, cost) for cost in costs if cost.agent and cost.step in ("plan", *AUTHORS_STEPS)]
    authors = [(name, list(steps)) for name, steps in groupby(own, key=lambda each: each[0].name)]
    found = []
    for number, (name, steps) in enumerate(authors, 1):
        first, last = number == 1, number == len(authors)
        # A turn that fails early reports no model.
        models = [agent.model for agent, _ in steps if agent.model]
        named = mission.options.model or (mission.config.agent in (None, name) and mission.config.model)
        found.append(
            Attempt(
                agent=name,
                model=models[-1] if models else None,
                default_model=not named,
                first_try=first_try if first else None,
                merged=merged and last,
                went_well=went_well if last else False,
                won=won if first else None,
                usd=sum(cost.usd or 0 for _, cost in steps),
                unpriced=any(cost.usd is None for _, cost in steps),
                seconds=sum(cost.seconds for _, cost in steps),
            )
        )
    return found
