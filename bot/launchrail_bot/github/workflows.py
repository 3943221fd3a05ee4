"""What a repository's CI would let a pushed commit reach. Whatever cannot be judged counts as exposed.

So `if:` conditions and path filters are taken to let every job run.
"""

import asyncio
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from launchrail_bot.forge import ForgeRefused, Route
from launchrail_bot.github.contents import Contents
from launchrail_protocol import yaml_input
from launchrail_protocol.validation import InputError

WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml", re.IGNORECASE)
OTHER_CI = re.compile(
    r"\.(circleci|buildkite|semaphore|teamcity|woodpecker|tekton)/.+|Jenkinsfile|vercel\.json|netlify\.toml"
    r"|\.?(travis|gitlab-ci|drone|cirrus|woodpecker|appveyor|azure-pipelines|cloudbuild|buildspec|bitrise)\.ya?ml"
)
SECRET = re.compile(r"\bsecrets\b(?!\.GITHUB_TOKEN\b)", re.IGNORECASE)
HOSTED = re.compile(r"(ubuntu|windows|macos)-(latest|slim|[\d.]+)(-(arm|intel|large|xlarge))?", re.IGNORECASE)
MATRIX_VALUE = re.compile(r"\$\{\{\s*matrix\.([\w-]+)\s*\}\}")
WILDCARDS = {"**": ".*", "*": "[^/]*", "?": "?", "+": "+"}
# They take no branch filter. Launchrail posts checks, and answers review comments.
UNFILTERED = ("create", "check_run", "check_suite", "pull_request_review", "pull_request_review_comment")
ON_MERGE = ("merge_group", "deployment")
MALFORMED = (InputError, AttributeError, KeyError, TypeError, re.error)

Yaml = dict[str, Any]


@dataclass(frozen=True, eq=False)
class _Workflow:
    path: str
    values: Yaml

    @property
    def name(self) -> str:
        return str(self.values.get("name") or self.path).casefold()

    @property
    def events(self) -> dict[str, Yaml]:
        on = self.values["on"]
        return {name: (on[name] if isinstance(on, dict) else None) or {} for name in _listed(on)}


async def exposure(
    contents: Contents, commits: Iterable[str], route: Route, *, hosted_runners: bool
) -> list[str]:
    """Each event takes its workflows from one of `commits`, so those of all are judged together."""
    files: list[tuple[str, bytes]] = []
    for commit in dict.fromkeys(commits):
        tree = await contents.tree(commit)
        if not tree.complete:
            raise ForgeRefused("The repository has too many files to list.")
        if other := min(filter(OTHER_CI.fullmatch, tree.blobs), default=None):
            return [f"whatever {other} has"]
        for path in filter(WORKFLOW.fullmatch, tree.blobs):
            files.append((path, await contents.read_file(commit, path) or b""))
    return await asyncio.to_thread(judge, dict.fromkeys(files), route, hosted_runners=hosted_runners)


def judge(files: Iterable[tuple[str, bytes]], route: Route, *, hosted_runners: bool = True) -> list[str]:
    """Short phrases, such as "secrets in ci.yml". Enterprise Server has no hosted runners."""
    workflows: list[_Workflow] = []
    found: set[str] = set()
    path = ""
    try:
        for path, content in files:
            workflows.append(_Workflow(path, yaml_input.parse(content, path).values))
        started: dict[_Workflow, set[str]] = {each: set() for each in workflows}
        for _ in range(4):  # GitHub follows a chain of `workflow_run` for three levels
            for workflow in workflows:
                path = workflow.path
                started[workflow] = _branches_run_on(workflow, route, started)
        for workflow in filter(started.get, workflows):
            path = workflow.path
            offers = _offers(workflow, workflows, hosted_runners, callers=())
            found.update(f"{offer} in {_short(path)}" for offer in offers)
    except MALFORMED:
        found.add(f"whatever {_short(path)} has, which cannot be read")
    return sorted(found)


