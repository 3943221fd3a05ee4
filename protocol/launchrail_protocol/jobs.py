"""A job is one step of a mission, complete enough to run on any runner."""

from collections.abc import Callable
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from launchrail_protocol.agents import Profile
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.results import NewFile
from launchrail_protocol.wire import Commit, Platform, Weight, Wire


class ProjectRef(Wire):
    id: int
    name: str
    public: bool = False
    url: str = ""  # relative submodule addresses start here


class Identity(Wire):
    name: str
    email: str


class Message(Wire):
    """Something the agent is told: an answer, steering, a failure to fix."""

    author: str
    text: str


class Brief(Wire):
    """The work. A resumed session needs only `messages`; a fresh one gets everything."""

    task: str
    context: str = ""
    images: list[str] = []  # artifact names
    history: list[Message] = []
    messages: list[Message] = []


class AgentChoice(Wire):
    name: str | None = None  # None: the runner's first agent
    model: str | None = None
    profile: Profile | None = None


class JobBase(Wire):
    id: str
    mission: int
    project: ProjectRef
    base_branch: str
    default_branch: str = ""
    base: Commit  # the change is measured from its merge base with this commit
    config_commit: Commit  # on the default branch; commands are detected here
    recipe: Recipe
    timeout: float
    weight: Weight
    tags: list[str] = []
    fork: bool = False  # its code is a stranger's: it gets no secret, and writes no shared cache


def with_github(patterns: list[str]) -> list[str]:
    """Adds `.github/**`. The last match wins, so only patterns that name that folder may come after it."""
    naming = [pattern for pattern in patterns if pattern.casefold().lstrip("!/").startswith(".github")]
    others = [pattern for pattern in patterns if pattern not in naming]
    return others + (naming if naming[:1] == [".github/**"] else [".github/**", *naming])


class CodeJob(JobBase):
    """Makes one commit on `parent` and `merge`, and pushes it to `branch`.

    `code` always runs the agent. `integrate` runs it only if the merge conflicts.
    """

    kind: Literal["code", "integrate"] = "code"
    agent: AgentChoice
    brief: Brief
    session: str | None = None
    start: Commit  # whose files the worktree starts with: `parent`, or a checkpoint on top of it
    start_bundle: str | None = None  # the artifact that holds `start`, where it was never pushed
    built_on: Commit | None = None  # of the checkpoint: only what it changed since then is carried over
    parent: Commit
    merge: list[Commit] = []
    branch: str
    branch_head: Commit | None  # where the bot believes the branch is; None if it does not exist yet
    replace: bool = False  # the branch may leave its old commits behind, as when a race switches winners
    subject: str
    co_authors: list[Identity] = []
    protected_paths: Annotated[list[str], AfterValidator(with_github), Field(validate_default=True)] = []
    approved_commit: Commit | None = None  # its protected files may be pushed as they are
    pull_template: str = ""  # for the agent to fill in


class FaultPlan(Wire):
    steps: tuple[str, ...]  # those that run tests
    suite_seconds: float  # how long they took
    suite_size: int


class RunSpec(Wire):
    """All that could change the result of running a repository's steps, apart from the recipe."""

    kind: Literal["run"] = "run"
    step: str  # what people see it called
    commit: Commit  # is checked out
    tests_from: Commit | None = None  # its tests, fixtures and test settings replace the checkout's
    merge_into: tuple[Commit, ...] = ()  # merged in order, these stand for `base`, and the change goes on top
    extra_test: NewFile | None = None  # is laid over the checkout
    only: tuple[str, ...] = ()  # the tests that matter, by name or file; a tool that cannot choose runs all
    faults: FaultPlan | None = None  # the tests then run once for each deliberate fault
    base: Commit
    config_commit: Commit
    platform: Platform | None = None  # runs the steps that name it; None, those that name none
    runs_on: Platform | None = None

    @property
    def tests_old_code(self) -> bool:
        """The change's tests run on the base's code."""
        return self.tests_from is not None and self.commit == self.base

    @property
    def head(self) -> Commit:
        """The change is measured from `base` to here."""
        return self.tests_from if self.tests_from and self.tests_old_code else self.commit

    @property
    def title(self) -> str:
        return self.title_with(lambda commit: commit[:7])

    def title_with(self, label: Callable[[str], str]) -> str:
        """`label` says what to call a commit."""
        tests = f" with the tests of {label(self.tests_from)}" if self.tests_from else ""
        merged = f" into {label(self.merge_into[-1])}" if self.merge_into and self.commit != self.base else ""
        extra = f" with {self.extra_test.path}" if self.extra_test else ""
        return f"{self.step.capitalize()} on {label(self.commit)}{tests}{extra}{merged}"


class RunJob(JobBase):
    """The one way in which checks run a repository's commands."""

    kind: Literal["run"] = "run"
    spec: RunSpec
    quiet: bool = False  # it writes nothing to the mission's log
    end_after: float | None = None  # seconds, after which a step is ended and counts as failed


class OpenFinding(Wire):
    id: str
    path: str
    message: str


class ReviewJob(JobBase):
    """An agent reads the diff, and tries the change in a throw-away copy."""

    kind: Literal["review"] = "review"
    agent: AgentChoice
    brief: Brief
    commit: Commit
    focus: str = ""  # what a person asked it to look at
    open_findings: list[OpenFinding] = []
    dismissed_findings: list[OpenFinding] = []
    last_reviewed: tuple[Commit, Commit] | None = None  # a commit and its base; only what follows it is new
    resolution_of: tuple[Commit, Commit] | None = None  # only how `commit` resolves these two is new
    may_run: bool = False  # else the reviewer only reads, as it must with a fork's code


class PlanJob(JobBase):
    kind: Literal["plan"] = "plan"
    agent: AgentChoice
    brief: Brief


class AnswerJob(JobBase):
    """A read-only agent answers a question about `commit`."""

    kind: Literal["answer"] = "answer"
    agent: AgentChoice
    brief: Brief
    commit: Commit


AgentJob = CodeJob | ReviewJob | PlanJob | AnswerJob
Job = Annotated[RunJob | AgentJob, Field(discriminator="kind")]
JOB_KINDS = ["code", "integrate", "run", "review", "plan", "answer"]
BOUNDARY = "security boundary"  # the tag that only a runner's containment can earn
