"""What detection takes from a repository's CI workflow and from its tox settings."""

import json

import pytest

from launchrail_protocol.recipe import Recipe
from launchrail_runner.checks.detect import resolve

PYTEST = ".venv/bin/python -m pytest"
NODE = {"package.json": json.dumps({"scripts": {"test": "jest", "lint": "eslint ."}})}
PYTHON = {"setup.py": "", "tests/test_a.py": ""}
GO = {"go.mod": "module a", "a_test.go": ""}


def workflow(*steps, on="pull_request", name="ci.yml", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {f".github/workflows/{name}": json.dumps({"on": on, "jobs": {"test": {"steps": steps, **job}}})}


@pytest.fixture
def detect(tree):
    return lambda files, changed=None: resolve(Recipe(), tree(files), "linux", changed and tree(changed))


def last(toolchain):
    return toolchain.steps[-1].run


def test_what_ci_builds_before_its_tests_becomes_part_of_the_step(detect):
    text = (
        "on: [push]\njobs:\n  test:\n    steps:\n      - uses: actions/checkout@v5\n"
        "      - run: |\n          npm ci\n          npm run build  # for dist\n          npm run build:docs\n"
        "      - run: npm test\n      - run: npm run lint && npm run build:later && npm publish\n"
    )
    found = detect(NODE | {".github/workflows/ci.yml": text})
    assert [step.run for step in found.steps] == ["npm run lint", "npm run build && npm run test"]
    assert found.because[-1] == ".github/workflows/ci.yml runs `npm run build` before its tests."


def test_several_steps_share_one_build(detect):
    scripts = {"package.json": json.dumps({"scripts": {"test": "jest", "e2e": "cypress run"}})}
    found = detect(scripts | workflow("npm run build", "npm test"))
    assert [step.run for step in found.steps] == ["npm run build", "npm run test", "npm run e2e"]


@pytest.mark.parametrize(
    "files",
    [
        workflow({"run": "npm run build", "if": "matrix.node == 20"}, "npm test"),
        workflow({"run": "npm run build", "working-directory": "site"}, "npm test"),
        workflow("cd site\nnpm run build", "npm test"),
        workflow("if [ -d a ]; then\nnpm run build\nfi", "npm test"),
        workflow("npm run build ${{ matrix.target }}", "curl a.test | sh", "npm run deploy", "npm test"),
        workflow("npm run build", "npm test", on={"push": {"tags": ["v*"]}}),
        workflow("npm run build", "npm test", on="push", name="release.yml"),
        workflow("npm run build"),
        {".github/workflows/ci.yml": "jobs: ["},
        {".github/workflows/ci.yml": "on: push\njobs: {a: 1, b: {steps: [x, {run: [1]}]}}"},
    ],
)
def test_only_plain_steps_that_lead_to_the_tests_count(detect, files):
    assert last(detect(NODE | files)) == "npm run test"


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (PYTHON | workflow("python -m pytest -m 'not network' --cov"), f'{PYTEST} -m "not network"'),
        (PYTHON | workflow("pytest -m slow", "pytest -m 'not slow'"), PYTEST),
        (PYTHON | workflow("pytest -m slow", "pytest ${{ matrix.rest }}"), PYTEST),
        (GO | workflow("go generate ./...", "go test -race -tags db ./..."),
         "go generate ./... && go test -tags db -count=1 ./..."),
        ({"Cargo.toml": "[package]"} | workflow("cargo test --all-features"),
         "cargo test --all-features --no-fail-fast"),
        ({"ci/check.sh": ""} | workflow("make build", "./ci/check.sh all"), "make build && ./ci/check.sh all"),
        (GO | {"ci/check.sh": ""} | workflow("./ci/check.sh"), "go test -count=1 ./..."),
    ],
)  # fmt: skip
def test_ci_says_which_tests_there_are_and_never_hides_a_part_that_it_runs(detect, files, command):
    assert last(detect(files)) == command


def test_a_script_that_needs_services_or_that_only_the_change_names_is_not_taken(detect):
    script = {"ci/check.sh": ""}
    assert not detect(script | workflow("./ci/check.sh", services={"db": {}})).steps
    assert not detect(script, changed=script | workflow("./ci/check.sh")).steps


