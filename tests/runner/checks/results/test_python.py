"""The real pytest and unittest."""

import sys

import pytest

from launchrail_protocol.results import SuiteResults
from launchrail_runner.checks.results import Reporters
from launchrail_runner.containment.base import SandboxSpec
from tests.support.tools import installed

PYTEST = "python -m pytest -p no:asyncio -p no:hypothesispytest -p no:inline_snapshot -p no:anyio -p no:respx"
UNITTEST = "python -S -m unittest"
CART = """\
import unittest
class Cart(unittest.TestCase):
    def test_adds(self): pass
    def test_total(self):
        self.assertEqual(1, 2)
    def test_sizes(self):
        for size in (1, 2):
            with self.subTest(size): self.assertEqual(size, 1)
    @unittest.skip("later")
    def test_later(self): pass
    @unittest.expectedFailure
    def test_known(self): self.fail()
class Stock(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_counts(self): pass
"""
SHOP = {"tests/__init__.py": "", "tests/test_cart.py": CART, "tests/test_tax.py": "\nimport tax"}
ONE_TEST = "import os, subprocess, sys, unittest\nclass A(unittest.TestCase):\n    def test_a(self): {}\n"
both = pytest.mark.parametrize("command", [PYTEST, UNITTEST], ids=["pytest", "unittest"])


@both
async def test_both_runners_give_the_same_names_and_places(command, run, places):
    report = await run(SHOP, command)
    cart = "tests/test_cart.py::Cart::test_"
    assert report.tests == SuiteResults(
        passed=[f"{cart}adds"],
        failed=[f"{cart}sizes", f"{cart}total", "tests/test_cart.py::Stock::test_counts"],
        skipped=[f"{cart}known", f"{cart}later"],
        unloaded=["tests/test_tax.py"],
    )
    assert places(report)[f"{cart}total"] == ("tests/test_cart.py", 5)
    assert places(report)["tests/test_tax.py"] == ("tests/test_tax.py", 2)
    assert [problem.message for problem in report.problems] == [
        "ModuleNotFoundError: No module named 'tax'",
        "AssertionError: 2 != 1",
        "AssertionError: 1 != 2",
        "OSError: no database",
    ]


MOCKS = """\
import unittest
from unittest import mock
NAMES = "os.path.join os.path.realpath os.path.abspath os.fspath os.getcwd os.stat os.sep json.dumps builtins.open"
class A(unittest.TestCase):
    def setUp(self):
        self.mocks = [mock.patch(name).start() for name in NAMES.split()]
        self.addCleanup(mock.patch.stopall)
    def test_a(self): assert not any(it.called for it in self.mocks)
"""
FIXTURE = """\
import os, pytest
@pytest.fixture
def on_windows(monkeypatch): monkeypatch.setattr(os.path, "join", lambda *parts: "\\\\".join(parts))
def test_b(on_windows): pass
"""


@both
async def test_what_a_test_has_mocked_is_never_called(command, run):
    files = {"test_a.py": MOCKS} | ({"test_b.py": FIXTURE} if command == PYTEST else {})

    report = await run(files, command, watched=list(files))

    assert report.outcome == "passed"
    assert report.tests.passed == ["test_a.py::A::test_a", "test_b.py::test_b"][: len(files)]


@both
async def test_only_the_chosen_tests_run_and_no_other_file_is_loaded(command, run):
    files = {**SHOP, "tests/test_a.py": ONE_TEST.format("pass")}
    only = ["tests/test_cart.py::Cart::test_adds", "tests/test_a.py"]
    report = await run(files, command, only=only)
    assert report.tests == SuiteResults(passed=["tests/test_a.py::A::test_a", only[0]])


@both
async def test_a_run_can_stop_at_the_first_failure(command, run):
    report = await run({"test_cart.py": CART}, command, stop_early=True)
    assert "test_cart.py::Stock::test_counts" not in report.tests.failed
    assert {problem.kind for problem in report.problems} == {"test"}


@both
async def test_no_tests_is_an_empty_result_and_no_failure(command, run):
    report = await run({}, command)
    assert (report.outcome, report.tests) == ("passed", SuiteResults())


@both
async def test_a_runner_that_is_ended_with_success_in_mid_run_fails(command, run):
    report = await run({"test_a.py": ONE_TEST.format("os._exit(0)")}, command)
    assert (report.exit_code, report.outcome, report.tests) == (0, "failed", None)
    assert report.problems[0].name.endswith("did not finish")


@both
async def test_a_run_that_a_test_starts_is_neither_recorded_nor_narrowed(command, run):
    inner = "subprocess.call([sys.executable, '-m', 'unittest', 'discover', '-p', 'inner.py'])"
    files = {"test_a.py": ONE_TEST.format(f"assert {inner} == 1"), "inner.py": ONE_TEST.format("1 / 0")}
    report = await run(files, command, only=["test_a.py"])
    assert (report.outcome, report.tests) == ("passed", SuiteResults(passed=["test_a.py::A::test_a"]))


