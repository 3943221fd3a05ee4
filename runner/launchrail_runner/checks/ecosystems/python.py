"""Python projects and their test commands."""

import re
from fnmatch import fnmatchcase

from launchrail_runner.checks.ecosystems import pytest_runs, tasks, tox, virtualenv
from launchrail_runner.checks.ecosystems.base import PYPROJECT, Detected, Project, is_sample, may_hold_project
from launchrail_runner.checks.ecosystems.virtualenv import (
    LOCKFILES,
    REQUIREMENTS,
    TEST_NAMES,
    TEST_REQUIREMENTS,
    TOOL_FOLDER,
)

OWN_PROJECT = (PYPROJECT, "setup.py", "Pipfile")
MANIFESTS = (*OWN_PROJECT, "setup.cfg", *REQUIREMENTS, *TEST_REQUIREMENTS, "pytest.ini", "tox.ini")
TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]{1,200}_test)\.py$")
PLAIN_TEST_FILE = re.compile(r"(?:^|/)tests?\.py$")  # unittest finds these, and pytest does not
DECLARES_PROJECT = re.compile(r"(?m)^(?:\[(?:project|tool\.poetry)[].]|(?:import|from) setuptools\b)")
TOX_SECTION = re.compile(r"testenv(?::([\w-]+))?")
# pytest without doctests, the nose that it replaced, a comment, and what only prepares or reports a run.
ADDS_NO_TEST = re.compile(
    r"(?<![\w./-])(?:py\.?test(?!(?s:.*)--doctest)|nosetests|pip|(?:uv|poetry|pdm|pipenv)\W+(?:install|sync)"
    r"|coverage\W+(?:erase|combine|report|xml|html))(?![\w./-])|^\s*(?:#|$)"
)
DJANGO_SETTINGS = re.compile(r"(?:--settings[= ]|DJANGO_SETTINGS_MODULE ?= ?)([\w.]+)")
TEST_METHOD = re.compile(r"(?m)^(?: {1,4}|\t)(?:async )?def test")
# Else `def test_odd(value)` in a tests.py is the product's own code.
CHECKS_SOMETHING = re.compile(r"def test(?!\w*\((?!self)\w)|assert|pytest")
# They do nothing unless asked to, but stop a current pytest from starting.
STALE_PLUGIN = re.compile(r"(?m)^pytest[-_](flake8|pep8)\b")
USES_PLUGIN = re.compile(r"(?m)(?:--|^)(flake8|pep8)")
FOR_PYTEST = re.compile(r"(?m)^(?:async )?def test|\bpytest\b")


def detect(project: Project) -> Detected | None:
    if manifest := project.first(*MANIFESTS):
        inner = _inner_projects(project)
    elif project.folder:
        return None
    else:
        # Tests that no manifest claims are run from the root.
        claimed = {
            it.removesuffix(name) for it in project.files for name in MANIFESTS if it.endswith(f"/{name}")
        }
        inner = tuple(sorted(it for it in claimed if may_hold_project(it[:-1])))
        loose = (it for it in _modules(project, inner) if TEST_FILE.search(it) or PLAIN_TEST_FILE.search(it))
        if not (manifest := next((it for it in loose if "def test" in project.text(it)), None)):
            return None
    tests, because = _tests(project, inner)
    if (
        not tests
        and not virtualenv.is_package(project)
        and not project.first(*REQUIREMENTS, *LOCKFILES.values(), "Pipfile")
    ):
        return None
    tool, python = virtualenv.installer(project), virtualenv.interpreter(project, ".venv")
    runners = [name for name in ("pytest", "tox", "nox") if any(f"-m {name}" in it for it in tests.values())]
    scripts = "Scripts" if project.windows else "bin"
    lockfile, needed = LOCKFILES.get(tool), tox.needs_of(project).requirements
    return Detected(
        manifest=manifest,
        declared=manifest in MANIFESTS,
        tool=tool,
        setup=virtualenv.setup(project, tool, runners),
        setup_in=lambda other: virtualenv.setup(other, tool, runners),
        steps={name: f"{python} {arguments}" for name, arguments in tests.items()},
        path=[f".venv/{scripts}", *([] if tool == "pip" else [f"{TOOL_FOLDER}/{scripts}"])],
        leftovers=[
            *(".venv/", f"{TOOL_FOLDER}/", "*.egg-info/", ".pdm-python", ".pdm-build/"),
            *([lockfile] if lockfile and lockfile not in project.files else []),
        ],
        because=[f"Its test environment names `{' '.join(needed)}`.", *because] if needed else because,
        covers=lambda other: bool(tests) and not f"{project.relative(other)}/".startswith(inner),
    )


