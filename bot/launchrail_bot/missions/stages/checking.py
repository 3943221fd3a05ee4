"""The checks of the head commit, stage by stage. What fails goes back to the author, or holds."""

from itertools import groupby, zip_longest

from launchrail_bot.missions import checks
from launchrail_bot.missions.checks import CHECKS
from launchrail_bot.missions.checks.base import Check, Verdict
from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import DUE, UNFINISHED, Outcome, Run
from launchrail_bot.missions.stages import jobs, run_lifecycle
from launchrail_bot.missions.states import Reason
from launchrail_protocol.agents import Signal
from launchrail_protocol.results import FailureKind

MAX_ADVICE = 50
GAVE_UP = (Signal.TEST_FAILED, Signal.TYPE_ERROR)


def advance(decision: Decision) -> bool:
    """Starts the runs that are due. False once nothing stands between the commit and its delivery."""
    mission = decision.mission
    if mission.approval("red_checks", mission.work.head):
        return False
    if mission.work.head is None or mission.kind == "subtask":
        return _holds_for_giving_up(decision)
    only = mission.checks.only  # those are then the whole answer, so a red one is no reason to hold
    wanted = [check for check in CHECKS if not only or check.name in only]
    stages = [list(group) for _, group in groupby(wanted, key=lambda check: check.stage)]
    for group, later in zip_longest(stages, stages[1:]):
        if _run(decision, group):
            if later and (only or _commit_will_stand(mission, group)):
                _start_due(decision, later)
            return True
        if not only and _act_on_verdicts(decision, group):
            return True
    return False


def _commit_will_stand(mission: Mission, group: list[Check]) -> bool:
    """Nothing that these checks have yet to find can send it back, so no turn that is paid now is wasted."""
    change = Change.of(mission)
    verdicts = (check.judge(change) for check in group)
    return not any(_may_advise(mission, check.name) for check in group) and not any(
        verdict.may_fail or verdict.holds_draft for verdict in verdicts
    )


def _start_due(decision: Decision, group: list[Check]) -> None:
    change = Change.of(decision.mission)
    for spec in dict.fromkeys(spec for check in group for spec in check.wants(change)):
        if decision.mission.hold is None and change.outcome(spec) in DUE:
            run_lifecycle.start(decision, spec, change.commit)


def _run(decision: Decision, group: list[Check]) -> bool:
    """True while a run is under way, or cannot start."""
    mission = decision.mission
    change = Change.of(mission)
    wanted = {spec: check for check in group for spec in check.wants(change)}
    unfinished = {spec: check for spec, check in wanted.items() if change.outcome(spec) in UNFINISHED}
    for spec, check in unfinished.items():
        if mission.hold is None and change.outcome(spec) in DUE:
            run_lifecycle.start(decision, spec, change.commit)
        if mission.hold is None:
            decision.go_to(check.stage)
    return bool(unfinished)


def _act_on_verdicts(decision: Decision, group: list[Check]) -> bool:
    change = Change.of(decision.mission)
    verdicts = [check.judge(change) for check in group]
    if failed := [verdict for verdict in verdicts if verdict.outcome is Outcome.FAILED]:
        _fix_or_hold(decision, failed[0])
        if decision.mission.hold is None:
            _advise(decision, verdicts)  # in the same turn
    elif crashed := [verdict for verdict in verdicts if _crash_matters(verdict)]:
        _run_again_or_hold(decision, crashed[0])
    elif _advise(decision, verdicts):
        decision.mission.rounds.total += 1
        decision.mission.pending.turn = True
    elif short := [verdict for verdict in verdicts if verdict.holds_draft and verdict.awaits_approval]:
        check = short[0].check
        said = short[0].advice and decision.mission.work.answers.get(check.name)
        answer = f"The author's answer:\n\n{said}" if said else ""
        decision.hold(Reason.CHECK_REQUIRED, check.detail(short[0]), step=check.name, output=answer)
    else:
        return all(verdict.outcome is Outcome.SKIPPED for verdict in verdicts) and _holds_for_giving_up(
            decision
        )
    return True


