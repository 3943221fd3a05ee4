import gc
import os
import sys

import pytest
import structlog

FAILED = pytest.StashKey()
SHARED_INSTALLATIONS = {"stage", "shared", "service"}  # the fixtures that start one for a whole file

# Searching for garbage after every 700 objects is a quarter of collecting the tests.
gc.set_threshold(100_000)


def pytest_configure():
    """structlog's default draws each logged exception with its source and locals, which takes a second."""
    renderer = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(processors=[*structlog.get_config()["processors"][:-1], renderer])


def pytest_collection_finish():
    if providers := sys.modules.get("hypothesis.internal.conjecture.providers"):
        # It would mix in the literals of whatever is imported, so that no seed gave the same cases twice.
        providers._get_local_constants = lambda: providers._local_constants
    gc.freeze()  # searching what is imported for garbage, again and again, is a tenth of a test's time


def pytest_collection_modifyitems(config, items):
    """The longest first. Started last, they would keep the run going while other cores idle."""

    def length(item):
        timeout = item.get_closest_marker("timeout")
        return timeout.args[0] if timeout else 0, "rail" in item.fixturenames

    items.sort(key=length, reverse=True)
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        if SHARED_INSTALLATIONS.intersection(item.fixturenames):  # or every process would start its own
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


def pytest_runtest_setup(item):
    wanted = os.environ.get("LAUNCHRAIL_TEST_STRICT") or os.environ.get("LAUNCHRAIL_TEST_LONG")
    if item.get_closest_marker("long") and not wanted:
        pytest.skip("takes long; CI runs it, and so does LAUNCHRAIL_TEST_LONG=1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    item.stash[FAILED] = item.stash.get(FAILED, False) or not report.passed
    return report


@pytest.fixture
def rail(request, tmp_path_factory):
    from tests.support.rail import Rail

    rail = Rail(tmp_path_factory.mktemp("r"))
    yield rail
    rail.close(check=not request.node.stash[FAILED])


@pytest.fixture(autouse=True)
def no_wait_for_new_tokens(request, monkeypatch):
    """The stand-in's tokens work at once, so waiting would only slow the tests of lasting refusals."""
    if not request.node.nodeid.startswith(("tests/runner/", "tests/protocol/")):  # they never load the bot
        monkeypatch.setattr("launchrail_bot.github.credentials.NEW_TOKEN_SECONDS", 0)
