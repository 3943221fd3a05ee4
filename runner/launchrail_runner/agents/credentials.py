"""Decides how an agent proves itself to its model's vendor."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from launchrail_protocol.masking import MIN_KNOWN_LENGTH
from launchrail_runner.agents.settings import AgentConfigError, AgentSettings
from launchrail_runner.agents.vendors import SUBSCRIPTION_TOKEN_VARIABLE, KnownCli, ModelApi

_SECRET_NAME = re.compile(r"key|token|secret|passw|authorization", re.IGNORECASE)
_TOKEN_IN_LOGIN = re.compile(r'"[^"]*(?:token|key)"\s*:\s*"([^"]+)"', re.IGNORECASE)


@dataclass(frozen=True)
class Key:
    """Stays in the runner: the agent finds a dummy in `variable`."""

    variable: str
    url: str
    value: str = field(repr=False)  # empty for a server that wants none


@dataclass(frozen=True)
class Login:
    """The CLI's own login, which the agent can read."""

    folder: Path


@dataclass(frozen=True)
class OwnMeans:
    """Whatever the agent needs is in its `env`."""


Credential = Key | Login | OwnMeans


def find_credential(
    settings: AgentSettings, api: ModelApi | None, cli: KnownCli | None, environ: Mapping[str, str]
) -> Credential | None:
    """What is configured wins over the environment, and a key there over a login."""
    if settings.login_folder:
        return Login(settings.login_folder)
    if cli and any(settings.env.get(name, "").lower() in ("1", "true") for name in cli.cloud_switches):
        return OwnMeans()
    if key := _find_key(settings, api, cli, environ):
        return key
    if cli is None:
        return OwnMeans()
    folder = _usual_login_folder(cli, environ)
    return Login(folder) if folder and (folder / cli.login_file).is_file() else None


def _find_key(
    settings: AgentSettings, api: ModelApi | None, cli: KnownCli | None, environ: Mapping[str, str]
) -> Key | None:
    takes_token = cli is not None and cli.vendor == "anthropic"
    if settings.subscription_token and not takes_token:
        raise AgentConfigError("only Claude Code takes a `subscription_token`; use `login_folder`")
    if api is None:
        if settings.api_key or settings.api_key_file or settings.base_url:
            raise AgentConfigError(
                "a key or `base_url` needs `vendor` to be anthropic, openai or google; "
                "for another API, put them in `env`"
            )
        return None
    configured_url = settings.base_url or settings.env.get(api.url_variable)
    url = (configured_url or environ.get(api.url_variable) or api.url).rstrip("/")
    usual = api.key_variables[0]
    if settings.subscription_token:
        return _key(SUBSCRIPTION_TOKEN_VARIABLE, url, settings.subscription_token.get_secret_value())
    if settings.api_key:
        return _key(usual, url, settings.api_key.get_secret_value())
    if settings.api_key_file:
        return _key(usual, url, _read_key(settings.api_key_file))
    variables = [*api.key_variables, *([SUBSCRIPTION_TOKEN_VARIABLE] if takes_token else [])]
    for source in (settings.env, environ):
        for variable in variables:
            if source.get(variable, "").strip():
                return _key(variable, url, source[variable])
    return Key(usual, url, "") if configured_url else None


def _key(variable: str, url: str, value: str) -> Key:
    if not re.fullmatch(r"[!-~]+", value.strip()):
        raise AgentConfigError("the key is empty or holds spaces or unusual characters; paste it again")
    return Key(variable, url, value.strip())


def _read_key(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise AgentConfigError(f"cannot read `api_key_file` {path}: {error.strerror}") from error
    # Windows PowerShell's `>` writes UTF-16.
    return content.decode("utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig", errors="replace")


def _usual_login_folder(cli: KnownCli, environ: Mapping[str, str]) -> Path | None:
    if cli.folder_variable and environ.get(cli.folder_variable):
        return Path(environ[cli.folder_variable])
    home = environ.get("USERPROFILE") or environ.get("HOME")
    return Path(home, cli.folder) if home else None


def secret_values(settings: AgentSettings, credential: Credential | None, cli: KnownCli | None) -> list[str]:
    tables = [settings.env]
    for server in settings.mcp_servers.values():
        tables += [server.env, server.headers]
    named = [value for table in tables for name, value in table.items() if _SECRET_NAME.search(name)]
    values = [value.removeprefix("Bearer ") for value in named]
    if isinstance(credential, Key):
        values.append(credential.value)
    if isinstance(credential, Login) and cli and (login := credential.folder / cli.login_file).is_file():
        values += _TOKEN_IN_LOGIN.findall(login.read_text(errors="replace"))
    return [value for value in dict.fromkeys(values) if len(value) >= MIN_KNOWN_LENGTH]
