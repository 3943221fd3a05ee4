"""Turns the operator's settings, or what is on PATH, into agents."""

from collections.abc import Mapping
from typing import cast

from launchrail_protocol.agents import AgentOffer
from launchrail_runner.agents.agent import Agent
from launchrail_runner.agents.credentials import find_credential
from launchrail_runner.agents.programs import locate
from launchrail_runner.agents.settings import AgentConfigError, AgentSettings, Driver
from launchrail_runner.agents.vendors import APIS, CLIS


def find_agents(
    configured: Mapping[str, AgentSettings] | None, environ: Mapping[str, str]
) -> dict[str, Agent]:
    """With None, the known CLIs on PATH. Starts no program. Raises `AgentConfigError`."""
    if configured is None:
        configured = {name: AgentSettings() for name in CLIS if locate([name], environ)}
    agents = {}
    for name, settings in configured.items():
        try:
            agents[name] = _agent(name, settings, environ)
        except AgentConfigError as error:
            raise AgentConfigError(f"runner.agents.{name}: {error}.") from None
    return agents


def _agent(name: str, settings: AgentSettings, environ: Mapping[str, str]) -> Agent:
    driver = settings.driver or (cast(Driver, name) if name in CLIS else None)
    if driver is None:
        raise AgentConfigError("set `driver` to claude, codex, gemini, acp or command")
    cli = CLIS.get(driver)
    if cli is None and settings.command is None:
        raise AgentConfigError(f"the {driver} driver needs `command`, such as [python, /opt/my_agent.py]")
    if driver == "command" and settings.mcp_servers:
        raise AgentConfigError("the command driver cannot pass on `mcp_servers`; remove them")
    wanted = settings.command or [driver]
    command = locate(wanted, environ)
    if command is None:
        install = f"run `npm install -g {cli.package}`" if cli else "install it"
        raise AgentConfigError(
            f"the program {wanted[0]!r} was not found; {install}, "
            "or write `command` as a list that starts with its full path"
        )
    vendor = settings.vendor or (cli.vendor if cli else name)
    api = APIS.get(cli.vendor if cli else settings.vendor or "")
    model = settings.model or (cli.default_model if cli else None)
    review_models = settings.review_models
    if review_models is None:
        review_models = _other_models_first(cli.review_models if cli else (), model)
    offer = AgentOffer(name=name, vendor=vendor, model=model, review_models=review_models)
    return Agent(offer, driver, command, settings, api, find_credential(settings, api, cli, environ), environ)


def _other_models_first(models: tuple[str, ...], author: str | None) -> list[str]:
    return sorted(models, key=lambda model: model in (author or ""))
