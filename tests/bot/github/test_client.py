import asyncio
import time

import httpx
import pytest

from launchrail_bot.forge import ForgeUnavailable
from launchrail_bot.github import ci_logs
from launchrail_bot.github.app import GitHubApp
from launchrail_bot.github.settings import GitHubSettings
from launchrail_bot.missions.facts import Project
from launchrail_bot.notices import CiFinished, Repository

ISSUE = "/repos/acme/shop/issues/1"
OPEN = {"number": 1, "state": "open"}
COMMIT = "a" * 40


async def test_a_401_is_retried_only_once(api, mocked):
    route = api.get(ISSUE).respond(401, json={"message": "Bad credentials"})
    with pytest.raises(ForgeUnavailable):
        await mocked.is_open(1)
    assert route.call_count == 2


@pytest.mark.parametrize(
    "outcome",
    [
        httpx.Response(502, html="<h1>Unicorn</h1>"),
        httpx.Response(201, html="<p>Sign in</p>"),
        httpx.ReadTimeout(""),
        httpx.ConnectError("no"),
    ],
)
async def test_a_failed_write_is_sent_once(api, mocked, outcome):
    route = api.post(f"{ISSUE}/comments").mock(side_effect=[outcome])
    with pytest.raises(ForgeUnavailable):
        await mocked.comment(1, "Hello", "m", again=False)
    assert route.call_count == 1


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (403, {"x-ratelimit-remaining": "0"}, "API rate limit exceeded", 3000),
        (403, {"retry-after": "90"}, "Slow down", 90),
        (429, {"retry-after": "Fri, 01 Jan 2027 00:00:00 GMT"}, "", 60),
        (403, {"x-ratelimit-remaining": "4000"}, "You have exceeded a secondary rate limit.", 60),
        (422, {}, "was submitted too quickly", 60),
    ],
)
async def test_a_limit_names_its_wait_and_silences_that_installation_alone(
    api, mocked_app, mocked, status, headers, message, wait
):
    headers = {"x-ratelimit-reset": str(int(time.time()) + 3000), **headers}
    route = api.get(ISSUE).respond(status, headers=headers, json={"message": message})
    for _ in range(2):
        with pytest.raises(ForgeUnavailable) as raised:
            await mocked.is_open(1)
        assert wait - 25 < raised.value.retry_after <= wait
    assert route.call_count == 1
    api.get("/repos/other/shop/issues/1").respond(json=OPEN)
    other = Project(id=2, forge="github", key="8", name="other/shop", installation=4)
    assert await mocked_app.forge(other).is_open(1)


async def test_the_token_does_not_follow_a_redirect_to_another_host(api, mocked):
    api.get(ISSUE).respond(301, headers={"location": "https://elsewhere.example/"})
    with pytest.raises(ForgeUnavailable, match="api_url"):
        await mocked.is_open(1)
    assert {call.request.url.host for call in api.calls} == {"api.github.com"}


async def test_the_log_storage_gets_no_token(api, mocked):
    api.get("/repos/acme/shop/actions/jobs/5").respond(json={"steps": []})
    api.get("/repos/acme/shop/actions/jobs/5/logs").respond(
        302, headers={"location": "https://logs.example/5"}
    )
    storage = api.get("https://logs.example/5").respond(text="##[error]Boom")
    repository = Repository(key="7", name="acme/shop", installation=3, public=True, url="")
    failure = CiFinished(key="k", repository=repository, commit=COMMIT, name="ci", failed=True, check_run=5)
    assert "Boom" in await ci_logs.excerpt(mocked.session, failure)
    assert "authorization" not in storage.calls.last.request.headers


@pytest.mark.parametrize(
    ("host", "no_proxy", "proxied"),
    [("127.0.0.2", "other.example", True), ("127.0.0.2", "127.0.0.2", False), ("127.0.0.1", "", False)],
)
async def test_the_environments_proxy_is_used_unless_the_host_is_exempt(
    github, monkeypatch, host, no_proxy, proxied
):
    asked = []

    async def refuse(reader, writer):
        asked.append(await reader.readuntil(b"\r\n\r\n"))
        writer.close()

    async with (
        await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy,
        await asyncio.start_server(lambda _, writer: writer.close(), host, 0) as server,
    ):
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", no_proxy)
        address = f"https://{host}:{server.sockets[0].getsockname()[1]}"
        app = GitHubApp(GitHubSettings(app_id=1, api_url=address), github.app.private_key)
        with pytest.raises(ForgeUnavailable):  # both servers hang up, so both ways end here
            await app.allows("acme")
        await app.aclose()
    assert [request.split()[0] for request in asked] == ([b"CONNECT"] if proxied else [])
