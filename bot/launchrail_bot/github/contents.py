"""A commit's files. They never change, so each is fetched once."""

import asyncio
from collections import deque
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from cachetools import LRUCache

from launchrail_bot.forge import ForgeRefused
from launchrail_bot.github import models
from launchrail_bot.github.binary_patch import with_binary_files
from launchrail_bot.github.errors import Rejected
from launchrail_bot.github.session import Session

MAX_FILE_BYTES = 5 * 2**20
MAX_DIFF_BYTES = 20 * 2**20
MAX_TREE_REQUESTS = 40
CACHED_PATHS = 100_000
CACHED_FILE_BYTES = 8 * 2**20
CACHE_ENTRY_BYTES = 300
SYMLINK = "120000"


@dataclass(frozen=True)
class Tree:
    blobs: dict[str, str]  # by path, a name for the content
    complete: bool


class ContentCache:
    """Shared by all repositories, so that memory is bounded however many there are."""

    def __init__(self) -> None:
        self.trees: LRUCache[tuple[int | None, str], Tree] = LRUCache(
            CACHED_PATHS, getsizeof=lambda tree: min(len(tree.blobs) + 10, CACHED_PATHS)
        )
        self.files: LRUCache[tuple[int | None, str], bytes] = LRUCache(
            CACHED_FILE_BYTES, getsizeof=lambda content: len(content) + CACHE_ENTRY_BYTES
        )


class Contents:
    def __init__(self, session: Session, cache: ContentCache) -> None:
        self.session = session
        self._cache = cache
        self._listing = asyncio.Lock()

    async def files(self, commit: str) -> list[str]:
        return sorted((await self.tree(commit)).blobs)

    async def read_file(self, commit: str, path: str) -> bytes | None:
        tree = await self.tree(commit)
        if path not in tree.blobs and (tree.complete or {"", ".", ".."} & set(path.split("/"))):
            return None
        key = (self.session.scope.repository, tree.blobs.get(path, f"{commit}:{path}"))
        if (known := self._cache.files.get(key)) is not None:
            return known
        try:
            address = f"contents/{quote(path)}?ref={quote(commit)}"
            content = await self.session.download(address, "raw+json", MAX_FILE_BYTES)
        except Rejected as refusal:
            if refusal.status == 404 and key[1] == f"{commit}:{path}":  # not listed, or a broken link
                return None
            raise
        if content is None:
            raise ForgeRefused(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB. Make it smaller.")
        self._cache.files[key] = content
        return content

    async def diff(self, base: str, head: str) -> str:
        return (await self._compare(base, head)).decode(errors="backslashreplace")

    async def patch(self, base: str, head: str) -> bytes:
        """`base` must be an ancestor of `head`, as binary files are read there."""
        diff = await self._compare(base, head)
        return await with_binary_files(diff, partial(self.read_file, base), partial(self.read_file, head))

    async def _compare(self, base: str, head: str) -> bytes:
        content = await self.session.download(
            f"compare/{quote(base)}...{quote(head)}", "diff", MAX_DIFF_BYTES
        )
        if content is None:
            raise ForgeRefused(f"The diff is larger than {MAX_DIFF_BYTES // 2**20} MB. Read it with git.")
        return content

    async def tree(self, commit: str) -> Tree:
        key = (self.session.scope.repository, commit)
        async with self._listing:
            if key not in self._cache.trees:
                self._cache.trees[key] = await self._walk(commit)
            return self._cache.trees[key]

    async def _walk(self, commit: str) -> Tree:
        """One request, unless GitHub cuts the list short: then folder by folder, the shallow ones first."""
        blobs: dict[str, str] = {}
        folders = deque([("", commit)])
        requests = 0
        while folders and requests < MAX_TREE_REQUESTS:
            prefix, sha = folders.popleft()
            listed = await self.session.get(models.Tree, f"git/trees/{quote(sha)}?recursive=1")
            entries = listed.tree
            requests += 1
            if listed.truncated:
                listed = await self.session.get(models.Tree, f"git/trees/{quote(sha)}")
                requests += 1
                folders += [
                    (f"{prefix}{each.path}/", each.sha) for each in listed.tree if each.type == "tree"
                ]
                entries += listed.tree
            for entry in entries:
                if entry.type == "blob":
                    path = prefix + entry.path
                    # GitHub reads through a link, whose target can change while the link does not.
                    blobs[path] = f"{commit}:{path}" if entry.mode == SYMLINK else entry.sha
            if listed.truncated:
                return Tree(blobs, complete=False)
        return Tree(blobs, complete=not folders)
