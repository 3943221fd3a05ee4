"""Where each finding of a review stands, once Launchrail has run the reviewer's tests."""

from dataclasses import dataclass, field
from typing import Literal

from launchrail_bot.missions.checks.change import Change
from launchrail_bot.missions.checks.comparison import own_name
from launchrail_bot.missions.runs import Reproduced, Run
from launchrail_protocol.jobs import RunSpec
from launchrail_protocol.results import Finding, NewFile, Problem, RunReport

State = Literal["open", "Reproduced", "Not reproduced", "fixed", "set aside"]


@dataclass(frozen=True)
class FindingStatus:
    finding: Finding
    state: State
    failures: list[Problem] = field(default_factory=list)  # of its test
    set_aside_by: str = ""

    @property
    def blocks(self) -> bool:
        return self.state == "Reproduced" or (self.state == "open" and self.finding.severity == "blocking")


def specs(change: Change) -> list[RunSpec]:
    tests = [each.test for each in _findings(change, change.run(change.for_review)) if each.test]
    return [_spec(change, test) for test in dict.fromkeys(tests)]


def statuses(change: Change) -> list[FindingStatus]:
    left_out = dismissed(change)
    return [each for each in _all_statuses(change) if each not in left_out]


def dismissed(change: Change) -> list[FindingStatus]:
    """Those that would count, had a maintainer not resolved their conversations since the review."""
    review = change.run(change.for_review)
    found = _all_statuses(change) if review and review.dismissed else []
    counting = [each for each in found if each.state not in ("fixed", "set aside")]
    return [each for each in counting if review and each.finding.id in review.dismissed]


def _all_statuses(change: Change) -> list[FindingStatus]:
    review = change.run(change.for_review)
    found = [_status(change, finding, review) for finding in _findings(change, review)] if review else []
    still_open = {each.finding.id for each in found if each.state != "fixed"}
    return [each for each in found if each.state != "fixed" or each.finding.id not in still_open]


def _findings(change: Change, review: Run | None) -> list[Finding]:
    """The review's own, and earlier ones that were reproduced, whatever it says of those."""
    if not (review and review.review):
        return []
    tests = [each.test for each in review.findings]
    return [*review.findings, *(each.finding for each in change.reproduced if each.finding.test not in tests)]


def _spec(change: Change, test: NewFile) -> RunSpec:
    return change.head_specs[0].model_copy(
        update={"step": "finding", "extra_test": test, "only": (test.path,)}
    )


def _status(change: Change, finding: Finding, review: Run) -> FindingStatus:
    report = change.report(_spec(change, finding.test)) if finding.test else None
    if finding.test is None or report is None:
        return FindingStatus(finding, "open")
    failures = _failures(report, finding.test, change.report(change.head_specs[0]))
    earlier = next((each for each in change.reproduced if each.finding.test == finding.test), None)
    if earlier is None:
        return FindingStatus(finding, "Reproduced" if failures else "Not reproduced", failures)
    if _passes(report, earlier):
        return FindingStatus(finding, "fixed")
    # The commit that the person approved keeps its red check.
    if earlier.set_aside_by and earlier.set_aside_at < review.ran_at:
        return FindingStatus(finding, "set aside", set_aside_by=earlier.set_aside_by)
    return FindingStatus(finding, "Reproduced", failures)


def _failures(report: RunReport, test: NewFile, without_it: RunReport | None) -> list[Problem]:
    """A test that does not load, or that a linter refuses, has not failed."""
    steps = [step for step in report.steps if step.outcome == "failed"]
    if any(step.tests for run in (report, without_it) if run for step in run.steps):
        failed = set(report.tests.failed)
        return [
            problem
            for step in steps
            for problem in step.problems
            if problem.name in failed
            and (
                problem.name.startswith(test.path)
                or problem.path == test.path
                or own_name(problem.name) in test.content
            )
        ]
    # Here the exit code is all there is.
    ran = [step for step in steps if all(problem.kind == "test" for problem in step.problems)]
    return [Problem(kind="other", name=step.name, message=step.output[-1000:]) for step in ran]


def _passes(report: RunReport, earlier: Reproduced) -> bool:
    """To be skipped, or no longer run, is not to pass."""
    passed_steps = [step.name for step in report.steps if step.outcome == "passed" and not step.tests]
    return set(earlier.failed) <= {*report.tests.passed, *passed_steps}
