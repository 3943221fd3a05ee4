"""One installation and one Chromium for all the tests of a file."""

from contextlib import contextmanager

from launchrail_bot.store import runners, sign_ins
from launchrail_protocol.fleet import RunnerStatus
from tests.support import dashboard
from tests.support.bare_runner import STATUS
from tests.support.browser import barriers, open_browser
from tests.support.rail import Rail

SCREENS = [("light", 1280), ("dark", 1280), ("dark", 390), ("light", 390)]


@contextmanager
def installation(folder, start):
    rail = Rail(folder)
    try:
        start(rail)
        with open_browser() as browser:
            browser.tolerated += [f"status of {status}" for status in (400, 401, 403, 404, 409, 422)]
            yield rail, browser
    finally:
        rail.close(check=False)


@contextmanager
def signed_in(rail, browser, login=None):
    """A page of the operator's, or of this team member's."""
    page = browser.new_page()
    if login:
        holder = sign_ins.SessionOwner(login, rail.github.user(login).id)
        secret = rail.write(sign_ins.issue, "session", holder, 600)
        name = f"launchrail-session-{rail.bot.settings.server.port}"
        page.context.add_cookies([{"name": name, "value": secret, "url": rail.url}])
    else:
        page.goto(dashboard.link(rail, "/healthz"))
    try:
        yield page
        browser.check()
    finally:
        page.context.close()


def assert_clear(page):
    for scheme, width in SCREENS:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 860})
        assert barriers(page) == [], (page.url, scheme)
    page.set_viewport_size({"width": 1280, "height": 860})


def enrol(rail, name, token=None, **status):
    """A runner that has reported once, and takes no job."""
    number = rail.write(runners.enrol, token or rail.write(runners.invite), name).runner
    rail.write(runners.report, number, RunnerStatus.model_validate({**STATUS, **status}), 0)
    return number
