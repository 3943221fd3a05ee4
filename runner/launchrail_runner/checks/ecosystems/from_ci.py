"""Improves detected commands by what the repository's own CI runs. Only known forms are taken over."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from launchrail_runner.checks.ecosystems import tasks, virtualenv
from launchrail_runner.checks.ecosystems.base import Detected, Project
from launchrail_runner.checks.verify_scripts import scripts_reached
from launchrail_runner.checks.workflows import Job, Line

NODE = r"(?:npm|pnpm|yarn|bun)(?: -r| --recursive| -ws| --workspaces)?(?: run)?"
PYTHON = r"(?:(?:uv|poetry|pdm|pipenv) run )?(?:python3? -m )?(?:coverage run -m )?"
MAKES = r"(?:build|compile|generate|codegen)(?![\w:-]*(?:doc|site|storybook|docker|image|release))[\w:-]*"
# By tool, how a line that runs its tests begins.
TESTS = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), rf"{NODE} test"),
    **dict.fromkeys(("pip", *virtualenv.LOCKFILES), rf"{PYTHON}(?:pytest\b|manage\.py test)"),
    "go": r"go test\b",
    "cargo": r"cargo test\b",
    "make": r"make (?:test|check)",
}
PREPARES = re.compile(
    rf"{NODE} {MAKES}(?: --(?:if-present|workspaces))*|(?:make|just) {MAKES}|go generate \S+"
    r"|(?:npx|pnpm(?: exec)?|yarn) (?:prisma generate|tsc(?: -b| --build)?)|\./(?:configure|autogen\.sh)"
)
VALUE = r"""[= ](?:"[^"]*"|'[^']*'|\S+)"""
# By step, the options that decide which tests there are.
OPTIONS = {
    "pytest": rf"(?<=\s)(?:(?:-m|--ignore|--deselect){VALUE}|--doctest-modules\b)",
    "go test": rf"(?<=\s)(?:-tags{VALUE}|-short\b)",
    "cargo test": rf"(?<=\s)(?:--features{VALUE}|--all-features\b)",
}
OWN_TESTS = re.compile(r"(?:(?:python3?|node|ruby|perl|bash|sh) )?(\S*(?:test|check|spec)\S*)(?: .*)?")
PIP_INSTALL = re.compile(rf"{PYTHON}(?:uv )?pip3? install (.*)")
PACKAGE = re.compile(r"[A-Za-z][\w-]*(\[[\w,-]+\])?(==[\w.*]+)?")
TAKE_A_VALUE = (
    "-r",
    "-e",
    "-c",
    "-i",
    "-f",
    "-t",
    "--group",
    "--no-binary",
    "--only-binary",
    "--upgrade-strategy",
)
NOT_FOR_TESTS = re.compile(r"(?:pip|wheel|setuptools|build|twine|uv|poetry|tox|nox|codecov|coveralls)\b")
INSTALL_OPTION = re.compile(
    r"(npm|yarn)(?: install| ci| i)?(?: --\S+)*? (--legacy-peer-deps|--ignore-engines)\b"
)
# What these run is written somewhere else.
CALLS_WORKFLOW = re.compile(r"'uses': '(?:\./|[^']*/workflows/)")
CALLS_TASK = re.compile(r"(?:make|just|task|bash|sh|npx|turbo|nx|pre-commit) |(?:node )?[\w.-]*/")
RUNS_TESTS = re.compile(r"\b(?:py\.?test|tox|nox|(?:go|cargo) test)\b")


def improve(project: Project, detected: Detected, jobs: Sequence[Job]) -> Detected:
    commands = "\n".join(line.command for job in jobs for line in job.lines)
    if detected.wraps and RUNS_TESTS.search(commands) and not re.search(rf"\b{detected.tool}\b", commands):
        # CI tests without these tasks, so a linter in one is no reason to run the suite a second time.
        return replace(
            detected, wraps={name: tasks.LINTS.sub("", it).strip() for name, it in detected.wraps.items()}
        )
    runs_tests = re.compile(TESTS.get(detected.tool, "(?!)"))
    found = [
        (job.file, [each for each in job.lines[:at] if each.plain and each.folder == project.folder], line)
        for job in jobs
        for at, line in enumerate(job.lines)
        if line.folder == project.folder and runs_tests.match(line.command)
    ]
    if not (found and detected.has_tests):
        return detected
    file, before, _ = found[0]
    detected = _with_options(detected, [line for _, _, line in found], file)
    if detected.manifest == "package.json":
        detected = _without_unused_linters(project, _with_install_option(detected, before, file), jobs)
    if first := _preparation(before):
        detected = detected.after(first, f"{file} runs `{first}` before its tests.")
    if detected.tool == "pip" and (wanted := list(dict.fromkeys(_requirements(project, before)))):
        new = [word for each in wanted if each[-1] not in " ".join(detected.setup).split() for word in each]
        because = [f"{file} installs `{' '.join(new)}` for its tests."] if new else []
        setup = [*detected.setup, *virtualenv.pip_install(project, new)]
        detected = replace(detected, setup=setup, because=[*detected.because, *because])
    return detected


