"""The config.toml that Codex gets for one turn."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from launchrail_runner.agents.home import write_new
from launchrail_runner.agents.request import Launch
from launchrail_runner.agents.settings import McpServer

_FEATURES_OFF = [
    "apps",
    "goals",
    "multi_agent",
    "plugins",
    "hooks",
    "shell_snapshot",
    "unbounded_connection_retries",
    "daemon_auto_start",
]
_READ_ONLY_FEATURES_OFF = ["shell_tool", "image_generation"]


def write_config(
    folder: Path,
    launch: Launch,
    workdir: Path,
    mcp_servers: Mapping[str, McpServer],
    *,
    read_only: bool,
    skills: bool,
) -> None:
    provider = {
        "name": "launchrail",
        "base_url": launch.env["OPENAI_BASE_URL"],
        "env_key": "OPENAI_API_KEY",
        "wire_api": "responses",
        "request_max_retries": 2,
        "stream_max_retries": 2,
    }
    config = {
        "check_for_update_on_startup": False,
        "cli_auth_credentials_store": "file",
        "analytics": {"enabled": False},
        "agents": {"enabled": False},  # sub-agents would use tokens that the turn does not report
        "web_search": "disabled",  # it would be a way around the network's allowlist
        "allow_login_shell": False,  # a login shell would reset the sandbox's PATH
        "project_doc_max_bytes": 0,  # the base branch's AGENTS.md comes with the system prompt
        "projects": {str(path): {"trust_level": "untrusted"} for path in (workdir, workdir.resolve())},
        "skills": {"include_instructions": skills, "bundled": {"enabled": False}},
        "features": dict.fromkeys(_FEATURES_OFF + (_READ_ONLY_FEATURES_OFF if read_only else []), False),
        "mcp_servers": {name: _mcp_server(server) for name, server in mcp_servers.items()},
        "model_provider": "launchrail",
        "model_providers": {"launchrail": provider},
    }
    write_new(folder / "config.toml", tomli_w.dumps(config))


def _mcp_server(server: McpServer) -> dict[str, Any]:
    if server.url:
        entry: dict[str, Any] = {"url": server.url, "http_headers": server.headers}
    else:
        entry = {"command": server.command, "args": server.args, "env": server.env}
    return {**entry, "default_tools_approval_mode": "approve"}
