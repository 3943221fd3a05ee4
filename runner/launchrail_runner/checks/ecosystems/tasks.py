"""Test commands that a repository wrote for itself: in a Makefile, a justfile or a script."""

import fnmatch
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from launchrail_runner.checks.ecosystems.base import Detected, Project, once

TEST_NAME = re.compile(
    r"(?:(?:run|unit|integration|e2e|self)[-_:]?)?tests?(?:[-_:][\w:-]+)?|unit|integration|e2e"
    r"|(?!build|compile|lint|format|docker|load|pre|post)[a-z]+[-_:]tests?"
)
# These never end, rewrite what the tests expect, or only prepare a run.
NOT_A_RUN = re.compile(
    r"(?:^|[-_:])(?:watch|open|dev|debug|serve|update|fix|record|bench(?:marks?)?|clean|deps|install|setup"
    r"|up|down|deploy|publish|release|upload|pypi)(?:$|[-_:])"
)
NEVER_A_VERDICT = re.compile(r"--(?:watch(?:All)?|ui|inspect\S*|update\S*|snapshot-update)(?:\s|$)")
ONLY_UPLOADS = re.compile(
    r"(?:(?:cat|(?:nyc|c8) report) [^&|;]*(?:\||&&) *)?(?:npx |\S{0,99}/)?(?:coveralls|codecov)[^&|;\n]*"
)
SAME_TESTS = re.compile(r"test[-_:](?:cov|cover|coverage|verbose|fast|quick)")
ONLY_REPORTS = re.compile(
    r"(?<!\S)(?:--(?:ci|coverage|verbose|silent|runInBand|reporters?=\S+)?|CI=\w+|nyc|c8)(?!\S)"
)
# These change the machine, publish, or need every version of Python.
NOT_FOR_A_JOB = re.compile(
    r"\b(?:sudo|brew \w*install|apt(?:-get)? install|twine upload|(?:git|docker) push|(?:npm|cargo) publish)\b"
    r"|(?im:^\W*tox\W*$)"
)
# Python's detection finds the same tests, for the runner's version. `setup.py test` no longer exists.
LEFT_TO_PYTHON = re.compile(r"tox -e py[\d.]*|\S+ setup\.py test")
ELSEWHERE = re.compile(r"\bcd | -C ?\S|--(?:workspace|filter|prefix|recursive)")

MAX_DEPTH = 10
MAKE_RULE = re.compile(
    r"(?m)^([\w$][\w./ $(){}-]*)::?(?![:=])"
    r"(?![\w \t.-]*[+:?!]*=)"  # `test: CFLAGS += -g` only sets a variable
    r"(.*)((?:\n(?:[\t#].*|if.*|else.*|endif)?)*)"
)
JUST_RULE = re.compile(r"(?m)^@?([\w-]+)(?: +(?:\*\w+|\+?\w+=\S+?))*:(?!=)(.*)((?:\n(?:[ \t].*)?)*)")
# What does not change which tests a command runs.
DECORATION = re.compile(
    r"^@|^(?:\.|source) \S+/activate *(?:;|&&)\s*|\b(?:uv|poetry|pdm|pipenv) run "
    r"|(?:(?<!\S)\S{0,40}(?i:python)[\d.)}]{0,9}|\bcoverage run(?: --\S+){0,9}) -m "
    r"| -p no:(?:flake8|pep8)|(?<=npm )run |(?<=pytest) tests?/?(?!\S)|\{(?:toxinidir|tox_root)\}(?:/|\{/\})"
    r"| (?:-[vq]+|\./\.\.\.|\{posargs\}|--(?:verbose|(?:cov|cov-report|durations|junitxml)=\S+))(?!\S)"
)
DISCOVERS = re.compile(
    r"unittest(?: discover(?: (?:-s |--start-directory[= ])?(?:\.|(?:\./)?(\w[\w/]*?))/?)?)?"
)
DJANGO = r"(?:\b(?:django(?:-admin)?|(?<!\w/)manage)(?:\.py)? test|\bruntests\.py)"
ALL_OF_DJANGO = re.compile(
    rf"(?m)^[^;&|\n]{{0,200}}{DJANGO}"
    r"(?: (?:--(?:settings|testrunner|verbosity)[= ]\S+|-v ?\d|--no-?input|\{posargs\}))* *$"
)
ADDS_NOTHING = re.compile(
    r"(?:#|\$\(info |echo\b|(?:(?:uv )?pip3?|poetry|pdm|pipenv|npm|pnpm|yarn) install\b|uv sync|npm ci"
    r"|go get\b|go mod download|rm -r?f |coverage (?:erase|combine|report|xml|html)(?!.*fail))[^;&|]*|"
)
LINTS = re.compile(
    r"(?m)^[\t @]*(?:(?:uv|poetry|pdm) run |\S{0,99}python\S{0,9} -m |\S{0,200}[/\\]|npx )?(?:ruff|flake8|pylint"
    r"|mypy|pyright|stubtest|black|isort|eslint|golangci-lint|go vet|cargo clippy)(?: [^;&|\n]*)?$"
)
SCRIPT = re.compile(r"(?:(?:scripts?|bin|tests?)/)?(?:run[-_]?)?tests?(?:\.sh)?|tests?/run\.sh")


