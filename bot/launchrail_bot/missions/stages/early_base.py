"""Runs the base's tests while the agent works, so that the checks need not wait for them.

It is none of the mission's live jobs: nothing waits for it. If it passes, it is shared like any other run.
"""

from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.events import JobFinished
from launchrail_bot.missions.model import LiveJob, Mission
from launchrail_bot.missions.runs import Outcome
from launchrail_bot.missions.stages import base_check, run_lifecycle

STEP = "baseline"


def advance(decision: Decision) -> None:
    mission = decision.mission
    if mission.code_job and not mission.code_job.stopping:
        _start(decision)
    elif not mission.jobs:
        for job in _jobs(mission):
            decision.stop_job(job)
            mission.checks.runs = [run for run in mission.checks.runs if run.job != job.id]


def finished(decision: Decision, event: JobFinished) -> None:
    for job in _jobs(decision.mission):
        if job.id == event.job:
            run_lifecycle.finished(decision, job, event)


def _start(decision: Decision) -> None:
    """Only the project's last run of a base tells whether the checks will want one, and on which platform.

    While that one is under way there is no second, as a base that fails would run for each mission.
    """
    mission, last = decision.mission, next(iter(decision.world.base_runs or ()), None)
    if not (last and last.report and last.outcome is Outcome.PASSED and last.report.tests.passed):
        return
    change = Change.of(mission, mission.branch.base)
    spec = change.on_base(change.head_specs[0])
    spec = spec.model_copy(update={"runs_on": spec.runs_on or last.report.platform})
    if not (change.run(spec) or base_check.is_fresh_run_of(decision, last, spec)):
        # Its output would mingle with the agent's.
        mission.checks.runs = [
            *mission.checks.runs,
            run_lifecycle.queue(decision, spec, spec.commit, quiet=True),
        ]
        decision.record(f"{spec.title}: queued beside the agent's turn")


def _jobs(mission: Mission) -> list[LiveJob]:
    unfinished = (run.job for run in mission.checks.runs if run.result is None and run.spec.step == STEP)
    return [LiveJob(id=job, step=STEP) for job in unfinished if mission.job(job) is None]
