"""Gemini CLI: an ACP agent with a configuration of its own."""

import json
import os
import re
from pathlib import Path

from launchrail_protocol.agents import Signal
from launchrail_protocol.results import FailureKind
from launchrail_runner.agents.acp import AcpTurn
from launchrail_runner.agents.base import Ended, Failed, ToolOutput, Used
from launchrail_runner.agents.launch import Invocation, Launch
from launchrail_runner.agents.state import link_login, state_folder, write_new
from launchrail_runner.agents.streams import Message
from launchrail_runner.agents.vendors import CLIS

_SESSIONS = [".gemini/tmp", ".gemini/projects.json"]
_PROJECT_CONFIGURATION = ("settings.json", ".env", "agents", "policies")
# The web tools would be a way around the network's allowlist, and the others wait for a person.
_CODE_POLICY = """
[[rule]]
toolName = ["google_web_search", "web_fetch", "ask_user", "enter_plan_mode"]
decision = "deny"
priority = 900
"""
# Gemini's plan mode is not read-only: the model may leave it.
_READ_ONLY_POLICY = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
"""


class GeminiTurn(AcpTurn):
    _configured_at_start = True
    _tokens_in_flight = 0

    @classmethod
    def login_path(cls, folder: Path) -> Path:
        return folder / CLIS["gemini"].login_file

    @classmethod
    def resume_command(cls, launch: Launch, session: str, home: Path, workdir: Path) -> Invocation:
        env = _configure(state_folder(home, "gemini", _SESSIONS), launch)
        return Invocation([*launch.command, f"--resume={session}"], {**launch.env, **env})

    async def _prepare(self) -> Invocation:
        folder, env = self._state("gemini", _SESSIONS)
        env |= _configure(folder, self._launch)
        write_new(folder / ".gemini" / "GEMINI.md", _without_imports(self._request.system_prompt))
        argv = [*self._launch.command, "--acp"]
        if self._request.model:
            argv.append(f"--model={self._request.model}")
        policy = _READ_ONLY_POLICY if self._read_only else _CODE_POLICY
        argv.append(f"--policy={write_new(folder / 'policy.toml', policy)}")
        if self._mcp_servers and await self._safe_to_trust():
            argv += ["--skip-trust", f"--allowed-mcp-server-names={','.join(self._mcp_servers)}"]
        return Invocation(argv, env)

    async def _safe_to_trust(self) -> bool:
        """Gemini starts MCP servers only in a trusted folder, and there it also obeys the folder's files."""
        for name in _PROJECT_CONFIGURATION:
            if os.path.lexists(self._request.workdir / ".gemini" / name):
                await self._emit(
                    ToolOutput(f"Left out the MCP servers: the repository has .gemini/{name}.\n")
                )
                return False
        return True

    async def _ask_to_stop(self) -> bool:
        """Cancelled while it waits for its model, Gemini erases the whole turn from its session.

        It writes each step down as it happens, so being killed loses nothing.
        """
        return False

    async def _on_update(self, update: Message) -> None:
        """A cancelled prompt reports no usage, so until it ends the size of each request stands in."""
        if self._session and update.get("sessionUpdate") == "usage_update":
            self._tokens_in_flight += update["used"]
            tokens = self._usage.input_tokens + self._tokens_in_flight
            await self._emit(Used(self._usage.model_copy(update={"input_tokens": tokens})))
        await super()._on_update(update)

    async def _count(self, used: Message | None) -> None:
        self._tokens_in_flight = 0
        await super()._count(used)

    def _ended(self) -> Ended | Failed:
        """Gemini also says `end_turn` when its model's answer was blocked, malformed or empty."""
        ended = super()._ended()
        if ended == Ended(Signal.DONE, ""):
            return self._failed(FailureKind.MODEL_ERROR, "got an empty answer from its model.")
        return ended


def _configure(folder: Path, launch: Launch) -> dict[str, str]:
    on_vertex = launch.env.get("GOOGLE_GENAI_USE_VERTEXAI", "").lower() in ("1", "true")
    auth = "vertex-ai" if on_vertex else "gemini-api-key"
    settings = {
        "security": {
            "auth": {"selectedType": "oauth-personal" if launch.login_folder else auth},
            "folderTrust": {"enabled": True},
        },
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 3},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "advanced": {"ignoreLocalEnv": True},
    }
    write_new(folder / ".gemini" / "settings.json", json.dumps(settings))
    if launch.login_folder:
        link_login(GeminiTurn.login_path(launch.login_folder), folder / ".gemini")
    return {
        "GEMINI_CLI_HOME": str(folder),
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_CLI_TRUST_WORKSPACE": "false",
    }


def _without_imports(text: str) -> str:
    """Outside code, Gemini would replace each `@word` with a file or an error."""
    if not re.search(r"(?<!\S)@", text):
        return text
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"Follow these instructions:\n\n{fence}\n{text}\n{fence}\n"
