"""A pytest plugin. Each hook takes only arguments that every version of pytest has."""

from __future__ import annotations

import inspect
import os
import traceback
from collections.abc import Generator
from os import sep
from typing import Any

import pytest

from .leaks import Watch, in_checkout
from .record import Recording, Settings, outermost

NO_TESTS = 5


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> Generator[None, Any, None]:
    """A conftest.py that cannot be imported ends pytest before anything else is called."""
    failure = (yield).excinfo
    if failure and failure[0].__name__ == "ConftestImportFailure" and outermost():
        error = failure[1].__cause__ or failure[1]
        trace = traceback.format_exception(type(error), error, error.__traceback__)
        recording = Recording("pytest")
        recording.add("unloaded", os.path.dirname(failure[1].path) + "/", "", trace[-1], "".join(trace))
        recording.close(finished=True)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if getattr(config, "workerinput", {}).get("launchrail"):
        config.pluginmanager.register(Selection(config, Settings()))
        return
    settings = outermost()
    if settings and not config.option.collectonly and not config.option.help:
        if settings.stop_early:
            config.option.maxfail = 1
        config.pluginmanager.register(Selection(config, settings))
        config.pluginmanager.register(Reporter(config, settings))


def _split(config: Any, nodeid: str) -> tuple[str, str]:
    """It runs within a test, and so calls nothing through `os`, where the test may have put a mock."""
    file, colons, test = nodeid.partition("::")
    return f"{getattr(config, 'rootpath', None) or config.rootdir}{sep}{file}", colons + test


class Selection:
    """Decides what runs. With xdist, every worker has one."""

    def __init__(self, config: Any, settings: Settings) -> None:
        self._settings = settings
        config.option.continue_on_collection_errors = True
        coverage = config.pluginmanager.get_plugin("_cov")
        if coverage and settings.narrowed:
            coverage.options.cov_fail_under = 0

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["launchrail"] = True

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if self._settings.narrowed and isinstance(collector, pytest.File):
            file = str(getattr(collector, "path", None) or collector.fspath)
            if not file.endswith("__init__.py") and not self._settings.wants(file):
                from _pytest.reports import CollectReport

                return CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        if self._settings.narrowed:
            items[:] = [item for item in items if self._settings.wants(*_split(config, item.nodeid))]

    def pytest_sessionfinish(self, session: Any) -> None:
        if self._settings.narrowed and session.exitstatus == NO_TESTS:
            session.exitstatus = 0


class Reporter:
    def __init__(self, config: Any, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._recording = Recording("pytest")
        self._finished = True
        self._shared: dict[int, Any] = {}  # the fixtures that outlast a test
        self._watch = Watch(settings, self._fixture_values)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, Any, None]:
        if fixturedef.scope != "function":
            self._shared[id(fixturedef)] = fixturedef
        yield

    def _fixture_values(self) -> list[object]:
        """Of the project's own that are still set up."""
        kept = [it for it in self._shared.values() if getattr(it, "cached_result", None)]
        files = [(inspect.getfile(inspect.unwrap(it.func)), it) for it in kept]
        return [it.cached_result[0] for file, it in files if in_checkout(file, self._settings)]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Generator[None, Any, None]:
        self._watch.move_to(*_split(self._config, item.nodeid))
        yield
        if nextitem is None:
            self._watch.look_at_files()

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            file, test = _split(self._config, report.nodeid)
            if os.path.isdir(file) or file.endswith("__init__.py"):
                file = os.path.join(file.replace("__init__.py", ""), "")
            self._recording.add("unloaded" if report.failed else "skipped", file, test, *_failure(report))

    def pytest_runtest_logreport(self, report: Any) -> None:
        # An attempt that a plugin will repeat has an outcome of the plugin's own.
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            outcome = "skipped" if hasattr(report, "wasxfail") and not report.failed else report.outcome
            self._recording.add(outcome, *_split(self._config, report.nodeid), *_failure(report))

    def pytest_keyboard_interrupt(self) -> None:
        """Also called for `pytest.exit`, which can choose the exit code."""
        self._finished = False

    def pytest_unconfigure(self) -> None:
        self._recording.close(self._finished, self._watch.apart)


def _failure(report: Any) -> tuple[str, str]:
    if not report.failed:
        return "", ""
    text = report.longreprtext
    crash = getattr(report.longrepr, "reprcrash", None)
    marked = "\n".join(line[1:].strip() for line in text.splitlines() if line.startswith("E  "))
    # With `--tb=no` or `--tb=line` the text names no place.
    places = [f'File "{crash.path}", line {crash.lineno}'] if crash else []
    if report.when != "collect" and report.location[1] is not None:
        places.append(f"{report.location[0]}:{report.location[1] + 1}")
    frames = [line for line in text.splitlines() if not line.startswith((" ", "E ", ">"))]
    return crash.message if crash else marked or text, "\n".join([*frames, marked, *places])
