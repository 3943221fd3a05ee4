"""npm, pnpm, Yarn and Bun."""

import re
from fnmatch import fnmatchcase

from launchrail_runner.checks.ecosystems import tasks
from launchrail_runner.checks.ecosystems.base import Detected, Project, is_sample
from launchrail_runner.checks.tree import Table, broken

LOCKFILES = {
    "pnpm": ("pnpm-lock.yaml",),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock", "bun.lockb"),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
}
# Each step runs the first of its scripts that exists.
SCRIPTS = {
    "typecheck": ("typecheck", "type-check", "check-types"),
    "lint": ("lint",),
}
YARN_FOLDER = ".yarn-tool"
EVERY_PACKAGE = re.compile(r"\b(?:workspaces|turbo|lerna|nx|recursive)\b| -(?:r|ws)\b")
CALL = re.compile(r"(?:(?:npm|pnpm|yarn|bun) run|npm(?= test)|pnpm|yarn) ([\w:-]+)")
# Only these name a script. Elsewhere `e2e` may be a folder to leave out, and `test` an option.
STARTS = re.compile(
    r"\b(?:npm|pnpm|yarn|bun|nr|node --run)(?: (?:run(?:-script)?|--silent|-s))*[ :]['\"]?(/?\^?\w[^\s'\"]*)"
    r"|\b(?:run-[sp]|npm-run-all2?|start-(?:server-and-)?test) ([^&|;]*)"
)
CHANGES_MEANING = re.compile(r"^(?:cd|pushd|export|set|exit)\b|[|;&]")
BUN_TEST = re.compile(r"[._](?:test|spec)\.[jt]sx?$")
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
    steps, tests = {}, _test_scripts(scripts)
    started = _started_by(tests, scripts, () if berry or manager == "pnpm" else ("pre", "post"))
    for step, names in SCRIPTS.items():
        if (name := next((name for name in names if name in scripts), None)) and name not in started:
            steps[f"{manager} {step}"] = f"{manager} run {name}"
    steps |= {f"{manager} {name}": f"{manager} run {name}" for name in tests}
    members = _members(project, package)
    theirs = [_scripts(project, f"{it}/package.json") for it in members if not is_sample(f"{it}/")]
    for name in sorted({name for each in theirs for name in _test_scripts(each)}):
        if not EVERY_PACKAGE.search(scripts.get(name, "")):
            label = f"{manager} {name}{' (packages)' if name in tests else ''}"
            steps[label] = _in_every_package(manager, berry, name)
    if manager == "bun" and not tests and not members and any(map(BUN_TEST.search, project.files)):
        steps["bun test"] = "bun test"
    if (lint := f"{manager} lint") in steps and WRITE_FLAG.search(scripts["lint"]):
        steps[lint] = steps.pop(lint)  # last, or the tests would run on what it has repaired
    fetch = _fetch_yarn(project, package) if berry else []
    detected = Detected(
        manifest="package.json",
        tool=manager,
        setup=[*fetch, _install(project, manager, berry)],
        format=f"{manager} run format" if _writes(scripts.get("format")) else None,
        steps=steps,
        path=["node_modules/.bin", *([f"{YARN_FOLDER}/node_modules/.bin"] if fetch else [])],
        leftovers=_berry_leftovers(project) if berry else [],
        covers=lambda inner: project.relative(inner) in members,
    )
    builds_anyway = re.search(r"\b(?:build|turbo|nx)\b", f"{scripts.get('pretest')} {scripts.get('test')}")
    if not builds_anyway and (unbuilt := _unbuilt_dependency(project, members)):
        build = f"{manager} run build" if "build" in scripts else _in_every_package(manager, berry, "build")
        return detected.after(build, f"Other packages import {unbuilt}, whose entry point a build makes.")
    return detected


def _unbuilt_dependency(project: Project, members: list[str]) -> str | None:
    """A package that another one uses, and whose entry points are not in the repository."""
    manifests = {it: f"{it}/package.json" for it in sorted(members) if not is_sample(f"{it}/")}
    used = {
        name
        for file in ("package.json", *manifests.values())
        for kind in ("dependencies", "devDependencies")
        for name in project.table(file, kind)
    }
    for folder, file in manifests.items():
        package = project.manifest(file)
        entries = re.findall(r"'([\w./-]+)'(?!:)", repr([package.get("exports") or package.get("main")]))
        paths = [f"{folder}/{it.removeprefix('./')}" for it in entries if not it.endswith("package.json")]
        exists = any(project.first(it, f"{it}.js", f"{it}/index.js") for it in paths)
        if paths and not exists and str(package.get("name")) in used and "build" in _scripts(project, file):
            return str(package["name"])
    return None


def _scripts(project: Project, name: str) -> dict[str, str]:
    """The scripts that do something, which leaves out the `test` of `npm init`."""
    scripts = project.table(name, "scripts")
    for used in ("format", "test", *(script for names in SCRIPTS.values() for script in names)):
        if not isinstance(scripts.get(used, ""), str):
            raise broken(project.path(name), f"the script `{used}` must be a string")
    return {
        key: script
        for key, script in scripts.items()
        if isinstance(script, str) and not NO_TEST.fullmatch(script.strip())
    }


