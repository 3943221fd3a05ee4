"""An agent that this runner can run, and what a job needs in order to run it."""

import asyncio
import json
import os
import pkgutil
import re
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock

from launchrail_protocol.agents import AgentOffer
from launchrail_protocol.results import FailureKind, JobFailed
from launchrail_runner.agents.credentials import Credential, Login, UnusableLogin, secret_values
from launchrail_runner.agents.driver_table import Driver
from launchrail_runner.agents.drivers.base import ProcessTurn
from launchrail_runner.agents.model_apis import APIS, SUBSCRIPTION_TOKEN_VARIABLE, Key
from launchrail_runner.agents.programs import files_needed, is_wrapper, run_on_host
from launchrail_runner.agents.request import Launch, TurnRequest
from launchrail_runner.agents.settings import AgentSettings
from launchrail_runner.agents.turn import Turn
from launchrail_runner.containment.base import Sandbox, SandboxSpec
from launchrail_runner.containment.environment import operator_proxy_environment

# Each makes a program load code or settings from where it points.
_LOADERS = re.compile(
    r"NODE_(OPTIONS|PATH)|BUN_OPTIONS|BASH_ENV|LD_(PRELOAD|LIBRARY_PATH)|XDG_CONFIG_HOME"
    r"|MISE_TRUSTED_CONFIG_PATHS"
    r"|(?P<not_for_clis>PYTHON(PATH|HOME|USERBASE)|RUBY(OPT|LIB)|PERL5(OPT|LIB)|JAVA_TOOL_OPTIONS)"
)


@dataclass(frozen=True)
class Diagnosis:
    version: str | None  # None for a program that Launchrail does not know
    login: str | None  # where the credential comes from, in words
    problem: str | None = None
    fix: str | None = None


