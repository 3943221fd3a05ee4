"""What a repository's GitHub workflows say about building and testing it. Only plain `run:` lines count."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from launchrail_protocol import yaml_input
from launchrail_protocol.validation import InputError
from launchrail_runner.checks.tree import Tree, table

WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
MAX_WORKFLOWS = 50
FOR_RELEASES = re.compile(r"(?i)release|publish|deploy|nightly")
# One command, that means the same anywhere: no variable, expression, pipe, redirection or second command.
PLAIN = re.compile(r"""[\w./][\w ./:=@,+*\[\]()"'-]*""")
STARTS_CONTAINER = re.compile(r"docker[ -](?:compose|run)")
COMPOUND = re.compile(r"(?m)^\s*(?:if|for|while|until|case|pushd|function)\b|<<|\(\)\s*\{")


@dataclass(frozen=True)
class Line:
    command: str
    folder: str
    plain: bool  # else it may or may not run, or takes values that only CI has


@dataclass(frozen=True)
class Job:
    file: str
    lines: list[Line]
    self_contained: bool  # it needs no service or container
    text: str  # all of it, with its matrix and actions


def read_jobs(tree: Tree) -> list[Job]:
    """Those that check a change. A workflow that cannot be read is no evidence, and no fault."""
    jobs = []
    for path in sorted(filter(WORKFLOW.fullmatch, tree.files))[:MAX_WORKFLOWS]:
        try:
            workflow = table(yaml_input.parse(tree.read(path) or b"", path).values)
        except InputError:
            continue
        for name, job in table(workflow.get("jobs")).items() if _checks_changes(path, workflow) else ():
            job = table(job)
            elsewhere = re.search(r"windows|macos", str(job.get("runs-on")))
            if not (elsewhere or FOR_RELEASES.search(name) or "environment" in job):
                lines = list(_lines(job, _defaults(workflow) | _defaults(job)))
                served = job.keys() & {"services", "container"} or STARTS_CONTAINER.search(str(job))
                jobs.append(Job(path, lines, not served, str(job)))
    return jobs


def _checks_changes(path: str, workflow: dict[str, Any]) -> bool:
    events = workflow.get("on")
    names = set(map(str, events)) if isinstance(events, dict | list) else {str(events)}
    push = table(table(events).get("push")).keys()
    only_tags = "tags" in push and "branches" not in push
    on_push = ("push" in names and not only_tags) or "workflow_call" in names
    return "pull_request" in names or (on_push and not FOR_RELEASES.search(path))


def _lines(job: dict[str, Any], defaults: dict[str, Any]) -> Iterator[Line]:
    steps = job.get("steps")
    for step in (defaults | table(each) for each in (steps if isinstance(steps, list) else ())):
        script, folder = step.get("run"), str(step.get("working-directory") or ".")
        if not isinstance(script, str):
            continue
        conditional = "if" in step or str(step.get("continue-on-error", False)).lower() != "false"
        sure = not (conditional or COMPOUND.search(script)) and step.get("shell", "bash") in ("bash", "sh")
        for command in re.split(r"\n|&&", script.replace("\\\n", " ")):
            command = " ".join(re.sub(r"(?:^|\s)#.*", "", command).split())
            if command.startswith("cd "):
                folder = posixpath.join(folder, command.removeprefix("cd "))
            elif command:
                place = posixpath.normpath(folder)
                yield Line(command, "" if place == "." else place, sure and _is_plain(command))


def _is_plain(command: str) -> bool:
    outside_quotes = re.sub(r"\"[^\"']*\"|'[^\"']*'", "", command)
    return bool(PLAIN.fullmatch(command)) and not re.search(r"[\"'()]", outside_quotes)


def _defaults(owner: dict[str, Any]) -> dict[str, Any]:
    return table(table(owner.get("defaults")).get("run"))
