"""A mission from a backup catches up with what it did after that backup was made."""

from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.events import Restored
from launchrail_bot.missions.stages import branch, ending, jobs, merging
from launchrail_bot.missions.states import Stage
from launchrail_protocol.agents import AgentIdentity

NUMBERS_USED_SINCE = 1000  # a runner may still hold a job whose id the backup does not know


def restored(decision: Decision, event: Restored) -> None:
    mission, pull = decision.mission, event.pull
    mission.counter += NUMBERS_USED_SINCE
    known = (None, mission.work.head, mission.branch_head)
    moved = event.known_head == mission.work.head and event.head not in known
    over = event.ended or (Stage.CLOSED if pull and pull.state != "open" else None)
    if moved or over:
        # These runs have ended on the forge, and their checks there must stay as they are.
        mission.checks.runs = [run for run in mission.checks.runs if run.result]
        decision.stop_jobs()
    if moved and event.head and mission.work.head is None:
        _adopt(decision, event.head)
    if pull and mission.pull is None:
        mission.pull, mission.branch.shown_in_pull = pull, mission.work.head
        decision.record(f"Found pull request #{pull.number}, which was opened after the backup")
    if over and not mission.ended:
        ending.stop(decision, over)  # before the merge below, which then deploys nothing a second time
    if pull and pull.state == "merged":
        merging.merged(decision, pull.merge_commit or pull.head, pull.head)
    elif mission.work.head and not (over or mission.ended):
        decision.refresh(first=True)


def _adopt(decision: Decision, head: str) -> None:
    """The first commit was pushed since, so the work that led to it is done."""
    mission, offers = decision.mission, decision.world.agents
    choice = jobs.author_choice(mission)
    # The backup does not know who wrote it. Whoever would have must not review it.
    names = [child.name for child in mission.family.children] if mission.kind == "race" else [choice.name]
    vendors = {each.name: each.vendor for each in offers}
    for name in filter(None, [each or next(iter(vendors), None) for each in names]):
        if all(author.name != name for author in mission.work.authors):
            author = AgentIdentity(name=name, vendor=vendors.get(name, name), model=choice.model)
            mission.work.authors.append(author)
    mission.pending.pushed()
    mission.pending.turn = False
    mission.family.assembled |= mission.delegates
    ending.stop_children(decision)
    if not mission.winding_up:
        decision.release()
    branch.move_head(decision, head, by_person=False)
