"""An agent that this runner can run, and what a job needs in order to run it."""

import asyncio
import re
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

from launchrail_protocol.agents import AgentOffer
from launchrail_protocol.results import FailureKind, JobFailed
from launchrail_runner.agents.base import Turn, TurnRequest
from launchrail_runner.agents.credentials import Credential, Key, Login, OwnMeans, secret_values
from launchrail_runner.agents.launch import Invocation, Launch
from launchrail_runner.agents.programs import files_needed
from launchrail_runner.agents.settings import AgentSettings, Driver
from launchrail_runner.agents.turn import ProcessTurn
from launchrail_runner.agents.vendors import (
    CLIS,
    OTHER_INSTRUCTION_FILES,
    SUBSCRIPTION_TOKEN_VARIABLE,
    KnownCli,
    ModelApi,
)
from launchrail_runner.containment.base import Sandbox

_SECONDS_FOR_VERSION = 60


@dataclass(frozen=True)
class Diagnosis:
    version: str | None  # None for a program that Launchrail does not know
    login: str | None  # where the credential comes from, in words
    problem: str | None = None
    fix: str | None = None


@dataclass(frozen=True)
class Access:
    """One job's use of an agent. The lists belong in the job's `SandboxSpec`."""

    local_ports: Sequence[int]
    allowed_hosts: Sequence[str]
    readable: Sequence[Path]
    writable: Sequence[Path]
    _driver: type[ProcessTurn]
    _launch: Launch
    _model: str | None

    def turn(self, request: TurnRequest, sandbox: Sandbox) -> Turn:
        return self._driver(self._launch, replace(request, model=request.model or self._model), sandbox)


