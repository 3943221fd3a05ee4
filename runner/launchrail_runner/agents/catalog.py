"""Turns the operator's settings, or what is on PATH, into agents."""

from collections.abc import Mapping

from launchrail_protocol.agents import AgentOffer
from launchrail_protocol.validation import InputError
from launchrail_runner.agents.agent import Agent
from launchrail_runner.agents.credentials import find_credential
from launchrail_runner.agents.driver_table import CLIS, DRIVERS, OPTIONAL_SETTINGS
from launchrail_runner.agents.programs import locate
from launchrail_runner.agents.settings import AgentSettings


def find_agents(
    configured: Mapping[str, AgentSettings] | None, environ: Mapping[str, str]
) -> dict[str, Agent]:
    """With None, the known CLIs on PATH. Starts no program. Raises `InputError`."""
    if configured is None:
        configured = {name: AgentSettings() for name in CLIS if locate([name], environ)}
    agents = {}
    for name, settings in configured.items():
        try:
            agents[name] = _agent(name, settings, environ)
        except InputError as error:
            raise InputError(f"runner.agents.{name}: {error}.") from None
    return agents


def _agent(name: str, settings: AgentSettings, environ: Mapping[str, str]) -> Agent:
    if settings.driver is None and name not in CLIS:
        raise InputError(f"set `driver` to one of {', '.join(DRIVERS)}")
    kind = settings.driver or name
    driver = DRIVERS[kind]
    if driver.package is None and settings.command is None:
        raise InputError(f"the {kind} driver needs `command`, such as [python, /opt/my_agent.py]")
    for setting in OPTIONAL_SETTINGS:
        if getattr(settings, setting) and setting not in driver.takes:
            instead = ", or use `login_folder`" if setting == "subscription_token" else ""
            raise InputError(f"the {kind} driver takes no `{setting}`; remove it{instead}")
    wanted = settings.command or [kind]
    command = locate(wanted, environ)
    if command is None:
        install = f"run `npm install -g {driver.package}`" if driver.package else "install it"
        raise InputError(
            f"the program {wanted[0]!r} was not found; {install}, "
            "or write `command` as a list that starts with its full path"
        )
    model = settings.model or driver.default_model
    review_models = settings.review_models
    if review_models is None:  # the author's own comes last
        review_models = sorted(driver.review_models, key=lambda other: other in (model or ""))
    vendor = settings.vendor or driver.vendor or name
    offer = AgentOffer(name=name, vendor=vendor, model=model, review_models=review_models)
    return Agent(offer, driver, command, settings, find_credential(settings, driver, environ), environ)
