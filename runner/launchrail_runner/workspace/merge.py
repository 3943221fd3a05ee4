"""Merges commits away from the agent's files, with plumbing that git 2.34 has."""

from collections.abc import Sequence
from dataclasses import dataclass

from launchrail_protocol.results import FailureKind, JobFailed
from launchrail_runner.workspace.files import is_folder, remove_tree
from launchrail_runner.workspace.git import ABSENT, GITLINK, Entry, Git, GitFailed, printable, set_entries


@dataclass(frozen=True)
class Merged:
    commit: str  # conflict markers included
    conflicts: list[str]


def merge_all(git: Git, ours: str, others: Sequence[str]) -> Merged:
    conflicts: set[str] = set()
    for theirs in others:
        bases = git.attempt("merge-base", "--all", ours, theirs).output.decode().split()
        if not bases:
            raise JobFailed(FailureKind.CONFLICT, f"{theirs[:12]} shares no history with this branch.")
        if bases == [ours]:
            ours = theirs
        elif bases != [theirs]:
            tree, conflicted = _merge_trees(git, bases, ours, theirs)
            conflicts.update(conflicted)
            ours = git.text("commit-tree", tree, "-p", ours, "-p", theirs, "-m", f"Merge {theirs[:12]}")
    return Merged(ours, sorted(conflicts))


def _merge_trees(trusted: Git, bases: list[str], ours: str, theirs: str) -> tuple[str, list[str]]:
    scratch = trusted.directory / "merge"
    remove_tree(scratch)
    files = scratch / "files"
    files.mkdir(parents=True)
    labels = {f"GITHEAD_{ours}": "HEAD", f"GITHEAD_{theirs}": theirs[:12]}
    env = {"GIT_INDEX_FILE": str(scratch / "index"), **labels}
    git = Git(trusted.directory, files, env, {"merge.directoryRenames": "false"})
    try:
        git.run("read-tree", ours)
        outcome = git.attempt("merge-recursive", *bases, "--", ours, theirs)
        if outcome.code not in (0, 1):
            raise GitFailed("merge", outcome.errors)
        sides = _conflicted(git) if outcome.code else {}
        if outcome.code and not sides:
            raise GitFailed("merge", outcome.errors)
        if sides:
            # A side that survives unchanged is not written out, so it is taken from the index.
            set_entries(git, ((path, Entry(ABSENT, entry.id)) for path, entry in sides.items()))
            kept = {path: entry for path, entry in sides.items() if not is_folder(files / path)}
            set_entries(git, kept.items())
            git.run("add", "--force", "--ignore-removal", ".")
        return git.text("write-tree"), list(sides)
    finally:
        remove_tree(scratch)


def _conflicted(git: Git) -> dict[str, Entry]:
    """For each conflicted path our side, else theirs, else nothing."""
    stages: dict[str, dict[str, Entry]] = {}
    for record in git.paths("ls-files", "-uz"):
        fields, path = record.split("\t", 1)
        mode, name, stage = fields.split()
        if mode == GITLINK:
            raise JobFailed(
                FailureKind.UNSUPPORTED,
                f"Both sides changed the submodule {printable(path)}. Merge the branches by hand.",
            )
        stages.setdefault(path, {})[stage] = Entry(ABSENT if stage == "1" else mode, name)
    return {path: sides.get("2") or sides.get("3") or sides["1"] for path, sides in stages.items()}