def _inner_projects(project: Project) -> tuple[str, ...]:
    """Folders, each ending in a slash, that have dependencies of their own and are tested on their own."""
    members = project.table(PYPROJECT, "tool", "uv", "workspace").get("members", [])
    declares = virtualenv.is_package(project) or project.first(*REQUIREMENTS, "Pipfile")
    folders = set()
    for path in project.files:
        folder, _, name = path.rpartition("/")
        if not folder or name not in (*OWN_PROJECT, "requirements.txt") or not may_hold_project(folder):
            continue
        if folder in (*TEST_NAMES, "dev") or any(fnmatchcase(folder, str(it)) for it in members):
            continue
        # A setup.py may be a module like any other, and a pyproject.toml may only hold settings.
        if name == "Pipfile" or not declares or DECLARES_PROJECT.search(project.text(path)):
            folders.add(f"{folder}/")
    return tuple(sorted(folders))


def _modules(project: Project, inner: tuple[str, ...]) -> list[str]:
    return sorted(
        it for it in project.files if it.endswith(".py") and not is_sample(it) and not it.startswith(inner)
    )


def _tox_commands(project: Project) -> dict[str, str]:
    """By environment that tests, one command a line."""
    found, ini = {}, tox.ini_of(project)
    for section in ini:
        if named := TOX_SECTION.fullmatch(section):
            lines = [*tox.lines(ini, section, "commands"), *tox.lines(ini, section, "commands_post")]
            found[named[1] or "py"] = "\n".join(lines)
    file, *keys = tox.toml_of(project)
    tables = {name: ("env", name) for name in project.table(file, *keys, "env")} | {"py": ("env_run_base",)}
    for name, table in tables.items():
        if isinstance(commands := project.table(file, *keys, *table).get("commands"), list):
            found[name] = "\n".join(map(_as_line, commands))
    return {
        name: commands
        for name, commands in found.items()
        if name == "py" or (tasks.TEST_NAME.fullmatch(name) and not tasks.NOT_A_RUN.search(name))
    }


def _as_line(command: object) -> str:
    if isinstance(command, dict) and command.get("replace") == "posargs":
        return _as_line(command.get("default") or "{posargs}")
    if isinstance(command, list):
        return " ".join(f'"{it}"' if isinstance(it, str) and " " in it else _as_line(it) for it in command)
    return str(command)


def _changes_folder(project: Project, name: str) -> bool:
    ini, toml = tox.ini_of(project), tox.toml_of(project)
    keys = [*project.table(*toml, "env_run_base"), *project.table(*toml, "env", name)]
    keys += [key for it in ("testenv", f"testenv:{name}") if it in ini for key in ini[it]]
    return "changedir" in keys or "change_dir" in keys


def _django(project: Project, modules: list[str]) -> str | None:
    """A reusable app has no manage.py, and pytest alone cannot load its models."""
    if "manage.py" in modules:
        return "manage.py test"
    for script in ("runtests.py", "tests/runtests.py"):
        if "django" in project.text(script) and "pytest" not in project.text(script):
            return script
    if not any("settings" in it for it in modules):
        return None
    commands = project.text("tox.ini") + project.text("Makefile")
    settings = DJANGO_SETTINGS.search(commands)
    runs_it = re.search(tasks.DJANGO, commands) and "pytest" not in commands
    return f"-m django test --settings={settings[1]}" if settings and runs_it else None


