"""Reads a worktree's files into an index, without trusting anything the agent did with git.

`git add -A` will not do: it obeys the agent's .gitignore, collapses a nested repository to a gitlink,
and runs `git status`, and so the filters, of every submodule.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from posixpath import basename

from launchrail_runner.workspace import ignore
from launchrail_runner.workspace.files import is_file, junctions
from launchrail_runner.workspace.git import (
    ABSENT,
    GITLINK,
    Entry,
    Git,
    GitFailed,
    decode,
    differences,
    join,
    lines,
    set_entries,
    split,
)
from launchrail_runner.workspace.mirror import Tree

_NOTHING = Entry(ABSENT, "0" * 40)
_EMPTY_FILE = Entry("100644", "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")


class Capture:
    """One pass. `base` supplies the ignore rules that were there before the agent; `private` is skipped."""

    def __init__(
        self, git: Git, work: Path, base: str, private: Sequence[str], leftovers: Sequence[str]
    ) -> None:
        self._git = git
        self._work = work
        self._base = base
        self._leftovers = leftovers
        self._junctions = junctions(work, skip={".git", *ignore.DEPENDENCY_FOLDERS})
        self._private = tuple(f"{self._folded(path)}/" for path in (*private, *self._junctions))
        self._placeholders: list[str] = []

    def stage(self, *, salvage: bool, rules_may_differ: bool) -> None:
        changed = self._stage_tracked()
        tracked = self._git.paths("ls-files", "-z")
        built_in = [*ignore.built_in_rules(tracked), *self._leftovers]
        new = self._untracked(built_in, *ignore.OWN_RULES)
        rules_changed = any(basename(path) == ".gitignore" for path in (*changed, *new))
        if rules_may_differ or rules_changed or self._has_blanket_rule(tracked):
            by_base = self._untracked(built_in + self._base_rules())
            if salvage:
                new = by_base | {path for path in new if ignore.is_source(path)}
            else:
                new |= self._wrongly_hidden(by_base - new)
        set_entries(self._git, ((path, _NOTHING) for path in self._placeholders))
        added = sorted(ignore.without_caches(new, tracked))
        self._update(added)
        if sys.platform == "win32":
            self._update([path for path in added if self._is_script(path)], "--chmod=+x")

    def _stage_tracked(self) -> list[str]:
        # "dirty" compares a submodule's HEAD and runs nothing inside it.
        listed = differences(self._git.paths("diff-files", "--raw", "-z", "--ignore-submodules=dirty"))
        changes = [change for change in listed if not self._is_private(change.path)]
        # A file that became a repository is removed here, and comes back as untracked files.
        gone = {
            change.path
            for change in changes
            if change.new.mode == ABSENT or (change.new.mode == GITLINK and change.old.mode != GITLINK)
        }
        set_entries(self._git, ((path, _NOTHING) for path in gone))
        self._update([change.path for change in changes if change.path not in gone])
        return [change.path for change in changes]

    def _untracked(self, rules: list[str], *options: str) -> set[str]:
        rules_file = self._git.directory / "rules"
        rules_file.write_bytes(lines([*rules, *map(ignore.literal, self._junctions)]))
        while True:
            outcome = self._git.attempt("ls-files", "-z", "-o", f"--exclude-from={rules_file}", *options)
            if outcome.code or "could not open directory" in outcome.errors:
                raise GitFailed("ls-files", outcome.errors)
            paths = {path for path in split(outcome.output) if not self._is_private(path)}
            # Git lists a nested repository as "name/", unless the index has an entry inside it.
            nested = [f"{path}.launchrail-placeholder" for path in paths if path.endswith("/")]
            if not nested:
                return paths
            if set(nested) & set(self._placeholders):
                raise GitFailed("ls-files", f"cannot read the repository at {nested[0].rpartition('/')[0]}")
            self._placeholders += nested
            set_entries(self._git, ((path, _EMPTY_FILE) for path in nested))

    def _base_rules(self) -> list[str]:
        base = Tree(self._git, self._base)
        files = {path: name for path, name in base.blob_ids.items() if basename(path) == ".gitignore"}
        blobs = self._git.blobs(files.values())
        return ignore.combined_rules({path: decode(blobs[name]) for path, name in files.items()}, base.files)

    def _has_blanket_rule(self, tracked: list[str]) -> bool:
        return any(
            ignore.hides_source(path, decode((self._work / path).read_bytes()), tracked)
            for path in tracked
            if path.endswith(".gitignore") and is_file(self._work, path)
        )

    def _wrongly_hidden(self, hidden: set[str]) -> set[str]:
        """The agent's own rules count, unless they hide source files or simply everything."""
        if not hidden:
            return set()
        asked = join(f"./{path}" for path in hidden)  # a leading colon would be read as pathspec magic
        outcome = self._git.attempt("check-ignore", "-vz", "--no-index", "--stdin", stdin=asked)
        if outcome.code > 1:
            raise GitFailed("check-ignore", outcome.errors)
        fields = split(outcome.output)
        rules = zip(fields[2::4], fields[3::4], strict=True)
        named = {path.removeprefix("./") for pattern, path in rules if not ignore.is_blanket(pattern)}
        return {path for path in hidden if path not in named or ignore.is_source(path)}

    def _update(self, paths: list[str], *options: str) -> None:
        if paths:
            command = ("update-index", "--add", "--replace", *options, "-z", "--stdin")
            outcome = self._git.attempt(*command, stdin=join(paths))
            if outcome.code or "Ignoring path" in outcome.errors:
                raise GitFailed("update-index", outcome.errors)

    def _is_script(self, path: str) -> bool:
        """Windows has no executable bit, so a new file gets one by its first line."""
        if not is_file(self._work, path):
            return False
        with (self._work / path).open("rb") as file:
            return file.read(3) == b"#!/"

    def _is_private(self, path: str) -> bool:
        return f"{self._folded(path)}/".startswith(self._private)

    @staticmethod
    def _folded(path: str) -> str:
        return path.lower() if sys.platform == "win32" else path
