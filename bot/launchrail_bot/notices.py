"""What happened on a forge, in Launchrail's own terms. Webhooks and polling both produce these."""

from typing import Annotated, Literal

from pydantic import Field

from launchrail_bot.missions.facts import Person
from launchrail_protocol.wire import Wire


class Repository(Wire):
    key: str  # the repository's id
    name: str  # owner/name
    installation: int
    public: bool
    url: str


class Thread(Wire):
    """An issue or pull request as it read when the command was given: the text that was authorised."""

    number: int
    title: str
    body: str
    author: str
    is_pull: bool
    open: bool = True
    comments: int | None = None
    edited: bool = False  # polling read it only after an edit, so nobody authorised this text


class ReviewPlace(Wire):
    path: str
    line: int | None
    review: int | None = None  # the review that the comment came with
    reply_to: int | None = None  # the first comment of its conversation


class NoticeBase(Wire):
    # Names the act, never the delivery, so that each is handled once: "comment:123", "review:45".
    key: str
    repository: Repository


class Commented(NoticeBase):
    kind: Literal["commented"] = "commented"
    thread: Thread
    sender: Person
    comment: int
    inline: ReviewPlace | None = None  # set for a comment on a line of the diff
    body: str
    at: float
    edited: bool = False  # polling saw it only after an edit


class Labelled(NoticeBase):
    kind: Literal["labelled"] = "labelled"
    thread: Thread
    sender: Person
    label: str
    at: float


class Reviewed(NoticeBase):
    kind: Literal["reviewed"] = "reviewed"
    thread: Thread
    sender: Person
    review: int
    requests_changes: bool
    body: str
    at: float


class ButtonPressed(NoticeBase):
    """A button on one of our checks, or Re-run."""

    kind: Literal["button"] = "button"
    sender: Person
    action: Literal["fix", "retry", "approve", "rerun"]
    commit: str
    check: str | None = None  # None: the whole suite
    external_id: str | None = None


class CiFinished(NoticeBase):
    """A check or status that is not ours."""

    kind: Literal["ci"] = "ci"
    commit: str
    name: str
    failed: bool
    check_run: int | None = None
    detail: str = ""


class BranchChanged(NoticeBase):
    """A push, or a pull request that changed. It only prompts another look."""

    kind: Literal["branch"] = "branch"
    branch: str
    head: str | None = None  # set for a push
    before: str | None = None  # where the branch was, if that is known
    forced: bool = False
    pull: int | None = None
    dequeued: bool = False  # it left the merge queue, merged or not
    approved: bool = False  # by a review


class PullUpdated(NoticeBase):
    """A pull request from one of the repository's branches may be due for `check_pull_requests`."""

    kind: Literal["pull"] = "pull"
    number: int
    branch: str


class ThreadsChanged(NoticeBase):
    """A person has resolved a conversation on a pull request, or opened one again."""

    kind: Literal["threads"] = "threads"
    pull: int


class MergeGroupChanged(NoticeBase):
    """The merge queue wants checks on a commit of its own, or no longer does."""

    kind: Literal["merge_group"] = "merge_group"
    sender: Person
    destroyed: bool
    pull: int  # the last of those that it holds
    branch: str
    commit: str
    base_branch: str
    base: str  # the commit's parent, which can be the group before it


class IssueClosed(NoticeBase):
    """Or deleted, or transferred."""

    kind: Literal["issue_closed"] = "issue_closed"
    number: int
    at: float


class DeploymentFinished(NoticeBase):
    kind: Literal["deployment"] = "deployment"
    deployment: int
    succeeded: bool
    url: str = ""


class RepositoryChanged(NoticeBase):
    """Renamed, transferred, made public or private, or newly installed."""

    kind: Literal["repository"] = "repository"


Notice = Annotated[
    Commented
    | Labelled
    | Reviewed
    | ButtonPressed
    | CiFinished
    | BranchChanged
    | PullUpdated
    | ThreadsChanged
    | MergeGroupChanged
    | IssueClosed
    | DeploymentFinished
    | RepositoryChanged,
    Field(discriminator="kind"),
]