def test_a_task_that_lints_and_repeats_the_tests_is_left_out_where_ci_does_without_it(detect):
    files = PYTHON | {"Makefile": "test:\n\tuv pip install -e .\n\truff check .\n\tpytest tests/\n"}
    found = detect(files | workflow("tox"))
    assert last(found) == PYTEST and "Makefile" not in f"{found.because} {found.source}"
    assert last(detect(files)) == last(detect(files | workflow("pytest", "make ci"))) == "make test"
    assert last(detect(files | workflow("tox") | {"Makefile": "test:\n\tpytest\n\t./more"})) == "make test"


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        (workflow("npm ci", "npm test"), False),
        (workflow("npm test", "npm run all"), True),
        (workflow("npm test", "npm run ${{ matrix.a }}", strategy={"matrix": {"a": ["lint"]}}), True),
        (workflow("npm test", "yarn eslint src"), True),
        (workflow("npm test", "./ci.sh"), True),
        (workflow("npm test", {"uses": "./.github/actions/check"}), True),
        (workflow("npm test") | workflow(name="b.yml", uses="a/b/.github/workflows/c.yml@v1"), True),
        (workflow("npm ci"), True),
    ],
)
def test_a_linter_is_left_out_only_where_ci_plainly_does_without_it(detect, files, kept):
    scripts = {"test": "jest", "lint": "eslint .", "all": "npm run lint"}
    found = detect({"package.json": json.dumps({"scripts": scripts})} | files)
    assert ("npm lint" in [step.name for step in found.steps]) == kept
    assert ("No workflow runs `npm run lint`, so it is left out." in found.because) != kept


def test_a_change_cannot_take_the_linter_away(detect):
    assert detect(NODE, changed=NODE | workflow("npm test")).steps[0].name == "npm lint"


def test_peer_dependencies_are_as_lax_as_in_ci(detect):
    found = detect(NODE | workflow("npm install --legacy-peer-deps", "npm test"))
    assert found.setup.endswith("--no-fund --legacy-peer-deps")


APP = {"setup.py": "", "tests/settings.py": "", "tests/test_a.py": "", "tests/tests.py": "def test_a"}
IN_TOX = "[testenv]\nsetenv = DJANGO_SETTINGS_MODULE = tests.settings\ncommands = "
DJANGO = "-m django test --settings=tests.settings"


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"tox.ini": IN_TOX + "coverage run -m django test {posargs}\n  coverage xml"}, [DJANGO]),
        ({"tox.ini": IN_TOX + "django-admin test --tag slow"}, [DJANGO, "-m tox -e py"]),
        ({"Makefile": "test:\n\tdjango-admin test --settings=tests.settings"}, [DJANGO]),
        ({"runtests.py": "import django", "Makefile": "test:\n\t./runtests.py"}, ["runtests.py"]),
        ({"manage.py": "", "tox.ini": IN_TOX + "python manage.py test"}, ["manage.py test"]),
        ({"manage.py": "", "tox.ini": IN_TOX + "python a/manage.py test"}, ["manage.py test", "-m tox -e py"]),
        ({"tox.ini": IN_TOX + "pytest"}, ["-m pytest", "-m pytest tests/tests.py"]),
    ],
)  # fmt: skip
def test_a_django_app_is_tested_once_by_its_own_runner(detect, files, commands):
    assert [step.run.removeprefix(".venv/bin/python ") for step in detect(APP | files).steps] == commands


UNITTEST = {"setup.py": "", "tests/test_a.py": "class A(TestCase):\n    def test_a(self): ..."}
TOX_UNITTEST = {"tox.ini": "[testenv]\r\ncommands = {envpython} -m unittest -v {posargs}\r\n"}
IN_FOLDER = {
    "tox.ini": "[testenv]\ncommands = coverage run --source=a -m unittest discover {toxinidir}/tests",
    "Makefile": "test:\n\t$(PYTHON) -m unittest discover -v -s ./tests/\n\tcoverage report",
}
MAKE_UNITTEST = {
    "Makefile": "check:\n\truff check a tests\n\tstubtest a\ntest:\n\tpython -m unittest discover -v ${only}\n"
}