def choose(bodies: Mapping[str, str], calls: Mapping[str, str]) -> list[str]:
    """The tasks that run tests, less those that another of them `calls`."""
    names = [
        name
        for name, body in bodies.items()
        if TEST_NAME.fullmatch(name) or name == "check"
        if name == "test" or not (NOT_A_RUN.search(name) or NEVER_A_VERDICT.search(body))
        if not (_repeats_test(name, bodies) or ONLY_UPLOADS.fullmatch(body.strip()))
    ]
    called = {
        name
        for caller in names
        for line in calls.get(caller, "").splitlines()
        if not ELSEWHERE.search(line)
        for word in re.findall(r"\w[\w:*-]*", line.replace(".*", "*"))
        for name in names
        if name != caller and fnmatch.fnmatchcase(name, word)
    }
    return [name for name in names if name not in called] or names


def _repeats_test(name: str, bodies: Mapping[str, str]) -> bool:
    if "test" not in bodies:
        return False
    if not re.fullmatch(r"test[-_:]ci", name):
        return bool(SAME_TESTS.fullmatch(name))
    own, test = (ONLY_REPORTS.sub("", bodies[it]).split() for it in (name, "test"))
    return own == test or bool(re.fullmatch(r"(?:(?:npm|pnpm|yarn) (?:run )?)?test", " ".join(own)))


@once
def make(project: Project) -> Detected | None:
    manifest = project.first("GNUmakefile", "makefile", "Makefile")
    if not manifest:
        return None
    text = project.text(manifest)
    for line in re.findall(r"(?m)^-?include +(.*)", text):
        for pattern in re.sub(r"(?<!\S)(?:\./|\$[({]\w+[)}]/?)", "", line).split():
            text += "".join(f"\n{project.text(it)}" for it in sorted(fnmatch.filter(project.files, pattern)))
    # A folder named `test` would otherwise make the target look up to date, and pass.
    phony = " ".join(re.findall(r"(?m)^\.PHONY *:(.*)", text.replace("\\\n", " "))).split()
    shadowed = {name.partition("/")[0] for name in project.files} - set(phony)
    found = _from_rules(project, manifest, "make", MAKE_RULE.findall(text.replace("\\\n", " ")), shadowed)
    return replace(found, wraps={name: _without_unset(work, text) for name, work in found.wraps.items()})


def _without_unset(commands: str, makefile: str) -> str:
    """A variable such as `$(ARGS)` is there for the person who calls make, and is empty for us."""
    assigned = re.findall(r"(\w+) *[:?+!]*=|\bdefine (\w+)", makefile)
    known = {name for names in assigned for name in names}
    commands = re.sub(r" \$[({](\w+)[)}](?!\S)", lambda it: it[0] if it[1] in known else "", commands)
    return "\n".join(map(bare, commands.splitlines()))


