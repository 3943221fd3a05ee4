"""Where a project lives: on GitHub, or in a local repository. The rules know neither."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol, Self

from launchrail_bot.missions.facts import BranchState
from launchrail_bot.missions.model import Mission
from launchrail_bot.missions.policy import merges_unasked
from launchrail_protocol.jobs import Identity

GitService = Literal["git-upload-pack", "git-receive-pack"]
FALLBACK_COMMITTER = Identity(name="Launchrail", email="launchrail@localhost")


class ForgeError(Exception):
    retry_after: float | None = None


class ForgeUnavailable(ForgeError):
    """An outage or a rate limit. Try again later; a write may have been applied all the same."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ForgeRefused(ForgeError):
    """Trying again will not help until a person acts. The message names the cause and the fix."""


@dataclass(frozen=True)
class Branch:
    name: str
    commit: str
    protected: bool = False
    tree: str = field(default="", compare=False)


@dataclass(frozen=True)
class Discussion:
    """The part of a thread that an agent may read: what the commander could see, from trusted people."""

    text: str
    withheld: list[str] = field(default_factory=list)  # logins whose comments were left out
    images: dict[str, bytes] = field(default_factory=dict)  # by file name
    outsider_text: bool = False  # someone without write access wrote part of it
    outsider_images: bool = False


@dataclass(frozen=True)
class Route:
    """Where a commit goes, once pushed, with no further word from a person."""

    branch: str
    base_branch: str  # of its pull request
    default_branch: str
    merges_unasked: bool = False

    @classmethod
    def of(cls, mission: Mission, branch: str) -> Self:
        return cls(branch, mission.branch.base_name, mission.snapshot.default_branch, merges_unasked(mission))


@dataclass(frozen=True)
class MergeOutcome:
    state: Literal["merged", "queued", "refused", "moved", "conflict"]
    commit: str | None = None
    detail: str = ""  # what it waits for


@dataclass(frozen=True)
class GitReply:
    status: int
    headers: Mapping[str, str]
    body: AsyncIterator[bytes]


class Source(Protocol):
    """A project's commits."""

    async def committer(self) -> Identity: ...

    async def default_branch(self) -> Branch: ...

    async def branch(self, name: str) -> Branch | None: ...

    async def files(self, commit: str) -> list[str]: ...

    async def read_file(self, commit: str, path: str) -> bytes | None: ...

    async def first_parent(self, commit: str) -> str | None: ...

    async def diff(self, base: str, head: str) -> str: ...

    async def patch(self, base: str, head: str) -> bytes:
        """With every byte and every binary file, for `git apply`."""

    async def merge_base(self, one: str, other: str) -> str | None:
        """None where they share no history, or one of them is gone."""

    async def branch_state(
        self, branch: str, base_branch: str, pull: int | None, known: str | None = None
    ) -> BranchState:
        """`known` is where the branch last was, which tells "merged, then deleted" from "deleted"."""

    def git(
        self, service: GitService, headers: Mapping[str, str], body: AsyncIterator[bytes] | None
    ) -> AbstractAsyncContextManager[GitReply]:
        """One smart-HTTP exchange. Without a body it is the advertisement of refs."""


async def contains(source: Source, tip: str, commit: str) -> bool:
    """Whether `commit` is in the history of `tip`."""
    return tip == commit or await source.merge_base(tip, commit) == commit


async def joined(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A stream whose start has been read, whole again."""
    yield start
    async for chunk in rest:
        yield chunk
