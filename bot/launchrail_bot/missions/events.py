"""Everything that can happen to a mission."""

from dataclasses import dataclass, field
from typing import Literal

from launchrail_bot.missions.commands import Command
from launchrail_bot.missions.config import ConfigSnapshot
from launchrail_bot.missions.facts import BranchState, CiCheck, Person, Pull, ReviewComment
from launchrail_bot.missions.model import Child
from launchrail_bot.missions.states import EndStage
from launchrail_protocol.jobs import Job
from launchrail_protocol.recipe import Recipe
from launchrail_protocol.results import JobResult


@dataclass(frozen=True)
class Opened:
    pass


@dataclass(frozen=True)
class CommandGiven:
    """From someone whose write access has been checked."""

    command: Command
    by: Person
    at: float
    thread: int | None = None
    commit: str | None = None  # the commit they were looking at, where that is known
    offer: str | None = None  # the id of the offer that they took
    snapshot: ConfigSnapshot | None = None
    pull: Pull | None = None
    ci: list[CiCheck] | None = None  # on the pull request's head
    base: str | None = None  # the commit of the branch that `--base` names
    review_comments: list[ReviewComment] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    answers: str = ""  # to questions on the thread, which the text may refer to
    thread_text: tuple[str, list[str]] | None = None  # as it is now, and whose comments are withheld
    outsider_text: bool = False  # what it brings includes something from a person without write access


@dataclass(frozen=True)
class JobStarted:
    job: str
    runner: str


@dataclass(frozen=True)
class JobWaits:
    job: str
    why: str


@dataclass(frozen=True)
class ControlTaken:
    job: str
    number: int


@dataclass(frozen=True)
class JobFinished:
    job: str
    result: JobResult
    runner: int | None = None
    ran_at: float | None = None  # where it is the result of another mission's run


@dataclass(frozen=True)
class LateResult:
    """From an attempt that no longer counts. Its cost and its salvage still do."""

    job: Job
    result: JobResult
    runner: int | None = None


@dataclass(frozen=True)
class BranchChanged:
    """The branch, its base or its pull request may have changed."""

    dequeued: bool = False


@dataclass(frozen=True)
class PullUpdated:
    """The repository wants these checks on the pull request as it now is."""

    pull: Pull
    snapshot: ConfigSnapshot
    checks: list[str]


@dataclass(frozen=True)
class ThreadsChanged:
    """A conversation on the pull request was resolved, or opened again."""


@dataclass(frozen=True)
class ThreadsRead:
    dismissed: dict[str, str]  # by a finding's conversation, who resolved it
    known_head: str | None  # the mission's head just before the forge was asked


@dataclass(frozen=True)
class Refreshed:
    known_head: str | None  # the mission's head just before the forge was asked
    branch: BranchState
    removed: str | None = None  # the newest commit in the branch that a force-push took off the base
    # For a mission that is about to start: the configuration as it is now, or why that cannot be used.
    snapshot: ConfigSnapshot | None = None
    bad_config: str | None = None


@dataclass(frozen=True)
class CiReported:
    commit: str
    name: str
    failed: bool
    excerpt: str = ""
    ci: list[CiCheck] | None = None  # all of it, where it was read afresh


@dataclass(frozen=True)
class PullApproved:
    """By a review on the forge. That grants nothing here, but its rules may have waited for it."""


@dataclass(frozen=True)
class ThreadClosed:
    pass


@dataclass(frozen=True)
class ThreadGone:
    """Its issue was deleted, or transferred to another repository."""

    number: int


@dataclass(frozen=True)
class GroupDestroyed:
    """The merge queue has merged or dropped the group that the mission verifies."""


@dataclass(frozen=True)
class RepositoryGone:
    """Its repository was deleted, archived, or removed from the App."""


@dataclass(frozen=True)
class Restored:
    """The mission comes from a backup. This is what the forge shows now."""

    known_head: str | None  # the mission's head just before the forge was asked
    head: str | None
    pull: Pull | None = None  # its branch's newest, in any state
    ended: EndStage | None = None  # how it has ended since


@dataclass(frozen=True)
class BudgetSpent:
    """Another mission has used up a budget that this one may share."""


@dataclass(frozen=True)
class PullOpened:
    pull: Pull
    commit: str | None  # the one that its text describes


@dataclass(frozen=True)
class IssueOpened:
    number: int


@dataclass(frozen=True)
class DraftExposed:
    """The draft was not opened: since the push, CI has come to offer its commit something of value."""

    commit: str
    exposed: list[str]


@dataclass(frozen=True)
class Published:
    mission: int | None  # the one that took a local commit to GitHub; None where it was no longer approved


@dataclass(frozen=True)
class MergeTried:
    commit: str
    state: Literal["ready", "merged", "queued", "waiting", "refused", "moved", "conflict", "outdated"]
    merge_commit: str | None = None
    detail: str = ""
    ci: list[CiCheck] | None = None  # where it was read
    base: tuple[str, str] | None = None  # its commit and tree, unless the forge's own queue does the merging
    commands: tuple[str, Recipe] | None = None  # the default branch's, with its commit


@dataclass(frozen=True)
class LineChanged:
    dropped: str | None = None  # a head that has left the line, and was not merged


@dataclass(frozen=True)
class BranchesDeleted:
    gone: list[str]
    kept: dict[str, str]  # with the reason


@dataclass(frozen=True)
class DeployWaits:
    number: int
    running: list[str]


@dataclass(frozen=True)
class DeployBlocked:
    number: int
    failed: list[str]


@dataclass(frozen=True)
class DeployStarted:
    number: int
    id: int


@dataclass(frozen=True)
class DeployFinished:
    id: int
    succeeded: bool
    url: str = ""


@dataclass(frozen=True)
class Refused:
    """The forge refused an effect for good."""

    effect: str
    message: str
    deployment: int | None = None


@dataclass(frozen=True)
class RulesRead:
    required: list[str]  # those of our checks that the base branch's rules require


@dataclass(frozen=True)
class ChildChanged:
    child: Child


@dataclass(frozen=True)
class BlockerEnded:
    mission: int


@dataclass(frozen=True)
class TimerFired:
    pass


Event = (
    Opened
    | CommandGiven
    | JobStarted
    | JobWaits
    | ControlTaken
    | JobFinished
    | LateResult
    | BranchChanged
    | PullUpdated
    | ThreadsChanged
    | ThreadsRead
    | Refreshed
    | CiReported
    | PullApproved
    | ThreadClosed
    | ThreadGone
    | GroupDestroyed
    | RepositoryGone
    | Restored
    | BudgetSpent
    | PullOpened
    | IssueOpened
    | DraftExposed
    | Published
    | MergeTried
    | LineChanged
    | BranchesDeleted
    | DeployWaits
    | DeployBlocked
    | DeployStarted
    | DeployFinished
    | Refused
    | RulesRead
    | ChildChanged
    | BlockerEnded
    | TimerFired
)
# These only note progress. Nothing can become due because of them.
PROGRESS = (JobStarted, JobWaits, ControlTaken)
