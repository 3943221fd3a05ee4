"""Decides how an agent proves itself to its model's vendor."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from launchrail_protocol.masking import MIN_KNOWN_LENGTH
from launchrail_protocol.validation import InputError
from launchrail_runner.agents.driver_table import Driver
from launchrail_runner.agents.model_apis import APIS, SUBSCRIPTION_TOKEN_VARIABLE, Key
from launchrail_runner.agents.settings import AgentSettings

_SECRET_NAME = re.compile(r"key|token|secret|passw|authorization", re.IGNORECASE)
_TOKEN_IN_LOGIN = re.compile(r'"[^"]*(?:token|key)"\s*:\s*"([^"]+)"', re.IGNORECASE)


@dataclass(frozen=True)
class Login:
    """The CLI's own login, which may not exist yet. No job sees it: the runner takes a `Key` from it."""

    file: Path


Credential = Key | Login | None  # None: whatever the agent needs is in its `env` or its `login_folder`


class UnusableLogin(Exception):
    """The message names the cause and the fix."""


def find_credential(settings: AgentSettings, driver: Driver, environ: Mapping[str, str]) -> Credential:
    """What is configured wins over the environment, and a key there over a login."""
    login = driver.login
    if settings.login_folder:
        return Login(settings.login_folder / login.name) if login else None
    if any(settings.env.get(name, "").lower() in ("1", "true") for name in driver.cloud_switches):
        return None
    if key := _find_key(settings, driver, environ):
        return key
    if login is None:
        return None
    home = environ.get("USERPROFILE") or environ.get("HOME") or "~"
    return Login(Path(environ.get(login.folder_variable or "") or Path(home, login.folder), login.name))


def _find_key(settings: AgentSettings, driver: Driver, environ: Mapping[str, str]) -> Key | None:
    api = APIS.get(driver.vendor or settings.vendor or "")
    if api is None:
        if settings.api_key or settings.api_key_file or settings.base_url:
            raise InputError(
                "a key or `base_url` needs `vendor` to be anthropic, openai or google; "
                "for another API, put them in `env`"
            )
        return None
    configured_url = settings.base_url or settings.env.get(api.url_variable)
    api = replace(api, url=(configured_url or environ.get(api.url_variable) or api.url).rstrip("/"))
    usual = api.key_variables[0]

    def key(variable: str, value: str) -> Key:
        if not re.fullmatch(r"[!-~]+", value.strip()):
            raise InputError("the key is empty or holds spaces or unusual characters; paste it again")
        return Key(api, variable, value.strip(), subscription=variable == SUBSCRIPTION_TOKEN_VARIABLE)

    if settings.subscription_token:
        return key(SUBSCRIPTION_TOKEN_VARIABLE, settings.subscription_token.get_secret_value())
    if settings.api_key:
        return key(usual, settings.api_key.get_secret_value())
    if settings.api_key_file:
        return key(usual, _read_key(settings.api_key_file))
    token = [SUBSCRIPTION_TOKEN_VARIABLE] if "subscription_token" in driver.takes else []
    for source in (settings.env, environ):
        for variable in (*api.key_variables, *token):
            if source.get(variable, "").strip():
                return key(variable, source[variable])
    return Key(api, usual, "") if configured_url else None


def _read_key(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read `api_key_file` {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise InputError(
            f"`api_key_file` {path} is not UTF-8 (Windows PowerShell's `>` writes UTF-16); save it as UTF-8"
        ) from None


def secret_values(settings: AgentSettings, credential: Credential) -> list[str]:
    tables = [settings.env]
    for server in settings.mcp_servers.values():
        tables += [server.env, server.headers]
    named = [value for table in tables for name, value in table.items() if _SECRET_NAME.search(name)]
    values = [value.removeprefix("Bearer ") for value in named]
    if isinstance(credential, Key):
        values.append(credential.value)
    if isinstance(credential, Login):
        with suppress(OSError):
            values += _TOKEN_IN_LOGIN.findall(credential.file.read_text(errors="replace"))
    return [value for value in dict.fromkeys(values) if len(value) >= MIN_KNOWN_LENGTH]
