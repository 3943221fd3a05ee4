import json

import pytest

from launchrail_protocol.validation import InputError
from launchrail_runner.agents.catalog import find_agents
from launchrail_runner.agents.credentials import Login
from tests.support.shims import EXE, executable
from tests.support.turns import agent_from

KEY = "not-a-" + "real-credential"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_key_file_is_read_as_editors_write_it(encoding, environ, tmp_path):
    (tmp_path / "key").write_bytes(f"{KEY}\r\n".encode(encoding))

    assert agent_from({"api_key_file": tmp_path / "key"}, environ, "claude").secrets == [KEY]


def test_a_key_file_in_utf_16_is_refused_by_name(environ, tmp_path):
    (tmp_path / "key").write_text(KEY, encoding="utf-16")

    with pytest.raises(InputError, match=r"UTF-16.*save it as UTF-8"):
        agent_from({"api_key_file": tmp_path / "key"}, environ, "claude")


def test_a_login_is_used_only_where_there_is_no_key_gateway_or_cloud(environ, tmp_path):
    executable(tmp_path / ".claude" / ".credentials.json")

    def credential(settings, **variables):
        return agent_from(settings, environ | variables, "claude").credential

    def key(settings, **variables):
        found = credential(settings, **variables)
        return found.variable, found.api.url, found.value

    assert credential({}) == Login(tmp_path / ".claude" / ".credentials.json")
    assert key({}, ANTHROPIC_API_KEY=KEY) == ("ANTHROPIC_API_KEY", "https://api.anthropic.com", KEY)
    assert key({"base_url": "http://127.0.0.1:1/"}) == ("ANTHROPIC_API_KEY", "http://127.0.0.1:1", "")
    assert credential({"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}, ANTHROPIC_API_KEY=KEY) is None


def test_secrets_in_env_and_mcp_servers_are_listed_and_never_shown(environ):
    server = {"url": "https://mcp.example", "headers": {"Authorization": f"Bearer {KEY}-2"}}
    env = {"AWS_SECRET_ACCESS_KEY": f"{KEY}-1", "MAX_TOKENS": 4096, "AWS_REGION": "eu-central-1"}
    agent = agent_from({"api_key": KEY, "env": env, "mcp_servers": {"docs": server}}, environ, "claude")

    assert sorted(agent.secrets) == [KEY, f"{KEY}-1", f"{KEY}-2"]
    assert KEY not in repr(agent)


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("claude", ".credentials.json", '{"mcpOAuth": {}}'),
        ("claude", ".credentials.json", '{"claudeAiOauth": {"accessToken": ""}}'),
        ("codex", "auth.json", '{"OPENAI_API_KEY": null, "tokens": null}'),
        ("codex", "auth.json", '{"tokens": {"access_t'),
        ("codex", "auth.json", "[]"),
    ],
)
def test_a_file_without_a_token_is_no_login(name, file, content, environ, tmp_path):
    executable(tmp_path / f".{name}" / file, content)

    assert "No usable login is in" in find_agents(None, environ)[name].missing_credential


@pytest.mark.parametrize("project_in", [None, "environment", "env", ".gemini/.env", ".env"])
async def test_a_gemini_login_counts_only_with_a_cloud_project(project_in, environ, tmp_path):
    executable(tmp_path / "bin" / f"gemini{EXE}")
    executable(tmp_path / ".gemini" / "oauth_creds.json", json.dumps({"access_token": KEY}))
    project = {"GOOGLE_CLOUD_PROJECT": "acme-1"}
    if project_in in (".gemini/.env", ".env"):
        (tmp_path / project_in).write_text('OTHER=1\nexport GOOGLE_CLOUD_PROJECT="acme-1"\n')
    environ |= project if project_in == "environment" else {}
    agent = agent_from({"env": project if project_in == "env" else {}}, environ, "gemini")

    if project_in is None:
        assert "personal logins ended" in agent.missing_credential
        return
    async with agent.connect() as access:
        assert access.launch.env["GOOGLE_CLOUD_PROJECT"] == "acme-1"


async def test_a_codex_login_with_an_api_key_is_billed_by_the_token(environ, tmp_path):
    executable(tmp_path / ".codex" / "auth.json", json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": KEY}))

    async with find_agents(None, environ)["codex"].connect() as access:
        assert not access.launch.subscription
        assert KEY not in str(access.launch.env)
