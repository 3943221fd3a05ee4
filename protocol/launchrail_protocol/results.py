"""What a runner reports when a job ends."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from launchrail_protocol.agents import AgentIdentity, Signal, Usage
from launchrail_protocol.wire import Commit, Platform, Wire

QUARANTINE = "refs/launchrail/"  # GitHub starts workflows for branches and tags, and for no other ref
MAX_LISTED_FILES = 3000  # in one report
AT = " at "  # joins a blocked host and its private address
UNREACHABLE = " unreachable"  # follows a host that was allowed, and could not be reached
MAX_LEFT_OUT = 50
MAX_NAMED_TESTS = 50_000  # of one step; past that, only its exit code counts
NOT_BUILT = "The tests could not be built"  # the name of a compiler's error that keeps them all from running


class FailureKind(StrEnum):
    """Why a job could not do its step. A failing test is a report, not a failure."""

    AUTH = "auth"
    QUOTA = "quota"
    MODEL_ERROR = "model_error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    SILENCE = "silence"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_DISK = "out_of_disk"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    RUNNER_LOST = "runner_lost"
    SETUP = "setup"
    UNSUPPORTED = "unsupported"  # changes to submodules, Git LFS content
    SNAPSHOT = "snapshot"
    SECRET = "secret"
    PROTECTED_PATH = "protected_path"
    CONFLICT = "conflict"
    BRANCH_MOVED = "branch_moved"
    PUSH_REFUSED = "push_refused"
    BAD_REPLY = "bad_reply"
    TOO_LARGE = "too_large"


MAY_PASS = (FailureKind.QUOTA, FailureKind.MODEL_ERROR)  # these can carry a `retry_at`


class Failure(Wire):
    kind: FailureKind
    message: str
    output: str = ""
    retry_at: float | None = None  # when a quota resets or an outage may be over, in Unix time


class JobFailed(Exception):
    """Raised anywhere in a runner to end the job with a named failure."""

    def __init__(self, kind: FailureKind, message: str, output: str = "") -> None:
        super().__init__(message)
        self.failure = Failure(kind=kind, message=message, output=output)

    @staticmethod
    def of(failure: Failure) -> "JobFailed":
        error = JobFailed(failure.kind, failure.message)
        error.failure = failure
        return error


class ContainmentReport(Wire):
    """`sandbox` is bubblewrap, `process` a Job Object or a subreaper."""

    level: Literal["sandbox", "process"]
    mechanism: str
    gaps: list[str] = []
    boundary: bool  # whether a job is kept from Launchrail's own files


class Problem(Wire):
    """A failing test, type error or other diagnostic, taken from a command's output."""

    kind: Literal["test", "type", "other"]
    name: str
    message: str = ""
    path: str | None = None  # relative to the repository, with forward slashes
    line: int | None = None
    raised_in_source: bool = False  # and not in a test or a library


class Checkpoint(Wire):
    kind: Literal["result", "salvage", "bundle"]
    commit: Commit
    location: str  # a branch; for a bundle an artifact name; in quarantine the commit
    exposed: list[str] = []  # what CI would have let it reach, where the bot put it in quarantine for that
    built_on: Commit | None = None  # where the branch, or else the base, was when this work began

    @property
    def ref(self) -> str:
        return (QUARANTINE if self.exposed else "refs/heads/") + self.location


class CodeReport(Wire):
    kind: Literal["code"] = "code"
    signal: Signal | None = None  # None: no turn ended normally
    title: str = ""
    summary: str = ""
    description: str = ""  # of the whole change, where the agent gave one beside its reply
    problems: list[Problem] = []
    session: str | None = None
    checkpoint: Checkpoint | None = None  # None: nothing differs from the parent
    merged: list[Commit] = []  # commits that the runner brought in beyond the job's `merge`
    only_merged: bool = False  # the result is what git's merge gives, with no conflict and no other edit
    remote_head: Commit | None = None  # with BRANCH_MOVED
    remote_base: Commit | None = None  # with BRANCH_MOVED, where a force-push rewrote the base instead
    files: list[str] = []  # changed against the base
    left_out: dict[str, str] = {}  # what is not in the change, with the reason
    side_work: Checkpoint | None = None  # the agent's stashes and branches, beside a result


class Concern(Wire):
    """A change to how the checks are run."""

    kind: str = "configuration"
    path: str
    detail: str


class ChangeSummary(Wire):
    merge_base: Commit | None = None
    files: list[str] = []
    added_lines: int = 0
    removed_lines: int = 0
    test_files: list[str] = []  # those whose tests, fixtures or test settings it adds, changes or removes
    base_has_tests: bool = False
    concerns: list[Concern] = []


class SuiteResults(Wire):
    """Each test of one step, by a name that is the same in every checkout. A name is in one list only."""

    passed: list[str] = []
    failed: list[str] = []
    skipped: list[str] = []
    flaky: list[str] = []  # failed in one of two runs
    # What could not be imported or built, as the start of its tests' names. "" stands for all of them.
    unloaded: list[str] = []

    @property
    def names(self) -> list[str]:
        return [*self.passed, *self.failed, *self.skipped, *self.flaky]

    @classmethod
    def joined(cls, parts: Iterable[Self | None]) -> Self:
        known = [part for part in parts if part]
        return cls.model_construct(
            None, **{key: [name for part in known for name in getattr(part, key)] for key in cls.model_fields}
        )


