"""Which commands set up, format and verify a repository: the configured ones, else detected ones."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from pathspec import GitIgnoreSpec

from launchrail_protocol.recipe import Recipe, Shell, VerifyStep, on_platform
from launchrail_protocol.results import FailureKind, JobFailed, StepReport
from launchrail_protocol.wire import Platform
from launchrail_runner.checks.ecosystems import builds, from_ci, node, python, simple_tools, tasks
from launchrail_runner.checks.ecosystems.base import Detected, Project, may_hold_project
from launchrail_runner.checks.pins import PinnedTools, find_pinned, read_pins
from launchrail_runner.checks.tree import Tree, broken
from launchrail_runner.checks.workflows import read_jobs
from launchrail_runner.shell import Unclear, bash, cmd

Detector = Callable[[Project], Detected | None]
Found = dict[tuple[Detector, str], tuple[Project, Detected]]  # by ecosystem and folder

DETECTORS: tuple[Detector, ...] = (
    node.detect,
    python.detect,
    builds.cargo,
    builds.go,
    builds.dotnet,
    builds.maven,
    builds.gradle,
    *simple_tools.TOOLS,
    tasks.make,
    tasks.just,
    tasks.scripts,
)
MAX_PROJECTS = 50


@dataclass(frozen=True)
class Toolchain:
    """The commands for one platform. `source` says where the verify steps come from."""

    platform: Platform
    setup: str | None
    format: str | None
    steps: list[VerifyStep]  # `run` is a string, empty where the step has no command for this platform
    source: str
    path: list[str] = field(default_factory=list)  # folders of programs that the detected set-up makes
    leftovers: list[str] = field(default_factory=list)  # .gitignore lines for files that belong in no commit
    because: list[str] = field(default_factory=list)  # what the detected commands go by
    pinned: PinnedTools = field(default_factory=PinnedTools)
    installs: list[tuple[Project, Detected]] = field(default_factory=list, compare=False)  # behind `setup`

    def setup_in(self, checkout: Tree) -> str | None:
        """With the checkout's own requirements, or a change to them would be tested with the old ones."""
        with suppress(JobFailed):  # the installer will say what is wrong with its manifest
            return _setup((at, _as_in(checkout, at, it)) for at, it in self.installs) or self.setup
        return self.setup

    def environment(self, workdir: Path, inherited_path: str | None = None) -> dict[str, str]:
        """Puts the checkout's virtualenv and `node_modules/.bin` first on PATH, by default the runner's."""
        # The ceiling keeps mise from the operator's own files above the checkout, which it would refuse.
        mise = {"MISE_TRUSTED_CONFIG_PATHS": str(workdir), "MISE_CEILING_PATHS": str(workdir.parent)}
        env = mise if self.pinned.uses_mise else {}
        if not (self.path or self.pinned.path):
            return env
        rest = os.environ.get("PATH", os.defpath) if inherited_path is None else inherited_path
        folders = [*(workdir / folder for folder in self.path), *self.pinned.path]
        return env | {"PATH": os.pathsep.join([*map(str, folders), rest])}

    def with_pins(self, tree: Tree, links: Path) -> "Toolchain":
        """With the versions that `tree` pins, as far as this machine has them."""
        pinned = find_pinned(read_pins(tree), links, with_uv="uv sync" in (self.setup or ""))
        pinned.uses_mise = any(re.search(r"(^|/)\.?mise[./-]", path) for path in tree.files)
        return replace(self, pinned=pinned)