def _fix_or_hold(decision: Decision, verdict: Verdict) -> None:
    mission, check = decision.mission, verdict.check
    used = mission.rounds.by_check.get(check.name, 0)
    # Not a person's commit unasked, and not a failure that the author saw and left as it is.
    is_news = not mission.hands_off and any(not run.told_author for run in verdict.failures)
    if verdict.hold is Reason.BASE_BROKEN and mission.rounds.fix_base:
        mission.rounds.fix_base, mission.pending.turn = False, True
    elif not (verdict.fixable and is_news and used < check.fix_rounds(mission.config)):
        has_answered = used or mission.work.signal is Signal.NEED_HELP
        answer = f"The author's last answer:\n\n{mission.last_reply}" if has_answered else ""
        decision.hold(verdict.hold, check.detail(verdict), step=check.name, output=answer)
    elif decision.spend_round(f"fixing the failed {check.name}", step=check.name):
        mission.rounds.by_check[check.name], mission.pending.turn = used + 1, True
        decision.record(f"Round {mission.rounds.total}: fixing the failed {check.name}")


def _advise(decision: Decision, verdicts: list[Verdict]) -> bool:
    """The author hears each check's advice once, and then the draft opens whatever it made of it."""
    mission, work, told = decision.mission, decision.mission.work, False
    for verdict in verdicts:
        name, heard = verdict.check.name, work.advised.get(verdict.check.name, [])
        if not (news := [each for each in verdict.advice[:MAX_ADVICE] if each not in heard]):
            continue
        work.advised[name] = [*heard, *news][-2 * MAX_ADVICE :]
        if _may_advise(mission, name):
            mission.rounds.by_check[f"{name} advice"], told = 1, True
            decision.tell_agent(verdict.check.advise(verdict), advice_of=name)
            decision.record(f"Asked the author about what {name} found")
    return told


def _may_advise(mission: Mission, name: str) -> bool:
    has_rounds = mission.config.fix_rounds and mission.rounds.total < mission.config.auto_rounds
    unasked = mission.hands_off or mission.place  # not their commit, or only the base was merged in
    return bool(has_rounds) and not (unasked or f"{name} advice" in mission.rounds.by_check)


def _crash_matters(verdict: Verdict) -> bool:
    crash = verdict.crash
    excused = verdict.check.optional and not verdict.holds_draft
    return crash is not None and (not excused or crash.failure_kind is FailureKind.RUNNER_LOST)


def _run_again_or_hold(decision: Decision, verdict: Verdict) -> None:
    name, crash = verdict.check.name, verdict.crash
    assert crash and crash.failure
    if crash.failure_kind is not FailureKind.RUNNER_LOST:
        jobs.hold_for(decision, crash.failure, name)
    elif decision.spend_round(f"running {name} again after its runner was lost"):
        run_lifecycle.forget_crashes(decision.mission)
        advance(decision)


def _holds_for_giving_up(decision: Decision) -> bool:
    """The agent says that tests fail, and there is no evidence to say otherwise."""
    mission = decision.mission
    if mission.work.signal not in GAVE_UP or mission.branch.by_person:
        return False
    decision.hold(
        Reason.AGENT_GAVE_UP, mission.last_reply, step=CHECKS[0].name if mission.work.head else "code"
    )
    return True


def failures(mission: Mission) -> list[tuple[Verdict, Run]]:
    return [(verdict, run) for verdict in checks.verdicts(Change.of(mission)) for run in verdict.failures]


def tell_author_of_failures(decision: Decision) -> None:
    """Whatever starts a turn, the author learns what is wrong with the commit that it builds on."""
    for verdict, run in failures(decision.mission):
        if not run.told_author:
            decision.mission.checks.update(run, told_author=True)
            decision.tell_agent(verdict.check.feedback(verdict, run))


def ask_for_fix(mission: Mission) -> bool:
    """A person wants the author to look at the failures again. False if there are none."""
    found = failures(mission)
    for _, run in found:
        mission.checks.update(run, told_author=False)
    mission.pending.turn |= bool(found)
    return bool(found)


def run_again(decision: Decision, names: list[str]) -> None:
    """Drops the finished runs of these checks. No other mission's earlier run will take their place."""
    mission = decision.mission
    verdicts = [verdict for verdict in checks.verdicts(Change.of(mission)) if verdict.check.name in names]
    stale = [run for verdict in verdicts for run in verdict.runs if run.result]
    mission.checks.runs = [run for run in mission.checks.runs if run not in stale]
    mission.checks.asked_at = decision.world.now
