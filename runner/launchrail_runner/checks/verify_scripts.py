"""Which of a repository's own scripts and files the verify commands run."""

import json
import posixpath
import re
from collections.abc import Sequence
from typing import Any

from launchrail_runner.checks.tree import Tree, read_text, table

TEST_SCRIPT = re.compile(r"(?:pre|post)?(?:.*[:_-])?(?:tests?|spec|unit|e2e|jest|vitest|mocha)(?:[:_-].*)?")
OTHER_JOB = re.compile(r"build|compile|bundle|generate|lint|type|tsc|format|prettier|install|prepare|clean")
# A rule or a variable about tests, with its recipe and continued lines.
MAKE_TESTS = (
    r"(?mi)^\ufeff?((?:[\w-]*[_-])?(?:(?:py|unit)?tests?|check)(?:[_-][\w-]*|flags|args)? *[:?+]?[:=])"
    r"(?:.*\\\r?\n|.*\n(?:(?:#.*|\r)?\n)*(?=\t))*.*"
)
# A file is run, or configures the run, where it starts a command or follows one of these words.
RUNS_NEXT_WORD = re.compile(
    r"(?i)(?:.*/)?(?:(?:ba|z|da)?sh|python[\d.]*|py|node|tsx|ts-node|pwsh|powershell|ruby|perl|call|source|\.|run"
    r"|-file|-c|-f|-r|--config|--require|--import)(?:\.exe)?"
)


def scripts_reached(scripts: dict[str, Any], commands: Sequence[str]) -> list[str]:
    """Those of package.json that the commands start: directly, through each other, or as hooks."""
    reached: list[str] = []
    waiting = [it for it in commands if re.search(r"\b(?:p?np[mx]|yarn|bun|node|turbo|nx|lerna)\b", it)]
    while waiting:
        for word in re.findall(r"[\w:.*-]+", waiting.pop().replace("npm:", "")):
            pattern = re.compile("(?:pre|post)?" + re.escape(word).replace(r":\*", ":.*"))
            found = [name for name in scripts if name not in reached and pattern.fullmatch(name)]
            reached += found
            waiting += [str(scripts[name]) for name in found]
    return reached


def scripts_for_tests(scripts: dict[str, Any], commands: Sequence[str]) -> list[str]:
    named = [f"npm run {name}" for name in scripts if TEST_SCRIPT.fullmatch(name)]
    return [name for name in scripts_reached(scripts, [*commands, *named]) if not OTHER_JOB.search(name)]


def _inner_commands(tree: Tree, folder: str, commands: Sequence[str]) -> list[str]:
    """What the commands start through the folder's package.json and Makefile."""
    try:
        scripts = table(table(json.loads(read_text(tree, f"{folder}package.json") or "{}")).get("scripts"))
    except (ValueError, RecursionError):
        scripts = {}
    inner = [str(scripts[name]) for name in scripts_reached(scripts, commands) if not OTHER_JOB.search(name)]
    if any(re.search(r"\bg?make\b", command) for command in commands):
        for rule in re.finditer(MAKE_TESTS, read_text(tree, f"{folder}Makefile")):
            inner += re.findall(r"\n\t[@-]*(.*)", rule[0])
    return [f'cd "./{folder}" && {command}' for command in inner]


def files_run(tree: Tree, commands: Sequence[str], changed: Sequence[str]) -> tuple[set[str], set[str]]:
    """The paths that the commands may run, as far as `changed` is concerned, and their programs' names."""
    above = {path[: slash.end()] for path in changed for slash in re.finditer("/", path)}
    files = set(tree.files)
    folders = [it for it in ("", *above) if {f"{it}package.json", f"{it}Makefile"} & files]
    inner = [command for folder in folders for command in _inner_commands(tree, folder, commands)]
    paths, programs = set(), set()
    for command in (*commands, *inner):
        folder = ""
        for part in re.split(r"[&|;\n()]+", command.replace("\\", "/")):
            words = [word.strip("\"'") for word in re.findall(r""""[^"]*"|'[^']*'|[^\s=]+=?""", part)]
            while words and words[0].endswith("="):
                del words[:2]  # NAME=value
            if words[:1] == ["cd"]:
                folder = posixpath.join(folder, words[-1])
            runs = True
            for previous, word in zip(["", *words], words, strict=False):
                if previous in ("", "-m"):
                    programs.add(word.lower())
                if runs:
                    paths.add(posixpath.normpath(posixpath.join(folder, word)))
                runs = bool(RUNS_NEXT_WORD.fullmatch(word.rstrip("="))) or (runs and word.startswith("-"))
    return paths, programs
