"""The runner's own traffic, behind a company's proxy."""

import ssl
import sys
from contextlib import closing
from pathlib import Path

import httpx
import pytest

from launchrail.client import Client
from launchrail_runner.agents.proxy import model_proxy
from launchrail_runner.client import BotClient
from launchrail_runner.outbound import authorities, proxy_for
from launchrail_runner.startup import inspect_machine
from tests.support.company_proxy import BEHIND, FAR
from tests.support.company_proxy import company as company
from tests.support.machines import Site, linux_only, serving


@pytest.mark.parametrize(
    ("url", "exempt", "direct"),
    [
        ("https://bot.example", "", False),
        ("https://bot.example", "other, .example", True),
        ("https://bot.example:8443", "bot.example:443", False),
        ("https://10.1.2.3", "::1/128,10.0.0.0/8", True),
        ("https://bot.example", "*", True),
        ("https://LOCALHOST:8377", "", True),
    ],
)
def test_no_proxy_is_read_as_people_write_it(url, exempt, direct, monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", exempt)
    assert proxy_for(url) == (None if direct else "http://proxy.example:3128")


@linux_only
async def test_the_authority_that_the_environment_names_is_trusted_by_the_client_and_given_to_git(
    company, tmp_path, monkeypatch
):
    monkeypatch.setenv("HTTPS_PROXY", company.url)
    monkeypatch.setenv("SSL_CERT_FILE", company.ca_file)
    with serving(Site) as bot:
        company.target = bot.server_port
        client = BotClient(FAR)
        assert await client.once("GET", "/claim") == b"ok"
        await client.aclose()

    assert company.seen == [f"{BEHIND}:1"]
    assert authorities(None, tmp_path) == Path(company.ca_file)


@linux_only
async def test_the_model_proxy_trusts_the_runners_ca_file(company, tmp_path, monkeypatch):
    class Model(Site):
        do_POST = Site.do_GET

    agent = f"{{command: ['{sys.executable}'], api_key: dummy-for-tests, base_url: '{FAR}'}}"
    config = f"runner: {{containment: {{ca_file: '{company.ca_file}'}}, agents: {{claude: {agent}}}}}"
    (tmp_path / "config.yml").write_text(config)
    monkeypatch.setenv("HTTPS_PROXY", company.url)
    claude = inspect_machine(tmp_path).agents["claude"]
    with serving(Model) as model:
        company.target = model.server_port
        async with (
            model_proxy(claude.credential, claude.environ) as proxy,
            httpx.AsyncClient(trust_env=False, headers={"x-api-key": proxy.dummy_key}) as client,
        ):
            assert (await client.post(f"http://127.0.0.1:{proxy.port}/v1/messages")).text == "ok"


@linux_only
def test_the_command_line_trusts_the_systems_store_as_a_runner_does(company, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", company.url)
    monkeypatch.setattr(
        ssl.SSLContext, "load_default_certs", lambda self, *_: self.load_verify_locations(company.ca_file)
    )
    monkeypatch.setattr("launchrail.client.is_loopback", lambda _: False)
    with serving(Site) as bot, closing(Client(FAR, "token", remote=True)) as client:
        company.target = bot.server_port
        assert client.fetch("GET", "/projects") == b"ok"
