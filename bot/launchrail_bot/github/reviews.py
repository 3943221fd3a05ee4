"""Our reviews of a pull request, and their conversations. Only GraphQL knows whether one is resolved."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import AliasPath, BaseModel, Field

from launchrail_bot.github import models
from launchrail_bot.github.hidden_text import without_hidden_text
from launchrail_bot.github.session import Session
from launchrail_bot.github.text_filter import tag

THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved isOutdated resolvedBy { login } comments(first: 1) { nodes { body viewerDidAuthor } } }
    }
  } }
}"""
RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"
UNRESOLVE = "mutation($id: ID!) { unresolveReviewThread(input: {threadId: $id}) { clientMutationId } }"
MARKER = re.compile(r"<!-- launchrail:finding-([\w-]+) -->\s*\Z")
HUNK = re.compile(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@")
MAX_LISTED_FILES = 3000  # GitHub lists no more


class ReviewThread(BaseModel):
    id: str
    resolved: bool = Field(validation_alias="isResolved")
    outdated: bool = Field(validation_alias="isOutdated")  # its lines have changed since
    resolver: str = Field("", validation_alias=AliasPath("resolvedBy", "login"))
    body: str = Field("", validation_alias=AliasPath("comments", "nodes", 0, "body"))
    ours: bool = Field(False, validation_alias=AliasPath("comments", "nodes", 0, "viewerDidAuthor"))

    @property
    def resolved_by(self) -> str:
        """Empty unless a person did."""
        return self.resolver if self.resolved and not self.resolver.endswith("[bot]") else ""


class _Page(BaseModel):
    nodes: list[ReviewThread]
    more: bool = Field(validation_alias=AliasPath("pageInfo", "hasNextPage"))
    cursor: str | None = Field(validation_alias=AliasPath("pageInfo", "endCursor"))


class _Threads(BaseModel):
    page: _Page = Field(validation_alias=AliasPath("data", "repository", "pullRequest", "reviewThreads"))


@dataclass(frozen=True)
class InlineComment:
    key: str
    path: str
    start: int
    end: int
    body: str


@dataclass(frozen=True)
class Reviews:
    session: Session

    async def threads(self, pull: int) -> dict[str, ReviewThread]:
        """The newest for each key that `post` was given."""
        found, after = dict[str, ReviewThread](), None
        while True:
            page = (await self.session.query(_Threads, THREADS, pull, after=after)).page
            found |= {key[1]: each for each in page.nodes if each.ours and (key := MARKER.search(each.body))}
            if not page.more:
                return found
            after = page.cursor

    async def set_resolved(self, thread: ReviewThread, resolved: bool) -> None:
        await self.session.mutate(RESOLVE if resolved else UNRESOLVE, {"id": thread.id})

    async def post(self, pull: int, commit: str, body: str, comments: Sequence[InlineComment]) -> None:
        """It neither approves nor requests changes: the check holds the verdict."""
        listed = [
            {
                "path": each.path,
                "line": each.end,
                "side": "RIGHT",
                "body": f"{each.body}\n\n{tag(f'finding-{each.key}')}",
            }
            | ({"start_line": each.start, "start_side": "RIGHT"} if each.start < each.end else {})
            for each in comments
        ]
        payload = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": listed}
        await self.session.write("POST", f"pulls/{pull}/reviews", payload)

    async def hunks(self, pull: int) -> dict[str, list[range]]:
        """By file, the lines of the head that can take a comment."""
        return {
            file.filename: [
                range(int(start), int(start) + int(count or 1))
                for start, count in HUNK.findall(file.patch)
                if count != "0"
            ]
            async for file in self.session.each(models.ChangedFile, f"pulls/{pull}/files")
        }

    async def changed_paths(self, pull: int) -> list[str] | None:
        """None where there are too many to list."""
        files = [file async for file in self.session.each(models.ChangedFile, f"pulls/{pull}/files")]
        return models.paths_of(files) if len(files) < MAX_LISTED_FILES else None

    async def finding(self, comment: int, app_login: str) -> str | None:
        """What the first comment of a conversation says, if it is one of our findings."""
        found = await self.session.find(models.Comment, f"pulls/comments/{comment}")
        ours = found and found.user.login == app_login and MARKER.search(found.body)
        return without_hidden_text(found.body) if found and ours else None
