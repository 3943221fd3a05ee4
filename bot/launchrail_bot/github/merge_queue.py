"""GitHub's merge queue: which pull requests a group's commit holds."""

from dataclasses import dataclass

from pydantic import AliasPath, BaseModel, Field

from launchrail_bot.github.session import Session

# GitHub builds groups for at most a hundred entries at a time.
ENTRIES = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { mergeQueue {
    entries(first: 100) { nodes {
      position baseCommit { oid } headCommit { oid } pullRequest { number headRefOid isCrossRepository }
    } }
  } } }
}"""


class Entry(BaseModel):
    position: int
    built_on: str | None = Field(None, validation_alias=AliasPath("baseCommit", "oid"))
    commit: str | None = Field(None, validation_alias=AliasPath("headCommit", "oid"))  # its group's
    pull: int = Field(0, validation_alias=AliasPath("pullRequest", "number"))
    head: str = Field("", validation_alias=AliasPath("pullRequest", "headRefOid"))
    fork: bool = Field(True, validation_alias=AliasPath("pullRequest", "isCrossRepository"))


class _Entries(BaseModel):
    nodes: list[Entry] = Field(
        [], validation_alias=AliasPath("data", "repository", "pullRequest", "mergeQueue", "entries", "nodes")
    )


@dataclass(frozen=True)
class MergeQueue:
    session: Session

    async def members(self, pull: int, commit: str) -> list[Entry]:
        """In order: a group holds every entry up to its own. Empty where the queue has no such group."""
        entries = (await self.session.query(_Entries, ENTRIES, pull)).nodes
        last = max((each.position for each in entries if each.commit == commit), default=-1)
        # One that has no commit, as when it conflicts, is in no group.
        held = [each for each in entries if each.position <= last and each.commit]
        return sorted(held, key=lambda each: each.position)