def resolve(recipe: Recipe, tree: Tree, platform: Platform, changed: Tree | None = None) -> Toolchain:
    """`tree` is the default branch's. Raises JobFailed where set-up or verify needs a broken manifest.

    The `changed` tree can add a project's first tests, and can take no step away.
    """
    try:
        known = _with_ci(_detect(tree, platform), tree, platform)
    except JobFailed:
        if recipe.setup is None or recipe.verify is None:
            raise
        known = {}
    first_tests = _first_tests(known, changed, platform) if changed and recipe.verify is None else {}
    found = list(_without_repeats(known | first_tests).values())
    known = _without_repeats(known)
    # With no manifest, an empty virtualenv would only hide the packages that a configured command counts on.
    found = [(project, it) for project, it in found if it.declared or recipe.verify is None]
    setup = _setup(found)
    # `launchrail init` writes the detected command down, and that must change nothing.
    installed = found if recipe.setup is None or _configured(recipe.setup, platform) == (setup or "-") else []
    format_ = _chain(_in_folder(project, it.format) for project, it in found if it.format)
    if recipe.verify is None:
        steps = _detected_steps(list(known.values()))
        steps += [step for step in _detected_steps(found) if all(step.name != it.name for it in steps)]
        source = _source(known, first_tests)
        if recipe.setup is not None and not _configured(recipe.setup, platform):
            steps = [_without_virtualenv(step, platform) for step in steps]
    else:
        steps = [step.model_copy(update={"run": _configured(step.run, platform)}) for step in recipe.verify]
        source = "configured"
        for step in steps:
            _refuse_unclear(step, platform)
    return Toolchain(
        platform=platform,
        setup=setup if recipe.setup is None else _configured(recipe.setup, platform) or None,
        format=format_ if recipe.format is None else _configured(recipe.format, platform) or None,
        steps=steps,
        source=source,
        path=[project.path(folder) for project, it in installed for folder in it.path],
        leftovers=[
            name if name.startswith("*") else f"/{project.path(name)}"
            for project, it in found
            for name in it.leftovers
        ],
        installs=installed,
        because=[line for at, it in found if it.setup or it.steps for line in it.reasons(at)],
    )


def _setup(found: Iterable[tuple[Project, Detected]]) -> str | None:
    return _chain(_in_folder(project, " && ".join(it.setup)) for project, it in found if it.setup)


def _as_in(checkout: Tree, project: Project, detected: Detected) -> Detected:
    if detected.setup_in is None:
        return detected
    prefix = project.path("")
    files = {name.removeprefix(prefix) for name in checkout.files if name.startswith(prefix)}
    own = detected.setup_in(Project(checkout, project.platform, project.folder, files))
    return replace(detected, setup=[*own, *detected.setup[len(detected.setup_in(project)) :]])


def _without_virtualenv(step: VerifyStep, platform: Platform) -> VerifyStep:
    """With no set-up there is none, and the runner's own Python must do."""
    python = "python" if platform == "windows" else "python3"
    return step.model_copy(
        update={"run": re.sub(r"\.venv[/\\](?:bin|Scripts)[/\\]python", python, str(step.run))}
    )


def _configured(command: Shell, platform: Platform) -> str:
    return (on_platform(command, platform) or "").strip()


def _refuse_unclear(step: VerifyStep, platform: Platform) -> None:
    """Before any agent starts, since no change to the code can put this right."""
    if not step.run or (step.runs_on and platform not in step.runs_on):
        return
    try:
        (cmd if platform == "windows" else bash).refuse_unclear(str(step.run))
    except Unclear as error:
        raise JobFailed(
            FailureKind.SETUP,
            f"Cannot tell whether the verify step `{step.name}` fails: {error} "
            "Change it in .github/agent.yml, on the default branch.",
        ) from error


def steps_for(
    toolchain: Toolchain, platform: Platform | None, changed_files: Sequence[str]
) -> tuple[list[VerifyStep], list[StepReport]]:
    """The steps that name `platform` (for None, no platform): those to run, and reports for those skipped."""
    to_run, skipped = [], []
    for step in toolchain.steps:
        if not step.is_for(platform):
            continue
        if not step.run:
            raise JobFailed(
                FailureKind.SETUP,
                f"The verify step `{step.name}` has no command for {toolchain.platform}. "
                "Give it one in .github/agent.yml, or name its platforms under `runs_on`.",
            )
        if step.paths and not _touches(step, changed_files):
            skipped.append(StepReport(name=step.name, command=str(step.run), outcome="skipped"))
        else:
            to_run.append(step)
    return to_run, skipped


def _touches(step: VerifyStep, changed_files: Sequence[str]) -> bool:
    # People write `./src` and, on Windows, `src\app`. Matching nothing would skip the step for ever.
    patterns = [re.sub(r"^(!?)\./", r"\1/", re.sub(r"\\(?![][])", "/", path.strip())) for path in step.paths]
    if all(pattern.startswith("!") for pattern in patterns):
        patterns.insert(0, "*")
    try:
        spec = GitIgnoreSpec.from_lines("*" if pattern in (".", "/") else pattern for pattern in patterns)
    except (ValueError, re.error) as error:
        message = f"The verify step `{step.name}` has a bad pattern under `paths`: {error}"
        raise JobFailed(FailureKind.SETUP, message) from error
    return any(spec.match_file(path) for path in changed_files)


