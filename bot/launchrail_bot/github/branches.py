"""What a push to a branch changed, and deleting a branch without losing anything by it."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from launchrail_bot.forge import ForgeRefused
from launchrail_bot.github import models
from launchrail_bot.github.git_remote import GitRemote
from launchrail_bot.github.session import Session
from launchrail_protocol.wire import NO_COMMIT

PUSH_HEADERS = {"content-type": "application/x-git-receive-pack-request"}
MAX_COMPARED_FILES = 300  # GitHub lists no more


@dataclass(frozen=True)
class Push:
    forced: bool = False
    files: set[str] | None = None  # None: not known


class Branches:
    def __init__(self, session: Session, remote: GitRemote) -> None:
        self._session, self._remote = session, remote

    async def push(self, before: str, after: str) -> Push:
        found = await self._session.find(models.Comparison, f"compare/{before}...{after}?per_page=1")
        if found is None or found.merge_base_commit.sha != before:
            return Push(forced=True)
        return Push(
            files=set(models.paths_of(found.files)) if len(found.files) < MAX_COMPARED_FILES else None
        )

    async def adds_nothing(self, commit: str, to: str) -> bool:
        """It is in the history of `to`, or it is one commit and `to` has every file as that left it."""
        if commit == to:
            return True
        found = await self._session.find(models.Comparison, f"compare/{to}...{commit}")
        if found is None or found.ahead_by != 1:  # further commits, such as stashes, can hold other files
            return found is not None and found.ahead_by == 0
        before, after, merged = [
            await self._files(each) for each in (found.merge_base_commit.sha, commit, to)
        ]
        if before is None or after is None or merged is None:
            return False
        return all(after.get(path) in (before.get(path), merged.get(path)) for path in before | after)

    async def _files(self, commit: str) -> dict[str, tuple[str, str]] | None:
        """With modes, links and submodules. None where GitHub cuts the list short."""
        found = await self._session.get(models.Tree, f"git/trees/{commit}?recursive=1")
        files = {each.path: (each.mode, each.sha) for each in found.tree if each.type != "tree"}
        return None if found.truncated else files

    async def in_open_pull(self, name: str) -> bool:
        """As head or as base. GitHub closes such a pull request when the branch goes."""
        owner = (await self._session.get(models.Repo, "")).full_name.partition("/")[0]  # it may have moved
        for side in ({"head": f"{owner}:{name}"}, {"base": name}):
            async for _ in self._session.each(models.PullRequest, "pulls", {"state": "open", **side}):
                return True
        return False

    async def delete(self, name: str, at: str) -> None:
        """By a push, which is refused unless the branch is still at `at`. The REST call has no such condition."""
        command = f"{at} {NO_COMMIT} refs/heads/{name}\0report-status".encode()

        async def request() -> AsyncIterator[bytes]:
            yield b"%04x%s0000" % (len(command) + 4, command)

        async with self._remote.exchange("git-receive-pack", PUSH_HEADERS, request()) as reply:
            report = b"".join([chunk async for chunk in reply.body]).decode(errors="replace")
        if f"ok refs/heads/{name}\n" not in report:
            reason = report.partition(f"ng refs/heads/{name} ")[2].partition("\n")[0]
            raise ForgeRefused(f"GitHub refused to delete it: {reason or 'no reason given'}")