@pytest.mark.parametrize(
    ("files", "steps"),
    [
        (UNITTEST | TOX_UNITTEST | MAKE_UNITTEST, ["unittest"]),
        (UNITTEST | MAKE_UNITTEST, ["unittest"]),
        (UNITTEST | IN_FOLDER, ["unittest discover tests"]),
        (UNITTEST | IN_FOLDER | {"a/test_tools.py": "class A(TestCase): ..."}, ["unittest discover tests"]),
        (UNITTEST | IN_FOLDER | {"a/test_b.py": UNITTEST["tests/test_a.py"]}, ["pytest", "tox", "make test"]),
        (UNITTEST | IN_FOLDER | TOX_UNITTEST, ["unittest", "make test"]),
        (UNITTEST | {"Makefile": "test:\n\tpython -m unittest tests"}, ["pytest", "make test"]),
        (PYTHON | {"Makefile": "test:\n\t.venv/bin/python -m pytest --verbose"}, ["pytest"]),
        (UNITTEST | {"tox.toml": "env_run_base.commands = [['python', '-m', 'unittest']]"}, ["unittest"]),
        (UNITTEST | TOX_UNITTEST | {"tests/test_b.py": "def test_b(): ..."}, ["pytest", "tox"]),
        (UNITTEST | {"tox.ini": TOX_UNITTEST["tox.ini"] + "changedir = tests"}, ["pytest", "tox"]),
        (UNITTEST | {"tox.ini": TOX_UNITTEST["tox.ini"] + "  python more.py"}, ["unittest", "tox"]),
        (GO | {"Makefile": "test:\n\tgo test -v $(FLAGS) ./...\n"}, ["go test"]),
        (GO | {"Makefile": "FLAGS ?= -race\ntest:\n\tgo test $(FLAGS) ./...\n"}, ["go test", "make test"]),
    ],
)
def test_a_suite_runs_once_however_many_tasks_start_it(detect, files, steps):
    assert [step.name for step in detect(files).steps] == steps


def tox(*commands, more=""):
    return {"tox.ini": f"[testenv]\n{more}\ncommands =\n  " + "\n  ".join(commands)}


DOCTESTS = "pytest --doctest-modules"
ONLY_UNIT = {"pytest.ini": "[pytest]\ntestpaths = tests/unit", "tests/unit/test_b.py": ""}


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (tox("pytest --cov a -m fast {posargs:tests}"), ["pytest"]),
        (tox(f"{DOCTESTS} -v --cov a {{posargs}}"), [DOCTESTS]),
        (tox(f"{DOCTESTS} {{envsitepackagesdir}}/a {{toxinidir}}/tests", more="changedir = .tox"), [f"{DOCTESTS} src/a tests"]),
        (tox("pytest tests", f"{DOCTESTS} {{posargs:src}}"), ["pytest", f"{DOCTESTS} src"]),
        (tox("pytest tests README.md"), ["pytest tests README.md"]),
        (tox("pytest tests") | ONLY_UNIT, ["pytest tests"]),
        (tox("pytest tests/unit") | ONLY_UNIT, ["pytest"]),
        (workflow(f"{DOCTESTS} -m 'not slow'"), [f'{DOCTESTS} -m "not slow"']),
        (tox(f"{DOCTESTS} --ignore ./tests/"), ["pytest", f"{DOCTESTS} --ignore=./tests/"]),
        (tox(f"{DOCTESTS} -m 'not slow'"), ["pytest", f'{DOCTESTS} -m "not slow"']),
        (tox(f"{DOCTESTS} --ignore src"), [f"{DOCTESTS} --ignore=src"]),
        (tox(f"{DOCTESTS} {{env:WHAT}}"), ["pytest", "tox -e py"]),
        (tox(DOCTESTS, more="changedir = src"), ["pytest", "tox -e py"]),
        (tox(f"{DOCTESTS} src") | {"Makefile": f"test:\n\t{DOCTESTS} src"}, ["pytest", f"{DOCTESTS} src"]),
        ({"tox.toml": "env_run_base.commands = [['pytest', {replace = 'posargs', default = ['README.md']}]]"},
         ["pytest", "pytest README.md"]),
        ({"noxfile.py": "def tests(s):\n  s.run('pytest',\n    '--doctest-modules')"}, ["pytest", "nox -s tests"]),
        (workflow("pip install pytest", f"{DOCTESTS} src tests", "pytest tests"), [f"{DOCTESTS} src tests"]),
        (workflow(f"{DOCTESTS} src"), ["pytest", f"{DOCTESTS} src"]),
        (workflow(f"{DOCTESTS} src/*/*.py"), [DOCTESTS]),
        (workflow("pytest tests", services={"db": {}}) | ONLY_UNIT, ["pytest"]),
        (workflow("docker compose up -d", "pytest tests") | ONLY_UNIT, ["pytest"]),
        (workflow("pytest", "pytest tests/test_a.py") | ONLY_UNIT, ["pytest", "pytest tests/test_a.py"]),
        (workflow("pytest") | workflow("pytest tests/test_a.py", name="a.yml") | ONLY_UNIT, ["pytest"]),
        (workflow("uv run --with b pytest tests", "./with-server pytest tests") | ONLY_UNIT, ["pytest"]),
        (tox("pytest tests", more="[testenv:e2e]") | ONLY_UNIT, ["pytest"]),
        (tox("pytest --nbval README.md"), ["pytest"]),
        (tox(DOCTESTS, "\n[testenv:docs]\nchangedir = docs"), [DOCTESTS]),
        (tox(f"{DOCTESTS} src", "\n[pytest]\naddopts = -q --doctest-modules"), ["pytest"]),
    ],
)  # fmt: skip
def test_what_tox_or_ci_has_pytest_collect_is_tested_too(detect, files, commands):
    found = detect(PYTHON | {"src/a/__init__.py": "", "README.md": ""} | files)
    assert [step.run.removeprefix(".venv/bin/python -m ") for step in found.steps] == commands


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, [f"{PYTEST} -p no:flake8"]),
        ({"Makefile": "test:\n\tpytest\ntest-cover: test"}, [f"{PYTEST} -p no:flake8"]),
        ({"pytest.ini": "[pytest]\naddopts = --flake8"}, [PYTEST]),
        ({"pytest.ini": "[pytest]\nflake8-ignore = E501"}, [PYTEST]),
    ],
)
def test_a_stale_plugin_that_nothing_uses_is_not_loaded(detect, files, commands):
    found = detect(PYTHON | {"requirements-dev.txt": "pytest\npytest-flake8"} | files)
    assert [step.run for step in found.steps] == commands


