"""Every way in which a simulated runner can end a job."""

from dataclasses import replace
from functools import partial

from launchrail_protocol.agents import AgentIdentity, Signal, Usage
from launchrail_protocol.jobs import CodeJob, PlanJob, ReviewJob, RunJob
from launchrail_protocol.results import (
    ChangeSummary,
    Checkpoint,
    CodeReport,
    Concern,
    ContainmentReport,
    Failure,
    FailureKind,
    Fault,
    Finding,
    JobResult,
    PlanReport,
    Problem,
    ReviewReport,
    RunReport,
    StepReport,
    Subtask,
    SuiteResults,
)

# Each kind of job reads these in its own way; one that means nothing to it is the same as "well".
CUT_SHORT = {
    "crash": FailureKind.CRASH,
    "timeout": FailureKind.TIMEOUT,
    "quota": FailureKind.QUOTA,
    "overloaded": FailureKind.MODEL_ERROR,
    "restarted": FailureKind.RUNNER_LOST,
    "shut down": FailureKind.STOPPED,
    "interrupted": FailureKind.INTERRUPTED,
}
NOT_PUSHED = {"secret": FailureKind.SECRET, "protected": FailureKind.PROTECTED_PATH}
ENDINGS = [
    *("well", "badly", "unchanged", "question", "skipped", "flaky", "with tests", "altered tests"),
    *("uncontained", "wrong commit", "lost", "no snapshot", *CUT_SHORT, *NOT_PUSHED),
]
QUOTA_SECONDS = 3600


def result_of(world, job, ending, usd, *, stopping):
    if ending == "lost":
        kind = FailureKind.STOPPED if stopping else FailureKind.RUNNER_LOST
        return JobResult(failure=Failure(kind=kind, message="Its runner stopped answering."))
    name = None if isinstance(job, RunJob) else job.agent.name or "author"
    agent = name and AgentIdentity(name=name, vendor=name, model=job.agent.model)
    # A check may finish before it hears of a stop. A stopped author is never granted its push.
    kind = FailureKind.STOPPED if stopping and isinstance(job, CodeJob) else CUT_SHORT.get(ending)
    report = None
    if isinstance(job, CodeJob):
        agent = agent if job.kind == "code" or (job.merge and ending == "badly") else None
        report, kind = _code(world, job, ending, agent, kind)
    elif kind is None:
        report = {RunJob: partial(_verify, world), ReviewJob: _review, PlanJob: _plan}[type(job)](job, ending)
    retry_at = world.now + QUOTA_SECONDS if kind in (FailureKind.QUOTA, FailureKind.MODEL_ERROR) else None
    return JobResult(
        report=report,
        failure=kind and Failure(kind=kind, message="It went wrong.", retry_at=retry_at),
        agent=agent,
        usage=agent and Usage(usd=usd),
        containment=ContainmentReport(level="sandbox", mechanism="", boundary=ending != "uncontained"),
    )


def _code(world, job, ending, agent, cut_short):
    said = {"question": Signal.QUESTION, "badly": Signal.TEST_FAILED}.get(ending, Signal.COMPLETE)
    signal = said if agent and not cut_short else None
    commit = job.start
    if job.merge or (agent and ending != "unchanged"):
        commit = world.commit(job.start, job.parent, *job.merge, by=agent and agent.name)
    if job.replace and job.parent == job.base and job.built_on:  # only the change is carried over
        history = world.commits[job.parent].ancestors | {commit}
        world.commits[commit] = replace(world.commits[commit], ancestors=history)
    remote, exposed = world.branches.get(job.branch), world.exposure(job.mission, commit)

    def report(kind=None, **more):
        location = job.branch if kind == "result" else f"kept/{commit[:7]}"
        diverted = {"location": commit, "exposed": exposed} if exposed and kind != "bundle" else {}
        checkpoint = kind and Checkpoint(kind=kind, commit=commit, **{"location": location, **diverted})
        return CodeReport(signal=signal, summary="I did it." if signal else "", checkpoint=checkpoint, **more)

    salvage = "salvage" if commit != job.parent else None
    if cut_short or signal is Signal.QUESTION:
        return report(salvage), cut_short
    if ending == "no snapshot":
        return report(), FailureKind.SNAPSHOT
    if ending in NOT_PUSHED and salvage and commit != job.approved_commit:
        return report("bundle"), NOT_PUSHED[ending]
    if commit == (job.branch_head or job.base):
        return report(), None
    if exposed:
        return report("result"), None
    if remote != job.branch_head:
        return report(salvage, remote_head=remote), FailureKind.BRANCH_MOVED
    world.branches[job.branch] = commit
    world.conflicts &= world.base not in world.commits[commit].ancestors
    return report("result", only_merged=bool(job.merge) and not agent and job.start == job.parent), None


def _verify(world, job, ending):
    shared = world.commits[job.spec.commit].ancestors & world.commits[job.spec.base].ancestors
    outcome = {"badly": "failed", "flaky": "flaky", "skipped": "skipped"}.get(ending, "passed")
    tests, faults = _tests(job.spec, ending), []
    problems = [
        Problem(kind="test", name=name, message="9 != 10") for name in (tests.failed if tests else [])
    ]
    if job.spec.faults:
        found = "unnoticed" if ending == "badly" else "noticed"
        faults = [Fault(kind="mutant", path="shop.py", line=1, description="+ became -", outcome=found)]
    altered = [Concern(path="test_shop.py", detail="")] if ending == "altered tests" else []
    return RunReport(
        commit="f" * 40 if ending == "wrong commit" else job.spec.commit,
        platform=job.spec.runs_on or "linux",
        source="configured" if job.recipe.verify else "detected",
        steps=[StepReport(name="tests", command="test", outcome=outcome, problems=problems, tests=tests)],
        faults=faults,
        merged_into=job.spec.merge_into[-1] if job.spec.merge_into else None,
        change=ChangeSummary(
            merge_base=max(shared, default=job.spec.base),
            test_files=["test_shop.py"] if ending == "with tests" else [],
            concerns=altered,
        ),
    )


def _tests(spec, ending):
    """Only a change "with tests" has results, and then the base has `test_total` and the change adds one."""
    if spec.step == "verify" and ending != "with tests":
        return None
    if spec.step in ("baseline", "old tests"):
        fails = ending == "badly" and spec.step == "old tests"
        return SuiteResults(failed=["test_total"]) if fails else SuiteResults(passed=["test_total"])
    if ending == "badly":
        return SuiteResults(passed=["test_total"], failed=["test_discount"])
    return SuiteResults(passed=["test_total", "test_discount"])


def _review(job, ending):
    findings = [Finding(path="shop.py", severity="blocking", message="Wrong.")] if ending == "badly" else []
    return ReviewReport(commit="f" * 40 if ending == "wrong commit" else job.commit, findings=findings)


def _plan(job, ending):
    after = ["nothing"] if ending == "badly" else ["a"] if ending == "with tests" else []
    return PlanReport(
        subtasks=[Subtask(id="a", instruction="A"), Subtask(id="b", instruction="B", after=after)]
    )
