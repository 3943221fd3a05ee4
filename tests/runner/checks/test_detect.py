import json
from configparser import ConfigParser
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from launchrail_protocol.recipe import Recipe, VerifyStep
from launchrail_protocol.results import FailureKind, JobFailed
from launchrail_runner.checks.detect import resolve, steps_for

PYTEST = ".venv/bin/python -m pytest"


def package(scripts=None, **fields):
    return {"package.json": json.dumps({"scripts": scripts or {"test": "jest"}, **fields})}


@pytest.fixture
def detect(tree):
    return lambda files, platform="linux", **recipe: resolve(Recipe(**recipe), tree(files), platform)


def commands(toolchain):
    return [step.run for step in toolchain.steps]


@pytest.mark.parametrize(
    ("files", "setup", "test"),
    [
        (package(), "npm install --no-package-lock", "npm run test"),
        (package() | {"package-lock.json": ""}, "npm ci", "npm run test"),
        (package() | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", "pnpm run test"),
        (
            package(packageManager="pnpm@10.0.0") | {"yarn.lock": ""},
            "pnpm install --no-lockfile",
            "pnpm run test",
        ),
        (package() | {"yarn.lock": "# yarn lockfile v1"}, "yarn install --frozen-lockfile", "yarn run test"),
        (package() | {"yarn.lock": "\r\n__metadata:\r\n"}, "yarn install --immutable", "yarn run test"),
        (
            {"pyproject.toml": "", "uv.lock": "", "test_a.py": ""},
            "uv sync --locked",
            ".venv/bin/python -m pytest",
        ),
        ({"setup.py": "", "tests/a_test.py": ""}, "python3 -m venv .venv", ".venv/bin/python -m pytest"),
        (
            {"Cargo.toml": "[workspace]", "Cargo.lock": ""},
            "cargo fetch",
            "cargo test --workspace --locked --no-fail-fast",
        ),
        ({"go.mod": "module a"}, "go mod download", "go test -count=1 ./..."),
        ({"go.work": "use (\n\t./a\n\t./b // c\n)"}, "go mod download", "go test -count=1 ./a/... ./b/..."),
        (
            {"My App.sln": "a\\a.csproj", "a/a.csproj": "xunit"},
            "dotnet restore",
            'dotnet test "My App.sln" --no-restore',
        ),
        ({"pom.xml": "<project/>"}, "mvn ", "mvn --batch-mode test"),
        ({"pom.xml": "<project/>", "mvnw": "#!/bin/sh"}, "sh ./mvnw ", "sh ./mvnw --batch-mode test"),
        ({"build.gradle": ""}, "gradle ", "gradle --no-daemon --console=plain --continue check"),
        ({"Package.swift": ".testTarget("}, "swift package resolve", "swift test"),
        (
            {"Package.swift": ".testTarget(", "Package.resolved": ""},
            "--force-resolved-versions",
            "swift test",
        ),
        (
            {"a.csproj": "xunit", "packages.lock.json": ""},
            "--locked-mode",
            'dotnet test "a.csproj" --no-restore',
        ),
        ({"pom.xml": "<project>failsafe</project>"}, "mvn ", "mvn --batch-mode verify"),
        ({"Gemfile": "", "Gemfile.lock": "", "spec/a_spec.rb": ""}, "frozen true", "bundle exec rspec"),
        ({"composer.json": '{"phpunit/phpunit": 1}'}, "composer install", "composer exec phpunit"),
        ({"mix.exs": "", "mix.lock": "", "test/a_test.exs": ""}, "--check-locked", "mix test"),
        ({"pubspec.yaml": "", "pubspec.lock": "", "test/a_test.dart": ""}, "--enforce-lockfile", "dart test"),
        ({"deno.json": "", "deno.lock": "", "a_test.ts": ""}, "--frozen", "deno test --allow-all"),
        ({"package.json": "{}", "bun.lock": "", "a.test.ts": ""}, "--frozen-lockfile", "bun test"),
        ({"requirements.txt": "", "constraints.txt": "", "test_a.py": ""}, "-c constraints.txt", PYTEST),
        ({"pyproject.toml": "[tool.poetry]", "test_a.py": ""}, "poetry install", PYTEST),
        ({"Makefile": "test: ## V=1 says more\n\t./a"}, "", "make test"),
        ({"Makefile": "test_add: test_add.c\n"}, "", "make test_add && ./test_add"),
        ({"Makefile": "test: a.c\n\tcc -o $@ a.c\n"}, "", "make test && ./test"),
        ({"Makefile": "test: a.c\n\tcc -o test a.c\n\t./test\n"}, "", "make test"),
        ({"Makefile": "all check: build\n"}, "", "make check"),
        (
            {"requirements.txt": "", "requirements-lock.txt": "", "test_a.py": ""},
            "-r requirements-lock.txt",
            PYTEST,
        ),
    ],
)
def test_each_ecosystem_is_detected(files, setup, test, detect):
    toolchain = detect(files)
    assert setup in (toolchain.setup or "")
    assert commands(toolchain) == [test]


@pytest.mark.parametrize(
    ("files", "program"),
    [
        ({"requirements.txt": "", "test_a.py": ""}, r".venv\Scripts\python"),
        ({"pom.xml": "<project/>", "mvnw": "", "mvnw.cmd": ""}, r".\mvnw.cmd"),
        ({"build.gradle.kts": "", "gradlew": "", "gradlew.bat": ""}, r".\gradlew.bat"),
        ({"build.gradle.kts": "", "gradlew": ""}, "gradle"),
    ],
)
def test_windows_gets_its_own_forms(files, program, detect):
    assert commands(detect(files, "windows"))[0].split()[0] == program


@pytest.mark.parametrize(
    "files",
    [
        {"README.md": ""},
        package({"test": 'echo "Error: no test specified" && exit 1'}),
        package({"test": "echo no tests yet"}),
        {"pyproject.toml": "[project]\nname = 'a'"},
        {"Makefile": "test := 1\nbuild:\n"},
        {"Makefile": "test: export CFLAGS += -g\ntests: A:=1\n"},
        {"a.csproj": "<Project/>"},
        {"Package.swift": ""},
        {"examples/package.json": "{broken"},
    ],
)
def test_without_tests_there_are_no_steps(files, detect):
    assert (detect(files).steps, detect(files).source) == ([], "nothing detected")


PYTHON = {"requirements.txt": "", "test_a.py": ""}
GO = {"go.mod": "module a", "a_test.go": ""}


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (PYTHON | {"Makefile": "test: add\n\t./add"}, "pytest, make test"),
        (PYTHON | {"Makefile": "test:\n\tpytest\n\t./add"}, "pytest, make test"),
        (PYTHON | {"Makefile": "test: add\n\tpytest"}, "pytest, make test"),
        (PYTHON | {"Makefile": "test: ## Runs them\n\t@uv run pytest -q\n\nlint:\n\truff"}, "pytest"),
        (PYTHON | {"Makefile": "test: init\n\tpipenv run pytest tests\ninit:\n\tpipenv install"}, "pytest"),
        (PYTHON | {"Makefile": "test: a\n\tpytest\na: test\n\tpip install . && ./a"}, "pytest, make test"),
        (GO | {"Makefile": "test:\n\t@echo Testing\n\tgo get ./...\n\tgo test -v ./..."}, "go test"),
        (PYTHON | {"tox.ini": "[testenv]\ncommands = nosetests"}, "pytest"),
        (PYTHON | {"tox.ini": "[testenv]\ncommands =\n  poetry install -v\n  poetry run pytest"}, "pytest"),
        (PYTHON | {"noxfile.py": "def test(s):\n  s.run('pdm', 'install')\n  s.run('pytest')"}, "pytest"),
        (GO | {"Makefile": "test:\n\tgo test -tags slow ./..."}, "go test, make test"),
        ({"Makefile": "test: test-a\ntest-a:\ntest-b:\ntest-watch:\ntest-cov:"}, "make test, make test-b"),
        ({"Makefile": "test:\n\t./a\ncheck:\n\tgo test"}, "make test, make check"),
        ({"Makefile": "test:\n\t./a\ncheck:\n\truff check"}, "make test"),
        ({"Makefile": "test:\n\t./a\ncheck:\n\tuv run mypy a tests\n\tnpx eslint test"}, "make test"),
        ({"Makefile": "test:\n\t./a\ncheck:\n\t./mypy-tests.sh"}, "make test, make check"),
        ({"Makefile": "test:\n\t./a\ncheck: lint test"}, "make check"),
        ({"Makefile": "include rules.mk", "rules.mk": "test: a \\\r\n b\r\n"}, "make test"),
        (PYTHON | {"Makefile": "test: $(SRC:.c=.o)\n\t./a"}, "pytest, make test"),
        (PYTHON | {"Makefile": "$(ALL) test: a\n\t./a"}, "pytest, make test"),
        (PYTHON | {"Makefile": "include ./mk/*.mk", "mk/a.mk": "test:\n\t./a"}, "pytest, make test"),
        (PYTHON | {"Makefile": "include $(TOP)/a.mk", "a.mk": "test:\n\t./a"}, "pytest, make test"),
        (PYTHON | {"Makefile": "unit:\napi-test:\nbuild-tests:"}, "pytest, make unit, make api-test"),
        ({"Makefile": "test:\nbrew-test: a\na:\n\t- brew uninstall a\ntest-all:\n\t$(TOX)"}, "make test"),
        ({"Makefile": "test:\n\tsudo ./a\ntest-dist:\n\ttwine upload a"}, "make test"),
        (PYTHON | {"Makefile": "test:\n\t@tox -e py310\nunit:\n\t$(PYTHON) setup.py test"}, "pytest"),
        ({"Makefile": "test: unit api-test\nunit:\napi-test:"}, "make test"),
        (package({"test": "jest", "lint": "eslint . --fix"}), "npm test, npm lint"),
        (package({"test": "jest", "pretest": "tsc", "e2e": "cypress run"}), "npm test, npm e2e"),
        ({"Makefile": "test:\n\t./a", "lib/Makefile": "test:"}, "make test, make test (lib)"),
        ({"Makefile": "test:\n\t$(MAKE) -C lib test", "lib/Makefile": "test:"}, "make test"),
        ({"justfile": "test *args:\n  ./a\ntest-one name:\n  ./a {{name}}"}, "just test"),
        (PYTHON | {"run_tests.sh": "", "bin/test": "\0"}, "pytest, run_tests.sh"),
        (PYTHON | {"app/tests.py": "def test_a"}, "pytest, pytest (unittest)"),
        (PYTHON | {"manage.py": ""}, "django test"),
        (PYTHON | {"tox.ini": "[testenv]\ncommands = ./check"}, "pytest, tox"),
        (PYTHON | {"tox.ini": "[testenv]  # all\ncommands: ./check"}, "pytest, tox"),
        (PYTHON | {"tox.ini": "[testenv]\ncommands = pytest"}, "pytest"),
        (PYTHON | {"tox.ini": "[testenv]\ndeps = pytest\ncommands =\n  pytest\n  ./check"}, "pytest, tox"),
        (
            PYTHON | {"tox.ini": "[testenv]\ncommands =\n  pytest \\\n  -q\n  coverage xml\ndeps = a"},
            "pytest",
        ),
        (
            PYTHON | {"tox.ini": "[testenv:e2e]\ncommands = behave\n[testenv:docs]\ncommands = sphinx-build"},
            "pytest, tox e2e",
        ),
        (PYTHON | {"tox.toml": "env_run_base.commands = [['pytest'], ['behave']]"}, "pytest, tox"),
        (PYTHON | {"pyproject.toml": "[tool.tox.env_run_base]\ncommands = [['pytest', '-v']]"}, "pytest"),
        (PYTHON | {"noxfile.py": "def tests(s):\n  s.run('pytest')\n  s.run('behave')"}, "pytest, nox"),
        (PYTHON | {"noxfile.py": "def tests(s):\n  s.run('pytest')\ndef a(s):\n  s.run('b')"}, "pytest"),
        ({"tests/test_a.py": "def test_a(): ..."}, "pytest"),
        (GO | {"tools/tests.py": "def test_a(): ..."}, "pytest (unittest), go test"),
        (GO | {"tools/test_connection.py": "print()", "examples/test_a.py": "def test_a"}, "go test"),
        ({"test_a.py": "def test_a", "api/pytest.ini": "", "api/test_b.py": ""}, "pytest, pytest (api)"),
        (inside("api", PYTHON | {"test_b.py": "def test_b"}), "pytest (api)"),
        (package({"test": "jest", "test:ci": "jest && node smoke.js"}), "npm test:ci"),
        (
            package(
                {
                    "test": "jest && npm run a",
                    "test-all": "jest && npm run b",
                    "a": "tsd",
                    "b": "tsc && npm run a",
                }
            ),
            "npm test-all",
        ),
        (package({"test": "jest && tsd", "test-all": "jest && tsc"}), "npm test, npm test-all"),
        (package({"test": "jest", "posttest": "tsd", "test-all": "jest && tsc"}), "npm test, npm test-all"),
        (package({"test": "jest && tsd", "test:web": "jest && cd web && tsd"}), "npm test, npm test:web"),
        (package({"test": "jest", "test:min": "minify && jest"}), "npm test, npm test:min"),
        (package({"test": "jest", "test:unit": "jest"}), "npm test"),
        (package({"test": "jest unit", "test:ci": "jest"}), "npm test, npm test:ci"),
        (package({"test": "jest", "test:ci": "CI=1 jest --ci --coverage"}), "npm test"),
        (package({"test": "jest", "test:ci": "npm test -- --ci"}), "npm test"),
        (package({"test": "mocha", "test-ci": "nyc --reporter=lcovonly npm test"}), "npm test"),
        (
            package({"test": "jest", "test:report": "cat lcov.info | ./node_modules/.bin/coveralls"}),
            "npm test",
        ),
        (package({"test": "jest", "test:web": "karma start && codecov"}), "npm test, npm test:web"),
        ({"Makefile": "test:\n\t./a\ntest-ci: test\n\t./b"}, "make test-ci"),
        (PYTHON | {"noxfile.py": "def tests(session):"}, "pytest, nox"),
        (
            PYTHON | inside("libs/a", {"pyproject.toml": "[project]", "test_b.py": ""}),
            "pytest, pytest (libs/a)",
        ),
        (PYTHON | inside("a", {"pyproject.toml": "[tool.ruff]", "test_b.py": ""}), "pytest"),
        ({"pyproject.toml": "[tool.ruff]"} | inside("api", PYTHON), "pytest (api)"),
        (package({"test": "jest", "test:e2e": "a", "test:w": "jest --watch"}), "npm test, npm test:e2e"),
        (package({"test": "run-s test:*", "test:a": "a", "test:b": "b"}), "npm test"),
        (package({"test": "pnpm run '/^test:.*/'", "test:a": "a"}), "npm test"),
        (package({"test:server": "jest", "test:ui": "vitest --ui"}), "npm test:server"),
        (package({"test": "jest", "test:a": "mocha test"}), "npm test, npm test:a"),
        (package({"test": "jest", "test:unit": "node --test"}), "npm test, npm test:unit"),
        (package({"test": "vitest --exclude e2e", "e2e": "playwright test"}), "npm test, npm e2e"),
        (package({"test": "yarn jest unit", "unit": "ava"}), "npm test, npm unit"),
        (package({"test": "jest && npm run e2e || true", "e2e": "a"}), "npm test, npm e2e"),
        (package({"test": "pnpm run /^test:/", "test:a": "a"}), "npm test"),
        (package({"test": "concurrently 'npm:test:*'", "test:a": "a"}), "npm test"),
        (package({"test": "start-test serve 80 e2e", "e2e": "a", "test:benchmark": "b"}), "npm test"),
        (package({"test": "jest", "pretest": "npm run -s a", "a": "yarn lint", "lint": "xo"}), "npm test"),
        (package({"test": "cd a && npm run lint", "lint": "xo"}), "npm lint, npm test"),
        (
            package({"test": "jest", "pretest": "yarn lint", "lint": "xo"}, packageManager="yarn@4.0.0"),
            "yarn lint, yarn test",
        ),
        (PYTHON | {"Makefile": "test:\n\trm -f .coverage\n\t. venv/bin/activate; \\\n\tpytest"}, "pytest"),
        (PYTHON | {"Makefile": "test:\n\tcoverage run -m pytest --durations=9\n\tcoverage xml"}, "pytest"),
        (PYTHON | {"tox.ini": "[testenv]\ncommands =\n  pytest\n  mypy: mypy a"}, "pytest"),
        (PYTHON | {"tox.ini": "[testenv]\ncommands = behave {posargs: features}"}, "pytest, tox"),
        (PYTHON | {"tox.ini": "[testenv:e2e]\ncommands = e2e: behave"}, "pytest, tox e2e"),
        (package() | inside("apps/web", package()), "npm test, npm test (apps/web)"),
        (package(workspaces=["p/*"]) | inside("p/a", package()), "npm test, npm test (packages)"),
        (package({"test": "turbo test"}, workspaces=["p/*"]) | inside("p/a", package()), "npm test"),
        (package() | inside("e2e", package()) | inside("test/a", package()), "npm test, npm test (e2e)"),
        (GO | inside("a/b", GO), "go test, go test (a/b)"),
        ({"go.work": "use ./a"} | inside("a", GO) | inside("b", GO), "go test, go test (b)"),
        ({"Cargo.toml": "", "a/Cargo.toml": ""}, "cargo test, cargo test (a)"),
        (
            {"Cargo.toml": "[workspace]\nexclude = ['b']", "a/Cargo.toml": "", "b/Cargo.toml": ""},
            "cargo test, cargo test (b)",
        ),
        (
            {"pom.xml": "<a><module>a</module></a>", "a/pom.xml": "<a/>", "b/pom.xml": "<a/>"},
            "maven test, maven test (b)",
        ),
        (
            {"a.sln": "a.csproj", "a/a.csproj": "xunit", "tests/b/b.csproj": "nunit"},
            "dotnet test a.sln, dotnet test tests/b/b.csproj",
        ),
    ],
)
def test_no_test_command_is_left_out_and_none_that_another_runs_is_added(files, names, detect):
    assert [step.name for step in detect(files).steps] == names.split(", ")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (PYTHON | {"pixi.lock": ""}, "pixi.lock: Launchrail cannot install from this lockfile"),
        ({f"{number}/Cargo.toml": "" for number in range(51)}, "more than 50 separate projects"),
    ],
)
def test_what_detection_cannot_do_justice_to_is_refused(files, cause, detect):
    with pytest.raises(JobFailed, match=cause):
        detect(files)


