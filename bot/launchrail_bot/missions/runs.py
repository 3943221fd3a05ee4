"""A run is one job on behalf of a check. Runs are the only evidence, and are stored beside their mission."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from launchrail_protocol.jobs import RunSpec
from launchrail_protocol.results import (
    UNREACHABLE,
    Failure,
    FailureKind,
    Finding,
    JobResult,
    ReviewReport,
    RunReport,
)
from launchrail_protocol.wire import Commit, Wire


class Outcome(StrEnum):
    """Of a run or of a check. Among several platforms, the first in this order speaks for them all."""

    RUNNING = "running"
    ABSENT = "not run"
    CANCELLED = "cancelled"
    CRASHED = "could not run"
    FAILED = "failed"
    FLAKY = "flaky"
    INCONCLUSIVE = "inconclusive"
    PASSED = "passed"
    SKIPPED = "skipped"


MERGE_STEP = "merge"  # of every job for the merge train
SHARED_SECONDS = 86_400  # what a commit depends on keeps changing
DUE = (Outcome.ABSENT, Outcome.CANCELLED)
UNFINISHED = (*DUE, Outcome.RUNNING)
RED = (Outcome.FAILED, Outcome.CRASHED)
NEUTRAL = (Outcome.FLAKY, Outcome.INCONCLUSIVE, Outcome.SKIPPED)


def first_of(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=list(Outcome).index)


class ReviewSpec(Wire):
    """An agent reviews the change. A review is paid for, so it outlives a new configuration."""

    kind: Literal["review"] = "review"
    step: str
    commit: Commit
    base: Commit

    @property
    def title(self) -> str:
        return f"{self.step.capitalize()} on {self.commit[:7]}"


Spec = Annotated[RunSpec | ReviewSpec, Field(discriminator="kind")]


class Reproduced(Wire):
    """A finding whose test has failed. That test is run on every later commit."""

    finding: Finding
    failed: list[str]
    set_aside_by: str = ""  # a person who approved a commit in spite of it
    set_aside_at: float = 0


class Run(Wire):
    job: str
    head: Commit  # the commit whose checks asked for it
    spec: Spec
    result: JobResult | None = None  # None while its job is live
    ran_at: float = 0
    key: str | None = None  # by which other missions may find its result
    opening: bool = False  # of the base, before any agent has run
    told_author: bool = False  # of its failure
    same_agent: bool = False  # a review by another model of an author's own CLI
    carried_from: str | None = None  # a review of this commit, which the base was then merged into cleanly
    resolution_of: str | None = None  # it saw only how this reviewed commit's conflict was resolved
    focus: str = ""  # of a review
    dismissed: dict[str, str] = {}  # findings that do not count in a review, and on whose word
    proved: bool = False  # by the rules of 0.1.0, which kept no result for each test
    fixed: list[Finding] = []  # earlier commits' findings that a review no longer has

    @property
    def report(self) -> RunReport | None:
        report = self.result.report if self.result else None
        return report if isinstance(report, RunReport) else None

    @property
    def offline(self) -> bool:
        """Its set-up failed, and a host could not be reached."""
        hosts = self.result.blocked_hosts if self.result else []
        return bool(self.report and self.report.failed_setup) and any(
            it.endswith(UNREACHABLE) for it in hosts
        )

    @property
    def tells_of_the_base(self) -> bool:
        """Whether the commands work there. A run for a fork, which has no key, serves nobody else."""
        if self.report is None:
            return self.result is None and self.spec.step == "baseline" and self.head == self.spec.commit
        return self.spec.step == "baseline" and bool(self.key) and not self.for_train

    @property
    def for_train(self) -> bool:
        return isinstance(self.spec, RunSpec) and bool(self.spec.merge_into)

    @property
    def review(self) -> ReviewReport | None:
        report = self.result.report if self.result else None
        return report if isinstance(report, ReviewReport) else None

    @property
    def findings(self) -> list[Finding]:
        return self.review.findings if self.review else []

    @property
    def failure(self) -> Failure | None:
        return self.result.failure if self.result else None

    @property
    def failure_kind(self) -> FailureKind | None:
        return self.failure.kind if self.failure else None

    @property
    def outcome(self) -> Outcome:
        if self.result is None:
            return Outcome.RUNNING
        if self.failure_kind:
            return Outcome.CANCELLED if self.failure_kind is FailureKind.STOPPED else Outcome.CRASHED
        if self.report is None:
            blocked = any(finding.severity == "blocking" for finding in self.findings)
            return Outcome.FAILED if blocked else Outcome.PASSED
        if self.report.failed_steps:
            return Outcome.FAILED
        outcomes = {step.outcome for step in self.report.steps}
        if "flaky" in outcomes:
            return Outcome.FLAKY
        return Outcome.PASSED if "passed" in outcomes else Outcome.SKIPPED


class SeenVerdict(Wire):
    """A check's verdict as a person saw it when they approved it."""

    name: str
    outcome: Outcome
    cause: str
    advice: list[str]

    def is_like(self, other: "SeenVerdict") -> bool:
        return (self.name, self.outcome, self.cause) == (other.name, other.outcome, other.cause)

    def covers(self, other: "SeenVerdict") -> bool:
        """Whoever saw this one has seen all that the other says."""
        return self.is_like(other) and set(other.advice) <= set(self.advice)
