"""Runs of pytest, in tox or CI, that collect more than pytest does by itself."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from launchrail_runner.checks.ecosystems.base import Project, is_sample
from launchrail_runner.checks.ecosystems.virtualenv import quote
from launchrail_runner.checks.workflows import read_jobs

ARGUMENTS = re.compile(r"^(?!#|.*\b(?:install|add|echo) )(?:.*? )??py\.?test((?: .*)?)$")
# An option with its value, or any other word.
WORD = re.compile(
    r"(-[ckmnopW]|--(?:cov(?:-report|-config)?|ignore\S*?|deselect|doctest-glob|durations|junitxml|tb))"
    r"""[= ](?!-)("[^"]*"|'[^']*'|\S+)|(\S+)"""
)
LEAVES_OUT = ("-k", "-m", "--ignore", "--deselect")
ANCHOR = re.compile(r"\{(?:toxinidir|tox_root|env_?site_?packages_?dir)\}(?:/|\{/\})?")
TEST_PATHS = re.compile(r"(?m)^testpaths *= *(\[[^]]*|.*(?:\n[ \t].*)*)")


@dataclass(frozen=True)
class Run:
    options: tuple[str, ...]  # only those that choose tests
    paths: tuple[str, ...]

    @property
    def doctests(self) -> set[str]:
        return {it for it in self.options if it.startswith("--doctest")}

    @property
    def left_out(self) -> set[str]:
        return {it for it in self.options if it.startswith(LEAVES_OUT)}

    def includes(self, other: "Run") -> bool:
        as_wide = self.doctests >= other.doctests and self.left_out <= other.left_out
        return as_wide and all(_is_in(it, self.paths) for it in other.paths)


def read(project: Project, command: str, moved: bool = False) -> Run | None:
    """None unless it can be repeated from the project's folder. tox may have `moved` out of that."""
    found = ARGUMENTS.search(re.sub(r"\{posargs:?((?:[^{}]|\{[^{}]*\})*)\}", r"\1", command))
    if not found or re.search(r"[$`\\%;&|]", command):
        return None
    options, paths = [], []
    for option, value, word in WORD.findall(found[1]):
        if option.startswith((*LEAVES_OUT, "--doctest")):
            value = ANCHOR.sub("", value.strip("\"'"))
            options.append(option + ("=" if option[1] == "-" else " ") + quote(project, value))
        elif word.startswith("--doctest"):
            options.append(quote(project, word))
        elif word and not word.startswith("-"):
            path = posixpath.normpath(ANCHOR.sub("", word.strip("\"'")))
            known = [it for it in (path, f"src/{path}") if any(_is_in(file, [it]) for file in project.files)]
            if not known or "*" in path or (moved and not ANCHOR.match(word)):
                return None
            paths.append(known[0])
    return None if moved and not paths else Run(tuple(options), tuple(paths))


def _in_ci(project: Project) -> Iterator[Run | None]:
    for job in read_jobs(project.tree) if not project.folder else ():
        for line in job.lines:
            if not line.folder and ARGUMENTS.search(line.command):
                yield read(project, line.command) if line.plain and job.self_contained else None


def arguments(
    project: Project,
    in_tox: Iterable[Run | None],
    settings: str,
    test_files: Sequence[str],
    apart: Sequence[str],
) -> list[list[str]]:
    """Of the runs that together lose no test; plain pytest has none. Another step runs the files `apart`."""
    in_ci = list(_in_ci(project))
    runs = [it for it in (*in_ci, *in_tox) if it]
    listed = TEST_PATHS.search(settings)
    usual = tuple(map(posixpath.normpath, re.findall(r"[\w./*-]+", listed[1]))) if listed else ()
    found_anyway = {*apart, *(it for it in test_files if not usual or _is_in(it, usual))}
    # No reason for a second run: what CI always leaves out, and a path without tests.
    never = set.intersection(*(it.left_out if it else set() for it in in_ci)) if in_ci else set()
    for option in (it for run in runs for it in run.options if it.startswith("--ignore=")):
        path = posixpath.normpath(option.partition("=")[2].strip('"'))
        never |= set() if any(_is_in(it, [path]) for it in test_files) else {option}
    chosen: dict[Run, list[str]] = {Run(tuple(never), usual or tuple(test_files)): []}
    for run in runs:
        full = replace(run, paths=run.paths or usual or (".",))
        named = (it for it in run.paths if it in project.files and not is_sample(it))
        adds = run.doctests or any(_is_in(it, run.paths) for it in {*test_files, *named} - found_anyway)
        if adds and not any(it.includes(full) for it in chosen):
            chosen = {it: words for it, words in chosen.items() if not full.includes(it)}
            chosen[full] = [*run.options, *(quote(project, it) for it in run.paths)]
    return list(chosen.values())


def _is_in(path: str, places: Iterable[str]) -> bool:
    return any(it == "." or fnmatchcase(f"{path}/", f"{it}/*") for it in places)
