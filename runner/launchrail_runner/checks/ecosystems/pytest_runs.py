"""Runs of pytest, in tox or CI, that collect more than pytest does by itself."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from launchrail_runner.checks.ecosystems.base import Project, is_sample
from launchrail_runner.checks.ecosystems.virtualenv import quote
from launchrail_runner.checks.workflows import read_jobs

ARGUMENTS = re.compile(r"^(?!#|.*\b(?:install|add|echo) )(.*? )??py\.?test((?: .*)?)$")
# Anything else before pytest may give it a package, a variable or a server.
STARTS_IT = re.compile(r"(?:(?:uv|poetry|pdm|pipenv|coverage) run|\S*python\S*) (?!.*--with)")
# An option with its value, or any other word.
WORD = re.compile(
    r"(-[kmnW]|--(?:cov(?:-report|-config)?|ignore\S*?|deselect|doctest-glob|durations|junitxml|tb|timeout))"
    r"""[= ](?!-)("[^"]*"|'[^']*'|\S+)|(\S+)"""
)
# The same tests pass without these. Another option may be what makes a path work, as `--nbval` does.
NEEDLESS = re.compile(
    r"-[lnqrsvxW]|--(?:no-)?(?:basetemp|color|cov|dist|durations|junit|log|maxfail|numprocesses|pyargs|quiet"
    r"|showlocals|strict|tb|timeout|verbose)"
)
LEAVES_OUT = ("-k", "-m", "--ignore", "--deselect")
ANCHOR = re.compile(r"\{(?:toxinidir|tox_root|env_?site_?packages_?dir)\}(?:/|\{/\})?")
SETTING = r"(?m)^(?:ini_options\.)?{} *= *(\[[^]]*|.*(?:\n[ \t].*)*)"


@dataclass(frozen=True)
class Run:
    options: tuple[str, ...]  # only those that choose tests
    paths: tuple[str, ...]
    source: str = ""  # tox, or a workflow's file

    @property
    def doctests(self) -> set[str]:
        return {it for it in self.options if it.startswith("--doctest")}

    @property
    def left_out(self) -> set[str]:
        return {it for it in self.options if it.startswith(LEAVES_OUT)}

    def includes(self, other: "Run") -> bool:
        as_wide = self.doctests >= other.doctests and self.left_out <= other.left_out
        return as_wide and all(_is_in(it, self.paths) for it in other.paths)


def read(project: Project, command: str, source: str, moved: bool = False) -> Run | None:
    """None unless it can be repeated from the project's folder. tox may have `moved` out of that."""
    found = ARGUMENTS.search(re.sub(r"\{posargs:?((?:[^{}]|\{[^{}]*\})*)\}", r"\1", command))
    if not found or re.search(r"[$`\\%;&|]", command) or (found[1] and not STARTS_IT.match(found[1])):
        return None
    options, paths = [], []
    for option, value, word in WORD.findall(found[2]):
        if option.startswith((*LEAVES_OUT, "--doctest")):
            value = ANCHOR.sub("", value.strip("\"'"))
            options.append(option + ("=" if option[1] == "-" else " ") + quote(project, value))
        elif word.startswith("--doctest"):
            options.append(quote(project, word))
        elif word and not NEEDLESS.match(word):
            path = posixpath.normpath(ANCHOR.sub("", word.strip("\"'")))
            known = [it for it in (path, f"src/{path}") if any(_is_in(file, [it]) for file in project.files)]
            if not known or "*" in path or (moved and not ANCHOR.match(word)):
                return None
            paths.append(known[0])
    return None if moved and not paths else Run(tuple(options), tuple(paths), source)


def choose(
    project: Project, in_tox: Iterable[Run], settings: str, test_files: Sequence[str], apart: Sequence[str]
) -> list[Run]:
    """The runs that together lose no test. Another step runs the files `apart`."""
    paths, addopts = (" ".join(re.findall(SETTING.format(it), settings)) for it in ("testpaths", "addopts"))
    usual = tuple(map(posixpath.normpath, re.findall(r"[\w./*-]+", paths)))
    always = tuple(re.findall(r"--doctest[^\s,]*", re.sub("[\"']", "", addopts)))
    found_anyway = {*apart, *(it for it in test_files if not usual or _is_in(it, usual))}
    jobs = [
        [
            read(project, line.command, job.file) if line.plain and job.self_contained else None
            for line in job.lines
            if not line.folder and ARGUMENTS.search(line.command)
        ]
        for job in (() if project.folder else read_jobs(project.tree))
    ]
    # Tests have a job to themselves when they need more than the others, so only the main job counts.
    main = (
        job
        for job in jobs
        for run in filter(None, job)
        if run.doctests or any(_is_in(it, run.paths or ["."]) for it in found_anyway)
    )
    runs = [*filter(None, next(main, [])), *in_tox]
    # No reason for a second run: what CI always leaves out, and a path without tests.
    left_out = [run.left_out if run else set() for job in jobs for run in job]
    never = set.intersection(*left_out or [set()])
    for option in (it for run in runs for it in run.options if it.startswith("--ignore=")):
        path = posixpath.normpath(option.partition("=")[2].strip('"'))
        never |= set() if any(_is_in(it, [path]) for it in test_files) else {option}
    chosen = {Run((*never, *always), usual or ((".",) if always else tuple(test_files))): Run((), ())}
    for run in runs:
        full = Run((*run.options, *always), run.paths or usual or (".",))
        named = (it for it in run.paths if it in project.files and not is_sample(it))
        adds = run.doctests or any(_is_in(it, run.paths) for it in {*test_files, *named} - found_anyway)
        if adds and not any(it.includes(full) for it in chosen):
            chosen = {it: kept for it, kept in chosen.items() if not full.includes(it)} | {full: run}
    return list(chosen.values())


def _is_in(path: str, places: Iterable[str]) -> bool:
    return any(it == "." or fnmatchcase(f"{path}/", f"{it}/*") for it in places)
