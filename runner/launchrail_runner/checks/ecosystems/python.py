"""uv and pip, with pytest. Both make a virtualenv in the checkout and install the checkout into it."""

import configparser
import re
from collections.abc import Iterator

from launchrail_runner.checks.ecosystems.base import Detected, Project, is_sample
from launchrail_runner.checks.tree import Table, broken, table

TEST_NAMES = ("test", "tests", "testing")
# For each kind, the first that exists.
REQUIREMENTS = ("requirements.txt", "requirements/base.txt")
TEST_REQUIREMENTS = tuple(
    form.format(name)
    for name in (*TEST_NAMES, "dev")
    for form in (
        "requirements-{}.txt",
        "requirements_{}.txt",
        "{}-requirements.txt",
        "{}_requirements.txt",
        "requirements/{}.txt",
        "{}/requirements.txt",
    )
)
MANIFESTS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    *REQUIREMENTS,
    *TEST_REQUIREMENTS,
    "pytest.ini",
    "tox.ini",
)
TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]{1,200}_test)\.py$")
PLAIN_ARGUMENT = re.compile(r"[\w./-]+")


def detect(project: Project) -> Detected | None:
    manifest = project.first(*MANIFESTS)
    if not manifest:
        return None
    pyproject = project.manifest("pyproject.toml")
    tools = table(pyproject, project.path("pyproject.toml"), "tool")
    has_tests = _configures_pytest(project, tools) or _has_own_tests(project, pyproject)
    if not has_tests and not _is_package(project, pyproject) and not project.first(*REQUIREMENTS):
        return None
    scripts = ".venv/Scripts" if project.windows else ".venv/bin"
    python = r".venv\Scripts\python" if project.windows else ".venv/bin/python"
    uv = "uv.lock" in project.files or ("uv" in tools and "project" in pyproject)
    return Detected(
        manifest=manifest,
        tool="uv" if uv else "pip",
        setup=_uv_setup(project, pyproject, has_tests)
        if uv
        else _pip_setup(project, pyproject, python, has_tests),
        steps={"pytest": f"{python} -m pytest"} if has_tests else {},
        path=[scripts],
        leftovers=[".venv/", "*.egg-info/", *(["uv.lock"] if uv and "uv.lock" not in project.files else [])],
    )


def _has_own_tests(project: Project, pyproject: Table) -> bool:
    """Tests in a folder with its own pyproject.toml are that folder's, unless this is a workspace."""
    workspace = table(pyproject, project.path("pyproject.toml"), "tool", "uv", "workspace")
    return any(
        workspace or f"{name.partition('/')[0]}/pyproject.toml" not in project.files
        for name in project.files
        if TEST_FILE.search(name) and not is_sample(name)
    )


def _configures_pytest(project: Project, tools: Table) -> bool:
    return (
        "pytest" in tools
        or project.first("pytest.ini", "pytest.toml") is not None
        or "[tool:pytest]" in project.text("setup.cfg")
        or "[pytest]" in project.text("tox.ini")
    )


def _is_package(project: Project, pyproject: Table) -> bool:
    poetry = table(pyproject, project.path("pyproject.toml"), "tool", "poetry")
    if poetry.get("package-mode") is False:
        return False
    return bool(pyproject.keys() & {"project", "build-system"}) or "setup.py" in project.files


def _for_tests(names: Table | list[str]) -> list[str]:
    """The extras or groups that tests need: `test` and its like, else `dev`."""
    return [name for name in TEST_NAMES if name in names] or [name for name in ("dev",) if name in names]


def _extras(project: Project, pyproject: Table) -> list[str]:
    names = list(table(pyproject, project.path("pyproject.toml"), "project", "optional-dependencies"))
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
    return _for_tests(names)


def _uv_setup(project: Project, pyproject: Table, has_tests: bool) -> list[str]:
    path = project.path("pyproject.toml")
    groups = table(pyproject, path, "dependency-groups")
    sync = ["uv sync", *(["--locked"] if "uv.lock" in project.files else [])]
    if table(pyproject, path, "tool", "uv", "workspace"):
        sync.append("--all-packages")
    sync += [
        f"--extra {name}" for name in _for_tests(table(pyproject, path, "project", "optional-dependencies"))
    ]
    sync += [f"--group {name}" for name in _for_tests(groups)]
    # This installs nothing where the project brings its own pytest.
    return [" ".join(sync), *(["uv pip install --quiet pytest"] if has_tests else [])]


def _pip_setup(project: Project, pyproject: Table, python: str, has_tests: bool) -> list[str]:
    path = project.path("pyproject.toml")
    wanted: list[str] = []
    if _is_installable(project, pyproject):
        extras = _extras(project, pyproject)
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    elif "project" in pyproject:
        declared = table(pyproject, path, "project")
        optional = table(pyproject, path, "project", "optional-dependencies")
        for listed in (declared.get("dependencies", []), *(optional[name] for name in _for_tests(optional))):
            wanted += _requirements(path, listed, {}, set())
    for choices in (REQUIREMENTS, TEST_REQUIREMENTS):
        if name := project.first(*choices):
            wanted += ["-r", name]
    # Spelled out, because `--group` needs a newer pip than most Pythons bring.
    groups = table(pyproject, path, "dependency-groups")
    for name in _for_tests(groups):
        wanted += _requirements(path, groups[name], groups, {name})
    for name in _for_tests(table(pyproject, path, "tool", "poetry", "group")):
        wanted += table(pyproject, path, "tool", "poetry", "group", name, "dependencies")
    if has_tests:
        wanted.append("pytest")
    arguments = " ".join(_quote(project, argument) for argument in wanted)
    return [
        f"{'python' if project.windows else 'python3'} -m venv .venv",
        *([f"{python} -m pip install --disable-pip-version-check {arguments}"] if wanted else []),
    ]


def _is_installable(project: Project, pyproject: Table) -> bool:
    """Applications often have a `[project]` table and nothing that setuptools could build."""
    if not _is_package(project, pyproject):
        return False
    if "build-system" in pyproject or "setup.py" in project.files:
        return True
    tools = table(pyproject, project.path("pyproject.toml"), "tool")
    name = table(pyproject, project.path("pyproject.toml"), "project").get("name")
    if "setuptools" in tools or f"{str(name).replace('-', '_')}/__init__.py" in project.files:
        return True
    return any(name.startswith("src/") and name.endswith(".py") for name in project.files)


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


def _quote(project: Project, argument: str) -> str:
    """Double quotes, which both shells read. Markers mean the same with single quotes inside."""
    if PLAIN_ARGUMENT.fullmatch(argument):
        return argument
    if re.search(r"[$`\\\n\r]|%.*%" if project.windows else r"[$`\\\n\r]", argument):
        raise broken(project.path("pyproject.toml"), f"the requirement {argument!r} cannot be passed to pip")
    return '"' + argument.replace('"', "'") + '"'
