"""What the rules know about the world outside. A forge reports these; nothing here reads them."""

from typing import Literal

from launchrail_protocol.wire import Commit, Wire

Permission = Literal["none", "read", "write", "admin"]
WRITERS = ("write", "admin")


class Person(Wire):
    login: str
    email: str | None = None  # for the co-author line
    bot: bool = False
    operator: bool = False  # signed in to the API rather than to the forge
    team: str | None = None  # one under `approvers` that they were in when they approved


class Project(Wire):
    id: int
    forge: Literal["github", "local"]
    key: str  # GitHub's repository id, or a path; it survives a rename
    name: str
    installation: int | None = None
    public: bool = False
    url: str = ""


class Trigger(Wire):
    """The automation that started a mission."""

    automation: str
    cause: str  # such as "on its schedule"


class Pull(Wire):
    number: int
    url: str
    head: Commit
    branch: str
    base_branch: str
    base: Commit
    fork: bool
    state: Literal["open", "closed", "merged"]
    draft: bool
    conflicts: bool | None = None  # None while the forge is still working it out
    behind: bool = False  # and the rules want it up to date
    merge_commit: Commit | None = None

    @property
    def may_need_base(self) -> bool:
        return self.state == "open" and (self.conflicts is not False or self.behind)


class ReviewComment(Wire):
    id: int
    path: str
    line: int | None
    text: str


class BranchState(Wire):
    """A mission's branch as the forge has it now."""

    head: Commit | None  # None: no such branch
    base: Commit | None
    state: Literal["open", "closed", "merged"] = "open"
    base_branch: str | None = None  # its pull request's, or the one that took the place of a deleted base
    old_base_head: Commit | None = None  # the last commit of a base that was merged and deleted
    conflicts: bool | None = False
    merge_commit: Commit | None = None


CiState = Literal["running", "failed", "passed"]


class CiCheck(Wire):
    """A job, workflow or status of the repository's own CI."""

    name: str
    state: CiState


class Annotation(Wire):
    path: str
    line: int
    level: Literal["notice", "warning", "failure"]
    title: str
    message: str
    on_base: bool = False  # the line is counted in the file as it was


class Button(Wire):
    action: Literal["fix", "retry", "approve"]
    label: str
    description: str


Conclusion = Literal["success", "failure", "neutral", "skipped", "cancelled", "timed_out", "action_required"]


class CheckRun(Wire):
    """A check run as it should look."""

    name: str
    commit: Commit
    conclusion: Conclusion | None  # None: in progress
    title: str
    summary: str
    text: str = ""
    annotations: list[Annotation] = []
    buttons: list[Button] = []
