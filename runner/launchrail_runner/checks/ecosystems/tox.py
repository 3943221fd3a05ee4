"""What tox, Hatch, PDM and CI install before they run a Python project's tests."""

import configparser
import re
from dataclasses import dataclass, field

from launchrail_runner.checks.ecosystems.base import PYPROJECT, Project, once
from launchrail_runner.checks.workflows import read_jobs

CONDITION = re.compile(r"((?:[\w!{}.-]|, *)+) ?:(?:\s+|$)")  # such as `py38: mock`
REFERENCE = re.compile(r"\{\[([^]]+)\](\w+)\}")
# Such as `crypto: crypto`. A database's driver needs a server, and versions rule each other out.
OPTIONAL_EXTRA = re.compile(r"(?m)^(?!.*(?:sql|maria|postgres|oracle|doc|lint))([a-z]+): *\1$")
SYNCS = re.compile(r"uv (?:sync|run)\b|poetry install\b")
TESTS = re.compile(r"\b(?:pytest|unittest|(?:make|just|poe|manage\.py) test)\b")


@dataclass
class Needs:
    requirements: list[str] = field(default_factory=list)  # as arguments of `pip install`
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)


@once
def needs_of(project: Project) -> Needs:
    tox = _tox(project)
    listed = [*tox["deps"]]
    hatch = project.table(PYPROJECT, "tool", "hatch", "envs")
    if name := next((name for name in ("hatch-test", "test", "tests", "default") if name in hatch), None):
        environment = project.table(PYPROJECT, "tool", "hatch", "envs", name)
        listed += _texts(environment.get("dependencies")) + _texts(environment.get("extra-dependencies"))
    if "pdm.lock" not in project.files:
        pdm = project.table(PYPROJECT, "tool", "pdm", "dev-dependencies")
        listed += _texts(pdm.get("test") or pdm.get("tests") or pdm.get("testing") or pdm.get("dev"))
    extras, groups = (re.findall(r"[\w.-]+", " ".join(tox[key])) for key in ("extras", "dependency_groups"))
    # Without the extras that CI has, their tests would fail or be skipped.
    extras += OPTIONAL_EXTRA.findall(ini_of(project).get("testenv", "extras", fallback=""))
    synced = _synced_in_ci(project)
    if "--all-extras" in synced:
        every = [*project.table(PYPROJECT, "project", "optional-dependencies")]
        every += project.table(PYPROJECT, "tool", "poetry", "extras")
        extras += [it for it in every if it not in _values("--no-extra", synced)]
    extras += _values("--extras?|-E", synced)
    groups += _values("--group|--with", synced)
    return Needs([word for line in listed for word in _arguments(project, line)], extras, groups)


def _synced_in_ci(project: Project) -> str:
    """From one job only, since the extras of several may rule each other out."""
    for job in () if project.folder else read_jobs(project.tree):
        commands = [line.command for line in job.lines if not line.folder]
        if any(map(TESTS.search, commands)):
            return next((it for it in commands if SYNCS.match(it) and " -" in it), "")
    return ""


def _values(options: str, command: str) -> list[str]:
    return re.findall(r"[\w.-]+", " ".join(re.findall(rf""" (?:{options})[= ]["']?([\w.,-]+)""", command)))


def _arguments(project: Project, line: str) -> list[str]:
    line = re.sub(r"\{(?:toxinidir|tox_root)\}(?:/|\{/\})", "", line)
    if file := re.fullmatch(r"(-[rc])\s*(?:\./)?(\S+)", line):
        # Beside one requirement with a hash, pip refuses every one without.
        usable = file[2] in project.files and "--hash=" not in project.text(file[2])
        return [file[1], file[2]] if usable else []
    return [line] if re.fullmatch(r"[A-Za-z][^{}$`\\%]*", line) else []


def toml_of(project: Project) -> tuple[str, ...]:
    """The file and the keys under which tox's settings are, if they are TOML."""
    return ("tox.toml",) if "tox.toml" in project.files else (PYPROJECT, "tool", "tox")


@once
def ini_of(project: Project) -> configparser.ConfigParser:
    legacy = str(project.table(*toml_of(project)).get("legacy_tox_ini", ""))
    ini = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
    try:
        ini.read_string(project.text("tox.ini") or legacy or project.text("setup.cfg"))
    except configparser.Error:  # tox could not run either, so its faults stop nothing
        ini.clear()
    return ini


def _tox(project: Project) -> dict[str, list[str]]:
    """The settings that all of its environments share."""
    ini, table = ini_of(project), project.table(*toml_of(project), "env_run_base")
    return {
        key: _texts(table.get(key)) or lines(ini, "testenv", key)
        for key in ("deps", "extras", "dependency_groups")
    }


def lines(ini: configparser.ConfigParser, section: str, key: str) -> list[str]:
    """Without the lines for other environments, unless one is called `test`."""
    names = {"py", "test", "tests", *section.partition(":")[2].split("-")}
    own = "\n".join(_for(names, ini.get(section, key, fallback="")))
    return _for(names, REFERENCE.sub(lambda it: ini.get(it[1], it[2], fallback=it[0]), own))


def _for(names: set[str], text: str) -> list[str]:
    found = []
    for line in map(str.strip, text.replace("\\\n", " ").splitlines()):
        if condition := CONDITION.match(line):
            factors = re.split(r"[,\s]+", condition[1])
            applies = all(it.startswith("!") for it in factors) or names & {*factors}
            line = line[condition.end() :] if applies else ""
        found += [line] if line else []
    return found


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
