"""Everything a mission can ask for.

The first group changes the database, in the transaction that stores the mission. The second is put into
words by `wording/messages.py`. The third goes through the outbox to the forge, and its outcome comes back as an event.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from launchrail_bot.missions.events import Event
from launchrail_bot.missions.messages import Message
from launchrail_bot.missions.model import Cost, Mission
from launchrail_protocol.fleet import Control
from launchrail_protocol.jobs import Job
from launchrail_protocol.wire import Wire


@dataclass(frozen=True)
class StartJob:
    job: Job
    prefer_runner: int | None = None
    shared_as: str | None = None  # a run that passed under this key will do instead


@dataclass(frozen=True)
class SendControl:
    job: str
    control: Control


@dataclass(frozen=True)
class Spawn:
    mission: Mission


@dataclass(frozen=True)
class SendEvent:
    mission: int
    event: Event


@dataclass(frozen=True)
class Record:
    """A line of the mission's timeline. With an actor it is part of the audit trail."""

    text: str
    actor: str | None = None


@dataclass(frozen=True)
class Spend:
    cost: Cost


@dataclass(frozen=True)
class SendEventToQueued:
    """To each mission of the project that has a job in the queue."""

    event: Event


@dataclass(frozen=True)
class Announce:
    message: Message
    thread: int | None = None  # by default the pull request, once there is one
    comment: int | None = None  # of a review, where it answers that one


@dataclass(frozen=True)
class Respond:
    message: Message
    refused: bool = False


@dataclass(frozen=True)
class Reply:
    """Goes back the way the command came."""

    text: str
    refused: bool = False


class React(Wire):
    kind: Literal["react"] = "react"
    thread: int
    comment: int | None = None
    inline: bool = False


class Say(Wire):
    kind: Literal["say"] = "say"
    thread: int
    body: str


class AnswerReview(Wire):
    kind: Literal["answer_review"] = "answer_review"
    pull: int
    comment: int
    body: str


class ShowStatus(Wire):
    kind: Literal["show_status"] = "show_status"


class ShowCheck(Wire):
    kind: Literal["show_check"] = "show_check"
    name: str
    commit: str
    stale: bool = False  # its conclusion was about another base, and goes even from an earlier head


class ShowFindings(Wire):
    """Posts the new ones as a review, and resolves the conversations of those that are fixed."""

    kind: Literal["show_findings"] = "show_findings"


class ReadThreads(Wire):
    kind: Literal["read_threads"] = "read_threads"


class OpenPull(Wire):
    kind: Literal["open_pull"] = "open_pull"


class OpenIssue(Wire):
    """For a mission that an automation started, once it needs a person."""

    kind: Literal["open_issue"] = "open_issue"


class CloseIssue(Wire):
    kind: Literal["close_issue"] = "close_issue"


class RequestReview(Wire):
    kind: Literal["request_review"] = "request_review"


class RefreshPull(Wire):
    kind: Literal["refresh_pull"] = "refresh_pull"
    retitle: bool = False  # otherwise a title that a person has edited stays


class Refresh(Wire):
    kind: Literal["refresh"] = "refresh"


class Merge(Wire):
    kind: Literal["merge"] = "merge"
    commit: str


class CallOffMerge(Wire):
    """Takes the pull request out of the merge queue, and switches its auto-merge off."""

    kind: Literal["call_off_merge"] = "call_off_merge"


class DeleteBranches(Wire):
    """Those of a merged mission and its children whose work is in the base."""

    kind: Literal["delete_branches"] = "delete_branches"


class Deploy(Wire):
    kind: Literal["deploy"] = "deploy"
    number: int


class Publish(Wire):
    """Takes a local mission's commit to the project's GitHub repository."""

    kind: Literal["publish"] = "publish"
    commit: str


ForgeEffect = Annotated[
    React
    | Say
    | AnswerReview
    | ShowStatus
    | ShowCheck
    | ShowFindings
    | ReadThreads
    | OpenPull
    | OpenIssue
    | CloseIssue
    | RequestReview
    | RefreshPull
    | Refresh
    | Merge
    | CallOffMerge
    | DeleteBranches
    | Deploy
    | Publish,
    Field(discriminator="kind"),
]
# These are worked out from the mission when they are sent, so one in the outbox stands for many.
COALESCED = (
    ShowStatus,
    ShowCheck,
    ShowFindings,
    ReadThreads,
    RefreshPull,
    Refresh,
    Merge,
    CallOffMerge,
    OpenIssue,
)

Effect = (
    StartJob
    | SendControl
    | Spawn
    | SendEvent
    | SendEventToQueued
    | Record
    | Spend
    | Announce
    | Respond
    | Reply
    | ForgeEffect
)