async def test_each_step_gets_its_own_results_and_a_hidden_failure_counts(run):
    files = {"test_a.py": ONE_TEST.format("1 / 0") + "unittest.main(exit=False)"}
    hidden, other = await run(files, "python test_a.py", "python -c pass")
    assert (hidden.exit_code, hidden.outcome, hidden.tests.failed) == (0, "failed", ["test_a.py::A::test_a"])
    assert "ZeroDivisionError" in hidden.output
    assert (other.outcome, other.tests) == ("passed", None)


async def test_a_conftest_that_cannot_be_imported_leaves_its_folder_unloaded(run, places):
    report = await run({"tests/conftest.py": "import tax", "tests/test_a.py": ""}, PYTEST)
    assert report.tests == SuiteResults(unloaded=["tests/"])
    assert places(report) == {"tests/": ("tests/conftest.py", 1)}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the shims")
async def test_the_repositorys_own_pythonpath_is_kept_wherever_it_is_set(run):
    files = {"src/shop.py": "", "test_a.py": ONE_TEST.format("import shop"), "lib/tax.py": ""}
    reports = await run(
        files, f"PYTHONPATH=src {UNITTEST}", "python -c 'import tax'", env={"PYTHONPATH": "lib"}
    )
    assert [report.outcome for report in reports] == ["passed", "passed"]
    assert reports[0].tests.passed == ["test_a.py::A::test_a"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the shims")
async def test_a_version_manager_that_searches_the_path_again_does_not_loop(run, workdir):
    manager = '#!/bin/sh\nexec "$(PATH=$(echo "$PATH" | sed "s|$PWD/shims:||"); command -v python)" "$@"\n'
    command = "chmod +x shims/python; python -c 'exit(7)'"
    assert (await run({"shims/python": manager}, command, path=[workdir / "shims"])).exit_code == 7


async def test_a_command_that_needs_the_whole_suite_gets_it(run):
    files = {
        "test_a.py": ONE_TEST.format("pass"),
        "test_b.py": ONE_TEST.format("open('covered', 'w').close()"),
    }
    report = await run(files, f"{UNITTEST} && python -c \"open('covered')\"", only=["test_a.py"])
    assert (report.outcome, len(report.tests.passed)) == ("passed", 2)


@pytest.mark.parametrize(
    "content", ["", "{", "[]", '{"outcome": "fine"}', "[" * 100_000], ids=lambda it: it[:9]
)
async def test_a_damaged_record_means_no_results(content, run, tmp_path):
    record = tmp_path / "the reporters/records/1.jsonl"
    files = {"damage.py": f"open({str(record)!r}, 'w').write({content!r})"}
    report = await run(files, f"python -S damage.py && {UNITTEST}")
    assert report.tests is None


async def test_xdist_with_repeated_tests_and_parameters(run):
    tools = installed("test-runners")
    tests = """import os, pytest
@pytest.mark.parametrize("size", [1, 2])
def test_sizes(size): assert size == 1
@pytest.mark.flaky(reruns=1)
def test_second_time():
    assert os.path.exists("tried") or open("tried", "w").close()
def test_other(): pass
"""
    only = ["test_a.py::test_sizes[2]", "test_a.py::test_second_time"]
    files = {"test_a.py": tests, "test_b.py": "import tax"}
    report = await run(
        files,
        "pytest -n 1 -W error::DeprecationWarning",
        only=only,
        path=[tools / "python/bin"],
        readable=[tools],
    )
    assert report.tests == SuiteResults(passed=[only[1], "test_a.py::test_sizes[1]"], failed=only[:1])


async def test_in_tox_a_failure_in_any_environment_wins(run):
    tools = installed("test-runners")
    settings = "[tox]\nenv_list = a, b\n[testenv]\nskip_install = true\ncommands = python -m unittest\n"
    files = {"tox.ini": settings, "test_a.py": ONE_TEST.format("assert os.environ['TOX_ENV_NAME'] == 'b'")}
    env = {"VIRTUALENV_NO_SEED": "1"}
    report = await run(files, "tox", env=env, path=[tools / "python/bin"], readable=[tools])
    assert report.tests == SuiteResults(failed=["test_a.py::A::test_a"]), report.output
    assert "b: OK" in report.output


def test_a_value_that_the_operator_passes_is_kept_and_no_other(workdir, tmp_path, monkeypatch):
    monkeypatch.setenv("GOFLAGS", "-mod=mod")
    monkeypatch.setenv("NODE_OPTIONS", "--private")
    env = Reporters(tmp_path / "reporters").extend(SandboxSpec(workdir, tmp_path), ["GOFLAGS"]).env
    assert env["GOFLAGS"] == "-test.v -mod=mod" and "--private" not in env["NODE_OPTIONS"]
