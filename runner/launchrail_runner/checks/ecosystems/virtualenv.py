"""Python's set-up: a `.venv` in the checkout, filled by the tool that owns the lockfile, else by pip."""

import configparser
import re
from collections.abc import Iterator, Sequence

from launchrail_runner.checks.ecosystems.base import PYPROJECT, Project
from launchrail_runner.checks.ecosystems.tox import needs_of
from launchrail_runner.checks.tree import Table, broken

LOCKFILES = {"uv": "uv.lock", "poetry": "poetry.lock", "pdm": "pdm.lock", "pipenv": "Pipfile.lock"}
FOREIGN_LOCKFILES = ("pixi.lock", "conda-lock.yml")
TOOL_FOLDER = ".venv-tool"
TEST_NAMES = ("test", "tests", "testing")
# For each kind, the first that exists.
REQUIREMENTS = (
    *("requirements.lock", "requirements.lock.txt", "requirements-lock.txt", "requirements_lock.txt"),
    *("requirements.txt", "requirements/base.txt", "requirements/main.txt"),
)
TEST_REQUIREMENTS = tuple(
    form.format(name)
    for name in (*TEST_NAMES, "dev")
    for form in (
        "requirements-{}.lock",
        "requirements-{}.txt",
        "requirements_{}.txt",
        "{}-requirements.txt",
        "{}_requirements.txt",
        "requirements/{}.txt",
        "{}/requirements.txt",
    )
)
PLAIN_ARGUMENT = re.compile(r"(?:--ignore=)?[\w./-]+")


def setup(project: Project, tool: str, runners: list[str]) -> list[str]:
    """`runners`, such as pytest, are installed only where the project lacks them."""
    needed = needs_of(project).requirements
    runners = [*needed, *(each for each in runners if each not in needed)]
    return _pip_setup(project, runners) if tool == "pip" else _tool_setup(project, tool, runners)


def installer(project: Project) -> str:
    for tool, lockfile in LOCKFILES.items():
        if lockfile in project.files:
            return tool
    if "pylock.toml" in project.files:
        return "uv"
    if foreign := project.first(*FOREIGN_LOCKFILES):
        raise broken(project.path(foreign), "Launchrail cannot install from this lockfile")
    tools = project.table(PYPROJECT, "tool")
    if project.first("requirements.lock"):
        return "pip"
    if "uv" in tools and project.table(PYPROJECT, "project"):
        return "uv"
    if project.first(*REQUIREMENTS):
        return "pip"
    return "poetry" if "poetry" in tools else "pipenv" if "Pipfile" in project.files else "pip"


def interpreter(project: Project, folder: str) -> str:
    return rf"{folder}\Scripts\python" if project.windows else f"{folder}/bin/python"


def _new_venv(project: Project, folder: str) -> str:
    return f"{'python' if project.windows else 'python3'} -m venv {folder}"


def pip_install(project: Project, arguments: list[str], folder: str = ".venv") -> list[str]:
    quoted = " ".join(quote(project, argument) for argument in arguments)
    return (
        [f"{interpreter(project, folder)} -m pip install --disable-pip-version-check {quoted}"]
        if quoted
        else []
    )


def is_package(project: Project) -> bool:
    if project.table(PYPROJECT, "tool", "poetry").get("package-mode") is False:
        return False
    return (
        bool(project.manifest(PYPROJECT).keys() & {"project", "build-system"}) or "setup.py" in project.files
    )


def _has_code(project: Project) -> bool:
    """Applications often have a name, and nothing by that name that could be installed."""
    poetry = project.table(PYPROJECT, "tool", "poetry")
    module = re.sub(r"[-.]", "_", str(project.table(PYPROJECT, "project").get("name") or poetry.get("name")))
    return bool(
        "packages" in poetry
        or project.first(f"{module}/__init__.py", f"{module.lower()}/__init__.py", f"{module}.py")
        or any(name.startswith(f"src/{module.lower() if poetry else ''}") for name in project.files)
    )


def _for_tests(names: Table | list[str], in_tox: Sequence[str] = ()) -> list[str]:
    """The extras or groups that tests need: `test` and its like, else `dev`, and those that tox names."""
    usual = [name for name in TEST_NAMES if name in names] or [name for name in ("dev",) if name in names]
    return list(dict.fromkeys([*usual, *(name for name in in_tox if name in names)]))


def _extras(project: Project) -> list[str]:
    names = [*project.table(PYPROJECT, "project", "optional-dependencies")]
    names += project.table(PYPROJECT, "tool", "poetry", "extras")
    setup_cfg = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        setup_cfg.read_string(project.text("setup.cfg"))
    except configparser.Error as error:
        raise broken(project.path("setup.cfg"), " ".join(error.message.split())[:200]) from error
    if setup_cfg.has_section("options.extras_require"):
        names += setup_cfg.options("options.extras_require")
    # setup.py cannot be read without running it. A wrong guess is harmless: pip only warns.
    if "extras_require" in (script := project.text("setup.py")):
        names += re.findall(r"""["'](\w+)["']\s?[:\]]""", script) + re.findall(r"\b(\w+)=\[", script)
    return _for_tests(names, needs_of(project).extras)