def tests(project: Project, jobs: Sequence[Job]) -> Detected | None:
    """For a repository in which nothing else was found: the scripts of its own that CI tests it with."""
    for job in (each for each in jobs if each.self_contained):
        lines = [line for line in job.lines if line.plain and not line.folder]
        steps: dict[str, str] = {}
        for at, line in enumerate(lines):
            named = OWN_TESTS.fullmatch(line.command)
            if named and named[1].removeprefix("./") in project.files:
                first = _preparation(lines[:at]) if not steps else ""
                steps[named[1].removeprefix("./")] = " && ".join(filter(None, [first, line.command]))
        if steps:
            return Detected(manifest=job.file, tool="CI", steps=steps)
    return None


def _with_install_option(detected: Detected, lines: Sequence[Line], file: str) -> Detected:
    for found in filter(None, (INSTALL_OPTION.match(line.command) for line in lines)):
        if found[1] == detected.tool:
            because = [*detected.because, f"{file} installs with `{found[2]}`."]
            *first, install = detected.setup
            return replace(detected, setup=[*first, f"{install} {found[2]}"], because=because)
    return detected


def _without_unused_linters(project: Project, detected: Detected, jobs: Sequence[Job]) -> Detected:
    """Nothing keeps such a script working. One that tests is kept, because it may be all that sees a fault."""
    text, scripts = "\n".join(job.text for job in jobs), project.table("package.json", "scripts")
    commands = [line.command for job in jobs for line in job.lines]
    if CALLS_WORKFLOW.search(text) or any(map(CALLS_TASK.match, commands)):
        return detected
    reached = scripts_reached(scripts, [*commands, f"npm {text}"])
    steps, because = dict(detected.steps), list(detected.because)
    for name in (it for it in detected.steps if it.endswith((" lint", " typecheck"))):
        script = steps[name].split()[-1]
        if script not in reached and scripts[script].split()[0] not in text:
            because.append(f"No workflow runs `{steps.pop(name)}`, so it is left out.")
    return replace(detected, steps=steps, because=because)


def _preparation(lines: Sequence[Line]) -> str:
    return " && ".join(dict.fromkeys(line.command for line in lines if PREPARES.fullmatch(line.command)))


def _with_options(detected: Detected, lines: Sequence[Line], file: str) -> Detected:
    """Only those that every run in CI has: where it splits its tests among jobs, no part may be lost."""
    for name, pattern in OPTIONS.items():
        if name in detected.steps and all(line.plain for line in lines):
            first, *others = (re.findall(pattern, line.command.partition(name)[2]) for line in lines)
            taken = _words(" ".join(it.partition(name)[2] for it in detected.steps.values()))
            new = [it for it in first if not _words(it) <= taken]
            if shared := " ".join(it for it in new if all(it in each for each in others)).replace("'", '"'):
                command = detected.steps[name].replace(name, f"{name} {shared}", 1)
                because = [*detected.because, f"{file} runs {name} with `{shared}`."]
                detected = replace(detected, steps=detected.steps | {name: command}, because=because)
    return detected


def _words(options: str) -> set[str]:
    return set(re.findall(r"[^\s=\"']+", options))


def _requirements(project: Project, lines: Sequence[Line]) -> Iterator[tuple[str, ...]]:
    for found in filter(None, (PIP_INSTALL.fullmatch(line.command) for line in lines)):
        words = shlex.split(found[1])
        for before, word in zip(["", *words], words, strict=False):
            if before in ("-r", "--requirement") and word.removeprefix("./") in project.files:
                yield "-r", word.removeprefix("./")
            elif re.fullmatch(r"\.\[[\w, -]+\]", word):
                yield "-e", word
            elif PACKAGE.fullmatch(word) and before not in TAKE_A_VALUE and not NOT_FOR_TESTS.match(word):
                yield (word,)