class Artifact(Wire):
    """A file that a step wrote, and the bot keeps."""

    path: str
    size: int
    checksum: str = Field(pattern="^[0-9a-f]{64}$")
    image: bool


class StepReport(Wire):
    name: str
    command: str
    outcome: Literal["passed", "failed", "flaky", "skipped"]
    exit_code: int | None = None
    seconds: float = 0
    output: str = ""  # a bounded excerpt, of failing runs only
    problems: list[Problem] = []  # a failed test's has the test's name
    tests: SuiteResults | None = None  # None: no test runner reported, so there is only the exit code
    artifacts: list[Artifact] = []
    artifacts_left_out: int = 0


class Fault(Wire):
    """A deliberate fault in a changed line, and what the tests made of it."""

    kind: Literal["mutant", "branch"]  # `branch` makes a whole branch crash, to see whether a test gets there
    path: str
    line: int
    description: str
    outcome: Literal["noticed", "unnoticed", "hung", "not built", "not tried"]
    noticed_by: list[str] = []
    by_crash: bool = False  # the code broke down by itself, which takes no assertion
    whole_suite: bool = False  # else only the change's own tests ran

    @property
    def noticed(self) -> bool:
        return self.outcome in ("noticed", "hung")


class RunReport(Wire):
    kind: Literal["run"] = "run"
    commit: Commit
    platform: Platform
    source: str  # "configured", or what the commands were detected from
    notes: list[str] = []  # how the checkout or its tools differed from what the repository asks for
    setup: StepReport | None = None
    steps: list[StepReport] = []
    change: ChangeSummary = ChangeSummary()
    lacking: list[str] = []  # dependencies and helpers that tests from another commit could not find
    own_tests: list[str] = []  # files or names: the changed tests, if no others depend on their files
    old_tests_pass: bool = False  # as the base has them; otherwise that takes a run of its own
    old_tests: list[str] = []  # files or names: all that such a run needs, if that is known
    merged_into: str | None = None  # the tree that the spec's `merge_into` gave
    other_commands: bool = False  # would be detected in that tree
    conflicts: list[str] = []  # with that tree; nothing was run
    faults: list[Fault] = []
    mutable_lines: int = 0  # changed lines that could hold a fault
    comment_readers: list[str] = []  # tests that fail once the change's comments are taken out
    failing_alone: list[str] = []  # tests that fail with no fault, once the rest of the suite is left out

    @property
    def all_steps(self) -> list[StepReport]:
        return [self.setup, *self.steps] if self.setup else self.steps

    @cached_property
    def tests(self) -> SuiteResults:
        return SuiteResults.joined(step.tests for step in self.steps)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("tests", None)  # the copy may have other steps
        return copy

    @property
    def failed_steps(self) -> list[StepReport]:
        return [step for step in self.all_steps if step.outcome == "failed"]

    @property
    def failed_setup(self) -> StepReport | None:
        return self.setup if self.setup and self.setup.outcome == "failed" else None


class NewFile(Wire):
    path: str
    content: str


class Suggestion(Wire):
    """Replaces the lines from `start_line` to the finding's own."""

    start_line: int
    text: str


class Finding(Wire):
    id: str | None = None  # of an earlier finding that still holds
    path: str
    line: int | None = None
    severity: Literal["blocking", "advisory"]
    message: str
    test: NewFile | None = None  # the reviewer says that it fails
    suggestion: Suggestion | None = None


class ReviewReport(Wire):
    """Exists only for a valid verdict on the whole diff, or on all that follows a reviewed commit."""

    kind: Literal["review"] = "review"
    commit: Commit
    findings: list[Finding]
    since: Commit | None = None  # that commit


class Subtask(Wire):
    id: str
    instruction: str
    paths: list[str] = []
    after: list[str] = []


class PlanReport(Wire):
    kind: Literal["plan"] = "plan"
    subtasks: list[Subtask]


class AnswerReport(Wire):
    kind: Literal["answer"] = "answer"
    text: str


Report = Annotated[
    CodeReport | RunReport | ReviewReport | PlanReport | AnswerReport, Field(discriminator="kind")
]


class JobResult(Wire):
    """A failed code job still has a report, for its checkpoint."""

    report: Report | None = None
    failure: Failure | None = None
    agent: AgentIdentity | None = None
    usage: Usage | None = None
    containment: ContainmentReport | None = None
    blocked_hosts: list[str] = []


def image_type(data: bytes) -> str | None:
    """Only of formats that can hold no script."""
    starts = {
        "png": rb"\x89PNG\r\n",
        "jpeg": rb"\xff\xd8\xff",
        "gif": rb"GIF8[79]a",
        "webp": rb"(?s)RIFF....WEBP",
    }
    return next((f"image/{name}" for name, start in starts.items() if re.match(start, data)), None)


def checksum(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()
