"""Commands that run checks again. They never start the author."""

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.commands import Verb
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.events import CommandGiven
from launchrail_bot.missions.handlers import resuming
from launchrail_bot.missions.handlers.registry import handles
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import RED
from launchrail_bot.missions.stages import checking


@handles(Verb.VERIFY, Verb.REVIEW)
def recheck(decision: Decision, event: CommandGiven) -> bool:
    mission, hold, only = decision.mission, decision.mission.hold, decision.mission.checks.only
    names = checks.asked_by(event.command)
    if not resuming.can_resume(mission) or mission.work.head is None or mission.code_job:
        return False
    if (hold and not hold.judges_commit) or (mission.pending.checkpoint and not only):
        return False
    head = event.pull.head if event.pull and not mission.branch.own else mission.work.head
    if event.commit not in (None, head):
        return False
    if mission.ended and not only and (mission.has_work_due or mission.pull is None):
        return False
    # Asking for a check must not set a stopped mission going again, which could end in a merge.
    if only or mission.ended:
        mission.checks.only = [*([] if mission.ended else only), *names]
    elif _earlier_stage_is_red(mission, names):
        return False
    resuming.resume(decision, event)
    checking.run_again(decision, names)
    mission.checks.unwanted = [name for name in mission.checks.unwanted if name not in names]
    if event.command.focus:
        _focus_review(decision, event.command.focus)
    mission.lapse("checks", "red_checks")
    mission.branch.shown_in_pull = None
    return True


def _focus_review(decision: Decision, focus: str) -> None:
    """A review that is under way has not heard of it, so that starts again."""
    mission, change = decision.mission, Change.of(decision.mission)
    mission.checks.focus = focus
    if (run := change.run(change.for_review)) and (job := mission.job(run.job)):
        mission.checks.runs.remove(run)
        decision.stop_job(job)


def _earlier_stage_is_red(mission: Mission, names: list[str]) -> bool:
    verdicts = checks.verdicts(Change.of(mission))
    first = next(verdict for verdict in verdicts if verdict.check.name in names)
    earlier = [each for each in verdicts[: verdicts.index(first)] if each.check.stage != first.check.stage]
    return any(verdict.outcome in RED for verdict in earlier)