def test_the_yarn_that_a_project_names_is_fetched_unless_it_is_committed(detect):
    files = package(packageManager="yarn@4.12.0+sha512.ab")
    found = detect(files)
    assert "--prefix .yarn-tool @yarnpkg/cli-dist@4.12.0) && yarn install" in found.setup
    assert ".yarn-tool/node_modules/.bin" in found.path and "/.yarn-tool/" in found.leftovers
    assert detect(files | {".yarnrc.yml": "yarnPath: yarn.cjs"}).setup == "yarn install --no-immutable"


def test_windows_enters_a_folder_with_backslashes(detect):
    toolchain = detect(inside("my apps/web", package()), "windows")
    assert commands(toolchain) == [r'cd "my apps\web" && npm run test']
    assert toolchain.setup.endswith(r" && cd ..\..")


def test_a_mixed_repository_gets_the_steps_of_each_ecosystem(detect):
    toolchain = detect(
        package({"test": "echo start && jest", "lint": "eslint", "type-check": "tsc", "deploy": "x"})
        | {
            "pyproject.toml": "[tool.ruff]",
            "api/pyproject.toml": "",
            "api/test_a.py": "",
        }
    )
    assert commands(toolchain) == [
        "npm run type-check",
        "npm run lint",
        "npm run test",
        "cd api && .venv/bin/python -m pytest",
    ]
    assert toolchain.source == "detected from package.json (npm), api/pyproject.toml (pip)"


