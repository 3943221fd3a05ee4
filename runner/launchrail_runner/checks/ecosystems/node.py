"""npm, pnpm and Yarn."""

import re

from launchrail_runner.checks.ecosystems.base import Detected, Project, is_sample
from launchrail_runner.checks.tree import Table, broken, table

LOCKFILES = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
# Each step runs the first of its scripts that exists.
SCRIPTS = {
    "typecheck": ("typecheck", "type-check", "check-types"),
    "lint": ("lint",),
    "test": ("test",),
}
NO_TEST = re.compile(r"""echo (?:"[^"]*"|'[^']*'|[^&|;"']*)(?:\s?(?:&&|;)\s?exit \d+)?|true|exit 0|""")
ONLY_CHECKS = re.compile(
    r"--(?:check|list-different|dry-run)\b|\bprettier\b[^&|;]{0,200} -[cl]\b|[: ]check\b"
)
NEEDS_WRITE_FLAG = re.compile(r"\b(?:prettier|biome|eslint|standard)\b")
WRITE_FLAG = re.compile(r"--(?:write|fix|apply)\b| -w\b")


def detect(project: Project) -> Detected | None:
    if "package.json" not in project.files:
        return None
    package = project.manifest("package.json")
    scripts = _scripts(project, "package.json")
    manager = _manager(project, package)
    berry = manager == "yarn" and _is_berry(project, package)
    steps = {}
    for step, names in SCRIPTS.items():
        if name := next((name for name in names if name in scripts), None):
            steps[f"{manager} {step}"] = f"{manager} run {name}"
    if "test" not in scripts and (command := _workspace_tests(project, package, manager, berry)):
        steps[f"{manager} test"] = command
    return Detected(
        manifest="package.json",
        tool=manager,
        setup=[_install(project, manager, berry)],
        format=f"{manager} run format" if _writes(scripts.get("format")) else None,
        steps=steps,
        path=["node_modules/.bin"],
        leftovers=_berry_leftovers(project) if berry else [],
    )


def _scripts(project: Project, name: str) -> dict[str, str]:
    """The scripts that do something, which leaves out the `test` of `npm init`."""
    scripts = table(project.manifest(name), project.path(name), "scripts")
    for used in ("format", *(script for names in SCRIPTS.values() for script in names)):
        if not isinstance(scripts.get(used, ""), str):
            raise broken(project.path(name), f"the script `{used}` must be a string")
    return {
        key: script
        for key, script in scripts.items()
        if isinstance(script, str) and not NO_TEST.fullmatch(script.strip())
    }


def _manager(project: Project, package: Table) -> str:
    if declared := package.get("packageManager"):
        name = str(declared).partition("@")[0]
        if name not in LOCKFILES:
            raise broken(project.path("package.json"), f"`packageManager` is {name!r}, not npm, pnpm or yarn")
        return name
    for name, lockfiles in LOCKFILES.items():
        if project.first(*lockfiles):
            return name
    if "pnpm-workspace.yaml" in project.files:
        return "pnpm"
    return "yarn" if project.first(".yarnrc.yml", ".yarnrc") else "npm"


def _is_berry(project: Project, package: Table) -> bool:
    if version := str(package.get("packageManager") or "").partition("@")[2]:
        return not version.startswith(("0.", "1."))
    return ".yarnrc.yml" in project.files or "\n__metadata:" in "\n" + project.text("yarn.lock")[:1000]


def _install(project: Project, manager: str, berry: bool) -> str:
    locked = project.first(*LOCKFILES[manager])
    if manager == "npm":
        return f"npm {'ci' if locked else 'install --no-package-lock'} --no-audit --no-fund"
    if berry:
        return f"yarn install {'--immutable' if locked else '--no-immutable'}"
    return f"{manager} install {'--frozen-lockfile' if locked else '--no-lockfile'}"


def _berry_leftovers(project: Project) -> list[str]:
    """Berry runs no script without these files, so they cannot be switched off."""
    made = ("yarn.lock", ".pnp.cjs", ".pnp.loader.mjs", ".yarn/install-state.gz")
    return [name for name in made if name not in project.files]


def _workspace_tests(project: Project, package: Table, manager: str, berry: bool) -> str | None:
    """For a workspace whose root leaves testing to its packages."""
    if not package.get("workspaces") and "pnpm-workspace.yaml" not in project.files:
        return None
    members = [name for name in sorted(project.files) if name.endswith("/package.json")]
    if not any("test" in _scripts(project, name) for name in members if not is_sample(name)):
        return None
    if manager == "pnpm":
        return "pnpm --recursive --no-bail run test"
    if manager == "npm":
        return "npm run test --workspaces --if-present"
    return "yarn workspaces foreach --all run test" if berry else "yarn workspaces run test"


def _writes(script: str | None) -> bool:
    if not script:
        return False
    if WRITE_FLAG.search(script):
        return True
    return not ONLY_CHECKS.search(script) and not NEEDS_WRITE_FLAG.search(script)