@dataclass(frozen=True)
class Agent:
    offer: AgentOffer
    driver: Driver
    command: Sequence[str]
    settings: AgentSettings = field(repr=False)
    api: ModelApi | None
    credential: Credential | None
    environ: Mapping[str, str] = field(repr=False)

    @property
    def instruction_files(self) -> Sequence[str]:
        return self._cli.instruction_files if self._cli else OTHER_INSTRUCTION_FILES

    @property
    def secrets(self) -> list[str]:
        """Read afresh each time, because a login's tokens change."""
        return secret_values(self.settings, self.credential, self._cli)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Access]:
        """Raises `JobFailed` with AUTH where the agent has no key or login."""
        if self._login_description() is None:
            raise JobFailed(FailureKind.AUTH, f"{self.offer.name} has no key or login. {self._login_fix()}")
        if not (isinstance(self.credential, Key) and self.api):
            yield self._access(self._launch(self._direct_env()), [])
            return
        from launchrail_runner.agents.proxy import model_proxy

        async with model_proxy(self.credential, self.api.paths, self.environ) as proxy:
            env = {
                self.api.url_variable: f"http://127.0.0.1:{proxy.port}",
                self.credential.variable: proxy.dummy_key,
            }
            yield self._access(replace(self._launch(env), refusals=proxy.refusals), [proxy.port])

    def resume_command(self, session: str, home: Path, workdir: Path) -> Invocation | None:
        """For a person's terminal, outside any sandbox. Its `env` may hold the real key: never print it."""
        return _driver(self.driver).resume_command(self._launch(self._direct_env()), session, home, workdir)

    async def diagnose(self) -> Diagnosis:
        login = self._login_description()
        if self._cli is None:
            return Diagnosis(None, login)
        try:
            version = await asyncio.to_thread(self._version)
        except (OSError, subprocess.SubprocessError) as error:
            return Diagnosis(
                None, login, f"It does not start: {error}", f"Run: npm install -g {self._cli.package}"
            )
        if login is None:
            return Diagnosis(version, None, "It has no key or login.", self._login_fix())
        return Diagnosis(version, login)

    @property
    def _cli(self) -> KnownCli | None:
        return CLIS.get(self.driver)

    def _direct_env(self) -> dict[str, str]:
        if self.api is None:
            return {}
        if isinstance(key := self.credential, Key):
            return {self.api.url_variable: key.url, key.variable: key.value or "none"}
        return {self.api.url_variable: self.settings.base_url} if self.settings.base_url else {}

    def _launch(self, model_env: Mapping[str, str]) -> Launch:
        env = dict(self.settings.env)
        login = self.credential.folder if isinstance(self.credential, Login) else None
        by_token = False
        if isinstance(self.credential, Key) and self.api:
            by_token = self.credential.variable == SUBSCRIPTION_TOKEN_VARIABLE
            for variable in (*self.api.key_variables, SUBSCRIPTION_TOKEN_VARIABLE):
                env.pop(variable, None)
        return Launch(
            name=self.offer.name,
            command=self.command,
            env={**env, **model_env},
            mcp_servers=self.settings.mcp_servers,
            login_folder=login,
            subscription=by_token or (login is not None and not self._login_holds_api_key(login)),
            login_fix=self._login_fix(),
        )

    def _login_holds_api_key(self, folder: Path) -> bool:
        """`codex login --with-api-key` makes a login that is billed by the token."""
        file = folder / self._cli.login_file if self._cli else None
        return bool(file and file.is_file() and re.search(rb'"auth_mode":\s*"apikey"', file.read_bytes()))

    def _access(self, launch: Launch, ports: list[int]) -> Access:
        hosts = list(self.settings.allowed_hosts)
        readable = [*files_needed(self.command), *self.settings.readable]
        urls = [server.url for server in self.settings.mcp_servers.values()]
        for server in self.settings.mcp_servers.values():
            readable += files_needed([server.command, *server.args]) if server.command else []
        if not isinstance(self.credential, Key):
            urls.append(self.settings.base_url)
        for url in map(urlsplit, filter(None, urls)):
            if url.hostname in ("localhost", "127.0.0.1"):
                ports = [*ports, url.port or (443 if url.scheme == "https" else 80)]
            else:
                hosts.append(url.netloc.rpartition("@")[2])
        writable = []
        if isinstance(self.credential, Login):
            hosts += self._cli.login_hosts if self._cli else ()
            writable.append(_driver(self.driver).login_path(self.credential.folder))
            readable += _settings_beside_login(writable[0]) if self._cli else []
        return Access(ports, hosts, readable, writable, _driver(self.driver), launch, self.offer.model)

    def _login_description(self) -> str | None:
        match self.credential:
            case Key(variable=variable) if variable == SUBSCRIPTION_TOKEN_VARIABLE:
                return "a subscription token"
            case Key(value=value, url=url):
                return f"{'an API key' if value else 'no key'} for {urlsplit(url).hostname}"
            case Login(folder) if (folder / (self._cli.login_file if self._cli else "")).exists():
                return f"the login in {folder}"
            case OwnMeans():
                return "its own settings"
        return None

    def _login_fix(self) -> str:
        setting = f"runner.agents.{self.offer.name}"
        if self._cli is None or self.api is None or isinstance(self.credential, OwnMeans):
            return f"Check the credentials under {setting}."
        if isinstance(self.credential, Login):
            return (
                f"Run `{self._cli.login_command}` as the runner's user to log in to {self.credential.folder}."
            )
        if isinstance(self.credential, Key) and self.credential.variable == SUBSCRIPTION_TOKEN_VARIABLE:
            return f"Run `claude setup-token`, set {setting}.subscription_token and restart the runner."
        login = "" if self.credential else f", or log in with `{self._cli.login_command}`"
        return f"Set {setting}.api_key or {self.api.key_variables[0]}{login}, then restart the runner."

    def _version(self) -> str:
        env = {name: self.environ[name] for name in ("PATH", "SYSTEMROOT") if name in self.environ}
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            output = subprocess.run(
                [*self.command, "--version"],
                env={**env, "HOME": home, "USERPROFILE": home},
                cwd=home,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS_FOR_VERSION,
                check=True,
            ).stdout.decode(errors="replace")
        number = re.search(r"\d+\.\d+\S*", output)
        return number[0] if number else output.strip()


def _settings_beside_login(login: Path) -> list[Path]:
    """Kept read-only, or an agent could leave a hook for the operator's own next session."""
    return [path for path in login.glob("[!.]*") if not path.is_symlink()] if login.is_dir() else []


def _driver(name: Driver) -> type[ProcessTurn]:
    """Imported on use: the ACP library is large, and most jobs do not need it."""
    module, turn = {
        "claude": ("claude", "ClaudeTurn"),
        "codex": ("codex", "CodexTurn"),
        "gemini": ("gemini", "GeminiTurn"),
        "acp": ("acp", "AcpTurn"),
        "command": ("command", "CommandTurn"),
    }[name]
    driver: type[ProcessTurn] = getattr(import_module(f"{__package__}.{module}"), turn)
    return driver