@pytest.mark.parametrize(
    ("script", "writes"),
    [
        ("prettier --write .", True),
        ("biome check --write", True),
        ("dprint fmt", True),
        ("prettier --check .", False),
        ("prettier .", False),
        ("dprint check", False),
    ],
)
def test_only_a_format_script_that_writes_is_used(script, writes, detect):
    assert detect(package({"format": script})).format == ("npm run format" if writes else None)


def test_pip_installs_the_checkout_with_what_its_tests_need(detect):
    pyproject = """
        [build-system]
        [project.optional-dependencies]
        test = []
        docs = []
        [dependency-groups]
        base = ['a>=1; os_name == "nt"', {include-group = "test"}]
        test = [{include-group = "base"}, "b"]
    """
    setup = detect({"pyproject.toml": pyproject, "requirements-dev.txt": "", "test_a.py": ""}).setup
    assert setup.endswith("""-e ".[test]" -r requirements-dev.txt "a>=1; os_name == 'nt'" b pytest""")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_are_read(encoding, detect):
    files = {
        "package.json": '{"author": "Zoë",\r\n"scripts": {"test": "jest"}}',
        "pyproject.toml": "# Zoë\r\n[tool.pytest]\r\n",
        "Makefile": "test:\r\n\t./a # Zoë\r\n",
    }
    saved = {name: text.encode(encoding) for name, text in files.items()}
    assert commands(detect(saved)) == ["npm run test", PYTEST, "make test"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("package.json", "{,}"),
        ("package.json", "[]"),
        pytest.param("package.json", "[" * 100_000, id="nested"),
        ("package.json", '{"scripts": []}'),
        ("package.json", '{"scripts": {"test": 1}}'),
        ("package.json", '{"packageManager": "other@1"}'),
        ("pyproject.toml", "[project"),
        ("pyproject.toml", "[project]\n[dependency-groups]\ntest = 1"),
        ("pyproject.toml", "[project]\ndependencies = ['$(a)']"),
        ("Cargo.toml", "="),
        ("go.mod", ""),
        ("pom.xml", "<project>"),
    ],
)
def test_a_broken_manifest_fails_set_up_unless_nothing_depends_on_it(path, text, detect):
    with pytest.raises(JobFailed, match=f"Cannot detect commands from {path}") as raised:
        detect({path: text})
    assert raised.value.failure.kind == FailureKind.SETUP
    assert detect({path: text}, setup="prepare", verify=[]).setup == "prepare"


