"""The manifest flow over plain HTTP. tests/conversations/test_first_run.py walks it in Chromium."""

import html
import json
import queue
import re
import sys

import httpx
import pytest

from launchrail.services import open_machine
from launchrail.welcome import welcome
from launchrail_bot.forge import ForgeUnavailable
from launchrail_bot.github.errors import connecting
from launchrail_bot.serve import open_bot
from launchrail_bot.settings import BotSettings
from launchrail_bot.store import sign_ins
from launchrail_bot.web import sessions
from launchrail_protocol.config_file import load_settings
from launchrail_runner.settings import RunnerConfig
from launchrail_runner.startup import inspect_machine
from tests.support.dashboard import Visitor
from tests.support.github import StandInGitHub

NO_APP = {"github": {"app_id": None, "webhook_secret": None, "allowed_accounts": [], "poll_interval": 0.25}}


def found(pattern, page):
    return html.unescape(re.search(pattern, page.text)[1])


@pytest.fixture
def client(rail):
    rail.start_bot(NO_APP)
    with httpx.Client(base_url=rail.url, follow_redirects=True, verify=False, timeout=60) as client:
        yield client


def sign_in(rail, client):
    return client.get(rail.call(sessions.operator_link(rail.bot, "/setup")))


def register(rail, client, **form):
    """As far as GitHub's redirect back to us, which is returned."""
    csrf = found(r'name="csrf" value="(\w+)"', sign_in(rail, client))
    page = client.post("/setup", data={"csrf": csrf, **form})
    action, manifest = found(r'action="(http[^"]+)"', page), found(r'name="manifest" value="([^"]+)"', page)
    fields = {"manifest": manifest, "name": json.loads(manifest)["name"]}
    return client.post(action, data=fields, follow_redirects=False).headers["location"]


def test_a_personal_app_on_enterprise_server_is_stored_privately_and_used_at_once(rail, client):
    (rail.home / "app.pem").write_text("an earlier key")
    with StandInGitHub(rail.folder / "server", enterprise=True) as server:
        repo = server.create_repository("operator/shop", installed=False)
        repo.grant("maintainer", "write")

        page = client.get(register(rail, client, web_url=f" {server.web_url}/ "))

        stored = load_settings(BotSettings, rail.home).github
        assert (stored.app_id, stored.intake) == (server.app.id, "poll")
        assert (stored.api_url, stored.client_secret) == (
            f"{server.web_url}/api/v3",
            server.app.client_secret,
        )
        assert (server.app.owner, server.app.events, server.app.hook_urls) == ("operator", [], [])
        assert server.app.callback_urls == [f"{rail.url}/auth/github/callback"]
        assert (rail.home / "app.pem").read_text() == "an earlier key"
        assert (rail.home / stored.private_key_file).read_text() == server.app.private_key
        for name in (stored.private_key_file, "config.yml"):
            assert sys.platform == "win32" or (rail.home / name).stat().st_mode & 0o077 == 0
        assert stored.client_secret not in page.text

        page = client.post(found(r'href="([^"]+)">Install the App', page), data={"account": "operator"})
        assert "operator/shop" in page.text
        issue = repo.open_issue("reporter", "Discounts")
        issue.comment("maintainer", "/agent add <b>a discount</b>")
        server.wait_for(lambda: issue.app_comments)
        page = client.get("/setup")
        assert "The first command has arrived" in page.text
        assert "<b>" not in page.text
        assert "No runner has joined" in page.text
        rail.stop_bot()


@pytest.mark.parametrize(("ticked", "status"), [({}, 404), ({"outside_collaborators": "on"}, 200)])
def test_outside_collaborators_sign_in_only_where_set_up_allowed_it(rail, client, ticked, status):
    client.get(register(rail, client, organisation="acme", **ticked))
    rail.github.members.add(("acme", "colleague"))

    def signs_in(login):
        visitor = Visitor(rail)
        assert "Outside collaborator?" in visitor.get("/").text
        return visitor.post(visitor.get("/auth/github").url, data={"login": login}).status_code

    assert (signs_in("colleague"), signs_in("contractor")) == (200, status)
    assert not rail.call(rail.bot.github.allows("stranger"))


def test_a_reply_from_github_counts_only_with_its_state_and_survives_an_outage(rail, client):
    back = register(rail, client, organisation="acme")

    assert "does not belong to a set-up" in client.get(back + "0").text
    assert "no longer accepts this code" in client.get(back.replace("code=", "code=0")).text
    rail.github.faults.fail("POST", "/conversions")
    assert "Reload this page" in client.get(back).text
    assert rail.bot.app is None

    assert "Install the App" in client.get(back).text
    assert "Install the App" in client.get(back).text
    assert (rail.bot.app.id, rail.github.app.owner) == (rail.github.app.id, "acme")


def test_on_a_desktop_up_opens_set_up_with_a_link_of_its_own(rail, client, monkeypatch, capsys):
    opened = queue.Queue()
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("webbrowser.open", opened.put)

    rail.call(welcome(rail.bot, inspect_machine(rail.home)))

    printed = re.search(r"\S+/auth/link\S+", capsys.readouterr().out)[0]
    for link in (opened.get(timeout=60), printed):
        client.cookies.clear()
        assert "Connect Launchrail to GitHub" in client.get(link).text
    client.cookies.clear()
    assert client.get(printed).status_code == 401


def test_only_the_operator_can_use_set_up(rail, client):
    back = register(rail, client)
    name = next(name for name in client.cookies if "session" in name)
    assert client.post("/setup", data={"organisation": "acme"}).status_code == 403  # not from our page
    client.cookies.delete(name)
    assert [client.get(path).status_code for path in ("/setup", back)] == [401, 401]

    client.cookies.set(
        name, rail.write(sign_ins.issue, "session", sign_ins.SessionOwner("maintainer", 7), 60)
    )

    assert [client.get(path).status_code for path in ("/setup", back)] == [403, 403]
    assert rail.bot.app is None


@pytest.mark.parametrize("terminal", [True, False])
def test_once_set_up_the_operators_link_stays_out_of_a_services_log(rail, monkeypatch, capsys, terminal):
    rail.start_bot()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)

    rail.call(welcome(rail.bot, None))

    said = capsys.readouterr().out
    assert ("/auth/link" in said, "launchrail open" in said) == (terminal, not terminal)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has access lists, not modes")
def test_a_new_home_and_its_database_are_closed_to_other_users(tmp_path, monkeypatch):
    """The database holds private code and logs. `launchrail up` opens the runner first."""
    home = tmp_path / "new"
    monkeypatch.setenv("LAUNCHRAIL_RUNNER__AGENTS", "{}")
    assert load_settings(RunnerConfig, home).runner.agents == {}  # so none is looked for on PATH

    with open_machine(home), open_bot(home):
        files = [home, home / "launchrail.db", home / "launchrail.db-wal"]
        assert [file.stat().st_mode & 0o077 for file in files] == [0, 0, 0]


def test_an_untrusted_certificate_comes_with_its_fix():
    failure = httpx.ConnectError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed")

    for error, advised in ((failure, True), (httpx.ConnectError("Connection refused"), False)):
        with pytest.raises(ForgeUnavailable) as outage, connecting():
            raise error
        assert ("SSL_CERT_FILE" in str(outage.value)) == advised
