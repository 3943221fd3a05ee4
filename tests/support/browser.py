"""Headless Chromium. A test fails on a script error, a CSP violation, or a request that leaves loopback.

Playwright's own event loop runs in this thread while a browser is open, so use it in plain tests only.
"""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.support import tools
from tests.support.puppets import PATIENCE

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.complaints = []
        self.tolerated = []  # parts of console errors that a test provokes, such as "status of 401"

    def new_page(self, **options):
        """In a profile of its own, so with no cookies."""
        context = self._chromium.new_context(**{"viewport": {"width": 1280, "height": 860}, **options})
        return self.watch(context.new_page())

    def watch(self, page):
        page.set_default_timeout(PATIENCE * 1000)
        page.on("console", self._note_message)
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("request", self._note_request)
        return page

    def _note_message(self, message):
        source = message.location["url"]
        if message.type == "error" and not source.endswith("/favicon.ico"):  # the stand-in GitHub has none
            self.complaints.append(f"{message.text} at {source}")

    def _note_request(self, request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost"):
            self.complaints.append(f"a request to {request.url}")

    def check(self):
        unexpected = [each for each in self.complaints if not any(part in each for part in self.tolerated)]
        assert not unexpected, unexpected


def expect(locator):
    """Playwright's own, which is not installed where these tests skip."""
    from playwright.sync_api import expect

    return expect(locator)


def follow(link):
    """Waits for the next page's scripts too. Its buttons are there earlier, but then ask nothing first."""
    with link.page.expect_navigation():
        link.click()


def barriers(page):
    """What axe-core rates serious or critical, and a page that is wider than its window."""
    page.wait_for_load_state()  # its text can be found before its styles are there
    if not page.evaluate("'axe' in window"):
        page.evaluate(tools.installed("axe/axe.min.js").read_text(encoding="utf-8"))
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    too_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return ["too wide"] * too_wide + [
        f"{each['id']}: {node['html'][:150]} {node['failureSummary'][:250]}"
        for each in found
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"][:3]
    ]


@contextmanager
def open_browser():
    program = tools.program("chromium-headless-shell")  # the whole browser draws its own windows too
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        tools.missing("playwright")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=FLAGS)
        try:
            opened = Browser(chromium)
            yield opened
            opened.check()
        finally:
            chromium.close()


@pytest.fixture
def browser():
    with open_browser() as opened:
        yield opened