def test_each_command_is_configured_empty_or_detected_on_its_own(detect):
    files = package({"test": "jest", "format": "prettier -w ."})
    toolchain = detect(
        files, "windows", setup="", verify=[VerifyStep(name="a", run={"windows": "w", "linux": "l"})]
    )
    assert (toolchain.setup, toolchain.format, commands(toolchain)) == (None, "npm run format", ["w"])
    assert toolchain.source == "configured"
    assert detect(files, verify=[]).steps == []


def test_tests_without_a_manifest_are_set_up_only_for_the_detected_command(detect):
    files = {"test_a.py": "def test_a(): ..."}
    assert commands(detect(files, "linux", setup="")) == ["python3 -m pytest"]
    assert detect(files).setup.endswith(" pytest")
    configured = detect(files, verify=[VerifyStep(name="a", run="python3 -m unittest")])
    assert (configured.setup, configured.path) == (None, [])


def test_a_job_gets_the_steps_that_name_its_platform(detect):
    steps = [VerifyStep(name="any", run="a"), VerifyStep(name="both", run="b", runs_on=["linux", "windows"])]
    toolchain = detect(
        {}, verify=[*steps, VerifyStep(name="windows", run={"windows": "c"}, runs_on=["windows"])]
    )
    assert steps_for(toolchain, None, []) == ([steps[0]], [])
    assert steps_for(toolchain, "linux", []) == ([steps[1]], [])


