"""What tox, Hatch and PDM install before they run a Python project's tests."""

import configparser
import re
from dataclasses import dataclass, field

from launchrail_runner.checks.ecosystems.base import Project, once

PYPROJECT = "pyproject.toml"
CONDITION = re.compile(r"([\w!{},. -]+):(?:\s+|$)")  # such as `py38: mock`
REFERENCE = re.compile(r"\{\[([^]]+)\](\w+)\}")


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
    return Needs([word for line in listed for word in _arguments(project, line)], extras, groups)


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
        key: _texts(table.get(key)) or _lines(ini, "testenv", key)
        for key in ("deps", "extras", "dependency_groups")
    }


def _lines(ini: configparser.ConfigParser, section: str, key: str) -> list[str]:
    """Without the lines for single environments, other than one called `test`."""
    text = REFERENCE.sub(lambda it: ini.get(it[1], it[2], fallback=""), ini.get(section, key, fallback=""))
    lines = []
    for line in map(str.strip, text.splitlines()):
        if condition := CONDITION.match(line):
            factors = re.split(r"[,\s]+", condition[1])
            applies = all(it.startswith("!") for it in factors) or {"py", "test", "tests"} & {*factors}
            line = line[condition.end() :] if applies else ""
        lines += [line] if line else []
    return lines


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
