"""The same task, several agents; evidence picks the winner."""

from itertools import permutations

from launchrail_bot.missions import rival_tests
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.model import Child
from launchrail_bot.missions.ranking import passed, ranked
from launchrail_bot.missions.runs import DUE
from launchrail_bot.missions.stages import children, ending, run_lifecycle
from launchrail_bot.missions.states import Reason, Stage


def advance(decision: Decision) -> None:
    mission = decision.mission
    decision.go_to(Stage.DELEGATING)
    for child in mission.family.children:
        if not child.spawned:
            options = mission.options.model_copy(update={"agent": child.name})
            children.spawn(decision, child, "candidate", mission.request, options)
    if any(child.busy for child in mission.family.children) or _cross_examine(decision):
        return
    best = ranked(mission)[0]
    if passed(mission, best):
        choose(decision, best)
    elif all(child.stage is Stage.FINISHED and child.work.head is None for child in mission.family.children):
        choose(decision, best)  # all agree that nothing needs to change
    else:
        decision.hold(Reason.NO_WINNER)


def _cross_examine(decision: Decision) -> bool:
    """True while it is under way. A run that crashes only leaves its tests out of the count."""
    race = decision.mission
    finalists = [child for child in race.family.children if passed(race, child)]
    for subject, author in permutations(finalists, 2):
        if spec := rival_tests.spec_for(race, subject, author):
            run = rival_tests.run_of(race, spec)
            if run is None or run.outcome in DUE:
                run_lifecycle.start(decision, spec, spec.commit)
    return bool(race.jobs)


def choose(decision: Decision, candidate: Child) -> None:
    """Takes over the candidate's commit with its evidence. The others keep their branches."""
    mission = decision.mission
    # Where the race has run the same thing itself, that is the newer word.
    own = {(run.head, run.spec) for run in mission.checks.runs}
    runs = [
        *mission.checks.runs,
        *(run for run in candidate.runs if run.result and (run.head, run.spec) not in own),
    ]
    mission.checks.runs = [run.model_copy(update={"told_author": True}) for run in runs]
    # The race's own runs ran the candidates' code too.
    uncontained = mission.work.uncontained or candidate.work.uncontained
    mission.work = candidate.work.model_copy(
        deep=True, update={"head": mission.work.head, "uncontained": uncontained}
    )
    if not mission.family.assembled:
        mission.snapshot = mission.snapshot.with_commands(candidate.config_commit, candidate.recipe)
    # Measured from an older base, what the candidate merged in would count as its own change and tests.
    mission.branch.base = candidate.base or mission.branch.base
    mission.pending.to_adopt = candidate.work.head
    mission.family.winner, mission.family.assembled = candidate.name, True
    mission.options = mission.options.model_copy(update={"agent": candidate.name})
    mission.conversation.session = mission.conversation.runner = None
    for note in mission.conversation.notes:
        # What came after the candidate had finished becomes a follow-up.
        note.handled = note.source != "person" or note.text in candidate.heard
        if not note.handled:
            note.taken_at = None
    decision.record(f"Chose the candidate {candidate.name}")
    ending.stop_children(decision)