def test_a_step_with_no_command_where_it_must_run_is_an_error(detect):
    toolchain = detect({}, verify=[VerifyStep(name="build", run={"windows": "a"})])
    with pytest.raises(JobFailed, match="`build` has no command for linux"):
        steps_for(toolchain, None, [])


@pytest.mark.parametrize("pattern", ["web/**", "web", "./web/", "web\\src", "*.ts", "!docs/**"])
def test_a_step_with_paths_runs_only_when_the_change_touches_them(pattern, detect):
    toolchain = detect({}, verify=[VerifyStep(name="web", run="a", paths=[pattern])])
    assert steps_for(toolchain, None, ["docs/a.md", "web/src/a.ts"]) == (toolchain.steps, [])
    to_run, [report] = steps_for(toolchain, None, ["docs/a.md"])
    assert (to_run, report.name, report.outcome) == ([], "web", "skipped")


@pytest.mark.parametrize(
    ("platform", "command"), [("linux", "make\npytest & ruff"), ("windows", "make\npytest | more")]
)
def test_a_step_that_cannot_be_judged_is_refused_before_any_job_runs(platform, command, detect):
    with pytest.raises(JobFailed, match="verify step `a` fails: line 2, `pytest") as raised:
        detect({}, platform, verify=[VerifyStep(name="a", run=command)])
    assert raised.value.failure.kind == FailureKind.SETUP
    elsewhere = VerifyStep(name="a", run=command, runs_on=["linux" if platform == "windows" else "windows"])
    assert detect({}, platform, setup=command, verify=[elsewhere]).setup == command