def _detect(tree: Tree, platform: Platform) -> Found:
    """Each ecosystem at the root, and every project with tests below it that no outer one tests."""
    projects = _projects(tree, platform)
    found: Found = {}
    for detector in DETECTORS:
        outer: list[tuple[Project, Detected]] = []
        for project in projects:
            if any(project.folder.startswith(around.path("")) and it.covers(project) for around, it in outer):
                continue
            if (detected := detector(project)) and (detected.has_tests or not project.folder):
                outer.append((project, detected))
                if len(outer) > MAX_PROJECTS:
                    raise broken("this repository", f"it has more than {MAX_PROJECTS} separate projects")
        found |= {(detector, project.folder): (project, it) for project, it in outer}
    return found


def _with_ci(found: Found, tree: Tree, platform: Platform) -> Found:
    jobs = read_jobs(tree)
    found = {key: (project, from_ci.improve(project, it, jobs)) for key, (project, it) in found.items()}
    if jobs and not any(it.has_tests for _, it in found.values()):
        root = Project(tree, platform, "", set(tree.files))
        if scripts := from_ci.tests(root, jobs):
            found[tasks.scripts, ""] = root, scripts
    return found


def _first_tests(known: Found, changed: Tree, platform: Platform) -> Found:
    """The change's projects with tests, where the default branch has none."""
    try:
        found = _detect(changed, platform)
    except JobFailed:
        return {}
    tested = {key for key, (_, it) in known.items() if it.has_tests}
    return {key: (project, it) for key, (project, it) in found.items() if it.has_tests and key not in tested}


def _source(known: Found, first_tests: Found) -> str:
    def manifests(found: Found) -> str:
        return ", ".join(f"{at.path(it.manifest)} ({it.tool})" for at, it in found.values() if it.steps)

    sources = [
        manifests(known),
        manifests(first_tests) and f"the change's first tests in {manifests(first_tests)}",
    ]
    return f"detected from {' and '.join(filter(None, sources))}" if any(sources) else "nothing detected"


def _projects(tree: Tree, platform: Platform) -> list[Project]:
    """Every folder that may hold one, the outer before the inner."""
    files: dict[str, set[str]] = defaultdict(set, {"": set(tree.files)})
    for path in tree.files:
        for slash in re.finditer("/", path):
            files[path[: slash.start()]].add(path[slash.end() :])
    return [Project(tree, platform, it, files[it]) for it in sorted(files) if may_hold_project(it)]


def _without_repeats(found: Found) -> Found:
    """Without a task that only starts a command which is already among the steps."""
    direct = {
        (at.folder, spelling)
        for at, it in found.values()
        for name, run in it.steps.items()
        if name not in it.wraps
        for spelling in (name, tasks.bare(run))
    }

    def needed(project: Project, it: Detected) -> dict[str, str]:
        return {
            name: run for name, run in it.steps.items() if (project.folder, it.wraps.get(name)) not in direct
        }

    return {key: (at, replace(it, steps=needed(at, it))) for key, (at, it) in found.items()}


def _detected_steps(found: list[tuple[Project, Detected]]) -> list[VerifyStep]:
    return [
        VerifyStep(
            name=f"{name} ({project.folder})" if project.folder else name,
            run=f"{_cd(project, project.folder)} && {command}" if project.folder else command,
            junit=project.path(it.junit) if it.junit else None,
        )
        for project, it in found
        for name, command in it.commands.items()
    ]


def _in_folder(project: Project, command: str) -> str:
    if not project.folder:
        return command
    back = re.sub(r"[^/]+", "..", project.folder)
    return f"{_cd(project, project.folder)} && {command} && {_cd(project, back)}"


def _cd(project: Project, folder: str) -> str:
    name = folder.replace("/", "\\") if project.windows else folder
    return f"cd {name}" if re.fullmatch(r"[\w./+-]+", folder) else f'cd "{name}"'


def _chain(commands: Iterable[str]) -> str | None:
    return " && ".join(dict.fromkeys(commands)) or None