def _branches_run_on(workflow: _Workflow, route: Route, started: Mapping[_Workflow, set[str]]) -> set[str]:
    """Empty where it does not start."""
    branch, base = route.branch, route.base_branch
    anywhere = {branch, base, route.default_branch}
    runs: set[str] = set()
    for event, filters in workflow.events.items():
        if event == "push":
            kinds = {name.removesuffix("-ignore") for name in filters}
            only_tags = "tags" in kinds and "branches" not in kinds
            pushed = [] if only_tags else [branch, base] if route.merges_unasked else [branch]
            runs.update(each for each in pushed if _passes(filters, each))
        elif event in ("pull_request", "pull_request_target"):
            in_time = route.merges_unasked or _listed(filters.get("types")) != ["closed"]
            if in_time and _passes(filters, base):
                runs |= {branch} if event == "pull_request" else anywhere
        elif event == "workflow_run":
            names = {name.casefold() for name in _listed(filters["workflows"])}
            before = {each for other, on in started.items() if other.name in names for each in on}
            # A name that no file has may be a pattern, or a workflow of GitHub's own, such as CodeQL.
            before |= anywhere if names - {other.name for other in started} else set()
            if any(_passes(filters, each) for each in before):
                runs |= anywhere
        elif event in UNFILTERED or (event in ON_MERGE and route.merges_unasked):
            runs |= anywhere
    return runs


def _passes(filters: Yaml, branch: str) -> bool:
    if "branches" in filters:
        return _matches(filters["branches"], branch)
    return not _matches(filters.get("branches-ignore"), branch)


def _matches(patterns: object, branch: str) -> bool:
    """The last pattern that fits decides."""

    def translated(part: re.Match[str]) -> str:
        text = part[0]
        return WILDCARDS.get(text) or (text if text[0] == "[" else re.escape(text[-1]))

    for pattern in reversed(_listed(patterns)):
        if re.fullmatch(re.sub(r"\*\*|\[\w[\w-]*\]|\\?.", translated, pattern.removeprefix("!")), branch):
            return not pattern.startswith("!")
    return False


def _offers(
    workflow: _Workflow, workflows: list[_Workflow], hosted_runners: bool, callers: tuple[_Workflow, ...]
) -> Iterator[str]:
    # A job is sent only the secrets that its workflow names, be they the repository's or an environment's.
    if any(SECRET.search(text.partition("${{")[2]) for text in _texts(workflow.values)):
        yield "secrets"
    for job in workflow.values["jobs"].values():
        permissions = job.get("permissions", workflow.values.get("permissions"))
        if permissions is None and not callers:  # the default is a setting that only admins can read
            yield "a token that may write (no permissions are set)"
        elif {*_texts(permissions)} - {"read", "read-all", "none"}:
            yield "a token that may write"
        if "uses" not in job:
            if not (hosted_runners and _is_hosted(job)):
                yield "a runner that may be self-hosted"
            continue
        called = [each for each in workflows if f"./{each.path}" == job["uses"]]
        if not called:
            yield "whatever a workflow from elsewhere has"
        for each in called:
            if each not in callers:
                yield from _offers(each, workflows, hosted_runners, (*callers, each))


def _is_hosted(job: Yaml) -> bool:
    labels = job["runs-on"]
    if isinstance(labels, str) and (name := MATRIX_VALUE.fullmatch(labels)):
        matrix = job.get("strategy", {}).get("matrix")
        added = matrix.get("include", []) if isinstance(matrix, dict) else None
        if not (isinstance(added, list) and all(isinstance(row, dict) for row in added)):
            return False  # an expression makes it
        labels = [label for row in (matrix, *added) for label in _listed(row.get(name[1]))]
    return bool(labels) and all(HOSTED.fullmatch(str(label)) for label in _listed(labels))


def _listed(value: Any) -> list[str]:
    return [value] if isinstance(value, str) else list(value or [])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _short(path: str) -> str:
    return path.rpartition("/")[2]