@pytest.fixture
def detect_change(tree):
    return lambda files, edits, **recipe: resolve(Recipe(**recipe), tree(files), "linux", tree(files | edits))


@pytest.mark.parametrize(
    ("files", "edits", "expected"),
    [
        ({"a.py": ""}, {"test_a.py": "def test_a(): ..."}, [PYTEST]),
        ({"setup.py": ""}, {"test_a.py": ""}, [PYTEST]),
        (package({"lint": "a"}), package(), ["npm run lint", "npm run test"]),
        (
            package(),
            {"api/go.mod": "module a", "api/a_test.go": ""},
            ["npm run test", "cd api && go test -count=1 ./..."],
        ),
        ({"setup.py": "", "Makefile": "test:\n\tpytest\n"}, {"test_a.py": ""}, ["make test", PYTEST]),
    ],
)
def test_a_projects_first_tests_are_run_beside_the_default_branchs_steps(
    files, edits, expected, detect_change, detect
):
    toolchain = detect_change(files, edits)
    assert commands(toolchain) == expected
    assert toolchain.setup == detect(files | edits).setup
    assert "the change's first tests in " in toolchain.source


@pytest.mark.parametrize(
    ("files", "edits", "recipe"),
    [
        (package(), package({"test:ci": "true"}) | {"yarn.lock": ""}, {}),
        (package({"lint": "a"}), {"package.json": "{"}, {}),
        ({}, package({"lint": "a"}), {}),
        ({}, package(), {"verify": [VerifyStep(name="a", run="a")]}),
    ],
)
def test_a_change_alters_no_other_commands(files, edits, recipe, detect_change, detect):
    assert detect_change(files, edits, **recipe) == detect(files, **recipe)


