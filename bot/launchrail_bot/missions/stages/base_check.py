"""Before an agent is paid: do the commands that were only detected work on the base at all?

The base is run first only where the project's last run of it failed, or there has been none. If it passes, it
serves as the checks' own run of the base.
"""

from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.decision import Decision
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.runs import SHARED_SECONDS, Outcome, Run
from launchrail_bot.missions.stages import jobs, run_lifecycle
from launchrail_bot.missions.states import Reason
from launchrail_protocol.jobs import RunSpec
from launchrail_protocol.results import FailureKind, RunReport

WAIT_SECONDS = 2  # between looks at another mission's run
NAMED_PROBLEMS = 3


def is_about_to_begin(mission: Mission) -> bool:
    begun = mission.work.head or mission.conversation.runner is not None or mission.family.begun
    due = mission.pending
    busy = (
        due.checkpoint or due.to_merge or due.takeover or any(job.step != "baseline" for job in mission.jobs)
    )
    is_own_work = mission.parent is None and mission.branch.own and not mission.checks.only
    return is_own_work and not (begun or busy)


def advance(decision: Decision) -> bool:
    """True while the agent must wait."""
    mission, known = decision.mission, decision.world.base_runs
    if known is None or not (is_about_to_begin(mission) and (mission.pending.turn or mission.delegates)):
        return False
    # An automation may be there to repair the base, and nobody is waiting to answer a hold.
    if mission.config.verify is not None or mission.origin == "automation":
        return False
    change = Change.of(mission, mission.branch.base)
    spec = change.on_base(change.head_specs[0])
    own = next((run for run in mission.checks.runs if run.opening and _is_of(decision, run, spec)), None)
    if mission.checks.base_failed or mission.open_notes:  # a person has had their say
        if (
            own
            and own.report
            and own.outcome is Outcome.FAILED
            and not (own.told_author or mission.delegates)
        ):
            mission.checks.update(own, told_author=True)
            decision.tell_agent(_for_the_agent(own.report))
        return False
    if own and own.outcome is not Outcome.CANCELLED:
        return own.result is None or _holds(decision, own)
    last = next((run for run in known if not (run.report and run.report.source == "configured")), None)
    if last and not (last.outcome is Outcome.FAILED or (last.opening and last.result is None)):
        return False
    if last and last.result is None and _is_of(decision, last, spec):
        decision.wake_in(WAIT_SECONDS)
    else:
        run_lifecycle.start(decision, spec, spec.commit)
        mission.checks.update(mission.checks.runs[-1], opening=True)
    return True


def _is_of(decision: Decision, run: Run, spec: RunSpec) -> bool:
    """On whichever platform it ran."""
    platform = run.spec.runs_on if isinstance(run.spec, RunSpec) else None
    return run.key == run_lifecycle.key_of(decision.mission, spec.model_copy(update={"runs_on": platform}))


def is_fresh_run_of(decision: Decision, run: Run, spec: RunSpec) -> bool:
    return _is_of(decision, run, spec) and decision.world.now - run.ran_at < SHARED_SECONDS


def _holds(decision: Decision, run: Run) -> bool:
    mission, report, failure = decision.mission, run.report, run.failure
    setup = report.failed_setup if report else None
    if setup or (failure and failure.kind is FailureKind.SETUP):
        # The author's job would only run into the same. A retry runs it again.
        mission.checks.runs = [each for each in mission.checks.runs if each != run]
        if setup and report:
            said = "\n".join([f"{setup.command} exited with {setup.exit_code}.", *report.notes])
            decision.hold(FailureKind.SETUP, said, step="code", output=setup.output)
        elif failure:
            jobs.hold_for(decision, failure, "code")
        return True
    if report is None:
        return False
    # Under the key by which the checks will ask for it.
    spec = run.spec.model_copy(update={"runs_on": report.platform})
    assert isinstance(spec, RunSpec)
    mission.checks.update(run, spec=spec, key=run_lifecycle.key_of(mission, spec))
    if report.failed_steps:
        mission.checks.base_failed = True
        decision.hold(Reason.BASE_FAILS, _detail(mission, report), output=report.failed_steps[0].output)
    return bool(report.failed_steps)


def _detail(mission: Mission, report: RunReport) -> str:
    rows = [f"No agent has run. On {mission.branch.base_name}, with the commands {report.source}:"]
    for step in report.failed_steps:
        names = ", ".join(problem.name for problem in step.problems[:NAMED_PROBLEMS])
        rows.append(f"{step.command} failed" + (f": {names}" if names else "."))
    fix = "If a command is wrong, name the right one under `verify` in .github/agent.yml, and retry."
    return "\n".join([*rows, *report.notes, fix])


def _for_the_agent(report: RunReport) -> str:
    failures = "\n\n".join(f"`{step.command}`:\n\n{step.output}" for step in report.failed_steps)
    return f"These commands already fail before your change, and verify needs them to pass.\n\n{failures}"