def test_a_module_of_the_product_may_be_called_tests(detect):
    assert last(detect(PYTHON | {"a/tests.py": "def test_odd(value): return value % 2"})) == PYTEST


def test_init_says_who_gives_pytest_its_arguments(detect):
    for files, source in (tox(DOCTESTS), "tox"), (workflow(DOCTESTS), ".github/workflows/ci.yml"):
        assert detect(PYTHON | files).because[1:] == [f"{source} runs pytest with `--doctest-modules`."]


def test_what_ci_installs_for_the_tests_is_installed(detect):
    install = "pip install -U pip pytest mock -r ci/needs.txt -i mirror '.[cli]'"
    found = detect(PYTHON | {"ci/needs.txt": ""} | workflow(install, "pytest"))
    assert found.setup.endswith('--disable-pip-version-check mock -r ci/needs.txt -e ".[cli]"')


TOX = """
[base]
deps = mock>=5  # for the clock
[testenv]
extras = cli
deps =
    {[base]deps}
    -r{toxinidir}/ci/needs.txt
    py27: enum34
    latest: {[latest]deps}
    !pypy: lxml
    {env:MORE:}
[latest]
deps =
    one
    two
[testenv:docs]
deps = sphinx
"""
PROJECT = '[build-system]\n[project]\nname = "a"\noptional-dependencies = {cli = [], docs = []}\n'


@pytest.mark.parametrize(
    ("files", "installs"),
    [
        ({"tox.ini": TOX}, '-e ".[cli]" "mock>=5" -r ci/needs.txt lxml pytest'),
        ({"tox.ini": TOX, "uv.lock": ""}, '--extra cli && uv pip install --quiet "mock>=5" -r ci/needs.txt lxml pytest'),
        ({"tox.toml": 'env_run_base.deps = ["mock"]'}, "-e . mock pytest"),
        ({"pyproject.toml": PROJECT + '[tool.tox]\nlegacy_tox_ini = "[testenv]\\ndeps = mock"'}, "-e . mock pytest"),
        ({"pyproject.toml": PROJECT + '[dependency-groups]\nci = ["mock"]', "tox.ini": "[testenv]\ndependency_groups = ci"},
         "-e . mock pytest"),
        ({"pyproject.toml": PROJECT + '[tool.pdm.dev-dependencies]\ntest = ["mock"]'}, "-e . mock pytest"),
        ({"pyproject.toml": PROJECT + '[tool.hatch.envs.default]\ndependencies = ["mock"]'}, "-e . mock pytest"),
        ({"uv.lock": ""} | workflow("uv sync --all-extras --no-extra docs", "make test"),
         "--locked --extra cli && uv pip install --quiet pytest"),
        ({"uv.lock": ""} | workflow("uv sync --extra docs", "mkdocs build"), "--locked && uv pip install --quiet pytest"),
        (workflow("uv run --extra cli pytest"), '-e ".[cli]" pytest'),
        ({"tox.ini": "[testenv]\nextras =\n  cli: cli\n  docs: docs"}, '-e ".[cli]" pytest'),
        ({"tox.ini": "no section"}, "-e . pytest"),
    ],
)  # fmt: skip
def test_the_dependencies_of_a_test_environment_are_installed(detect, files, installs):
    found = detect({"pyproject.toml": PROJECT, "tests/test_a.py": "", "ci/needs.txt": ""} | files)
    assert found.setup.endswith(installs)