@dataclass(frozen=True)
class Agent:
    offer: AgentOffer
    driver: Driver
    command: Sequence[str]
    settings: AgentSettings = field(repr=False)
    credential: Credential
    environ: Mapping[str, str] = field(repr=False)

    @property
    def secrets(self) -> list[str]:
        """Read afresh each time, because a login's tokens change."""
        return secret_values(self.settings, self.credential)

    @property
    def missing_credential(self) -> str | None:
        """What keeps it from being offered, with the fix. A login counts as soon as it is there."""
        try:
            self._key()
        except UnusableLogin as error:
            return str(error)
        return None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Access"]:
        """Raises `JobFailed` with AUTH where the agent has no key or login."""
        try:
            key = self._key()
        except UnusableLogin as error:
            raise JobFailed(FailureKind.AUTH, f"{self.offer.name} has no key or login. {error}") from None
        launch = Launch(self.offer.name, self.command, self._env, self.settings, self._login_fix())
        if key is None:
            yield Access(self, launch, [])
            return
        from launchrail_runner.agents.proxy import model_proxy

        async with model_proxy(key, self.environ, self._renew) as proxy:
            env = {
                **self._without_keys(launch.env),
                **key.env,
                key.api.url_variable: f"http://127.0.0.1:{proxy.port}",
                key.variable: proxy.dummy_key,
            }
            launch = replace(launch, env=env, subscription=key.subscription, refusals=proxy.refusals)
            yield Access(self, launch, [proxy.port])

    def shield_from(self, env: Mapping[str, str]) -> dict[str, str]:
        """Harmless values for those of a checkout's variables that would put its code in the agent's place."""
        loaders = filter(None, map(_LOADERS.fullmatch, env))
        harmless = {each[0]: "" for each in loaders if not (each["not_for_clis"] and self.driver.package)}
        if "PATH" in env and is_wrapper(self.command[0]):
            harmless["PATH"] = os.environ.get("PATH", os.defpath)
        return harmless

    async def open_session(self, session: str, home: Path, workdir: Path) -> bool:
        """In a person's terminal, outside any sandbox. False where the driver has no such session."""
        async with self.connect() as access:
            resume = self.turn_class.resume_command(access.launch, session, home, workdir)
            if resume:
                env = {**self._without_keys(self.environ), **operator_proxy_environment(), **resume.env}
                await asyncio.to_thread(subprocess.run, resume.argv, cwd=workdir, env=env)
        return resume is not None

    async def diagnose(self) -> Diagnosis:
        version, missing = None, self.missing_credential
        try:
            if self.driver.package:
                version = await asyncio.to_thread(self._version)
        except (OSError, subprocess.SubprocessError) as error:
            fix = f"Run: npm install -g {self.driver.package}"
            return Diagnosis(None, None, f"It does not start: {error}", fix)
        if missing:
            return Diagnosis(version, None, "It has no key or login, so it is not offered.", missing)
        return Diagnosis(version, self._credential_in_words())

    @property
    def turn_class(self) -> type[ProcessTurn]:
        found: type[ProcessTurn] = pkgutil.resolve_name(f"{__package__}.drivers.{self.driver.turn}")
        return found

    @property
    def _env(self) -> dict[str, str]:
        inherited = {name: self.environ[name] for name in self.driver.inherits if name in self.environ}
        return inherited | self.settings.env

    def _without_keys(self, env: Mapping[str, str]) -> dict[str, str]:
        api = APIS.get(self.driver.vendor or self.offer.vendor)
        keys = (*(api.key_variables if api else ()), SUBSCRIPTION_TOKEN_VARIABLE)
        return {name: value for name, value in env.items() if name not in keys}

    def _key(self) -> Key | None:
        """None for an agent with means of its own. Raises `UnusableLogin`."""
        if isinstance(self.credential, Login):
            return self._read_login(self.credential.file, self.credential.file.parent)
        return self.credential if isinstance(self.credential, Key) else None

    def _read_login(self, file: Path, folder: Path) -> Key:
        key = None
        with suppress(OSError, ValueError):
            content = json.loads(file.read_bytes())
            key = self.turn_class.read_login(content, folder, self._env)
        if key is None or not key.value:
            raise UnusableLogin(self._first_login_fix(folder))
        url = self.settings.base_url or self.settings.env.get(key.api.url_variable) or key.api.url
        return replace(key, api=replace(key.api, url=url.rstrip("/")))

    def _renew(self, refused: Key) -> Key:
        """Another job or the operator may have renewed the login. If not, the CLI does.

        A refresh token works once, and Codex takes no lock, so jobs take turns. The CLI's home is inside
        the login's folder, so that no token is spent where the next could not be saved.
        """
        if not isinstance(self.credential, Login):
            return refused
        file, folder = self.credential.file, self.credential.file.parent
        one_at_a_time = FileLock(folder / "launchrail.lock", mode=0o666)  # root's must not bar the owner
        with suppress(OSError, subprocess.SubprocessError, UnusableLogin), one_at_a_time:
            if (key := self._read_login(file, folder)) != refused:
                return key
            with tempfile.TemporaryDirectory("", "launchrail-", folder, ignore_cleanup_errors=True) as home:
                arguments, env, renewed = self.turn_class.renew_login(file, Path(home))
                env = self._without_keys(self._env) | env
                run_on_host([*self.command, *arguments], Path(home), self.environ, env)
                return self._read_login(renewed, folder)
        return refused

    def _credential_in_words(self) -> str:
        match self.credential:
            case Key(subscription=True):
                return "a subscription token"
            case Key(api=api, value=value):
                return f"{'an API key' if value else 'no key'} for {urlsplit(api.url).hostname}"
            case Login(file):
                return f"the login in {file.parent}"
        return "its own settings"

    def _login_fix(self) -> str:
        """What to do when the vendor refuses the credential."""
        setting = f"runner.agents.{self.offer.name}"
        match self.credential:
            case Login(file) if login := self.driver.login:
                return f"Run `{login.command}` as the runner's user to log in to {file.parent}."
            case Key(subscription=True):
                return f"Run `claude setup-token`, set {setting}.subscription_token and restart the runner."
            case Key(api=api):
                return f"Set {setting}.api_key or {api.key_variables[0]}, then restart the runner."
        return f"Check the credentials under {setting}."

    def _first_login_fix(self, folder: Path) -> str:
        api = APIS.get(self.driver.vendor or "")
        if self.settings.login_folder or not (api and self.driver.login):
            return self._login_fix()
        return (
            f"Set {api.key_variables[0]} or runner.agents.{self.offer.name}.api_key, or log in with "
            f"`{self.driver.login.command}`. No usable login is in {folder}."
        )

    def _version(self) -> str:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            ran = run_on_host([*self.command, "--version"], Path(home), self.environ, {})
        ran.check_returncode()
        number = re.search(r"\d+\.\d+\S*", ran.stdout)
        return number[0] if number else ran.stdout.strip()


@dataclass(frozen=True)
class Access:
    """One job's use of an agent."""

    agent: Agent
    launch: Launch
    proxy_ports: Sequence[int]

    def extend(self, spec: SandboxSpec) -> SandboxSpec:
        """Adds the files, hosts and ports that the agent needs."""
        settings, ports = self.agent.settings, list(self.proxy_ports)
        hosts = [*spec.allowed_hosts, *settings.allowed_hosts]
        readable = [*spec.readable, *files_needed(self.agent.command), *settings.readable]
        urls = [None if self.proxy_ports else settings.base_url]
        for server in settings.mcp_servers.values():
            urls.append(server.url)
            readable += files_needed([server.command, *server.args]) if server.command else []
        for url in map(urlsplit, filter(None, urls)):
            if url.hostname in ("localhost", "127.0.0.1"):
                ports.append(url.port or (443 if url.scheme == "https" else 80))
            else:
                hosts.append(url.netloc.rpartition("@")[2])
        # The login of a program that Launchrail does not know can only be used in place.
        writable = [settings.login_folder] if settings.login_folder and not self.proxy_ports else []
        return replace(spec, readable=readable, writable=writable, allowed_hosts=hosts, local_ports=ports)

    def turn(self, request: TurnRequest, sandbox: Sandbox) -> Turn:
        request = replace(request, model=request.model or self.agent.offer.model)
        return Turn(partial(self.agent.turn_class, self.launch, sandbox=sandbox), request)