def just(project: Project) -> Detected | None:
    manifest = project.first("justfile", "Justfile", ".justfile")
    if not manifest:
        return None
    return _from_rules(project, manifest, "just", JUST_RULE.findall(project.text(manifest)), set())


def _from_rules(
    project: Project, manifest: str, tool: str, rules: list[tuple[str, str, str]], shadowed: set[str]
) -> Detected:
    bodies: dict[str, str] = {}
    calls: dict[str, str] = {}
    parts: dict[str, list[str]] = {}
    for targets, needs, recipe in rules:
        needs = needs.partition("#")[0]
        again = re.findall(rf"(?:\$[({{]MAKE[)}}]|(?m:^\s*@?){tool}) .*", recipe)
        for name in targets.split():
            bodies[name] = f"{bodies.get(name, '')}{needs}{recipe}\n"
            calls[name] = "\n".join([calls.get(name, ""), needs.partition(";")[0], *again])
            parts.setdefault(name, []).extend([*needs.split(), *recipe.splitlines()])
    # Beside `test`, a `check` that names no test and no program of the project's is a linter.
    if "test" in bodies and not re.search(r"test|\./\w", LINTS.sub("", bodies.get("check", ""))):
        bodies.pop("check", None)
    work = {
        it: "\n".join(_work_of(it, dict(parts))) for it in bodies if TEST_NAME.fullmatch(it) or it == "check"
    }
    for name, commands in work.items():
        if LEFT_TO_PYTHON.fullmatch(commands) or (name != "test" and NOT_FOR_A_JOB.search(commands)):
            del bodies[name]
    names = choose(bodies, calls)
    recursion = " ".join(calls[name] for name in names)
    steps = {}
    for name in names:
        steps[f"{tool} {name}"] = f"{tool}{' --always-make' if name in shadowed else ''} {name}"
        only_builds = re.search(rf"-o ?(?:\$@|{name})\s|\A.* {name}\.(?:[co]|cc|cpp)\b.*\s*\Z", bodies[name])
        if only_builds and not re.search(rf"\./(?:\$@|{name})(?![\w.])", bodies[name]):
            steps[f"{tool} {name}"] += rf" && .\{name}" if project.windows else f" && ./{name}"
    return Detected(
        manifest=manifest,
        tool=tool,
        steps=steps,
        wraps={f"{tool} {it}": work[it] for it in names},
        covers=lambda inner: f"-C {project.relative(inner)} " in recursion or "-C $" in recursion,
    )


def _work_of(name: str, parts: dict[str, list[str]], depth: int = 0) -> Iterator[str]:
    """A target's commands and those of its prerequisites, less what only installs or prints."""
    for part in parts.pop(name):
        if part in parts and depth < MAX_DEPTH:
            yield from _work_of(part, parts, depth + 1)
        elif not ADDS_NOTHING.fullmatch(command := bare(part)):
            yield command


def bare(command: str) -> str:
    """One spelling for commands that run the same tests, whichever tool starts them."""
    command = DECORATION.sub("", command.strip())
    if found := DISCOVERS.fullmatch(command):
        return f"unittest discover {found[1]}" if found[1] else "unittest"
    return ALL_OF_DJANGO.sub("django test", command)


def scripts(project: Project) -> Detected | None:
    if project.folder:
        return None
    steps = {}
    for name in sorted(filter(SCRIPT.fullmatch, project.files)):
        twins = (f"{name.removesuffix('.sh')}.{suffix}" for suffix in ("cmd", "bat"))
        if project.windows and (twin := project.first(*twins)):
            steps[name] = ".\\" + twin.replace("/", "\\")
        elif name.endswith(".sh") or re.match(r"#!.*\b(?:ba)?sh\b", project.text(name)):
            steps[name] = project.through_shell(name)
    return Detected(manifest=next(iter(steps)), tool="script", steps=steps) if steps else None