def _unittest(project: Project, modules: list[str], tox_commands: str) -> str | None:
    """The command with which tox or make runs all tests, where pytest would only repeat them."""
    make = tasks.make(project)
    in_tox = [] if _changes_folder(project, "py") else tox_commands.splitlines()
    commands = [*map(tasks.bare, in_tox), *(make.wraps.values() if make else ())]
    tests = [it for it in modules if TEST_FILE.search(it) or it.endswith("conftest.py")]
    for found in filter(None, map(tasks.DISCOVERS.fullmatch, commands if tests else ())):
        outside = (it for it in tests if found[1] and not it.startswith(f"{found[1]}/"))
        if not any(TEST_METHOD.search(project.text(it)) for it in outside):
            return None if any(FOR_PYTEST.search(project.text(it)) for it in tests) else found[0]
    return None


def _tests(project: Project, inner: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """Python's arguments for each test command, and why pytest has more than usual."""
    own = _modules(project, inner)
    settings = "".join(map(project.text, (PYPROJECT, "setup.cfg", "tox.ini", "pytest.ini", "pytest.toml")))
    configured = project.first("pytest.ini", "pytest.toml") or re.search(r"\[(?:tool[.:])?pytest\b", settings)
    plain = [it for it in own if PLAIN_TEST_FILE.search(it) and "def test" in project.text(it)]
    plain = [it for it in plain if CHECKS_SOMETHING.search(project.text(it))]
    tests, because, environments = {}, [], _tox_commands(project)
    taken_over = {}
    if (
        not configured
        and not any(it.endswith("conftest.py") for it in own)
        and (django := _django(project, own))
    ):
        if plain or any(map(TEST_FILE.search, own)):
            tests["django test"] = django
    elif not configured and (unittest := _unittest(project, own, environments.get("py", ""))):
        tests[unittest] = f"-m {unittest}"
    else:
        taken_over = {
            line: run
            for name in ("py", *TEST_NAMES)  # any other has packages or servers of its own
            for line in environments.get(name, "").splitlines()
            if (run := pytest_runs.read(project, line, "tox", _changes_folder(project, name)))
        }
        listed = "\n".join(map(project.text, (*REQUIREMENTS, *TEST_REQUIREMENTS)))
        unused = {*STALE_PLUGIN.findall(listed)} - {*USES_PLUGIN.findall(settings)}
        pytest = ["-m pytest", *(f"-p no:{it}" for it in sorted(unused))]
        files = [*filter(TEST_FILE.search, own)]
        ignored = [virtualenv.quote(project, f"--ignore={folder}") for folder in inner]
        for number, run in enumerate(
            pytest_runs.choose(project, taken_over.values(), settings, files, plain), 1
        ):
            words = [*run.options, *(virtualenv.quote(project, it) for it in run.paths)]
            because += [f"{run.source} runs pytest with `{' '.join(words)}`."] if words else []
            if words or files or (configured and not inner and not plain):
                tests[f"pytest {number}" if tests else "pytest"] = " ".join([*pytest, *words, *ignored])
        if plain:
            tests["pytest (unittest)"] = " ".join([*pytest, *(virtualenv.quote(project, it) for it in plain)])
    # Where tox or nox runs only pytest, they would repeat it without the lockfile.
    for name, commands in environments.items():
        others = [it for it in commands.splitlines() if it not in taken_over]
        if name == "py" or "django test" not in tests:  # another one has other settings
            others = [it for it in others if tasks.bare(it) not in tests]
        if not all(map(ADDS_NO_TEST.search, others)):
            tests["tox" if name == "py" else f"tox {name}"] = f"-m tox -e {name}"
    nox = project.text("noxfile.py")
    sessions = [
        name
        for name, body in re.findall(r"(?ms)^def (tests?)\((.*?)(?=^[@\w]|\Z)", nox)
        if "pytest" not in nox or not all(map(ADDS_NO_TEST.search, re.findall(r"\.run\(([^)]*)", body)))
    ]
    if sessions:
        tests["nox"] = f"-m nox -s {' '.join(sessions)}"
    return tests, because
