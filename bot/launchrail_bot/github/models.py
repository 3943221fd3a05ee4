"""The few fields that Launchrail reads of GitHub's objects, alike in REST replies and webhooks."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AliasPath, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from launchrail_bot import notices
from launchrail_bot.missions import facts
from launchrail_protocol.text import storable
from launchrail_protocol.wire import Commit


def _seconds(value: object) -> object:
    return datetime.fromisoformat(value).timestamp() if isinstance(value, str) else value


Time = Annotated[float, BeforeValidator(_seconds)]
Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)]


class Model(BaseModel):
    model_config = ConfigDict(extra="ignore", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {name: data[name] for name in cls.model_fields if data.get(name) is not None}
        return data


class Identified(Model):
    id: int


class Named(Model):
    name: str


class Sha(Model):
    sha: Commit


class User(Model):
    login: str
    id: int = 0
    type: str = "User"

    @property
    def is_bot(self) -> bool:
        return self.type == "Bot" or self.login.endswith("[bot]")


GHOST = User.model_construct(login="ghost")  # GitHub's name for a deleted account


class Repo(Model):
    id: int
    full_name: str
    private: bool = True
    visibility: str | None = None
    default_branch: str = ""
    html_url: str = ""
    archived: bool = False
    pushed_at: Time = 0
    allow_squash_merge: bool = True
    allow_merge_commit: bool = True
    allow_rebase_merge: bool = True

    def repository(self, installation: int) -> notices.Repository:
        return notices.Repository(
            key=str(self.id),
            name=self.full_name,
            installation=installation,
            public=not self.private and self.visibility != "internal",
            url=self.html_url,
        )


class Installation(Model):
    id: int
    account: User | None = None
    permissions: dict[str, str] = {}
    suspended_at: Time | None = None


class Discussed(Model):
    """What issues and pull requests have in common."""

    number: int
    title: Text = ""
    body: Text = ""
    user: User = GHOST
    state: str = "open"
    comments: int | None = None
    updated_at: Time | None = None
    pull_request: Model | None = None  # set where a pull request is read as an issue

    def thread(self) -> notices.Thread:
        return notices.Thread(
            number=self.number,
            title=self.title,
            body=self.body,
            author=self.user.login,
            is_pull=isinstance(self, PullRequest) or self.pull_request is not None,
            open=self.state == "open",
            comments=self.comments,
        )


class Issue(Discussed):
    repository_url: str = ""
    body_html: Text = ""
    closed_at: Time | None = None


class Home(Identified):
    pushed_at: Time = 0  # to any of its branches


class Side(Model):
    ref: str
    sha: Commit
    repo: Home | None = None  # None: the fork was deleted


class PullRequest(Discussed):
    node_id: str = ""
    html_url: str = ""
    head: Side
    base: Side
    draft: bool = False
    labels: list[Named] = []
    auto_merge: Model | None = None
    merged_at: Time | None = None
    mergeable: bool | None = None
    mergeable_state: str = ""
    merge_commit_sha: str = ""

    def pull(self) -> facts.Pull:
        merged = self.merged_at is not None
        state: Literal["open", "closed", "merged"] = (
            "merged" if merged else "open" if self.state == "open" else "closed"
        )
        return facts.Pull(
            number=self.number,
            url=self.html_url,
            head=self.head.sha,
            branch=self.head.ref,
            base_branch=self.base.ref,
            base=self.base.sha,
            fork=not (self.head.repo and self.base.repo and self.head.repo.id == self.base.repo.id),
            state=state,
            draft=self.draft,
            conflicts=None if self.mergeable is None else not self.mergeable,
            behind=self.mergeable_state == "behind",
            # Before the merge this field names a trial merge.
            merge_commit=(self.merge_commit_sha or None) if merged else None,
        )


class Comment(Model):
    """On a thread, or on a line of a diff."""

    id: int
    user: User = GHOST
    body: Text = ""
    body_html: Text = ""
    created_at: Time
    updated_at: Time = 0
    issue_url: str = ""
    pull_request_url: str = ""
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
    pull_request_review_id: int | None = None
    in_reply_to_id: int | None = None

    @property
    def thread_number(self) -> int:
        return int((self.issue_url or self.pull_request_url).rpartition("/")[2])


class Review(Model):
    id: int
    user: User = GHOST
    body: Text = ""
    state: str
    submitted_at: Time | None = None  # None: still a draft

    @property
    def requests_changes(self) -> bool:
        return self.state.lower() == "changes_requested"

    @property
    def approves(self) -> bool:
        return self.state.lower() == "approved"


class CheckOutput(Model):
    title: Text = ""
    summary: Text = ""
    text: Text = ""


class CheckRun(Model):
    id: int
    name: str
    head_sha: Commit
    external_id: str = ""
    conclusion: str | None = None
    app: Identified | None = None
    check_suite: Identified | None = None
    output: CheckOutput | None = None

    def belongs_to(self, app_id: int) -> bool:
        return self.app is not None and self.app.id == app_id


class Status(Model):
    id: int
    context: str
    state: str
    description: Text = ""


class Deployment(Model):
    id: int
    payload: Any = None
    creator: User = GHOST


class DeploymentStatus(Model):
    id: int
    state: str
    environment_url: str = ""
    log_url: str = ""
    target_url: str = ""


class RequiredChecks(Model):
    contexts: list[str] = []
    enforcement_level: str = ""


class Protection(Model):
    required_status_checks: RequiredChecks | None = None


class BranchDetail(Model):
    name: str
    commit: Sha
    tree: str = Field("", validation_alias=AliasPath("commit", "commit", "tree", "sha"))
    protected: bool = False
    protection: Protection | None = None


class ChangedFile(Model):
    filename: str
    previous_filename: str = ""
    patch: str = ""  # absent for a binary or very large file


def paths_of(files: list[ChangedFile]) -> list[str]:
    return [path for file in files for path in (file.filename, file.previous_filename) if path]


class Comparison(Model):
    merge_base_commit: Sha
    ahead_by: int
    files: list[ChangedFile] = []


@dataclass(slots=True)  # a tree can have a hundred thousand
class TreeEntry:
    path: str
    type: str
    mode: str
    sha: str


class Tree(Model):
    tree: list[TreeEntry]
    truncated: bool = False