def _tool_setup(project: Project, tool: str, runners: list[str]) -> list[str]:
    """Each refuses a lockfile that is out of date."""
    package = "pdm[locked]" if tool == "pdm" else tool  # its newest dependencies can break it
    fetch = " && ".join([_new_venv(project, TOOL_FOLDER), *pip_install(project, [package], TOOL_FOLDER)])
    provide = f"({tool} --version || ({fetch}))"
    locked = LOCKFILES[tool] in project.files
    groups = _for_tests(
        project.table(PYPROJECT, "dependency-groups") | project.table(PYPROJECT, "tool", "poetry", "group"),
        needs_of(project).groups,
    )
    if tool == "uv":
        return [
            provide,
            *_uv_setup(project),
            *(
                [f"uv pip install --quiet {' '.join(quote(project, it) for it in runners)}"]
                if runners
                else []
            ),
        ]
    if tool == "poetry":
        install = ["poetry install --no-interaction", *([] if _has_code(project) else ["--no-root"])]
        install += [
            *(f"--with {name}" for name in groups),
            *(f"--extras {name}" for name in _extras(project)),
        ]
    elif tool == "pdm":
        # It installs every group that is locked.
        install = [
            "pdm install --check --frozen-lockfile",
            *([] if _is_installable(project) else ["--no-self"]),
        ]
    else:
        install = ["pipenv install --dev", *(["--deploy"] if locked else [])]
    # Each of them uses a .venv that is already there.
    return [provide, _new_venv(project, ".venv"), " ".join(install), *pip_install(project, runners)]


def _uv_setup(project: Project) -> list[str]:
    if "uv.lock" not in project.files and "pylock.toml" in project.files:
        own = ["uv pip install --no-deps -e ."] if _is_installable(project) else []
        return ["uv venv --allow-existing", "uv pip install -r pylock.toml", *own]
    sync = ["uv sync", *(["--locked"] if "uv.lock" in project.files else [])]
    if project.table(PYPROJECT, "tool", "uv", "workspace"):
        sync.append("--all-packages")
    extras, needs = project.table(PYPROJECT, "project", "optional-dependencies"), needs_of(project)
    sync += [f"--extra {it}" for it in _for_tests(extras, needs.extras)]
    sync += [
        f"--group {it}" for it in _for_tests(project.table(PYPROJECT, "dependency-groups"), needs.groups)
    ]
    return [" ".join(sync)]


def _pip_setup(project: Project, runners: list[str]) -> list[str]:
    path = project.path(PYPROJECT)
    wanted: list[str] = []
    if _is_installable(project):
        extras = _extras(project)
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    else:
        optional = project.table(PYPROJECT, "project", "optional-dependencies")
        declared = project.table(PYPROJECT, "project").get("dependencies", [])
        for listed in (declared, *(optional[name] for name in _for_tests(optional))):
            wanted += _requirements(path, listed, {}, set())
    hashed: list[str] = []
    files = {
        "-c": [project.first("constraints.txt")],
        "-r": [project.first(*REQUIREMENTS), project.first(*TEST_REQUIREMENTS)],
    }
    for flag, names in files.items():
        for name in filter(None, names):
            # Beside one requirement with a hash, pip refuses every one without.
            if "--hash=" in project.text(name):
                hashed += ["-r", name]
            else:
                wanted += [flag, name]
    # Spelled out, because `--group` needs a newer pip than most Pythons bring.
    groups = project.table(PYPROJECT, "dependency-groups")
    for name in _for_tests(groups, needs_of(project).groups):
        wanted += _requirements(path, groups[name], groups, {name})
    for name in _for_tests(project.table(PYPROJECT, "tool", "poetry", "group")):
        wanted += project.table(PYPROJECT, "tool", "poetry", "group", name, "dependencies")
    return [
        _new_venv(project, ".venv"),
        *pip_install(project, hashed),
        *pip_install(project, [*wanted, *runners]),
    ]


def _is_installable(project: Project) -> bool:
    builds = "build-system" in project.manifest(PYPROJECT) or "setuptools" in project.table(PYPROJECT, "tool")
    return is_package(project) and (builds or "setup.py" in project.files or _has_code(project))


def _requirements(path: str, listed: object, groups: Table, seen: set[str]) -> Iterator[str]:
    if not isinstance(listed, list):
        raise broken(path, "dependencies must be given as a list")
    for entry in listed:
        if isinstance(entry, str):
            yield entry
            continue
        included = entry.get("include-group") if isinstance(entry, dict) else None
        if not isinstance(included, str) or included not in groups:
            raise broken(path, f"{entry!r} is neither a requirement nor a known dependency group")
        if included not in seen:
            seen.add(included)
            yield from _requirements(path, groups[included], groups, seen)


def quote(project: Project, argument: str) -> str:
    """Double quotes, which both shells read. Markers mean the same with single quotes inside."""
    if PLAIN_ARGUMENT.fullmatch(argument):
        return argument
    if re.search(r"[$`\\\n\r]|%.*%" if project.windows else r"[$`\\\n\r]", argument):
        raise broken(project.path("pyproject.toml"), f"the requirement {argument!r} cannot be passed to pip")
    return '"' + argument.replace('"', "'") + '"'
