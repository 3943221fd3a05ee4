"""The same task, several agents; evidence picks the winner."""

from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.dossier import rulebook_of
from launchrail_bot.missions.model import Child, Reason, Stage
from launchrail_bot.missions.ranking import passed, ranked
from launchrail_bot.missions.stages import children, ending
from launchrail_bot.missions.wording import holds


def advance(decision: Decision) -> None:
    mission = decision.mission
    mission.stage = Stage.DELEGATING
    for child in mission.children:
        if not child.spawned:
            options = mission.options.model_copy(update={"agent": child.name})
            children.spawn(decision, child, "candidate", mission.request, options)
    if any(child.busy for child in mission.children):
        return
    best = ranked(mission)[0]
    if passed(mission, best):
        choose(decision, best)
    elif all(child.stage is Stage.FINISHED and child.work.head is None for child in mission.children):
        choose(decision, best)  # all agree that nothing needs to change
    else:
        decision.hold(Reason.NO_WINNER, "\n".join(map(_setback, mission.children)))


def _setback(candidate: Child) -> str:
    """A candidate posts no comment of its own, so this is where its question or failure is heard."""
    if hold := candidate.hold:
        return f"{candidate.name}: {holds.headline(hold)}. {' '.join(hold.detail.split())}".strip()
    if candidate.stage is not Stage.FINISHED:
        return f"{candidate.name}: {candidate.stage}."
    if candidate.work.head is None:
        return f"{candidate.name}: it changed nothing. {' '.join(candidate.work.summary.split())}".strip()
    return f"{candidate.name}: {holds.HEADLINES[Reason.CHECK_REQUIRED]}."


def choose(decision: Decision, candidate: Child) -> None:
    """Takes over the candidate's commit with its evidence. The others keep their branches."""
    mission = decision.mission
    # The race's own evidence stays, so that its checks can be completed. It goes last, as the newer word.
    known = {each.job for each in mission.work.evidence}
    finished = [each for each in candidate.work.evidence if each.result and each.job not in known]
    evidence = [*(each.model_copy(deep=True) for each in finished), *mission.work.evidence]
    for each in evidence:
        each.handed_over = True
    mission.work = candidate.work.model_copy(
        deep=True, update={"head": mission.work.head, "evidence": evidence}
    )
    if not mission.assembled:
        mission.rulebook = rulebook_of(mission, candidate)
    # Measured from an older base, what the candidate merged in would count as its own change and tests.
    mission.base = candidate.base or mission.base
    mission.to_adopt, mission.winner, mission.assembled = candidate.work.head, candidate.name, True
    mission.options = mission.options.model_copy(update={"agent": candidate.name})
    mission.session = mission.runner = None
    for note in mission.notes:
        # What came after the candidate had finished becomes a follow-up.
        note.handled = note.source != "person" or note.text in candidate.heard
        if not note.handled:
            note.taken_at = None
    decision.record(f"Chose the candidate {candidate.name}")
    ending.stop_children(decision)
