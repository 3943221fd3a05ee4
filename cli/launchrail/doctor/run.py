"""Decides which parts of Launchrail this machine runs, and checks those."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

from launchrail.doctor import runner_checks
from launchrail.doctor.report import Report
from launchrail_bot.settings import BotSettings
from launchrail_protocol.config_file import load_settings
from launchrail_protocol.home import launchrail_home
from launchrail_protocol.validation import InputError
from launchrail_runner.folders import Folders
from launchrail_runner.settings import RunnerConfig

OLDEST_GIT = (2, 34)
GIT_SECONDS = 60
GIGABYTE = 1024**3
BOT_FREE_GB = 1


def run_doctor(repo: str | None, *, bot: bool, runner: bool) -> bool:
    report = Report()
    asyncio.run(_check(report, launchrail_home(), repo, bot, runner))
    return report.conclude()


async def _check(report: Report, home: Path, repo: str | None, bot: bool, runner: bool) -> None:
    report.section(f"This machine, with its state in {home}")
    try:
        settings, config = load_settings(BotSettings, home), load_settings(RunnerConfig, home)
    except InputError as error:
        report.fault(str(error))
        return
    report.ok("The settings are valid.")
    if not (bot or runner):
        bot, runner = _parts_in_use(home, settings, config)
        if not (bot and runner):
            absent = "runner" if bot else "bot"
            report.note(f"No {absent} runs from this folder. `--{absent}` checks that part all the same.")
    _check_git(report)
    _check_disk(report, home, config.runner.guardian.min_free_disk_gb if runner else BOT_FREE_GB)
    if bot:
        from launchrail.doctor import bot_checks  # slow to load, and a runner has no use for it

        await bot_checks.check(report, settings, home)
    if runner or repo is not None:
        machine = await runner_checks.check(report, config.runner, home, with_agents=runner)
        if machine and repo is not None:
            from launchrail.doctor import repository

            await repository.check(report, repo, machine, settings, home)


def _parts_in_use(home: Path, settings: BotSettings, config: RunnerConfig) -> tuple[bool, bool]:
    """Both, unless only one of them has ever run here."""
    bot_ran = settings.server.api_token is not None
    runner_ran = Folders(home / "runner").credential.exists()
    bot_is_set_up = bot_ran or settings.github.app_id is not None or settings.database_url is not None
    runner_is_set_up = runner_ran or bool(config.runner.model_fields_set)
    return bot_is_set_up or not runner_ran, runner_is_set_up or not bot_ran


def _check_git(report: Report) -> None:
    fix = f"Install git {'.'.join(map(str, OLDEST_GIT))} or newer, and put it on PATH."
    try:
        said = subprocess.run(["git", "--version"], capture_output=True, check=True, timeout=GIT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        report.fault("git was not found, or does not start.", fix)
        return
    version = re.search(r"(\d+)\.(\d+)\S*", said.stdout.decode(errors="replace"))
    if version and (int(version[1]), int(version[2])) >= OLDEST_GIT:
        report.ok(f"git {version[0]}")
    else:
        report.fault(f"git {version[0] if version else 'of an unknown version'} is too old.", fix)


def _check_disk(report: Report, home: Path, needed_gb: float) -> None:
    existing = next(folder for folder in (home, *home.parents) if os.path.exists(folder))
    free = shutil.disk_usage(existing).free / GIGABYTE
    if not os.access(existing, os.W_OK):
        report.fault(f"{existing} is not writable.", "Run as its owner, or set LAUNCHRAIL_HOME.")
    elif free < needed_gb:
        report.fault(
            f"The disk has {free:.1f} GB free, and at least {needed_gb:g} GB are needed.",
            "Free some space, or move LAUNCHRAIL_HOME to a larger disk.",
        )
    else:
        report.ok(f"The disk has {free:.1f} GB free.")