def _test_scripts(scripts: dict[str, str]) -> list[str]:
    """`check` is a linter here. A script that starts `test` may narrow it, so `_includes` decides on that."""
    bodies = {name: script for name, script in scripts.items() if name != "check"}
    calls = {name: " ".join(_named_in(script) - {"test"}) for name, script in bodies.items()}
    names = tasks.choose(bodies, calls)
    commands = {name: _commands_of(name, dict(scripts)) for name in names}
    for name in list(reversed(names)):
        if any(_includes(commands[other], commands[name]) for other in names if other != name):
            names.remove(name)
    return names


def _named_in(script: str) -> set[str]:
    """The scripts of this package whose failure it passes on, or patterns for them."""
    if tasks.ELSEWHERE.search(script) or "||" in script:
        return set()
    words = " ".join(map("".join, STARTS.findall(script)))
    return set(re.findall(r"(?<![\w-])\w[\w:*-]*", re.sub(r"\.\*|(?<=:)/", "*", words)))


def _started_by(names: list[str], scripts: dict[str, str], hooks: tuple[str, ...]) -> set[str]:
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) in scripts and name not in found:
            found.add(name)
            waiting += [*_named_in(scripts[name]), *(hook + name for hook in hooks)]
    return found


def _commands_of(name: str, scripts: dict[str, str], depth: int = 0) -> list[str]:
    """With those of the scripts that it calls, each taken out of `scripts`."""
    found = []
    whole = "&&".join(scripts.pop(prefix + name, "") for prefix in ("pre", "", "post"))
    for command in filter(None, map(str.strip, whole.split("&&"))):
        called = CALL.fullmatch(command)
        is_known = called and called[1] in scripts and depth < tasks.MAX_DEPTH
        found += _commands_of(called[1], scripts, depth + 1) if called and is_known else [command]
    return found


def _includes(commands: list[str], others: list[str]) -> bool:
    """As a `test-all` does that starts like `test`, and goes on."""
    in_place = not any(CHANGES_MEANING.search(it) for it in commands)
    return in_place and commands[:1] == others[:1] and set(others) <= set(commands)


def _manager(project: Project, package: Table) -> str:
    if declared := package.get("packageManager"):
        name = str(declared).partition("@")[0]
        if name not in LOCKFILES:
            raise broken(
                project.path("package.json"), f"`packageManager` is {name!r}, not npm, pnpm, yarn or bun"
            )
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


def _fetch_yarn(project: Project, package: Table) -> list[str]:
    """Most machines have Yarn 1, which refuses to work where a later one is named but not committed."""
    version = re.match(r"yarn@(\d+\.\d+\.\d+)(?:\+|$)", str(package.get("packageManager")))
    if not version or "yarnPath" in project.text(".yarnrc.yml"):
        return []
    fetch = f"npm install --no-save --prefix {YARN_FOLDER} @yarnpkg/cli-dist@{version[1]}"
    return [f"(yarn plugin runtime || {fetch})"]  # Yarn 1 has no such command, but does answer --version


def _install(project: Project, manager: str, berry: bool) -> str:
    locked = project.first(*LOCKFILES[manager])
    if manager == "npm":
        return f"npm {'ci' if locked else 'install --no-package-lock'} --no-audit --no-fund"
    if berry:
        return f"yarn install {'--immutable' if locked else '--no-immutable'}"
    unlocked = "--no-save" if manager == "bun" else "--no-lockfile"
    return f"{manager} install {'--frozen-lockfile' if locked else unlocked}"


def _berry_leftovers(project: Project) -> list[str]:
    """Berry runs no script without these files, so they cannot be switched off."""
    made = ("yarn.lock", ".pnp.cjs", ".pnp.loader.mjs", ".yarn/install-state.gz", f"{YARN_FOLDER}/")
    return [name for name in made if name not in project.files]


def _members(project: Project, package: Table) -> list[str]:
    """The folders of a workspace's packages, which the root installs from its own lockfile."""
    listed = package.get("workspaces") or []
    listed = listed.get("packages", []) if isinstance(listed, dict) else listed
    if not isinstance(listed, list):
        raise broken(project.path("package.json"), "`workspaces` must be a list")
    listed = [*listed, *re.findall(r"(?:- +|[\[,] *)['\"]?([\w.*/@-]+)", project.text("pnpm-workspace.yaml"))]
    patterns = [f"{str(it).removeprefix('./').rstrip('/')}/package.json".replace("**/", "*") for it in listed]
    return [
        name.removesuffix("/package.json")
        for name in project.files
        if name.endswith("/package.json") and any(fnmatchcase(name, pattern) for pattern in patterns)
    ]


def _in_every_package(manager: str, berry: bool, script: str) -> str:
    if manager == "pnpm":
        return f"pnpm --recursive --no-bail run {script}"
    if manager == "bun":
        return f'bun run --filter "*" {script}'
    # Yarn 1 would stop at a package that lacks the script.
    if berry:
        return f"yarn workspaces foreach --all run {script}"
    return f"npm run {script} --workspaces --if-present"


def _writes(script: str | None) -> bool:
    if not script:
        return False
    if WRITE_FLAG.search(script):
        return True
    return not ONLY_CHECKS.search(script) and not NEEDS_WRITE_FLAG.search(script)
