"""Where the repository's own CI stands on a commit: workflow runs, other Apps' check runs, and statuses."""

from launchrail_bot.github import models
from launchrail_bot.github.checks import runs_on
from launchrail_bot.github.errors import ignoring
from launchrail_bot.github.session import Session
from launchrail_bot.missions.facts import CiCheck, CiState

PASSING = ("success", "neutral", "skipped")
# A workflow that a schedule, a comment or a deployment started names a commit too, but does not test it.
TESTING_EVENTS = ("push", "pull_request", "pull_request_target", "merge_group", "workflow_run")


class _WorkflowRun(models.Model):
    id: int
    name: str | None = None
    workflow_id: int
    event: str
    check_suite_id: int | None = None
    conclusion: str | None = None


def _state(conclusion: str | None) -> CiState:
    return "running" if conclusion in (None, "pending") else "passed" if conclusion in PASSING else "failed"


async def _workflow_runs(session: Session, commit: str) -> list[_WorkflowRun]:
    with ignoring(404):  # this server has no Actions
        listed = session.each(_WorkflowRun, "actions/runs", {"head_sha": commit}, "workflow_runs")
        return [each async for each in listed]
    return []


async def read(session: Session, commit: str) -> list[CiCheck]:
    workflows = await _workflow_runs(session, commit)
    # A workflow that ran again, as when a draft became ready, replaces its earlier run.
    # One that was skipped, as when a label is added, has tested nothing and replaces nothing.
    ordered = sorted(workflows, key=lambda each: (each.conclusion != "skipped", each.id))
    newest = {(each.workflow_id, each.event): each for each in ordered}
    counted = {each.check_suite_id: each for each in newest.values() if each.event in TESTING_EVENTS}
    workflow_of = {each.check_suite_id: (each.workflow_id, each.event) for each in workflows}
    left_out = workflow_of.keys() - counted.keys()

    states: dict[tuple[int | None, str], CiState] = {}
    last_ran: dict[object, CiState] = {}  # a job that was skipped stands where an earlier run left it
    for run in await runs_on(session, commit):
        suite = run.check_suite.id if run.check_suite else None
        job = (workflow_of.get(suite, suite), run.name)
        if run.conclusion != "skipped" or suite not in workflow_of:
            last_ran[job] = _state(run.conclusion)
        if not run.belongs_to(session.app_id) and suite not in left_out:
            states[suite, run.name] = last_ran.get(job, "passed")
    for suite, workflow in counted.items():
        # A workflow that is queued, between jobs or could not start has no job to show for it.
        state = _state(workflow.conclusion)
        if not any(key[0] == suite and each == state for key, each in states.items()):
            states[suite, workflow.name or "a workflow"] = state

    checks = [CiCheck(name=name, state=state) for (_, name), state in states.items()]
    statuses = session.each(models.Status, f"commits/{commit}/status", key="statuses")
    return checks + [CiCheck(name=each.context, state=_state(each.state)) async for each in statuses]