APP = "[project]\nname = 'a'\ndependencies = ['{}']\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", APP),
        ("api/pyproject.toml", APP),
        ("pyproject.toml", "[dependency-groups]\ntest = ['{}']"),
        ("tox.ini", "[testenv]\ndeps = {}"),
    ],
)
def test_set_up_installs_the_requirements_of_the_commit_at_hand(name, text, detect, tree):
    old, new = ({name: text.format(it), "api/test_a.py": ""} for it in ("six==1", "six==2"))
    toolchain = detect(old)
    assert toolchain.setup_in(tree(old)) == toolchain.setup != detect(new).setup
    assert toolchain.setup_in(tree(new)) == detect(new).setup
    assert detect(old, setup="make deps").setup_in(tree(new)) == "make deps"
    assert toolchain.setup_in(tree({name: "["})) is not None


def test_the_default_branchs_set_up_names_none_of_a_changes_packages(detect_change, tree):
    """That run may reach any host."""
    toolchain = detect_change({"b.py": ""}, {"pyproject.toml": APP.format("stranger"), "test_a.py": ""})
    assert "stranger" in toolchain.setup
    assert toolchain.setup_in(tree({"b.py": ""})).endswith("--disable-pip-version-check pytest")


def test_a_makefile_and_the_settings_of_tox_are_each_parsed_once(tree):
    files, read = (
        {"Makefile": "test:\n\tpytest\n", "setup.cfg": "[testenv]\ndeps = mock\n", "test_a.py": ""},
        [],
    )
    whole = tree(files)
    watched = SimpleNamespace(files=whole.files, read=lambda path: read.append(path) or whole.read(path))

    with patch.object(
        ConfigParser, "read_string", autospec=True, side_effect=ConfigParser.read_string
    ) as ini:
        assert "mock" in resolve(Recipe(), watched, "linux").setup

    assert (read.count("Makefile"), ini.call_count) == (1, 1)
