"""Reads agent.yml and profiles from disk, with the readers that the bot uses."""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path

from launchrail import detection, terminal
from launchrail.doctor.report import Report
from launchrail_bot.default_branch import capped
from launchrail_bot.inputs import agent_yml, profiles
from launchrail_bot.missions.config import RepoConfig
from launchrail_bot.settings import BotSettings
from launchrail_protocol.config_file import load_settings
from launchrail_protocol.home import launchrail_home
from launchrail_protocol.jobs import with_github
from launchrail_protocol.masking import mask
from launchrail_protocol.results import JobFailed
from launchrail_protocol.text import one_line
from launchrail_protocol.validation import InputError
from launchrail_protocol.yaml_input import MAX_BYTES

NAMES = [Path(path).name for path in agent_yml.PATHS]
PROFILES = Path(profiles.FOLDER).name


def check_path(path: Path) -> bool:
    report, path = Report(), path.expanduser()
    files = _files(path)
    if not files:
        report.note(f"There is no {agent_yml.PATH} here. It is optional: set-up and verify are detected.")
    settings = RepoConfig() if path.is_dir() and not any(file.name in NAMES for file in files) else None
    known = {*profiles.built_in(), *(file.stem.lower() for file in files if file.suffix == ".json")}
    for file in files:
        try:
            config = _read(file)
        except InputError as error:
            report.fault(str(error))
            continue
        report.ok(f"{file} is valid.")
        settings = config or settings
        for name in sorted(_profiles_named(config) - known - _for_other_tools(file) if config else ()):
            report.note(f"The profile `{name}` is not in {profiles.FOLDER}, so the operator must provide it.")
    if settings:
        _show(report, settings, _top(path.resolve()))
    return not report.faults


def _show(report: Report, config: RepoConfig, top: Path) -> None:
    report.section("In force, once these files are on the default branch")
    try:
        for line in detection.describe(config, asyncio.run(detection.files_on_disk(top))):
            terminal.say(f"  {line}")
    except JobFailed as error:
        report.fault(str(error))
    allowed = capped(config.policy, load_settings(BotSettings, launchrail_home()).policy)
    usual = dict(_in_force(RepoConfig()))
    limits = dict(_flat({"policy": allowed.model_dump(mode="json")}))
    for key, value in _in_force(config):
        origin = "  (default)" if usual.get(key) == value else ""
        if limits.get(key, value) != value:
            value, origin = limits[key], "  (the most that config.yml allows)"
        terminal.say(f"  {one_line(f'{key}: {mask(value)}')}{origin}", "dim" if "default" in origin else "")


def _in_force(config: RepoConfig) -> Iterator[tuple[str, str]]:
    """As one would write them, and with the defaults that apply where a value is left empty."""
    values = _beyond_commands(config) | config.model_dump(mode="json", exclude={"setup", "format", "verify"})
    budget = config.budget
    values |= {
        "timeout": _length(config.timeout),
        "approvers": config.approvers or "everyone with write access",
        "protected_paths": with_github(config.protected_paths),
        "budget": {
            "mission_usd": f"{budget.mission_limit:g}",
            "daily_usd": f"{budget.daily_limit:g}",
            "mission_time": _length(budget.mission_time),
        },
    }
    return _flat(values)


def _beyond_commands(config: RepoConfig) -> dict[str, object]:
    """What a list of this machine's commands leaves out: those of other platforms, and a step's options."""
    shells = {"setup": config.recipe.setup, "format": config.recipe.format}
    values: dict[str, object] = {key: it for key, it in shells.items() if isinstance(it, dict)}
    for step in config.recipe.verify or ():
        given = step.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
        if given != {"run": str(step.run)}:
            values[f"verify.{step.name}"] = given
    return values


def _length(seconds: float) -> str:
    unit, size = next(
        ((unit, size) for unit, size in (("h", 3600), ("m", 60)) if seconds % size == 0), ("s", 1)
    )
    return f"{seconds / size:g}{unit}"


def _flat(values: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        elif value is None or value in ([], {}):
            yield prefix + key, "none"
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _top(path: Path) -> Path:
    """Of the repository that holds it."""
    folder = path if path.is_dir() else path.parent
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Name an agent.yml, a profile or a repository's folder.")
    if path.is_dir():
        whole = path.resolve()
        top = _top(whole)
        folder = path if whole.name == ".github" else (path if top == whole else top) / ".github"
        found = [folder / name for name in NAMES if (folder / name).exists()][:1]
    elif path.suffix == ".json":
        return [path]
    else:
        folder, found = path.parent, [path]
    return found + sorted((folder / PROFILES).glob("*.json"))


def _read(file: Path) -> RepoConfig | None:
    try:
        with file.open("rb") as opened:
            data = opened.read(max(MAX_BYTES, profiles.MAX_PROFILE_BYTES) + 1)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None
    if file.suffix != ".json":
        return agent_yml.read_config(data, str(file))
    profiles.read_profile(file.stem, data)
    return None


def _for_other_tools(config_file: Path) -> set[str]:
    top = config_file.resolve().parent.parent
    files = (file for place in profiles.PLACES for file in top.glob(place))
    return set(profiles.find(file.relative_to(top).as_posix() for file in files))


def _profiles_named(config: RepoConfig) -> set[str]:
    rules = [*config.labels.values(), *config.automations]
    named = [config.profile, config.review.profile, *(rule.profile for rule in rules)]
    return {name.lower() for name in named if name}
